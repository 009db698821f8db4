//pass
//verify --local_size=32 --num_groups=1

#define me get_local_id(0)

kernel void scatter(global int *out)
{
  local uint slot[32];
  slot[me] = 31 - me;
  __barrier_invariant_1(slot[me] == 31 - me, me ^ 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[slot[me ^ 1]] = me;
}
