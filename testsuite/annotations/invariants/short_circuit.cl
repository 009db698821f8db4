//xfail:GPUVERIFYVCGEN_ERROR
//verify --local_size=32 --num_groups=1

kernel void count(int n)
{
  for (int i = 0; __invariant(i >= 0 && i != -5), i < n; i++) {
  }
}
