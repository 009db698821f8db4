// block 32x2, grid 2
// Each kernel has a defect that one of the verifier's shortcuts could hide.
#include <assert.h>

#define THREAD ((int)(threadIdx.x + 32 * threadIdx.y))
#define GLOBAL (THREAD + 64 * (int)blockIdx.x)

__global__ void loop_variable_passed_through_shared_memory(int *A, int n) {
  __shared__ int S[64];
  int x = THREAD;
  do {
    A[64 * blockIdx.x + x] = THREAD;
    S[THREAD] = x;
    __syncthreads();
    x = S[0];
    __syncthreads();
  } while (--n > 0);
}

__global__ void shuffled_difference_of_indices(int *A) {
  int d = __shfl_sync(~0u, (int)threadIdx.x - (int)threadIdx.y, 0);
  A[blockIdx.x * 128 + threadIdx.y * 64 + 1 + d] = threadIdx.x;
}

__global__ void shuffle_among_two_halves(int *A) {
  int half = threadIdx.x / 16;
  int first = __shfl_sync(half ? 0xffff0000u : 0xffffu, half ? 0 : 1, 16 * half);
  A[GLOBAL + first] = GLOBAL;
}

__global__ void ballot_of_two_halves(int *A) {
  unsigned votes = __ballot_sync(threadIdx.x < 16 ? 0xffffu : 0xffff0000u, 1);
  A[GLOBAL / 32 * 64 + threadIdx.x + (votes & 1)] = GLOBAL;
}

__global__ void votes_differ_between_warps(int *A) {
  if (__any_sync(~0u, THREAD == 0)) __syncthreads();
}

__global__ void votes_differ_between_blocks(int *A) { A[GLOBAL + __syncthreads_or(GLOBAL == 0)] = GLOBAL; }

__global__ void race_before_an_endless_loop(int *A) {
  A[0] = THREAD;
  while (true) {}
}

__global__ void race_inside_an_endless_loop(int *A) {
  for (int i = 0;; i++)
    if (i == 3) A[0] = THREAD;
}

__global__ void race_before_a_trap(int *A) {
  A[0] = THREAD;
  __trap();
}

__global__ void race_with_a_thread_that_traps(int *A) {
  if (GLOBAL == 0) {
    A[0] = 1;
    __trap();
  }
  if (GLOBAL == 1) A[0] = 2;
}

__global__ void race_before_a_division(int *A, int n) {
  if (n == 0) A[0] = THREAD;
  else A[1 + GLOBAL] = 7 / n;
}

__global__ void race_before_an_assumption(int *A, int n) {
  A[0] = THREAD;
  if (THREAD > n) __builtin_assume(false);
}

__global__ void divisor_that_is_zero_for_no_argument(int *A, const int *D) { A[GLOBAL / (D[0] | 2)] = GLOBAL; }

__global__ void negative_size(int *A, int n) {
  if (n < 0) A[0] = THREAD;
  for (int i = GLOBAL; i < n; i += 128) A[i] = i;
}

__global__ void index_wraps_by_data(int *A, const unsigned *D) { A[GLOBAL * D[0] * 2u + (D[0] ? 0 : GLOBAL)] = GLOBAL; }

__global__ void equal_floats_of_two_signs(float *A) { A[0] = THREAD ? 0.0f : -0.0f; }

__global__ void float_is_not_itself(int *A, float x) {
  if (x != x) A[0] = THREAD;
}

__global__ void float_index_rounds(int *A) { A[(int)(16777216.0f + GLOBAL) - 16777216] = GLOBAL; }

__global__ void float_counter(int *A, int n) {
  int i = 0;
  for (float x = THREAD; i < n; x *= 0.5f, i++)
    if (x < 1.0f) __syncthreads();
}

__global__ void clock_differs(long long *A) { A[0] = clock64(); }

__global__ void pointer_from_memory(int **table) { table[GLOBAL][0] = GLOBAL; }

