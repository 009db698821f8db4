//pass
//verify --local_size=32 --num_groups=1

kernel void bump(local int *tile, local int *before)
{
  __array_snapshot(before, tile);
  tile[get_local_id(0)] += 5;
  __read_permission(int, before[get_local_id(0)]);
  __assert(tile[get_local_id(0)] - before[get_local_id(0)] == 5);
}
