//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1 --check-array-bounds -D SHIFT=1
//bounds

__global__ void stage()
{
  __shared__ int tile[32];
  tile[threadIdx.x + SHIFT] = 1;
}
