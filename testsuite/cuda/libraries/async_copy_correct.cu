//pass
//verify --blockDim=32 --gridDim=1

__global__ void mirror(const int *in, int *out)
{
  __shared__ int s[32];
  unsigned address = __cvta_generic_to_shared(&s[threadIdx.x]);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(in + threadIdx.x));
  asm volatile("cp.async.commit_group;");
  asm volatile("cp.async.wait_group 0;");
  __syncthreads();
  out[threadIdx.x] = s[31 - threadIdx.x];
}
