"""The rules that give the layout of a view, and the shape of a new tensor. Each returns None where it has no answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import torch

from gpurepair.ir.launch import Expression
from gpurepair.triton.caught import formula
from gpurepair.triton.host.sizes import Trace, expression_of, plain

_FACTORIES = ("empty", "zeros", "ones", "rand", "randn", "full")
_COPIES = (
    "clone", "contiguous", "to", "type", "type_as", "cuda", "float", "half", "double", "bfloat16", "int", "long",
    "bool", "cumsum", "softmax", "log_softmax", "flip", "tril", "triu", "__deepcopy__",
)  # fmt: skip
_ARITHMETIC = ("rsub", "rdiv", "rpow", "truediv", "floordiv", "rfloordiv", "mod", "invert", "and", "or", "xor")
_REDUCTIONS = ("sum", "mean", "amax", "amin", "logsumexp")
_RESHAPES = ("view", "reshape", "flatten")
_PERMUTATIONS = ("t", "T", "mT", "transpose", "permute", "movedim", "swapaxes", "unsqueeze", "detach", "data")


class Layout(NamedTuple):
    """In elements. Any of the numbers may be a `Size`."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @property
    def numbers(self) -> tuple[int, ...]:
        return (*self.shape, *self.strides, self.offset)


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def require_contiguous(layout: Layout, record: Callable[[Expression], None]) -> None:
    for size, stride, dense in zip(layout.shape, layout.strides, dense_strides(layout.shape), strict=True):
        left, right = map(expression_of, (stride, dense) if plain(stride) == plain(dense) else (size, plain(size)))
        if left != right:
            record(formula("==", left, right))


def _sizes_in(args: Sequence[Any], keywords: dict[str, Any]) -> list[int] | None:
    sizes = keywords.get("size", keywords.get("shape", args[0] if args and isinstance(args[0], Sequence) else args))
    return list(sizes) if all(isinstance(each, int) for each in sizes) else None


def new_shape(
    name: str, args: Sequence[Any], keywords: dict[str, Any], operands: Sequence[Callable[[], Layout]]
) -> Sequence[int] | None:
    if name.removeprefix("new_") in _FACTORIES:
        return _sizes_in(args[name.startswith("new_") :], keywords)
    if name == "arange":
        bounds = list(args) if args[1:] else [0, *args]
        return [bounds[1] - bounds[0]] if len(bounds) == 2 and all(isinstance(each, int) for each in bounds) else None
    if not operands:
        return None
    if name.endswith("_like") or name in _COPIES:
        return operands[0]().shape
    if name in _RESHAPES:
        return _reshaped(name, operands[0]().shape, args, keywords)
    if name in _REDUCTIONS and isinstance(axis := keywords.get("dim", (*args, None)[1]), int):
        shape = list(operands[0]().shape)
        shape[axis % len(shape) : axis % len(shape) + 1] = [1] if keywords.get("keepdim") else []
        return shape
    return _broadcast([each().shape for each in operands]) if _is_pointwise(name.strip("_")) else None


def _is_pointwise(name: str) -> bool:
    packet: Any = getattr(torch.ops.aten, name, None)
    overloads = packet.overloads() if hasattr(packet, "overloads") and name not in ("max", "min") else ()
    return name in _ARITHMETIC or any(torch.Tag.pointwise in getattr(packet, each).tags for each in overloads)


def _broadcast(shapes: list[tuple[int, ...]]) -> list[int]:
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        sizes = [shape[axis] for shape in shapes if len(shape) >= -axis]
        result.append(largest := max(sizes, key=plain))
        for size in (each for each in sizes if each is not largest):
            bool(size == (largest if plain(size) == plain(largest) else 1))  # for its guard
    return result


