//pass
//verify --local_size=32 --num_groups=1 --no-barrier-access-checks

kernel void peek(local int *slot)
{
  slot[get_local_id(0)] = get_local_id(0);
  __barrier_invariant_1(slot[0] == slot[0], 0);
  barrier(CLK_LOCAL_MEM_FENCE);
}
