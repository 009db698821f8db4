/* What describes a tensor: its sizes, options and accessors. */
namespace c10 {

using std::make_optional;
using std::nullopt;
using std::nullopt_t;
using std::optional;
using std::string_view;

template <class _T> struct ArrayRef {
  const _T *Data = nullptr;
  size_t Length = 0;
  ArrayRef() = default;
  ArrayRef(const _T &one) : Data(&one), Length(1) {}
  ArrayRef(const _T *data, size_t length) : Data(data), Length(length) {}
  ArrayRef(const std::initializer_list<_T> &list) : Data(list.begin()), Length(list.size()) {}
  ArrayRef(const std::vector<_T> &vector) : Data(vector.data()), Length(vector.size()) {}
  template <size_t _N> ArrayRef(const std::array<_T, _N> &array) : Data(array.data()), Length(_N) {}
  template <size_t _N> ArrayRef(const _T (&array)[_N]) : Data(array), Length(_N) {}
  size_t size() const { return Length; }
  bool empty() const { return !Length; }
  const _T *data() const { return Data; }
  const _T *begin() const { return Data; }
  const _T *end() const { return Data + Length; }
  const _T &operator[](size_t index) const { return Data[index]; }
  const _T &at(size_t index) const { return Data[index]; }
  const _T &front() const { return Data[0]; }
  const _T &back() const { return Data[Length - 1]; }
  ArrayRef slice(size_t start, size_t length) const { return {Data + start, length}; }
  ArrayRef slice(size_t start) const { return {Data + start, Length - start}; }
  std::vector<_T> vec() const { return {begin(), end()}; }
  bool equals(ArrayRef) const;
  friend bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }
  friend bool operator!=(ArrayRef a, ArrayRef b) { return !a.equals(b); }
  friend std::ostream &operator<<(std::ostream &stream, ArrayRef) { return stream; }
};
using IntArrayRef = ArrayRef<int64_t>;
template <class _T, unsigned = 0> using SmallVector = std::vector<_T>;

struct Scalar {
  Scalar(double = 0);
  double toDouble() const;
  float toFloat() const;
  int toInt() const;
  int64_t toLong() const;
  bool toBool() const;
  template <class _T> _T to() const;
};

using DeviceIndex = int8_t;
enum class DeviceType : int8_t { CPU, CUDA, Meta = 14, PrivateUse1 = 20, COMPILE_TIME_MAX_DEVICE_TYPES };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA, kMeta = DeviceType::Meta;
struct Device {
  Device(DeviceType, DeviceIndex = -1);
  Device(const std::string &);
  DeviceIndex index() const;
  DeviceType type() const;
  std::string str() const;
  bool is_cuda() const, is_cpu() const, is_meta() const, has_index() const, operator==(const Device &) const,
      operator!=(const Device &) const;
};
std::string DeviceTypeName(DeviceType, bool = false);
std::ostream &operator<<(std::ostream &, const Device &);

enum class Layout : int8_t { Strided, Sparse };
constexpr Layout kStrided = Layout::Strided, kSparse = Layout::Sparse;
enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

struct TensorOptions {
  TensorOptions(), TensorOptions(ScalarType), TensorOptions(Device), TensorOptions(DeviceType), TensorOptions(Layout),
      TensorOptions(MemoryFormat);
  ScalarType dtype() const;
  Device device() const;
  TensorOptions dtype(optional<ScalarType>) const, device(Device) const, device(const char *) const,
      device(DeviceType, int) const, layout(Layout) const, requires_grad(bool) const, pinned_memory(bool) const,
      memory_format(optional<MemoryFormat>) const;
  template <class _T> TensorOptions dtype() const;
};
TensorOptions dtype(ScalarType), device(Device), requires_grad(bool = true);
template <class _T> TensorOptions dtype();
std::ostream &operator<<(std::ostream &, const TensorOptions &);

}  // namespace c10

