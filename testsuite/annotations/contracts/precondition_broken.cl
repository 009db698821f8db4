//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1
//precondition

int share(int parts)
{
  __requires(parts > 0);
  return 64 / parts;
}

kernel void divide(global int *out)
{
  out[get_global_id(0)] = share(get_local_id(0));
}
