"""Models of PyTorch's tensors. They go by name, so they serve its own headers and our stand-in alike.

A tensor is a pointer to an object, in which the models keep two cells: its data, and a token for its layout.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod

from gpurepair.ir.launch import Origin
from gpurepair.ir.nodes import WIDEST_ACCESS
from gpurepair.launches.host import effects
from gpurepair.launches.host.contents import Contents, Piece, Value
from gpurepair.launches.host.machine import Call, Machine, Model
from gpurepair.launches.host.names import Effect, qualified
from gpurepair.launches.host.regions import ANYWHERE, POINTER_BYTES, Kind, Region
from gpurepair.launches.host.values import Unknown
from gpurepair.symbolic.division import quot
from gpurepair.symbolic.logic import TRUE, any_of, eq, ge, ite, le
from gpurepair.symbolic.terms import ONE, ZERO, Op, Term, const

_DATA, _LAYOUT = -16, -8
_HIGHEST_RANK = 8
_ELEMENT_SIZES = {"[abch]": 1, "[st]|N3c10(4Half|8BFloat16)E": 2, "[fij]": 4, "[dlm]": 8}
_MAKES_NEW = re.compile(
    r"(new_)?(empty|zeros|ones|full|rand\w*)(_like|_strided|_memory_format)?|arange|linspace|eye|tensor|clone|cat|stack"
    r"|abs|add\w*|a(ll|ny|max|min)|arg\w+|b?a?d*[bm]mm|mm|matmul|bincount|bitwise_\w+|ceil|clamp\w*|cos|sin|count_nonzero|cum\w+"
    r"|div|dot|eq|ne|[gl][et]|exp|expm1|flip|floor\w*|gather|index_(add|copy|fill|put|select)|inverse|is(finite|inf|nan)"
    r"|log\w*|masked_\w+|(max|min)(imum)?|mean|mul|neg|nonzero|norm|pow|prod|reciprocal|relu|remainder|repeat\w*|roll|round"
    r"|r?sqrt|scatter\w*|searchsorted|sigmoid|sign|softmax|sort|square|sub|sum|tanh|topk|tri[lu]|_?unique\w*|where"
    r"|pl|mi|ml|dv|rm|an|or|ng|co"
)
_KEEPS_START = re.compile(r"view(_as)?|(un)?squeeze|t|transpose|permute|detach|expand(_as)?")
_MAY_COPY = re.compile(r"reshape(_as)?|flatten|to|toType|type_as|cuda|cpu|pin_memory")
_KEEPS_SIZES = re.compile(r"clone|detach|to|toType|type_as|cuda|cpu|pin_memory|\w+_like")
_KEEPS_LAYOUT = re.compile(r"(zero|fill|copy|add|sub|mul|div|clamp|masked_fill|uniform|normal)_|[pm][LI]|dV|aS")


class Layout:
    """A tensor's sizes and strides. Each becomes an unknown when it is first asked for."""

    def __init__(
        self, machine: Machine, name: str, sizes: Sequence[Term] | Layout | None = None, contiguous: bool = False
    ):
        self._machine, self._name, self._sizes = machine, name or "tensor", sizes
        self._known: dict[str, Term] = {}
        self._shape: Layout = sizes._shape if isinstance(sizes, Layout) else self
        self._is_contiguous = TRUE if contiguous else None

    def _unknown(self, label: str, lo: int = 0, hi: int | None = None) -> Term:
        if label not in self._known:
            most = hi or (2**63 if self._machine.huge_tensors else 2**31) - 1
            unknown = self._machine.unknowns.new(lo, most, f"{self._name}.{label}")
            unknown.is_size, unknown.lemmas, unknown.origin = True, self._lemmas, Origin.CALLER
            self._known[label] = unknown.term
        return self._known[label]

    @property
    def dim(self) -> Term:
        sizes = self._shape._sizes
        return const(len(sizes)) if isinstance(sizes, Sequence) else self._shape._unknown("dim()", hi=64)

    @property
    def numel(self) -> Term:
        sizes = self._shape._sizes
        return prod(sizes, start=ONE) if isinstance(sizes, Sequence) else self._shape._unknown("numel()")

    @property
    def is_contiguous(self) -> Term:
        return self._is_contiguous or eq(self._unknown("is_contiguous()", hi=1), 1)

    @property
    def extent(self) -> Term:
        """How many elements' room it spans, gaps included."""
        return self._unknown("extent")

    @property
    def element_size(self) -> Term:
        size = self._unknown("element_size()", 1, WIDEST_ACCESS)
        self._machine.unknowns.of(size).is_element_size = True
        return size

    def size(self, axis: Term) -> Term:
        sizes = self._shape._sizes
        if isinstance(sizes, Sequence) and axis.is_const and -len(sizes) <= axis.value < len(sizes):
            return sizes[int(axis.value)]
        return self._shape._unknown(f"size({self._axis(axis)})")

    def stride(self, axis: Term) -> Term:
        return self._unknown(f"stride({self._axis(axis)})")

    def _axis(self, axis: Term) -> str:
        from_end = axis - self.dim if axis.symbols else axis
        return str(from_end.value) if from_end.is_const and (axis.is_const or from_end.value < 0) else repr(axis)

    def _lemmas(self, guard: Sequence[Term]) -> Iterator[Term]:
        """How its numbers are related, where the guard says enough."""
        rank = next(
            (rank for rank in range(_HIGHEST_RANK) if (test := eq(self.dim, rank)) is TRUE or test in guard), None
        )
        sizes = [self.size(const(axis)) for axis in range(rank or 0)]
        is_contiguous = self.is_contiguous is TRUE or self.is_contiguous in guard
        for label, term in list(self._known.items()):
            name, _, axis = label.rstrip(")").partition("(")
            index = int(axis) if re.fullmatch(r"-?\d+", axis) and -len(sizes) <= int(axis) < len(sizes) else None
            if name == "numel" and rank is not None:
                yield eq(term, prod(sizes, start=ONE))
            elif name == "size" and index is not None:
                yield eq(term, sizes[index])
            elif name == "stride" and index is not None and is_contiguous:
                # PyTorch leaves a stride free where it reaches no second element.
                empty = (eq(size, 0) for size in sizes)
                yield any_of((eq(term, prod(sizes[index % len(sizes) + 1 :], start=ONE)), le(sizes[index], 1), *empty))


