"""What an address's shape says of the sizes that it was written for: `row * pitch + column` needs `pitch >= width`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Set
from functools import cache
from itertools import combinations, pairwise
from math import gcd
from typing import NamedTuple

from gpurepair.engine.contents import largest
from gpurepair.engine.events import Access, Event
from gpurepair.engine.extents import Extents, split_by
from gpurepair.engine.overflow import if_not_negative
from gpurepair.engine.pointers import BUFFER_DISTANCE
from gpurepair.engine.summary import Summary
from gpurepair.symbolic.division import quot
from gpurepair.symbolic.logic import FALSE, le, lt
from gpurepair.symbolic.pieces import divided, divisor_of, with_remainders
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import (
    ONE,
    ZERO,
    Op,
    Symbol,
    Term,
    const,
    constant_of,
    factor_out,
    factors,
    monomial_of,
    parts,
    polynomial,
    subterms,
    variable,
)

_AXIS_APART = 10
_LEAST_WRAP = 1 << 24  # a wrap at 2^32 is kept with the common factor of its terms taken out


class _Digit(NamedTuple):
    """A part of an address: an index that varies, times a product of arguments."""

    factor: Term
    value: Term

    @property
    def step(self) -> int:
        return gcd(*parts(self.value)[0].values()) or 1


class Layouts:
    """Each method gives tests on the arguments. `each(a)` in one stands for the elements of an input."""

    def __init__(self, summary: Summary) -> None:
        self._summary, self._inputs = summary, summary.inputs
        sizes = frozenset().union(*(each.symbols for each in self._inputs.block_dim + self._inputs.grid_dim))
        self._uniform = frozenset(term.value for term in self._inputs.unknowns)
        self._arguments = self._uniform - sizes
        self._rank = cache(self._rank_of)
        self._places = {name: place for place, name in enumerate(self._inputs.names)}

    def extents(self, event: Event) -> Extents:
        def of_data(term: Term, is_upper: bool) -> Term | None:
            cell = self._summary.cells.get(term.value)
            if not (cell and cell.initial and cell.array.element and cell.array.element.kind == "i"):
                return None
            # The least and the greatest element must not cancel.
            return variable(largest(cell.array).value.name, term.lo, term.hi - (not is_upper))

        return Extents(self._inputs, [event.context], of_data)

    def strides(self, access: Access) -> Iterator[Term]:
        """That each digit's step is at least as far as those below it reach."""
        for offset in readings(access.offset):
            digits, extents = self._digits(offset), self.extents(access)
            for digit in digits:
                yield from self._within(digit, access.size if digit.factor is ONE else const(digit.step), extents)
            yield from self._between(access, digits)

    def outruns_a_step(self, access: Access) -> bool:
        """Whether no arguments make room for a digit. A step such as `2 * r + 1` splits one, and tells nothing."""
        for digits in map(self._digits, readings(access.offset)):
            indices = [each for digit in digits for each in parts(digit.value)[0] if not each.symbols <= self._uniform]
            if len({*indices}) == len(indices) and FALSE in self._between(access, digits):
                return True
        return False

    def _between(self, access: Access, digits: list[_Digit]) -> Iterator[Term]:
        extents = self.extents(access)
        if digits and digits[0].factor is not ONE:
            yield le(access.size, digits[0].factor * digits[0].step)
        for low, high in pairwise(digits):
            if (most := extents.upper(low.value)) is not None:
                reach = most + (access.size if low.factor is ONE else low.step)
                ratio = divided(high.factor, low.factor)
                yield le(reach, ratio * high.step) if ratio else le(reach * low.factor, high.factor * high.step)

    def _within(self, digit: _Digit, size: Term, extents: Extents) -> Iterator[Term]:
        """The same for the constant steps inside one digit, as in `16 * threadIdx.y + threadIdx.x`."""
        moving = parts(split_by(digit.value, digit.value.symbols - self._uniform)[0])[0]
        monomials = parts(digit.value)[0] if digit.factor is ONE else moving
        for step in sorted({scale for scale in moving.values() if scale > 0})[1:]:
            below = polynomial({monomial: scale for monomial, scale in monomials.items() if 0 < scale < step})
            if (most := extents.upper(below)) is not None:
                yield le(most + size + constant_of(digit.value) % step, step)

    def outermost(self, access: Access) -> Iterator[Term]:
        """That the `% n` of the slowest digit does nothing, as in `i / width % height`."""
        terms = set(subterms(with_remainders(access.offset)))
        for rest in sorted((term for term in terms if term.op is Op.REM), key=lambda term: term.order):
            is_top = rest.args[0].op is Op.QUOT and quot(*rest.args) not in terms
            if is_top and (most := self.extents(access).upper(rest.args[0])) is not None:
                yield lt(most, rest.args[1])

    def partition(self, one: Access, other: Access) -> Iterator[Term]:
        """That two parts of one buffer, whose starts an argument sets apart, do not meet."""
        for low, high in ((one, other), (other, one)):
            starts = [split_by(each.offset, each.offset.symbols - self._uniform)[1] for each in (low, high)]
            gap = starts[1] - starts[0]
            if gap.lo >= 0 and gap is not ZERO and (most := self.extents(low).upper(low.offset)) is not None:
                yield le(most + low.size, starts[1])

    def _digits(self, offset: Term) -> list[_Digit]:
        """From the fastest to the slowest."""
        monomials, constant = parts(offset)  # which entry of a table of buffers it is in makes no digit
        offset = polynomial({m: c for m, c in monomials.items() if c < BUFFER_DISTANCE}, constant)
        offset -= max(constant, 0) // BUFFER_DISTANCE * BUFFER_DISTANCE
        moving, fixed = split_by(offset, offset.symbols - self._uniform)
        indices: dict[Term, Term] = defaultdict(lambda: ZERO)
        for monomial, scale in parts(moving)[0].items():
            factor = monomial_of(atom for atom in factors(monomial) if atom.symbols <= self._arguments)
            indices[factor] += (monomial if factor is ONE else factor_out(monomial, factor)[0]) * scale
        for factor in sorted(indices, key=lambda each: (each is ONE, -len(factors(each)))):
            share, fixed = (fixed, ZERO) if factor is ONE else factor_out(fixed, factor)
            indices[factor] += share
        if (
            fixed is not ZERO and fixed.lo >= 0 and len(parts(fixed)[0]) < 2 and indices
        ):  # one cell of each row, such as its last
            indices[ONE] = fixed
        digits = [_Digit(*pair) for pair in indices.items()]
        direction = self._direction([digit for digit in digits if digit.factor is not ONE])

        def order(digit: _Digit) -> tuple[int, int]:
            below = sum(divided(digit.factor, other.factor) is not None for other in digits)
            return below, direction * self._place(digit)

        return sorted(digits, key=order)

    def _direction(self, digits: list[_Digit]) -> int:
        """Whether the strides grow along the list of parameters, going by the indices that they multiply."""
        names = [symbol.name for digit in digits for symbol in digit.factor.symbols]
        # Axes are numbered from the fastest, but for the strides of NumPy and those who follow it.
        if all(name[-1].isdigit() and "stride" not in name for name in names):
            return 1
        if all(name[-1] == "]" and "stride" in name for name in names):
            return -1
        votes = 0
        for one, other in combinations(digits, 2):
            ranks = [self._rank(digit.value) for digit in (one, other)]
            if ranks[0] is not None and ranks[1] is not None:
                agreement = (ranks[0] - ranks[1]) * (self._place(one) - self._place(other))
                votes += (agreement > 0) - (agreement < 0)
        return 1 if votes > 0 else -1

    def _place(self, digit: _Digit) -> int:
        return max((self._places.get(symbol.name, 0) for symbol in digit.factor.symbols), default=0)

    def _rank_of(self, index: Term) -> int | None:
        """Lower for an index that changes faster from one thread to the next."""
        indices = self._inputs.thread + self._inputs.block
        if index in indices:
            return _AXIS_APART * (indices.index(index) % 3) + (index in self._inputs.block)
        ranks = (self._rank(arg) for arg in index.args if not arg.symbols <= self._uniform)
        rank = min((each for each in ranks if each is not None), default=None)
        if rank is None or index.op not in (Op.DIV, Op.QUOT):
            return rank
        return rank + (len(index.args[1].symbols) if index.op is Op.QUOT else 1)


