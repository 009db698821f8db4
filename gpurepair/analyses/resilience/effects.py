"""What an error in a value would lead to, for each lane and each size and direction of error.

An error in an integer adds or takes away a power of two, as a flipped bit does. So an outcome is a pair of bit masks,
up and down: bit `b` is set if an error of `2**b` leads to it. For a float an outcome is a pair of thresholds: the
least error, up and down, that leads to it, or infinity.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from gpurepair.ir.nodes import Type
from gpurepair.simulator.values import Vector, float_bits, floats, signed, wrap

ONES = np.uint64(2**64 - 1)
_MOST_CRASHES, _MOST_GUARDS, _MOST_ALIKE = 3, 16, 4
_ROUNDS_UP = 0.76
"""A threshold of this much of a power of two becomes that power again, the next time that it is made a mask."""


class Span(NamedTuple):
    """When in the profile a crash would happen; or, for a guard, which part of it the thread would be steered past."""

    is_guard: bool
    first: float
    last: float
    passed: float = -1
    """When the value passes a jump or a choice on its way to the crash."""

    def prevents(self, crash: Span) -> bool:
        return (self.first < crash.first and crash.last < self.last) or self.first < crash.passed < self.last


class Effect(NamedTuple):
    rows: Vector
    """Indexed by outcome, direction and lane. The first outcome is a wrong output, and `spans` describes the rest."""
    spans: tuple[Span, ...] = ()

    def crash(self) -> Vector:
        """All crashes as one outcome."""
        rows = [self.rows[index] for index, span in enumerate(self.spans, 1) if not span.is_guard]
        dtype = self.rows.dtype
        return np.asarray(reduce(either(dtype), rows) if rows else np.full_like(self.rows[0], nothing(dtype)))

    def at(self, time: float) -> Effect:
        """With crashes that happen only if the value gets past this point."""
        return Effect(self.rows, tuple(span if span.is_guard else Span(*span[:3], time) for span in self.spans))


def either(dtype: np.dtype[np.generic]) -> np.ufunc:
    return np.fmin if dtype.kind == "f" else np.bitwise_or


def nothing(dtype: np.dtype[np.generic]) -> float:
    return np.inf if dtype.kind == "f" else 0


def reached(rows: Vector) -> Vector:
    """For each outcome and lane, whether any error leads to it."""
    some = rows != nothing(rows.dtype)
    return np.asarray(some[..., 0, :] | some[..., 1, :])


def from_flags(flags: Vector) -> Vector:
    """Masks in which every error leads to the flagged outcomes."""
    return np.repeat(flags[..., None, :] * ONES, 2, axis=-2)


def combine(effects: Sequence[Effect]) -> Effect:
    """The effect of an error in a value that has all these uses.

    A crash does not happen if the same error steers the thread past the access, as in `if (i < n) a[i]`.
    """
    if len(effects) == 1:
        return effects[0]
    merge = either(effects[0].rows.dtype)
    by_span: dict[Span, Vector] = {}
    for effect in effects:
        for span, row in zip(effect.spans, effect.rows[1:], strict=True):
            by_span[span] = merge(by_span[span], row) if span in by_span else row
    others = sorted(by_span.items())
    guards = [(span, row) for span, row in others if span.is_guard]
    harm = reduce(merge, (_unguarded_harm(effect, guards) for effect in effects))
    crashes = []
    for span, row in others[: len(others) - len(guards)]:
        for guard, steered in guards if harm.dtype.kind == "u" else ():
            if guard.prevents(span):
                row = row & ~steered
        crashes.append((span, row))
    kept = _distinct_guards(guards) + _fewer_crashes(crashes, merge)
    return Effect(np.array([harm, *(row for _, row in kept)]), tuple(span for span, _ in kept))


def _unguarded_harm(use: Effect, guards: list[tuple[Span, Vector]]) -> Vector:
    """Nor does a wrong address do harm, if the thread is steered past it. Its guard knows what harm that does."""
    harm: Vector = use.rows[0]
    crashes = [span for span in use.spans if not span.is_guard]
    for guard, steered in guards if crashes and harm.dtype.kind == "u" else ():
        if guard not in use.spans and all(guard.first < span.first and span.last < guard.last for span in crashes):
            harm = harm & ~steered
    return harm


def _distinct_guards(guards: list[tuple[Span, Vector]]) -> list[tuple[Span, Vector]]:
    """The guards of one loop end together, and are much alike."""
    ends = [span.last for span, _ in guards]
    return [pair for i, pair in enumerate(guards) if i < _MOST_ALIKE or ends[i - _MOST_ALIKE] != ends[i]][:_MOST_GUARDS]


def _fewer_crashes(crashes: list[tuple[Span, Vector]], merge: np.ufunc) -> list[tuple[Span, Vector]]:
    """Joins those that are closest in time."""
    while len(crashes) > _MOST_CRASHES:
        index = min(range(len(crashes) - 1), key=lambda i: crashes[i + 1][0].last - crashes[i][0].first)
        (one, one_row), (other, other_row) = crashes[index : index + 2]
        span = Span(False, one.first, max(one.last, other.last), one.passed if one.passed == other.passed else -1)
        crashes[index : index + 2] = [(span, merge(one_row, other_row))]
    return crashes


def at_least(sizes: Vector) -> Vector:
    """The mask of the powers of two that are at least as large."""
    exponents = np.frexp(np.minimum(np.maximum(sizes, 1), 2.0**65) - 1.0)[1]
    return np.asarray(ONES << exponents.astype(np.uint64))


def width_mask(type_: Type) -> np.uint64:
    return np.uint64((1 << type_.bits) - 1)


def numbers(bits: Vector, type_: Type) -> Vector:
    return floats(bits, type_).astype(np.float64)


def magnitude_bits(bits: Vector, type_: Type) -> Vector:
    return bits & ((1 << type_.bits - 1) - 1)


def steps(bits: Vector, distances: Vector, type_: Type) -> Vector:
    """How much a float grows in size if its bit pattern is raised by `distances`."""
    size = magnitude_bits(bits, type_)
    largest = float_bits(np.array([np.inf]), type_) - 1
    raised = np.minimum(size + np.minimum(distances, largest), largest).astype(bits.dtype)
    return np.asarray(numbers(raised, type_) - numbers(size, type_))


def to_masks(rows: Vector, bits: Vector, type_: Type) -> Vector:
    """A float's thresholds as masks, in units of its last place."""
    if not type_.is_float:
        return rows
    size = magnitude_bits(bits, type_)
    distances = float_bits(numbers(size, type_) + rows, type_) - size
    return np.asarray(at_least(distances) * np.isfinite(rows) & width_mask(type_))


