// A transposition through a tile. It is correct, but a warp reads each column of the tile from a single bank.
//   gpurepair cost examples/transpose.cu --diff
#include <cassert>
#define TILE 32
__global__ void transpose(const float *in, float *out, int n) {
  __shared__ float tile[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  tile[y][x] = in[(blockIdx.y * TILE + y) * n + blockIdx.x * TILE + x];
  __syncthreads();
  out[(blockIdx.x * TILE + y) * n + blockIdx.y * TILE + x] = tile[x][y];
}

void launch(const float *in, float *out, int n) {
  assert(n > 0 && n <= 32768 && n % TILE == 0);
  transpose<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(in, out, n);
}
