//xfail:GPUVERIFYVCGEN_ERROR
//verify --local_size=32 --num_groups=1
//in_the_body.cl:8:\d+: user-specified invariant does not appear at loop head

kernel void count(int n)
{
  for (int i = 0; i < n; i++) {
    __invariant(i >= 0);
  }
}
