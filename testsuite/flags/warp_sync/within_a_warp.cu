//pass
//verify --blockDim=32 --gridDim=1 --warp-sync=32

__global__ void pull(int *data)
{
  int next = data[threadIdx.x ^ 16];
  data[threadIdx.x] = next + 1;
}