namespace at {

template <class _T> struct DefaultPtrTraits { typedef _T *PtrType; };
template <class _T> struct RestrictPtrTraits { typedef _T *__restrict__ PtrType; };

template <class _T, size_t _Rank, template <class> class _Traits = DefaultPtrTraits, class _Index = int64_t>
struct TensorAccessor {
  _T *data_;
  const _Index *sizes_, *strides_;
  _GR_BOTH _Index size(_Index axis) const { return sizes_[axis]; }
  _GR_BOTH _Index stride(_Index axis) const { return strides_[axis]; }
  _GR_BOTH _T *data() const { return data_; }
  _GR_BOTH decltype(auto) operator[](_Index index) const {
    if constexpr (_Rank == 1) return data_[strides_[0] * index];
    else return TensorAccessor<_T, _Rank - 1, _Traits, _Index>{data_ + strides_[0] * index, sizes_ + 1, strides_ + 1};
  }
};

template <class _T, size_t _Rank, template <class> class _Traits = DefaultPtrTraits, class _Index = int64_t>
struct GenericPackedTensorAccessor {
  _T *data_;
  _Index sizes_[_Rank], strides_[_Rank];
  template <class _Source>
  GenericPackedTensorAccessor(_T *data, const _Source *sizes, const _Source *strides) : data_(data) {
    for (size_t axis = 0; axis < _Rank; axis++) sizes_[axis] = sizes[axis], strides_[axis] = strides[axis];
  }
  _GR_BOTH _Index size(_Index axis) const { return sizes_[axis]; }
  _GR_BOTH _Index stride(_Index axis) const { return strides_[axis]; }
  _GR_BOTH _T *data() const { return data_; }
  _GR_BOTH decltype(auto) operator[](_Index index) const {
    return TensorAccessor<_T, _Rank, _Traits, _Index>{data_, sizes_, strides_}[index];
  }
};

#define _GR_ACCESSOR_OF(name, Index)                                                   \
  template <class _T, size_t _Rank, template <class> class _Traits = DefaultPtrTraits> \
  using name = GenericPackedTensorAccessor<_T, _Rank, _Traits, Index>;
_GR_ACCESSOR_OF(PackedTensorAccessor32, int32_t)
_GR_ACCESSOR_OF(PackedTensorAccessor64, int64_t)
template <class _T, size_t _Rank, template <class> class _Traits = DefaultPtrTraits, class _Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<_T, _Rank, _Traits, _Index>;

struct DeprecatedTypeProperties {
  bool is_cuda() const;
  ScalarType scalarType() const;
  operator ScalarType() const;
  operator TensorOptions() const;
};

/* Like PyTorch's, it is one pointer, so a copy is the same tensor. */
struct TensorBase {
  void *impl_ = nullptr;
  int64_t size(int64_t axis) const, stride(int64_t axis) const, numel() const, dim() const, ndimension() const,
      element_size() const, storage_offset() const;
  size_t nbytes() const, itemsize() const;
  IntArrayRef sizes() const, strides() const;
  bool is_contiguous(MemoryFormat = MemoryFormat::Contiguous) const, defined() const, is_cuda() const, is_cpu() const,
      is_meta() const, is_sparse() const, is_floating_point() const, is_complex() const, requires_grad() const,
      is_non_overlapping_and_dense() const, is_same(const TensorBase &) const;
  ScalarType scalar_type() const, dtype() const;
  TensorOptions options() const;
  Device device() const;
  DeviceIndex get_device() const;
  Layout layout() const;
  MemoryFormat suggest_memory_format() const;
  DeprecatedTypeProperties &type() const;
  std::string toString() const;

  void *data_ptr() const, *mutable_data_ptr() const;
  const void *const_data_ptr() const;
  template <class _T> _T *data_ptr() const;
  template <class _T> _T *mutable_data_ptr() const;
  template <class _T> const _T *const_data_ptr() const;
  template <class _T> _T *data() const { return data_ptr<_T>(); }

  template <class _T, size_t _Rank> TensorAccessor<_T, _Rank> accessor() const {
    return {data_ptr<_T>(), sizes().data(), strides().data()};
  }
#define _GR_PACKED(name, Index, ...)                                                              \
  template <class _T, size_t _Rank, template <class> class _Traits = DefaultPtrTraits __VA_ARGS__> \
  GenericPackedTensorAccessor<_T, _Rank, _Traits, Index> name() const {                           \
    TORCH_CHECK(dim() == _Rank);                                                                  \
    return {data_ptr<_T>(), sizes().data(), strides().data()};                                    \
  }
  _GR_PACKED(packed_accessor32, int32_t)
  _GR_PACKED(packed_accessor64, int64_t)
  _GR_PACKED(packed_accessor, _Index, , class _Index = int64_t)
  _GR_PACKED(generic_packed_accessor, _Index, , class _Index = int64_t)
};

}  // namespace at
