//pass
//verify --blockDim=32 --gridDim=1 --check-array-bounds -DSHIFT=0

__global__ void stage()
{
  __shared__ int tile[32];
  tile[threadIdx.x + SHIFT] = 1;
}
