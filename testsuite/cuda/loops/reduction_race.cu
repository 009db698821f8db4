//pass
//--blockDim=256 --gridDim=8
//race on partial

__global__ void sum(const float *in, float *out)
{
  extern __shared__ float partial[];
  unsigned t = threadIdx.x;
  partial[t] = in[blockIdx.x * blockDim.x + t];
  __syncthreads();
  for (unsigned half = blockDim.x / 2; half > 0; half >>= 1) {
    if (t < half)
      partial[t] += partial[t + half];
  }
  if (t == 0)
    out[blockIdx.x] = partial[0];
}
