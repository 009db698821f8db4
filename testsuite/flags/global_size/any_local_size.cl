//pass
//verify --local_size=* --global_size=64

kernel void shape(void)
{
  __assert(get_global_size(0) == 64);
}
