//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1 --kernel-args=spread,0x0,*

kernel void spread(global int *out, int pitch, int value)
{
  out[pitch * get_local_id(0)] = value + get_local_id(0);
}
