"""Finds the pointers that arithmetic may have led out of their array, and lets them point anywhere.

The IL takes `offset` to stay in an array. `A[B - A]` does not, and nor may an integer that is an address on one path
and some other number on another. `p - A` within one array, and the low bits of an address, are plain numbers.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from gpurepair.frontend.llvm.folding import signed
from gpurepair.frontend.llvm.tidy import incoming, tidy
from gpurepair.ir.nodes import (
    PTR,
    Address,
    Array,
    Assign,
    Atomic,
    Block,
    Collective,
    Const,
    Copy,
    Havoc,
    Load,
    Operand,
    Space,
    Statement,
    Store,
    Var,
)
from gpurepair.ir.operands import targets_of
from gpurepair.ir.operations import COMPARISONS, FLOAT_COMPARISONS, FUNCTION_PREFIX

_MAX_ALIGNMENT = 4096


class _Number(Enum):
    PLAIN = auto()
    DISTANCE = auto()
    """It may be how far one array lies from another."""


class _Near(NamedTuple):
    """An address, or a number that is made from one address and plain numbers."""

    origin: Operand
    visible: bool = True
    """Whether the later stages can trace it to its arrays. They cannot through shared memory, a shuffle or a float."""


_Kind = _Number | _Near


def release_strays(blocks: list[Block], arrays: Mapping[str, Array], pointer_bits: int) -> list[Block]:
    steps = {s.target: s for block in blocks for s in block.statements if isinstance(s, Assign)}
    casts = any(step.op == "bitcast" and PTR in (step.target.type, step.args[0].type) for step in steps.values())
    if not casts and all(array.element != PTR for array in arrays.values()):
        return blocks
    kinds = _Kinds(blocks, arrays)

    def is_absolute(number: Operand) -> bool:
        """Shared memory starts near zero, so a short number that comes from no array's address may lie in any."""
        widening = steps.get(number) if isinstance(number, Var) else None
        is_short = widening is not None and widening.op in ("zext", "sext") and pointer_bits == number.type.bits
        return is_short and kinds.of(number) is _Number.PLAIN

    def release(statement: Statement) -> Statement:
        if isinstance(statement, Assign) and statement.target.type == PTR and statement.op in ("offset", "bitcast"):
            number = statement.args[-1]
            if kinds.of(number) is _Number.DISTANCE:
                return Havoc(statement.target, "a pointer that may lead from one array to another", statement.position)
            if statement.op == "bitcast" and is_absolute(number):
                return Havoc(statement.target, "a pointer that is made from a plain number", statement.position)
        return statement

    released = [replace(block, statements=tuple(map(release, block.statements))) for block in blocks]
    return blocks if released == blocks else tidy(released)