class _Axes:
    """The array behind `sizes()` or `strides()`."""

    depth = 0

    def __init__(self, of_axis: Callable[[Term], Term], otherwise: Callable[[int], Term]) -> None:
        self._of_axis, self._otherwise = of_axis, otherwise

    def read(self, offset: Term | int, size: int) -> Term:
        axis = quot(ZERO + offset, const(8))
        return self._of_axis(axis) if size == 8 and axis * 8 is ZERO + offset else self._otherwise(8 * size)

    def pointees(self, offset: int) -> set[Region]:
        return set()


class _Tensors:
    def __init__(self) -> None:
        self.layouts: dict[Term, Layout] = {}
        self.arrays: dict[Term, Layout] = {}
        """By the address that `sizes()` gave."""
        self.objects: set[Unknown] = set()


class _Operation:
    def __init__(self, call: Call) -> None:
        assert call.callee is not None
        self.call, self.machine, self.unknowns = call, call.machine, call.machine.unknowns
        self.all = call.machine.kept(_Tensors)
        self.first = int(call.returns_in_memory)
        """The index of the first argument that the source shows."""
        names = qualified(call.callee.symbol).split("::")
        self.is_method = names[-2] in ("Tensor", "TensorBase")
        self.name = names[-2] if names[1] == "_ops" else names[-1]

    @property
    def tensor(self) -> Term:
        """The one that it is a method of, or its first argument."""
        handle = self.call.load(reference := self.call[self.first])
        self.unknowns.mark_pointer(handle)
        if handle.op is Op.VAR and reference.op is Op.VAR and not self.unknowns.of(handle).label:
            self.unknowns.of(handle).label = self.unknowns.of(reference).label
        self.all.objects.update(base for _, base, _ in self.unknowns.targets(handle) if base)
        return handle

    def attribute(self, read: Callable[[Layout], Term]) -> Term:
        handle = self.tensor

        def of(token: Term) -> Term:
            if token.op is Op.ITE:
                return ite(token.args[0], of(token.args[1]), of(token.args[2]))
            return read(self._layout(token, handle))

        return of(self.call.load(handle + _LAYOUT, 4))

    def _layout(self, token: Term, handle: Term) -> Layout:
        if token not in self.all.layouts:
            self.all.layouts[token] = Layout(
                self.machine, self.unknowns.of(handle).label if handle.op is Op.VAR else ""
            )
        return self.all.layouts[token]

    @property
    def layout(self) -> Layout:
        handle = self.tensor
        return self._layout(self.call.load(handle + _LAYOUT, 4), handle)

    @property
    def data(self) -> Term:
        self.unknowns.mark_pointer(data := self.call.load(self.tensor + _DATA))
        return data

    def listed_sizes(self, index: int) -> Sequence[Term] | Layout | None:
        """An `IntArrayRef` is passed as its address and its length."""
        call = self.call
        if [type_.text for type_ in call.types[index : index + 2]] != ["ptr", "i64"] or "ArrayRefIlE" not in repr(
            call.callee
        ):
            return None
        address, length = call[index], call[index + 1]
        if address in self.all.arrays and length is self.all.arrays[address].dim:
            return self.all.arrays[address]
        if not length.is_const or not 0 <= length.value <= _HIGHEST_RANK:
            return None
        listed = [call.load(address + 8 * axis) for axis in range(length.value)]
        if not self.is_method or self.name.startswith("new_"):
            for size in listed:
                call.state.assume(ge(size, 0))
            return listed
        # One size of a view may be -1, for as many as fit.
        free = Layout(self.machine, "view")
        return [
            size if size.lo >= 0 else ite(ge(size, 0), size, free.size(const(at))) for at, size in enumerate(listed)
        ]

    def new(self, layout: Layout, data: Term | None, part: int = 0) -> Term:
        """With no `data`, it has a buffer of its own."""
        call, token = self.call, self.unknowns.number(32)
        self.all.layouts[token] = layout
        self.all.objects.add(base := call.allocate(Kind.HEAP, None, (part, "object")))
        self.machine.regions.open(next(iter(base.regions)))
        call.store(base.term + _DATA, data or self.buffer(layout, part))
        call.store(base.term + _LAYOUT, token, 4)
        return base.term

    def buffer(self, layout: Layout, part: int = 0) -> Term:
        """A new tensor has no gaps, whatever the order of its axes, unless its strides are given."""
        size = None if "strided" in self.name else layout.numel * layout.element_size
        return self.call.allocate(Kind.DEVICE, size, (part, "data")).term

    def returning(self, handles: Sequence[Term]) -> Value | None:
        pieces = tuple(Piece(POINTER_BYTES * index, POINTER_BYTES, handle) for index, handle in enumerate(handles))
        if not self.first:
            return pieces
        self.call.store(self.call[0], pieces)
        return None

    def any_data(self) -> Term:
        """Into the buffer of any tensor, or at any pointer, that the arguments lead to; or into a new one."""
        regions = self.machine.regions
        reached = regions.reachable(
            r for each in self.call.arguments[self.first :] for r in self.machine.memory.regions_in(each)
        )
        reached |= {region.child(ANYWHERE) for region in reached if region.is_open and region.kind is not Kind.HEAP}
        reached.add(regions.at((self.call.site, "any"), Kind.DEVICE))
        regions.loosen(reached, 1)
        return self.unknowns.pointer(
            region for region in reached if region.kind in (Kind.DEVICE, Kind.OUTSIDE, Kind.HEAP, Kind.GLOBAL)
        )

    def change_layouts(self) -> None:
        """Of every tensor, since `contiguous()` and its like may have given this very one."""
        for base in self.all.objects & self.call.state.objects.keys():
            contents = self.call.state.objects[base]
            self.call.state.objects[base] = contents.written(_LAYOUT, [Piece(0, 4, self.unknowns.number(32))])


