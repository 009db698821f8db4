//pass
//verify --blockDim=128 --gridDim=1

__global__ void pack(unsigned *words)
{
  reinterpret_cast<unsigned char *>(words)[threadIdx.x] = threadIdx.x;
}
