//xfail:REPAIR_ERROR
//--blockDim=32 --gridDim=4 --disable-grid

__global__ void shift(int *A)
{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int next = A[i + 1];
  A[i] = next;
}
