// block 64, grid 2
// Each kernel has a defect that shows only if some value is followed faithfully.
#include <assert.h>

#define THREAD ((int)threadIdx.x)
#define GLOBAL (THREAD + 64 * (int)blockIdx.x)

__global__ void shuffle_down_keeps_the_last_lanes(int *A) { A[__shfl_down_sync(~0u, GLOBAL, 1)] = GLOBAL; }

__global__ void shuffle_of_a_wrapped_lane(int *A) {
  A[GLOBAL / 32 * 32 + __shfl_sync(~0u, THREAD % 32, THREAD * 2)] = GLOBAL;
}

__global__ void shuffle_of_a_shared_value(int *A, int n) {
  int lane = __shfl_sync(~0u, THREAD / 16, 0);
  A[GLOBAL / 32 * 64 + lane % 2 * 16 + THREAD % 16] = GLOBAL;
}

__global__ void shuffle_in_two_iterations(int *A, int n) {
  for (int i = 0; i < n; i++) A[GLOBAL + __shfl_sync(~0u, i, 0)] = GLOBAL;
}

__global__ void leader_by_ballot(int *A, const int *D) {
  unsigned votes = __ballot_sync(~0u, D[THREAD] > 0);
  if (THREAD % 32 == __ffs(votes) - 1) A[blockIdx.x] = THREAD;
}

__global__ void rank_by_ballot_without_the_vote(int *A, const int *D) {
  unsigned votes = __ballot_sync(~0u, D[THREAD] > 0);
  A[GLOBAL / 32 * 32 + __popc(votes & ((1u << THREAD % 32) - 1))] = THREAD;
}

__global__ void exchange_elects_nobody(int *A, int *flag) {
  if (atomicExch(flag + (THREAD & 1), 1) == 0) A[0] = GLOBAL;
}

__global__ void last_block_without_a_barrier(int *A, unsigned *done) {
  A[GLOBAL] = 1;
  if (THREAD == 0 && atomicInc(done, gridDim.x) == gridDim.x - 1) A[128] = A[1];
}

__global__ void ticket_shared_through_memory(int *A, int *counter) {
  __shared__ int base;
  if (THREAD == 0) base = atomicAdd(counter, 63);
  __syncthreads();
  A[base + THREAD] = GLOBAL;
}

__global__ void ticket_shared_by_shuffle(int *A, int *counter) {
  int base = 0;
  if (THREAD % 32 == 0) base = atomicAdd(counter, 31);
  A[__shfl_sync(~0u, base, 0) + THREAD % 32] = GLOBAL;
}

__global__ void private_or_global_value(int *A, int n) {
  int P[2] = {THREAD, THREAD};
  int *p = n ? P : A + 1;
  A[0] = p[n & 1];
}

__global__ void private_data_copied_out(int4 *A, int n) {
  int4 P[2] = {{THREAD}, {THREAD}};
  A[0] = P[n & 1];
}

__global__ void noise_in_a_loop(float *A, int n) {
  float P[2] = {1.0f * THREAD, 0}, sum = 0;
  for (int i = 0; i < n; i++) sum += P[i & 1];
  A[0] = sum;
}

__global__ void value_chosen_by_a_pure_loop(int *A, int n) {
  float value = 0;
  for (int i = 0; i < n; i++) if (i == THREAD) { value = 1; break; }
  A[0] = value;
}

__global__ void unused_floats_steer(int *A, float *F) {
  __shared__ float S[64];
  S[THREAD] = 0.5f * THREAD;
  A[64 * blockIdx.x + (int)S[THREAD]] = THREAD;
}

__global__ void float_bits_as_an_index(int *A) {
  __shared__ int S[64];
  S[THREAD] = THREAD;
  ((float *)S)[THREAD] = 0.0f;
  A[64 * blockIdx.x + S[THREAD]] = THREAD;
}

__global__ void failed_assertion_in_a_late_iteration(int n) { for (int i = 0; i < n; i++) assert(i != 1000); }

__global__ void missing_case(int *A, int n) {
  int at = GLOBAL;
  switch (n) {
    case 1 ... 5: break;
    case 9: at = 0;
  }
  A[at] = GLOBAL;
}

__global__ void sixty_four_bit_counter(int *A, long long n) {
  for (long long i = 0; i < n; i += 1ll << 32) A[(int)i + GLOBAL + (i > 0)] = GLOBAL;
}

__global__ void step_that_may_be_negative(int *A, int n, int step) {
  int done = 0;
  for (int i = 0; i < n && done < 3; i += step, done++) A[i < 0 ? 0 : GLOBAL] = GLOBAL;
}

__global__ void step_that_may_be_zero(int *A, unsigned n, unsigned step) {
  int done = 0;
  for (unsigned i = 0; i < 2; i += step) {
    if (++done == 5) {
      A[0] = GLOBAL;
      break;
    }
  }
}

__global__ void bound_from_data_wraps(int *A, const int *D) {
  int done = 0;
  for (int i = 0x7ffffffd; i <= D[0] && done < 6; i++, done++) A[i < 0 ? 0 : GLOBAL] = GLOBAL;
}

__global__ void unsigned_bound_from_a_negative(int *A, const int *D) {
  for (size_t i = 0; i < D[0]; i++) if (D[0] < 0 && i == 40) {
    A[0] = GLOBAL;
    break;
  }
}

