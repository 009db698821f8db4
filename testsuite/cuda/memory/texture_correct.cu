//pass
//verify --blockDim=16x16 --gridDim=2x2

__global__ void sample(cudaTextureObject_t texture, float *out)
{
  int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  out[y * 32 + x] = tex2D<float>(texture, x + 0.5f, y + 0.5f);
}
