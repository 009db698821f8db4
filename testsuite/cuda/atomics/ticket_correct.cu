//pass
//verify --blockDim=64 --gridDim=8

__global__ void compact(const int *values, int *kept, unsigned *count)
{
  int value = values[blockIdx.x * blockDim.x + threadIdx.x];
  if (value != 0)
    kept[atomicAdd(count, 1)] = value;
}
