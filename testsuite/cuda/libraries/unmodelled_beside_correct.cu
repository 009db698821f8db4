//xfail:BUGLE_ERROR
//verify --blockDim=64 --gridDim=1
//uses_mbarrier: unknown
//plain: verified

__global__ void uses_mbarrier()
{
  __shared__ unsigned long long gate;
  asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"((unsigned)__cvta_generic_to_shared(&gate)));
}

__global__ void plain(int *out)
{
  out[threadIdx.x] = threadIdx.x;
}
