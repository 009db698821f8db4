/* Integer functions and intrinsics. */
#ifndef GPUREPAIR_INTEGERS_H
#define GPUREPAIR_INTEGERS_H

__GPUREPAIR_DECLARE(unsigned, op_umulhi, (unsigned, unsigned));
__GPUREPAIR_DECLARE(int, op_smulhi, (int, int));
__GPUREPAIR_DECLARE(unsigned long long, op_umulhi, (unsigned long long, unsigned long long));
__GPUREPAIR_DECLARE(long long, op_smulhi, (long long, long long));

#define _GR_EXTREMES(T)                                         \
  _GR_EXTREMES_AS(min, max, T, T, T)                            \
  _GR_EXTREMES_AS(min, max, unsigned T, unsigned T, unsigned T) \
  _GR_EXTREMES_AS(min, max, unsigned T, T, unsigned T)          \
  _GR_EXTREMES_AS(min, max, unsigned T, unsigned T, T)
#define _GR_EXTREMES_AS(least, greatest, R, A, B)                                                      \
  template <class = void> _GR_BOTH R least(A a, B b) { return __builtin_elementwise_min((R)a, (R)b); } \
  template <class = void> _GR_BOTH R greatest(A a, B b) { return __builtin_elementwise_max((R)a, (R)b); }
_GR_EXTREMES(int)
_GR_EXTREMES(long)
_GR_EXTREMES(long long)
_GR_EXTREMES_AS(umin, umax, unsigned, unsigned, unsigned)
_GR_EXTREMES_AS(llmin, llmax, long long, long long, long long)
_GR_EXTREMES_AS(ullmin, ullmax, unsigned long long, unsigned long long, unsigned long long)

_GR_DEVICE int abs(int a) { return __builtin_elementwise_abs(a); }
_GR_DEVICE long abs(long a) { return __builtin_elementwise_abs(a); }
_GR_DEVICE long long abs(long long a) { return __builtin_elementwise_abs(a); }
_GR_DEVICE long labs(long a) { return abs(a); }
_GR_DEVICE long long llabs(long long a) { return abs(a); }

_GR_BUILTIN int __popc(unsigned a) { return __builtin_popcount(a); }
_GR_BUILTIN int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
_GR_BUILTIN int __clz(int a) { return __builtin_clzg((unsigned)a, 32); }
_GR_BUILTIN int __clzll(long long a) { return __builtin_clzg((unsigned long long)a, 64); }
_GR_BUILTIN int __ffs(int a) { return __builtin_ffs(a); }
_GR_BUILTIN int __ffsll(long long a) { return __builtin_ffsll(a); }
_GR_BUILTIN unsigned __brev(unsigned a) { return __builtin_bitreverse32(a); }
_GR_BUILTIN unsigned long long __brevll(unsigned long long a) { return __builtin_bitreverse64(a); }

_GR_BUILTIN unsigned __umulhi(unsigned a, unsigned b) { return __gpurepair_op_umulhi(a, b); }
_GR_BUILTIN int __mulhi(int a, int b) { return __gpurepair_op_smulhi(a, b); }
_GR_BUILTIN unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return __gpurepair_op_umulhi(a, b);
}
_GR_BUILTIN long long __mul64hi(long long a, long long b) { return __gpurepair_op_smulhi(a, b); }

/* Only the low 24 bits of each operand count. */
_GR_BUILTIN unsigned __umul24(unsigned a, unsigned b) {
  return (unsigned)(unsigned _BitInt(24))a * (unsigned)(unsigned _BitInt(24))b;
}
_GR_BUILTIN int __mul24(int a, int b) {
  return (int)((unsigned)(int)(_BitInt(24))a * (unsigned)(int)(_BitInt(24))b);
}

