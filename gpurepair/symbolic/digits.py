"""Writes a number and the pieces cut from it, such as `2 * t - t % 32`, over the same digits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from gpurepair.symbolic.division import div, mod
from gpurepair.symbolic.logic import conjuncts, eq, within
from gpurepair.symbolic.terms import Op, Term, parts, total


def piece_of(atom: Term) -> tuple[Term, int, int]:
    """`(x, low, high)` with `atom == x % high / low`; a `high` of 0 is no modulus."""
    modulus = atom.value if atom.op is Op.MOD else 0
    inner = atom.args[0] if modulus else atom
    low = inner.value if inner.op is Op.DIV else 1
    return inner.args[0] if inner.op is Op.DIV else inner, low, low * modulus


def known_modulus(cuts: Iterable[tuple[int, int]]) -> int:
    """The number modulo which these pieces give their whole; 0 if they give all of it."""
    known = 1
    for low, high in sorted(cuts):
        if known and known % low == 0 and high % known == 0:
            known = high
    return known


def consequences_of_equal_pieces(formula: Term) -> Iterator[Term]:
    """Two numbers whose pieces are equal are congruent, or close. Solvers rarely find that by themselves."""
    cuts: dict[tuple[Term, Term], list[tuple[int, int]]] = defaultdict(list)
    for test in conjuncts(formula):
        if test.op is Op.EQ and test.args[0].op is Op.SUM and test.args[0].value == (1, -1, 0):
            (one, *cut), (other, *other_cut) = sorted(map(piece_of, test.args[0].args), key=lambda p: p[0].order)
            if cut == other_cut != [1, 0]:
                cuts[one, other].append((cut[0], cut[1]))
    for (one, other), pieces in cuts.items():
        known = known_modulus(pieces)
        yield eq(mod(one - other, known) if known else one - other, 0)
        yield from (within(one - other, 1 - low, low - 1) for low, high in pieces if not high)


def in_digits(term: Term) -> Term:
    """The same value, with pieces that overlap split until they do not. Its interval is then as tight as it can be."""
    monomials, constant = parts(term)
    pieces: dict[Term, list[tuple[Term, int, int]]] = defaultdict(list)
    for monomial in monomials:
        whole, low, high = piece_of(monomial)
        pieces[whole].append((monomial, low, high))
    if len(pieces) == len(monomials):
        return term
    scaled = []
    for whole, group in pieces.items():
        cuts = sorted({cut for _, low, high in group for cut in (low, high) if cut})
        nested = len(group) > 1 and all(upper % lower == 0 for lower, upper in pairwise(cuts))
        for monomial, low, high in group:
            if not nested:
                scaled.append((monomial, monomials[monomial]))
                continue
            bounds = [*(cut for cut in cuts if low <= cut and (not high or cut < high)), high]
            for lower, upper in pairwise(bounds):
                digit = mod(div(whole, lower), upper // lower) if upper else div(whole, lower)
                scaled.append((digit, monomials[monomial] * (lower // low)))
    return total(scaled, constant)
