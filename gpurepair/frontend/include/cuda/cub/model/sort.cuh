/* A block's radix sort, as a stable sort by counting. */
namespace cub {

template <class _Key, int _X, int _Items, class _Value = NullType, int = 4, bool = true,
          BlockScanAlgorithm = BLOCK_SCAN_WARP_SCANS, int = 0, int _Y = 1, int _Z = 1>
class BlockRadixSort
    : public detail::block_collective<detail::cells<KeyValuePair<_Key, _Value>, _X * _Y * _Z * _Items>, _X * _Y * _Z> {
  static constexpr int __count = _X * _Y * _Z * _Items;

  static _GR_DEVICE _Key __digits(_Key key, int first_bit, int end_bit) {
    if (end_bit - first_bit == 8 * sizeof(_Key)) return key;
    if constexpr (__is_unsigned(_Key)) return key >> first_bit & ((_Key(1) << (end_bit - first_bit)) - 1);
    __gpurepair_unsupported("a radix sort by some bits of a signed key");
    return key;
  }

  /* Each thread looks for the items that belong at its own places, so that no write depends on the keys. */
  template <bool _Descending, int _Stripe>
  _GR_DEVICE void __sort(_Key *keys, _Value *values, int first_bit, int end_bit) {
    for (int item = 0; item < _Items; ++item) {
      this->__storage[this->__rank * _Items + item].key = keys[item];
      if (values) this->__storage[this->__rank * _Items + item].value = values[item];
    }
    __syncthreads();
    for (int source = 0; source < __count; ++source) {
      _Key key = this->__storage[source].key, own = __digits(key, first_bit, end_bit);
      int before = 0;
      for (int index = this->__rank; index < __count; index += _X * _Y * _Z) {
        _Key other = __digits(this->__storage[index].key, first_bit, end_bit);
        before += (_Descending ? own < other : other < own) | ((other == own) & (index < source));
      }
      before = __gpurepair_collective_reduce_add(__GPUREPAIR_BLOCK, __GPUREPAIR_ALL_LANES, before);
      for (int item = 0; item < _Items; ++item)
        if (before == detail::place<_Stripe, _Items>(this->__rank, item)) {
          keys[item] = key;
          if (values) values[item] = this->__storage[source].value;
        }
    }
  }

 public:
  using BlockRadixSort::block_collective::block_collective;

#define _GR_SORT(name, descending, stripe)                                                        \
  _GR_DEVICE void name(_Key (&keys)[_Items], int first_bit = 0, int end_bit = 8 * sizeof(_Key)) { \
    __sort<descending, stripe>(keys, nullptr, first_bit, end_bit);                                \
  }                                                                                               \
  _GR_DEVICE void name(_Key (&keys)[_Items], _Value (&values)[_Items], int first_bit = 0,         \
      int end_bit = 8 * sizeof(_Key)) {                                                           \
    __sort<descending, stripe>(keys, values, first_bit, end_bit);                                 \
  }
  _GR_SORT(Sort, false, 1)
  _GR_SORT(SortDescending, true, 1)
  _GR_SORT(SortBlockedToStriped, false, _X * _Y * _Z)
  _GR_SORT(SortDescendingBlockedToStriped, true, _X * _Y * _Z)
};

}  // namespace cub
