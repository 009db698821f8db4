// Each proof method for loops, beside the nearest kernel that it must not prove.
#define T threadIdx.x
#define G (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void safe_grid_stride(float* a, int n) {
  for (int i = G; i < n; i += blockDim.x * gridDim.x) a[i] += 1;
}
__global__ void racy_block_stride_over_the_grid(float* a, int n) {
  for (int i = G; i < n; i += blockDim.x) a[i] += 1;
}
__global__ void safe_pointer_that_advances(float* a, int n) {
  for (a += G; n > 0; --n, a += 128) *a += 1;
}
__global__ void racy_pointer_that_advances(float* a, int n) {
  for (a += G; n > 0; --n, a += 127) *a += 1;
}
__global__ void safe_halving_from_an_argument(int n) {
  __shared__ int s[4096];
  for (int d = n / 2; d > 0; d /= 2) {
    if ((int)T < d) s[T] += s[T + d];
    __syncthreads();
  }
}
__global__ void racy_halving_one_too_far(int n) {
  __shared__ int s[4096];
  for (int d = n / 2; d > 0; d /= 2) {
    if ((int)T <= d) s[T] += s[T + d];
    __syncthreads();
  }
}
__global__ void safe_double_buffer(int n) {
  __shared__ int s[2][64];
  for (int i = 0, in = 0; i < n; ++i, in ^= 1) {
    s[1 - in][T] = s[in][63 - T] + 1;
    __syncthreads();
  }
}
__global__ void racy_buffers_never_swapped_back(int n) {
  __shared__ int s[2][64];
  for (int i = 0, in = 0; i < n; ++i, in = 1) {
    s[1][T] = s[in][63 - T] + 1;
    __syncthreads();
  }
}
__global__ void safe_swapped_pointers(int n) {
  __shared__ int one[64], two[64];
  int *from = one, *to = two;
  for (int i = 0; i < n; ++i) {
    to[T] = from[63 - T] + 1;
    __syncthreads();
    int* spare = from;
    from = to, to = spare;
  }
}
__global__ void racy_tail_against_next_head(int* out, int n) {
  __shared__ int s[64];
  for (int i = 0; i < n; ++i) {
    s[T] = i + T;
    __syncthreads();
    out[G] += s[63 - T];
  }
}
__global__ void racy_barrier_in_a_loop_that_may_not_run(int* out, int n) {
  __shared__ int s[64];
  s[T] = T + 1;
  for (int i = 0; i < n; ++i) __syncthreads();
  out[G] = s[63 - T];
}
__global__ void safe_barrier_in_a_loop_that_must_run(int* out, int n) {
  __shared__ int s[64];
  s[T] = T + 1;
  do __syncthreads(); while (--n > 0);
  out[G] = s[63 - T];
}
__global__ void racy_before_a_loop_that_never_ends(int* out) {
  out[0] = T;
  for (;;) {}
}
__global__ void safe_conditional_count(int* out, const int* keep) {
  int at = G * 40;
  for (int i = 0; i < 40; ++i)
    if (keep[i + T]) out[at++] = i;
}
__global__ void racy_conditional_count(int* out, const int* keep) {
  int at = G * 39;
  for (int i = 0; i < 40; ++i)
    if (keep[i + T] >= 0) out[at++] = i;
}
__global__ void safe_ring(int* out, int n) {
  for (int i = 0, at = G; i < n; ++i, at = (at + 128) & 1023) out[at] += 1;
}
__global__ void racy_ring(int* out, int n) {
  for (int i = 0, at = G; i < n; ++i, at = (at + 127) & 1023) out[at] += 1;
}
__global__ void safe_trip_count_of_the_block(const int* length) {
  for (int i = 0; i < length[blockIdx.x]; ++i) __syncthreads();
}
__global__ void diverges_trip_count_of_the_thread(int n) {
  for (int i = T; i < n; i += blockDim.x) __syncthreads();
}
__global__ void safe_exit_on_a_derived_value(int* out) {
  for (unsigned tile = blockIdx.x;; tile += gridDim.x) {
    if (tile * 8 / 256 * 8 >= 64) break;
    out[tile * 64 + T] += 1;
  }
}
__global__ void racy_exit_that_is_stepped_over(int* out) {
  for (unsigned at = G;; at += 0x40000000u) {
    if (at >= 256 && at < 1024) break;
    out[at >> 30 ? at : at + (at & 1)] += 1;
  }
}
