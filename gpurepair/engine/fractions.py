"""Floats that are known exactly: integers, and what sums and products with constants such as 0.5 make of them."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

from gpurepair.engine.overflow import Overflow
from gpurepair.ir.nodes import F32, F64, Assign, Type
from gpurepair.symbolic.division import div, machine_range, mod, quot
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, as_number, eq, ge, ite, le, within
from gpurepair.symbolic.terms import Term, const

_FORMATS = {F32: ("<f", 24), F64: ("<d", 53)}
_FINEST = 1 << 8


class _Fraction(NamedTuple):
    numerator: Term
    denominator: int
    """A power of two."""
    is_exact: Term
    """That no step so far has had to round."""
    is_nearest: Term = FALSE
    """That none but the last has."""


class Fractions:
    """Floats stay unknown functions. This remembers what they are equal to, for a conversion back to an integer."""

    def __init__(self, overflow: Overflow) -> None:
        self._overflow = overflow
        self._known: dict[Term, _Fraction] = {}

    def refine(self, statement: Assign, args: Sequence[Term], result: Term) -> Term:
        op, type_ = statement.op.removeprefix("math."), statement.target.type
        if op in ("sitofp", "uitofp"):
            number = self._overflow.number(args[0], statement.args[0].type.bits, op == "sitofp")
            found: _Fraction | None = _Fraction(number, 1, TRUE)
        else:
            operands = [self._read(arg, each.type) for arg, each in zip(args, statement.args, strict=True)]
            if None in operands or not operands:
                return result
            found = _compute(op, *filter(None, operands))
        if found and op in ("fptosi", "fptoui", "lround", "llround", "lrint", "llrint"):
            fits = within(found.numerator, *machine_range(type_.bits, op != "fptoui"))
            return ite(all_of((found.is_exact, fits)), found.numerator, result)
        if found and type_ in _FORMATS and found.denominator <= _FINEST:
            limit = 1 << _FORMATS[type_][1]
            is_exact = all_of((found.is_exact, within(found.numerator, -limit, limit)))
            self._known[result] = found._replace(is_exact=is_exact, is_nearest=found.is_exact)
        return result

    def _read(self, value: Term, type_: Type) -> _Fraction | None:
        if not value.is_const or type_ not in _FORMATS:
            return self._known.get(value) if type_ in _FORMATS else None
        (number,) = struct.unpack(_FORMATS[type_][0], (value.value % (1 << type_.bits)).to_bytes(type_.size, "little"))
        numerator, denominator = number.as_integer_ratio() if math.isfinite(number) else (0, 2 * _FINEST)
        return _Fraction(const(numerator), denominator, TRUE) if denominator <= _FINEST else None


def _compute(op: str, first: _Fraction, second: _Fraction | None = None, *others: _Fraction) -> _Fraction | None:
    top, bottom, is_exact, _ = first
    if second is None:
        whole = _rounded(op, top, bottom)
        return first if op == "fpconvert" else None if whole is None else _Fraction(whole, 1, is_exact)
    if op in ("fmin", "fmax"):
        return _extreme(first, second, is_least=op == "fmin")
    is_exact, scale = all_of((is_exact, second.is_exact)), second.numerator
    if op in ("fadd", "fsub"):
        common = max(bottom, second.denominator)
        sign = 1 if op == "fadd" else -1
        return _Fraction(top * (common // bottom) + scale * (sign * common // second.denominator), common, is_exact)
    if op == "fmul":
        return _Fraction(top * scale, bottom * second.denominator, is_exact)
    # Any other division is left alone, since a build may ask for an approximate one.
    if op == "fdiv" and scale.is_const and scale.value > 0 and scale.value.bit_count() == 1:
        return _Fraction(top * second.denominator, bottom * scale.value, is_exact)
    return None


def _extreme(first: _Fraction, second: _Fraction, is_least: bool) -> _Fraction:
    """Rounding keeps the order of numbers, so the one that is passed over may have been rounded."""
    common = max(first.denominator, second.denominator)
    one, other = (each.numerator * (common // each.denominator) for each in (first, second))
    is_first = le(one, other) if is_least else le(other, one)
    is_exact = ite(
        is_first,
        all_of((first.is_exact, any_of((second.is_exact, second.is_nearest)))),
        all_of((second.is_exact, any_of((first.is_exact, first.is_nearest)))),
    )
    return _Fraction(ite(is_first, one, other), common, is_exact)


def _rounded(op: str, top: Term, bottom: int) -> Term | None:
    if op in ("fptosi", "fptoui", "trunc"):
        return quot(top, const(bottom))
    if op in ("floor", "ceil"):
        return div(top, bottom) if op == "floor" else -div(-top, bottom)
    half_up = div(top * 2 + bottom, 2 * bottom)
    if op in ("round", "lround", "llround"):
        return ite(ge(top, 0), half_up, -div(bottom - top * 2, 2 * bottom))
    if op in ("rint", "nearbyint", "roundeven", "lrint", "llrint"):
        return half_up - as_number(all_of((eq(mod(top * 2 + bottom, 2 * bottom), 0), eq(mod(half_up, 2), 1))))
    return None
