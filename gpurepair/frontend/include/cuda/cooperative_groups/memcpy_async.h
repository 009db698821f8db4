/* A block's copy, of which any thread may make any part, at any time until the block waits. */
#ifndef GPUREPAIR_COOPERATIVE_GROUPS_MEMCPY_ASYNC_H
#define GPUREPAIR_COOPERATIVE_GROUPS_MEMCPY_ASYNC_H

#include <cooperative_groups.h>

namespace cooperative_groups {

namespace __detail {
__attribute__((nodebug)) constexpr int copy_event = 1;
}

template <class _Group, class _T, class _Size>
_GR_DEVICE void memcpy_async(const _Group &, _T *to, const _T *from, const _Size &bytes) {
  if constexpr (__is_same(_Group, thread_block)) __gpurepair_copy_group(to, from, bytes, __detail::copy_event);
  else __gpurepair_unsupported("memcpy_async by a group that is not a block");
}

template <class _Group, class _T, class _To, class _From>
_GR_DEVICE void memcpy_async(const _Group &group, _T *to, const _To &room, const _T *from, const _From &count) {
  memcpy_async(group, to, from, sizeof(_T) * min((size_t)room, (size_t)count));
}

template <unsigned _Pending, class _Group> _GR_DEVICE void wait_prior(const _Group &group) {
  if (_Pending) __gpurepair_unsupported("cooperative_groups::wait_prior");
  __gpurepair_wait_event(__detail::copy_event);
  group.sync();
}

template <class _Group> _GR_DEVICE void wait(const _Group &group) { wait_prior<0>(group); }

}  // namespace cooperative_groups

#endif
