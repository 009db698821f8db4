"""The functions that terms need beyond polynomials, and the values of terms at many points at once."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from gpurepair.simulator.values import Vector
from gpurepair.symbolic.bits import BITWISE
from gpurepair.symbolic.division import truncated
from gpurepair.symbolic.terms import ZERO, Op, Symbol, Term, apply, const, deep_parts_first, factors, parts

POWER, SHIFTED, DIVIDED, LOG, MAX, GROUP = "@power", "@shifted", "@divided", "@log", "@max", "@"
_WIDEST = 64
_ROOM = 1 << 62


def _log(base: int, number: int) -> int:
    exponent = 0
    while base**exponent < number:
        exponent += 1
    return exponent


def _divisor(base: int, exponent: int) -> int:
    return int(base ** min(max(exponent, 0), 2 * _WIDEST))


_MEANINGS: dict[str, Callable[..., int]] = {
    POWER: lambda base, exponent: pow(base, max(exponent, 0), 1 << _WIDEST),
    SHIFTED: lambda number, base, exponent: number // _divisor(base, exponent),
    DIVIDED: lambda number, base, exponent: truncated(number, _divisor(base, exponent)),
    LOG: _log,
    MAX: max,
    GROUP: int,
}


def _call(name: str, args: tuple[Term, ...], lo: int, hi: int) -> Term:
    if all(arg.is_const for arg in args):
        return const(_MEANINGS[name](*(arg.value for arg in args)))
    return apply(Symbol(name, lo, hi), args)


def name_of(term: Term) -> str | None:
    return term.value.name if term.op is Op.APPLY else None


def is_function(symbol: Symbol) -> bool:
    return symbol.name in _MEANINGS


def power(base: int, exponent: Term) -> Term:
    """Modulo 2**64. The exponent is not negative."""
    most = _divisor(base, exponent.hi)
    return _call(POWER, (const(base), exponent), *((1, most) if most < 1 << _WIDEST else (0, 1 << _WIDEST)))


def scaled_down(number: Term, base: int, exponent: Term, towards_zero: bool) -> Term:
    """`number / base**exponent`."""
    name = DIVIDED if towards_zero and number.lo < 0 else SHIFTED
    return _call(name, (number, const(base), exponent), min(number.lo, 0), max(number.hi, 0))


def log(base: int, number: Term) -> Term:
    """Rounded up, and 0 for a number below 1."""
    return _call(LOG, (const(base), number), _log(base, number.lo), _log(base, number.hi))


def larger(one: Term, other: Term) -> Term:
    if (gap := one - other).lo >= 0 or gap.hi <= 0:
        return one if gap.lo >= 0 else other
    return _call(MAX, (one, other), max(one.lo, other.lo), max(one.hi, other.hi))


def not_negative(term: Term) -> Term:
    return larger(ZERO, term)


def times(factor: Term, term: Term) -> Term:
    """Their product, with a sum left in its brackets where that reads better."""
    if factor.is_const or term.op is not Op.SUM or (len(term.args) == 1 and not term.value[-1]):
        return factor * term
    return factor * _call(GROUP, (term,), term.lo, term.hi)


def wraps_in(term: Term) -> list[Term]:
    """Its factors of the form `x % 2**n` that come from the width of a type. Modulo 2**32, each is as good as its x."""
    return [
        atom
        for monomial, scale in parts(term)[0].items()
        for atom in factors(monomial)
        if atom.op is Op.MOD and atom.value >= 1 << 24 and atom.value * scale % (1 << 32) == 0
    ]


def _magnitude(values: Vector) -> int:
    return int(np.max(np.abs(values)))


def _compact(values: Any) -> Vector:
    """In machine integers where they fit, and else in Python's own."""
    array: Vector = np.asarray(values)
    return array.astype(np.int64) if array.dtype != object or _magnitude(array) < _ROOM else array


def _exact(args: list[Vector], reach: int) -> list[Vector]:
    return args if reach < _ROOM else [arg.astype(object) for arg in args]


def _quotient(dividend: Vector, divisor: Vector) -> Any:
    return np.abs(dividend) // np.where(divisor == 0, 1, np.abs(divisor)) * np.sign(dividend) * np.sign(divisor)


class Values:
    """Evaluates terms over arrays that broadcast together. Each has at least one dimension."""

    def __init__(self, variables: Mapping[Term, Vector]) -> None:
        self._known = {term: _compact(values) for term, values in variables.items()}
        self._symbols = frozenset[Symbol]().union(*(term.symbols for term in variables))

    def covers(self, term: Term) -> bool:
        return all(map(is_function, term.symbols - self._symbols))

    def __call__(self, term: Term) -> Vector:
        for part in deep_parts_first(term) if term not in self._known else ():
            self._evaluate(part)
        return self._evaluate(term)

    def _evaluate(self, term: Term) -> Vector:
        if term not in self._known:
            self._known[term] = _compact(self._compute(term, [self._evaluate(arg) for arg in term.args]))
        return self._known[term]

    @staticmethod
    def _compute(term: Term, args: list[Vector]) -> Any:
        match term.op:
            case Op.CONST | Op.TRUTH:
                return np.array([term.value], object)
            case Op.SUM:
                reach = sum(map(operator.mul, (_magnitude(arg) + 1 for arg in args), map(abs, term.value)))
                return sum(map(operator.mul, _exact(args, reach + abs(term.value[-1])), term.value), term.value[-1])
            case Op.PRODUCT:
                return reduce(operator.mul, _exact(args, math.prod(_magnitude(arg) + 1 for arg in args)))
            case Op.DIV:
                return _exact(args, term.value)[0] // term.value
            case Op.MOD:
                return _exact(args, term.value)[0] % term.value
            case Op.QUOT:
                return _quotient(*args)
            case Op.REM:
                return args[0] - args[1] * _quotient(*args)
            case Op.ITE:
                return np.where(args[0] != 0, args[1], args[2])
            case Op.LE:
                return args[0] <= 0
            case Op.EQ | Op.NOT:
                return args[0] == 0
            case Op.ALL | Op.ANY:
                return reduce(operator.and_ if term.op is Op.ALL else operator.or_, args)
            case Op.APPLY:
                return np.frompyfunc(_MEANINGS[term.value.name], len(args), 1)(*_exact(args, _ROOM))
        combine: Any = BITWISE[term.op]
        return combine(*_exact(args, 1 << term.value)) % (1 << term.value)
