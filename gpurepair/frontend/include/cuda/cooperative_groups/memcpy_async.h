/* A group's copy, of which any thread may make any part, at any time until the group waits. */
#ifndef GPUREPAIR_COOPERATIVE_GROUPS_MEMCPY_ASYNC_H
#define GPUREPAIR_COOPERATIVE_GROUPS_MEMCPY_ASYNC_H

#include <cooperative_groups.h>

__GPUREPAIR_DECLARE(unsigned, function_copy_layout, (size_t bytes));

namespace cooperative_groups {

namespace __detail {
__attribute__((nodebug)) constexpr int copy_event = 1;
}

template <class _Group, class _T, class _Size>
_GR_DEVICE void memcpy_async(const _Group &group, _T *to, const _T *from, const _Size &size) {
  size_t bytes = size;
  if constexpr (__is_same(_Group, thread_block)) {
    __gpurepair_copy_group(to, from, bytes, __detail::copy_event);
  } else {
    /* Each thread takes one piece, and nothing is known of which. */
    size_t length = (bytes + group.size() - 1) / group.size();
    size_t start =
        (group.thread_rank() + __gpurepair_function_copy_layout(bytes) % group.size()) % group.size() * length;
    if (start < bytes)
      __gpurepair_copy_async((char *)to + start, (const char *)from + start, min(length, bytes - start));
    __gpurepair_commit();
  }
}

template <class _Group, class _T, class _To, class _From>
_GR_DEVICE void memcpy_async(const _Group &group, _T *to, const _To &room, const _T *from, const _From &count) {
  memcpy_async(group, to, from, sizeof(_T) * min((size_t)room, (size_t)count));
}

template <unsigned _Pending, class _Group> _GR_DEVICE void wait_prior(const _Group &group) {
  if constexpr (!__is_same(_Group, thread_block)) __gpurepair_wait(_Pending);
  else if (_Pending) __gpurepair_unsupported("a block's wait for only some of its copies");
  else __gpurepair_wait_event(__detail::copy_event);
  group.sync();
}

template <class _Group> _GR_DEVICE void wait(const _Group &group) { wait_prior<0>(group); }

}  // namespace cooperative_groups

#endif
