//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1

kernel void some(void)
{
  if (get_local_id(0) < 4)
    __global_assert(__enabled());
}
