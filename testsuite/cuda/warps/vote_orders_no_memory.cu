//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1
//Confirmed

__global__ void swap_pairs(int *data)
{
  __shared__ int s[32];
  s[threadIdx.x] = data[threadIdx.x];
  unsigned voters = __ballot_sync(0xffffffff, true);
  data[threadIdx.x] = s[threadIdx.x ^ 1] + __popc(voters);
}
