// Safe only if no two rows go to one place, and a row fits its pitch. Nothing here shows either.
__global__ void scatter_rows(float* out, const float* in, const int* place, int width, int pitch) {
  for (int column = threadIdx.x; column < width; column += blockDim.x)
    out[place[blockIdx.x] * pitch + column] = in[blockIdx.x * width + column];
}
