//xfail:BUGLE_ERROR
//verify --blockDim=32 --gridDim=1
//recurs

__device__ void fill(int *out, unsigned n)
{
  if (n > 0)
    fill(out, n - 1);
  out[32 * n + threadIdx.x] = n;
}

__global__ void columns(int *out, unsigned n)
{
  fill(out, n);
}
