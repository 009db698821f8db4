//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1 --strict-overflow

kernel void grow(uint a, uint b, uint c)
{
  __requires(__add_noovfl(a, c));
  __assert(a + b >= a);
}
