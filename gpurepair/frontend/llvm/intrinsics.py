"""Lowers the `__gpurepair_*` functions, which include/common/gpurepair_intrinsics.h describes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import cast, get_args

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm import memory
from gpurepair.frontend.llvm.builder import Builder, Values
from gpurepair.frontend.llvm.context import Context
from gpurepair.frontend.llvm.folding import bytes_constant, constant
from gpurepair.frontend.llvm.syntax import Instruction
from gpurepair.ir.nodes import (
    BOOL,
    I32,
    Assign,
    Barrier,
    Claim,
    ClaimKind,
    Collective,
    Commit,
    Const,
    Copy,
    Fence,
    Operand,
    Scope,
    Site,
    Space,
    Touch,
    Type,
    Wait,
)
from gpurepair.ir.operations import ATOMICS, AXES, COLLECTIVES, FUNCTION_PREFIX, MATH_PREFIX, OPERATIONS

PREFIX = "__gpurepair_"
MARKER = f"{FUNCTION_PREFIX}marker."
"""Starts the operations that `__gpurepair_marker_*` become, which are kept for a later stage even if unused."""

_SCOPES = (Scope.WARP, Scope.BLOCK, Scope.GRID)
_SPACE_BITS = {1: Space.SHARED, 2: Space.GLOBAL}


@dataclass
class Call:
    """A call of a function that has no body."""

    context: Context
    instruction: Instruction
    name: str

    @property
    def build(self) -> Builder:
        return self.context.build

    @property
    def types(self) -> tuple[Type, ...]:
        return self.instruction.type.types

    @cached_property
    def values(self) -> list[Values]:
        return [self.context.lower(operand) for operand in self.instruction.operands]

    @cached_property
    def args(self) -> Values:
        return tuple(scalar for value in self.values for scalar in value)

    def literal(self, index: int) -> int:
        value = self.args[index]
        if not isinstance(value, Const):
            raise UnsupportedError(f"a call of '{self.name}' whose argument is not a constant")
        return value.bits

    def text(self, index: int) -> str:
        return self.context.string(self.args[index]) or ""

    def each(self, op: str) -> Values:
        """Applies an operation element by element. A scalar argument goes with every element."""
        return tuple(
            self.build.op(op, type, *(value[index % len(value)] for value in self.values))
            for index, type in enumerate(self.types)
        )

    def opaque(self, name: str) -> Values:
        """Some function of all the arguments."""
        several = len(self.types) > 1
        return tuple(
            self.build.op(f"{FUNCTION_PREFIX}{name}{f'.{index}' * several}", type, *self.args)
            for index, type in enumerate(self.types)
        )

    def havoc(self, reason: str) -> Values:
        return tuple(self.build.havoc(type, reason) for type in self.types)


def lanes(context: Context, scope: Scope, mask: Operand | None) -> Operand | None:
    """A mask as the IL wants it: None for all."""
    everyone = (1 << context.options.warp_size) - 1
    return None if scope != Scope.WARP or (isinstance(mask, Const) and mask.bits & everyone == everyone) else mask


def collective(context: Context, op: str, type: Type, scope: Scope, mask: Operand | None, *args: Operand) -> Operand:
    target = context.build.variable(type)
    context.build.emit(Collective(target, op, scope, lanes(context, scope, mask), args, context.build.position))
    return target


def launch_value(build: Builder, name: str, axis: Operand, type: Type) -> Operand:
    result: Operand = Const(int(name.endswith("_dim")), type)
    for number, letter in enumerate(AXES):
        result = build.select(build.compare("eq", axis, number), build.op(f"{name}.{letter}", type), result)
    return result


def _launch(call: Call) -> Values:
    return (launch_value(call.build, call.name, call.args[0], call.types[0]),)


def barrier(build: Builder, scope: Scope, flags: Operand, mask: Operand | None) -> None:
    """Threads that pass different flags reach different barriers, which is the divergence that it is."""

    def emit(bits: int) -> Values:
        spaces = frozenset(space for bit, space in _SPACE_BITS.items() if bits & bit)
        build.emit(Barrier(scope, spaces, mask, build.position))
        return ()

    flags = build.binary("and", flags, 3)
    for bits in range(4):
        build.when(build.compare("eq", flags, bits), partial(emit, bits))


def _barrier(call: Call) -> Values:
    scope = _SCOPES[call.literal(0)]
    barrier(call.build, scope, call.args[1], lanes(call.context, scope, call.args[2]))
    return ()


def _unsupported(call: Call) -> Values:
    raise UnsupportedError(call.text(0) or "a construct of a library")


def _note(call: Call) -> Values:
    notes = call.context.assumptions if call.name == "assumption" else call.context.warnings
    notes[call.text(0)] = None
    return ()


def _scoped(call: Call) -> Values:
    """A new variable, so that the scope holds for one operation and not for the pointer's other uses."""
    build = call.build
    alias = build.variable(call.types[0])
    build.definitions[alias] = step = Assign(alias, "offset", (call.args[0], bytes_constant(0)), build.position)
    build.emit(step)
    call.context.scopes[alias] = _SCOPES[call.literal(1)]
    return (alias,)


