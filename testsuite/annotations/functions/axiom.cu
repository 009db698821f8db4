//pass
//verify --blockDim=* --gridDim=1
//axioms hold

__axiom(blockDim.x <= 64);

__global__ void wrap(int *out)
{
  out[threadIdx.x % 64] = threadIdx.x;
}
