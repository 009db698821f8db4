//xfail:NOT_ALL_VERIFIED
//verify --blockDim=* --gridDim=1

__axiom(blockDim.x <= 65);

__global__ void wrap(int *out)
{
  out[threadIdx.x % 64] = threadIdx.x;
}
