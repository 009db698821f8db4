//pass
//verify --blockDim=32 --gridDim=2

#include <cuda/atomic>

__global__ void count(int *total)
{
  cuda::atomic_ref<int, cuda::thread_scope_device>(*total).fetch_add(1, cuda::memory_order_relaxed);
}
