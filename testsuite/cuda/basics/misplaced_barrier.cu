//pass
//--blockDim=64 --gridDim=1 --maxsat
//Add a barrier
//Remove the barrier

__global__ void rotate(const int *in, int *out)
{
  __shared__ int ring[64];
  __syncthreads();
  ring[threadIdx.x] = in[threadIdx.x];
  out[threadIdx.x] = ring[(threadIdx.x + 1) % 64];
}
