//pass
//verify --blockDim=32 --gridDim=1 --pointer-bitwidth=32

__global__ void sizes(int *out)
{
  static_assert(sizeof out == 4);
  out[threadIdx.x] = threadIdx.x;
}
