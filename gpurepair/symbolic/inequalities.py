"""Proves a polynomial not negative with no solver, by taking multiples of known facts from it until that is plain.

From `column < n` and `row < rows` it shows `rows * n - 1 - row * n - column >= 0`: take away the first fact, and `n`
times the second. Each step is valid by itself, so the search order affects only what can be proved.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from math import gcd

from gpurepair.symbolic.division import div
from gpurepair.symbolic.logic import extreme_of
from gpurepair.symbolic.pieces import as_piece, common_factor, divided, divisor_of, monomials_of, with_remainders
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import (
    ONE,
    Op,
    Term,
    const,
    constant_of,
    exact_quotient,
    factor_out,
    factors,
    monomial_of,
    parts,
    polynomial,
)

_NEAR = 1 << 20  # an interval that reaches further is that of a type, and says nothing
_MOST_STEPS, _DEEPEST = 120, 16

_Polynomial = dict[Term, int]


class Inequalities:
    """Here a fact is a polynomial that is at least zero."""

    def __init__(self, tests: Iterable[Term]) -> None:
        self._facts: list[Term] = []
        self._by_atom: dict[Term, list[tuple[Term, int, Term]]] = defaultdict(list)
        for test in _with_multiples(list(tests)):
            if test.op in (Op.LE, Op.EQ):
                difference = with_remainders(test.args[0])
                self._facts += (-difference, difference)[: 1 + (test.op is Op.EQ)]
            elif test.op is Op.NOT and test.args[0].op is Op.EQ and (other := test.args[0].args[0]).lo == 0:
                self._facts.append(other - 1)
        self._facts += filter(None, list(map(_in_whole_units, self._facts)))
        self._facts += filter(None, list(map(_cancelled, self._facts)))
        for fact in (*self._facts, *(weaker for each in self._facts for weaker in _with_fewer_factors(each))):
            self._index(fact)
        self._described: set[Term] = set()
        self._proved: dict[Term, bool] = {}
        self._multiples: dict[tuple[Term, bool], list[tuple[Term, _Polynomial]]] = {}

    def is_nonnegative(self, term: Term) -> bool:
        if term.lo >= 0 or term.hi < 0:
            return term.lo >= 0
        if term not in self._proved:
            self._proved[term] = False  # a proof must not rest on itself
            self._proved[term] = self._search(monomials_of(with_remainders(term)))
        return self._proved[term]

    def _index(self, fact: Term) -> None:
        for monomial, scale in monomials_of(fact).items():
            self._by_atom[factors(monomial)[0]].append((monomial, scale, fact))

    def _search(self, start: _Polynomial) -> bool:
        """The goal with the least left to remove is taken first, so that a dead end costs only a few steps."""
        pending, seen = [(0, 0, start, frozenset[Term]())], set()
        for _ in range(_MOST_STEPS):
            if not pending:
                break
            *_, goal, used = heappop(pending)
            signed = {monomial: self._has_no_negative_factor(monomial) for monomial in goal}
            ends = (m.hi if c < 0 else max(m.lo, 0) if signed[m] else m.lo for m, c in goal.items())
            if sum(map(int.__mul__, goal.values(), ends)) >= 0:
                return True
            for monomial, fact, multiple in self._steps(goal, signed, used) if len(used) <= 2 * _DEEPEST else ():
                if (key := frozenset((rest := _without(goal, monomial, multiple)).items())) not in seen:
                    seen.add(key)
                    left = sum(len(factors(m)) for m, c in rest.items() if c < 0 and m is not ONE)
                    heappush(pending, (2 * left + len(used), len(seen), rest, used | {fact, -fact}))
        return False

    def _steps(
        self, goal: _Polynomial, signed: dict[Term, bool], used: frozenset[Term]
    ) -> Iterator[tuple[Term, Term, _Polynomial]]:
        """The ways to remove the harmful monomial that has the fewest, and the longest, which may take others along."""
        harmful = [m for m, c in goal.items() if m is not ONE and (c < 0 or not signed[m])] or [ONE]
        ways = {m: [way for way in self._ways(goal, m) if way[0] not in used] for m in harmful}
        harmful.sort(key=lambda m: (-len(factors(m)), -m.depth, m.order))
        for monomial in dict.fromkeys((min(harmful, key=lambda m: min(len(ways[m]), 2)), harmful[0])):
            yield from ((monomial, *way) for way in ways[monomial])

    def _ways(self, goal: _Polynomial, monomial: Term) -> Iterator[tuple[Term, _Polynomial]]:
        """Facts that have the monomial with the sign that it has in the goal."""
        is_negative = goal.get(monomial, 0) < 0
        if (key := (monomial, is_negative)) not in self._multiples:
            facts = dict.fromkeys(self._multiples_with(monomial, is_negative))
            self._multiples[key] = [(fact, monomials_of(fact)) for fact in facts]
        for fact, multiple in self._multiples[key]:
            if monomial is not ONE or all(goal.get(m, 0) > 0 for m, c in multiple.items() if c > 0):
                yield fact, multiple
        if is_negative and monomial is not ONE and self._has_no_negative_factor(monomial):
            for other in (other for other, scale in goal.items() if scale > 0 and other.op is Op.PRODUCT):
                if (times := divided(other, monomial)) is not None and times.lo > 0:
                    yield (fact := other - monomial * times.lo), monomials_of(fact)

    def _multiples_with(self, monomial: Term, is_negative: bool) -> Iterator[Term]:
        for atom in dict.fromkeys(factors(monomial)):
            self._describe(atom)
            for part, scale, fact in list(self._by_atom[atom]):
                times = divided(monomial, part) if (scale < 0) == is_negative else None
                if times is not None and self._has_no_negative_factor(times):
                    yield fact * times

    def _has_no_negative_factor(self, monomial: Term) -> bool:
        return monomial.lo >= 0 or all(map(self.is_nonnegative, factors(monomial)))

    def _describe(self, atom: Term) -> None:
        """Adds what holds of it by its range and its form."""
        if atom is not ONE and atom not in self._described:
            self._described.add(atom)
            ranged = [const(atom.hi) - atom] * (atom.hi <= _NEAR) + [atom - atom.lo] * (-_NEAR <= atom.lo < 0)
            for fact in (*self._by_form(atom), *ranged):
                self._index(fact)

    def _by_form(self, atom: Term) -> Iterator[Term]:
        if atom.op is Op.ITE and (extreme := extreme_of(atom)):
            yield from (with_remainders(side - atom if extreme == "min" else atom - side) for side in atom.args[1:])
        if atom.op not in (Op.DIV, Op.MOD, Op.QUOT, Op.REM):
            return
        dividend, divisor = with_remainders(atom.args[0]), divisor_of(atom)
        if not self.is_nonnegative(divisor - 1):
            return
        if atom.op is Op.REM:
            yield divisor - 1 - atom
        if not self.is_nonnegative(dividend):
            return
        yield from [atom] * (atom.lo < 0)
        if atom.op in (Op.MOD, Op.REM):
            yield from [dividend - atom] * (atom.op is Op.REM or atom.value > _NEAR)
            return
        whole, unit, radix = as_piece(atom)
        if radix is not None:
            yield from [radix - 1 - atom] if self.is_nonnegative(radix - 1) else ()
        elif self.is_nonnegative(whole) and self.is_nonnegative(unit - 1):
            counts = (divided(limit, unit) for limit in self._limits(whole))
            yield from (count - 1 - atom for count in counts if count is not None)
        yield dividend - divisor * atom
        yield divisor * atom + divisor - 1 - dividend

    def _limits(self, term: Term) -> Iterator[Term]:
        """Terms that are greater, by one fact or two."""
        for near in self._at_least(term):
            yield near + 1
            yield from (far + 1 for far in self._at_least(near))

    def _at_least(self, term: Term) -> Iterator[Term]:
        own = parts(term)[0].keys()
        return (more for fact in self._facts if own and own.isdisjoint(parts(more := term + fact)[0]))


def _with_multiples(tests: list[Term]) -> Iterable[Term]:
    """Where a count of tiles is a multiple of 8, the tests are said again of its eighth."""
    rests = (test.args[0] for test in tests if test.op is Op.EQ and test.args[0].op is Op.MOD)
    counts = {rest.args[0]: div(rest.args[0], rest.value) * rest.value for rest in rests if rest.args[0].op is Op.DIV}
    return dict.fromkeys((*tests, *map(Substitution(counts), tests))) if counts else tests


def _in_whole_units(fact: Term) -> Term | None:
    """`128 * i + lane < 128 * rows * n` says `i < rows * n`, if the lane is not negative."""
    monomials, constant = parts(fact)
    unit = gcd(*(scale for monomial, scale in monomials.items() if monomial.op is Op.PRODUCT))
    if unit < 2:
        return None
    rest = polynomial({m: c for m, c in monomials.items() if c % unit}, constant)
    return None if rest.is_const or rest.hi > _NEAR else exact_quotient(fact - rest, unit) + rest.hi // unit


def _cancelled(fact: Term) -> Term | None:
    """`n * i < n * rows` says `i < rows`, if `n` is positive."""
    constant = constant_of(fact)
    factor = monomial_of(atom for atom in factors(common_factor(fact - constant)) if atom.lo > 0)
    return None if factor is ONE or constant > 0 else factor_out(fact, factor)[0] - int(constant < 0)


def _with_fewer_factors(fact: Term) -> Iterator[Term]:
    """`rows * pitch <= plane` says `pitch <= plane`, which is all that is of use to two threads in one row."""
    monomials = parts(fact)[0]
    for monomial, scale in monomials.items() if len(monomials) == 2 else ():
        if scale < 0 and monomial.op is Op.PRODUCT and all(atom.lo >= 0 for atom in monomial.args):
            for atom in (atom for atom in dict.fromkeys(monomial.args) if atom.lo > 0):
                yield fact + (factor_out(monomial, atom)[0] * atom.lo - monomial) * scale


def _without(goal: _Polynomial, monomial: Term, fact: _Polynomial) -> _Polynomial:
    """A positive multiple of the goal, less the multiple of the fact that removes the monomial."""
    common = gcd(goal[monomial], fact[monomial])
    goals, facts = abs(fact[monomial]) // common, abs(goal[monomial]) // common
    rest = {m: c * goals for m, c in goal.items()}
    for m, c in fact.items():
        rest[m] = rest.get(m, 0) - c * facts
    return {m: c for m, c in rest.items() if c}
