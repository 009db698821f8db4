//pass
//--blockDim=256 --gridDim=16
//possible write-atomic race on local
//Number of changes required: 2\.

__global__ void histogram(const unsigned char *bytes, unsigned *counts)
{
  __shared__ unsigned local[256];
  local[threadIdx.x] = 0;
  atomicAdd(&local[bytes[blockIdx.x * blockDim.x + threadIdx.x]], 1);
  atomicAdd(&counts[threadIdx.x], local[threadIdx.x]);
}
