//pass
//verify --blockDim=32 --gridDim=4

__global__ void any_negative(const int *values, int *found)
{
  if (values[blockIdx.x * blockDim.x + threadIdx.x] < 0)
    *found = 1;
}