_GR_BUILTIN unsigned __sad(int a, int b, unsigned sum) { return (unsigned)max(a, b) - (unsigned)min(a, b) + sum; }
_GR_BUILTIN unsigned __usad(unsigned a, unsigned b, unsigned sum) { return max(a, b) - min(a, b) + sum; }
_GR_BUILTIN int __hadd(int a, int b) { return ((long long)a + b) >> 1; }
_GR_BUILTIN int __rhadd(int a, int b) { return ((long long)a + b + 1) >> 1; }
_GR_BUILTIN unsigned __uhadd(unsigned a, unsigned b) { return ((unsigned long long)a + b) >> 1; }
_GR_BUILTIN unsigned __urhadd(unsigned a, unsigned b) { return ((unsigned long long)a + b + 1) >> 1; }

namespace __gpurepair {
_GR_DEVICE unsigned long long joined(unsigned low, unsigned high) { return (unsigned long long)high << 32 | low; }

/* Field `index` of a word that is packed with values of type _T. */
template <class _T> _GR_DEVICE int packed(unsigned bits, int index) { return _T(bits >> 8 * sizeof(_T) * index); }

template <class _T, class _Op> _GR_DEVICE unsigned each_packed(unsigned a, unsigned b, _Op op) {
  typedef word<sizeof(_T)> field;
  auto at = [&](int index) __attribute__((nodebug)) {
    return unsigned(field(op(packed<_T>(a, index), packed<_T>(b, index)))) << 8 * sizeof(_T) * index;
  };
  return sizeof(_T) == 2 ? at(0) | at(1) : at(0) | at(1) | at(2) | at(3);
}

template <class _T> _GR_DEVICE int saturated(int value) {
  constexpr int span = 1 << 8 * sizeof(_T), least = __is_signed(_T) ? -span / 2 : 0;
  return min(max(value, least), least + span - 1);
}

template <class _T> _GR_DEVICE int dot4(unsigned a, unsigned b) {
  return packed<_T>(a, 0) * packed<_T>(b, 0) + packed<_T>(a, 1) * packed<_T>(b, 1) +
         packed<_T>(a, 2) * packed<_T>(b, 2) + packed<_T>(a, 3) * packed<_T>(b, 3);
}
}  // namespace __gpurepair

_GR_BUILTIN unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
  return __gpurepair::joined(low, high) << (by & 31) >> 32;
}
_GR_BUILTIN unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by) {
  return __gpurepair::joined(low, high) << min(by, 32u) >> 32;
}
_GR_BUILTIN unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
  return __gpurepair::joined(low, high) >> (by & 31);
}
_GR_BUILTIN unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by) {
  return __gpurepair::joined(low, high) >> min(by, 32u);
}
_GR_BUILTIN unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned long long bytes = __gpurepair::joined(low, high);
  return (bytes >> 8 * (selector & 7) & 255) | (bytes >> 8 * (selector >> 4 & 7) & 255) << 8 |
         (bytes >> 8 * (selector >> 8 & 7) & 255) << 16 | (bytes >> 8 * (selector >> 12 & 7) & 255) << 24;
}

