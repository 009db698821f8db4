//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//race on tile

kernel void stage(global const int *in, global int *out)
{
  local int tile[32];
  event_t done = async_work_group_copy(tile, in, 32, 0);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = tile[get_local_id(0)];
  wait_group_events(1, &done);
}
