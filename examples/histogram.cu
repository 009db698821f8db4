// A race that no barrier cures: two threads add to one bin. The report says to use an atomic.
//
//   gpurepair examples/histogram.cu --blockDim=128 --gridDim=1

__global__ void histogram(const unsigned char* bytes, unsigned* bins)
{
  bins[bytes[blockIdx.x * blockDim.x + threadIdx.x]] += 1;
}
