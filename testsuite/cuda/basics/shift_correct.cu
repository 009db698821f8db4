//pass
//--blockDim=32 --gridDim=1
//Number of changes required: 0\.

__global__ void shift(int *A)
{
  int i = blockDim.x * blockIdx.x + threadIdx.x;
  int next = A[i + 1];
  __syncthreads();
  A[i] = next;
}
