"""Bitwise operations, as arithmetic wherever that is possible. Negative numbers are in two's complement."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable

from gpurepair.symbolic.division import congruent, div, mod
from gpurepair.symbolic.logic import is_table, map_table, tabulate
from gpurepair.symbolic.terms import ZERO, Op, Term, by_order, const, content, exact_quotient, node, remembered, total

BITWISE: dict[Op, Callable[[int, int], int]] = {Op.AND: operator.and_, Op.OR: operator.or_, Op.XOR: operator.xor}


def field(term: Term, low: int, count: int) -> Term:
    """`count` bits, from bit `low` up."""
    return mod(div(term, 1 << low), 1 << count)


def _masked(term: Term, mask: int) -> Term:
    top = mask.bit_length()
    digits = f"{mask & (1 << top) - 1:b}"[::-1]
    runs = [(field(term, run.start(), len(run[0])), 1 << run.start()) for run in re.finditer("1+", digits)]
    return total([*runs, (div(term, 1 << top), 1 << top)] if mask < 0 else runs)


def _with_constant(op: Op, term: Term, mask: int) -> Term:
    if op is Op.AND:
        return _masked(term, mask)
    return _masked(term, ~mask) + mask - (ZERO if op is Op.OR else _masked(term, mask))


def _trailing_zeros(term: Term) -> int:
    return (content(term) & -content(term)).bit_length() - 1


def bitwise(op: Op, left: Term, right: Term, bits: int) -> Term:
    """A term whose low `bits` bits are those of `left op right`."""
    for one, other in ((left, right), (right, left)):
        if other.is_const:
            return _with_constant(op, one, congruent(other, 1 << bits).value)
    if left is right:
        return ZERO if op is Op.XOR else left
    for one, other in ((left, right), (right, left)):
        if one.lo >= 0 and one.hi.bit_length() <= _trailing_zeros(other):  # no bit is set in both
            return ZERO if op is Op.AND else one + other
    if is_table(right) or is_table(left):
        table, other = (right, left) if is_table(right) else (left, right)
        return map_table(table, lambda leaf: bitwise(op, other, leaf, bits))
    if zeros := min(_trailing_zeros(left), _trailing_zeros(right), bits - 1):
        scale = 1 << zeros
        return bitwise(op, exact_quotient(left, scale), exact_quotient(right, scale), bits - zeros) * scale
    narrow, wide = sorted((left, right), key=lambda term: term.hi.bit_length() if term.lo >= 0 else bits)
    if narrow.lo < 0 or (count := narrow.hi.bit_length()) >= bits:
        return low_bits(op, left, right, bits)
    return low_bits(op, narrow, wide, count) + (ZERO if op is Op.AND else div(wide, 1 << count) * (1 << count))


def low_bits(op: Op, left: Term, right: Term, count: int) -> Term:
    """Exactly the low `count` bits of `left op right`."""
    left, right = sorted((mod(left, 1 << count), mod(right, 1 << count)), key=by_order)
    if left.is_const or right.is_const:
        return _with_constant(op, left, right.value) if right.is_const else _with_constant(op, right, left.value)
    return node(op, (left, right), count, 0, min(left.hi, right.hi) if op is Op.AND else (1 << count) - 1)


@remembered
def power_of_two(exponent: Term, most: int) -> Term:
    """For an exponent in `0..most`."""
    if exponent.is_const or is_table(exponent):
        return map_table(exponent, lambda leaf: const(1 << min(max(leaf.value, 0), most)))
    lo = min(max(exponent.lo, 0), most)
    return tabulate(exponent, lambda n: const(1 << n), lo, max(min(exponent.hi, most), lo))
