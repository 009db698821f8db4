//pass
//--blockDim=64 --gridDim=1
//error: .*barrier
//Number of changes required: [1-9]

__global__ void differences(const int *in, int *out, int n)
{
  __shared__ int s[64];
  int t = threadIdx.x;
  if (t >= n)
    return;
  s[t] = in[t];
  __syncthreads();
  if (t > 0)
    out[t] = s[t] - s[t - 1];
}
