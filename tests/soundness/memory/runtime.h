/* Runs a generated program on the CPU, each thread as a coroutine, for AddressSanitizer to judge. */
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#define __global__
#define __shared__
struct alignas(16) int4 { int x, y, z, w; };
static struct { int x; } threadIdx, blockIdx, blockDim, gridDim;
static int min(int a, int b) { return a < b ? a : b; }
static int atomicAdd(int* cell, int more) { return (*cell += more) - more; }

struct Bytes { char* start; size_t count; };
static std::vector<Bytes> buffers, shared;
static char *dynamic_shared, poison;

/* The allocation ends where it is meant to, even if it is empty. */
static char* allocate(size_t count) {
  void* start;
  posix_memalign(&start, 256, count + 256);
  return (char*)start + 256;
}
extern "C" void __asan_poison_memory_region(const void*, size_t);
static Bytes fenced(size_t count) {
  char* start = allocate(count);
  __asan_poison_memory_region(start - 256, 256);
  return {start, count};
}
static void cudaMalloc(int** pointer, size_t count) {
  buffers.push_back(fenced(count));
  *pointer = (int*)buffers.back().start;
  for (size_t at = 0; at < count / 4; at++) (*pointer)[at] = at * 7 % 101 + 1;
}

static ucontext_t scheduler, threads[32];
/* The sanitizer forgets what it knows of each page that a stack touches. */
alignas(4096) static char stacks[32][1 << 15];
static bool has_exited[32];
static std::function<void()> kernel;
static void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }
static void run_thread() { kernel(), has_exited[threadIdx.x] = true; }

static void launch(int grid, int block, size_t bytes, bool meets, std::function<void()> body) {
  kernel = body, gridDim.x = grid, blockDim.x = block;
  for (blockIdx.x = 0; blockIdx.x < grid; blockIdx.x++) {
    dynamic_shared = (char*)memset(fenced(bytes).start, poison, bytes);
    for (Bytes each : shared) memset(each.start, poison, each.count);
    for (threadIdx.x = 0; threadIdx.x < block; threadIdx.x++) {
      int t = threadIdx.x;
      if ((has_exited[t] = !meets)) {
        body();
        continue;
      }
      getcontext(&threads[t]);
      threads[t].uc_stack = {stacks[t], 0, sizeof stacks[t]}, threads[t].uc_link = &scheduler;
      makecontext(&threads[t], run_thread, 0);
    }
    for (bool is_busy = meets; is_busy;) {
      is_busy = false;
      for (threadIdx.x = 0; threadIdx.x < block; threadIdx.x++)
        if (!has_exited[threadIdx.x]) swapcontext(&scheduler, &threads[threadIdx.x]), is_busy = true;
    }
  }
}

static unsigned digest(void (*run)(int, int), int n, int w, char fill) {
  buffers.clear(), poison = fill, run(n, w);
  unsigned sum = 0;
  for (size_t at = 0; at < buffers[1].count; at++) sum = sum * 31 + buffers[1].start[at];
  return sum;
}

/* Prints a line for each size until one has a fault: the output's digest, or "fault". */
static void try_sizes(const char* name, void (*run)(int, int), std::vector<Bytes> arrays, std::vector<int> sizes) {
  int status;
  if (!fork()) {
    shared = arrays;
    for (size_t at = 0; at < sizes.size(); at += 2) {
      int n = sizes[at], w = sizes[at + 1];
      dprintf(1, "%s %d %d ", name, n, w);
      unsigned sum = digest(run, n, w, 0);
      if (arrays.size() + (dynamic_shared != nullptr) && sum != digest(run, n, w, 0x15)) _exit(1);
      dprintf(1, "%u\n", sum);
    }
    _exit(0);
  }
  wait(&status);
  if (status) dprintf(1, "fault\n");
}
