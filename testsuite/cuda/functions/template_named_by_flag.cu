//pass
//verify --blockDim=64 --gridDim=2 --kernel=fill<float,4>
//fill<float, 4>: verified

template <typename T, int PER_THREAD> __global__ void fill(T *out, T value)
{
  auto first = [] { return (blockIdx.x * blockDim.x + threadIdx.x) * PER_THREAD; };
#pragma unroll
  for (int k = 0; k < PER_THREAD; k++)
    out[first() + k] = value + k;
}
