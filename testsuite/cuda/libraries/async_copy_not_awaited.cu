//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1
//race on s\[

__global__ void mirror(const int *in, int *out)
{
  __shared__ int s[32];
  unsigned address = __cvta_generic_to_shared(&s[threadIdx.x]);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(in + threadIdx.x));
  asm volatile("cp.async.commit_group;");
  __syncthreads();
  out[threadIdx.x] = s[31 - threadIdx.x];
}
