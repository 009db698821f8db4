/* Operators, and what every collective has. */
namespace cub {

typedef __gpurepair::plus<> Sum;
typedef __gpurepair::minimum<> Min;
typedef __gpurepair::maximum<> Max;

struct NullType {};

template <class _Key, class _Value> struct KeyValuePair {
  typedef _Key Key;
  typedef _Value Value;
  Key key;
  Value value;
  KeyValuePair() = default;
  _GR_BOTH KeyValuePair(Key key, Value value) : key(key), value(value) {}
};

#define _GR_ARG_EXTREME(name, beats)                                                 \
  struct name {                                                                      \
    template <class _Pair> _GR_BOTH _Pair operator()(_Pair a, _Pair b) const {       \
      return b.value beats a.value || (a.value == b.value && b.key < a.key) ? b : a; \
    }                                                                                \
  };
_GR_ARG_EXTREME(ArgMax, >)
_GR_ARG_EXTREME(ArgMin, <)

_GR_DEVICE unsigned LaneId() { return __gpurepair_lane(); }

namespace detail {

/* Room for values whose constructors must not run. */
template <class _T, int _Count> struct cells {
  alignas(_T) char bytes[sizeof(_T) * _Count];
  _GR_DEVICE _T &operator[](int index) { return ((_T *)bytes)[index]; }
};

template <class _Storage, int _Threads> struct block_collective {
  struct TempStorage : _Storage {};

 protected:
  static constexpr int __warps = (_Threads + warpSize - 1) / warpSize;
  TempStorage &__storage;
  int __rank = __gpurepair::rank_in_block();

  static _GR_DEVICE TempStorage &__own_storage() {
    __shared__ TempStorage temp_storage;
    return temp_storage;
  }
  _GR_DEVICE __gpurepair::lanes __lanes() const {
    constexpr int rest = _Threads % warpSize;
    return rest && __rank >= _Threads - rest ? (__gpurepair::lanes(1) << rest) - 1 : __gpurepair::all_lanes;
  }

 public:
  _GR_DEVICE block_collective(TempStorage &storage = __own_storage()) : __storage(storage) {}
};

/* These exchange by shuffles, and leave their storage alone. */
template <int _Width> struct warp_collective {
  struct TempStorage {};
  _GR_DEVICE warp_collective(TempStorage &) {
    if (_Width & (_Width - 1)) __gpurepair_unsupported("a CUB warp collective whose width is not a power of two");
  }
};

/* CUB leaves a reduction's result undefined in all threads but the first, and it differs by algorithm and GPU. */
template <class _T> _GR_DEVICE _T only_in_first(bool is_first, _T value) {
  if (is_first) return value;
  if constexpr (__is_trivially_copyable(_T) && __is_trivially_constructible(_T)) {
    return __gpurepair::any_value<_T>("a reduction's result outside its first thread");
  } else {
    _T other = value;
    __gpurepair_touch_write(&other, sizeof other);
    return other;
  }
}

/* The algorithms that rake keep a value for each thread, where our model needs only the first `_Used` cells. The rest
 * are touched all the same, since a union may put something else there. */
template <int _Used, int _Threads, bool _Rakes> struct raking_grid {
  static constexpr int size = _Rakes && _Threads > warpSize ? _Threads : _Used;
  template <class _T> static _GR_DEVICE void write(cells<_T, size> &grid, int rank) {
    if (size > _Used && rank >= _Used) __gpurepair_touch_write(&grid[rank], sizeof(_T));
  }
  template <class _T> static _GR_DEVICE void read(cells<_T, size> &grid) {
    if (size > _Used) __gpurepair_touch_read(&grid[_Used], (size - _Used) * sizeof(_T));
  }
};

template <class _T, int _Items, class _Op> _GR_DEVICE _T fold(const _T (&items)[_Items], _Op op) {
  _T total = items[0];
  for (int item = 1; item < _Items; ++item) total = op(total, items[item]);
  return total;
}

}  // namespace detail
}  // namespace cub
