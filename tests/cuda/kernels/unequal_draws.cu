// Each kernel races if two random numbers differ, which a model of cuRAND could take for equal.
#include <curand_kernel.h>

__global__ void normal_draws_are_not_plain_draws(int *A) {
  curandState a, b;
  curand_init(1, 0, 0, &a);
  b = a;
  curand_normal(&a), curand_normal(&a);
  skipahead(4, &b);
  if (curand(&a) != curand(&b)) A[0] = threadIdx.x;
}
__global__ void a_double_uses_more_than_a_float(int *A) {
  curandState a, b;
  curand_init(1, 0, 0, &a);
  b = a;
  curand_uniform_double(&a), curand_uniform(&b);
  if (curand(&a) != curand(&b)) A[0] = threadIdx.x;
}
__global__ void two_generators_with_one_seed(int *A) {
  curandStateXORWOW a;
  curandStateMRG32k3a b;
  curand_init(1, 0, 0, &a), curand_init(1, 0, 0, &b);
  if (curand(&a) != curand(&b)) A[0] = threadIdx.x;
}
__global__ void directions_that_start_alike(int *A, unsigned *directions) {
  curandStateSobol32 a, b;
  curand_init(directions, 2, &a), curand_init(directions + 32, 2, &b);
  if (directions[0] == directions[32] && curand(&a) != curand(&b)) A[0] = threadIdx.x;
}
