//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1 --only-log

__global__ void mark(int *data)
{
  data[0] = threadIdx.x;
  __assert(__no_write(data));
}
