//xfail:NOT_ALL_VERIFIED
//verify
//blockDim = 64

__global__ void stage(const int *in, int *out)
{
  __shared__ int s[32];
  s[threadIdx.x % 32] = in[threadIdx.x];
  out[threadIdx.x] = s[threadIdx.x % 32];
}

void launch(const int *in, int *out)
{
  const int threads = 64;
  stage<<<1, threads>>>(in, out);
}
