/* The vector types, with CUDA's alignments, and dim3. */
#ifndef GPUREPAIR_VECTORS_H
#define GPUREPAIR_VECTORS_H

#define _GR_VECTOR4(name, T, alignment)               \
  struct __align__(alignment) name { T x, y, z, w; }; \
  template <class = void> _GR_BOTH constexpr name make_##name(T x, T y, T z, T w) { return {x, y, z, w}; }

#define _GR_VECTORS(name, T)                                                                             \
  struct name##1 { T x; };                                                                               \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                                   \
  struct name##3 { T x, y, z; };                                                                         \
  template <class = void> _GR_BOTH constexpr name##1 make_##name##1(T x) { return {x}; }                 \
  template <class = void> _GR_BOTH constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  template <class = void> _GR_BOTH constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  _GR_VECTOR4(name##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16)

#define _GR_WIDE_VECTORS(name, T) _GR_VECTORS(name, T) _GR_VECTOR4(name##4_16a, T, 16) _GR_VECTOR4(name##4_32a, T, 32)

_GR_VECTORS(char, signed char)
_GR_VECTORS(uchar, unsigned char)
_GR_VECTORS(short, short)
_GR_VECTORS(ushort, unsigned short)
_GR_VECTORS(int, int)
_GR_VECTORS(uint, unsigned)
_GR_VECTORS(float, float)
_GR_WIDE_VECTORS(long, long)
_GR_WIDE_VECTORS(ulong, unsigned long)
_GR_WIDE_VECTORS(longlong, long long)
_GR_WIDE_VECTORS(ulonglong, unsigned long long)
_GR_WIDE_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  _GR_BOTH constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  _GR_BOTH constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  _GR_BOTH constexpr operator uint3() const { return {x, y, z}; }
};

#endif
