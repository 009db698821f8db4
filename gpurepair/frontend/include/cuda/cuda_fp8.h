/* The 8-bit floats, which are only stored and converted. */
#ifndef __CUDA_FP8_H__
#define __CUDA_FP8_H__
#define __CUDA_FP8_TYPES_EXIST__

#include <cuda_bf16.h>

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

_GR_NARROW_FN __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t bits, __nv_fp8_interpretation_t format) {
  if (format == __NV_E5M2) return {(unsigned short)(bits << 8)};
  /* The fields move to a half's places, whose exponent has a bias that is greater by 8. */
  __half scaled = __ushort_as_half((bits & 0x80) << 8 | (bits & 0x7f) << 7 | ((bits & 0x7f) == 0x7f) * 0x7fff);
  return scaled * __half(256);
}

_GR_NARROW_FN __nv_fp8_storage_t __nv_cvt_float_to_fp8(float value, __nv_saturation_t saturation,
                                                       __nv_fp8_interpretation_t format) {
  bool wide = format == __NV_E5M2;
  int digits = 3 - wide, least_exponent = wide ? -14 : -6, greatest = wide ? 0x7b : 0x7e;
  unsigned bits = __builtin_bit_cast(unsigned, value);
  float size = fminf(fabsf(value), 65536);
  int exponent = max((__builtin_bit_cast(int, size) >> 23) - 127, least_exponent);
  int code = ((exponent - least_exponent) << digits) + (int)rintf(size * exp2f(digits - exponent));
  return (bits >> 24 & 0x80) | min(code, greatest + (saturation == __NV_NOSAT)) | (value != value) * 0x7f;
}

_GR_NARROW_FN __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t bits, __nv_fp8_interpretation_t format) {
  return {__nv_cvt_fp8_to_halfraw(bits, format).x, __nv_cvt_fp8_to_halfraw(bits >> 8, format).x};
}

#define _GR_FP8_FROM(name, name2, T, T2, Value, Pair)                                           \
  _GR_NARROW_FN __nv_fp8_storage_t __nv_cvt_##name##_to_fp8(T a, __nv_saturation_t saturation,  \
                                                            __nv_fp8_interpretation_t format) { \
    return __nv_cvt_float_to_fp8((Value)a, saturation, format);                                 \
  }                                                                                             \
  _GR_FP8_PAIR_FROM(name2, T2, Pair)
#define _GR_FP8_PAIR_FROM(name2, T2, Pair)                                                                             \
  _GR_NARROW_FN __nv_fp8x2_storage_t __nv_cvt_##name2##_to_fp8x2(T2 a, __nv_saturation_t saturation,                   \
                                                                 __nv_fp8_interpretation_t format) {                   \
    Pair pair = a;                                                                                                     \
    return __nv_cvt_float_to_fp8(pair.x, saturation, format) | __nv_cvt_float_to_fp8(pair.y, saturation, format) << 8; \
  }
_GR_FP8_PAIR_FROM(float2, float2, float2)
_GR_FP8_FROM(double, double2, double, double2, double, double2)
_GR_FP8_FROM(halfraw, halfraw2, __half_raw, __half2_raw, __half, __half2)
_GR_FP8_FROM(bfloat16raw, bfloat16raw2, __nv_bfloat16_raw, __nv_bfloat162_raw, __nv_bfloat16, __nv_bfloat162)

#define _GR_FP8(name, format)                                                                                      \
  struct __nv_fp8_##name {                                                                                         \
    __nv_fp8_storage_t __x;                                                                                        \
    __nv_fp8_##name() = default;                                                                                   \
    template <class _T> _GR_BOTH explicit __nv_fp8_##name(_T a)                                                    \
        : __x(__nv_cvt_float_to_fp8((float)a, __NV_SATFINITE, format)) {}                                          \
    template <class _T, class = __gpurepair::only_if<__is_arithmetic(_T)>> _GR_BOTH explicit operator _T() const { \
      return (float)__half(__nv_cvt_fp8_to_halfraw(__x, format));                                                  \
    }                                                                                                              \
    _GR_BOTH explicit operator __half() const { return __nv_cvt_fp8_to_halfraw(__x, format); }                     \
    _GR_BOTH explicit operator __nv_bfloat16() const { return (float)*this; }                                      \
  };                                                                                                               \
  struct __nv_fp8x2_##name {                                                                                       \
    __nv_fp8x2_storage_t __x;                                                                                      \
    __nv_fp8x2_##name() = default;                                                                                 \
    template <class _T> _GR_BOTH explicit __nv_fp8x2_##name(_T a)                                                  \
        : __x(__nv_fp8_##name(a.x).__x | __nv_fp8_##name(a.y).__x << 8) {}                                         \
    _GR_BOTH explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, format); }                 \
    _GR_BOTH explicit operator float2() const { return __half22float2(__nv_cvt_fp8x2_to_halfraw2(__x, format)); }  \
  };                                                                                                               \
  struct __nv_fp8x4_##name {                                                                                       \
    __nv_fp8x4_storage_t __x;                                                                                      \
    __nv_fp8x4_##name() = default;                                                                                 \
    template <class _T> _GR_BOTH explicit __nv_fp8x4_##name(_T low, _T high)                                       \
        : __x(__nv_fp8x2_##name(low).__x | (unsigned)__nv_fp8x2_##name(high).__x << 16) {}                         \
    _GR_BOTH explicit __nv_fp8x4_##name(float4 a) : __nv_fp8x4_##name(float2{a.x, a.y}, float2{a.z, a.w}) {}       \
    _GR_BOTH explicit operator float4() const {                                                                    \
      __half2 low = __nv_cvt_fp8x2_to_halfraw2(__x, format), high = __nv_cvt_fp8x2_to_halfraw2(__x >> 16, format); \
      return {low.x, low.y, high.x, high.y};                                                                       \
    }                                                                                                              \
  };
_GR_FP8(e4m3, __NV_E4M3)
_GR_FP8(e5m2, __NV_E5M2)

#endif