__global__ void bool_counter(int *A, int n) {
  bool odd = false;
  for (int i = 0; i < n; i++, odd = !odd) A[GLOBAL + (odd && i > 40)] = GLOBAL;
}

__global__ void short_argument(int *A, short n) { A[(short)(n + 32767) < 0 && n > 0 ? 0 : GLOBAL] = GLOBAL; }

__global__ void hash_of_a_seed(int *A, unsigned seed) {
  A[(GLOBAL * seed) % 128 + (seed < 0x80000000u ? 128 * GLOBAL : 0)] = GLOBAL;
}

__global__ void flag_in_the_top_bit(int *A, unsigned flags) { if ((int)flags < 0) A[0] = GLOBAL; }

__global__ void sentinel_minus_one(int *A, unsigned n) { if (n == -1) A[0] = GLOBAL; }

__global__ void sentinel_of_a_size(int *A, size_t n) { if ((long long)n == -1) A[0] = GLOBAL; }

__global__ void largest_int(int *A, int n) { if (n == 0x7fffffff) A[0] = GLOBAL; }

__global__ void negative_as_unsigned(int *A, int n) { if ((unsigned)n > 1000 && n < 0) A[0] = GLOBAL; }

__global__ void zero_divisor_elsewhere(int *A, int n) { if (GLOBAL == 1000) A[1] = 5 / n; if (n == 0) A[0] = GLOBAL; }

__global__ void read_taken_to_have_no_race_in_its_own_check(int *A, int n) {
  __shared__ int S[65];
  __requires(A[200] >= 0);
  __assert(A[200] >= 0);
  S[THREAD + 1] += n;
  if (S[THREAD] == 7) A[GLOBAL] = 1;
}

__global__ void argument_named_member(int *A, bool member) {
  if (member) return;
  A[2 * GLOBAL] = GLOBAL;
  A[2 * GLOBAL + 2] = GLOBAL;
}

__global__ void argument_named_like_a_launch_size(int *A, dim3 gridDim) {
  __requires(gridDim.x == 1);
  A[THREAD] = GLOBAL;
}

__global__ void argument_named_like_an_index(int *A, uint3 blockIdx) {
  __requires(blockIdx.x < 2);
  if (::blockIdx.x != blockIdx.x) A[0] = THREAD;
}

__global__ void sign_of_a_float_argument(int *A, float scale) {
  A[GLOBAL * (1 + (__float_as_int(scale) >> 31))] = GLOBAL;
}

__global__ void pointer_that_is_a_sentinel(int *A, int **rows) {
  if (rows[THREAD] == (int *)-1) A[0] = GLOBAL;
}

__global__ void pointer_with_a_tag_in_its_top_bit(int *A, int **rows) {
  if ((size_t)rows[THREAD] >> 63) A[0] = GLOBAL;
}

__global__ void pointer_that_is_no_error_code(int *A) {
  if (A < (int *)-4096) A[0] = GLOBAL;
}

__global__ void sentinel_read_back(int *A, int n) {
  __shared__ int *S[64];
  if (n) S[THREAD] = (int *)-1;
  if (S[THREAD] != A && n) A[0] = GLOBAL;
}

__global__ void integer_read_back_as_a_sentinel(int *A, size_t n) {
  __shared__ size_t S[64];
  S[THREAD] = n;
  if (((int **)S)[THREAD] == (int *)-1) A[0] = GLOBAL;
}

__global__ void address_that_wraps(size_t address, size_t step) {
  if (step == -4ul && GLOBAL < 2) *(int *)(GLOBAL ? address + step : address - 4) = GLOBAL;
}

__global__ void local_reached_through_shared_memory(int *A, int n) {
  __shared__ int *S[64];
  int P[2];
  S[THREAD] = P;
  int *alias = S[THREAD];
  *alias = GLOBAL;
  P[n & 1] = 0;
  A[*alias] = GLOBAL;
}

__global__ void local_reached_through_a_choice(int *A, int *B, int own, int n) {
  int P[2];
  int *alias = own ? P : B + GLOBAL;
  *alias = 5;
  P[n & 1] = GLOBAL;
  if (own) A[0] = *alias;
}

__global__ void address_that_is_replaced_in_a_loop(int *A, int *B, const size_t *next, int n) {
  B[GLOBAL] = GLOBAL;
  size_t address = (size_t)A;
  for (int i = 0; GLOBAL == 0 && i < n; i++) {
    *(int *)address = i;
    address = next[i];
  }
}

__global__ void address_that_lends_only_its_alignment(int *A, int *B, const size_t *other) {
  B[GLOBAL] = GLOBAL;
  if (GLOBAL == 0) *(int *)(*other + ((size_t)A & 12)) = 7;
}

__global__ void table_of_an_address_and_an_integer(int *A, int *B, size_t other, int n) {
  size_t table[2] = {(size_t)A, other};
  B[GLOBAL] = GLOBAL;
  for (int i = 0; GLOBAL == 0 && i < n; i++) *(int *)(table[i & 1] += 4) = 7;
}

__global__ void shared_address_plus_data(int *A, const unsigned *seed) {
  __shared__ int S[4];
  if ((unsigned)__cvta_generic_to_shared(S) + *seed > 0xf0000000u) A[0] = GLOBAL;
}

__global__ void global_address_plus_data(int *A, const size_t *seed) {
  if (*seed == 0xc000000000000000ul && ((size_t)A + *seed) >> 62 == 3) A[0] = GLOBAL;
}
