//xfail:NOT_ALL_VERIFIED
//verify --local_size=64 --num_groups=1
//race on slots

kernel void swap(global int *out)
{
  local int slots[64];
  slots[get_local_id(0)] = get_sub_group_id();
  sub_group_barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = slots[get_local_id(0) ^ 32];
}
