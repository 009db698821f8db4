//xfail:NOT_ALL_VERIFIED
//verify --local_size=32 --num_groups=1 --boogie-file=${KERNEL_DIR}/larger.bpl

DECLARE_UF_BINARY(larger, uint, uint, uint)

kernel void compare(uint a, uint b, uint c)
{
  __assert(larger(larger(a, b), c) == a);
}