__global__ void pointer_from_memory_meets_an_argument(int *A, int **table) {
  if (GLOBAL == 0) A[0] = 1;
  if (GLOBAL == 1) *table[0] = 2;
}

__global__ void pointer_from_an_integer(int *A, size_t address) {
  if (GLOBAL == 0) A[0] = 1;
  if (GLOBAL == 1) *(int *)address = 2;
}

__global__ void pointer_through_shared_memory(int *A) {
  __shared__ int *where, cell;
  if (THREAD == 0) where = &cell;
  __syncthreads();
  if (THREAD == 0) cell = 1;
  if (THREAD == 1) A[blockIdx.x] = *where;
}

__global__ void store_through_an_unknown_pointer_changes_an_index(int *A, int **table) {
  __shared__ int S[64], *where;
  S[THREAD] = THREAD;
  if (THREAD == 0) where = S;
  __syncthreads();
  if (THREAD == 1) where[1] = 0;
  __syncthreads();
  A[64 * blockIdx.x + S[THREAD]] = THREAD;
}

__global__ void pointer_rounded_down(int *A) { *(int *)((size_t)(A + GLOBAL) & ~(size_t)15) = GLOBAL; }

__global__ void pointers_swapped_by_xor(int *A, int *B) {
  size_t both = (size_t)A ^ (size_t)B;
  if (GLOBAL == 0) *(int *)(both ^ (size_t)A) = 1;
  if (GLOBAL == 1) B[0] = 2;
}

__global__ void pointer_by_a_difference_of_integers(int *A, int *B) {
  if (GLOBAL == 0) *(int *)((size_t)A + ((size_t)B - (size_t)A)) = 1;
  if (GLOBAL == 1) B[0] = 2;
}

__global__ void pointer_by_a_difference_of_bytes(int *A, int *B) {
  if (GLOBAL == 0) *(int *)((char *)A + ((char *)B - (char *)A)) = 1;
  if (GLOBAL == 1) B[0] = 2;
}

__global__ void pointer_or_integer(int *A, size_t address) { *(int *)(THREAD ? (size_t)(A + GLOBAL) : address) = GLOBAL; }

__global__ void optional_pointer(int *A, int *B) {
  if (B == nullptr) A[0] = THREAD;
}

__global__ void optional_pointer_after_an_assertion(int *A, int *B) {
  assert(A != nullptr);
  if (B == nullptr) A[0] = THREAD;
}

__global__ void two_dynamic_arrays(int *A) {
  extern __shared__ int first[];
  extern __shared__ float second[];
  if (THREAD == 0) first[0] = 1;
  if (THREAD == 1) A[blockIdx.x] = second[0];
}

__global__ void ticket_through_a_short_counter(int *A, unsigned *counter) { A[atomicInc(counter, 99)] = GLOBAL; }

__global__ void ticket_and_a_wider_atomic(int *A, int *counter) {
  A[atomicAdd(counter + 1, 1)] = GLOBAL;
  atomicAdd((unsigned long long *)counter, 0xffffffff00000000ull);
}

__global__ void tickets_of_two_counters_chosen_by_pointer(int *A, int *p, int *q) {
  A[atomicAdd(THREAD & 1 ? p : q, 1)] = GLOBAL;
}

__global__ void ticket_of_a_counter_near_its_end(int *A) {
  __shared__ unsigned counter;
  if (THREAD == 0) counter = 0xfffffff0u;
  __syncthreads();
  unsigned ticket = atomicAdd(&counter, 1);
  if (ticket < 2) A[blockIdx.x] = THREAD;
}

__global__ void tickets_that_go_round_in_large_steps(int *A, unsigned *counter) {
  A[atomicAdd(counter, 1u << 26) >> 26] = GLOBAL;
}

__global__ void atomic_read_of_a_plain_write(int *A) {
  if (GLOBAL == 0) A[0] = 1;
  if (GLOBAL == 1) A[1] = atomicAdd(&A[0], 0);
}

__global__ void lock_without_effect(int *A, int *lock) {
  atomicCAS(lock, 0, 1);
  __threadfence();
  A[0]++;
  atomicExch(lock, 0);
}

