"""A faulty kernel for each thing that a proof assumes or passes over. None may be verified, with all checks on."""

import gpurepair

SOURCE = r"""#include <cstdio>
// The overlap of arrays that are only read is left out.
__global__ void written_through_table(float** t, const float* a, const float* b) {
  t[0][threadIdx.x] = a[threadIdx.x + 1] + b[0];
}
__global__ void compares_inputs(const int* a, const int* b, int* out) { if (a + 1 == b) out[0] += 1; }
__global__ void shifted(int* a, const int* b) { a[threadIdx.x] = b[threadIdx.x]; }
// A loop's step is taken not to be negative.
__global__ void negative_step(int* out, int step) {
  for (int i = threadIdx.x * 4; i < threadIdx.x * 4 + 4 && i >= -8; i += step) out[i + 8] += 1;
}
__global__ void any_step(int* out, int step) {
  int t = threadIdx.x, turns = 0;
  for (int i = 4 * t; i < 4 * t + 4; i += step) { out[i + 64] += 1; if (++turns == 3) break; }
}
// The end of a printed string is not followed.
__global__ void prints_past(const char* s) { printf("%s", s + 4096); }
// A caller's stride in bytes is taken to keep scalars aligned.
__global__ void odd_stride(char* p, int stride) { *(float*)(p + threadIdx.x * stride + 1) = 1; }
// An address is split into digits.
__global__ void digit_too_large(int* out, int n, int m) {
  int i = threadIdx.x;
  if (n > 0 && m > 0) out[(i / n) * n * m + (i % (n + 1)) * m] += 1;
}
void run(float** t, float* a, int* x, int* y, char* p, int s) {
  char* text;
  cudaMalloc(&text, 16);
  written_through_table<<<1, 32>>>(t, a, a + 2);
  compares_inputs<<<1, 32>>>(x, x + 1, y);
  shifted<<<1, 32>>>(x + 1, x);
  negative_step<<<1, 32>>>(y, -2);
  any_step<<<1, 32>>>(y, s);
  prints_past<<<1, 1>>>(text);
  odd_stride<<<1, 32>>>(p, s);
  digit_too_large<<<1, 32>>>(y, s, s + 1);
}
"""


def test_each_fault_is_reported():
    kernels = gpurepair.verify(source=SOURCE).kernels
    assert len(kernels) == SOURCE.count("__global__")
    assert [each.name for each in kernels if each.verdict == "verified" or not each.defects] == []
