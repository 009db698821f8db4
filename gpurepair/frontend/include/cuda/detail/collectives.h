/* Shuffles, reductions and scans of any type, for cooperative groups and CUB. They hold no loops. */
#ifndef GPUREPAIR_COLLECTIVES_H
#define GPUREPAIR_COLLECTIVES_H

namespace __gpurepair {

enum class shuffle_mode { index, up, down, butterfly };

template <shuffle_mode _Mode, class _T> _GR_DEVICE _T shuffle(lanes mask, _T value, int lane, int width);

template <shuffle_mode _Mode, size_t _Bytes, size_t _From = 0>
_GR_DEVICE void shuffle_bytes(lanes mask, char *bytes, int lane, int width) {
  if constexpr (_From < _Bytes) {
    constexpr size_t count = _Bytes - _From < 4 ? _Bytes - _From : 4;
    unsigned piece = 0;
    __builtin_memcpy(&piece, bytes + _From, count);
    piece = shuffle<_Mode>(mask, piece, lane, width);
    __builtin_memcpy(bytes + _From, &piece, count);
    shuffle_bytes<_Mode, _Bytes, _From + 4>(mask, bytes, lane, width);
  }
}

template <shuffle_mode _Mode, class _T> _GR_DEVICE _T shuffle(lanes mask, _T value, int lane, int width) {
  if constexpr (!__is_arithmetic(_T)) {
    shuffle_bytes<_Mode, sizeof(_T)>(mask, (char *)&value, lane, width);
    return value;
  } else if constexpr (_Mode == shuffle_mode::index) {
    return __shfl_sync(mask, value, lane, width);
  } else if constexpr (_Mode == shuffle_mode::up) {
    return __shfl_up_sync(mask, value, lane, width);
  } else if constexpr (_Mode == shuffle_mode::down) {
    return __shfl_down_sync(mask, value, lane, width);
  } else {
    return __shfl_xor_sync(mask, value, lane, width);
  }
}

/* The lanes of this thread's piece, when a warp is cut into pieces of `width`, a power of two. */
_GR_DEVICE lanes tile_mask(unsigned width) {
  return width >= warpSize ? all_lanes : ((lanes(1) << width) - 1) << __gpurepair_lane() / width * width;
}

/* The first lane of each piece gets the result for its first `count` lanes. */
template <int _Width, int _Step = 1, class _T, class _Op>
_GR_DEVICE _T reduce_down(lanes mask, _T value, _Op op, int count = _Width) {
  if constexpr (_Step < _Width) {
    _T other = shuffle<shuffle_mode::down>(mask, value, _Step, _Width);
    if ((int)(__gpurepair_lane() % _Width) + _Step < count) value = op(value, other);
    return reduce_down<_Width, 2 * _Step>(mask, value, op, count);
  } else {
    return value;
  }
}

/* An inclusive scan. `below(value, distance)` gives the value of the thread whose rank is that much lower. */
template <int _Width, int _Step = 1, class _T, class _Op, class _Below>
_GR_DEVICE _T scan_up(unsigned rank, _T value, _Op op, _Below below) {
  if constexpr (_Step < _Width) {
    _T other = below(value, _Step);
    if (rank >= _Step) value = op(other, value);
    return scan_up<_Width, 2 * _Step>(rank, value, op, below);
  } else {
    return value;
  }
}

template <int _Width, class _T, class _Op> _GR_DEVICE _T scan_tile(lanes mask, _T value, _Op op) {
  return scan_up<_Width>(__gpurepair_lane() % _Width, value, op, [=](_T own, int distance) __attribute__((nodebug)) {
    return shuffle<shuffle_mode::up>(mask, own, distance, _Width);
  });
}

#define _GR_FUNCTOR(name, result)                                                                         \
  template <class _T = void> struct name {                                                                \
    _GR_BOTH constexpr _T operator()(const _T &a, const _T &b) const { return result; }                   \
  };                                                                                                      \
  template <> struct name<void> {                                                                         \
    template <class _A, class _B> _GR_BOTH constexpr auto operator()(_A a, _B b) const { return result; } \
  };
_GR_FUNCTOR(plus, a + b)
_GR_FUNCTOR(minimum, b < a ? b : a)
_GR_FUNCTOR(maximum, a < b ? b : a)
_GR_FUNCTOR(bit_and, a & b)
_GR_FUNCTOR(bit_or, a | b)
_GR_FUNCTOR(bit_xor, a ^ b)

}  // namespace __gpurepair

#endif
