"""Lowers the instructions that reach memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm.builder import Values
from gpurepair.frontend.llvm.context import UNSET_MEMORY, Context, is_immutable
from gpurepair.frontend.llvm.folding import bytes_constant, constant, root_of, split_offset
from gpurepair.frontend.llvm.syntax import Instruction
from gpurepair.frontend.llvm.types import Leaf, LlvmType
from gpurepair.ir.nodes import (
    I8,
    I64,
    PTR,
    Address,
    Atomic,
    Const,
    Copy,
    Fence,
    Fill,
    Load,
    Operand,
    Ordering,
    Scope,
    Space,
    Store,
    Type,
)

_MAX_PIECEWISE_BYTES = 4096
"""The most that a kernel's arguments can hold. Longer copies of locals stay whole."""
_ATOMICS = {name: name for name in ("add", "sub", "and", "nand", "or", "xor", "umin", "umax", "fadd", "fsub")}
_ATOMICS |= {"xchg": "exchange", "min": "smin", "max": "smax", "uinc_wrap": "inc", "udec_wrap": "dec"}
_ATOMICS |= {"fmin": "fmin", "fmax": "fmax"}
_SCOPES = {"block": Scope.BLOCK, "workgroup": Scope.BLOCK, "wavefront": Scope.WARP, "cluster": Scope.CLUSTER}
_SCOPES |= dict.fromkeys(("", "device", "agent", "system", "one"), Scope.GRID)


def _stored_type(leaf: Leaf) -> Type:
    return leaf.type if leaf.type.size == leaf.size else Type("i", 8 * leaf.size)


def _runs(leaves: Sequence[Leaf]) -> Iterator[slice]:
    """The stretches with no padding in them."""
    start = 0
    for index, leaf in enumerate(leaves):
        if index + 1 == len(leaves) or leaves[index + 1].offset != leaf.offset + leaf.size:
            yield slice(start, index + 1)
            start = index + 1


def _align_at(align: int, offset: int) -> int:
    return min(align, offset & -offset) if offset else align


def read(context: Context, pointer: Operand, leaves: Sequence[Leaf], align: int, volatile: bool = False) -> Values:
    build = context.build
    base, start = split_offset(pointer, build.definitions)
    if base == UNSET_MEMORY:
        reason = f"the uninitialised variable '{build.hint}'"
        return tuple(build.havoc(leaf.type, reason, unset=True) for leaf in leaves)
    array = context.arrays[base.array] if isinstance(base, Address) else None
    if array and array.immutable and array.initial and leaves:
        spans = [array.initial[start + leaf.offset :][: leaf.size] for leaf in leaves]
        if start >= 0 and len(spans[-1]) == leaves[-1].size:
            return tuple(constant(int.from_bytes(s, "little"), x.type) for s, x in zip(spans, leaves, strict=True))
    if array and (fixed := _fixed_addresses(context, array.name, start, leaves)):
        return fixed
    targets = tuple(build.variable(_stored_type(leaf)) for leaf in leaves)
    for run in _runs(leaves):
        offset = leaves[run.start].offset
        place = build.offset(pointer, offset)
        build.emit(Load(targets[run], place, build.position, _align_at(align, offset), volatile=volatile))
    return tuple(build.resize(target, leaf.type) for target, leaf in zip(targets, leaves, strict=True))


def _fixed_addresses(context: Context, array: str, start: int, leaves: Sequence[Leaf]) -> Values:
    """From a small constant table of pointers, such as one of string literals, which has no bytes to read."""
    variable = context.variables.get(array)
    if not (variable and is_immutable(variable) and variable.initializer) or variable.type.size > _MAX_PIECEWISE_BYTES:
        return ()
    places = {leaf._replace(offset=leaf.offset - start): index for index, leaf in enumerate(variable.type.leaves)}
    if not all(leaf.type == PTR and leaf in places for leaf in leaves):
        return ()
    values = context.lower(variable.initializer)
    return tuple(values[places[leaf]] for leaf in leaves)


def write(
    context: Context, pointer: Operand, leaves: Sequence[Leaf], values: Values, align: int, volatile: bool = False
) -> None:
    build = context.build
    stored = tuple(build.resize(value, _stored_type(leaf)) for value, leaf in zip(values, leaves, strict=True))
    for run in _runs(leaves):
        offset = leaves[run.start].offset
        build.emit(
            Store(build.offset(pointer, offset), stored[run], build.position, _align_at(align, offset), volatile)
        )


def copy(context: Context, destination: Operand, source: Operand, length: Operand, align: int) -> None:
    """A copy to or from a local is made scalar by scalar, so that its values can be followed."""
    build = context.build
    if root_of(source, build.definitions) == UNSET_MEMORY or length == Const(0, length.type):
        return
    small = length.bits if isinstance(length, Const) and length.bits <= _MAX_PIECEWISE_BYTES else 0
    sides = [_local_leaves(context, pointer) for pointer in (source, destination)]
    cuts = [cover(known.values(), start, small) for known, start in filter(None, sides)]
    if not (small and cuts):
        build.emit(Copy(destination, source, build.length(length), build.position, align))
        return
    leaves = min(cuts, key=len)
    write(context, destination, leaves, read(context, source, leaves, align), align)
    if sides[1]:
        # LLVM types the part of a struct that is only ever copied as bytes. The next copy should know better.
        known, start = sides[1]
        known.update((start + leaf.offset, leaf._replace(offset=start + leaf.offset)) for leaf in leaves)


