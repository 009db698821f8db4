// Races that lie right beside something that a proof assumes or passes over.
#define T threadIdx.x
#define G (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void racy_surface_in_range(cudaSurfaceObject_t surface) { surf2Dwrite((int)G, surface, G / 2 * 4, 0); }
__global__ void racy_signed_argument_as_an_unsigned_divisor(int* out, int n) { out[G % n] = G; }
__global__ void racy_before_a_division_by_zero(int* out, int n) {
  if (n == 0) out[0] = G;
  out[G + 1] = G / n;
}
__global__ void racy_after_a_loop_with_no_effect(int* out, int n) {
  for (int i = 0; i < n; ++i) {}
  out[0] = G;
}
