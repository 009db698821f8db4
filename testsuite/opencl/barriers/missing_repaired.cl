//pass
//repair --local_size=32 --num_groups=1
//Number of changes required: 1\.
//\+  barrier\(CLK_GLOBAL_MEM_FENCE\);

kernel void pull(global int *data)
{
  int next = data[get_global_id(0) + 1];
  data[get_global_id(0)] = next;
}