def readings(offset: Term) -> list[Term]:
    """The address as its author thought of it, once for each side of a choice between two layouts."""
    offset = _undivided(unwrapped(if_not_negative(offset)))
    choices = (each for each in parts(offset)[0] if each.op is Op.ITE)
    choice = next((each for each in choices if any(map(_has_product, each.args[1:]))), None)
    sides = [Substitution({choice: side})(offset) for side in choice.args[1:]] if choice else [offset]
    return [with_remainders(unwrapped(each)) for each in sides]


def unwrapped(term: Term, only: Set[Symbol] | None = None) -> Term:
    """As if nothing in it wrapped, or nothing that is made from those symbols."""
    wraps = [each for each in subterms(term) if each.op is Op.MOD and each.value >= _LEAST_WRAP]
    for wrap in sorted(wraps, key=lambda each: -each.depth):
        term = Substitution({wrap: wrap.args[0]})(term) if only is None or wrap.symbols & only else term
    return term


def _has_product(term: Term) -> bool:
    return any(each.op is Op.PRODUCT for each in subterms(term))


def _undivided(offset: Term) -> Term:
    """With `4 * ((row * width + column) / 2)`, an index into pairs, read as if the division left no remainder."""
    for monomial, scale in parts(offset)[0].items():
        by = divisor_of(monomial) if monomial.op in (Op.DIV, Op.QUOT) else ZERO
        is_whole = by.is_const and by is not ZERO and scale % by.value == 0
        if is_whole and any(each.op is Op.PRODUCT for each in parts(monomial.args[0])[0]):
            offset += monomial.args[0] * (scale // by.value) - monomial * scale
    return offset
