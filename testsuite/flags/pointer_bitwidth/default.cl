//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1

kernel void sizes(void)
{
  __assert(sizeof(size_t) == 4);
}
