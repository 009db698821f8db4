//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1
//Confirmed

__global__ void exchange(int *out, int rounds)
{
  __shared__ int mail[32];
  mail[threadIdx.x] = threadIdx.x + 1;
  for (int round = 0; round < rounds; round++)
    __syncthreads();
  out[threadIdx.x] = mail[threadIdx.x ^ 1];
}
