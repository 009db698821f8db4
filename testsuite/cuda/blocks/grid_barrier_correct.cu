//pass
//verify --blockDim=32 --gridDim=4

#include <cooperative_groups.h>
namespace cg = cooperative_groups;

__global__ void shift(int *A)
{
  cg::grid_group grid = cg::this_grid();
  int i = grid.thread_rank();
  int next = A[i + 1];
  grid.sync();
  A[i] = next;
}
