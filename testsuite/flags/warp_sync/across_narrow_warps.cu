//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1 --warp-sync=16
//race on data

__global__ void pull(int *data)
{
  int next = data[threadIdx.x ^ 16];
  data[threadIdx.x] = next + 1;
}
