// Layer normalisation of a row of 1,024 floats. Both sums go through `partial`, and a fast warp
// writes its part of the second while a slow one still reads the first.
//   gpurepair examples/layernorm.cu --diff
__device__ float warp_sum(float v) {
  for (int distance = 16; distance > 0; distance /= 2)
    v += __shfl_xor_sync(~0u, v, distance);
  return v;
}

__global__ void layernorm(float *rows) {
  __shared__ float partial[32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  float x = rows[blockIdx.x * 1024 + threadIdx.x];

  float sum = warp_sum(x);
  if (lane == 0) partial[warp] = sum;
  __syncthreads();
  float mean = warp_sum(partial[lane]) / 1024;

  float squares = warp_sum((x - mean) * (x - mean));
  if (lane == 0) partial[warp] = squares;
  __syncthreads();
  float variance = warp_sum(partial[lane]) / 1024;

  rows[blockIdx.x * 1024 + threadIdx.x] = (x - mean) * rsqrtf(variance + 1e-5f);
}

void normalise(float *rows) { layernorm<<<64, 1024>>>(rows); }
