//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1

DECLARE_UF_UNARY(hash, unsigned, unsigned)

__global__ void scatter(int *out)
{
  out[hash(threadIdx.x)] = threadIdx.x;
}
