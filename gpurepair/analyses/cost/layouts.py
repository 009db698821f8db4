"""Other layouts of a shared array, which may cure its bank conflicts: paddings and XOR swizzles."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpurepair.analyses.hardware import WORD, Hardware, low_bit
from gpurepair.ir.nodes import Array

_EXTRAS = (1, 2, 4, 8, 16)
_STRETCHES = (1, 2, 4, 8)
"""Lanes that are this many rows apart conflict unless the pattern changes as slowly."""


class Arithmetic(NamedTuple):
    """On offsets, be they numbers, terms or IL. The second operand of `times`, `div` and `mod` is an int."""

    add: Callable[[Any, Any], Any] = operator.add
    sub: Callable[[Any, Any], Any] = operator.sub
    times: Callable[[Any, int], Any] = operator.mul
    div: Callable[[Any, int], Any] = operator.floordiv
    mod: Callable[[Any, int], Any] = operator.mod
    xor: Callable[[Any, Any, int], Any] = lambda left, right, _: left ^ right
    """Of two numbers below the third, which is a power of two."""


@dataclass(frozen=True)
class Padding:
    """`extra` unused elements after each row, or after each `period` elements of it, which is a power of two."""

    extra: int
    period: int | None = None

    def run(self, array: Array) -> int:
        """The bytes that stay together."""
        return (self.period or array.shape[-1]) * array.element_size

    def move(self, offset: Any, array: Array, do: Arithmetic) -> Any:
        return do.add(offset, do.times(do.div(offset, self.run(array)), self.extra * array.element_size))

    def gaps(self, index: str) -> str:
        """In C. After a signed division nvcc no longer merges adjacent accesses, and after a shift it does."""
        return f"({index} >> {(self.period or 1).bit_length() - 1})" + f" * {self.extra}" * (self.extra > 1)

    def describe(self, array: Array) -> str:
        if self.period:
            row = array.label + "[...]" * (len(array.shape) - 1)
            return f"write {row}[i + {self.gaps('i')}] for {row}[i], and lengthen it to match"
        *outer, last = array.shape
        return f"declare it as {array.label}{''.join(f'[{length}]' for length in (*outer, last + self.extra))}"


@dataclass(frozen=True)
class Swizzle:
    """Runs of `unit` elements change places within their row, in one of `phases` ways.

    The way changes every `period` rows. If it depended on the column, nvcc would no longer merge adjacent accesses.
    """

    unit: int
    phases: int
    period: int

    def run(self, array: Array) -> int:
        return self.unit * array.element_size

    def move(self, offset: Any, array: Array, do: Arithmetic) -> Any:
        row = do.mod(do.div(offset, array.shape[-1] * array.element_size), array.shape[-2])
        span = self.run(array) * self.phases
        low, mask = do.mod(offset, span), do.times(do.mod(do.div(row, self.period), self.phases), self.run(array))
        return do.add(do.sub(offset, low), do.xor(low, mask, span))

    def mask(self, row: str) -> str:
        """In C."""
        shifted = f"({row} >> {self.period.bit_length() - 1})" if self.period > 1 else row
        phase = f"({shifted} & {self.phases - 1})"
        return f"({phase} << {self.unit.bit_length() - 1})" if self.unit > 1 else phase

    def describe(self, array: Array) -> str:
        rows = array.label + "[...]" * (len(array.shape) - 2) + "[r]"
        return f"write {rows}[c ^ {self.mask('r')}] for {rows}[c]"


Layout = Padding | Swizzle


def layouts_of(array: Array, widest: int, hardware: Hardware) -> Iterator[Layout]:
    """The simplest first. All keep accesses of `widest` bytes whole and aligned."""
    size, line = array.element_size, hardware.banks * WORD
    is_flat, unit = len(array.shape) < 2, max(size, widest, WORD)
    if not is_flat:
        yield from (Padding(extra) for extra in _EXTRAS if extra * size % widest == 0 and extra * size <= line // 2)
    if line % size or unit % size:
        return
    for period in (stretch * line // size for stretch in _STRETCHES):
        if is_flat or (period < array.shape[-1] and array.shape[-1] % period == 0):
            yield Padding(unit // size, period)
    if not is_flat and (span := min(low_bit(array.shape[-1] * size), line)) > unit:
        yield from (Swizzle(unit // size, span // unit, stretch * line // span) for stretch in _STRETCHES)
