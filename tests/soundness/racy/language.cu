// block 64, grid 2
// Each kernel has a defect that the front end or our headers could lose.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <curand_kernel.h>
#include <mma.h>

#include <cub/cub.cuh>
#include <cuda/atomic>

namespace cg = cooperative_groups;
#define THREAD ((int)threadIdx.x)
#define GLOBAL (THREAD + 64 * (int)blockIdx.x)

__device__ int changeable = 1;
__constant__ int strides[2] = {1, 1};
__managed__ int managed;
__device__ const int fixed[4] = {0, 1, 1, 3};

__global__ void initialiser_of_a_device_variable(int *A) { A[GLOBAL * changeable] = GLOBAL; }
__global__ void initialiser_of_a_constant(int *A) { A[GLOBAL * strides[0]] = GLOBAL; }
__global__ void managed_variable() { managed = THREAD; }
__global__ void constant_table(int *A) { A[GLOBAL / 4 * 4 + fixed[THREAD % 4]] = GLOBAL; }

__device__ int next_number() {
  static int counter;
  return counter++;
}
__global__ void static_local(int *A) { A[GLOBAL] = next_number(); }

__device__ int exchange(int value) {
  __shared__ int S[64];
  S[THREAD] = value;
  __syncthreads();
  return S[63 - THREAD];
}
__global__ void helper_called_twice(int *A) { A[GLOBAL] = exchange(1) + exchange(2); }

struct Bits {
  unsigned low : 4, high : 4;
};
__global__ void bit_fields(Bits *A) {
  if (GLOBAL == 0) A->low = 1;
  if (GLOBAL == 1) A->high = 1;
}

union Either {
  int number;
  char bytes[4];
};
__global__ void members_of_a_union(Either *A) {
  if (GLOBAL == 0) A->number = 1;
  if (GLOBAL == 1) A->bytes[3] = 1;
}
__global__ void local_union(int *A) {
  Either local = {GLOBAL};
  local.bytes[0] = 0;
  A[local.number] = GLOBAL;
}

struct Wide {
  int cells[40];
};
__device__ int first_of(Wide wide) { return wide.cells[0]; }
__global__ void struct_passed_by_value(Wide *A, int *B) {
  if (GLOBAL == 0) B[0] = first_of(*A);
  if (GLOBAL == 1) A->cells[0] = B[1];
}
__global__ void struct_assigned(Wide *A) { A[GLOBAL] = A[GLOBAL + 1]; }
__global__ void struct_cleared(Wide *A) {
  if (GLOBAL == 0) *A = {};
  if (GLOBAL == 1) A->cells[39] = 1;
}
__global__ void array_in_an_argument(int *A, Wide offsets) { A[offsets.cells[THREAD % 40] + GLOBAL] = GLOBAL; }

struct Writes {
  int *cell;
  __device__ ~Writes() { *cell = THREAD; }
};
__global__ void destructor(int *A) { Writes on_leaving{A}; }

struct Base {
  __device__ virtual int index() const { return GLOBAL; }
};
struct Derived : Base {
  __device__ int index() const override { return 0; }
};
__global__ void virtual_call(int *A, int n) {
  Base base;
  Derived derived;
  A[(n ? &base : &derived)->index()] = GLOBAL;
}

__device__ void scribble(int *A) { A[0] = THREAD; }
__device__ void behave(int *A) { A[GLOBAL] = 1; }
__device__ void (*chosen)(int *) = behave;
__device__ void (*other_choice)(int *) = scribble;
__global__ void call_through_a_variable(int *A) { chosen(A); }

__device__ int depth(int *A, int n) { return n ? depth(A, n - 1) + depth(A, n / 2) : A[0]++; }
__global__ void recursion(int *A, int n) { depth(A, n); }

__global__ void lambda_changes_an_index(int *A) {
  int at = GLOBAL;
  auto halve = [&] { at /= 2; };
  halve();
  A[at] = GLOBAL;
}

__global__ void local_changed_through_a_table_of_pointers(int *A, int n) {
  int at = GLOBAL, other = 0, *table[2] = {&at, &other};
  *table[n & 1] = 0;
  A[at] = GLOBAL;
}

__global__ void local_changed_in_a_later_iteration(int *A, int n) {
  int P[4] = {GLOBAL, 0, 0, 0};
  for (int i = 0; i < n; i++) {
    A[P[0]] = GLOBAL;
    P[3 - (i & 3)] = 0;
  }
}