_GR_BUILTIN int __dp4a(int a, int b, int sum) { return sum + __gpurepair::dot4<signed char>(a, b); }
_GR_BUILTIN unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  return sum + __gpurepair::dot4<unsigned char>(a, b);
}
_GR_BUILTIN int __dp4a(char4 a, char4 b, int sum) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
_GR_BUILTIN unsigned __dp4a(uchar4 a, uchar4 b, unsigned sum) {
  return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

/* The SIMD intrinsics, on two halves or four bytes of a word. */
#define _GR_PACKED_AS(name, T, result)                                                                       \
  template <class _T = T> _GR_DEVICE unsigned name(unsigned x, unsigned y) {                                 \
    return __gpurepair::each_packed<_T>(x, y, [](int a, int b) __attribute__((nodebug)) { return result; }); \
  }
#define _GR_PACKED_UNSIGNED(name, result) \
  _GR_PACKED_AS(name##2, unsigned short, result) _GR_PACKED_AS(name##4, unsigned char, result)
#define _GR_PACKED_SIGNED(name, result) \
  _GR_PACKED_AS(name##2, short, result) _GR_PACKED_AS(name##4, signed char, result)
#define _GR_PACKED(name, result) _GR_PACKED_SIGNED(name##s, result) _GR_PACKED_UNSIGNED(name##u, result)
_GR_PACKED_UNSIGNED(__vadd, a + b)
_GR_PACKED_UNSIGNED(__vsub, a - b)
_GR_PACKED_UNSIGNED(__vavgu, (a + b + 1) >> 1)
_GR_PACKED_UNSIGNED(__vcmpeq, -(a == b))
_GR_PACKED_UNSIGNED(__vcmpne, -(a != b))
_GR_PACKED_SIGNED(__vaddss, __gpurepair::saturated<_T>(a + b))
_GR_PACKED_SIGNED(__vsubss, __gpurepair::saturated<_T>(a - b))
_GR_PACKED_UNSIGNED(__vaddus, __gpurepair::saturated<_T>(a + b))
_GR_PACKED_UNSIGNED(__vsubus, __gpurepair::saturated<_T>(a - b))
_GR_PACKED(__vmin, min(a, b))
_GR_PACKED(__vmax, max(a, b))
_GR_PACKED(__vabsdiff, abs(a - b))
_GR_PACKED(__vcmplt, -(a < b))
_GR_PACKED(__vcmple, -(a <= b))
_GR_PACKED(__vcmpgt, -(a > b))
_GR_PACKED(__vcmpge, -(a >= b))
_GR_PACKED_UNSIGNED(__vseteq, a == b)
_GR_PACKED_UNSIGNED(__vsetne, a != b)
_GR_PACKED(__vsetlt, a < b)
_GR_PACKED(__vsetle, a <= b)
_GR_PACKED(__vsetgt, a > b)
_GR_PACKED(__vsetge, a >= b)
_GR_BUILTIN unsigned __vabs2(unsigned a) { return __vabsdiffs2(a, 0); }
_GR_BUILTIN unsigned __vabs4(unsigned a) { return __vabsdiffs4(a, 0); }
_GR_BUILTIN unsigned __vneg2(unsigned a) { return __vsub2(0, a); }
_GR_BUILTIN unsigned __vneg4(unsigned a) { return __vsub4(0, a); }
_GR_BUILTIN unsigned __vsadu4(unsigned a, unsigned b) { return __dp4a(__vabsdiffu4(a, b), 0x01010101u, 0u); }

/* The instructions for dynamic programming, on whole words. */
#define _GR_DYNAMIC(extreme)                                                                                          \
  _GR_BUILTIN int __vi##extreme##3_s32(int a, int b, int c) { return extreme(extreme(a, b), c); }                     \
  _GR_BUILTIN unsigned __vi##extreme##3_u32(unsigned a, unsigned b, unsigned c) { return extreme(extreme(a, b), c); } \
  _GR_BUILTIN int __viadd##extreme##_s32(int a, int b, int c) { return extreme(a + b, c); }                           \
  _GR_BUILTIN unsigned __viadd##extreme##_u32(unsigned a, unsigned b, unsigned c) { return extreme(a + b, c); }       \
  _GR_BUILTIN int __vi##extreme##_s32_relu(int a, int b) { return max(extreme(a, b), 0); }                            \
  _GR_BUILTIN int __vi##extreme##3_s32_relu(int a, int b, int c) { return max(extreme(extreme(a, b), c), 0); }        \
  _GR_BUILTIN int __viadd##extreme##_s32_relu(int a, int b, int c) { return max(extreme(a + b, c), 0); }
_GR_DYNAMIC(min)
_GR_DYNAMIC(max)

__GPUREPAIR_DECLARE(unsigned, function_fns, (unsigned, unsigned, int));
_GR_BUILTIN unsigned __fns(unsigned mask, unsigned base, int offset) {
  return __gpurepair_function_fns(mask, base, offset);
}

#endif
