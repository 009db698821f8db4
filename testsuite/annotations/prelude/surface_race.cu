//xfail:NOT_ALL_VERIFIED
//verify --blockDim=32 --gridDim=1
//write-write race on canvas

surface<void, 2> canvas;

__global__ void paint()
{
  surf2Dwrite(threadIdx.x, canvas, 4 * (threadIdx.x / 2), 0);
}
