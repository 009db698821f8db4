"""From the effect of an error in a result to that of an error in an operand, given the profiled values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpurepair.analyses.resilience import effects
from gpurepair.analyses.resilience.effects import at_least, numbers, width_mask
from gpurepair.ir.nodes import Assign, Type
from gpurepair.simulator.arithmetic import Function, exact, stand_in
from gpurepair.simulator.values import Vector, float_bits, signed, wrap

_ORDERS = ("ult", "ule", "slt", "sle", "folt", "fole")
COMPARISONS = (*_ORDERS, "eq", "ne", "foeq")
_TINY = np.finfo(np.float64).smallest_subnormal


def _only_size_counts(rows: Vector, type_: Type) -> bool:
    """Whether large errors matter wherever any do. In a hash they may not, and the exact bits of an error count."""
    matters = np.bitwise_or.reduce(rows, axis=(0, 1))
    return bool(((matters == 0) | (matters >> type_.bits - 1 != 0)).all())


class Operation:
    """One execution of a pure operation. Its methods take and give the rows of an `Effect`."""

    def __init__(self, op: str, type_: Type, types: Sequence[Type], args: Sequence[Vector], result: Vector) -> None:
        self._op, self._type, self._types = op, type_, tuple(types)
        self._args, self.result = args, result

    @classmethod
    def of(cls, statement: Assign, args: Sequence[Vector], result: Vector) -> Operation:
        return cls(statement.op, statement.target.type, [arg.type for arg in statement.args], args, result)

    @classmethod
    def evaluated(cls, op: str, type_: Type, args: Sequence[Vector]) -> Operation:
        """For an operation whose arguments and result have one type."""
        types = (type_,) * len(args)
        return cls(op, type_, types, args, (exact(op, type_, types) or stand_in(op, type_))(*args))

    def to_operand(self, rows: Vector, index: int) -> Vector:
        op, type_ = self._op, self._types[index]
        if op in COMPARISONS:
            return self.to_compared(effects.reached(rows), index)
        if op == "select":
            return self._select(rows, index)
        if op == "bitcast" and type_ != self._type:
            return effects.from_masks(effects.to_masks(rows, self.result, self._type), self.result, type_)
        if op in ("copy", "bitcast", "add", "offset") or (op == "sub" and index == 0):
            return rows
        if op in ("sub", "fneg"):
            return rows[:, ::-1]
        if op in ("trunc", "zext", "sext") and type_.bits > 1:
            return self._resized(rows, type_) & width_mask(type_)
        if op == "mul" or (op == "shl" and index == 0):
            factor = self._args[1 - index] if op == "mul" else 1 << self._args[1]
            if _only_size_counts(rows, type_) or (np.bitwise_count(factor) <= 1).all():
                return self._scaled(rows, factor)
        if op in ("fadd", "fsub", "fmul", "fdiv", "fpconvert"):
            return self._linear(rows, index)
        return self._bit_by_bit(rows, index)

    def to_compared(self, flags: Vector, index: int, margin: Vector | int = 0) -> Vector:
        """`flags` says which outcomes the other answer leads to. An error must pass the turning point by `margin`."""
        type_ = self._types[index]
        if self._op in _ORDERS:
            gaps = self._gaps(index) + margin
        else:
            gaps = np.where(self.result == (self._op != "ne"), _TINY, np.inf)[None].repeat(2, axis=0) + margin
        if type_.is_float:
            return np.where(flags[:, None], np.maximum(gaps, _TINY), np.inf)
        masks = at_least(gaps) & width_mask(type_)
        if self._op not in _ORDERS:
            # Unequal values become equal only if one bit is all that sets them apart.
            apart = self._args[0] ^ self._args[1]
            masks |= apart * (np.bitwise_count(apart) == 1)
        elif self._op[0] == "s":
            args, top = list(self._args), np.uint64(1 << type_.bits - 1)
            args[index] = wrap(args[index] ^ top, type_)
            masks = masks & ~top | top * (self._function()(*args) != self.result)
        return np.asarray(flags[:, None] * masks)

    def if_turned(self, rows: Vector, index: int, where: Vector) -> Vector:
        """Of the errors in an operand that lead to these rows, those that also change the comparison's answer."""
        turns = self.to_compared(where[None], index)
        return np.asarray(rows + turns if self._types[index].is_float else rows & turns)

    def _gaps(self, index: int) -> Vector:
        """The least error, up and down, that changes the answer of an ordering."""
        type_, holds = self._types[0], self.result.view(bool)
        if type_.is_float:
            left, right = (numbers(arg, type_) for arg in self._args)
            gap = np.abs(right - left)
        else:
            low, high = (signed(arg, type_) if self._op[0] == "s" else arg for arg in self._args)
            distance = wrap(np.maximum(low, high) - np.minimum(low, high), type_)
            gap = distance.astype(np.float64) + (holds == self._op.endswith("e"))
        upwards = holds if index == 0 else ~holds
        # An unsigned value that is lowered past zero becomes huge.
        wraps = self._args[index] + 1.0 if self._op[0] == "u" else np.inf
        return np.array([np.where(upwards, gap, np.inf), np.where(upwards, wraps, gap)])

    def _select(self, rows: Vector, index: int) -> Vector:
        condition, first, second = self._args
        if index == 0:
            other = np.where(condition, second, first)
            return effects.from_flags(effects.follow(rows, self.result, other, self._type)) & 1
        return np.where(condition == (index == 1), rows, effects.nothing(rows.dtype))

    def _resized(self, rows: Vector, type_: Type) -> Vector:
        if self._op == "trunc":
            return rows
        top = np.uint64(1 << type_.bits - 1)
        if self._op == "zext":
            # A value that is lowered past zero becomes huge.
            wraps, up, down = at_least(self._args[0] + 1.0), rows[:, 0], rows[:, 1]
            return np.stack([up, down & ~wraps | wraps * (up & top != 0)], axis=1)
        # The sign bit counts downwards.
        return np.asarray(rows & ~top | np.where(self._args[0] & top, rows[:, :1], rows[:, 1:]) & top)

    def _scaled(self, rows: Vector, factor: Vector) -> Vector:
        """An error grows by the factor, and is lost only if the factor's low zeros push it out of the result."""
        type_ = self._type
        value = signed(wrap(factor, type_), type_).astype(np.float64)
        shift = np.rint(np.log2(np.maximum(np.abs(value), 1))).astype(np.uint64)
        kept = width_mask(type_) >> np.bitwise_count(~factor & (factor - 1))
        if (value < 0).any():
            rows = np.where(value < 0, rows[:, ::-1], rows)
        overflowing = (rows >> (type_.bits - 1)) * ~(width_mask(type_) >> shift)
        return np.asarray((rows >> shift | overflowing) & kept)

    def _linear(self, rows: Vector, index: int) -> Vector:
        """An error is scaled by the slope, and lost if it is under half of the result's last place."""
        op = self._op
        slope = np.array([-1.0 if op == "fsub" and index else 1.0])
        if op in ("fmul", "fdiv"):
            other = numbers(self._args[1 - index if op == "fmul" else 1], self._type)
            slope = other if op == "fmul" else -numbers(self.result, self._type) / other if index else 1 / other
        rounding = effects.steps(self.result, np.ones(1, np.uint64), self._type) / 2
        least = np.maximum(rows, np.maximum(rounding, _TINY)) / np.abs(slope)
        # A result that has overflowed, or is not a number, stays so.
        least = np.where(np.isnan(least) | ~np.isfinite(rounding), np.inf, least)
        return np.where(slope < 0, least[:, ::-1], least) if (slope < 0).any() else least

    def _bit_by_bit(self, rows: Vector, index: int) -> Vector:
        """For any operation: compute its result for each size of error."""
        type_, value = self._types[index], self._args[index]
        powers = np.uint64(1) << np.arange(type_.bits, dtype=np.uint64)[:, None]
        if type_.is_float:
            errors = effects.steps(value, powers, type_)
            wrong = float_bits(numbers(value, type_) + np.array([errors, -errors]), type_)
        else:
            errors = powers.astype(value.dtype)
            wrong = wrap(np.array([value + errors, value - errors]), type_)
        args = [np.broadcast_to(arg, wrong.shape).ravel() for arg in self._args]
        args[index] = wrong.ravel()
        results = self._function()(*args).reshape(wrong.shape)
        hits = effects.follow(rows[:, :, None, None], self.result, results, self._type)
        return effects.from_masks(np.bitwise_or.reduce(hits * powers, axis=2), value, type_)

    def _function(self) -> Function:
        return exact(self._op, self._type, self._types) or stand_in(self._op, self._type)
