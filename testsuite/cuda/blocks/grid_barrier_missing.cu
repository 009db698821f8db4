//pass
//--blockDim=32 --gridDim=4
//Add a grid-level barrier

#include <cooperative_groups.h>

__global__ void shift(int *A)
{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int next = A[i + 1];
  A[i] = next;
}
