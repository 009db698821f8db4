//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=4

kernel void compare(void)
{
  __assert(__distinct_int(get_local_id(0)));
}
