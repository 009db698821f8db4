/* Enough of CUDA for the generated kernels to compile for the CPU. cpu.cpp runs them. */
#pragma once

enum { ARRAYS = 5, BELOW = 2048, WINDOW = 8192, STRIDE = 5000011 };
enum Kind { READ, WRITE, ATOMIC, BLOCK_ATOMIC };
struct Index { unsigned x, y, z; };

/* A, B, D, S and T, each a window of cells around its index 0, and far from the others. */
__attribute__((visibility("hidden"))) extern int memory[ARRAYS][STRIDE];
#define S (memory[3] + BELOW)
#define T (memory[4] + BELOW)

Index thread_index(), block_index(), block_size(), grid_size();
#define threadIdx thread_index()
#define blockIdx block_index()
#define blockDim block_size()
#define gridDim grid_size()
#define __global__ extern "C"
#define __device__ static

int __syncthreads_count(int vote);
void __syncwarp(unsigned mask = ~0u);
int __shfl_sync(unsigned mask, int value, int lane, int width = 32);
int __shfl_xor_sync(unsigned mask, int value, int distance);
unsigned __ballot_sync(unsigned mask, int vote);
#define __syncthreads() __syncthreads_count(0)
#define __syncthreads_or(vote) (__syncthreads_count(vote) != 0)
#define __syncthreads_and(vote) (__syncthreads_count(!(vote)) == 0)
#define __any_sync(mask, vote) (__ballot_sync(mask, vote) != 0)
#define __all_sync(mask, vote) (__ballot_sync(mask, !(vote)) == 0)
#define __threadfence() (void)0
#define __threadfence_block() (void)0

int atomicAdd(int *, int), atomicAdd_block(int *, int), atomicSub(int *, int), atomicExch(int *, int);
int atomicMin(int *, int), atomicMax(int *, int), atomicAnd(int *, int);
unsigned atomicInc(unsigned *, unsigned);

static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a < b ? b : a; }
static int abs(int a) { return a < 0 ? -a : a; }
static int __popc(unsigned a) { return __builtin_popcount(a); }
static int __clz(unsigned a) { return a ? __builtin_clz(a) : 32; }
static int __ffs(int a) { return __builtin_ffs(a); }
static unsigned __brev(unsigned a) { return __builtin_bitreverse32(a); }
static int __float_as_int(float a) { return __builtin_bit_cast(int, a); }
extern "C" float sqrtf(float), floorf(float), rintf(float), fminf(float, float);
static unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }

/* Threads must meet at a barrier in the same iteration of each loop, so `for` is made to count them. */
struct Loop {
  Loop *outer;
  unsigned long iteration;
  Loop();
  ~Loop();
};
#ifndef RUNTIME
#define for(...) if (Loop loop_; false) {} else for (__VA_ARGS__) if (loop_.iteration++, false) {} else
#endif