def _local_leaves(context: Context, pointer: Operand) -> tuple[dict[int, Leaf], int] | None:
    """The scalars, by offset, of the small local that a pointer points into, and the pointer's own offset."""
    base, start = split_offset(pointer, context.build.definitions)
    if not isinstance(base, Address) or context.arrays[base.array].space != Space.PRIVATE:
        return None
    layout = context.layouts.get(base.array)
    if layout is None or layout.size > _MAX_PIECEWISE_BYTES:
        return None
    if base not in context.local_leaves:
        context.local_leaves[base] = {leaf.offset: leaf for leaf in layout.leaves}
    return context.local_leaves[base], start


def cover(known: Iterable[Leaf], start: int, length: int) -> list[Leaf]:
    """Scalars for each of some bytes, with offsets from `start`: the known ones that fit, and bytes between them."""
    fitting = {leaf.offset - start: leaf for leaf in known if leaf.type.bits % 8 == 0}
    leaves, at = [], 0
    while at < length:
        leaf = fitting.get(at)
        leaves.append(leaf._replace(offset=at) if leaf and at + leaf.size <= length else Leaf(at, I8, 1))
        at += leaves[-1].size
    return leaves


def fill(context: Context, destination: Operand, byte: Operand, length: Operand, align: int) -> None:
    build = context.build
    if length != Const(0, length.type):
        build.emit(Fill(destination, build.resize(byte, I8), build.length(length), build.position, align))


def atomic(
    context: Context,
    op: str,
    pointer: Operand,
    args: Values,
    type: Type,
    scope: Scope,
    ordering: Ordering = Ordering.RELAXED,
    align: int = 1,
) -> Operand:
    build = context.build
    target = build.variable(type)
    build.emit(Atomic(target, op, pointer, args, scope, build.position, ordering, align))
    return target


def _scope(instruction: Instruction) -> Scope:
    name = instruction.scope.partition("-")[0]
    if name not in _SCOPES:
        raise UnsupportedError(f"an atomic operation at {name} scope")
    return _SCOPES[name]


def _atomic_each(context: Context, instruction: Instruction, op: str, type: LlvmType, *args: Values) -> Values:
    """A vector's atomic operation is one for each element, as on the GPU."""
    build, pointer = context.build, context.scalar(instruction.operands[instruction.opcode == "store"])
    if type.is_wide:
        raise UnsupportedError(f"an atomic operation on {type.bits} bits")
    scope = context.scopes.get(pointer) or _scope(instruction)
    results = []
    for index, leaf in enumerate(type.leaves):
        stored = _stored_type(leaf)
        operands = tuple(build.resize(arg[index], stored) for arg in args)
        old = atomic(context, op, build.offset(pointer, leaf.offset), operands, stored, scope, instruction.ordering)
        results.append(build.resize(old, leaf.type))
    return tuple(results)


def _leaves_in_memory(type: LlvmType) -> Sequence[Leaf]:
    if type.kind == "vector" and type.scalar.bits % 8:
        raise UnsupportedError(f"an access to a {type.text}")
    return type.leaves


def load(context: Context, instruction: Instruction) -> Values:
    if "atomic" in instruction.words:
        return _atomic_each(context, instruction, "load", instruction.type)
    pointer = context.scalar(instruction.operands[0])
    return read(
        context, pointer, _leaves_in_memory(instruction.type), instruction.align, "volatile" in instruction.words
    )


def store(context: Context, instruction: Instruction) -> Values:
    value, pointer = instruction.operands
    if "atomic" in instruction.words:
        _atomic_each(context, instruction, "exchange", value.type, context.lower(value))
    else:
        leaves, volatile = _leaves_in_memory(value.type), "volatile" in instruction.words
        write(context, context.scalar(pointer), leaves, context.lower(value), instruction.align, volatile)
    return ()


def read_modify_write(context: Context, instruction: Instruction) -> Values:
    name, value = instruction.words[-1], instruction.operands[1]
    if name not in _ATOMICS:
        raise UnsupportedError(f"the atomic operation '{name}'")
    return _atomic_each(context, instruction, _ATOMICS[name], value.type, context.lower(value))


def compare_exchange(context: Context, instruction: Instruction) -> Values:
    expected, new = map(context.lower, instruction.operands[1:])
    (old,) = _atomic_each(context, instruction, "cas", instruction.operands[1].type, expected, new)
    return old, context.build.compare("eq", old, expected[0])


def fence(context: Context, instruction: Instruction) -> Values:
    scope = _SCOPES.get(instruction.scope.partition("-")[0], Scope.WARP)
    context.build.emit(Fence(scope, context.build.position, instruction.ordering))
    return ()


def allocate(context: Context, instruction: Instruction) -> Values:
    type = instruction.type
    if instruction.operands:
        count = context.scalar(instruction.operands[0])
        if not isinstance(count, Const):
            raise UnsupportedError("a local array whose size is not a constant")
        type = context.module.types.layout.array(count.bits, type)
    return (context.add_variable(context.build.hint, Space.PRIVATE, type, {}),)


def element_pointer(context: Context, instruction: Instruction) -> Values:
    build, type = context.build, instruction.type
    base, *indices = instruction.operands
    if any(operand.type.kind == "vector" for operand in instruction.operands):
        raise UnsupportedError("a vector of addresses")
    distance: Operand = bytes_constant(0)
    for depth, index in enumerate(indices):
        if depth and type.kind == "struct":
            offset, type = type.member(int(index.text))
            step: Operand = bytes_constant(offset)
        else:
            type = type.members[0] if depth else type
            count = context.scalar(index)
            if count.type.bits > base.type.bits:
                count = build.resize(count, Type("i", base.type.bits))
            step = build.binary("mul", build.resize(count, I64, signed=True), type.size)
        distance = build.binary("add", distance, step)
    return (build.op("offset", PTR, context.scalar(base), distance),)
