//xfail:GPUVERIFYVCGEN_ERROR
//verify --local_size=32 --num_groups=1 --equality-abstraction
//cannot be used with atomics

kernel void tally(global int *count)
{
  atomic_dec(count);
}
