/* Half and bfloat16, under their reserved names. Each wraps one of clang's own types, so an operation on it is
 * one of the IL. */
#ifndef GPUREPAIR_NARROW_FLOAT_H
#define GPUREPAIR_NARROW_FLOAT_H

#define _GR_NARROW_FN template <class = void> _GR_BOTH

#define _GR_NARROW_TYPES(H, H2, Native)                                                         \
  struct __align__(2) H##_raw { unsigned short x; };                                            \
  struct __align__(4) H2##_raw { unsigned short x, y; };                                        \
  struct __align__(2) H {                                                                       \
    Native __value;                                                                             \
    H() = default;                                                                              \
    template <class _T, class = __gpurepair::only_if<__is_arithmetic(_T)>>                      \
    _GR_BOTH constexpr H(_T value) : __value((Native)value) {}                                  \
    _GR_BOTH constexpr H(H##_raw raw) : __value(__builtin_bit_cast(Native, raw.x)) {}           \
    _GR_NARROW_FN H(const volatile H &other) : __value(other.__value) {}                        \
    _GR_NARROW_FN void operator=(H other) volatile { __value = other.__value; }                 \
    _GR_BOTH constexpr operator float() const { return __value; }                               \
    _GR_BOTH operator float() const volatile { return __value; }                                \
    _GR_BOTH operator H##_raw() const { return {__builtin_bit_cast(unsigned short, __value)}; } \
  };                                                                                            \
  struct __align__(4) H2 {                                                                      \
    H x, y;                                                                                     \
    H2() = default;                                                                             \
    _GR_BOTH constexpr H2(H x, H y) : x(x), y(y) {}                                             \
    _GR_BOTH H2(H2##_raw raw) : x(H##_raw{raw.x}), y(H##_raw{raw.y}) {}                         \
    _GR_BOTH operator H2##_raw() const { return __builtin_bit_cast(H2##_raw, *this); }          \
  };

#define _GR_NARROW_UNARY(H, H2, name, name2, result) \
  _GR_NARROW_FN H name(H a) { return result; }       \
  _GR_NARROW_FN H2 name2(H2 a) { return {name(a.x), name(a.y)}; }
#define _GR_NARROW_BINARY(H, H2, name, name2, result) \
  _GR_NARROW_FN H name(H a, H b) { return result; }   \
  _GR_NARROW_FN H2 name2(H2 a, H2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }
#define _GR_NARROW_TERNARY(H, H2, name, name2, result)   \
  _GR_NARROW_FN H name(H a, H b, H c) { return result; } \
  _GR_NARROW_FN H2 name2(H2 a, H2 b, H2 c) { return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)}; }
#define _GR_NARROW_MATH(H, H2, name, function) _GR_NARROW_UNARY(H, H2, h##name, h2##name, function((float)a))

