//pass
//verify --blockDim=64 --gridDim=1

__global__ void mirror(int *data)
{
  __shared__ int s[64];
  unsigned other;
  asm("xor.b32 %0, %1, 63;" : "=r"(other) : "r"(threadIdx.x));
  s[other] = data[threadIdx.x];
  asm volatile("bar.sync 0;" ::: "memory");
  data[threadIdx.x] = s[threadIdx.x];
}
