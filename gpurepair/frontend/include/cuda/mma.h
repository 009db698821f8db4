/* Warp matrix functions. Their accesses are modelled, and the values in a fragment are not. */
#ifndef GPUREPAIR_MMA_H
#define GPUREPAIR_MMA_H

#include <cuda_bf16.h>

__GPUREPAIR_DECLARE(unsigned, function_wmma_layout, (int use, int rows, int columns, int element_size));

namespace nvcuda {
namespace wmma {

struct matrix_a { static constexpr int __id = 0; };
struct matrix_b { static constexpr int __id = 2; };
struct accumulator { static constexpr int __id = 4; };
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };
namespace precision { struct tf32; }

template <class _Use, int _M, int _N, int _K, class _T, class _Layout = void> struct fragment {
  typedef __gpurepair::either<__is_same(_T, precision::tf32), float, _T> element_type, storage_element_type;
  static constexpr int __rows = __is_same(_Use, matrix_b) ? _K : _M, __columns = __is_same(_Use, matrix_a) ? _K : _N;
  enum {
    num_elements = __is_same(_T, __half) && !__is_same(_Use, accumulator) ? 16 : __rows * __columns / 32,
    num_storage_elements = num_elements
  };
  element_type x[num_elements];
};

/* The whole warp must make each call, as it must reach a barrier. This one orders no memory. */
_GR_DEVICE void __meet() { __gpurepair_barrier(__GPUREPAIR_WARP, 0, __gpurepair::all_lanes); }

/* Which lane handles which element is not specified. So each takes one 32nd of the tile, and nothing is known of which,
 * except that fragments of one type share it out alike. */
template <class _Use, int _Rows, int _Columns, class _T>
_GR_DEVICE void __access(bool writes, const _T *tile, unsigned stride, bool by_columns) {
  __meet();
  __gpurepair_assumption("the lanes of a warp give wmma the same address and stride");
  constexpr unsigned length = _Rows * _Columns / 32;
  unsigned turn = __gpurepair_function_wmma_layout(_Use::__id + by_columns, _Rows, _Columns, sizeof(_T)) % 32;
  unsigned piece = (__gpurepair_lane() + turn) % 32, in_line = (by_columns ? _Rows : _Columns) / length;
  const _T *start = tile + (size_t)(piece / in_line) * stride + piece % in_line * length;
  if (writes) __gpurepair_touch_write(start, length * sizeof(_T));
  else __gpurepair_touch_read(start, length * sizeof(_T));
}

template <class _Use, int _M, int _N, int _K, class _T, class _Layout, class _Element>
_GR_DEVICE void load_matrix_sync(fragment<_Use, _M, _N, _K, _T, _Layout> &to, const _Element *from, unsigned stride,
                                 layout_t layout = __is_same(_Layout, col_major) ? mem_col_major : mem_row_major) {
  typedef fragment<_Use, _M, _N, _K, _T, _Layout> shape;
  __access<_Use, shape::__rows, shape::__columns>(false, from, stride, layout == mem_col_major);
  __gpurepair_touch_write(&to, sizeof to);
}

template <int _M, int _N, int _K, class _T>
_GR_DEVICE void store_matrix_sync(_T *to, const fragment<accumulator, _M, _N, _K, _T> &from, unsigned stride,
    layout_t layout) {
  __gpurepair_touch_read(&from, sizeof from);
  __access<accumulator, _M, _N>(true, to, stride, layout == mem_col_major);
}

template <class _Fragment, class _T> _GR_DEVICE void fill_fragment(_Fragment &to, const _T &) {
  __gpurepair_touch_write(&to, sizeof to);
}

template <class _D, class _A, class _B, class _C>
_GR_DEVICE void mma_sync(_D &result, const _A &, const _B &, const _C &, bool saturate = false) {
  __meet();
  __gpurepair_touch_write(&result, sizeof result);
}

_GR_DEVICE float __float_to_tf32(float a) { return __uint_as_float((__float_as_uint(a) + 0x1000) & ~0x1fffu); }

}  // namespace wmma
}  // namespace nvcuda

#endif
