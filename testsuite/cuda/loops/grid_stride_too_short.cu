//xfail:NOT_ALL_VERIFIED
//verify --blockDim=128 --gridDim=2
//in iteration 1 of the loop

__global__ void scale(float *values, int n, float factor)
{
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x)
    values[i] *= factor;
}
