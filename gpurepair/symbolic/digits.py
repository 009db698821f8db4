"""Writes a number and the pieces cut from it, such as `2 * t - t % 32`, over the same digits."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise

from gpurepair.symbolic.division import div, mod
from gpurepair.symbolic.terms import Op, Term, parts, total


def piece_of(atom: Term) -> tuple[Term, int, int]:
    """`(x, low, high)` with `atom == x % high / low`; a `high` of 0 is no modulus."""
    modulus = atom.value if atom.op is Op.MOD else 0
    inner = atom.args[0] if modulus else atom
    low = inner.value if inner.op is Op.DIV else 1
    return inner.args[0] if inner.op is Op.DIV else inner, low, low * modulus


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
