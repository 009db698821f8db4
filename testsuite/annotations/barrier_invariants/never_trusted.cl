//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//might not hold \(a barrier invariant\)

#define me get_local_id(0)

kernel void scatter(global int *out)
{
  local uint slot[32];
  slot[me] = me / 2;
  __barrier_invariant_1(slot[me] == me, me ^ 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[slot[me ^ 1]] = me;
}
