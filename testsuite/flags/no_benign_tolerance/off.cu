//pass
//verify --blockDim=32 --gridDim=1

__global__ void raise(int *flag)
{
  *flag = 1;
}
