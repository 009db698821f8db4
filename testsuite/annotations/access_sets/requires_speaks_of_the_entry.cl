//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1

kernel void phases(local int *tile)
{
  __requires(__no_write(tile));
  tile[get_local_id(0)] = 1;
  __assert(__no_write(tile));
}
