//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1 --no-benign-tolerance
//write-write race on flag

__global__ void raise(int *flag)
{
  *flag = 1;
}
