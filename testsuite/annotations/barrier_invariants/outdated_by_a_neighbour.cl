//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1

#define me get_local_id(0)

kernel void clip(local uint *slot)
{
  slot[me] %= 100;
  __barrier_invariant_1(slot[me] < 100, me);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me == 0)
    slot[1] = 500;
  barrier(CLK_LOCAL_MEM_FENCE);
  __assert(slot[me] < 100);
}
