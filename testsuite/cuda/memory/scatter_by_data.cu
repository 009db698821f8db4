//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1
//possible write-write race on out

__global__ void scatter(const int *where, int *out)
{
  out[where[threadIdx.x]] = threadIdx.x;
}
