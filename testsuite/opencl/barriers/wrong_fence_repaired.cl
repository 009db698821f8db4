//pass
//repair --local_size=32 --num_groups=4
//Number of changes required: 1\.
//\+  barrier\(CLK_LOCAL_MEM_FENCE\);

kernel void rotate_left(global int *data)
{
  local int tile[32];
  tile[get_local_id(0)] = data[get_global_id(0)];
  barrier(CLK_GLOBAL_MEM_FENCE);
  data[get_global_id(0)] = tile[(get_local_id(0) + 1) % 32];
}
