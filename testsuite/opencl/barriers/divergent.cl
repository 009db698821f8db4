//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//barrier

kernel void early(void)
{
  if (get_local_id(0) < 7)
    work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_work_group);
}
