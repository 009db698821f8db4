//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=4
//this assertion might not hold

__global__ void ids(int n)
{
  __assume(n > 100);
  __assert(blockIdx.x * blockDim.x + threadIdx.x < n);
}
