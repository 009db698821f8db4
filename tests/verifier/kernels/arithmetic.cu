// Each proof method for indices, beside the nearest kernel that it must not prove.
#define T threadIdx.x
#define G (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void safe_rows(float* a, int n) {
  int row = G;
  for (int column = 0; column < n; ++column) a[row * n + column] += 1;
}
__global__ void racy_rows_one_too_long(float* a, int n) {
  int row = G;
  for (int column = 0; column <= n; ++column) a[row * n + column] += 1;
}
__global__ void safe_transposed(float* a, int rows, int columns) {
  int i = G;
  if (rows > 0 && columns > 0 && i < rows * columns) a[i % columns * rows + i / columns] += 1;
}
__global__ void racy_transposed_past_the_end(float* a, int rows, int columns) {
  int i = G;
  if (rows > 0 && columns > 0 && i <= rows * columns) a[i % columns * rows + i / columns] += 1;
}
__global__ void safe_pieces_of_one_number(float* a, int n) {
  int head = G % 12, step = G / 12 % 4, batch = G / 48;
  a[(batch * 12 + head) * 4 + step] += 1;
}
__global__ void racy_piece_left_out(float* a) { a[G / 48 * 12 + G % 12] += 1; }
__global__ void safe_butterfly() {
  __shared__ int s[128];
  for (unsigned stride = 64; stride > 0; stride >>= 1) {
    unsigned at = 2 * T - (T & (stride - 1));
    s[at] += s[at + stride];
    __syncthreads();
  }
}
__global__ void safe_swizzle() {
  __shared__ int s[64];
  s[T ^ (T >> 3)] = T;
}
__global__ void racy_swizzle_with_or() {
  __shared__ int s[64];
  s[T | (T >> 3)] = T;
}
__global__ void safe_power_of_two(int* a, unsigned size) {
  if (size < 128 || (size & (size - 1))) return;
  a[G & (size - 1)] += 1;
}
__global__ void racy_any_size(int* a, unsigned size) {
  if (size >= 128) a[G & (size - 1)] += 1;
}
__global__ void racy_index_that_threads_wrap(int* a) { a[G * 0x4000000u] = G; }
__global__ void racy_narrow_index(int* a) { a[(signed char)(4 * G)] = G; }
__global__ void racy_only_for_a_large_argument(int* a, int n) {
  a[n > 3000000 ? 0 : n * 1024 + G] = G;
}
__global__ void racy_only_for_a_negative_argument(int* a, int n) {
  a[T < (unsigned)n && n < 0 ? 0 : G] = G;
}
__global__ void racy_wider_than_its_stride(int* a) { *(long long*)(a + G) = G; }
__global__ void safe_product_of_24_bits(float* a, int n) {
  if ((int)T < n) a[__mul24(blockIdx.x, n) + T] += 1;
}
__global__ void racy_thread_number_beyond_24_bits(float* a) { a[__umul24(G << 18, 1)] += 1; }
__global__ void safe_plane_as_one_stride(float* a, int w, int h, int planes) {
  if ((int)G < w * h)
    for (int plane = 0; plane < planes; ++plane) a[plane * w * h + (int)G] += 1;
}