#define _GR_NARROW_ARITHMETIC(H, H2, name, op)                                                     \
  _GR_NARROW_BINARY(H, H2, operator op, operator op, a.__value op b.__value)                       \
  _GR_NARROW_BINARY(H, H2, __h##name, __h##name##2, a.__value op b.__value)                        \
  _GR_NARROW_BINARY(H, H2, __h##name##_rn, __h##name##2_rn, a.__value op b.__value)                \
  _GR_NARROW_BINARY(H, H2, __h##name##_sat, __h##name##2_sat, __saturatef(a.__value op b.__value)) \
  _GR_NARROW_FN H &operator op##=(H &a, H b) { return a = a op b; }                                \
  _GR_NARROW_FN H2 &operator op##=(H2 &a, H2 b) { return a = a op b; }

#define _GR_NARROW_TEST(H, H2, name, result)                                                         \
  _GR_NARROW_FN bool __h##name(H a, H b) { return result; }                                          \
  _GR_NARROW_FN H2 __h##name##2(H2 a, H2 b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }   \
  _GR_NARROW_FN bool __hb##name##2(H2 a, H2 b) { return __h##name(a.x, b.x) & __h##name(a.y, b.y); } \
  _GR_NARROW_FN unsigned __h##name##2_mask(H2 a, H2 b) {                                             \
    return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u;                        \
  }
#define _GR_NARROW_COMPARISON(H, H2, name, op)                                             \
  _GR_NARROW_TEST(H, H2, name, (a.__value op b.__value) & !__gpurepair::unordered(a, b))   \
  _GR_NARROW_TEST(H, H2, name##u, (a.__value op b.__value) | __gpurepair::unordered(a, b)) \
  _GR_NARROW_FN bool operator op(H a, H b) { return a.__value op b.__value; }              \
  _GR_NARROW_FN bool operator op(H2 a, H2 b) { return (a.x op b.x) & (a.y op b.y); }

/* Rounding in a direction gives some function of the argument. */
#define _GR_NARROW_DIRECTED(H, name, T)             \
  __GPUREPAIR_DECLARE(short, function_##name, (T)); \
  _GR_NARROW_FN H __##name(T a) { return __builtin_bit_cast(H, __gpurepair_function_##name(a)); }
#define _GR_NARROW_FROM(H, name, T)                \
  _GR_NARROW_FN H __##name##_rn(T a) { return a; } \
  _GR_NARROW_DIRECTED(H, name##_rz, T) _GR_NARROW_DIRECTED(H, name##_ru, T) _GR_NARROW_DIRECTED(H, name##_rd, T)
#define _GR_NARROW_INTEGER(H, h, name, I)                          \
  _GR_NARROW_FROM(H, name##2##h, I)                                \
  _GR_NARROW_FN I __##h##2##name##_rn(H a) { return (I)rintf(a); } \
  _GR_NARROW_FN I __##h##2##name##_rz(H a) { return (I)(float)a; } \
  _GR_NARROW_FN I __##h##2##name##_ru(H a) { return (I)ceilf(a); } \
  _GR_NARROW_FN I __##h##2##name##_rd(H a) { return (I)floorf(a); }

#define _GR_NARROW_SHUFFLE(T, name)                                                                                \
  _GR_BUILTIN T name##_sync(__gpurepair::lanes mask, T value, int lane, int width = warpSize) {                    \
    typedef __gpurepair::word<sizeof(T)> bits;                                                                     \
    return __builtin_bit_cast(T, (bits)name##_sync(mask, (unsigned)__builtin_bit_cast(bits, value), lane, width)); \
  }                                                                                                                \
  _GR_BUILTIN T name(T value, int lane, int width = warpSize) {                                                    \
    return name##_sync(__activemask(), value, lane, width);                                                        \
  }
#define _GR_NARROW_SHUFFLES(T)                                   \
  _GR_NARROW_SHUFFLE(T, __shfl) _GR_NARROW_SHUFFLE(T, __shfl_up) \
  _GR_NARROW_SHUFFLE(T, __shfl_down) _GR_NARROW_SHUFFLE(T, __shfl_xor)

namespace __gpurepair {
template <class _H> _GR_BOTH bool unordered(_H a, _H b) { return __builtin_isunordered(a.__value, b.__value); }
}  // namespace __gpurepair

/* H and H2 are the scalar and the pair; h is what the names of conversions call the scalar. */
#define _GR_NARROW_FLOAT(H, H2, h, Native)                                                                        \
  _GR_NARROW_TYPES(H, H2, Native)                                                                                 \
  _GR_NARROW_ARITHMETIC(H, H2, add, +) _GR_NARROW_ARITHMETIC(H, H2, sub, -)                                       \
  _GR_NARROW_ARITHMETIC(H, H2, mul, *) _GR_NARROW_ARITHMETIC(H, H2, div, /)                                       \
  _GR_NARROW_FN H2 __h2div(H2 a, H2 b) { return a / b; }                                                          \
  _GR_NARROW_COMPARISON(H, H2, eq, ==) _GR_NARROW_COMPARISON(H, H2, ne, !=) _GR_NARROW_COMPARISON(H, H2, lt, <)   \
  _GR_NARROW_COMPARISON(H, H2, le, <=) _GR_NARROW_COMPARISON(H, H2, gt, >) _GR_NARROW_COMPARISON(H, H2, ge, >=)   \
  _GR_NARROW_UNARY(H, H2, operator+, operator+, a) _GR_NARROW_UNARY(H, H2, operator-, operator-, -a.__value)      \
  _GR_NARROW_FN H &operator++(H &a) { return a += H(1); }                                                         \
  _GR_NARROW_FN H &operator--(H &a) { return a -= H(1); }                                                         \
  _GR_NARROW_FN H operator++(H &a, int) { H old = a; a = old + H(1); return old; }                                \
  _GR_NARROW_FN H operator--(H &a, int) { H old = a; a = old - H(1); return old; }                                \
  _GR_NARROW_UNARY(H, H2, __hneg, __hneg2, -a) _GR_NARROW_UNARY(H, H2, __habs, __habs2, fabsf(a))                 \
  _GR_NARROW_BINARY(H, H2, __hmax, __hmax2, fmaxf(a, b)) _GR_NARROW_BINARY(H, H2, __hmin, __hmin2, fminf(a, b))   \
  _GR_NARROW_BINARY(H, H2, __hmax_nan, __hmax2_nan, __gpurepair::unordered(a, b) ? a + b : __hmax(a, b))          \
  _GR_NARROW_BINARY(H, H2, __hmin_nan, __hmin2_nan, __gpurepair::unordered(a, b) ? a + b : __hmin(a, b))          \
  _GR_NARROW_TERNARY(H, H2, __hfma, __hfma2, fmaf(a, b, c))                                                       \
  _GR_NARROW_TERNARY(H, H2, __hfma_sat, __hfma2_sat, __saturatef(fmaf(a, b, c)))                                  \
  _GR_NARROW_TERNARY(H, H2, __hfma_relu, __hfma2_relu, fmaxf(fmaf(a, b, c), 0))                                   \
  _GR_NARROW_FN bool __hisnan(H a) { return a != a; }                                                             \
  _GR_NARROW_FN H2 __hisnan2(H2 a) { return {__hisnan(a.x), __hisnan(a.y)}; }                                     \
  _GR_NARROW_FN int __hisinf(H a) { return ((float)a == __builtin_inff()) - ((float)a == -__builtin_inff()); }    \
  _GR_NARROW_MATH(H, H2, ceil, ceilf) _GR_NARROW_MATH(H, H2, floor, floorf) _GR_NARROW_MATH(H, H2, rint, rintf)   \
  _GR_NARROW_MATH(H, H2, trunc, truncf) _GR_NARROW_MATH(H, H2, sqrt, sqrtf) _GR_NARROW_MATH(H, H2, rsqrt, rsqrtf) \
  _GR_NARROW_MATH(H, H2, exp, expf) _GR_NARROW_MATH(H, H2, exp2, exp2f) _GR_NARROW_MATH(H, H2, exp10, exp10f)     \
  _GR_NARROW_MATH(H, H2, log, logf) _GR_NARROW_MATH(H, H2, log2, log2f) _GR_NARROW_MATH(H, H2, log10, log10f)     \
  _GR_NARROW_MATH(H, H2, sin, sinf) _GR_NARROW_MATH(H, H2, cos, cosf) _GR_NARROW_MATH(H, H2, tanh, tanhf)         \
  _GR_NARROW_MATH(H, H2, tanh_approx, tanhf) _GR_NARROW_MATH(H, H2, rcp, 1 /)                                     \
  _GR_NARROW_FROM(H, float2##h, float)                                                                            \
  _GR_NARROW_INTEGER(H, h, short, short) _GR_NARROW_INTEGER(H, h, ushort, unsigned short)                         \
  _GR_NARROW_INTEGER(H, h, int, int) _GR_NARROW_INTEGER(H, h, uint, unsigned)                                     \
  _GR_NARROW_INTEGER(H, h, ll, long long) _GR_NARROW_INTEGER(H, h, ull, unsigned long long)                       \
  _GR_NARROW_FN H __float2##h(float a) { return a; }                                                              \
  _GR_NARROW_FN H __double2##h(double a) { return a; }                                                            \
  _GR_NARROW_FN float __##h##2float(H a) { return a; }                                                            \
  _GR_NARROW_FN H2 make_##h##2(H x, H y) { return {x, y}; }                                                       \
  _GR_NARROW_FN H2 __##h##2##h##2(H a) { return {a, a}; }                                                         \
  _GR_NARROW_FN H2 __halves2##h##2(H x, H y) { return {x, y}; }                                                   \
  _GR_NARROW_FN H2 __float2##h##2_rn(float a) { return {a, a}; }                                                  \
  _GR_NARROW_FN H2 __floats2##h##2_rn(float x, float y) { return {x, y}; }                                        \
  _GR_NARROW_FN H2 __float22##h##2_rn(float2 a) { return {a.x, a.y}; }                                            \
  _GR_NARROW_FN float2 __##h##22float2(H2 a) { return {a.x, a.y}; }                                               \
  _GR_NARROW_FN float __low2float(H2 a) { return a.x; }                                                           \
  _GR_NARROW_FN float __high2float(H2 a) { return a.y; }                                                          \
  _GR_NARROW_FN H __low2##h(H2 a) { return a.x; }                                                                 \
  _GR_NARROW_FN H __high2##h(H2 a) { return a.y; }                                                                \
  _GR_NARROW_FN H2 __low2##h##2(H2 a) { return {a.x, a.x}; }                                                      \
  _GR_NARROW_FN H2 __high2##h##2(H2 a) { return {a.y, a.y}; }                                                     \
  _GR_NARROW_FN H2 __lows2##h##2(H2 a, H2 b) { return {a.x, b.x}; }                                               \
  _GR_NARROW_FN H2 __highs2##h##2(H2 a, H2 b) { return {a.y, b.y}; }                                              \
  _GR_NARROW_FN H2 __lowhigh2highlow(H2 a) { return {a.y, a.x}; }                                                 \
  _GR_NARROW_FN short __##h##_as_short(H a) { return __builtin_bit_cast(short, a.__value); }                      \
  _GR_NARROW_FN unsigned short __##h##_as_ushort(H a) { return __##h##_as_short(a); }                             \
  _GR_NARROW_FN H __ushort_as_##h(unsigned short a) { return H##_raw{a}; }                                        \
  _GR_NARROW_FN H __short_as_##h(short a) { return __ushort_as_##h(a); }                                          \
  _GR_NARROW_SHUFFLES(H) _GR_NARROW_SHUFFLES(H2)                                                                  \
  _GR_BUILTIN H atomicAdd(H *cell, H value) {                                                                     \
    return __gpurepair_atomic_fadd<Native>(&cell->__value, value.__value, __GPUREPAIR_GRID);                      \
  }                                                                                                               \
  _GR_BUILTIN H2 atomicAdd(H2 *cell, H2 value) { return {atomicAdd(&cell->x, value.x), atomicAdd(&cell->y, value.y)}; }

_GR_NARROW_FLOAT(__half, __half2, half, _Float16)
_GR_NARROW_FLOAT(__nv_bfloat16, __nv_bfloat162, bfloat16, __bf16)

#endif
