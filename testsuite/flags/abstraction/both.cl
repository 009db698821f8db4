//xfail:COMMAND_LINE_ERROR
//verify --local_size=32 --num_groups=1 --adversarial-abstraction --equality-abstraction

kernel void check(global const int *limit)
{
  if (*limit > 0)
    barrier(CLK_LOCAL_MEM_FENCE);
}