__global__ void local_filled_in_part(int *A, int n) {
  int P[4] = {GLOBAL, GLOBAL, GLOBAL, GLOBAL};
  memset(P, 0, n & 15);
  A[P[2]] = GLOBAL;
}

__global__ void unused_load(int *A) {
  int unused = A[GLOBAL + 1];
  A[GLOBAL] = 1;
}

__global__ void bodyless_call_changes_a_local(int *A) {
  extern __device__ void elsewhere(int *);
  int at = GLOBAL;
  elsewhere(&at);
  A[at] = GLOBAL;
}

__global__ void wide_integers(int *A) { A[(int)(((__int128)GLOBAL << 70) >> 71)] = GLOBAL; }
__global__ void bool_from_any_byte(bool *A) { A[0] = THREAD & 1; }

__global__ void sine_into_memory(float *A) { sincosf(THREAD, &A[GLOBAL + 1], &A[0]); }
__global__ void exponent_into_memory(int *A) { frexpf(THREAD, A); }
__global__ void whole_part_into_memory(float *A) { modff(THREAD, A); }
__global__ void cached_load(int *A) { A[GLOBAL] = __ldg(A + GLOBAL + 1); }
__global__ void short_product(int *A) { A[__umul24(GLOBAL << 20, 1) >> 20] = GLOBAL; }
__global__ void permuted_bytes(int *A) { A[__byte_perm(GLOBAL, 0, 0x4441)] = GLOBAL; }
__global__ void half_atomic_and_a_store(__half2 *A) {
  if (GLOBAL) atomicAdd(A, __floats2half2_rn(1, 1));
  else A->y = __float2half(0);
}
__global__ void one_random_state(curandState *state, float *A) { A[GLOBAL] = curand_uniform(state); }
__global__ void one_random_state_seeded(curandState *state) { curand_init(1, GLOBAL, 0, state); }
__global__ void random_index(int *A) {
  curandState state;
  curand_init(1, GLOBAL, 0, &state);
  A[GLOBAL + (curand(&state) & 1)] = GLOBAL;
}
__global__ void surface(cudaSurfaceObject_t image) { surf2Dwrite(THREAD, image, 0, 0); }
__global__ void texel_as_an_index(int *A, cudaTextureObject_t image) { A[tex1Dfetch<int>(image, GLOBAL)] = GLOBAL; }
__global__ void atomic_of_a_block(int *A) { cuda::atomic_ref<int, cuda::thread_scope_block>(*A).fetch_add(1); }
__global__ void atomic_of_a_thread(int *A) {
  cuda::atomic_ref<int, cuda::thread_scope_thread>(A[blockIdx.x]).fetch_add(1);
}
__global__ void expected_value_in_memory(int *A, int *B) {
  cuda::atomic_ref<int, cuda::thread_scope_device>(*A).compare_exchange_strong(*B, THREAD);
}

__global__ void tile_is_smaller_than_the_exchange(int *A) {
  __shared__ int S[64];
  S[THREAD] = 1;
  cg::tiled_partition<16>(cg::this_thread_block()).sync();
  A[GLOBAL] = S[THREAD ^ 16];
}
__device__ void meet(cg::thread_group group) { group.sync(); }
__global__ void tile_passed_as_any_group(int *A) {
  __shared__ int S[64];
  S[THREAD] = 1;
  meet(cg::tiled_partition(cg::this_thread_block(), 8));
  A[GLOBAL] = S[THREAD ^ 8];
}
__global__ void coalesced_group(int *A) {
  __shared__ int S[64];
  S[THREAD] = 1;
  if (THREAD & 1) cg::coalesced_threads().sync();
  A[GLOBAL] = S[THREAD ^ 1];
}
__global__ void rank_in_a_tile(int *A) { A[cg::tiled_partition<32>(cg::this_thread_block()).thread_rank()] = GLOBAL; }
__global__ void reduction_of_a_tile_is_not_uniform(int *A) {
  auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  A[GLOBAL / 32 * 64 + THREAD % 32 + cg::reduce(tile, THREAD % 32 == 0 ? 1 : 0, cg::plus<int>())] = GLOBAL;
}
__global__ void group_copy_not_waited_for(int *A, const int *D) {
  __shared__ int S[64];
  auto block = cg::this_thread_block();
  cg::memcpy_async(block, S, D, sizeof S);
  block.sync();
  A[GLOBAL] = S[THREAD];
}
__global__ void group_copy_over_what_is_being_read(int *A, const int *D) {
  __shared__ int S[64];
  auto block = cg::this_thread_block();
  A[GLOBAL] = S[63 - THREAD];
  cg::memcpy_async(block, S, D, sizeof S);
  cg::wait(block);
}

