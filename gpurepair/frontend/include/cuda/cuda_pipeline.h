/* The primitives of asynchronous copies. */
#ifndef GPUREPAIR_CUDA_PIPELINE_H
#define GPUREPAIR_CUDA_PIPELINE_H

_GR_DEVICE void __pipeline_memcpy_async(void *to, const void *from, size_t bytes, size_t zeros = 0) {
  __gpurepair_copy_async(to, from, bytes - zeros);
  if (zeros) __gpurepair_unsupported("an asynchronous copy that fills with zeros");
}

_GR_DEVICE void __pipeline_commit() { __gpurepair_commit(); }

/* The instruction takes a constant, and the library chooses among the first nine. */
template <int _Least = 0> _GR_DEVICE void __pipeline_wait_prior(size_t pending) {
  if constexpr (_Least == 8) __gpurepair_wait(_Least);
  else if (pending == _Least) __gpurepair_wait(_Least);
  else __pipeline_wait_prior<_Least + 1>(pending);
}

_GR_UNSUPPORTED(void, __pipeline_arrive_on, "an mbarrier")

#endif
