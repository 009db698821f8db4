//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1 --no-annotations

kernel void wrong(void)
{
  __assert(get_local_id(0) > 0);
}
