/* Loads and stores with cache hints, address spaces, and the device's part of the C library. */
#ifndef GPUREPAIR_MEMORY_H
#define GPUREPAIR_MEMORY_H

#define _GR_LOAD(name) template <class _T> _GR_DEVICE _T name(const _T *from) { return *from; }
#define _GR_STORE(name) \
  template <class _T> _GR_DEVICE void name(_T *to, __gpurepair::exactly<_T> value) { *to = value; }
_GR_LOAD(__ldg) _GR_LOAD(__ldca) _GR_LOAD(__ldcg) _GR_LOAD(__ldcs) _GR_LOAD(__ldlu) _GR_LOAD(__ldcv)
_GR_STORE(__stwb) _GR_STORE(__stcg) _GR_STORE(__stcs) _GR_STORE(__stwt)

/* The IL has one kind of address for every space. */
#define _GR_SPACE(name, test)                                                                  \
  _GR_BUILTIN size_t __cvta_generic_to_##name(const void *pointer) { return (size_t)pointer; } \
  _GR_BUILTIN void *__cvta_##name##_to_generic(size_t address) { return (void *)address; }     \
  _GR_BUILTIN unsigned test(const void *) { return __gpurepair_havoc_int("the address space of a pointer") & 1; }
_GR_SPACE(shared, __isShared)
_GR_SPACE(global, __isGlobal)
_GR_SPACE(constant, __isConstant)
_GR_SPACE(local, __isLocal)
_GR_BUILTIN unsigned __nvvm_get_smem_pointer(void *pointer) { return (size_t)pointer; }

extern "C" __device__ int printf(const char *, ...);

_GR_DEVICE void *memcpy(void *to, const void *from, size_t bytes) { return __builtin_memcpy(to, from, bytes); }
_GR_DEVICE void *memset(void *to, int byte, size_t bytes) { return __builtin_memset(to, byte, bytes); }

_GR_DEVICE void *malloc(size_t) {
  __gpurepair_unsupported("allocation on the device");
  return nullptr;
}
_GR_DEVICE void free(void *) { __gpurepair_unsupported("allocation on the device"); }

_GR_DEVICE void *operator new(size_t bytes) { return malloc(bytes); }
_GR_DEVICE void *operator new[](size_t bytes) { return malloc(bytes); }
_GR_DEVICE void operator delete(void *pointer) noexcept { free(pointer); }
_GR_DEVICE void operator delete[](void *pointer) noexcept { free(pointer); }
_GR_DEVICE void operator delete(void *pointer, size_t) noexcept { free(pointer); }
_GR_DEVICE void operator delete[](void *pointer, size_t) noexcept { free(pointer); }
_GR_DEVICE void *operator new(size_t, void *place) noexcept { return place; }
_GR_DEVICE void *operator new[](size_t, void *place) noexcept { return place; }
_GR_DEVICE void operator delete(void *, void *) noexcept {}
_GR_DEVICE void operator delete[](void *, void *) noexcept {}

#endif
