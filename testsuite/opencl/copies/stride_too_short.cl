//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=4
//race on matrix

kernel void column(global int *matrix)
{
  local int tile[32];
  tile[get_local_id(0)] = get_global_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  event_t done = async_work_group_strided_copy(matrix + get_group_id(0), tile, 32, 3, 0);
  wait_group_events(1, &done);
}
