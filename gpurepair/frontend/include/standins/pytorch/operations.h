/* Tensors' operations. Those that settle a shape have their own parameters, and the rest take whatever they are given. */
namespace __gpurepair {
struct operand {
  const void *value = nullptr;
  operand() = default;
  template <class _T> operand(const _T &one) : value(&one) {}
  template <class... _Ts> operand(const _Ts &...);
};
}  // namespace __gpurepair

#define _GR_OPERAND ::__gpurepair::operand = {}
#define _GR_OPERANDS _GR_OPERAND, _GR_OPERAND, _GR_OPERAND, _GR_OPERAND, _GR_OPERAND

/* Each is a method and a function, and has a form that works in place. */
#define _GR_TORCH_OPERATIONS(F) \
  F(abs) F(acos) F(add) F(addcdiv) F(addcmul) F(addmm) F(addmv) F(all) F(amax) F(amin) F(any) F(argmax) F(argmin) \
  F(argsort) F(argwhere) F(as_strided) F(asin) F(atan) F(atan2) F(baddbmm) F(bernoulli) F(bincount) F(bitwise_and) \
  F(bitwise_not) F(bitwise_or) F(bitwise_xor) F(bmm) F(broadcast_to) F(bucketize) F(cdist) F(ceil) F(clamp) \
  F(clamp_max) F(clamp_min) F(clip) F(copy) F(cos) F(count_nonzero) F(cross) F(cumprod) F(cumsum) F(detach) F(diag) \
  F(diagonal) F(diff) F(div) F(dot) F(eq) F(exp) F(exp2) F(expand) F(expand_as) F(expm1) F(exponential) F(fill) \
  F(flatten) F(flip) F(floor) F(floor_divide) F(fmod) F(frac) F(gather) F(ge) F(gt) F(histc) F(index) F(index_add) \
  F(index_copy) F(index_fill) F(index_put) F(index_reduce) F(index_select) F(inverse) F(isfinite) F(isinf) F(isnan) \
  F(le) F(lerp) F(log) F(log10) F(log1p) F(log2) F(log_softmax) F(logical_and) F(logical_not) F(logical_or) \
  F(logsumexp) F(lt) F(masked_fill) F(masked_scatter) F(masked_select) F(matmul) F(maximum) F(mean) F(minimum) F(mm) \
  F(movedim) F(mul) F(multinomial) F(mv) F(nan_to_num) F(narrow) F(ne) F(neg) F(nonzero) F(norm) F(normal) F(outer) \
  F(permute) F(pin_memory) F(pow) F(prod) F(put) F(reciprocal) F(relu) F(remainder) F(repeat) F(repeat_interleave) \
  F(reshape_as) F(resize) F(resize_as) F(roll) F(round) F(rsqrt) F(scatter) F(scatter_add) F(scatter_reduce) \
  F(searchsorted) F(select) F(set) F(sigmoid) F(sign) F(sin) F(slice) F(softmax) F(sqrt) F(square) F(squeeze) F(sub) \
  F(sum) F(t) F(take) F(tan) F(tanh) F(tile) F(to) F(toType) F(trace) F(transpose) F(tril) F(triu) F(trunc) \
  F(type_as) F(unflatten) F(unfold) F(uniform) F(unsqueeze) F(var) F(view_as) F(where) F(zero)
#define _GR_TORCH_INFIX(F) F(+) F(-) F(*) F(/) F(%) F(&) F(|) F(<) F(>) F(<=) F(>=) F(==) F(!=)

