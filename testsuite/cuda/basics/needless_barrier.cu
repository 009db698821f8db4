//pass
//--blockDim=64 --gridDim=2
//Remove the barrier at location

__global__ void twice(int *A)
{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int value = A[i];
  __syncthreads();
  A[i] = 2 * value;
}
