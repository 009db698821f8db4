//xfail:NOT_ALL_VERIFIED
//verify --blockDim=128 --gridDim=1
//Confirmed

__global__ void swap_warps(int *data)
{
  __shared__ int s[128];
  s[threadIdx.x] = data[threadIdx.x];
  __syncwarp();
  data[threadIdx.x] = s[threadIdx.x ^ 32];
}
