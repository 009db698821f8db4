//pass
//verify --blockDim=64 --gridDim=1

__global__ void smooth(float *data, int steps)
{
  __shared__ float buffers[2][64];
  int t = threadIdx.x, current = 0;
  buffers[0][t] = data[t];
  for (int step = 0; step < steps; step++) {
    __syncthreads();
    buffers[1 - current][t] = 0.5f * (buffers[current][t] + buffers[current][(t + 1) % 64]);
    current = 1 - current;
  }
  data[t] = buffers[current][t];
}
