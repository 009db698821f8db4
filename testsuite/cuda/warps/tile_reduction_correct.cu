//pass
//verify --blockDim=128 --gridDim=2

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;

__global__ void row_sums(const float *in, float *out)
{
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  int row = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
  float total = cg::reduce(warp, in[row * 32 + warp.thread_rank()], cg::plus<float>());
  if (warp.thread_rank() == 0)
    out[row] = total;
}
