"""Reads a chain of divisions by unknowns, such as `i / width % height`, as one piece cut from a number."""

from __future__ import annotations

from collections import Counter
from functools import reduce
from math import prod
from operator import and_
from typing import NamedTuple

from gpurepair.symbolic.division import mod, quot, rem
from gpurepair.symbolic.terms import (
    ONE,
    ZERO,
    Op,
    Term,
    const,
    content,
    exact_quotient,
    factor_out,
    factors,
    monomial_of,
    parts,
    remembered,
    subterms,
    total,
)


class Piece(NamedTuple):
    """`whole / unit % radix`, as C has it. With no radix it is the plain quotient."""

    whole: Term
    unit: Term
    radix: Term | None


def monomials_of(term: Term) -> dict[Term, int]:
    """With its constant under ONE."""
    monomials, constant = parts(term)
    return monomials | ({ONE: constant} if constant else {})


def common_factor(term: Term) -> Term:
    monomials, constant = parts(term)
    if constant or len(monomials) < 2:
        return ONE
    return monomial_of(reduce(and_, (Counter(factors(monomial)) for monomial in monomials)).elements())


def divisor_of(division: Term) -> Term:
    return const(division.value) if division.op in (Op.DIV, Op.MOD) else division.args[1]


def divided(term: Term, divisor: Term) -> Term | None:
    """The quotient, if the divisor is the term itself, or a monomial that goes into each of the term's."""
    monomials = monomials_of(divisor)
    if len(monomials) != 1:
        return ONE if term is divisor and monomials else None
    ((monomial, scale),) = monomials.items()
    whole, rest = (term, ZERO) if monomial is ONE else factor_out(term, monomial)
    return exact_quotient(whole, scale) if rest is ZERO and content(whole) % scale == 0 else None


@remembered
def with_remainders(term: Term) -> Term:
    """The same value, with `i - i / n * n` written as `i % n`."""
    quotients = {atom for monomial in parts(term)[0] for atom in factors(monomial) if atom.op in (Op.QUOT, Op.DIV)}
    whole = term
    for quotient in sorted(quotients, key=lambda atom: (-atom.depth, atom.order)):
        dividend, divisor = quotient.args[0], divisor_of(quotient)
        rest = mod(dividend, quotient.value) if quotient.op is Op.DIV else rem(dividend, divisor)
        nothing = quotient * divisor - dividend + rest
        lead, unit = next(iter(monomials_of(divisor).items()))
        for monomial, scale in parts(term)[0].items():
            times = divided(monomial * scale, quotient * lead * unit)
            if times is not None and len(parts(shorter := term - times * nothing)[0]) < len(parts(term)[0]):
                term = shorter
    return term if term is whole else with_remainders(term)


@remembered
def as_piece(term: Term) -> Piece:
    """Any term is a piece, if only of itself. The rules hold for every sign, and for a divisor of zero."""
    term = with_remainders(term)
    rounds_as_c = term.op in (Op.QUOT, Op.REM) or (term.op in (Op.DIV, Op.MOD) and term.args[0].lo >= 0)
    if not rounds_as_c:
        return Piece(term, ONE, None)
    divisor, (whole, unit, radix) = divisor_of(term), as_piece(term.args[0])
    fewer = radix and divided(radix, divisor)
    if radix and not fewer:
        whole, unit = with_remainders(term.args[0]), ONE
    return Piece(whole, unit * divisor, fewer) if term.op in (Op.QUOT, Op.DIV) else Piece(whole, unit, divisor)


def rejoined(term: Term, guard: Term) -> Term:
    """The same value, with `i / w % h * w + i % w` written as `i % (w * h)`, if that leaves fewer pieces.

    A piece that is tested by itself stays, unless the number comes out whole: its bounds would be of no use.
    """
    if all(divisor_of(each).is_const for each in _pieces_in(term)):
        return term
    pieces = _pieces_in(term := with_remainders(term))
    monomials, constant = parts(term)
    opened = (
        (prod((_by_quotients(atom) if atom in pieces else atom for atom in factors(monomial)), start=ONE), scale)
        for monomial, scale in monomials.items()
    )
    whole = with_remainders(total(opened, constant))
    if len(left := _pieces_in(whole)) >= len(pieces) or not (pieces - left).isdisjoint(subterms(whole)):
        return term
    return term if left and not (pieces - left).isdisjoint(subterms(guard)) else whole


def _pieces_in(term: Term) -> set[Term]:
    atoms = (atom for monomial in parts(term)[0] for atom in factors(monomial))
    return {atom for atom in atoms if atom.op in (Op.QUOT, Op.REM, Op.DIV, Op.MOD) and as_piece(atom).whole is not atom}


def _by_quotients(piece: Term) -> Term:
    """Neighbouring pieces of a number cancel in this form."""
    whole, unit, radix = as_piece(piece)
    return quot(whole, unit) - (ZERO if radix is None else radix * quot(whole, unit * radix))