class _Kinds:
    """What each value owes to addresses.

    It starts from the hope that all the values which meet in a variable have one origin. A variable for which that
    fails becomes an origin itself, and the work starts again, since what followed from the hope is stale.
    """

    def __init__(self, blocks: list[Block], arrays: Mapping[str, Array]) -> None:
        self._blocks, self._arrays, self._passed = blocks, arrays, incoming(blocks)
        self._defined = {param for block in blocks for param in block.params}
        self._defined |= {target for block in blocks for s in block.statements for target in targets_of(s)}
        self._origins: dict[Var, _Kind] = {}
        self._kinds: dict[Var, _Kind] = {}
        self._held: dict[Operand | None, set[int | None]] = {}
        """By array, or None for any: the widths of the addresses stored there as numbers, and None for a distance."""
        settled = False
        while not settled:
            hopes, before = dict(self._origins), (dict(self._kinds), sum(map(len, self._held.values())))
            self._sweep()
            settled = before == (self._kinds, sum(map(len, self._held.values())))
            if hopes != self._origins:
                self._kinds, settled = {}, False

    def of(self, value: Operand) -> _Kind | None:
        """None for a value that is unset, or not reached yet."""
        if isinstance(value, Var) and value in self._defined:
            return self._kinds.get(value)
        return _Near(value) if value.type == PTR else _Number.PLAIN

    def _sweep(self) -> None:
        for block in self._blocks:
            for param in block.params:
                self._set(param, self._meet(param, self._passed.get(param, ())))
            for statement in block.statements:
                self._store(statement)
                for target in targets_of(statement):
                    self._set(target, self._result(statement, target))

    def _set(self, target: Var, kind: _Kind | None) -> None:
        old = self._kinds.get(target)
        if kind is None or old is _Number.DISTANCE or (kind is _Number.PLAIN and old):
            return
        if isinstance(old, _Near) and isinstance(kind, _Near) and old != kind:
            self._origins[target] = _Near(target, kind.visible and old.visible)
        else:
            self._kinds[target] = kind

    def _meet(self, target: Var, values: Iterable[Operand]) -> _Kind | None:
        pairs = [(value, kind) for value in values if (kind := self.of(value))]
        kinds = {kind for _, kind in pairs}
        near = [kind for kind in kinds if isinstance(kind, _Near)]
        if _Number.DISTANCE in kinds:
            return _Number.DISTANCE
        if not near:
            return _Number.PLAIN if kinds else None
        sources = {isinstance(kind, _Near) and kind.visible for value, kind in pairs if not isinstance(value, Const)}
        if len(sources) > 1:
            return _Number.DISTANCE
        if len(kinds) > 1 and target not in self._origins:
            self._origins[target] = _Near(target, near[0].visible)
        return self._origins.get(target, near[0])

    def _result(self, statement: Statement, target: Var) -> _Kind | None:
        if isinstance(statement, Assign):
            return self._computed(statement)
        if target.type == PTR:
            return _Near(target)
        if isinstance(statement, Havoc):
            return None if statement.unset else _Number.PLAIN
        if isinstance(statement, Collective):
            kinds = set(map(self.of, statement.args)) - {None, _Number.PLAIN}
            if not kinds or statement.op.startswith("match"):
                return _Number.PLAIN
            return _Number.DISTANCE if _Number.DISTANCE in kinds else _Near(target, visible=False)
        if isinstance(statement, Load | Atomic):
            held, address = set(self._held_at(statement.pointer)), self._array(statement.pointer)
            array = self._arrays.get(address.array) if address else None
            if None in held:
                return _Number.DISTANCE
            if target.type.bits in held or (array and array.element == PTR):
                return _Near(target, array is not None and array.space is Space.PRIVATE)
        return _Number.PLAIN

    def _computed(self, step: Assign) -> _Kind | None:
        op, target, args = step.op, step.target, step.args
        if op == "select":
            return self._meet(target, args[1:])
        if op in ("offset", "peer"):
            return self.of(args[0])
        kinds = [self.of(arg) for arg in args]
        near = [kind for kind in kinds if isinstance(kind, _Near)]
        if target.type == PTR:
            return self._origins.get(target) or (near[0] if near and near[0].visible else _Near(target))
        if op in COMPARISONS or op in FLOAT_COMPARISONS or _keeps_low_bits(step):
            return _Number.PLAIN
        if _Number.DISTANCE in kinds:
            return _Number.DISTANCE
        if not near:
            return None if kinds and not any(kinds) else _Number.PLAIN
        if len(set(near)) > 1 or _negates(step, kinds):
            return _Number.DISTANCE
        if op == "urem" or (op in ("sub", "xor") and len(near) == 2):
            return _Number.PLAIN
        hides = target.type.is_float or op.startswith(FUNCTION_PREFIX)
        return self._origins.get(target) or near[0]._replace(visible=near[0].visible and not hides)

    def _array(self, pointer: Operand) -> Address | None:
        kind = self.of(pointer)
        return kind.origin if isinstance(kind, _Near) and isinstance(kind.origin, Address) else None

    def _held_at(self, pointer: Operand) -> Iterator[int | None]:
        array = self._array(pointer)
        for holder, contents in self._held.items():
            if array is None or holder in (None, array):
                yield from contents

    def _store(self, statement: Statement) -> None:
        if isinstance(statement, Copy):
            pointer, contents = statement.destination, set(self._held_at(statement.source))
        elif isinstance(statement, Store | Atomic):
            values = statement.values if isinstance(statement, Store) else statement.args
            numbers = [(value.type.bits, self.of(value)) for value in values if value.type != PTR]
            pointer, contents = statement.pointer, {bits for bits, kind in numbers if isinstance(kind, _Near)}
            contents |= {None for _, kind in numbers if kind is _Number.DISTANCE}
        else:
            return
        self._held.setdefault(self._array(pointer), set()).update(contents)


def _keeps_low_bits(step: Assign) -> bool:
    limits = {"and": step.args, "urem": step.args[1:], "srem": step.args[1:]}.get(step.op, ())
    return any(isinstance(limit, Const) and limit.bits <= _MAX_ALIGNMENT for limit in limits)


def _negates(step: Assign, kinds: list[_Kind | None]) -> bool:
    """Whether it takes an address away from something else, which may be another array's."""
    factors = [signed(arg) for arg in step.args if isinstance(arg, Const)]
    if step.op == "sub":
        return kinds[0] is _Number.PLAIN
    return (step.op == "mul" and any(factor < 0 for factor in factors)) or (step.op == "xor" and -1 in factors)
