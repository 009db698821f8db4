/* Warp barriers, shuffles, votes, matches and reductions. Only the barrier orders memory. */
#ifndef GPUREPAIR_WARPS_H
#define GPUREPAIR_WARPS_H

namespace __gpurepair {
typedef either<(warpSize > 32), unsigned long long, unsigned> lanes;
__attribute__((nodebug)) constexpr lanes all_lanes = ~lanes(0);
}  // namespace __gpurepair

__GPUREPAIR_DECLARE(void, barrier, (int scope, unsigned spaces, unsigned long long mask));
__GPUREPAIR_DECLARE(unsigned long long, collective_ballot, (int scope, unsigned long long mask, bool));
__GPUREPAIR_DECLARE(unsigned long long, collective_activemask, (int scope, unsigned long long mask));
template <class _T> __device__ __gpurepair::lanes __gpurepair_collective_match_any(int scope, __gpurepair::lanes, _T);

#define _GR_REDUCTION(op) \
  template <class _T> __device__ _T __gpurepair_collective_reduce_##op(int, __gpurepair::lanes, _T);
_GR_REDUCTION(add) _GR_REDUCTION(and) _GR_REDUCTION(or) _GR_REDUCTION(xor) _GR_REDUCTION(smin) _GR_REDUCTION(smax)
_GR_REDUCTION(umin) _GR_REDUCTION(umax) _GR_REDUCTION(fadd) _GR_REDUCTION(fmin) _GR_REDUCTION(fmax)

_GR_BUILTIN void __syncwarp(__gpurepair::lanes mask = __gpurepair::all_lanes) {
  __gpurepair_barrier(__GPUREPAIR_WARP, __GPUREPAIR_ALL_SPACES, mask);
}
_GR_BUILTIN __gpurepair::lanes __activemask() {
  return __gpurepair_collective_activemask(__GPUREPAIR_WARP, __gpurepair::all_lanes);
}

#define _GR_EACH_WORD(X, ...)                                                                     \
  X(int, __VA_ARGS__) X(unsigned, __VA_ARGS__) X(long, __VA_ARGS__) X(unsigned long, __VA_ARGS__) \
  X(long long, __VA_ARGS__) X(unsigned long long, __VA_ARGS__) X(float, __VA_ARGS__) X(double, __VA_ARGS__)

/* The forms with no mask are those of before Volta, and HIP's. They exchange among the lanes that are there. */
#define _GR_SHUFFLE_AT(T, name, mode)                                                           \
  _GR_BUILTIN T name##_sync(__gpurepair::lanes mask, T value, int lane, int width = warpSize) { \
    return __gpurepair_collective_shuffle_##mode(__GPUREPAIR_WARP, mask, value, lane, width);   \
  }                                                                                             \
  _GR_BUILTIN T name(T value, int lane, int width = warpSize) {                                 \
    return name##_sync(__activemask(), value, lane, width);                                     \
  }
#define _GR_SHUFFLE(name, mode)                                                                                   \
  template <class _T> __device__ _T __gpurepair_collective_shuffle_##mode(int, __gpurepair::lanes, _T, int, int); \
  _GR_EACH_WORD(_GR_SHUFFLE_AT, name, mode)
_GR_SHUFFLE(__shfl, index)
_GR_SHUFFLE(__shfl_up, up)
_GR_SHUFFLE(__shfl_down, down)
_GR_SHUFFLE(__shfl_xor, xor)

_GR_BUILTIN __gpurepair::lanes __ballot_sync(__gpurepair::lanes mask, int predicate) {
  return __gpurepair_collective_ballot(__GPUREPAIR_WARP, mask, predicate != 0);
}
_GR_BUILTIN int __all_sync(__gpurepair::lanes mask, int predicate) {
  return __gpurepair_collective_reduce_and(__GPUREPAIR_WARP, mask, predicate != 0);
}
_GR_BUILTIN int __any_sync(__gpurepair::lanes mask, int predicate) {
  return __gpurepair_collective_reduce_or(__GPUREPAIR_WARP, mask, predicate != 0);
}
_GR_BUILTIN int __uni_sync(__gpurepair::lanes mask, int predicate) {
  return __all_sync(mask, predicate) | !__any_sync(mask, predicate);
}
_GR_BUILTIN __gpurepair::lanes __ballot(int predicate) { return __ballot_sync(__activemask(), predicate); }
_GR_BUILTIN int __all(int predicate) { return __all_sync(__activemask(), predicate); }
_GR_BUILTIN int __any(int predicate) { return __any_sync(__activemask(), predicate); }

#define _GR_MATCH(T, unused)                                                                          \
  _GR_BUILTIN __gpurepair::lanes __match_any_sync(__gpurepair::lanes mask, T value) {                 \
    return __gpurepair_collective_match_any(__GPUREPAIR_WARP, mask,                                   \
        __builtin_bit_cast(__gpurepair::word<sizeof(T)>, value));                                     \
  }                                                                                                   \
  _GR_BUILTIN __gpurepair::lanes __match_all_sync(__gpurepair::lanes mask, T value, int *all_equal) { \
    bool equal = __match_any_sync(mask, value) == __ballot_sync(mask, 1);                             \
    *all_equal = equal;                                                                               \
    return equal ? mask : 0;                                                                          \
  }
_GR_EACH_WORD(_GR_MATCH, )

#define _GR_WARP_REDUCTION(name, T, op)                                       \
  _GR_BUILTIN T __reduce_##name##_sync(__gpurepair::lanes mask, T value) {    \
    return __gpurepair_collective_reduce_##op(__GPUREPAIR_WARP, mask, value); \
  }
_GR_WARP_REDUCTION(add, int, add) _GR_WARP_REDUCTION(min, int, smin) _GR_WARP_REDUCTION(max, int, smax)
_GR_WARP_REDUCTION(add, unsigned, add) _GR_WARP_REDUCTION(min, unsigned, umin) _GR_WARP_REDUCTION(max, unsigned, umax)
_GR_WARP_REDUCTION(and, unsigned, and) _GR_WARP_REDUCTION(or, unsigned, or) _GR_WARP_REDUCTION(xor, unsigned, xor)

#endif
