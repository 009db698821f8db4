//xfail:NOT_ALL_VERIFIED
//verify --blockDim=512 --gridDim=1
//possible write-write race on out

__global__ void number(int *out)
{
  unsigned char slot = threadIdx.x;
  out[slot] = threadIdx.x;
}
