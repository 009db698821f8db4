//xfail:REPAIR_ERROR
//--blockDim=32 --gridDim=1
//possible write-write race on winner\[0\]

__global__ void elect(int *winner)
{
  *winner = threadIdx.x;
}