def from_masks(masks: Vector, bits: Vector, type_: Type) -> Vector:
    if not type_.is_float:
        return masks & width_mask(type_)
    lowest = masks & -masks
    thresholds = steps(bits, lowest, type_) * np.where(lowest == 1, 0.5, _ROUNDS_UP)
    return np.where((lowest != 0) & (thresholds >= 0), thresholds, np.inf)


def follow(rows: Vector, old: Vector, new: Vector, type_: Type) -> Vector:
    """For each outcome, whether a value that should be `old` leads to it by being `new`.

    `rows` must broadcast against the values once its first two axes are taken off.
    """
    if type_.is_float:
        error = numbers(new, type_) - numbers(old, type_)
        size = np.where(np.isnan(error), np.inf, np.abs(error))
        least = np.where(error > 0, rows[:, 0], rows[:, 1])
        return np.asarray((size >= least) & (least < np.inf) & (new != old) & (error != 0))
    error = signed(wrap(new - old, type_), type_)
    return np.asarray(np.where(error > 0, rows[:, 0], rows[:, 1]) & np.abs(error).view(old.dtype) != 0)


def flipped(rows: Vector, bits: Vector, type_: Type) -> Vector:
    """For each outcome and lane, the mask of the value's own bits that lead to it when they flip."""
    if not type_.is_float:
        return np.asarray((rows[:, 0] & ~bits.astype(np.uint64) | rows[:, 1] & bits) & width_mask(type_))
    size, sign = magnitude_bits(bits, type_), np.uint64(1 << type_.bits - 1)
    value, negative = numbers(size, type_), bits != size
    outwards, inwards = np.where(negative, rows[:, 1], rows[:, 0]), np.where(negative, rows[:, 0], rows[:, 1])
    growing = to_masks(outwards, bits, type_) & ~size.astype(np.uint64) & (sign - 1)
    shrinking = at_least(size - float_bits(np.maximum(value - inwards, 0), type_)) * (inwards <= value) & size
    return np.asarray(growing | shrinking | sign * ((inwards <= 2 * value) & (value > 0)))
