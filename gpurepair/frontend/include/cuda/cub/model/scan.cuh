/* Prefix scans. */
namespace cub {

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

template <class _T, int _Width = warpSize, int = 0> struct WarpScan : detail::warp_collective<_Width> {
  using WarpScan::warp_collective::warp_collective;

  _GR_DEVICE _T Broadcast(_T value, unsigned lane) {
    return __gpurepair::shuffle<__gpurepair::shuffle_mode::index>(__gpurepair::tile_mask(_Width), value, lane, _Width);
  }
  template <class _Op, class... _Total> _GR_DEVICE void InclusiveScan(_T value, _T &result, _Op op, _Total &...total) {
    value = __gpurepair::scan_tile<_Width>(__gpurepair::tile_mask(_Width), value, op);
    result = value;
    ((total = Broadcast(value, _Width - 1)), ...);
  }
  template <class _Op, class... _Total>
  _GR_DEVICE void ExclusiveScan(_T value, _T &result, _T initial, _Op op, _Total &...total) {
    InclusiveScan(value, value, op, total...);
    value = __gpurepair::shuffle<__gpurepair::shuffle_mode::up>(__gpurepair::tile_mask(_Width), value, 1, _Width);
    result = __gpurepair_lane() % _Width == 0 ? initial : op(initial, value);
  }
  template <class... _Total> _GR_DEVICE void InclusiveSum(_T value, _T &result, _Total &...total) {
    InclusiveScan(value, result, Sum(), total...);
  }
  template <class... _Total> _GR_DEVICE void ExclusiveSum(_T value, _T &result, _Total &...total) {
    ExclusiveScan(value, result, _T(), Sum(), total...);
  }
};

/* The cell after those of the warps is for a prefix that a callback gives. */
namespace detail {
template <int _Threads, BlockScanAlgorithm _Algorithm>
using scan_grid = raking_grid<(_Threads + warpSize - 1) / warpSize + 1, _Threads, _Algorithm != BLOCK_SCAN_WARP_SCANS>;
}

template <class _T, int _X, BlockScanAlgorithm _Algorithm = BLOCK_SCAN_RAKING, int _Y = 1, int _Z = 1, int = 0>
class BlockScan : public detail::block_collective<detail::cells<_T, detail::scan_grid<_X * _Y * _Z, _Algorithm>::size>,
                                                  _X * _Y * _Z> {
  typedef detail::scan_grid<_X * _Y * _Z, _Algorithm> __grid;

  /* One warp that rakes needs neither storage nor a barrier, and has none. */
  static constexpr bool __by_shuffles = _X * _Y * _Z <= warpSize && _Algorithm != BLOCK_SCAN_WARP_SCANS;

  _GR_DEVICE _T __from_lane(_T value, int lane) {
    return __gpurepair::shuffle<__gpurepair::shuffle_mode::index>(this->__lanes(), value, lane, warpSize);
  }

  /* What comes before this thread's values. The first thread has nothing there unless it is given a prefix. */
  struct __prefix {
    _T value, total;
    bool exists;
  };

  template <class _Op> _GR_DEVICE __prefix __before(_T value, _Op op) {
    int warp = this->__rank / warpSize, lane = this->__rank % warpSize;
    _T inclusive = __gpurepair::scan_tile<warpSize>(this->__lanes(), value, op);
    value = __gpurepair::shuffle<__gpurepair::shuffle_mode::up>(this->__lanes(), inclusive, 1, warpSize);
    if (__by_shuffles) return {value, __from_lane(inclusive, _X * _Y * _Z - 1), lane != 0};
    if (lane == warpSize - 1 || this->__rank == _X * _Y * _Z - 1) this->__storage[warp] = inclusive;
    __grid::write(this->__storage, this->__rank);
    __syncthreads();
    __grid::read(this->__storage);
    _T total = this->__storage[0];
    for (int other = 1; other < this->__warps; ++other) {
      if (other == warp) value = lane ? op(total, value) : total;
      total = op(total, this->__storage[other]);
    }
    return {value, total, this->__rank != 0};
  }

  template <class _Op> static _GR_DEVICE void __prepend(__prefix &prefix, _T first, _Op op) {
    prefix.value = prefix.exists ? op(first, prefix.value) : first;
    prefix.exists = true;
  }

  /* The last argument of a scan either takes the total or is a callback, which the first warp calls. */
  template <class _Op> _GR_DEVICE void __finish(__prefix &prefix, _Op, _T &total) { total = prefix.total; }
  template <class _Op, class _Callback> _GR_DEVICE void __finish(__prefix &prefix, _Op op, _Callback &callback) {
    if (__by_shuffles) return __prepend(prefix, __from_lane(callback(prefix.total), 0), op);
    if (this->__rank < warpSize) {
      _T first = callback(prefix.total);
      if (this->__rank == 0) this->__storage[this->__warps] = first;
    }
    __syncthreads();
    __prepend(prefix, this->__storage[this->__warps], op);
  }

  template <bool _Inclusive, int _Items, class _Op, class... _Last>
  _GR_DEVICE void __scan(_T (&items)[_Items], _T (&results)[_Items], const _T *initial, _Op op, _Last &...last) {
    __prefix prefix = __before(detail::fold(items, op), op);
    (__finish(prefix, op, last), ...);
    if (initial) __prepend(prefix, *initial, op);
    for (int item = 0; item < _Items; ++item) {
      _T next = prefix.exists ? op(prefix.value, items[item]) : items[item];
      results[item] = _Inclusive ? next : prefix.value;
      prefix.value = next, prefix.exists = true;
    }
  }
  template <bool _Inclusive, class _Op, class... _Last>
  _GR_DEVICE void __scan(_T value, _T &result, const _T *initial, _Op op, _Last &...last) {
    __prefix prefix = __before(value, op);
    (__finish(prefix, op, last), ...);
    if (initial) __prepend(prefix, *initial, op);
    result = !_Inclusive ? prefix.value : prefix.exists ? op(prefix.value, value) : value;
  }

  template <class _Op> static constexpr bool __is_operator = !__is_convertible(_Op, _T);

 public:
  using BlockScan::block_collective::block_collective;

  template <class _In, class _Out, class _Op, class... _Last>
  _GR_DEVICE void InclusiveScan(_In &&values, _Out &results, _Op op, _Last &...last) {
    __scan<true>(values, results, nullptr, op, last...);
  }
  template <class _In, class _Out, class _Op, class... _Last>
  _GR_DEVICE __gpurepair::only_if<__is_operator<_Op>> ExclusiveScan(_In &&values, _Out &results, _Op op,
      _Last &...last) {
    __scan<false>(values, results, nullptr, op, last...);
  }
  template <class _In, class _Out, class _Op, class... _Last>
  _GR_DEVICE void ExclusiveScan(_In &&values, _Out &results, _T initial, _Op op, _Last &...last) {
    __scan<false>(values, results, &initial, op, last...);
  }
  template <class _In, class _Out, class... _Last>
  _GR_DEVICE void InclusiveSum(_In &&values, _Out &results, _Last &...last) {
    InclusiveScan(values, results, Sum(), last...);
  }
  template <class _In, class _Out, class... _Last>
  _GR_DEVICE void ExclusiveSum(_In &&values, _Out &results, _Last &...last) {
    ExclusiveScan(values, results, _T(), Sum(), last...);
  }
};

}  // namespace cub