def _attribute(read: Callable[[Layout], Term]) -> Model:
    return lambda call: _Operation(call).attribute(read)


def _of_axis(read: Callable[[Layout, Term], Term]) -> Model:
    return lambda call: _Operation(call).attribute(lambda layout: read(layout, call[1]))


def _is_contiguous(call: Call) -> Value:
    is_usual = len(call.arguments) == 1 or call[1] is ZERO
    return _Operation(call).attribute(lambda each: each.is_contiguous) if is_usual else call.machine.unknowns.choice()


def _axes(call: Call, read: Callable[[Layout, Term], Term]) -> Value:
    operation, array = _Operation(call), call.allocate(Kind.HEAP, None)
    layout = operation.layout
    contents = Contents({}, _Axes(partial(read, layout), call.machine.unknowns.number))
    call.state.objects[array] = contents
    if read is Layout.size:
        operation.all.arrays[array.term] = layout
    return Piece(0, 8, array.term), Piece(8, 8, layout.dim)


def _data_pointer(call: Call) -> Value:
    operation = _Operation(call)
    for code, size in _ELEMENT_SIZES.items():
        if re.search(rf"ptrIK?({code})(E|Li)", repr(call.callee)):
            call.state.assume(eq(operation.attribute(lambda each: each.element_size), size))
    data, layout = operation.data, operation.layout
    if data.op is Op.VAR and not (base := call.machine.unknowns.of(data)).is_exact and base.size is None:
        # As far as a kernel is concerned, a tensor from outside ends with its last element.
        base.size = layout.element_size * ite(layout.is_contiguous, layout.numel, layout.extent)
    return data


