//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=4
//Confirmed

#include <cooperative_groups.h>
namespace cg = cooperative_groups;

__global__ void shift(int *A)
{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int next = A[i + 1];
  cg::this_thread_block().sync();
  A[i] = next;
}
