//xfail:COMMAND_LINE_ERROR
//verify --local_size=32 --num_groups=1 --kernel-args=spread,16,*
//hexadecimal

kernel void spread(global int *out, int pitch, int value)
{
  out[pitch * get_local_id(0)] = value + get_local_id(0);
}
