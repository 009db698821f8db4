//xfail:REPAIR_ERROR
//repair --local_size=32 --num_groups=4

kernel void pull(global int *data)
{
  int next = data[get_global_id(0) + 1];
  barrier(CLK_GLOBAL_MEM_FENCE);
  data[get_global_id(0)] = next;
}
