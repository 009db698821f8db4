#include <cuda.h>
__global__ void shift(int* A)
{
  int i = blockDim.x * blockIdx.x + threadIdx.x;
  int next = A[i + 1];
  A[i] = next;
}
