//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1 --check-array-bounds
//bounds

__global__ void back(int *data)
{
  data[(int)threadIdx.x - 1] = 1;
}
