/* CUDA's qualifiers, and the few tools that the other headers are written with. */
#ifndef GPUREPAIR_LANGUAGE_H
#define GPUREPAIR_LANGUAGE_H

#include <gpurepair_intrinsics.h>

#define __CUDACC__ 1
#ifndef __GPUREPAIR_HIP__
#define __NVCC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0
#define __CUDACC_EXTENDED_LAMBDA__ 1
#define __CUDACC_RELAXED_CONSTEXPR__ 1
#define __CUDA_ARCH_LIST__ __CUDA_ARCH__
#define CUDA_VERSION 13000
#define CUDART_VERSION 13000
#endif

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __forceinline__ __inline__
#define __inline_hint__
#define __grid_constant__
#define __builtin_align__(bytes) __attribute__((aligned(bytes)))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __maxnreg__(count)
#define __cluster_dims__(...)

/* With no debug information of their own, our functions take the position of the user's call. */
#define _GR_DEVICE __attribute__((device, nodebug)) inline
#define _GR_BOTH __attribute__((host, device, nodebug)) inline

/* Older files define some built-ins themselves. As a template, ours gives way to theirs. */
#define _GR_BUILTIN template <class = void> _GR_DEVICE

/* A device function, of any arguments, that makes its callers `unknown`. */
#define _GR_UNSUPPORTED(result, name, construct)                         \
  template <class... _Args> static _GR_DEVICE result name(_Args &&...) { \
    __gpurepair_unsupported(construct);                                  \
    return __gpurepair::exactly<result>();                               \
  }

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

namespace __gpurepair {

template <class _T> struct identity { typedef _T type; };
template <bool, class _T = void> struct enable_if {};
template <class _T> struct enable_if<true, _T> { typedef _T type; };
template <bool, class _Then, class _Else> struct conditional { typedef _Then type; };
template <class _Then, class _Else> struct conditional<false, _Then, _Else> { typedef _Else type; };

/* A parameter of this type takes no part in deduction. */
template <class _T> using exactly = typename identity<_T>::type;
template <bool _Holds, class _T = void> using only_if = typename enable_if<_Holds, _T>::type;
template <bool _Holds, class _Then, class _Else> using either = typename conditional<_Holds, _Then, _Else>::type;

template <size_t _Bytes>
using word = either<_Bytes == 1, unsigned char,
                    either<_Bytes == 2, unsigned short, either<_Bytes == 4, unsigned, unsigned long long>>>;

template <class _To, class _From> _GR_BOTH _To bit_cast(_From from) { return __builtin_bit_cast(_To, from); }

/* What stands where a piece of the user's code was cut out because it does not compile. */
_GR_BOTH bool cut(const char *why) {
  __gpurepair_unsupported(why);
  return false;
}

/* Takes any value, and gives one of any type that is never a constant. */
struct anything {
  template <class... _Ts> _GR_BOTH anything(const _Ts &...) {}
  template <class _T> _GR_BOTH operator _T() const { __builtin_trap(); }
};

}  // namespace __gpurepair

_GR_BOTH constexpr void __gpurepair_assert(bool holds, const char *text) {
  __builtin_is_constant_evaluated() ? (void)0 : __gpurepair_claim_assert(holds, text);
}

#endif
