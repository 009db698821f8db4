//pass
//verify --blockDim=64 --gridDim=1 --explain-barriers
//explained_barrier\.cu:10:\d+: note: this barrier is needed
//explained_barrier\.cu:12:\d+: note: this barrier is not needed

__global__ void mirror(const int *in, int *out)
{
  __shared__ int staged[64];
  staged[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = staged[63 - threadIdx.x];
  __syncthreads();
}
