//pass
//verify --blockDim=64 --gridDim=4

__global__ void maybe_mirror(int *data, bool mirror)
{
  __shared__ int s[64];
  int i = blockIdx.x * 64 + threadIdx.x;
  if (mirror && blockIdx.x % 2 == 0) {
    s[threadIdx.x] = data[i];
    __syncthreads();
    data[i] = s[63 - threadIdx.x];
  }
}
