//pass
//verify --local_size=64 --num_groups=2
//sub-groups are warps

kernel void swap(global int *out)
{
  local int slots[64];
  slots[get_local_id(0)] = sub_group_reduce_add((int)get_sub_group_local_id());
  sub_group_barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = slots[get_local_id(0) ^ 1];
}
