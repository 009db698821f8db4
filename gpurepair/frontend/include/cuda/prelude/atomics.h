/* The atomic functions, at each scope. */
#ifndef GPUREPAIR_ATOMICS_H
#define GPUREPAIR_ATOMICS_H

#define _GR_ATOMIC_OPERATION(op) \
  template <class _T> __device__ _T __gpurepair_atomic_##op(volatile _T *, _T, int scope);
_GR_ATOMIC_OPERATION(exchange) _GR_ATOMIC_OPERATION(add) _GR_ATOMIC_OPERATION(sub) _GR_ATOMIC_OPERATION(and)
_GR_ATOMIC_OPERATION(or) _GR_ATOMIC_OPERATION(xor) _GR_ATOMIC_OPERATION(smin) _GR_ATOMIC_OPERATION(smax)
_GR_ATOMIC_OPERATION(umin) _GR_ATOMIC_OPERATION(umax) _GR_ATOMIC_OPERATION(inc) _GR_ATOMIC_OPERATION(dec)
_GR_ATOMIC_OPERATION(fadd) _GR_ATOMIC_OPERATION(fsub) _GR_ATOMIC_OPERATION(fmin) _GR_ATOMIC_OPERATION(fmax)
template <class _T> __device__ _T __gpurepair_atomic_load(const volatile _T *, int scope);
template <class _T> __device__ _T __gpurepair_atomic_cas(volatile _T *, _T expected, _T desired, int scope);

#define _GR_EACH_SCOPE(X, name, ...)                                                     \
  X(name, __GPUREPAIR_GRID, __VA_ARGS__) X(name##_system, __GPUREPAIR_GRID, __VA_ARGS__) \
  X(name##_block, __GPUREPAIR_BLOCK, __VA_ARGS__)

#define _GR_ATOMIC_AT(name, scope, T, op) \
  _GR_BUILTIN T name(T *cell, T value) { return __gpurepair_atomic_##op<T>(cell, value, scope); }
#define _GR_CAS_AT(name, scope, T)                                    \
  _GR_BUILTIN T name(T *cell, T expected, T desired) {                \
    return __gpurepair_atomic_cas<T>(cell, expected, desired, scope); \
  }
#define _GR_ATOMIC(name, T, op) _GR_EACH_SCOPE(_GR_ATOMIC_AT, name, T, op)

#define _GR_INTEGER_ATOMICS(T, sign)                                                              \
  _GR_ATOMIC(atomicAdd, T, add) _GR_ATOMIC(atomicSub, T, sub) _GR_ATOMIC(atomicExch, T, exchange) \
  _GR_ATOMIC(atomicMin, T, sign##min) _GR_ATOMIC(atomicMax, T, sign##max)                         \
  _GR_ATOMIC(atomicAnd, T, and) _GR_ATOMIC(atomicOr, T, or) _GR_ATOMIC(atomicXor, T, xor)         \
  _GR_EACH_SCOPE(_GR_CAS_AT, atomicCAS, T)
_GR_INTEGER_ATOMICS(int, s)
_GR_INTEGER_ATOMICS(unsigned, u)
_GR_INTEGER_ATOMICS(long long, s)
_GR_INTEGER_ATOMICS(unsigned long long, u)
_GR_EACH_SCOPE(_GR_CAS_AT, atomicCAS, unsigned short)
_GR_ATOMIC(atomicInc, unsigned, inc)
_GR_ATOMIC(atomicDec, unsigned, dec)
_GR_ATOMIC(atomicAdd, float, fadd)
_GR_ATOMIC(atomicAdd, double, fadd)
_GR_ATOMIC(atomicExch, float, exchange)

/* An addition to a vector is atomic for each of its elements. */
#define _GR_VECTOR_ATOMICS(name, scope, unused)                                                                  \
  _GR_BUILTIN float2 name(float2 *cell, float2 value) {                                                          \
    return {name(&cell->x, value.x), name(&cell->y, value.y)};                                                   \
  }                                                                                                              \
  _GR_BUILTIN float4 name(float4 *cell, float4 value) {                                                          \
    return {name(&cell->x, value.x), name(&cell->y, value.y), name(&cell->z, value.z), name(&cell->w, value.w)}; \
  }
_GR_EACH_SCOPE(_GR_VECTOR_ATOMICS, atomicAdd, )

#endif
