// What loads are known to return, what atomics give, and what warps order.
#define T threadIdx.x
#define G (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void safe_offset_from_the_leader(int* out) {
  __shared__ int first;
  if (T == 0) first = blockIdx.x * 64;
  __syncthreads();
  out[first + T] = T;
}
__global__ void racy_offset_from_the_leader(int* out) {
  __shared__ int first;
  if (T == 0) first = blockIdx.x * 63;
  __syncthreads();
  out[first + T] = T;
}
__global__ void safe_index_through_shared_memory(int* out) {
  __shared__ int place[64];
  place[T] = G;
  __syncthreads();
  out[place[63 - T]] = T;
}
__global__ void safe_barrier_under_a_shared_flag(const int* in) {
  __shared__ int flag;
  if (T == 5) flag = in[T];
  __syncthreads();
  if (flag) __syncthreads();
}
__global__ void racy_index_from_the_input(int* out, const int* place) { out[place[G]] = G; }
__global__ void safe_same_value(int* flag, const int* in) {
  if (in[G]) *flag = 1;
}
__global__ void racy_two_values(int* flag, const int* in) { *flag = in[G] ? 1 : 2; }
__global__ void racy_values_through_a_private_array(float* out, int n) {
  float own[8];
  for (int i = 0; i < 8; ++i) own[i] = T;
  out[0] = own[n & 7];
}
__global__ void racy_index_through_a_private_array(int* out, int n) {
  int own[2] = {(int)G, 0};
  out[own[n & 1]] = G;
}
__global__ void safe_tickets(int* out, int* next) { out[atomicAdd(next, 1)] = G; }
__global__ void racy_tickets_of_a_block(int* out) {
  __shared__ int next;
  if (T == 0) next = 0;
  __syncthreads();
  out[atomicAdd(&next, 1)] = G;
}
__global__ void racy_tickets_handed_back(int* out, int* next) {
  out[atomicAdd(next, 1)] = G;
  if (T == 0) atomicSub(next, 3);
  out[atomicAdd(next, 1)] = G + 1;
}
__global__ void racy_atomics_of_a_block(int* count) { atomicAdd_block(count, 1); }
__global__ void racy_pointer_from_memory(int** rows) { rows[0][T] = G; }
__global__ void safe_warp_exchange(int* out) {
  __shared__ int s[64];
  s[T] = G + 1;
  __syncwarp();
  out[G] = s[T ^ 1];
}
__global__ void racy_half_warp_masks(int* out) {
  __shared__ int s[64];
  s[T] = G + 1;
  __syncwarp(T & 16 ? 0xffff0000u : 0xffffu);
  out[G] = s[T ^ 16];
}
__global__ void racy_shuffle_is_no_barrier(int* out) {
  __shared__ int s[64];
  s[T] = G + 1;
  out[G] = __shfl_xor_sync(~0u, T, 1) + s[T ^ 1];
}

__device__ void fetch(int* to, const int* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"((unsigned)__cvta_generic_to_shared(to)), "l"(from));
  asm volatile("cp.async.commit_group;");
}
template <int Pending>
__device__ void pipeline(int* out, const int* in, int n) {
  __shared__ int s[3][64];
  fetch(&s[0][T], in + T);
  for (int i = 0; i < n; ++i) {
    fetch(&s[(i + 1) % 3][T], in + 64 * (i + 1) + T);
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending));
    __syncthreads();
    out[G] += s[i % 3][63 - T];
  }
}
__global__ void safe_pipeline(int* out, const int* in, int n) { pipeline<1>(out, in, n); }
__global__ void racy_pipeline_that_waits_too_little(int* out, const int* in, int n) { pipeline<2>(out, in, n); }
__global__ void safe_offset_from_a_leader_that_may_trap(int* out, const int* in) {
  __shared__ int first;
  if (in[G] < 0) __trap();
  if (T == 0) first = blockIdx.x * 64;
  __syncthreads();
  out[first + T] = T;
}
