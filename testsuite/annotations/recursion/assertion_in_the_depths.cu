//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1 --no-inline

__device__ int sum_to(int n)
{
  __requires(n >= 0);
  __assert(n != 3);
  return n == 0 ? 0 : n + sum_to(n - 1);
}

__global__ void sums(int *out)
{
  out[threadIdx.x] = sum_to(10);
}
