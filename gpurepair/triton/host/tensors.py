"""The shape, the strides and the storage of each tensor, as formulas.

PyTorch works each operation out for the example. A rule then gives the formulas, and they are kept only if they agree
with PyTorch's result. With no rule, the result has the example's shape, and the operands' sizes must stay as they are.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from gpurepair.ir.launch import Expression, names_in
from gpurepair.ir.nodes import Position
from gpurepair.triton.caught import Input, Pointer, formula
from gpurepair.triton.host import frames
from gpurepair.triton.host.sizes import Size, Trace, expression_of, plain
from gpurepair.triton.host.views import Layout, dense_strides, new_shape, require_contiguous, view_of


@dataclass(eq=False)
class Storage:
    memory: Any
    """Kept, so that no other storage gets its identity."""
    size: int
    """In bytes."""
    allocated: Position | None = None
    layouts: dict[object, Known] = field(default_factory=dict)


class Known(NamedTuple):
    layout: Layout
    fixes: frozenset[str] = frozenset()
    """The symbols that must keep the example's values for the layout to be right."""


def _key(tensor: Any) -> object:
    return tuple(tensor.shape), tensor.stride(), tensor.storage_offset(), tensor.element_size()


def _identity(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def _as_it_is(tensor: Any) -> Layout:
    return Layout(tuple(tensor.shape), tuple(tensor.stride()), tensor.storage_offset())


def _span(layout: Layout) -> int:
    return 1 + sum((size - 1) * stride for size, stride in zip(layout.shape, layout.strides, strict=True))


def _is_whole(tensor: Any) -> bool:
    span = _span(_as_it_is(tensor)) * tensor.element_size()
    return bool(tensor.numel()) and not tensor.storage_offset() and span == tensor.untyped_storage().nbytes()


def _symbols(values: Iterable[object]) -> frozenset[str]:
    return frozenset[str]().union(*(names_in(each.expression) for each in values if isinstance(each, Size)))


class Tensors:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._storages: dict[int, Storage] = {}
        self.inputs: dict[int, Input] = {}
        """By their storage. Their names are numbers, until a launch gives them those of the wrapper."""
        self.first_names: dict[Input, str] = {}
        """What a wrapper called each when it first looked at it. It may reuse the name."""
        self.values = WeakIdKeyDictionary()
        """For small tensors of integers, a copy on the CPU that does hold their data."""
        self._example: dict[str, int] = {}

    def layout(self, tensor: Any) -> Layout:
        known = self._known(tensor)
        for name in sorted(known.fixes):
            example = self._example[name] if name in self._example else self._trace.exponents[name].example
            self._trace.require(formula("==", name, example))
        return known.layout

    def input_of(self, tensor: Any) -> Input | None:
        return self.inputs.get(_identity(tensor))

    def pointer(self, tensor: Any, element_size: int) -> Pointer:
        layout, storage = self.layout(tensor), self._storages[_identity(tensor)]
        shape = tuple(map(expression_of, layout.shape))
        offset = expression_of(layout.offset * element_size)
        values: Any = None if storage.allocated or not self.input_of(tensor) else self.values.get(tensor)
        is_whole = values is not None and _key(values) == _key(tensor) and values.nbytes == plain(storage.size)
        contents = bytes(values.untyped_storage()) if is_whole and not tensor.storage_offset() else None
        return Pointer(_identity(tensor), expression_of(storage.size), offset, shape, storage.allocated, contents)

    def has_values(self, tensor: Any) -> bool:
        with torch._C.DisableTorchFunction():
            return any(_identity(each) == _identity(tensor) for each in self.values)

    def forget_values(self, tensor: Any) -> None:
        for each in [each for each in self.values if _identity(each) == _identity(tensor)]:
            del self.values[each]

    def is_contiguous(self, tensor: Any) -> bool:
        layout = self.layout(tensor)
        if tensor.is_contiguous():
            require_contiguous(layout, self._trace.observe)
            return True
        unmet: Expression = 0
        for stride, dense in zip(layout.strides, dense_strides(layout.shape), strict=True):
            unmet = formula("||", unmet, formula("!=", expression_of(stride), expression_of(dense)))
        self._trace.observe(unmet)
        return False

    def _known(self, tensor: Any) -> Known:
        storage = self._storages.get(_identity(tensor)) or self._new_input(tensor)
        if (key := _key(tensor)) not in storage.layouts:
            return Known(_as_it_is(tensor), _symbols([storage.size]))
        return storage.layouts[key]

    def _new_input(self, tensor: Any) -> Storage:
        """A tensor that is only a part of its storage stays as it is, since others may share that."""
        memory, example = tensor.untyped_storage(), _as_it_is(tensor)
        storage = self._storages[_identity(tensor)] = Storage(memory, memory.nbytes())
        if _is_whole(tensor):
            made = self.inputs[_identity(tensor)] = Input(f"#{len(self.inputs)}", example.shape, example.strides)
            self._example |= made.example
            given = (item for frame in frames.wrappers() for item in frames.arguments_of(frame).items())
            self.first_names.update((made, name) for name, each in given if each is tensor)
            shape = tuple(Size(size, made.size(axis), self._trace) for axis, size in enumerate(made.shape))
            strides = tuple(Size(step, made.stride(axis), self._trace) for axis, step in enumerate(made.strides))
            storage.layouts[_key(tensor)] = Known(layout := Layout(shape, strides, 0))
            storage.size = _span(layout) * tensor.element_size()
        return storage

    def follow(self, name: str, function: Any, args: Sequence[Any], keywords: dict[str, Any], result: Any) -> None:
        """Records the layouts of what an operation gave."""
        leaves = tree_leaves((args, keywords)) + [size for each in args if type(each) is torch.Size for size in each]
        operands = [each for each in leaves if isinstance(each, torch.Tensor) and each.layout == torch.strided]
        results = [each for each in tree_leaves(result) if isinstance(each, torch.Tensor)]
        for index, tensor in enumerate(each for each in results if each.layout == torch.strided):
            base = next((each for each in operands if _identity(each) == _identity(tensor)), None)
            if base is tensor and name == "contiguous":
                require_contiguous(self.layout(tensor), self._trace.require)
            elif base is not None and base is not tensor and not self._is_new_input(tensor):
                view = view_of(name, function, self.layout(base), args, keywords, tensor, index, self._trace)
                self._record(tensor, view, operands, leaves)
            elif base is None and _identity(tensor) not in self._storages and frames.outermost_wrapper():
                self._allocate(tensor, name, args, keywords, operands, leaves)

    def _is_new_input(self, view: Any) -> bool:
        """A view that a caller takes of all of a tensor is an input itself. Any other is told in its base's terms."""
        return _identity(view) not in self._storages and _is_whole(view) and not frames.outermost_wrapper()

    def _allocate(
        self,
        tensor: Any,
        name: str,
        args: Sequence[Any],
        keywords: dict[str, Any],
        operands: list[Any],
        leaves: list[Any],
    ) -> None:
        memory = tensor.untyped_storage()
        storage = self._storages[_identity(tensor)] = Storage(memory, memory.nbytes(), frames.position())
        shape, layout = (
            new_shape(name, args, keywords, [lambda each=each: self.layout(each) for each in operands]),
            None,
        )
        if shape is not None and len(shape) == tensor.dim():
            order = range(len(shape)) if tensor.is_contiguous() else tensor.dim_order()
            steps = dict(zip(order, dense_strides([shape[axis] for axis in order]), strict=True))
            layout = Layout(tuple(shape), tuple(steps[axis] for axis in range(len(shape))), 0)
        if layout and self._record(tensor, layout, operands, leaves):
            storage.size = prod(layout.shape) * tensor.element_size()
        elif layout is None:
            self._record(tensor, None, operands, leaves)

    def _record(self, tensor: Any, layout: Layout | None, operands: list[Any], leaves: list[Any]) -> bool:
        """Returns whether the layout agrees with the tensor."""
        example, layouts = _as_it_is(tensor), self._storages[_identity(tensor)].layouts
        if layout is not None and tuple(map(plain, layout.shape)) == example.shape:
            # PyTorch gives an axis of one element any stride.
            triples = zip(layout.shape, layout.strides, example.strides, strict=True)
            strides = tuple(real if plain(step) != real and size == 1 else step for size, step, real in triples)
            layout = layout._replace(strides=strides)
        agrees = layout is not None and list(map(plain, layout.numbers)) == list(example.numbers)
        if layout is None or not agrees:
            used = [self._known(each) for each in operands]
            fixes = _symbols([*leaves, *(number for each in used for number in each.layout.shape)])
            if any(_identity(each) == _identity(tensor) for each in operands):
                fixes |= _symbols(number for each in used for number in each.layout.numbers)
            layouts[_key(tensor)] = Known(example, fixes.union(*(each.fixes for each in used)))
            return False
        # Two views that coincide in the example cannot be told apart later.
        first = layouts.setdefault(_key(tensor), Known(layout)).layout
        for old, new in zip(map(expression_of, first.numbers), map(expression_of, layout.numbers), strict=True):
            if old != new:
                self._trace.require(formula("==", old, new))
        return True
