//pass
//verify --blockDim=256 --gridDim=4

__device__ float warp_sum(float value)
{
  for (int distance = 16; distance > 0; distance /= 2)
    value += __shfl_down_sync(0xffffffff, value, distance);
  return value;
}

__global__ void sum(const float *in, float *out)
{
  __shared__ float of_warp[8];
  float value = warp_sum(in[blockIdx.x * blockDim.x + threadIdx.x]);
  if (threadIdx.x % 32 == 0)
    of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x < 32) {
    value = warp_sum(threadIdx.x < 8 ? of_warp[threadIdx.x] : 0);
    if (threadIdx.x == 0)
      out[blockIdx.x] = value;
  }
}
