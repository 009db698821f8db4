//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=2
//possible write-write race on out
//Confirmed

__global__ void number(int *out)
{
  out[threadIdx.x] = blockIdx.x;
}
