//pass
//--blockDim=32 --gridDim=1
//in swap_with_neighbour, called at
//Number of changes required: 1\.

__device__ int swap_with_neighbour(int value)
{
  __shared__ int mail[32];
  mail[threadIdx.x] = value;
  __syncthreads();
  return mail[threadIdx.x ^ 1];
}

__global__ void there_and_back(int *data)
{
  int theirs = swap_with_neighbour(data[threadIdx.x]);
  data[threadIdx.x] = swap_with_neighbour(theirs + 1);
}
