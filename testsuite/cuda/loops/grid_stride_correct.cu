//pass
//verify --blockDim=128 --gridDim=64

__global__ void scale(float *values, size_t n, float factor)
{
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    values[i] *= factor;
}
