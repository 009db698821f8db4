//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1
//postcondition

__device__ int magnitude(int x)
{
  __ensures(__return_val_int() > 0);
  if (x < 0)
    return -x;
  return x;
}

__global__ void distances(int *out)
{
  out[threadIdx.x] = magnitude((int)threadIdx.x - 16);
}
