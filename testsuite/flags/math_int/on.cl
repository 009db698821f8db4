//pass
//verify --local_size=32 --num_groups=1 --math-int

kernel void successor(int n)
{
  __assert(n + 1 > n);
}
