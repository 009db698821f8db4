//pass
//verify --local_size=32 --num_groups=1

#define me get_local_id(0)

kernel void clip(local uint *slot)
{
  slot[me] %= 100;
  __barrier_invariant_1(slot[me] < 100, me);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me % 3 == 0)
    slot[me] /= 2;
  __barrier_invariant_1(slot[me] < 100, 0);
  barrier(CLK_LOCAL_MEM_FENCE);
  __assert(slot[0] < 100);
}