__global__ void storage_of_a_reduction_reused(int *A) {
  using Reduce = cub::BlockReduce<int, 64>;
  __shared__ Reduce::TempStorage storage;
  int first = Reduce(storage).Sum(THREAD), second = Reduce(storage).Sum(1);
  if (THREAD == 0) A[blockIdx.x] = first + second;
}
__global__ void only_one_thread_has_the_sum(int *A) {
  using Reduce = cub::BlockReduce<int, 64>;
  __shared__ Reduce::TempStorage storage;
  A[blockIdx.x] = Reduce(storage).Sum(THREAD);
}
__global__ void warps_store_one_matrix(float *A) {
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> sum;
  nvcuda::wmma::fill_fragment(sum, GLOBAL / 32);
  nvcuda::wmma::store_matrix_sync(A + GLOBAL / 32 * 240, sum, 16, nvcuda::wmma::mem_row_major);
}
__global__ void matrix_stored_and_read_by_another_lane(float *A) {
  __shared__ float S[2][256];
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> sum;
  nvcuda::wmma::fill_fragment(sum, 1);
  nvcuda::wmma::store_matrix_sync(S[THREAD / 32], sum, 16, nvcuda::wmma::mem_row_major);
  A[GLOBAL] = S[1 - THREAD / 32][255];
}

__global__ void store_in_assembly(int *A) { asm volatile("st.global.u32 [%0], %1;" ::"l"(A), "r"(THREAD)); }
__global__ void second_store_in_assembly(int *A) {
  asm volatile("st.u32 [%0], %1; // one\n st.u32 [%0+4], %1;" ::"l"(A + GLOBAL), "r"(THREAD));
}
__global__ void predicated_barrier_in_assembly() {
  asm volatile("{ .reg .pred p; setp.lt.u32 p, %0, 5; @p bar.sync 0; }" ::"r"(THREAD));
}
__global__ void branch_in_assembly(int *A) {
  __shared__ int S[64];
  S[THREAD] = 1;
  asm volatile("{ bra OVER; bar.sync 0; OVER: }");
  A[GLOBAL] = S[63 - THREAD];
}
__global__ void barrier_of_one_warp_in_assembly(int *A) {
  __shared__ int S[64];
  S[THREAD] = 1;
  asm volatile("bar.sync 0, 32;");
  A[GLOBAL] = S[63 - THREAD];
}
__global__ void empty_assembly_is_no_barrier(int *A) {
  __shared__ int S[64];
  S[THREAD] = 1;
  asm volatile("" ::: "memory");
  A[GLOBAL] = S[63 - THREAD];
}
__global__ void shared_address_in_assembly(int *A) {
  __shared__ int S[65];
  unsigned address = __cvta_generic_to_shared(S + THREAD);
  asm volatile("st.shared.u32 [%0+4], %1;" ::"r"(address), "r"(THREAD));
  A[GLOBAL] = S[THREAD];
}
__global__ void lane_in_assembly(int *A) {
  int lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  A[64 * blockIdx.x + lane] = THREAD;
}
__global__ void processor_in_assembly(int *A) {
  int processor;
  asm("mov.u32 %0, %%smid;" : "=r"(processor));
  A[64 * processor + THREAD] = GLOBAL;
}
__global__ void carry_in_assembly(int *A) {
  int carried;
  asm volatile("add.cc.u32 %0, %1, -1;" : "=r"(carried) : "r"(THREAD & 1));
  asm volatile("addc.u32 %0, 0, 0;" : "=r"(carried));
  A[GLOBAL - carried] = GLOBAL;
}
__global__ void copy_of_zeros_in_assembly(int *A, const int *D) {
  __shared__ int S[260];
  unsigned address = __cvta_generic_to_shared(S + 4 * THREAD);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16, 0;" ::"r"(address), "l"(D));
  asm volatile("cp.async.wait_all;");
  A[GLOBAL] = S[4 * THREAD + 7];
}
__global__ void variable_of_a_loop_is_unset_again(int *A) {
  for (int i = 0; i < 2; i++) {
    int at;
    if (i == 0) at = threadIdx.x + blockDim.x * blockIdx.x;
    A[at] = threadIdx.x;
  }
}
