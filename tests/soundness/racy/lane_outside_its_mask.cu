// block 32, grid 1
__global__ void outsider(int* out) {
  __shared__ int s[32];
  s[threadIdx.x] = 1;
  __syncwarp(0xffffffu);
  if (threadIdx.x < 16) out[threadIdx.x] = s[threadIdx.x + 8];
  __syncthreads();
}
