//xfail:REPAIR_ERROR
//--blockDim=32 --gridDim=1
//atomic

__global__ void count_positive(const int *values, int *count)
{
  if (values[threadIdx.x] > 0)
    (*count)++;
}
