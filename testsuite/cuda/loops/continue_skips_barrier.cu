//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1
//Confirmed

__global__ void relay(int *out, int rounds)
{
  __shared__ int mail[32];
  for (int round = 0; round < rounds; round++) {
    mail[threadIdx.x] = round + threadIdx.x;
    __syncthreads();
    out[threadIdx.x] += mail[31 - threadIdx.x];
    if (round == 2)
      continue;
    __syncthreads();
  }
}
