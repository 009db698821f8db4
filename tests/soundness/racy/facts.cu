// block 64, grid 2
// Each kernel has a defect that a fact would hide, if it were trusted too early or too widely.
#define THREAD ((int)threadIdx.x)
#define GLOBAL (THREAD + 64 * (int)blockIdx.x)

__global__ void invariant_that_a_neighbour_breaks(int *A, int n) {
  __shared__ int S[64];
  S[THREAD] = THREAD;
  for (int i = 0; __invariant(S[THREAD] == THREAD), i < n; i++) {
    __syncthreads();
    if (THREAD == 0 && i == 50) S[1] = 0;
    __syncthreads();
  }
  A[64 * blockIdx.x + S[THREAD]] = THREAD;
}

__global__ void invariant_that_a_slower_thread_breaks_later(int *A, int n) {
  __shared__ int S[64];
  S[THREAD] = THREAD;
  __syncthreads();
  for (int i = 0; __invariant((THREAD == 0) | (S[THREAD] == THREAD)), i < (THREAD == 0); i++) S[1] = 0;
  __syncthreads();
  A[64 * blockIdx.x + S[THREAD]] = THREAD;
}

__global__ void false_invariant(int *A, int n) {
  for (int i = 0; __invariant(i < 50), i < n; i++) A[i < 50 ? GLOBAL : 0] = GLOBAL;
}

__global__ void false_candidate(int *A, int n) {
  int x = 0;
  for (int i = 0; __candidate_invariant(x == 0), i < n; i++) {
    A[x ? 0 : GLOBAL] = GLOBAL;
    x = x * x + (i == 70);
  }
}

__global__ void requirement_of_one_branch(int *A, int n, int m) {
  if (m) __requires(n > 0);
  if (n <= 0) A[0] = GLOBAL;
}

__global__ void requirement_on_one_thread(int *A, int n) {
  __requires(THREAD != 0 || n > 0);
  A[n > 5 ? GLOBAL : 0] = GLOBAL;
}

__global__ void assumption_on_one_thread(int *A, const int *D) {
  if (THREAD == 0) __assume(D[THREAD] == 0);
  A[GLOBAL + D[THREAD]] = GLOBAL;
}

__global__ void assumption_in_one_iteration(int *A, const int *D, int n) {
  for (int i = 0; i < n; i++) {
    if (i == 0) __assume(D[i] == 1);
    A[GLOBAL * D[i]] = GLOBAL;
  }
}

__global__ void assumption_in_a_loop_that_may_not_run(int *A, int n, int m) {
  for (int i = 0; i < n; i++) __assume(m > 0);
  if (m <= 0) A[0] = GLOBAL;
}

__global__ void trap_in_a_loop_that_may_not_run(int *A, int n, int m) {
  for (int i = 0; i < n; i++) if (m <= 0) __trap();
  if (m <= 0) A[0] = GLOBAL;
}

__global__ void trap_in_the_iteration_after_the_last(int *A, int n) {
  for (int i = 0; i < n; i++) {
    A[1 + GLOBAL] = i;
    if (i == 50) __trap();
  }
  if (n == 50) A[0] = GLOBAL;
}

__global__ void division_in_a_loop_that_may_not_run(int *A, int n, int m) {
  for (int i = 0; i < n; i++) A[1 + GLOBAL] = GLOBAL / m;
  if (n <= 0 && m == 1) A[0] = GLOBAL;
}

__global__ void trap_that_a_racing_read_avoids(int *A, int *B) {
  if (GLOBAL == 0) A[0] = 1;
  if (GLOBAL == 1) {
    if (A[0] == 1) __trap();
    B[0] = 1;
  }
}

__global__ void read_only_if_it_lost_the_race(int *A, int *B) {
  __shared__ int S[2];
  if (THREAD == 0) S[0] = 1;
  if (S[0] != 1) B[0] = THREAD;
}

__global__ void write_that_sees_its_own_effect(int *A, int n) {
  __shared__ int S[65];
  S[THREAD + 1] = n;
  if (S[THREAD] == 7) A[GLOBAL] = 1;
}

__global__ void write_after_a_read_of_the_same_value(int *A, int n) {
  __shared__ int S[65];
  int old = S[THREAD];
  if (old != n) S[THREAD + 1] = old;
}

__global__ void neighbour_that_traps_before_it_stores(int *A) {
  __shared__ int ready;
  if (THREAD == 0) __trap();
  if (THREAD == 0) ready = 1;
  A[ready == 1 ? GLOBAL : 0] = GLOBAL;
}
