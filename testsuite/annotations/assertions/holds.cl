//pass
//verify --local_size=32 --num_groups=4

kernel void ids(int n)
{
  __assume(n > 128);
  __assert(get_global_id(0) < n);
}