def _copy_group(call: Call) -> Values:
    context, build = call.context, call.build
    destination, source, length, given = call.args
    context.events += 1
    # A call in a loop makes many events, and to wait for one of them must not end the others.
    new = collective(context, "opaque.uniform", I32, Scope.BLOCK, None) if context.in_loop else None
    event = build.resize(given, I32)
    event = build.select(build.truth(event), event, new or Const(context.events, I32))
    build.emit(Copy(destination, source, build.length(length), build.position, mode="group", event=event))
    return (build.resize(event, call.types[0]),)


def _statement(call: Call) -> Values:
    build, name, at = call.build, call.name, call.build.position
    if name == "fence":
        build.emit(Fence(_SCOPES[call.literal(0)], at))
    elif name == "site":
        build.emit(Site(call.literal(0), at))
    elif name == "commit":
        build.emit(Commit(at))
    elif name == "wait":
        build.emit(Wait(call.literal(0), None, at))
    elif name == "wait_event":
        build.emit(Wait(0, build.resize(call.args[0], I32), at))
    elif name == "copy_async":
        length = build.length(call.args[2])
        align = length.bits if isinstance(length, Const) and length.bits in (4, 8, 16) else 1
        build.emit(Copy(call.args[0], call.args[1], length, at, align, "async"))
    else:
        build.emit(Touch(name == "touch_write", call.args[0], build.length(call.args[1]), at))
    return ()


def _known(name: str, table: dict[str, int]) -> str:
    """The operation that a C name stands for."""
    op = next((op for op in table if op.replace(".", "_") == name), None)
    if op is None:
        raise UnsupportedError(f"the unknown operation '{name}'")
    return op


def _atomic(call: Call, name: str) -> Values:
    op, scope = _known(name, ATOMICS), _SCOPES[call.literal(-1)]
    results = []
    for index, type in enumerate(call.types):
        pointer = call.build.offset(call.args[0], index * type.size)
        args = tuple(value[index] for value in call.values[1:-1])
        results.append(memory.atomic(call.context, op, pointer, args, type, scope))
    return tuple(results)


def _collective(call: Call, name: str) -> Values:
    op, scope, mask = _known(name, COLLECTIVES), _SCOPES[call.literal(0)], call.args[1]
    return tuple(
        collective(call.context, op, type, scope, mask, *(value[index % len(value)] for value in call.values[2:]))
        for index, type in enumerate(call.types)
    )


def _claim(call: Call, name: str) -> Values:
    kind = name.removesuffix("_everywhere")
    if kind not in get_args(ClaimKind):
        raise UnsupportedError(f"the unknown claim '{name}'")
    build, message = call.build, call.text(1) if len(call.args) > 1 else ""
    build.emit(Claim(cast(ClaimKind, kind), build.truth(call.args[0]), message, build.position, kind != name))
    return ()


def mark(build: Builder, name: str, type: Type, args: Values) -> Operand:
    target = build.variable(type)
    build.emit(Assign(target, MARKER + name, args, build.position))
    return target


def _marker(call: Call, name: str) -> Values:
    results = tuple(mark(call.build, name, type, call.args) for type in call.types or (BOOL,))
    return results[: len(call.types)]


_FUNCTIONS: dict[str, Callable[[Call], Values]] = {
    **dict.fromkeys(("thread", "block", "block_dim", "grid_dim", "global_offset"), _launch),
    **dict.fromkeys(("fence", "site", "commit", "wait", "wait_event", "copy_async"), _statement),
    **dict.fromkeys(("touch_read", "touch_write"), _statement),
    **dict.fromkeys(("work_dim", "lane"), lambda call: call.each(call.name)),
    **dict.fromkeys(("assumption", "warning"), _note),
    "warp_size": lambda call: (constant(call.context.options.warp_size, call.types[0]),),
    "barrier": _barrier,
    "unsupported": _unsupported,
    "copy_group": _copy_group,
    "scoped": _scoped,
}
_FAMILIES: dict[str, Callable[[Call, str], Values]] = {
    "atomic": _atomic,
    "collective": _collective,
    "claim": _claim,
    "marker": _marker,
    "havoc": lambda call, _: call.havoc(call.text(0)),
    "op": lambda call, name: call.each(_known(name.partition("__")[0], OPERATIONS)),
    "math": lambda call, name: call.each(MATH_PREFIX + name.partition("__")[0]),
    "function": Call.opaque,
}


def lower_intrinsic(call: Call) -> Values:
    """The call's name comes without `PREFIX`."""
    if call.name in _FUNCTIONS:
        return _FUNCTIONS[call.name](call)
    family, _, name = call.name.partition("_")
    if family not in _FAMILIES:
        raise UnsupportedError(f"the unknown intrinsic '{PREFIX}{call.name}'")
    return _FAMILIES[family](call, name)
