//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//precondition

void step(int stage)
{
  __global_requires(stage == 1);
}

kernel void some(void)
{
  if (get_local_id(0) < 4)
    step(get_local_id(0) < 8);
}
