//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//race on tile

kernel void rotate_left(global int *data, local int *tile)
{
  tile[get_local_id(0)] = data[get_global_id(0)];
  mem_fence(CLK_LOCAL_MEM_FENCE);
  data[get_global_id(0)] = tile[(get_local_id(0) + 1) % 32];
}
