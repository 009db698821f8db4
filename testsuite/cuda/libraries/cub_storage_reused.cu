//pass
//--blockDim=128 --gridDim=1
//Number of changes required: 1\.

#include <cub/cub.cuh>

__global__ void two_sums(const int *a, const int *b, int *out)
{
  using Reduce = cub::BlockReduce<int, 128>;
  __shared__ typename Reduce::TempStorage storage;
  int first = Reduce(storage).Sum(a[threadIdx.x]);
  int second = Reduce(storage).Sum(b[threadIdx.x]);
  if (threadIdx.x == 0)
    *out = first + second;
}
