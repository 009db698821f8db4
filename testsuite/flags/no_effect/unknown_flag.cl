//xfail:COMMAND_LINE_ERROR
//verify --local_size=32 --num_groups=1 --no-such-flag

kernel void own(global int *out)
{
  out[get_global_id(0)] = 1;
}
