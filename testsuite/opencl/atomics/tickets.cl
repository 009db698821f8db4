//pass
//verify --local_size=32 --num_groups=4

kernel void compact(global uint *count, global int *out)
{
  out[atomic_inc(count)] = get_global_id(0);
}
