//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=4 --only-intra-group

__global__ void stamp(int *data)
{
  data[blockIdx.x] = threadIdx.x;
}
