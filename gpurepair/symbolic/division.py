"""Quotients, remainders, and wrapping to a machine width."""

from __future__ import annotations

from math import gcd

from gpurepair.symbolic.logic import is_table, map_table
from gpurepair.symbolic.terms import (
    ZERO,
    Op,
    Term,
    const,
    content,
    exact_quotient,
    factor_out,
    node,
    parts,
    polynomial,
    remembered,
    total,
)


def _split(term: Term, divisor: int) -> tuple[Term, Term]:
    """`(q, r)` with `term == divisor * q + r`, moving whole monomials only."""
    monomials, constant = parts(term)
    whole = {m: c // divisor for m, c in monomials.items() if c % divisor == 0}
    rest = {m: c for m, c in monomials.items() if m not in whole}
    return polynomial(whole, constant // divisor), polynomial(rest, constant % divisor)


def _common_stride(term: Term, divisor: int) -> tuple[int, Term, Term] | None:
    """`(g, x, r)` with `term == g * x + r`, where g divides the divisor and `0 <= r < g`."""
    for stride in sorted({gcd(divisor, c) for c in parts(term)[0].values()} - {1}, reverse=True):
        strides, rest = _split(term, stride)
        if (bucket := rest.lo // stride) == rest.hi // stride:
            return stride, strides + bucket, rest - bucket * stride
    return None


@remembered
def div(term: Term, divisor: int) -> Term:
    """Rounds down. The divisor is positive."""
    if term.lo // divisor == term.hi // divisor:
        return const(term.lo // divisor)
    if is_table(term):
        return map_table(term, lambda leaf: div(leaf, divisor))
    whole, rest = _split(term, divisor)
    if rest.op is Op.DIV:  # (x / a) / b is x / (a * b)
        return whole + div(rest.args[0], rest.value * divisor)
    if rest.op is Op.MOD and rest.value % divisor == 0:  # (x % (a * b)) / b is (x / b) % a
        return whole + mod(div(rest.args[0], divisor), rest.value // divisor)
    if found := _common_stride(rest, divisor):
        return whole + div(found[1], divisor // found[0])
    return whole + node(Op.DIV, (rest,), divisor, rest.lo // divisor, rest.hi // divisor)


@remembered
def mod(term: Term, modulus: int) -> Term:
    """In `0 .. modulus - 1`."""
    if (bucket := term.lo // modulus) == term.hi // modulus:
        return term - bucket * modulus if bucket else term
    if is_table(term):
        return map_table(term, lambda leaf: mod(leaf, modulus))
    # Below a machine width, coefficients stay as `div` leaves them, so that the two are seen to be of one number.
    rest = _split(congruent(term, modulus, shrink=modulus >= 1 << 16), modulus)[1]
    if (bucket := rest.lo // modulus) == rest.hi // modulus:
        return rest - bucket * modulus
    if found := _common_stride(rest, modulus):
        return mod(found[1], modulus // found[0]) * found[0] + found[2]
    return node(Op.MOD, (rest,), modulus, 0, modulus - 1)


@remembered
def congruent(term: Term, modulus: int, shrink: bool = True) -> Term:
    """A simpler term with the same remainder: small coefficients, and no inner `mod` that makes no difference."""
    monomials, constant = parts(term)
    half = modulus // 2
    scaled: list[tuple[Term, int]] = []
    changed = reopened = False
    for monomial, coefficient in monomials.items():
        if monomial.op is Op.MOD and monomial.value * coefficient % modulus == 0:
            monomial, reopened = monomial.args[0], True
        if shrink and not -half <= coefficient <= half:
            coefficient, changed = (coefficient + half) % modulus - half, True
        scaled.append((monomial, coefficient))
    if reopened:
        return congruent(total(scaled, constant), modulus, shrink)
    if changed or not -half <= constant < modulus - half:
        return total(scaled, (constant + half) % modulus - half)
    return term


def machine_range(bits: int, signed: bool) -> tuple[int, int]:
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)


@remembered
def wrap(term: Term, bits: int, signed: bool) -> Term:
    """The value of its low bits."""
    lo, hi = machine_range(bits, signed)
    return term if lo <= term.lo and term.hi <= hi else mod(term - lo, 1 << bits) + lo


def truncated(dividend: int, divisor: int) -> int:
    if not divisor:
        return 0
    return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)


def _cancelled(dividend: Term, divisor: Term) -> Term | None:
    """The quotient, if the divisor is a positive monomial that each of the dividend's has."""
    if divisor.lo <= 0 or divisor.op is Op.SUM:
        return None
    whole, rest = factor_out(dividend, divisor)
    return whole if rest is ZERO else None


def _two_digits(dividend: Term, divisor: Term) -> tuple[Term, Term] | None:
    """`(q, r)`, if the dividend was put together as `q * divisor + r` with `r` plainly below the divisor.

    A tile's number is often made from its row and its column, only to be taken apart again.
    """
    monomials, constant = parts(divisor)
    if divisor.lo <= 0 or constant or len(monomials) != 1 or dividend.op is not Op.SUM:
        return None
    ((monomial, scale),) = monomials.items()
    high, low = factor_out(dividend, monomial)
    if high is ZERO or content(high) % scale or high.lo < 0 or low.lo < 0:
        return None
    own, constant = parts(low)
    ends = ((m.args[1] - 1 if m.op is Op.REM and m.args[1].lo > 0 and c > 0 else m, c) for m, c in own.items())
    return (exact_quotient(high, scale), low) if (divisor - total(ends, constant)).lo > 0 else None


def quot(dividend: Term, divisor: Term) -> Term:
    """C's division, with 0 for a zero divisor."""
    if divisor.is_const:
        by = int(divisor.value)
        if by <= 0:
            return -quot(dividend, -divisor) if by else ZERO
        if dividend.lo >= 0 or content(dividend) % by == 0:
            return div(dividend, by)
        if dividend.hi <= 0:
            return -div(-dividend, by)
        if dividend.op is Op.QUOT and dividend.args[1].is_const:
            return quot(dividend.args[0], dividend.args[1] * by)
        if is_table(dividend):
            return map_table(dividend, lambda leaf: quot(leaf, divisor))
        return node(Op.QUOT, (dividend, divisor), None, truncated(dividend.lo, by), truncated(dividend.hi, by))
    if is_table(divisor):
        return map_table(divisor, lambda leaf: quot(dividend, leaf))
    if (scale := gcd(content(dividend), content(divisor))) > 1:
        return quot(exact_quotient(dividend, scale), exact_quotient(divisor, scale))
    if (whole := _cancelled(dividend, divisor)) is not None:
        return whole
    if digits := _two_digits(dividend, divisor):
        return digits[0]
    if dividend.lo >= 0 and divisor.lo >= 0:
        lo, hi = dividend.lo // divisor.hi if divisor.lo else 0, dividend.hi // max(divisor.lo, 1)
    else:
        hi = max(-dividend.lo, dividend.hi) // max(divisor.lo, 1)
        lo = -hi
    return node(Op.QUOT, (dividend, divisor), None, lo, hi)


def rem(dividend: Term, divisor: Term) -> Term:
    """C's remainder, with the dividend for a zero divisor."""
    if divisor is ZERO or (dividend.lo >= 0 and dividend.hi < divisor.lo):
        return dividend
    if divisor.is_const:
        by = abs(int(divisor.value))
        if dividend.lo >= 0 or content(dividend) % by == 0:
            return mod(dividend, by)
        if dividend.hi <= 0:
            return -mod(-dividend, by)
    elif is_table(divisor):
        return map_table(divisor, lambda leaf: rem(dividend, leaf))
    elif (scale := gcd(content(dividend), content(divisor))) > 1:
        return rem(exact_quotient(dividend, scale), exact_quotient(divisor, scale)) * scale
    elif _cancelled(dividend, divisor) is not None:
        return ZERO
    elif digits := _two_digits(dividend, divisor):
        return digits[1]
    lo, hi = min(dividend.lo, 0), max(dividend.hi, 0)
    if divisor.lo > 0 or divisor.hi < 0:
        reach = max(-divisor.lo, divisor.hi) - 1
        lo, hi = max(lo, -reach), min(hi, reach)
    return node(Op.REM, (dividend, divisor), None, lo, hi)
