//xfail:ASSERTION_ERROR
//--blockDim=64 --gridDim=1
//assertion_fails\.cu:10:\d+: error: .*assertion

#include <cassert>
#include <cstdio>

__global__ void one_warp(int *out)
{
  assert(threadIdx.x < 32);
  printf("%d\n", out[threadIdx.x]);
}
