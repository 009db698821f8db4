/* The math library and the floating-point intrinsics. */
#ifndef GPUREPAIR_FLOATS_H
#define GPUREPAIR_FLOATS_H

namespace __gpurepair {
/* As in <cmath>, arguments of mixed or integer types are computed in double precision. */
template <class... _Ts> using promoted = only_if<(__is_arithmetic(_Ts) && ...), double>;
}  // namespace __gpurepair

#define _GR_MATH_AT(name, parameters, arguments, T, alias) \
  __GPUREPAIR_DECLARE(T, math_##name, parameters(T));      \
  _GR_DEVICE T alias parameters(T) { return __gpurepair_math_##name arguments; }
#define _GR_MATH(name, parameters, arguments)            \
  _GR_MATH_AT(name, parameters, arguments, double, name) \
  _GR_MATH_AT(name, parameters, arguments, float, name)  \
  _GR_MATH_AT(name, parameters, arguments, float, name##f)
#define _GR_ONE(T) (T a)
#define _GR_TWO(T) (T a, T b)
#define _GR_THREE(T) (T a, T b, T c)
#define _GR_MATH1(name)        \
  _GR_MATH(name, _GR_ONE, (a)) \
  template <class _A> _GR_DEVICE __gpurepair::promoted<_A> name(_A a) { return name((double)a); }
#define _GR_MATH2(name)                                                                     \
  _GR_MATH(name, _GR_TWO, (a, b))                                                           \
  template <class _A, class _B> _GR_DEVICE __gpurepair::promoted<_A, _B> name(_A a, _B b) { \
    return name((double)a, (double)b);                                                      \
  }

_GR_MATH1(acos) _GR_MATH1(acosh) _GR_MATH1(asin) _GR_MATH1(asinh) _GR_MATH1(atan) _GR_MATH1(atanh) _GR_MATH1(cbrt)
_GR_MATH1(ceil) _GR_MATH1(cos) _GR_MATH1(cosh) _GR_MATH1(erf) _GR_MATH1(erfc) _GR_MATH1(exp) _GR_MATH1(exp2)
_GR_MATH1(exp10) _GR_MATH1(expm1) _GR_MATH1(fabs) _GR_MATH1(floor) _GR_MATH1(lgamma) _GR_MATH1(log) _GR_MATH1(log10)
_GR_MATH1(log1p) _GR_MATH1(log2) _GR_MATH1(logb) _GR_MATH1(nearbyint) _GR_MATH1(rint) _GR_MATH1(round) _GR_MATH1(sin)
_GR_MATH1(sinh) _GR_MATH1(sqrt) _GR_MATH1(tan) _GR_MATH1(tanh) _GR_MATH1(tgamma) _GR_MATH1(trunc)
_GR_MATH1(rsqrt) _GR_MATH1(sinpi) _GR_MATH1(cospi)
_GR_MATH2(atan2) _GR_MATH2(copysign) _GR_MATH2(fdim) _GR_MATH2(fmax) _GR_MATH2(fmin) _GR_MATH2(fmod) _GR_MATH2(hypot)
_GR_MATH2(nextafter) _GR_MATH2(pow) _GR_MATH2(remainder)
_GR_MATH(fma, _GR_THREE, (a, b, c))

/* Functions that CUDA adds to C's. The host has them too. */
#define _GR_EXTRA_AT(name, parameters, result, T) \
  template <class _T = T> _GR_BOTH T name parameters(T) { return result; }
#define _GR_EXTRA(name, parameters, result)                                                    \
  _GR_EXTRA_AT(name, parameters, result, double) _GR_EXTRA_AT(name, parameters, result, float) \
  _GR_EXTRA_AT(name##f, parameters, result, float)
#define _GR_EXTRA1(name) \
  template <class _T> __device__ _T __gpurepair_math_##name(_T); _GR_EXTRA(name, _GR_ONE, __gpurepair_math_##name(a))
#define _GR_FOUR(T) (T a, T b, T c, T d)
_GR_EXTRA1(rcbrt) _GR_EXTRA1(erfinv) _GR_EXTRA1(erfcinv)
_GR_EXTRA1(erfcx) _GR_EXTRA1(normcdf) _GR_EXTRA1(normcdfinv) _GR_EXTRA1(cyl_bessel_i0) _GR_EXTRA1(cyl_bessel_i1)
_GR_EXTRA(rhypot, _GR_TWO, rsqrt(a * a + b * b))
_GR_EXTRA(norm3d, _GR_THREE, __gpurepair_math_sqrt(a * a + b * b + c * c))
_GR_EXTRA(rnorm3d, _GR_THREE, rsqrt(a * a + b * b + c * c))
_GR_EXTRA(norm4d, _GR_FOUR, __gpurepair_math_sqrt(a * a + b * b + c * c + d * d))
_GR_EXTRA(rnorm4d, _GR_FOUR, rsqrt(a * a + b * b + c * c + d * d))

#define _GR_FLOAT_EXTREMES(R, A, B)                                                              \
  template <class = void> _GR_BOTH R min(A a, B b) { return __gpurepair_math_fmin((R)a, (R)b); } \
  template <class = void> _GR_BOTH R max(A a, B b) { return __gpurepair_math_fmax((R)a, (R)b); }
_GR_FLOAT_EXTREMES(float, float, float)
_GR_FLOAT_EXTREMES(double, double, double)
_GR_FLOAT_EXTREMES(double, float, double)
_GR_FLOAT_EXTREMES(double, double, float)

#define _GR_MIXED_MATH(T, f)                                                                 \
  _GR_DEVICE T ldexp##f(T a, int exponent) { return a * exp2((T)exponent); }                 \
  _GR_DEVICE T scalbn##f(T a, int exponent) { return a * exp2((T)exponent); }                \
  _GR_DEVICE int ilogb##f(T a) { return logb(a); }                                           \
  _GR_DEVICE long lrint##f(T a) { return rint(a); }                                          \
  _GR_DEVICE long lround##f(T a) { return round(a); }                                        \
  _GR_DEVICE long long llrint##f(T a) { return rint(a); }                                    \
  _GR_DEVICE long long llround##f(T a) { return round(a); }                                  \
  _GR_DEVICE T modf##f(T a, T *whole) { T part = trunc(a); *whole = part; return a - part; } \
  _GR_DEVICE T frexp##f(T a, int *exponent) {                                                \
    int found = a == 0 ? 0 : (int)logb(a) + 1;                                               \
    *exponent = found;                                                                       \
    return a * exp2((T)-found);                                                              \
  }                                                                                          \
  _GR_DEVICE void sincos##f(T a, T *sine, T *cosine) { *sine = sin(a); *cosine = cos(a); }   \
  _GR_DEVICE void sincospi##f(T a, T *sine, T *cosine) { *sine = sinpi(a); *cosine = cospi(a); }
_GR_MIXED_MATH(double, )
_GR_MIXED_MATH(float, )
_GR_MIXED_MATH(float, f)

#define _GR_CLASSIFY(T)                                                  \
  _GR_DEVICE T abs(T a) { return fabs(a); }                              \
  _GR_DEVICE T pow(T a, int b) { return pow(a, (T)b); }                  \
  _GR_DEVICE bool isnan(T a) { return a != a; }                          \
  _GR_DEVICE bool isinf(T a) { return fabs(a) == (T)__builtin_inf(); }   \
  _GR_DEVICE bool isfinite(T a) { return fabs(a) < (T)__builtin_inf(); } \
  _GR_DEVICE bool signbit(T a) { return __builtin_bit_cast(__gpurepair::word<sizeof(T)>, a) >> (8 * sizeof(T) - 1); }
_GR_CLASSIFY(float)
_GR_CLASSIFY(double)
_GR_DEVICE float nanf(const char *) { return __builtin_nanf(""); }
_GR_DEVICE double nan(const char *) { return __builtin_nan(""); }
_GR_DEVICE int __isnanf(float a) { return isnan(a); }
_GR_DEVICE int __isinff(float a) { return isinf(a); }
_GR_DEVICE int __finitef(float a) { return isfinite(a); }

/* The fast intrinsics are taken to be exact. */
#define _GR_FAST(name) _GR_DEVICE float __##name##f(float a) { return name(a); }
_GR_FAST(sin) _GR_FAST(cos) _GR_FAST(tan) _GR_FAST(tanh) _GR_FAST(exp) _GR_FAST(exp10) _GR_FAST(log) _GR_FAST(log2)
_GR_FAST(log10)
_GR_DEVICE float __powf(float a, float b) { return pow(a, b); }
_GR_DEVICE void __sincosf(float a, float *sine, float *cosine) { sincos(a, sine, cosine); }
_GR_BUILTIN float __fdividef(float a, float b) { return a / b; }
_GR_BUILTIN float fdividef(float a, float b) { return a / b; }
_GR_BUILTIN float __saturatef(float a) { return fmin(fmax(a, 0.0f), 1.0f); }
_GR_BUILTIN float __fmaf_ieee_rn(float a, float b, float c) { return fma(a, b, c); }
_GR_BUILTIN float __frsqrt_rn(float a) { return rsqrt(a); }

/* Rounding to nearest is the IL's own. Each other mode gives some function of the arguments. */
#define _GR_ROUNDED(R, name, parameters, nearest, ...)                                                    \
  _GR_BUILTIN R __##name##_rn parameters { return nearest; }                                              \
  _GR_DIRECTED(R, name##_rz, parameters, __VA_ARGS__) _GR_DIRECTED(R, name##_ru, parameters, __VA_ARGS__) \
  _GR_DIRECTED(R, name##_rd, parameters, __VA_ARGS__)
#define _GR_DIRECTED(R, name, parameters, ...)         \
  __GPUREPAIR_DECLARE(R, function_##name, parameters); \
  _GR_BUILTIN R __##name parameters { return __gpurepair_function_##name(__VA_ARGS__); }
#define _GR_ARITHMETIC(T, letter)                                                                           \
  _GR_ROUNDED(T, letter##add, (T a, T b), a + b, a, b) _GR_ROUNDED(T, letter##sub, (T a, T b), a - b, a, b) \
  _GR_ROUNDED(T, letter##mul, (T a, T b), a * b, a, b) _GR_ROUNDED(T, letter##div, (T a, T b), a / b, a, b) \
  _GR_ROUNDED(T, letter##rcp, (T a), 1 / a, a) _GR_ROUNDED(T, letter##sqrt, (T a), sqrt(a), a)
_GR_ARITHMETIC(float, f)
_GR_ARITHMETIC(double, d)
_GR_ROUNDED(float, fmaf, (float a, float b, float c), fma(a, b, c), a, b, c)
_GR_ROUNDED(double, fma, (double a, double b, double c), fma(a, b, c), a, b, c)
_GR_ROUNDED(float, double2float, (double a), a, a)

#define _GR_TO_INTEGER(name, R, T)                        \
  _GR_BUILTIN R __##name##_rn(T a) { return (R)rint(a); } \
  _GR_BUILTIN R __##name##_rz(T a) { return (R)a; }       \
  _GR_BUILTIN R __##name##_ru(T a) { return (R)ceil(a); } \
  _GR_BUILTIN R __##name##_rd(T a) { return (R)floor(a); }
#define _GR_CONVERSIONS(name, I)                                                  \
  _GR_TO_INTEGER(float2##name, I, float) _GR_TO_INTEGER(double2##name, I, double) \
  _GR_ROUNDED(float, name##2float, (I a), a, a) _GR_ROUNDED(double, name##2double, (I a), a, a)
_GR_CONVERSIONS(int, int)
_GR_CONVERSIONS(uint, unsigned)
_GR_CONVERSIONS(ll, long long)
_GR_CONVERSIONS(ull, unsigned long long)

#define _GR_REINTERPRET(name, R, T) _GR_BUILTIN R name(T a) { return __builtin_bit_cast(R, a); }
_GR_REINTERPRET(__float_as_int, int, float)
_GR_REINTERPRET(__float_as_uint, unsigned, float)
_GR_REINTERPRET(__int_as_float, float, int)
_GR_REINTERPRET(__uint_as_float, float, unsigned)
_GR_REINTERPRET(__double_as_longlong, long long, double)
_GR_REINTERPRET(__longlong_as_double, double, long long)
_GR_BUILTIN int __double2loint(double a) { return __double_as_longlong(a); }
_GR_BUILTIN int __double2hiint(double a) { return __double_as_longlong(a) >> 32; }
_GR_BUILTIN double __hiloint2double(int high, int low) { return __longlong_as_double(__gpurepair::joined(low, high)); }

#endif