__global__ void volatile_is_no_order(volatile int *A) { A[GLOBAL] = A[GLOBAL ^ 1] + 1; }

__global__ void swap_of_equal_looking_values(int *A) {
  if (GLOBAL < 2) A[GLOBAL] = A[1 - GLOBAL];
}

__global__ void toggle(int *A) { A[0] = !A[0]; }

__global__ void set_then_test(int *A, int *B) {
  int before = A[0];
  A[0] = 1;
  B[GLOBAL] = before;
}

__global__ void read_races_with_second_equal_write(int *A, int *B) {
  if (GLOBAL == 0) A[0] = 1;
  if (GLOBAL == 1) B[0] = A[0];
  if (GLOBAL == 2) A[0] = 1;
}

__global__ void restores_what_it_changed(int *A) {
  if (GLOBAL == 0) {
    int old = A[0];
    A[0] = 5;
    A[0] = old;
  }
  if (GLOBAL == 1) A[1] = A[0];
}

__global__ void part_of_an_equal_value(int *A) {
  if (GLOBAL == 0) A[0] = 0x101;
  if (GLOBAL == 1) ((short *)A)[1] = 0x101;
}

__global__ void equal_bytes_from_a_changed_source(int *A, int *B, int n) {
  if (blockIdx.x == 0)
    for (int i = 0; i < n; i++) {
      if (THREAD == i) memcpy(A, B + i, 16);
    }
}

__global__ void jump_over_a_barrier(int *A, int n) {
  __shared__ int S[64];
  S[THREAD] = n;
  if (n == 17) goto late;
  __syncthreads();
late:
  A[GLOBAL] = S[63 - THREAD];
}

__global__ void jump_into_a_loop(int *A, int n) {
  int i = 0;
  if (THREAD == 1) goto inside;
  for (; i < n; i++) {
    __syncthreads();
  inside:
    A[GLOBAL] = i;
  }
}

__global__ void barrier_behind_a_short_circuit(int *A, int n) { A[GLOBAL] = THREAD < n && __syncthreads_or(1); }

__global__ void warp_barrier_of_other_lanes(int *A) {
  __shared__ int S[64];
  S[THREAD] = 1;
  if (threadIdx.x >= 2) __syncwarp(~3u);
  A[GLOBAL] = S[THREAD ^ 1];
}

__global__ void warp_leaves_a_loop_early(int *A, int n) {
  __shared__ int S[64];
  for (int i = 0; i < n; i++) {
    S[THREAD] = i;
    if (threadIdx.x == 1) return;
    __syncwarp();
    A[GLOBAL] += S[THREAD ^ 1];
    __syncwarp();
  }
}

__global__ void active_mask_is_not_the_warp(int *A) {
  __shared__ int S[64];
  S[THREAD] = 1;
  if (threadIdx.x & 1) {
    __syncwarp(__activemask());
    A[GLOBAL] = S[THREAD ^ 1];
  }
}

__global__ void neighbour_that_never_stores(int *A, const int *D) {
  __shared__ int S[64];
  S[THREAD] = 0;
  __syncthreads();
  if (D[THREAD]) S[THREAD] = THREAD;
  __syncthreads();
  A[64 * blockIdx.x + S[63 - THREAD]] = THREAD;
}

__global__ void neighbour_with_its_own_uninitialised_value(int *A) {
  __shared__ int S[64];
  int x;
  S[THREAD] = x;
  __syncthreads();
  A[GLOBAL + (S[THREAD ^ 1] != x)] = GLOBAL;
}

__global__ void neighbour_with_its_own_private_array(int *A, int n) {
  __shared__ int S[64];
  int P[4];
  for (int i = 0; i < n; i++) P[i & 3] = THREAD & 1;
  if (n < 4) return;
  S[THREAD] = P[n & 3];
  __syncthreads();
  A[GLOBAL + S[THREAD ^ 1]] = GLOBAL;
}