def _contiguous(call: Call) -> Value | None:
    operation = _Operation(call)
    is_usual = call[operation.first + 1] is ZERO
    was = call.state.decided(operation.layout.is_contiguous) if is_usual else call.machine.unknowns.choice()
    layout = Layout(call.machine, "contiguous", operation.layout, contiguous=is_usual)
    return operation.returning([operation.new(layout, ite(was, operation.data, operation.buffer(layout)))])


def _operation(call: Call) -> Value | None:
    """Any other function of the library. Unless it is known to make a new tensor, its result may be a view."""
    assert call.callee is not None and call.callee.function is not None
    operation, header = _Operation(call), call.callee.function.header
    name = operation.name
    if name.endswith(("_", "_out", "_outf")) or _KEEPS_LAYOUT.fullmatch(name) or "__" in name or name == "set_data":
        return _in_place(operation)
    made = call.callee.function.parameters[0] if operation.first else None
    kind = header[header.index(" sret(") :].partition(")")[0] if made else ""
    returns_reference = "dereferenceable" in header.partition("@")[0]
    if "vector" in kind:
        _many_views(operation)
        return None
    if made and ("Tensor" in kind or "tuple" in kind):
        count = _size_of_result(call) // POINTER_BYTES
    else:
        count = 0 if made or returns_reference else {"ptr": 1, "{ ptr, ptr }": 2}.get(call.result.text, 0)
    if not count:
        return effects.library_call(call, Effect.NONE)
    return operation.returning([_result(operation, part) for part in range(count)])


def _size_of_result(call: Call) -> int:
    assert call.callee is not None and call.callee.function is not None
    header = call.callee.function.header
    return call.callee.unit.module.line(header[header.index(" sret(") + 6 :]).type().size


def _result(operation: _Operation, part: int) -> Term:
    name, machine = operation.name, operation.machine
    is_factory = re.fullmatch(r"(new_)?(empty|zeros|ones|full|randn?)", name) is not None
    sizes = None
    if is_factory or name in ("view", "reshape"):
        sizes = operation.listed_sizes(operation.first + (operation.is_method or name == "reshape"))
    elif _KEEPS_SIZES.fullmatch(name):
        sizes = operation.layout
    # Options may ask for another memory format, which only a tensor of four or five axes can have.
    layout = Layout(machine, name, sizes, contiguous=is_factory and isinstance(sizes, Sequence) and len(sizes) < 4)
    if _MAKES_NEW.fullmatch(name) or (name == "to" and _asks_for_copy(operation.call)):
        return operation.new(layout, None, part)
    if _KEEPS_START.fullmatch(name):
        return operation.new(layout, operation.data, part)
    if _MAY_COPY.fullmatch(name):
        return operation.new(
            layout, ite(machine.unknowns.choice(), operation.data, operation.buffer(layout, part)), part
        )
    if name in ("slice", "select", "narrow", "ix"):
        return operation.new(layout, operation.data + machine.unknowns.new(0, 2**62, "offset").term, part)
    return operation.new(layout, operation.any_data(), part)


def _asks_for_copy(call: Call) -> bool:
    """The flags of `to` are `non_blocking` and `copy`."""
    flags = [call[index] for index, type_ in enumerate(call.types) if type_.text == "i1"]
    return len(flags) == 2 and flags[1] in (TRUE, ONE)


