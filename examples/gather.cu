// Accesses under a loop and a branch, and one whose index comes from memory.
//   gpurepair accesses examples/gather.cu
__global__ void gather(int *A, const int *D, int n) {
  __shared__ int tile[32][8];
  for (int i = 0; i < n; i++)
    if (threadIdx.x < 20)
      tile[threadIdx.x][i] = A[16 * i + threadIdx.x + 8];
  if (D[threadIdx.x] > 0)
    atomicAdd(&A[D[threadIdx.x] % 8], 1);
}
