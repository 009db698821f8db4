//pass
//verify --blockDim=32 --gridDim=1 --only-divergence
//unrefuted

__global__ void pull(int *data)
{
  int next = data[threadIdx.x ^ 16];
  data[threadIdx.x] = next + 1;
}
