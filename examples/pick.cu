// An array that is indexed by data cannot stay in registers, and a pointer from memory is flat.
//   gpurepair info examples/pick.cu
__global__ void pick(float *const *rows, const int *which, float *out) {
  float own[8];
  for (int k = 0; k < 8; k++)
    own[k] = rows[k][threadIdx.x];
  out[threadIdx.x] = own[which[threadIdx.x] & 7];
}