def _many_views(operation: _Operation) -> None:
    call, regions = operation.call, operation.machine.regions
    array, objects = (regions.at((call.site, part), Kind.HEAP) for part in ("array", "objects"))
    regions.hold([objects], ANYWHERE, operation.unknowns.regions_of(operation.any_data()))
    regions.hold([array], ANYWHERE, [objects])
    regions.loosen([array], POINTER_BYTES)
    operation.machine.memory.overwrite(call.state, call[0], [array])


def _in_place(operation: _Operation) -> Value | None:
    call, name = operation.call, operation.name
    if not call.types or call.types[0].kind != "ptr" or operation.first:
        return effects.foreign_call(call)
    if not _KEEPS_LAYOUT.fullmatch(name):
        tensor = operation.tensor
        operation.change_layouts()
        if name.startswith("set"):
            call.store(tensor + _DATA, operation.any_data())
        elif "resize" in name or "_out" in name:
            moved = operation.buffer(Layout(call.machine, name))
            # The old buffer stays only if it is large enough, so its size says nothing.
            kept = operation.unknowns.derived(64, [operation.data])
            call.store(tensor + _DATA, ite(operation.unknowns.choice(), moved, kept))
    if call.result.kind != "ptr":
        return call.any_result()
    # The forms that take their result last are the ones whose names do not end so.
    return (
        call[0]
        if name.endswith(("_", "_out")) or len(name) == 2
        else call.any_result(
            operation.machine.memory.regions_in(call.arguments[-1])
            | operation.machine.memory.regions_in(call.arguments[0])
        )
    )


def _operand(call: Call) -> None:
    """The stand-in wraps each argument of most functions. The result may be a view of what was wrapped."""
    memory = call.machine.memory
    memory.overwrite(call.state, call[0], {region for each in call.arguments[1:] for region in memory.regions_in(each)})


def _binding(call: Call) -> Value | None:
    """Python may call what is bound, with tensors and numbers of its own."""
    machine = call.machine
    assert call.callee is not None
    passed = machine.regions.reachable(r for each in call.arguments for r in machine.memory.regions_in(each))
    named = machine.code.first_of_the_user(call.callee)
    functions = [*named, *(region.entity for region in passed if region.entity and region.kind is Kind.FUNCTION)]
    machine.expose(functions, call.where(), "it is bound for Python to call")
    return effects.library_call(call, Effect.NONE)


BINDINGS = r"pybind11::.*|torch::(Library|CppFunction)::.*|__gpurepair::binder::bound"

_METHOD = "at::Tensor(Base)?::"
MODELS: dict[str, Model] = {
    _METHOD + "size": _of_axis(Layout.size),
    _METHOD + "stride": _of_axis(Layout.stride),
    _METHOD + "sizes": partial(_axes, read=Layout.size),
    _METHOD + "strides": partial(_axes, read=Layout.stride),
    _METHOD + "(dim|ndimension)": _attribute(lambda layout: layout.dim),
    _METHOD + "numel": _attribute(lambda layout: layout.numel),
    _METHOD + "(element_size|itemsize)": _attribute(lambda layout: layout.element_size),
    _METHOD + "nbytes": _attribute(lambda layout: layout.numel * layout.element_size),
    _METHOD + "is_contiguous": _is_contiguous,
    _METHOD + "((const_|mutable_)?data_ptr|data)": _data_pointer,
    _METHOD + "contiguous": _contiguous,
    r"c10::intrusive_ptr::(retain_|reset_\w*)": lambda call: None,
    BINDINGS: _binding,
    "__gpurepair::operand::C": _operand,
    r"c10::(Device\w*|\w*Guard|TensorOptions|Scalar|Error)::.*|c10::(dtype|device|requires_grad|DeviceTypeName)"
    r"|caffe2::TypeMeta::.*|at::(DeprecatedTypeProperties::.*|device_of)|"
    r"c10::(elementSize|is\w+Type|ls|ArrayRef::equals|detail::torch\w+)|at::(check\w+|ls)": partial(
        effects.library_call, effect=Effect.NONE
    ),
    _METHOD + r"(?!C$|D$|aS$|\w*accessor\d*$)\w+|(at|torch)::(?!ceil_div$|round_up$)[a-z_]\w*|at::_ops::.*": _operation,
}
"""By a pattern for the function's qualified name."""
