//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1
//error: .*barrier

__global__ void count_up(int *out)
{
  for (int i = 0; i < threadIdx.x; i++) {
    out[threadIdx.x] += i;
    __syncthreads();
  }
}
