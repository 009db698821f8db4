//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1

#define me get_local_id(0)

kernel void peek(void)
{
  local uint slot[32];
  slot[me] = me;
  __barrier_invariant_1(slot[me ^ 1] < 32, me);
  barrier(CLK_LOCAL_MEM_FENCE);
}
