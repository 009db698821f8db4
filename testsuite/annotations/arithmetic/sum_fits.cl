//pass
//verify --local_size=32 --num_groups=1

kernel void grow(uint a, uint b, uint c)
{
  __requires(__add_noovfl(a, c));
  __assert(a + c >= a & __add_noovfl_unsigned_int(a, b) >= b);
  __assert(__is_pow2(get_local_size(0)) & __mod_pow2(a, 8) < 8);
}
