//pass
//verify --blockDim=128 --gridDim=8

#include <cuda_bf16.h>
#include <cuda_fp16.h>

__global__ void __launch_bounds__(128) convert(const __half2 *in, __nv_bfloat16 *out)
{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float2 pair = __half22float2(in[i]);
  out[2 * i] = __float2bfloat16(expf(pair.x));
  out[2 * i + 1] = __float2bfloat16(rsqrtf(pair.y));
}
