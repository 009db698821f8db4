//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1
//Confirmed

extern __shared__ int keys[];
extern __shared__ int values[];

__global__ void stage(const int *in)
{
  keys[threadIdx.x] = in[threadIdx.x];
  values[31 - threadIdx.x] = -1;
}
