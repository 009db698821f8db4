//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1 --only-divergence

__global__ void some()
{
  if (threadIdx.x < 3)
    __syncthreads();
}
