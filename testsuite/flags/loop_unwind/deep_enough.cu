//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1 --loop-unwind=8
//race on data

__global__ void late(int *data, int n)
{
  for (int i = 0; i < n; i++)
    data[i < 5 ? threadIdx.x : 0] = threadIdx.x;
}
