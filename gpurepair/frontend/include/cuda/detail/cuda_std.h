/* cuda::std is the host's own library, whose constexpr functions device code may call. */
#ifndef GPUREPAIR_CUDA_STD_H
#define GPUREPAIR_CUDA_STD_H

#include <stddef.h>

namespace std {}

namespace cuda {
namespace std {
using namespace ::std;
}

enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block, thread_scope_thread };

template <size_t _Alignment> struct aligned_size_t {
  size_t value;
  _GR_BOTH constexpr explicit aligned_size_t(size_t bytes) : value(bytes) {}
  _GR_BOTH constexpr operator size_t() const { return value; }
};

template <class _A, class _B> _GR_BOTH constexpr auto ceil_div(_A a, _B b) { return a / b + (a % b != 0); }
}  // namespace cuda

#endif
