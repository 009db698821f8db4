/* Cooperative groups. A group's sync is a barrier of the IL; its other collectives order no memory. */
#ifndef GPUREPAIR_COOPERATIVE_GROUPS_H
#define GPUREPAIR_COOPERATIVE_GROUPS_H
#define _COOPERATIVE_GROUPS_H_

#include "detail/collectives.h"

namespace cooperative_groups {

namespace __detail {
using namespace __gpurepair;

_GR_DEVICE unsigned long long block_rank() {
  return ((unsigned long long)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}
_GR_DEVICE unsigned long long block_count() { return (unsigned long long)gridDim.x * gridDim.y * gridDim.z; }
_GR_DEVICE unsigned count_below(lanes mask, unsigned lane) {
  return __builtin_popcountg(mask & ((lanes(1) << lane) - 1));
}

/* The lane of the member of `mask` that has this rank. */
template <unsigned _Step = warpSize / 2> _GR_DEVICE unsigned lane_of(lanes mask, unsigned rank, unsigned lane = 0) {
  if constexpr (_Step == 0) return lane;
  else return lane_of<_Step / 2>(mask, rank, lane + _Step * (count_below(mask, lane + _Step) <= rank));
}

_GR_DEVICE void sync_tile(unsigned size) {
  if (size > warpSize) __gpurepair_unsupported("the barrier of a tile of several warps");
  else __syncwarp(tile_mask(size));
}
}  // namespace __detail

/* Any group. Its kind is a constant again once every call is inlined. */
class thread_group {
 public:
  enum __kind_t { __grid, __block, __tile, __coalesced };
  __kind_t __kind;
  unsigned __tile_size;
  __gpurepair::lanes __mask;

  _GR_DEVICE thread_group(__kind_t kind, unsigned tile_size = 0, __gpurepair::lanes mask = 0)
      : __kind(kind), __tile_size(tile_size), __mask(mask) {}

