//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1
//race on out

__global__ void collide(int *out, int n)
{
  for (int i = 0; __candidate_invariant(i == 0), i < n; i++)
    out[threadIdx.x + i] = threadIdx.x;
}
