"""Substitution into terms, and their values under a model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from math import prod
from operator import mul

from gpurepair.symbolic.bits import BITWISE, low_bits
from gpurepair.symbolic.division import div, mod, quot, rem, truncated
from gpurepair.symbolic.logic import all_of, any_of, eq, ite, le, negate
from gpurepair.symbolic.terms import Op, Symbol, Term, apply, deep_parts_first, subterms, total

_REBUILD: dict[Op, Callable[[Term, Sequence[Term]], Term]] = {
    Op.VAR: lambda term, args: term,
    Op.APPLY: lambda term, args: apply(term.value, args),
    Op.SUM: lambda term, args: total(zip(args, term.value, strict=False), term.value[-1]),
    Op.PRODUCT: lambda term, args: reduce(mul, args),
    Op.DIV: lambda term, args: div(args[0], term.value),
    Op.MOD: lambda term, args: mod(args[0], term.value),
    Op.QUOT: lambda term, args: quot(*args),
    Op.REM: lambda term, args: rem(*args),
    **dict.fromkeys(BITWISE, lambda term, args: low_bits(term.op, args[0], args[1], term.value)),
    Op.ITE: lambda term, args: ite(*args),
    Op.LE: lambda term, args: le(args[0], 0),
    Op.EQ: lambda term, args: eq(args[0], 0),
    Op.NOT: lambda term, args: negate(args[0]),
    Op.ALL: lambda term, args: all_of(args),
    Op.ANY: lambda term, args: any_of(args),
}


class Substitution:
    """Replaces variables or other terms, all at once, and remembers its work."""

    def __init__(self, replacements: Mapping[Term, Term]) -> None:
        self._done = {old: new for old, new in replacements.items() if old is not new and not old.is_const}
        self._symbols = frozenset[Symbol]().union(*(old.symbols for old in self._done))

    def __call__(self, term: Term) -> Term:
        if term not in self._done and not self._symbols.isdisjoint(term.symbols):
            for part in deep_parts_first(term):
                self._replace(part)
        return self._replace(term)

    def inside(self, term: Term) -> Term:
        """Replaces in the arguments of a comparison, or of its negation, and leaves the comparison itself."""
        return negate(self.inside(term.args[0])) if term.op is Op.NOT else _REBUILD[term.op](term, [self(term.args[0])])

    def _replace(self, term: Term) -> Term:
        if self._symbols.isdisjoint(term.symbols):
            return term
        if (done := self._done.get(term)) is None:
            done = self._done[term] = _REBUILD[term.op](term, [self._replace(arg) for arg in term.args])
        return done


_COMPUTE: dict[Op, Callable[[Term, Sequence[int]], int]] = {
    Op.CONST: lambda term, args: term.value,
    Op.TRUTH: lambda term, args: term.value,
    Op.SUM: lambda term, args: sum(map(mul, args, term.value)) + term.value[-1],
    Op.PRODUCT: lambda term, args: prod(args),
    Op.DIV: lambda term, args: args[0] // term.value,
    Op.MOD: lambda term, args: args[0] % term.value,
    Op.QUOT: lambda term, args: truncated(*args),
    Op.REM: lambda term, args: args[0] - args[1] * truncated(*args),
    **dict.fromkeys(BITWISE, lambda term, args: BITWISE[term.op](*args) % (1 << term.value)),
    Op.ITE: lambda term, args: args[1] if args[0] else args[2],
    Op.LE: lambda term, args: args[0] <= 0,
    Op.EQ: lambda term, args: args[0] == 0,
    Op.NOT: lambda term, args: not args[0],
    Op.ALL: lambda term, args: all(args),
    Op.ANY: lambda term, args: any(args),
}


def values_at(term: Term, variables: Sequence[Term], points: Sequence[Sequence[int]]) -> list[int]:
    """Its value at each point, which has a value for each of its variables. It has no unknown function."""
    columns = {each: [point[place] for point in points] for place, each in enumerate(variables)}
    for part in sorted(subterms(term), key=lambda each: each.depth):
        if part not in columns:
            rows = zip(*(columns[arg] for arg in part.args), strict=True) if part.args else [()] * len(points)
            columns[part] = list(map(partial(_COMPUTE[part.op], part), rows))
    return columns[term]


Point = tuple[Symbol, tuple[int, ...]]


class Model:
    """Gives every term a value. A variable or application that `chosen` leaves out is as near zero as it can be.

    An application keeps the first value that it is given at its arguments, so functions are always consistent.
    """

    def __init__(self, chosen: Mapping[Term, int], points: Mapping[Point, int] | None = None) -> None:
        self._chosen = chosen
        self._values: dict[Term, int] = {}
        self.points = dict(points or {})
        for term in chosen:
            self(term)

    def __call__(self, term: Term) -> int:
        for part in deep_parts_first(term) if term not in self._values else ():
            self._evaluate(part)
        return self._evaluate(term)

    def _evaluate(self, term: Term) -> int:
        if (value := self._values.get(term)) is None:
            args = [self._evaluate(arg) for arg in term.args]
            if term.op is Op.VAR or term.op is Op.APPLY:
                choice = self._chosen.get(term, min(max(0, term.lo), term.hi))
                value = self.points.setdefault((term.value, tuple(args)), choice)
            else:
                value = _COMPUTE[term.op](term, args)
            self._values[term] = value
        return value

    def extended(self, more: Mapping[Term, int]) -> Model:
        """With these values for variables, whatever it gave them before."""
        return Model({}, self.points | {(term.value, ()): value for term, value in more.items()})
