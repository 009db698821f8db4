//pass
//--blockDim=64 --gridDim=1
//Number of changes required: [12]\.

__global__ void lower_half(int *out)
{
  __shared__ int s[64];
  s[threadIdx.x] = threadIdx.x;
  if (threadIdx.x < 32) {
    __syncthreads();
    out[threadIdx.x] = s[threadIdx.x + 32];
  }
}
