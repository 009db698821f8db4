//xfail:BUGLE_ERROR
//verify --local_size=32 --num_groups=1
//must come last

kernel void early(global int *out)
{
  __function_wide_invariant(__no_read(out));
  out[get_global_id(0)] = 1;
}
