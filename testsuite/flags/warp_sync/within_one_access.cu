//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1 --warp-sync=32
//write-write race

__global__ void collide(int *data)
{
  data[threadIdx.x / 2] = threadIdx.x;
}
