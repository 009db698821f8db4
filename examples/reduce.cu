// A correct reduction. It is proved for every n, and each barrier is shown to be needed.
//
//   gpurepair verify examples/reduce.cu --explain-barriers

constexpr int THREADS = 256;

__global__ void reduce(const float* values, float* total, int n)
{
  __shared__ float partial[THREADS];
  int t = threadIdx.x;
  float sum = 0;
  for (int i = blockIdx.x * THREADS + t; i < n; i += gridDim.x * THREADS)
    sum += values[i];
  partial[t] = sum;
  __syncthreads();
  for (int stride = THREADS / 2; stride > 0; stride /= 2) {
    if (t < stride)
      partial[t] += partial[t + stride];
    __syncthreads();
  }
  if (t == 0)
    atomicAdd(total, partial[0]);
}

void add_up(const float* values, float* total, int n)
{
  reduce<<<128, THREADS>>>(values, total, n);
}
