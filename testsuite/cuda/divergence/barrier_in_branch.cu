//xfail:NOT_ALL_VERIFIED
//verify --blockDim=64 --gridDim=1
//barrier_in_branch\.cu:10:\d+: error: .*barrier

__global__ void lower_half(int *out)
{
  __shared__ int s[64];
  s[threadIdx.x] = threadIdx.x;
  if (threadIdx.x < 32) {
    __syncthreads();
    out[threadIdx.x] = s[threadIdx.x + 32];
  }
}
