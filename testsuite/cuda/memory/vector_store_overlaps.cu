//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1
//Confirmed

__global__ void fill(float *out)
{
  float v = threadIdx.x + 1;
  reinterpret_cast<float4 *>(out)[threadIdx.x] = make_float4(v, v, v, v);
  out[threadIdx.x] = -v;
}
