//pass
//verify --blockDim=128 --gridDim=1

__global__ void swap_pairs(int *data)
{
  __shared__ int s[128];
  s[threadIdx.x] = data[threadIdx.x];
  __syncwarp();
  data[threadIdx.x] = s[threadIdx.x ^ 1];
}
