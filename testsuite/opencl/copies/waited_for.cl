//pass
//verify --local_size=32 --num_groups=4

kernel void stage(global const int *in, global int *out)
{
  local int tile[32];
  event_t done = async_work_group_copy(tile, in + 32 * get_group_id(0), 32, 0);
  wait_group_events(1, &done);
  out[get_global_id(0)] = tile[31 - get_local_id(0)];
}
