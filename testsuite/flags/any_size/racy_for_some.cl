//xfail:NOT_ALL_VERIFIED
//verify --local_size=* --num_groups=1

kernel void wrap(global int *out)
{
  out[get_local_id(0) % 256] = get_local_id(0);
}