namespace at {

struct Tensor : TensorBase {
#define _GR_METHOD(name) Tensor name(_GR_OPERANDS) const, &name##_(_GR_OPERANDS) const;
  _GR_TORCH_OPERATIONS(_GR_METHOD)
  Tensor contiguous(MemoryFormat = MemoryFormat::Contiguous) const, clone(optional<MemoryFormat> = {}) const,
      view(IntArrayRef) const, view(ScalarType) const, reshape(IntArrayRef) const, max() const, min() const,
      cpu() const, cuda() const, to(TensorOptions, bool, bool) const, to(Device, ScalarType, bool, bool) const,
      new_empty(IntArrayRef, TensorOptions = {}) const, new_zeros(IntArrayRef, TensorOptions = {}) const,
      new_ones(IntArrayRef, TensorOptions = {}) const, new_full(IntArrayRef, const Scalar &, TensorOptions = {}) const,
      operator[](int64_t) const, operator[](const Tensor &) const, operator-() const, operator~() const;
  Tensor &operator=(const Scalar &) &&, &operator+=(__gpurepair::operand), &operator-=(__gpurepair::operand),
      &operator*=(__gpurepair::operand), &operator/=(__gpurepair::operand);
  std::tuple<Tensor, Tensor> max(int64_t, bool = false) const, min(int64_t, bool = false) const,
      sort(_GR_OPERANDS) const, topk(_GR_OPERANDS) const;
  std::vector<Tensor> split(_GR_OPERANDS) const, chunk(_GR_OPERANDS) const, unbind(_GR_OPERANDS) const;
  bool equal(const Tensor &) const, is_same_size(const Tensor &) const;
  Scalar item() const;
  template <class _T> _T item() const;
};
using TensorList = ArrayRef<Tensor>;
std::ostream &operator<<(std::ostream &, const Tensor &);

#define _GR_FUNCTION(name) \
  Tensor name(const Tensor &, _GR_OPERANDS), &name##_(Tensor &, _GR_OPERANDS), &name##_out(Tensor &, _GR_OPERANDS);
_GR_TORCH_OPERATIONS(_GR_FUNCTION)
#define _GR_INFIX(op) \
  Tensor operator op(const Tensor &, const Tensor &), operator op(const Tensor &, const Scalar &), operator op(const Scalar &, const Tensor &);
_GR_TORCH_INFIX(_GR_INFIX)

#define _GR_FACTORY(name, ...)                                                                \
  Tensor name(IntArrayRef, ##__VA_ARGS__, TensorOptions = {}, optional<MemoryFormat> = {}),   \
      name##_like(const Tensor &, ##__VA_ARGS__, TensorOptions = {}, optional<MemoryFormat> = {});
_GR_FACTORY(empty) _GR_FACTORY(zeros) _GR_FACTORY(ones) _GR_FACTORY(rand) _GR_FACTORY(randn)
_GR_FACTORY(full, const Scalar &)
Tensor arange(_GR_OPERANDS), cat(_GR_OPERANDS), empty_strided(_GR_OPERANDS), eye(_GR_OPERANDS), from_blob(_GR_OPERANDS),
    linspace(_GR_OPERANDS), randint(_GR_OPERANDS), randperm(_GR_OPERANDS), stack(_GR_OPERANDS), tensor(_GR_OPERANDS),
    clone(const Tensor &), reshape(const Tensor &, IntArrayRef), max(const Tensor &), min(const Tensor &),
    max(const Tensor &, const Tensor &), min(const Tensor &, const Tensor &);
std::tuple<Tensor, Tensor> max(const Tensor &, int64_t, bool = false), min(const Tensor &, int64_t, bool = false),
    sort(const Tensor &, _GR_OPERANDS), topk(const Tensor &, _GR_OPERANDS), _unique(const Tensor &, _GR_OPERANDS);
std::tuple<Tensor, Tensor, Tensor> unique_dim(const Tensor &, _GR_OPERANDS), _unique2(const Tensor &, _GR_OPERANDS),
    unique_consecutive(const Tensor &, _GR_OPERANDS);
optional<Device> device_of(const Tensor &);

struct TensorArg {
  const Tensor &tensor;
  TensorArg(const Tensor &tensor, const char *, int) : tensor(tensor) {}
};
using CheckedFrom = const char *;
void checkAllSameGPU(CheckedFrom, ArrayRef<TensorArg>), checkAllSameType(CheckedFrom, ArrayRef<TensorArg>),
    checkAllContiguous(CheckedFrom, ArrayRef<TensorArg>), checkSameGPU(CheckedFrom, const TensorArg &, const TensorArg &);

namespace indexing {
struct Slice { Slice(_GR_OPERANDS); };
constexpr nullopt_t None = nullopt;
constexpr struct EllipsisIndexType {} Ellipsis;
}  // namespace indexing

struct NoGradGuard {};

}  // namespace at

namespace torch {
using namespace at;
using Library = __gpurepair::binder;
}  // namespace torch
