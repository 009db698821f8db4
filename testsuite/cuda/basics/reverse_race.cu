//pass
//--blockDim=64 --gridDim=4
//possible write-read race on staged\[\d+\]
//Number of changes required: 1\.

__global__ void reverse(float *data)
{
  __shared__ float staged[64];
  int base = blockIdx.x * 64;
  staged[threadIdx.x] = data[base + threadIdx.x];
  data[base + threadIdx.x] = staged[63 - threadIdx.x];
}
