// block 64, grid 2
// Each kernel has a defect that our model of asynchronous copies, groups or CUB could lose.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda_pipeline.h>

#include <cub/cub.cuh>
#include <cuda/pipeline>

namespace cg = cooperative_groups;
#define THREAD ((int)threadIdx.x)
#define GLOBAL (THREAD + 64 * (int)blockIdx.x)

__global__ void index_copied_asynchronously(int *A, const int *D) {
  __shared__ int S[64];
  S[THREAD] = THREAD;
  __pipeline_memcpy_async(&S[THREAD], &D[THREAD], 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  A[64 * blockIdx.x + S[THREAD]] = THREAD;
}

__global__ void copy_never_waited_for_at_exit(int *A, const int *D) {
  __shared__ int S[64];
  if (THREAD == 0) __pipeline_memcpy_async(&S[0], &D[0], 4);
  if (THREAD == 1) { __pipeline_commit(); __pipeline_wait_prior(0); }
  __syncthreads();
  A[GLOBAL] = S[0];
}

__global__ void copies_of_one_statement_in_two_iterations(const int *D, int n) {
  __shared__ int S[64];
  for (int i = 0; i < n; i++) __pipeline_memcpy_async(&S[THREAD], &D[i], 4);
}

__global__ void pipeline_without_a_barrier(int *A, const int *D) {
  __shared__ int S[64];
  auto pipe = cuda::make_pipeline();
  pipe.producer_acquire();
  cuda::memcpy_async(&S[THREAD], &D[THREAD], 4, pipe);
  pipe.producer_commit();
  pipe.consumer_wait();
  A[GLOBAL] = S[63 - THREAD];
}

__global__ void pipeline_waits_for_the_oldest_only(int *A, const int *D) {
  __shared__ int S[128];
  auto pipe = cuda::make_pipeline();
  for (int i = 0; i < 2; i++) {
    pipe.producer_acquire();
    cuda::memcpy_async(&S[64 * i + THREAD], &D[THREAD], 4, pipe);
    pipe.producer_commit();
  }
  pipe.consumer_wait();
  A[GLOBAL] = S[64 + THREAD];
}

__global__ void group_wait_for_all_but_one(int *A, const int *D) {
  __shared__ int S[128];
  auto block = cg::this_thread_block();
  cg::memcpy_async(block, S, D, 256);
  cg::memcpy_async(block, S + 64, D, 256);
  cg::wait_prior<1>(block);
  A[GLOBAL] = S[64 + THREAD];
}

__global__ void tile_waits_for_its_own_copy(int *A, const int *D) {
  __shared__ int S[64];
  auto tile = cg::tiled_partition<32>(cg::this_thread_block());
  cg::memcpy_async(tile, S + THREAD / 32 * 32, D, 128);
  cg::wait(tile);
  A[GLOBAL] = S[63 - THREAD];
}

__global__ void partition_by_label(int *A) {
  __shared__ int S[64];
  S[THREAD] = 1;
  cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), THREAD & 1).sync();
  A[GLOBAL] = S[THREAD ^ 1];
}

__global__ void warp_reduction_is_no_barrier(int *A) {
  using Reduce = cub::WarpReduce<int>;
  __shared__ Reduce::TempStorage storage[2];
  __shared__ int S[64];
  S[THREAD] = 1;
  int sum = Reduce(storage[THREAD / 32]).Sum(1);
  A[GLOBAL] = S[THREAD ^ 32] + sum;
}

__global__ void scan_result_is_no_index(int *A, const int *D) {
  using Scan = cub::BlockScan<int, 64>;
  __shared__ Scan::TempStorage storage;
  int at;
  Scan(storage).ExclusiveSum(D[THREAD] & 1, at);
  A[64 * blockIdx.x + at] = THREAD;
}

__global__ void blocks_store_one_tile(int *A) {
  using Store = cub::BlockStore<int, 64, 2>;
  __shared__ Store::TempStorage storage;
  int items[2] = {GLOBAL, GLOBAL};
  Store(storage).Store(A + 127 * blockIdx.x, items);
}
