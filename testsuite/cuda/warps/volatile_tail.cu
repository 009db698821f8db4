//pass
//--blockDim=64 --gridDim=1
//^\+.*__syncwarp

__global__ void sum(const int *in, int *out)
{
  __shared__ volatile int s[64];
  int t = threadIdx.x;
  s[t] = in[t];
  __syncthreads();
  if (t < 32) {
    s[t] += s[t + 32];
    s[t] += s[t + 16];
    s[t] += s[t + 8];
  }
  if (t < 8)
    out[t] = s[t];
}
