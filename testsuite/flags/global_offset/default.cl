//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1

kernel void above(void)
{
  __assert(get_global_id(0) >= 100 & get_global_offset(0) == 100);
}
