//pass
//verify --local_size=32 --num_groups=1 --kernel-args=spread,0x10,*

kernel void spread(global int *out, int pitch, int value)
{
  out[pitch * get_local_id(0)] = value + get_local_id(0);
}

kernel void not_named(global int *out)
{
  *out = get_local_id(0);
}
