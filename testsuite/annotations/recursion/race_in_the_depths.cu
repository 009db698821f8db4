//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1 --no-inline
//race on out

__device__ void fill(int *out, unsigned row)
{
  out[row == 0 ? 0 : 32 * row + threadIdx.x] = threadIdx.x;
  if (row > 0)
    fill(out, row - 1);
}

__global__ void columns(int *out)
{
  fill(out, 50);
}
