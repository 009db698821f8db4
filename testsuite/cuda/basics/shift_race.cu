//pass
//--blockDim=32 --gridDim=1
//possible read-write race on A\[\d+\]
//Number of changes required: 1\.
//Add a barrier at location .*shift_race\.cu 13\.

#include <cuda.h>

__global__ void shift(int *A)
{
  int i = blockDim.x * blockIdx.x + threadIdx.x;
  int next = A[i + 1];
  A[i] = next;
}
