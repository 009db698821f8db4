"""What one event costs each warp at most.

The indices of threads are enumerated, and so are loop counters and block indices where they have few values. What
is left unknown parts a warp's lanes into families that agree on it. Within a family, addresses are known up to a
common shift, so the hardware's rules apply to each shift in turn.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from gpurepair.analyses.hardware import WORD, Hardware, excess, group_size, linear_index, low_bit
from gpurepair.analyses.outline import Event, Outline
from gpurepair.analyses.outline.evaluation import Values, wraps_in
from gpurepair.results import Index
from gpurepair.simulator.values import Vector
from gpurepair.symbolic.logic import TRUE, any_of, conjuncts, eq, extreme_of, negate
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Op, Term, factor_out, factors, monomial_of, parts, polynomial, total

_ADDRESSES = 1 << 40


class Warps:
    """The warps of a block. Arrays have a row for each, and a column for each lane."""

    def __init__(self, outline: Outline, thread: Index | None) -> None:
        inputs = outline.inputs
        self.size, self.threads = inputs.kernel.warp_size, outline.symbols.threads
        x, y, z = (size.hi for size in inputs.block_dim)
        self.fixed = all(size.is_const for size in inputs.block_dim)
        self.shaped = self.fixed or y == z == 1
        """Whether it is known which thread is in which lane. If not, one row stands for all warps."""
        count = x * y * z if self.shaped else self.size
        linear = np.arange(-(-count // self.size) * self.size).reshape(-1, self.size)
        self.exists = linear < count
        self.chosen = linear_index(thread, (x, y, z)) // self.size if thread and self.shaped else None
        indices = zip(inputs.thread, (linear % x, linear // x % y, linear // (x * y) % z), strict=True)
        self.indices = {index: values for index, values in indices if self.shaped and index in self.threads}
        self._shape = (x, y) if self.shaped else (self.size, 1)

    def threads_of(self, warp: int) -> list[Vector]:
        """Its lanes' indices along x, y and z. A block whose shape is not known is taken to be a warp wide."""
        (x, y), linear = self._shape, np.arange(warp * self.size, (warp + 1) * self.size)
        return [linear % x, linear // x % y, linear // (x * y)]


class Pattern(NamedTuple):
    """An address for each lane: `offsets`, plus a multiple of `grain` that is the same throughout a family."""

    offsets: Vector
    grain: Vector
    families: Vector
    active: Vector
    varying: Term
    """The unknown part that differs between lanes."""
    span: int
    """The furthest that two lanes can be apart."""


class Lanes:
    """Arrays have the axes block, warp, one for each enumerated counter, and lane."""

    def __init__(self, warps: Warps, counters: Mapping[Term, int], blocks: Mapping[Term, Vector]) -> None:
        self._warps, rank = warps, len(counters) + 3
        self._threads = frozenset(index.value for index in warps.threads)
        known = {index: self._along(values, rank) for index, values in warps.indices.items()}
        known |= {index: values.reshape(-1, *[1] * (rank - 1)) for index, values in blocks.items()}
        for axis, (counter, count) in enumerate(counters.items(), 2):
            known[counter] = np.arange(count).reshape(-1, *[1] * (rank - axis - 1))
        self._values = Values(known)
        self.shape = np.broadcast_shapes(self._along(warps.exists, rank).shape, *(v.shape for v in known.values()))
        self.active = np.broadcast_to(self._along(warps.exists, rank), self.shape)
        """The lanes that may be."""
        self._is_exact = warps.fixed
        """Whether they are, unless none is."""
        self._tests: list[Term] = []
        """All that a lane has passed on its way."""
        self._spans: dict[Term, int] = {}

    @staticmethod
    def _along(by_warp: Vector, rank: int) -> Vector:
        return by_warp.reshape(1, len(by_warp), *[1] * (rank - 3), -1)

    def _is_uniform(self, term: Term) -> bool:
        return self._threads.isdisjoint(term.symbols)

    def require(self, event: Event, enumerated: Container[Term]) -> None:
        """Keep the lanes that may get to the event."""
        for condition in event.conditions:
            self.active = self.active & self._may(condition)
            self._is_exact &= self._is_uniform(condition) or self._values.covers(condition)
        for loop in event.loops:
            if loop.counter in enumerated:
                went_on = Substitution({loop.counter: loop.counter - 1})(loop.again)
                self.active = self.active & self._may(any_of((eq(loop.counter, 0), went_on)))
            self._is_exact &= self._is_uniform(loop.again)
        self._tests = [*event.conditions, *(test for loop in event.loops for test in conjuncts(loop.again))]

    def _is_threshold(self, test: Term) -> bool:
        """Whether the lanes that pass it are all those below some lane, or all above."""
        if self._is_uniform(test) or test.op is not Op.LE:
            return self._is_uniform(test)
        known, rest = self._split(test.args[0])
        steps = np.diff(self._values(known), axis=-1)
        return self._is_uniform(rest) and bool((steps >= 0).all() or (steps <= 0).all())

    def _may_pair(self, pattern: Pattern, width: int, hardware: Hardware) -> bool:
        """Fewer lanes can conflict more, since a wide read may then serve two groups at once.

        Not so for a run of lanes on consecutive elements, which pairs up only when it has four lanes or fewer.
        """
        is_dense = self._is_uniform(pattern.varying) and (np.diff(pattern.offsets) == width).all()
        return not (is_dense and 4 * width <= hardware.banks * WORD and all(map(self._is_threshold, self._tests)))

    def _may(self, condition: Term) -> Vector:
        if self._values.covers(condition):
            return np.asarray(self._values(condition) != 0)
        if condition.op in (Op.ALL, Op.ANY):
            return reduce(np.logical_and if condition.op is Op.ALL else np.logical_or, map(self._may, condition.args))
        if condition.op is Op.NOT and (inner := condition.args[0]).op in (Op.ALL, Op.ANY):
            sides = (self._may(negate(arg)) for arg in inner.args)
            return reduce(np.logical_or if inner.op is Op.ALL else np.logical_and, sides)
        if condition.op in (Op.LE, Op.EQ):
            known, rest = self._split(condition.args[0])
            least, most = self._values(known + rest.lo), self._values(known + rest.hi)
            return np.asarray((least <= 0) & ((most >= 0) | (condition.op is Op.LE)))
        return self._may(TRUE)

    def _split(self, term: Term) -> tuple[Term, Term]:
        rest = polynomial({m: c for m, c in parts(term)[0].items() if not self._values.covers(m)})
        return term - rest, rest

    def _families(self, term: Term) -> Vector:
        """For each lane, the first that is sure to have the same value."""
        size, pending, seen = self._warps.size, [term], {term}
        agree = np.ones((size, size), bool)
        while pending:
            if self._is_uniform(term := pending.pop()):
                continue
            if self._values.covers(term):
                key = self._values(term)
                agree = agree & (key[..., :, None] == key[..., None, :])
            elif term.op is Op.VAR:
                return np.broadcast_to(np.arange(size), self.shape)
            else:
                known, rest = self._split(term)
                fresh = ({known, *parts(rest)[0]} if term.op is Op.SUM else set(term.args)) - seen
                seen |= fresh
                pending += fresh
        return np.broadcast_to(agree.argmax(axis=-1), self.shape)

    def knows(self, term: Term) -> bool:
        return self._values.covers(term)

    def reaches(self) -> Vector:
        return np.asarray(self.active.any(axis=-1).astype(np.int64))

    def splits(self, condition: Term) -> Vector:
        families, active = self._families(condition), self.active
        several = np.where(active, families, -1).max(axis=-1) > np.where(active, families, self._warps.size).min(-1)
        sides = ((active & self._may(side)).any(axis=-1) for side in (condition, negate(condition)))
        return np.asarray(reduce(np.logical_and, sides, several).astype(np.int64))

    def spread(self, term: Term) -> int | None:
        """The most by which two lanes differ in it, where that is known."""
        known, rest = self._split(term)
        return int(np.ptp(self._values(known), axis=-1).max()) if self._is_uniform(rest) else None

    def pattern(self, offset: Term) -> Pattern:
        """Wrapping at 2**32 changes no bank, and no sector unless it falls between two lanes."""
        while wrapped := [atom for atom in wraps_in(offset) if not self._values.covers(atom)]:
            offset = _without_wrap(offset, wrapped[0])
        known, rest = self._split(offset)
        bits = np.array([_ADDRESSES])
        for monomial, scale in parts(rest)[0].items():
            bits = bits | self._low(monomial_of(filter(self._values.covers, factors(monomial))) * scale)
        varying = polynomial({m: c for m, c in parts(rest)[0].items() if not self._is_uniform(m)})
        moving = polynomial({m: c for m, c in parts(offset)[0].items() if not self._is_uniform(m)})
        arrays = self._low(known), bits & -bits, self._families(varying), self.active
        offsets, grain, families, active = (np.broadcast_to(a, self.shape).reshape(-1, self.shape[-1]) for a in arrays)
        return Pattern(offsets, grain, families, active, varying, self._span(moving))

    def _span(self, term: Term) -> int:
        """The most by which two lanes can differ in it. A quotient or a minimum takes them no further apart."""
        if self._is_uniform(term):
            return 0
        if self._values.covers(term):
            return int(np.max(np.ptp(self._values(term), axis=-1)))
        if term in self._spans:
            return self._spans[term]
        span = term.hi - term.lo
        if term.op is Op.SUM:
            known, rest = self._split(term)
            span = min(span, self._span(known) + sum(abs(c) * self._span(m) for m, c in parts(rest)[0].items()))
        elif term.op is Op.DIV:
            span = min(span, -(-self._span(term.args[0]) // term.value))
        elif (term.op is Op.QUOT and self._is_uniform(term.args[1])) or wraps_in(term) == [term]:
            span = min(span, self._span(term.args[0]))
        elif term.op is Op.ITE and (extreme_of(term) or self._is_uniform(term.args[0])):
            span = min(span, max(map(self._span, term.args[1:])))
        self._spans[term] = span
        return span

    def _low(self, term: Term) -> Vector:
        return np.asarray((self._values(term) + _ADDRESSES // 2) % _ADDRESSES - _ADDRESSES // 2).astype(np.int64)

    def sectors(self, pattern: Pattern, hardware: Hardware) -> Vector:
        counts = (hardware.sectors(o, pattern.active, pattern.families) for o in _shifted(pattern, hardware.sector))
        most = min(-(-pattern.span // hardware.sector) + 1, self._warps.size)
        return np.asarray(np.minimum(reduce(np.maximum, counts).sum(axis=1), most).reshape(self.shape[:-1]))

    def conflicts(self, pattern: Pattern, hardware: Hardware, width: int, reads: bool) -> Vector:
        unit, active = max(width, WORD), pattern.active
        shifts = list(_shifted(pattern, unit))
        if self._is_exact and self._is_uniform(pattern.varying):
            found = reduce(np.maximum, (hardware.conflicts(offsets, active, width, reads) for offsets in shifts))
            return np.asarray(found.reshape(self.shape[:-1]))
        may_pair = reads and width > WORD and self._may_pair(pattern, width, hardware)
        groups = (group_size(width), 2 * group_size(width))[: 1 + may_pair]
        found = np.zeros(len(active), np.int64)
        for group in groups:
            ways = reduce(np.maximum, (hardware.ways(o, active, width, group, pattern.families) for o in shifts))
            most = min(-(-pattern.span // unit) // max(hardware.banks * WORD // unit, 1) + 1, group)
            found = np.maximum(found, excess(np.minimum(ways.sum(axis=2, keepdims=True), most)))
        return found.reshape(self.shape[:-1])


def _without_wrap(offset: Term, wrap: Term) -> Term:
    """Only where it is a factor that makes no difference modulo 2**32; under a division, say, it must stay."""
    monomials, constant = parts(offset)
    scaled = []
    for monomial, scale in monomials.items():
        if wrap in wraps_in(monomial * scale):
            monomial = factor_out(monomial, wrap)[0] * wrap.args[0]
        scaled.append((monomial, scale))
    return total(scaled, constant)


def _shifted(pattern: Pattern, period: int) -> Iterable[Vector]:
    """The addresses at each shift that may make a difference to which of them share a run of `period` bytes."""
    common = low_bit(int(np.bitwise_or.reduce(pattern.offsets, axis=None)) | period)
    step = max(math.gcd(int(pattern.grain.min()), period), common)
    return (pattern.offsets + (shift - shift % pattern.grain) for shift in range(0, period, step))
