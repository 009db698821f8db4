//pass
//verify --blockDim=32 --gridDim=4

texture<uchar4, 2, cudaReadModeNormalizedFloat> picture;

__global__ void brighten(float4 *out)
{
  uint i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = clamp(2.0f * tex2D(picture, i, 0) + make_float4(0.1f), 0.0f, 1.0f);
}
