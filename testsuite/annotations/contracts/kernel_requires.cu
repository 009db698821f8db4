//pass
//verify --blockDim=32 --gridDim=1

__global__ void rows(int *out, int pitch)
{
  __requires(pitch >= 2 && pitch < 1000);
  out[threadIdx.x * pitch] = threadIdx.x;
  out[threadIdx.x * pitch + 1] = threadIdx.x;
}