def _reshaped(name: str, shape: tuple[int, ...], args: Sequence[Any], keywords: dict[str, Any]) -> list[int] | None:
    if name == "flatten":
        given = dict(zip(("start_dim", "end_dim"), args[1:], strict=False)) | keywords
        start, end = (given.get(key, usual) % max(len(shape), 1) for key, usual in (("start_dim", 0), ("end_dim", -1)))
        return [*shape[:start], prod(shape[start : end + 1]), *shape[end + 1 :]]
    if (sizes := _sizes_in(args[1:], keywords)) is None:
        return None
    # Equal factors cancel, so that `view(-1, n)` needs no division.
    left, asked = list(shape), []
    for size in (each for each in sizes if plain(each) != -1):
        same = [index for index, each in enumerate(left) if expression_of(each) == expression_of(size)]
        if same:
            del left[same[0]]
        else:
            asked.append(size)
    total, known = prod(left), prod(asked)
    if -1 not in map(plain, sizes):
        return sizes if total == known else None
    if not plain(known) or (asked and total % known != 0):
        return None
    return [total // known if plain(size) == -1 else size for size in sizes]


def view_of(
    name: str,
    function: Any,
    base: Layout,
    args: Sequence[Any],
    keywords: dict[str, Any],
    result: Any,
    part: int,
    trace: Trace,
) -> Layout | None:
    """`part` says which of the operation's results it is."""
    if result.element_size() != args[0].element_size() if args and isinstance(args[0], torch.Tensor) else True:
        return None
    if name in _PERMUTATIONS:
        return _permuted(function, base, args, keywords)
    if name == "__getitem__":
        return _indexed(base, args[1] if isinstance(args[1], tuple) else (args[1],))
    if name == "squeeze":
        axes = range(len(base.shape)) if len(args) + len(keywords) == 1 else [keywords.get("dim", args[-1])]
        gone = {axis % len(base.shape) for axis in axes if isinstance(axis, int) and base.shape[axis] == 1}
        return _indexed(base, tuple(0 if axis in gone else slice(None) for axis in range(len(base.shape))))
    if name == "expand" and (sizes := _sizes_in(args[1:], keywords)) is not None:
        return _expanded(base, sizes)
    if name == "chunk":
        given = dict(zip(("chunks", "dim"), args[1:], strict=False)) | keywords
        axis, count = given.get("dim", 0) % len(base.shape), int(given["chunks"])
        each = base.shape[axis] // count
        window = (*[slice(None)] * axis, slice(part * each, (part + 1) * each))
        return _indexed(base, window) if base.shape[axis] % count == 0 else None
    if name in _RESHAPES and (shape := _reshaped(name, base.shape, args, keywords)) is not None:
        if tuple(map(plain, shape)) == tuple(map(plain, base.shape)):
            return Layout(tuple(shape), base.strides, base.offset)
        if args[0].is_contiguous():
            require_contiguous(base, trace.require)
            return Layout(tuple(shape), dense_strides(shape), base.offset)
    return None


def _permuted(function: Any, base: Layout, args: Sequence[Any], keywords: dict[str, Any]) -> Layout:
    """The same operation, on a tensor whose size on each axis is that axis's number, shows where they go."""
    probe = torch.empty([axis + 2 for axis in range(len(base.shape))], device="meta")
    axes = [size - 2 for size in function(probe, *args[1:], **keywords).shape]
    shape = [base.shape[axis] if axis >= 0 else 1 for axis in axes]
    strides = [base.strides[axis] if axis >= 0 else 1 for axis in axes]
    for place in reversed([place for place, axis in enumerate(axes[:-1]) if axis < 0]):
        strides[place] = shape[place + 1] * strides[place + 1]
    return Layout(tuple(shape), tuple(strides), base.offset)


def _expanded(base: Layout, sizes: list[int]) -> Layout:
    extra = len(sizes) - len(base.shape)
    shape, strides = sizes[:extra], [0] * extra
    for wanted, size, stride in zip(sizes[extra:], base.shape, base.strides, strict=True):
        is_kept = plain(wanted) == -1 or bool(size == wanted) or not size == 1  # noqa: SIM201 - for its guard
        shape.append(size if is_kept else wanted)
        strides.append(stride if is_kept else 0)
    return Layout(tuple(shape), tuple(strides), base.offset)


def _indexed(base: Layout, indices: tuple[Any, ...]) -> Layout | None:
    axes, offset = list(zip(base.shape, base.strides, strict=True)), base.offset
    spare = len(axes) - sum(each is not None and each is not Ellipsis for each in indices)
    kept: list[tuple[int, int]] = []
    for index in indices:
        if index is Ellipsis:
            kept, axes = kept + axes[:spare], axes[spare:]
        elif index is None:
            kept.append((1, axes[0][0] * axes[0][1] if axes else 1))
        elif isinstance(index, int) and not isinstance(index, bool):
            size, stride = axes.pop(0)
            place = index + size if index < 0 else index
            offset += place * stride if 0 <= place < size else 0
        elif isinstance(index, slice) and all(isinstance(e, int | None) for e in (index.start, index.stop, index.step)):
            size, stride = axes.pop(0)
            start, stop = _clamped(index.start, 0, size), _clamped(index.stop, size, size)
            step = 1 if index.step is None else int(index.step)
            kept.append(((stop - start + step - 1) // step if stop >= start else 0, stride * step))
            offset += start * stride
        else:
            return None
    return Layout(tuple(size for size, _ in kept + axes), tuple(stride for _, stride in kept + axes), offset)


def _clamped(bound: int | None, usual: int, size: int) -> int:
    return usual if bound is None else max(bound + size, 0) if bound < 0 else min(bound, size)
