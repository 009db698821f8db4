// A race that no barrier cures: two threads add to one bin. With --add-atomics, the repair is an atomic.
//
//   gpurepair examples/histogram.cu --blockDim=128 --gridDim=1 --add-atomics --diff

__global__ void histogram(const unsigned char* bytes, unsigned* bins)
{
  bins[bytes[blockIdx.x * blockDim.x + threadIdx.x]] += 1;
}
