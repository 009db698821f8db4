//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=2
//possible atomic-atomic race on total

__global__ void count(int *total)
{
  atomicAdd_block(total, 1);
}
