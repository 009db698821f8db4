"""Names a thread, and its iterations, that has written a given byte of shared memory.

That some thread has is a claim with "there exists" in it, which a solver does poorly. So the thread is guessed from the
address, and the claim is made of that thread. A wrong guess only makes the claim false.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from gpurepair.engine.events import Access, Repeat, shared_loops
from gpurepair.engine.extents import split_by
from gpurepair.engine.inputs import Inputs
from gpurepair.symbolic.digits import piece_of
from gpurepair.symbolic.division import div, mod, quot, rem
from gpurepair.symbolic.logic import TRUE, all_of, any_of, conjuncts, eq, lt, within
from gpurepair.symbolic.pieces import divided
from gpurepair.symbolic.rewrite import Substitution, values_at
from gpurepair.symbolic.terms import ONE, ZERO, Op, Term, const, factor_out, factors, parts, subterms, variable

_MOST_POINTS, _MOST_PATTERNS, _MOST_STAGES = 1 << 15, 24, 8


class Write(NamedTuple):
    """One access, or several at evenly spaced offsets."""

    access: Access
    own: tuple[Term, ...] = ()
    """The variable that picks one of them."""


class Writers:
    def __init__(self, inputs: Inputs, read: Access, byte: Term) -> None:
        self._inputs, self._read, self._byte = inputs, read, byte
        self._threads = [index for index in inputs.thread if not index.is_const]

    def guessed(self, write: Write, earlier: bool) -> Term:
        """That a guessed thread has made the write to the byte: in an `earlier` iteration of a loop, or in this one."""
        options = []
        for fixed, free, happens in self._timings(write, earlier):
            offset, size = fixed(write.access.offset), fixed(write.access.size)
            solved = _solve([(offset, self._byte), *_equations(happens)], free)
            # What the address leaves open may be done by the reader itself, or by the first thread.
            for own in (self._threads, ()):
                guess = {each: solved.get(each) or (each if each in own else ZERO) for each in free}
                theirs = Substitution(guess)
                legal = (within(value, each.lo, each.hi) for each, value in guess.items())
                covers = within(self._byte - theirs(offset), 0, theirs(size) - 1)
                options.append(all_of((*legal, theirs(happens), covers)))
        return any_of(options)

    def enumerated(self, write: Write, earlier: bool) -> Term:
        """The same, by trying every thread and iteration. It follows any address, if no guard needs the thread."""
        options = []
        for fixed, free, happens in self._timings(write, earlier):
            symbols = frozenset(each.value for each in free)
            (moving, base), size = split_by(fixed(write.access.offset), symbols), write.access.size
            own = all_of(test for test in conjuncts(happens) if not test.symbols.isdisjoint(symbols))
            used = [each for each in free if each.value in moving.symbols | own.symbols]
            counts = [each.hi - each.lo + 1 for each in used]
            if size.is_const and moving.symbols | own.symbols <= symbols and prod(counts) <= _MOST_POINTS:
                points = list(product(*(range(each.lo, each.hi + 1) for each in used)))
                offsets, made = (values_at(term, used, points) for term in (moving, own))
                starts = sorted({offset for offset, is_made in zip(offsets, made, strict=True) if is_made})
                others = all_of(test for test in conjuncts(happens) if test.symbols.isdisjoint(symbols))
                options.append(all_of((others, _among(self._byte - base, starts, size.value))))
        return any_of(options)

    def _timings(self, write: Write, earlier: bool) -> Iterator[tuple[Substitution, list[Term], Term]]:
        """The writer's shared counters in terms of the reader's, its other variables, and that it makes the write."""
        access, inputs = write.access, self._inputs
        shared = len(shared_loops(access, self._read))
        in_block = all_of(map(lt, inputs.thread, inputs.block_dim))
        timings: list[tuple[int, Term | None]] = [(shared, None)] if access.index < self._read.index else []
        if earlier:
            levels = enumerate(access.loops[:shared])
            timings = [(level, when) for level, loop in levels for when in _earlier(loop, access.offset)]
        for level, when in timings:
            # The reader's terms may have the same counters, so the writer's get names of their own.
            own = {loop.counter: _renamed(loop.counter) for loop in access.loops[level:]}
            before = [lt(own[access.loops[level].counter], access.loops[level].counter)] if earlier else []
            if when is not None:
                counter = access.loops[level].counter
                own[counter], before = when, [within(when, 0, counter - 1)]
            fixed = Substitution(own)
            begun = (self._has_begun(loop, depth < level + earlier) for depth, loop in enumerate(access.loops))
            happens = all_of((fixed(all_of((*begun, access.guard))), in_block, *before))
            renamed = (value for value in own.values() if value is not when)
            yield fixed, [*self._threads, *renamed, *write.own], happens

    def _has_begun(self, loop: Repeat, reader_has: bool) -> Term:
        """That the thread gets to the iteration. `Repeat.reached` only looks at the first and the one before."""
        if reader_has and all(loop.again.symbols.isdisjoint(index.symbols) for index in self._threads):
            return loop.guard
        counter, tests = loop.counter, conjuncts(loop.again)
        if not all(_is_convex(test, counter) for test in tests):
            return all_of((loop.guard, eq(counter, 0)))
        ends = (Substitution({counter: end})(loop.again) for end in (ZERO, counter - 1))
        return all_of((loop.guard, any_of((eq(counter, 0), all_of(ends)))))


def _renamed(counter: Term) -> Term:
    return variable(f"{counter.value.name} of the writer", counter.lo, counter.hi)


def _is_convex(test: Term, counter: Term) -> bool:
    """Whether it holds between any two iterations in which it does."""
    if counter.value not in test.symbols:
        return True
    return test.op is Op.LE and all(counter.value not in part.symbols for part in factor_out(test.args[0], counter))


def _earlier(loop: Repeat, offset: Term) -> list[Term | None]:
    """The iterations that may have filled what this one reads. None is for one that the address tells."""
    counter = loop.counter
    rings = [each.value for each in subterms(offset) if each.op is Op.MOD and counter.value in each.symbols]
    if any(counter in factors(monomial) for monomial in parts(offset)[0]):
        return [None]
    stages = max((ring for ring in rings if ring <= _MOST_STAGES), default=1)
    return [ZERO, *(counter - back for back in range(1, stages + 1))]


def _equations(guard: Term) -> Iterator[tuple[Term, Term]]:
    return ((test.args[0], ZERO) for test in conjuncts(guard) if test.op is Op.EQ)


def _solve(equations: Sequence[tuple[Term, Term]], free: Sequence[Term]) -> dict[Term, Term]:
    """Reads each left side as a number in mixed radix, whose digits are the variables or pieces of sums of them."""
    symbols = frozenset(each.value for each in free)
    solved: dict[Term, Term] = {}
    pieces: dict[Term, dict[Term, Term]] = defaultdict(dict)
    for mine, wanted in equations:
        moving, base = split_by(mine, symbols)
        rest, digits = wanted - base, []
        for monomial, scale in parts(moving)[0].items():
            atom = next(each for each in factors(monomial) if not each.symbols.isdisjoint(symbols))
            digits.append((atom, factor_out(monomial, atom)[0], scale))
        digits.sort(key=lambda digit: (-len(digit[1].symbols), -abs(digit[2]), -digit[0].hi))
        for atom, factor, scale in digits:
            if not factor.symbols.isdisjoint(symbols):
                continue
            digit, rest = _digit(rest, factor * abs(scale))
            digit = digit if scale > 0 else -digit
            if atom in free:
                solved.setdefault(atom, digit)
            elif atom.op in (Op.QUOT, Op.REM) and atom.args[1].symbols.isdisjoint(symbols):
                pieces[atom.args[0]].setdefault(atom.args[1] if atom.op is Op.QUOT else ONE, digit)
            elif (piece := piece_of(atom))[0] is not atom:
                pieces[piece[0]].setdefault(const(piece[1]), digit)
    wholes = [(whole, sum((unit * digit for unit, digit in own.items()), ZERO)) for whole, own in pieces.items()]
    return (_solve(wholes, free) if wholes else {}) | solved


def _digit(number: Term, unit: Term) -> tuple[Term, Term]:
    """The quotient and the remainder. Monomials that the unit goes into are moved whole, which keeps it linear."""
    if unit.is_const:
        return div(number, unit.value), mod(number, unit.value)
    wholes = [share for m, c in parts(number)[0].items() if (share := divided(m * c, unit)) is not None]
    if not wholes:
        return quot(number, unit), rem(number, unit)
    return (digit := sum(wholes, ZERO)), number - digit * unit


def _among(byte: Term, starts: list[int], size: int) -> Term:
    """That it lies in one of the stretches of that size."""
    runs: list[tuple[int, int]] = []
    for start in starts:
        if runs and start <= sum(runs[-1]):
            runs[-1] = runs[-1][0], start + size - runs[-1][0]
        else:
            runs.append((start, size))
    patterns: list[tuple[int, int, int, int]] = []  # the first and last start, the length, and the step between starts
    for start, length in runs:
        first, last, known, step = patterns[-1] if patterns else (0, 0, 0, 0)
        if known == length and step in (0, start - last):
            patterns[-1] = first, start, length, start - last
        else:
            patterns.append((start, start, length, 0))
    return any_of(
        all_of((within(byte, first, last + length - 1), lt(mod(byte - first, step), length) if step else TRUE))
        for first, last, length, step in patterns[:_MOST_PATTERNS]
    )
