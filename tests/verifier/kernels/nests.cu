#include <cooperative_groups.h>
namespace cg = cooperative_groups;

#define TWICE(i, j) for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
#define DEEP TWICE(a, b) TWICE(c, d) TWICE(e, f) TWICE(g, h) TWICE(i, j) TWICE(k, l) TWICE(o, p)

__global__ void safe_deep_nest(int* out, int n) { DEEP out[blockIdx.x * 64 + threadIdx.x] += p; }

__global__ void racy_deep_nest_moves_an_index(int* out, int n) {
  int at = blockIdx.x * 64 + threadIdx.x;
  for (int round = 0; round < 99; round++) {
    out[at] = threadIdx.x;
    TWICE(a, b) TWICE(c, d) TWICE(e, f) at += a + b + c + d + e + f == 0;
  }
}

template <int FIRST>
__device__ void network(unsigned n) {
  __shared__ int s[128];
  for (unsigned size = FIRST; size <= n; size <<= 1)
    for (unsigned stride = size / 2; stride > 0; stride >>= 1) {
      __syncthreads();
      unsigned at = 2 * threadIdx.x - (threadIdx.x & (stride - 1));
      s[at] = s[at + stride] = threadIdx.x;
    }
}

__global__ void safe_sorting_network(unsigned n) { network<2>(n); }
__global__ void racy_network_of_other_strides(unsigned n) { network<6>(n); }

template <int SHIFT>
__device__ void rotate(cg::thread_group tile) {
  __shared__ int s[64];
  s[threadIdx.x / 16 * 16 + (tile.thread_rank() >> SHIFT)] = threadIdx.x;
}

__global__ void safe_rank_in_a_tile() { rotate<0>(cg::tiled_partition<16>(cg::this_thread_block())); }
__global__ void safe_rank_in_a_run_time_tile() { rotate<0>(cg::tiled_partition(cg::this_thread_block(), 16)); }
__global__ void racy_halved_rank_in_a_tile() { rotate<1>(cg::tiled_partition<16>(cg::this_thread_block())); }
