//xfail:BUGLE_ERROR
//verify --blockDim=64 --gridDim=1
//uses_tensor_memory: unknown
//plain: verified

__global__ void uses_tensor_memory()
{
  __shared__ unsigned place;
  asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;" ::"r"(
      (unsigned)__cvta_generic_to_shared(&place)));
}

__global__ void plain(int *out)
{
  out[threadIdx.x] = threadIdx.x;
}
