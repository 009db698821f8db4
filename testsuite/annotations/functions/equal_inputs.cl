//pass
//verify --local_size=32 --num_groups=1

DECLARE_UF_UNARY(hash, uint, uint)

kernel void twice(uint a, uint b)
{
  __assert(__implies(a == b, hash(a) == hash(b)));
}
