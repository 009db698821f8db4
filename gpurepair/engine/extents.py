"""Bounds on a thread's term that speak of the launch alone: `row * n + column` is at most `rows * n - 1`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Set
from math import prod

from gpurepair.engine.inputs import Inputs
from gpurepair.symbolic.division import div, quot
from gpurepair.symbolic.logic import all_of, conjuncts, extreme_of, ge, maximum, minimum, negate
from gpurepair.symbolic.pieces import divided, divisor_of, monomials_of, with_remainders
from gpurepair.symbolic.terms import (
    ONE,
    ZERO,
    Op,
    Symbol,
    Term,
    const,
    factor_out,
    factors,
    monomial_of,
    parts,
    polynomial,
)

_NEAR = 1 << 16  # an interval that reaches further is that of a type, and says nothing
_MOST_STEPS = 200

OfData = Callable[[Term, bool], Term | None]
"""Gives an upper, or a lower, bound on an unknown function's value."""


class Extents:
    """A bound holds wherever the guards and the `premises` do. Those are that certain factors are not negative."""

    def __init__(self, inputs: Inputs, guards: Iterable[Term], of_data: OfData = lambda term, is_upper: None) -> None:
        self._uniform = frozenset(term.value for term in inputs.unknowns)
        self._sizes = dict(zip(inputs.thread + inputs.block, inputs.block_dim + inputs.grid_dim, strict=True))
        self._guards, self._of_data = self._gaps(guards), of_data
        self._premises: list[Term] = []
        self._steps = 0

    @property
    def premises(self) -> Term:
        return all_of(self._premises)

    def upper(self, term: Term) -> Term | None:
        self._steps = 0
        return self._upper(term, self._guards)

    def lower(self, term: Term) -> Term | None:
        bound = self.upper(-term)
        return None if bound is None else -bound

    def _gaps(self, guards: Iterable[Term]) -> list[Term]:
        """Terms that are at most zero. Those that bound a loop's counter, or a sum of indices, come first."""
        tests = (test for guard in guards for test in conjuncts(guard) if test.op in (Op.LE, Op.EQ))
        gaps = (gap for test in tests for gap in (test.args[0], -test.args[0])[: 1 + (test.op is Op.EQ)])
        indices = self._uniform.union(*(index.symbols for index in self._sizes))
        return sorted(
            (with_remainders(gap) for gap in gaps if not gap.symbols <= self._uniform),
            key=lambda gap: (-len(gap.symbols - indices), -len(gap.symbols - self._uniform), gap.order),
        )

    def _upper(self, term: Term, gaps: list[Term]) -> Term | None:
        self._steps += 1
        if term.symbols <= self._uniform or self._steps > _MOST_STEPS:
            return term if term.symbols <= self._uniform else None
        term = with_remainders(term)
        for gap in gaps:
            while (scale := self._scale_in(term, gap)) is not None:
                self._premises.append(ge(scale, 0))
                term -= scale * gap
                if (steps := self._steps + 1) > _MOST_STEPS:
                    return None
                self._steps = steps
        monomials, constant = parts(term)
        bound = const(constant)
        for monomial, coefficient in monomials.items():
            if (own := self._of_monomial(monomial, coefficient > 0, gaps)) is None:
                return None
            bound += own * coefficient
        return bound

    def _scale_in(self, term: Term, gap: Term) -> Term | None:
        """A multiple of the gap whose rising monomials the term has, so that taking it away removes them."""
        rising = {
            m: c for m, c in parts(gap)[0].items() if not m.symbols <= self._uniform and (c > 0 or m.op is Op.VAR)
        }
        if not rising or (len(rising) > 1 and max(rising.values()) < 0):
            return None
        if max(rising.values()) > 0:
            rising = {m: c for m, c in rising.items() if c > 0}
        (pivot, unit), held = next(iter(rising.items())), parts(term)[0]
        for factor, coefficient in monomials_of(factor_out(term, pivot)[0]).items():
            if factor.symbols <= self._uniform and coefficient % unit == 0 and (times := coefficient // unit) > 0:
                wanted = ((_times(m, factor), c * times) for m, c in rising.items())
                if all(held.get(m, 0) * c >= c * c for m, c in wanted):
                    return factor * times
        return None

    def _of_monomial(self, monomial: Term, is_upper: bool, gaps: list[Term]) -> Term | None:
        varying = [atom for atom in factors(monomial) if not atom.symbols <= self._uniform]
        fixed = monomial_of(atom for atom in factors(monomial) if atom not in varying)
        bounds = []
        for atom in varying:
            bound = self._of_atom(atom, is_upper, gaps) if len(varying) == 1 else self._bound(atom, is_upper, gaps)
            if bound is None:
                return None
            bounds.append(bound)
            if len(varying) > 1:
                self._premises.append(ge(atom if is_upper else bound, 0))
        if varying:
            self._premises.append(ge(fixed, 0))
        return prod(bounds, start=fixed)

    def _bound(self, term: Term, is_upper: bool, gaps: list[Term]) -> Term | None:
        bound = self._upper(term if is_upper else -term, gaps)
        return bound if is_upper or bound is None else -bound

    def _of_atom(self, atom: Term, is_upper: bool, gaps: list[Term]) -> Term | None:
        if atom in self._sizes:
            return self._sizes[atom] - 1 if is_upper else ZERO
        end = atom.hi if is_upper else atom.lo
        bound = self._by_structure(atom, is_upper, gaps)
        is_better = bound is not None and (
            bound.is_const or atom.op is Op.APPLY or (atom.op is Op.QUOT and bound.op is not Op.QUOT)
        )
        return const(end) if abs(end) <= _NEAR and not is_better else bound

    def _by_structure(self, atom: Term, is_upper: bool, gaps: list[Term]) -> Term | None:
        op, args = atom.op, atom.args
        if op is Op.APPLY:
            return self._of_data(atom, is_upper)
        if op is Op.ITE:
            return self._of_choice(atom, is_upper, gaps)
        if op not in (Op.DIV, Op.QUOT, Op.MOD, Op.REM):
            return None
        divisor = divisor_of(atom)
        self._premises += (ge(divisor, 1), ge(args[0], 0))
        if not is_upper:
            return ZERO
        if op is Op.REM or (op is Op.MOD and atom.value <= _NEAR):
            return self._upper(divisor - 1, gaps)
        most = self._upper(args[0], gaps)
        if most is None or op is Op.MOD or not divisor.symbols <= self._uniform:
            return most
        for beyond in (1, 0):
            if (whole := divided(most + beyond, divisor)) is not None:
                return whole - beyond
        return div(most, divisor.value) if divisor.is_const and divisor.value > 0 else quot(most, divisor)

    def _of_choice(self, choice: Term, is_upper: bool, gaps: list[Term]) -> Term | None:
        test, *sides = choice.args
        bounds = [
            self._bound(side, is_upper, gaps + self._gaps([holds]))
            for side, holds in zip(sides, (test, negate(test)), strict=True)
        ]
        if extreme_of(choice) == ("min" if is_upper else "max"):
            return next((bound for side, bound in zip(sides, bounds, strict=True) if bound is side), None) or next(
                filter(None, (self._bound(side, is_upper, gaps) for side in sides)), None
            )
        one, other = bounds
        return None if one is None or other is None else (maximum if is_upper else minimum)(one, other)


def _times(monomial: Term, factor: Term) -> Term:
    return monomial if factor is ONE else monomial * factor


def split_by(term: Term, symbols: Set[Symbol]) -> tuple[Term, Term]:
    """The monomials that have one of the symbols, and the others with the constant."""
    own = polynomial({m: c for m, c in parts(term)[0].items() if not m.symbols.isdisjoint(symbols)})
    return own, term - own
