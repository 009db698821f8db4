/* What nvcc has built in, or declares, and clang does not. */
#ifndef GPUREPAIR_NVCC_BUILTINS_H
#define GPUREPAIR_NVCC_BUILTINS_H

#define __NVCC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ (CUDART_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0
#define __CUDACC_EXTENDED_LAMBDA__ 1
#define __CUDACC_RELAXED_CONSTEXPR__ 1

/* Clang's lambdas need no wrapper to reach the device. */
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false

/* Clang ignores the first attribute, which would leave the variable on the host, and leaves no trace of the second
 * in NVPTX's IR. */
#undef __managed__
#define __managed__ __device__
#undef __cluster_dims__
#ifdef __CUDA_ARCH__
#define __cluster_dims__(...) __attribute__((annotate("gpurepair.cluster" __VA_OPT__(, ) __VA_ARGS__)))
#else
#define __cluster_dims__(...)
#endif

#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
/* NVIDIA's loads and stores with cache hints. The header's other functions are clang's already. */
#define __ldg __nvidia_ldg
#define __funnelshift_l __nvidia_funnelshift_l
#define __funnelshift_lc __nvidia_funnelshift_lc
#define __funnelshift_r __nvidia_funnelshift_r
#define __funnelshift_rc __nvidia_funnelshift_rc
#undef __SM_32_INTRINSICS_HPP__
#include <sm_32_intrinsics.hpp>
#undef __ldg
#undef __funnelshift_l
#undef __funnelshift_lc
#undef __funnelshift_r
#undef __funnelshift_rc

#pragma push_macro("__CUDA_ARCH__")
#undef __CUDA_ARCH__
#include <crt/sm_100_rt.hpp>
#pragma pop_macro("__CUDA_ARCH__")
#undef __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
_GR_DEVICE int __reduce_add_sync(unsigned mask, int value) { return __reduce_add_sync(mask, (unsigned)value); }
#endif

/* Clang declares these, and defines neither. */
static _GR_DEVICE double nan(const char *) { return __builtin_nan(""); }
static _GR_DEVICE float nanf(const char *) { return __builtin_nanf(""); }

_GR_UNSUPPORTED(void *, __nv_aligned_device_malloc, "allocation on the device")

/* nvcc gives host code these too. Clang's are for the device alone. */
#define _GR_EXTREMES(least, greatest, R, A, B)                                                        \
  template <class = void> __host__ R least(A a, B b) { return __builtin_elementwise_min((R)a, (R)b); } \
  template <class = void> __host__ R greatest(A a, B b) { return __builtin_elementwise_max((R)a, (R)b); }
#define _GR_MIXED_EXTREMES(Narrow, Wide)                                                         \
  _GR_EXTREMES(min, max, Narrow, Narrow, Narrow) _GR_EXTREMES(min, max, Wide, Wide, Wide) \
  _GR_EXTREMES(min, max, Wide, Narrow, Wide) _GR_EXTREMES(min, max, Wide, Wide, Narrow)
_GR_MIXED_EXTREMES(int, unsigned)
_GR_MIXED_EXTREMES(long, unsigned long)
_GR_MIXED_EXTREMES(long long, unsigned long long)
_GR_MIXED_EXTREMES(float, double)
_GR_EXTREMES(umin, umax, unsigned, unsigned, unsigned)
_GR_EXTREMES(llmin, llmax, long long, long long, long long)
_GR_EXTREMES(ullmin, ullmax, unsigned long long, unsigned long long, unsigned long long)

/* The built-in atomics that take an order and a scope. Those of a cluster count as a block's, which is stricter. */
enum {
  __NV_ATOMIC_RELAXED, __NV_ATOMIC_CONSUME, __NV_ATOMIC_ACQUIRE, __NV_ATOMIC_RELEASE, __NV_ATOMIC_ACQ_REL,
  __NV_ATOMIC_SEQ_CST
};
enum {
  __NV_THREAD_SCOPE_THREAD, __NV_THREAD_SCOPE_BLOCK, __NV_THREAD_SCOPE_CLUSTER, __NV_THREAD_SCOPE_DEVICE,
  __NV_THREAD_SCOPE_SYSTEM
};
#define _GR_NV_CELL __gpurepair::at_scope(cell, scope >= __NV_THREAD_SCOPE_DEVICE, scope >= __NV_THREAD_SCOPE_BLOCK)
#define _GR_NV_ATOMIC(name)                                                                          \
  template <class _T>                                                                                \
  _GR_DEVICE auto __nv_atomic_##name(_T *cell, __gpurepair::exactly<_T> value, int order,            \
                                     int scope = __NV_THREAD_SCOPE_SYSTEM) {                         \
    return __atomic_##name(_GR_NV_CELL, value, order);                                               \
  }
_GR_NV_ATOMIC(fetch_add) _GR_NV_ATOMIC(fetch_sub) _GR_NV_ATOMIC(fetch_and) _GR_NV_ATOMIC(fetch_or)
_GR_NV_ATOMIC(fetch_xor) _GR_NV_ATOMIC(fetch_min) _GR_NV_ATOMIC(fetch_max) _GR_NV_ATOMIC(exchange_n)
_GR_NV_ATOMIC(store_n)
template <class _T> _GR_DEVICE _T __nv_atomic_load_n(_T *cell, int order, int scope = __NV_THREAD_SCOPE_SYSTEM) {
  return __atomic_load_n(_GR_NV_CELL, order);
}
_GR_DEVICE void __nv_atomic_thread_fence(int order, int scope = __NV_THREAD_SCOPE_SYSTEM) {
  if (order == __NV_ATOMIC_RELAXED || scope == __NV_THREAD_SCOPE_THREAD) return;
  if (scope < __NV_THREAD_SCOPE_DEVICE) {
    if (order <= __NV_ATOMIC_ACQUIRE) asm volatile("fence.acquire.cta;");
    else if (order == __NV_ATOMIC_RELEASE) asm volatile("fence.release.cta;");
    else __threadfence_block();
  } else {
    __atomic_thread_fence(order);
  }
}

#endif
