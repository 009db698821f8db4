/* Reductions and scans of tiles and coalesced groups. */
#ifndef GPUREPAIR_COOPERATIVE_GROUPS_REDUCE_H
#define GPUREPAIR_COOPERATIVE_GROUPS_REDUCE_H

#include <cooperative_groups.h>

namespace cooperative_groups {

using __gpurepair::bit_and;
using __gpurepair::bit_or;
using __gpurepair::bit_xor;
using __gpurepair::plus;
template <class _T> using less = __gpurepair::minimum<_T>;
template <class _T> using greater = __gpurepair::maximum<_T>;

template <class _Group, class _T, class _Op = plus<_T>>
_GR_DEVICE _T inclusive_scan(const _Group &group, _T value, _Op op = {}) {
  auto below = [&](_T own, int distance) __attribute__((nodebug)) { return group.shfl_up(own, distance); };
  return __detail::scan_up<warpSize>(group.thread_rank(), value, op, below);
}

template <class _Group, class _T, class _Op = plus<_T>>
_GR_DEVICE _T exclusive_scan(const _Group &group, _T value, _Op op = {}) {
  _T before = group.shfl_up(inclusive_scan(group, value, op), 1);
  return group.thread_rank() == 0 ? _T{} : before;
}

template <class _Group, class _T, class _Op> _GR_DEVICE _T reduce(const _Group &group, _T value, _Op op) {
#define _GR_REDUCE_AS(Op, of_signed, of_unsigned, of_float)                                 \
  if constexpr (__is_same(_Op, Op<_T>) && __is_arithmetic(_T)) {                            \
    if constexpr (__is_floating_point(_T))                                                  \
      return __gpurepair_collective_reduce_##of_float(__GPUREPAIR_WARP, mask, value);       \
    else if constexpr (__is_signed(_T))                                                     \
      return __gpurepair_collective_reduce_##of_signed(__GPUREPAIR_WARP, mask, value);      \
    else return __gpurepair_collective_reduce_##of_unsigned(__GPUREPAIR_WARP, mask, value); \
  } else
  __detail::lanes mask = group.__lanes();
  _GR_REDUCE_AS(plus, add, add, fadd)
  _GR_REDUCE_AS(less, smin, umin, fmin)
  _GR_REDUCE_AS(greater, smax, umax, fmax)
  return group.shfl(inclusive_scan(group, value, op), group.size() - 1);
}

/* A tile of several warps exchanges through memory of the library's own. All its threads must make the call,
 * and the IL can check that only of a block or a warp. */
template <unsigned _Size, class _Parent, class _T, class _Op>
_GR_DEVICE __gpurepair::only_if<(_Size > warpSize), _T> reduce(const thread_block_tile<_Size, _Parent> &, _T, _Op) {
  __gpurepair_assumption("if a tile is less than its block, all its warps or none make each call of reduce()");
  if (blockDim.x * blockDim.y * blockDim.z == _Size) __gpurepair_barrier(__GPUREPAIR_BLOCK, 0, __gpurepair::all_lanes);
  else __gpurepair_barrier(__GPUREPAIR_WARP, 0, __gpurepair::all_lanes);
  return __gpurepair::any_value<_T>("a reduction over several warps");
}

}  // namespace cooperative_groups

#endif
