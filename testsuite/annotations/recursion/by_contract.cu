//pass
//verify --blockDim=32 --gridDim=1 --no-inline

__device__ unsigned count_down(unsigned n)
{
  __ensures(__return_val_int() == n);
  return n == 0 ? 0 : 1 + count_down(n - 1);
}

__global__ void own(int *out)
{
  out[count_down(threadIdx.x)] = threadIdx.x;
}
