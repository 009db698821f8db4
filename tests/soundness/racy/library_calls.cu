// block 64, grid 2
// Each kernel has a defect inside a call of the library, or of a built-in of the compiler.
#include <curand_kernel.h>

#include <cub/cub.cuh>

#define THREAD ((int)threadIdx.x)
#define GLOBAL (THREAD + 64 * (int)blockIdx.x)

extern "C" __device__ int puts(const char *);

__global__ void string_printed(char *A) {
  A[GLOBAL] = 'a';
  printf("%s", A);
}
__global__ void string_after_other_conversions(char *A) {
  A[GLOBAL] = 'a';
  printf("%lld %*d %% %f %.8s", 1ll, 2, 3, 4.0f, A);
}
__global__ void later_byte_of_a_string(char *A) {
  if (GLOBAL == 0) printf("%s", A);
  if (GLOBAL == 1) A[9] = 0;
}
__global__ void format_chosen_late(char *A, int n) {
  A[GLOBAL] = 'a';
  printf(n ? "%p" : "%s", A);
}
__global__ void format_in_memory(char *A) {
  A[GLOBAL] = 'a';
  printf(A, 1);
}
__global__ void line_printed(char *A) {
  A[GLOBAL] = 'a';
  puts(A);
}

static __constant__ int step = 1;
namespace {
__constant__ int steps[2] = {1, 1};
}
__global__ void static_constant(int *A) { A[GLOBAL * step] = GLOBAL; }
__global__ void constant_in_an_unnamed_namespace(int *A) { A[GLOBAL * steps[0]] = GLOBAL; }

__global__ void clang_atomic_of_a_block(int *A) {
  __scoped_atomic_fetch_add(A, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
}
__global__ void clang_atomic_of_a_thread(int *A) {
  __scoped_atomic_fetch_add(A + blockIdx.x, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_SINGLE);
}
__global__ void clang_swap_of_a_block(int *A) {
  int expected = 0;
  __scoped_atomic_compare_exchange_n(A, &expected, 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
}
__global__ void hip_atomic_of_a_block(int *A) { __hip_atomic_fetch_add(A, 1, __ATOMIC_RELAXED, 3); }

__global__ void breakpoint_in_assembly(int *A) {
  asm volatile("brkpt;");
  A[0] = GLOBAL;
}
__global__ void breakpoint(int *A) {
  __builtin_debugtrap();
  A[0] = GLOBAL;
}

__global__ void some_threads_draw_from_a_shared_generator(curandStateMtgp32 *states, int *A) {
  if (THREAD < 5) A[GLOBAL] = curand(states + blockIdx.x);
}

__global__ void sum_of_a_warp_in_its_last_lane(int *A) {
  using Reduce = cub::WarpReduce<int>;
  __shared__ Reduce::TempStorage storage[2];
  int sum = Reduce(storage[THREAD / 32]).Sum(1);
  if (THREAD % 32 == 31 && sum != 1) A[0] = GLOBAL;
}
__global__ void storage_of_a_scan_in_a_union() {
  using Scan = cub::BlockScan<int, 64>;
  __shared__ union {
    Scan::TempStorage scan;
    int cells[128];
  } storage;
  int sum;
  Scan(storage.scan).InclusiveSum(1, sum);
  storage.cells[16 + THREAD] = sum;
}
__global__ void storage_of_a_raking_reduction_in_a_union() {
  using Reduce = cub::BlockReduce<int, 64, cub::BLOCK_REDUCE_RAKING>;
  __shared__ union {
    Reduce::TempStorage reduce;
    int cells[128];
  } storage;
  Reduce(storage.reduce).Sum(1);
  storage.cells[16 + THREAD] = 1;
}
