//pass
//verify --blockDim=32 --gridDim=4 --only-intra-group
//unrefuted

__global__ void stamp(int *data)
{
  data[threadIdx.x] = blockIdx.x;
}
