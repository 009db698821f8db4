//pass
//verify --local_size=32 --num_groups=1 --pointer-bitwidth=32

kernel void sizes(void)
{
  __assert(sizeof(size_t) == 4);
}
