//xfail:BUGLE_ERROR
//verify --blockDim=32 --gridDim=1
//does not match return type

__device__ short narrow(int x)
{
  __ensures(__return_val_int() == x);
  return x;
}

__global__ void store(short *out)
{
  out[threadIdx.x] = narrow(7);
}
