//pass
//verify --local_size=* --num_groups=*

kernel void own(global int *out)
{
  out[get_global_id(0)] = get_local_id(0);
}
