//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1 --no-inline
//postcondition

__device__ void fill(int *out, unsigned row)
{
  __requires(__ptr_offset_bytes(out) == 0 & row < 100);
  __ensures(__write_implies(out, __write_offset_bytes(out) / sizeof(int) % 32 == threadIdx.x));
  out[row == 7 ? 0 : 32 * row + threadIdx.x] = threadIdx.x;
  if (row > 0)
    fill(out, row - 1);
}

__global__ void columns(int *out)
{
  fill(out, 50);
}
