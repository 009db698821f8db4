// A tiled matrix product that lacks its second barrier: a fast thread loads the next tile
// while a slow one still reads this one. The launch is read from the host code.
//
//   gpurepair examples/matmul.cu --diff
#include <cassert>
constexpr int TILE = 16;

__global__ void matmul(const float* A, const float* B, float* C, int n)
{
  __shared__ float a[TILE][TILE], b[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    a[y][x] = A[row * n + start + x];
    b[y][x] = B[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++)
      sum += a[y][k] * b[k][x];
  }
  C[row * n + column] = sum;
}

void multiply(const float* A, const float* B, float* C, int n)
{
  assert(n > 0 && n <= 32768 && n % TILE == 0);
  matmul<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(A, B, C, n);
}