  _GR_DEVICE void sync() const {
    if (__kind == __block) __syncthreads();
    else if (__kind == __grid) __gpurepair_barrier(__GPUREPAIR_GRID, __GPUREPAIR_ALL_SPACES, __GPUREPAIR_ALL_LANES);
    else if (__kind == __tile) __detail::sync_tile(__tile_size);
    else __syncwarp(__mask);
  }
  _GR_DEVICE unsigned long long thread_rank() const {
    if (__kind == __block) return __detail::rank_in_block();
    if (__kind == __grid) return __detail::block_rank() * __detail::block_size() + __detail::rank_in_block();
    return __kind == __tile ? __detail::rank_in_block() % __tile_size : __detail::count_below(__mask,
        __gpurepair_lane());
  }
  _GR_DEVICE unsigned long long num_threads() const {
    if (__kind == __block) return __detail::block_size();
    if (__kind == __grid) return __detail::block_count() * __detail::block_size();
    return __kind == __tile ? __tile_size : __builtin_popcountg(__mask);
  }
  _GR_DEVICE unsigned long long size() const { return num_threads(); }
};

#define _GR_SPLIT_BARRIER                                           \
  struct arrival_token {};                                          \
  _GR_UNSUPPORTED(arrival_token, barrier_arrive, "a split barrier") \
  _GR_UNSUPPORTED(void, barrier_wait, "a split barrier")

class thread_block : public thread_group {
 public:
  _GR_DEVICE thread_block() : thread_group(__block) {}
  static _GR_DEVICE void sync() { __syncthreads(); }
  static _GR_DEVICE unsigned thread_rank() { return __detail::rank_in_block(); }
  static _GR_DEVICE unsigned num_threads() { return __detail::block_size(); }
  static _GR_DEVICE unsigned size() { return num_threads(); }
  static _GR_DEVICE dim3 group_index() { return blockIdx; }
  static _GR_DEVICE dim3 thread_index() { return threadIdx; }
  static _GR_DEVICE dim3 dim_threads() { return blockDim; }
  static _GR_DEVICE dim3 group_dim() { return blockDim; }
  _GR_SPLIT_BARRIER
};

class grid_group : public thread_group {
 public:
  _GR_DEVICE grid_group() : thread_group(__grid) {}
  static _GR_DEVICE bool is_valid() { return true; }
  static _GR_DEVICE void sync() {
    __gpurepair_barrier(__GPUREPAIR_GRID, __GPUREPAIR_ALL_SPACES, __GPUREPAIR_ALL_LANES);
  }
  static _GR_DEVICE unsigned long long thread_rank() {
    return block_rank() * __detail::block_size() + __detail::rank_in_block();
  }
  static _GR_DEVICE unsigned long long num_threads() { return num_blocks() * __detail::block_size(); }
  static _GR_DEVICE unsigned long long size() { return num_threads(); }
  static _GR_DEVICE unsigned long long block_rank() { return __detail::block_rank(); }
  static _GR_DEVICE unsigned long long num_blocks() { return __detail::block_count(); }
  static _GR_DEVICE dim3 block_index() { return blockIdx; }
  static _GR_DEVICE dim3 dim_blocks() { return gridDim; }
  static _GR_DEVICE dim3 group_dim() { return gridDim; }
  _GR_SPLIT_BARRIER
};

struct cluster_group {
  _GR_CLUSTER(void, sync) _GR_CLUSTER(unsigned, thread_rank) _GR_CLUSTER(unsigned, block_rank)
  _GR_CLUSTER(unsigned, num_threads) _GR_CLUSTER(unsigned, num_blocks) _GR_CLUSTER(unsigned, size)
  _GR_CLUSTER(dim3, dim_blocks) _GR_CLUSTER(dim3, dim_threads) _GR_CLUSTER(dim3, block_index)
  template <class _T> _GR_DEVICE _T *map_shared_rank(_T *address, int) { return sync(), address; }
  _GR_SPLIT_BARRIER
};
_GR_CLUSTER(cluster_group, this_cluster)

template <unsigned _Size, class _Parent = void> class thread_block_tile;

template <unsigned _Size> class thread_block_tile<_Size, void> : public thread_group {
  unsigned __meta_rank, __meta_size;

  template <__detail::shuffle_mode _Mode, class _T> static _GR_DEVICE _T __shuffle(_T value, int lane) {
    return __detail::shuffle<_Mode>(__lanes(), value, lane, _Size);
  }
  static _GR_DEVICE __detail::lanes __by_rank(__detail::lanes bits) {
    return (bits & __lanes()) >> __gpurepair_lane() / _Size * _Size;
  }

 public:
  _GR_DEVICE thread_block_tile(unsigned parent_rank, unsigned parent_size)
      : thread_group(__tile, _Size), __meta_rank(parent_rank / _Size), __meta_size((parent_size + _Size - 1) / _Size) {}
  static _GR_DEVICE __detail::lanes __lanes() {
    if (_Size > warpSize) __gpurepair_unsupported("a collective of a tile of several warps");
    return __detail::tile_mask(_Size);
  }

  static _GR_DEVICE void sync() { __detail::sync_tile(_Size); }
  static _GR_DEVICE unsigned thread_rank() { return __detail::rank_in_block() % _Size; }
  static _GR_DEVICE constexpr unsigned num_threads() { return _Size; }
  static _GR_DEVICE constexpr unsigned size() { return _Size; }
  _GR_DEVICE unsigned meta_group_rank() const { return __meta_rank; }
  _GR_DEVICE unsigned meta_group_size() const { return __meta_size; }

#define _GR_TILE_SHUFFLE(name, mode) \
  template <class _T>                \
  static _GR_DEVICE _T name(_T value, int lane) { return __shuffle<__detail::shuffle_mode::mode>(value, lane); }
  _GR_TILE_SHUFFLE(shfl, index) _GR_TILE_SHUFFLE(shfl_up, up) _GR_TILE_SHUFFLE(shfl_down, down)
  _GR_TILE_SHUFFLE(shfl_xor, butterfly)
  static _GR_DEVICE int any(int predicate) { return __any_sync(__lanes(), predicate); }
  static _GR_DEVICE int all(int predicate) { return __all_sync(__lanes(), predicate); }
  static _GR_DEVICE __detail::lanes ballot(int predicate) { return __by_rank(__ballot_sync(__lanes(), predicate)); }
  template <class _T> static _GR_DEVICE __detail::lanes match_any(_T value) {
    return __by_rank(__match_any_sync(__lanes(), value));
  }
  template <class _T> static _GR_DEVICE __detail::lanes match_all(_T value, int &equal) {
    return __by_rank(__match_all_sync(__lanes(), value, &equal));
  }
};

template <unsigned _Size, class _Parent> class thread_block_tile : public thread_block_tile<_Size, void> {
 public:
  _GR_DEVICE thread_block_tile(unsigned rank, unsigned size) : thread_block_tile<_Size, void>(rank, size) {}
};

class coalesced_group : public thread_group {
  unsigned __meta_rank, __meta_size;

