/* Thrust's containers, from which launches take their arguments' types, and what kernels use of it. Calls of its
 * algorithms are cut out, so the kernels that those launch are not checked. */
#ifndef GPUREPAIR_THRUST_H
#define GPUREPAIR_THRUST_H

#include <cuda/functional>

#include <tuple>
#include <vector>

namespace thrust {

using __gpurepair::maximum;
using __gpurepair::minimum;
using __gpurepair::plus;
using std::get;
using std::make_pair;
using std::make_tuple;
using std::pair;
using std::tuple;

template <class _T> _GR_BOTH void swap(_T &a, _T &b) {
  _T old = a;
  a = b;
  b = old;
}

template <class _T> struct device_ptr {
  _T *__pointer;
  _GR_BOTH explicit device_ptr(_T *pointer = nullptr) : __pointer(pointer) {}
  _GR_BOTH _T *get() const { return __pointer; }
  _GR_BOTH _T &operator*() const { return *__pointer; }
  _GR_BOTH _T &operator[](ptrdiff_t index) const { return __pointer[index]; }
  _GR_BOTH device_ptr operator+(ptrdiff_t count) const { return device_ptr(__pointer + count); }
};

template <class _T> _GR_BOTH device_ptr<_T> device_pointer_cast(_T *pointer) { return device_ptr<_T>(pointer); }
template <class _T> _GR_BOTH _T *raw_pointer_cast(device_ptr<_T> pointer) { return pointer.get(); }
template <class _T> _GR_BOTH _T *raw_pointer_cast(_T *pointer) { return pointer; }

template <class _T> struct host_vector : std::vector<_T> {
  template <class... _Args> host_vector(const _Args &...) {}
};

template <class _T> struct device_vector : std::vector<_T> {
  template <class... _Args> device_vector(const _Args &...) {}
  device_ptr<_T> data() { return device_ptr<_T>(); }
  device_ptr<const _T> data() const { return device_ptr<const _T>(); }
};

}  // namespace thrust

#endif
