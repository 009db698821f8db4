/* Reductions. Only the first thread gets the whole result. */
namespace cub {

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };

template <class _T, int _Width = warpSize, int = 0> struct WarpReduce : detail::warp_collective<_Width> {
  using WarpReduce::warp_collective::warp_collective;

  template <class _Op> _GR_DEVICE _T Reduce(_T value, _Op op, int count = _Width) {
    value = __gpurepair::reduce_down<_Width>(__gpurepair::tile_mask(_Width), value, op, count);
    return detail::only_in_first(__gpurepair_lane() % _Width == 0, value);
  }
  _GR_DEVICE _T Sum(_T value, int count = _Width) { return Reduce(value, cub::Sum(), count); }
  _GR_DEVICE _T Max(_T value, int count = _Width) { return Reduce(value, cub::Max(), count); }
  _GR_DEVICE _T Min(_T value, int count = _Width) { return Reduce(value, cub::Min(), count); }
};

namespace detail {
template <int _Threads, BlockReduceAlgorithm _Algorithm>
using reduce_grid = raking_grid<(_Threads + warpSize - 1) / warpSize, _Threads, _Algorithm == BLOCK_REDUCE_RAKING>;
}

template <class _T, int _X, BlockReduceAlgorithm _Algorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int _Y = 1, int _Z = 1,
          int = 0>
struct BlockReduce
    : detail::block_collective<detail::cells<_T, detail::reduce_grid<_X * _Y * _Z, _Algorithm>::size>, _X * _Y * _Z> {
  typedef detail::reduce_grid<_X * _Y * _Z, _Algorithm> __grid;
  using BlockReduce::block_collective::block_collective;

  template <class _Op> _GR_DEVICE _T Reduce(_T value, _Op op, int count = _X * _Y * _Z) {
    int warp = this->__rank / warpSize;
    value = __gpurepair::reduce_down<warpSize>(this->__lanes(), value, op, min(count - warp * warpSize, warpSize));
    /* One warp that rakes needs no barrier, and has none. */
    if (this->__warps == 1 && _Algorithm != BLOCK_REDUCE_WARP_REDUCTIONS)
      return detail::only_in_first(!this->__rank, value);
    if (this->__rank % warpSize == 0) this->__storage[warp] = value;
    __grid::write(this->__storage, this->__rank);
    __syncthreads();
    if (warp == 0) __grid::read(this->__storage);
    if (this->__rank == 0)
      for (int other = 1; other < this->__warps; ++other)
        if (other * warpSize < count) value = op(value, this->__storage[other]);
    return detail::only_in_first(!this->__rank, value);
  }
  template <int _Items, class _Op> _GR_DEVICE _T Reduce(_T (&items)[_Items], _Op op) {
    return Reduce(detail::fold(items, op), op);
  }
  _GR_DEVICE _T Sum(_T value, int count = _X * _Y * _Z) { return Reduce(value, cub::Sum(), count); }
  template <int _Items> _GR_DEVICE _T Sum(_T (&items)[_Items]) { return Reduce(items, cub::Sum()); }
};

}  // namespace cub
