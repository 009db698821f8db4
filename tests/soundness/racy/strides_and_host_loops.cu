// Each races in a way that a shortcut for strides, digits, overflow or a host loop's count could pass over.
#include <cstdlib>
__global__ void family(float* o, int w) {
  if (w < 64) return;
  int t = threadIdx.x;
  o[2 * t * w] = 1, o[(2 * t + 1) * w] = 2, o[(2 * t + 2) * w] = 3;
}
__global__ void digits(float* o, int w) {
  unsigned t = threadIdx.x;
  if (w >= 1 && w <= 64) o[(t / w * w + t % w + 1) % w] = t;
}
__global__ void wraps(float* o, int n) { o[threadIdx.x * (unsigned)n] = threadIdx.x; }
__global__ void last_pass(float* o, int t) { o[t == 99 ? 0 : threadIdx.x] = threadIdx.x; }
__global__ void steps_over(float* o, int t) { o[t > 101 ? 0 : threadIdx.x] = threadIdx.x; }
__global__ void limit_behind(float* o, int t) { o[t > 50 ? 0 : threadIdx.x] = threadIdx.x; }
__global__ void after_the_loop(float* o, int t) { o[t == 100 ? 0 : threadIdx.x] = threadIdx.x; }

int main(int, char** argv) {
  float* d;
  cudaMalloc(&d, 1 << 20);
  int w = atoi(argv[1]), n = atoi(argv[2]), t = 0;
  if (w > 100) return 0;
  family<<<1, 32>>>(d, w);
  digits<<<1, 128>>>(d, w);
  if (n > 0 && n % (1 << 28) == 0) wraps<<<1, 32>>>(d, n);
  do last_pass<<<1, 32>>>(d, t);
  while (++t < 100);
  for (t = 0; t != 101 && t <= 200; t += 2) steps_over<<<1, 32>>>(d, t);
  for (t = 0; t != w && w < 0 && t <= 90; t++) limit_behind<<<1, 32>>>(d, t);
  for (t = 0; t < 100;) t++;
  after_the_loop<<<1, 32>>>(d, t);
}
