/* Moving a block's items between arrangements, and to and from memory. */
namespace cub {

enum BlockLoadAlgorithm {
  BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED
};
enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED
};

namespace detail {

/* Where a thread's item lies in the block's sequence. A run of _Stripe threads takes turns; one alone is "blocked". */
template <int _Stripe, int _Items> _GR_DEVICE int place(int rank, int item) {
  return rank / _Stripe * _Stripe * _Items + item * _Stripe + rank % _Stripe;
}

template <int _Stripe, class _From, class _T, int _Items>
_GR_DEVICE void load(int rank, _From from, _T (&items)[_Items], int count = __INT_MAX__) {
  for (int item = 0; item < _Items; ++item)
    if (int index = place<_Stripe, _Items>(rank, item); index < count) items[item] = from[index];
}
template <int _Stripe, class _From, class _T, int _Items, class _Filler>
_GR_DEVICE void load(int rank, _From from, _T (&items)[_Items], int count, _Filler filler) {
  for (int item = 0; item < _Items; ++item) items[item] = filler;
  load<_Stripe>(rank, from, items, count);
}
template <int _Stripe, class _To, class _T, int _Items>
_GR_DEVICE void store(int rank, _To to, _T (&items)[_Items], int count = __INT_MAX__) {
  for (int item = 0; item < _Items; ++item)
    if (int index = place<_Stripe, _Items>(rank, item); index < count) to[index] = items[item];
}

template <int _From, int _To, bool _InWarps, class _T, int _Items>
_GR_DEVICE void exchange(int rank, _T *room, _T (&items)[_Items], _T (&results)[_Items]) {
  store<_From>(rank, room, items);
  if (_InWarps) __syncwarp();
  else __syncthreads();
  load<_To>(rank, room, results);
}

/* The two enumerations of algorithms run in step. */
template <class _T, int _Threads, int _Items, int _Algorithm> struct transfer {
  static constexpr bool transposes = _Algorithm >= BLOCK_LOAD_TRANSPOSE, in_warps = _Algorithm > BLOCK_LOAD_TRANSPOSE;
  static constexpr int stripe = in_warps ? warpSize : transposes || _Algorithm == BLOCK_LOAD_STRIPED ? _Threads : 1;
  typedef block_collective<cells<_T, transposes ? _Threads * _Items : 1>, _Threads> base;
  static_assert(_Algorithm != BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED, "time slicing is not modelled");
};

}  // namespace detail

#define _GR_DIRECT(name, function, stripe, ...)                                                \
  template <__VA_ARGS__ class... _Args> _GR_DEVICE void name(int rank, _Args &&...arguments) { \
    detail::function<stripe>(rank, arguments...);                                              \
  }
_GR_DIRECT(LoadDirectBlocked, load, 1, )
_GR_DIRECT(StoreDirectBlocked, store, 1, )
_GR_DIRECT(LoadDirectWarpStriped, load, warpSize, )
_GR_DIRECT(StoreDirectWarpStriped, store, warpSize, )
_GR_DIRECT(LoadDirectStriped, load, _Threads, int _Threads, )
_GR_DIRECT(StoreDirectStriped, store, _Threads, int _Threads, )

template <class _T, int _X, int _Items, BlockLoadAlgorithm _Algorithm = BLOCK_LOAD_DIRECT, int _Y = 1,
    int _Z = 1, int = 0>
struct BlockLoad : detail::transfer<_T, _X * _Y * _Z, _Items, _Algorithm>::base {
  typedef detail::transfer<_T, _X * _Y * _Z, _Items, _Algorithm> __how;
  using __how::base::base;

  template <class _From, class... _Limit> _GR_DEVICE void Load(_From from, _T (&items)[_Items], _Limit... limit) {
    detail::load<__how::stripe>(this->__rank, from, items, limit...);
    if (__how::transposes)
      detail::exchange<__how::stripe, 1, __how::in_warps>(this->__rank, &this->__storage[0], items, items);
  }
};

template <class _T, int _X, int _Items, BlockStoreAlgorithm _Algorithm = BLOCK_STORE_DIRECT, int _Y = 1,
    int _Z = 1, int = 0>
struct BlockStore : detail::transfer<_T, _X * _Y * _Z, _Items, _Algorithm>::base {
  typedef detail::transfer<_T, _X * _Y * _Z, _Items, _Algorithm> __how;
  using __how::base::base;

  template <class _To, class... _Limit> _GR_DEVICE void Store(_To to, _T (&items)[_Items], _Limit... limit) {
    if (__how::transposes)
      detail::exchange<1, __how::stripe, __how::in_warps>(this->__rank, &this->__storage[0], items, items);
    detail::store<__how::stripe>(this->__rank, to, items, limit...);
  }
};

template <class _T, int _X, int _Items, bool _TimeSliced = false, int _Y = 1, int _Z = 1, int = 0>
struct BlockExchange : detail::block_collective<detail::cells<_T, _X * _Y * _Z * _Items>, _X * _Y * _Z> {
  static_assert(!_TimeSliced, "time slicing is not modelled");
  using BlockExchange::block_collective::block_collective;

#define _GR_EXCHANGE(name, from, to, in_warps)                                               \
  _GR_DEVICE void name(_T (&items)[_Items], _T (&results)[_Items]) {                         \
    detail::exchange<from, to, in_warps>(this->__rank, &this->__storage[0], items, results); \
  }                                                                                          \
  _GR_DEVICE void name(_T (&items)[_Items]) { name(items, items); }
  _GR_EXCHANGE(StripedToBlocked, _X * _Y * _Z, 1, false)
  _GR_EXCHANGE(BlockedToStriped, 1, _X * _Y * _Z, false)
  _GR_EXCHANGE(WarpStripedToBlocked, warpSize, 1, true)
  _GR_EXCHANGE(BlockedToWarpStriped, 1, warpSize, true)
};

}  // namespace cub