 public:
  _GR_DEVICE coalesced_group(__detail::lanes mask, unsigned meta_rank = 0, unsigned meta_size = 1)
      : thread_group(__coalesced, 0, mask), __meta_rank(meta_rank), __meta_size(meta_size) {}
  _GR_DEVICE __detail::lanes __lanes() const { return __mask; }

  _GR_DEVICE void sync() const { __syncwarp(__mask); }
  _GR_DEVICE unsigned thread_rank() const { return __detail::count_below(__mask, __gpurepair_lane()); }
  _GR_DEVICE unsigned num_threads() const { return __builtin_popcountg(__mask); }
  _GR_DEVICE unsigned size() const { return num_threads(); }
  _GR_DEVICE unsigned meta_group_rank() const { return __meta_rank; }
  _GR_DEVICE unsigned meta_group_size() const { return __meta_size; }

  template <class _T> _GR_DEVICE _T shfl(_T value, unsigned rank) const {
    unsigned lane = rank == 0 ? __builtin_ctzg(__mask) : __detail::lane_of(__mask, rank);
    return __detail::shuffle<__detail::shuffle_mode::index>(__mask, value, lane, warpSize);
  }
  template <class _T> _GR_DEVICE _T shfl_up(_T value, unsigned distance) const {
    return shfl(value, thread_rank() - distance * (thread_rank() >= distance));
  }
  template <class _T> _GR_DEVICE _T shfl_down(_T value, unsigned distance) const {
    return shfl(value, thread_rank() + distance * (thread_rank() + distance < size()));
  }
  _GR_DEVICE int any(int predicate) const { return __any_sync(__mask, predicate); }
  _GR_DEVICE int all(int predicate) const { return __all_sync(__mask, predicate); }
  _GR_DEVICE __detail::lanes ballot(int predicate) const {
    return __gpurepair_collective_reduce_or(__GPUREPAIR_WARP, __mask, __detail::lanes(predicate != 0) << thread_rank());
  }
};

template <unsigned _MaxBlockSize = 1024> struct block_tile_memory {};

_GR_DEVICE thread_block this_thread_block() { return {}; }
template <unsigned _Size> _GR_DEVICE thread_block this_thread_block(block_tile_memory<_Size> &) { return {}; }
_GR_DEVICE grid_group this_grid() { return {}; }
_GR_DEVICE coalesced_group coalesced_threads() { return __activemask(); }
_GR_BUILTIN thread_block_tile<1> this_thread() { return {0, 1}; }

template <unsigned _Size, class _Parent>
_GR_DEVICE thread_block_tile<_Size, _Parent> tiled_partition(const _Parent &parent) {
  return {(unsigned)parent.thread_rank(), (unsigned)parent.size()};
}
_GR_DEVICE thread_group tiled_partition(const thread_group &parent, unsigned size) {
  if (parent.__kind == thread_group::__coalesced) __gpurepair_unsupported("a tile of a coalesced group");
  return {thread_group::__tile, size};
}
template <class _Group, class _Label> _GR_DEVICE coalesced_group labeled_partition(const _Group &group, _Label label) {
  __detail::lanes mask = __match_any_sync(group.__lanes(), label);
  unsigned first = __builtin_ctzg(mask);
  __detail::lanes leaders = __ballot_sync(group.__lanes(), __gpurepair_lane() == first);
  return {mask, __detail::count_below(leaders, first), (unsigned)__builtin_popcountg(leaders)};
}
template <class _Group> _GR_DEVICE coalesced_group binary_partition(const _Group &group, bool predicate) {
  __detail::lanes chosen = __ballot_sync(group.__lanes(), predicate), others = group.__lanes() ^ chosen;
  bool split = (chosen != 0) & (others != 0);
  return {predicate ? chosen : others, unsigned(predicate & split), 1u + split};
}

template <class _Group> _GR_DEVICE void sync(const _Group &group) { group.sync(); }
template <class _Group> _GR_DEVICE void synchronize(const _Group &group) { group.sync(); }
template <class _Group> _GR_DEVICE auto thread_rank(const _Group &group) { return group.thread_rank(); }
template <class _Group> _GR_DEVICE auto group_size(const _Group &group) { return group.size(); }

_GR_UNSUPPORTED(void, invoke_one, "cooperative_groups::invoke_one")

}  // namespace cooperative_groups

#endif
