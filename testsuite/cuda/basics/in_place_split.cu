//pass
//--blockDim=64 --gridDim=1
//Number of changes required: 1\.

__global__ void shift(int *A)
{
  A[threadIdx.x] = A[threadIdx.x + 1];
}
