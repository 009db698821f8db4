//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1 --strict-overflow

kernel void successor(int n)
{
  __assert(n + 1 > n);
}
