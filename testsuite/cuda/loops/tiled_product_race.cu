//pass
//--blockDim=16x16 --gridDim=4x4 --requires=n>=64
//race on a\[\d+\]\[\d+\]
//Number of changes required: 1\.

#define TILE 16

__global__ void product(const float *A, const float *B, float *C, int n)
{
  __shared__ float a[TILE][TILE], b[TILE][TILE];
  int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
  float total = 0;
  for (int start = 0; start < n; start += TILE) {
    a[threadIdx.y][threadIdx.x] = A[row * n + start + threadIdx.x];
    b[threadIdx.y][threadIdx.x] = B[(start + threadIdx.y) * n + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++)
      total += a[threadIdx.y][k] * b[k][threadIdx.x];
  }
  C[row * n + column] = total;
}
