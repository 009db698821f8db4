//pass
//verify --local_size=32 --num_groups=1

#define me get_local_id(0)

kernel void scatter(global int *out, int base)
{
  local uint slot[32];
  slot[me] = base + 2 * me;
  __barrier_invariant_binary_1(slot[me] != slot[__other_int(me)], me ^ 1, __other_int(me) ^ 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[slot[me ^ 1]] = me;
}
