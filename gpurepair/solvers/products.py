"""Linear facts about products, enough to tell `row * n + column` apart without nonlinear reasoning.

Each lemma is true of all integers, so the choice of lemmas affects only what can be proved.
"""

from __future__ import annotations

from collections import Counter
from itertools import combinations
from typing import NamedTuple

from gpurepair.symbolic.division import div, quot
from gpurepair.symbolic.logic import eq, is_table
from gpurepair.symbolic.pieces import common_factor
from gpurepair.symbolic.terms import (
    ONE,
    ZERO,
    Op,
    Term,
    constant_of,
    content,
    exact_quotient,
    factor_out,
    factors,
    monomial_of,
    parts,
    subterms,
    total,
)

_MOST_PRODUCTS = 120


def is_nonlinear(term: Term) -> bool:
    """Whether this very node multiplies or divides by an unknown."""
    if term.op is Op.PRODUCT:
        return sum(not is_table(atom) for atom in term.args) > 1
    return (term.op is Op.QUOT or term.op is Op.REM) and not term.args[1].is_const


class Lemmas(NamedTuple):
    products: list[tuple[Term, Term]]
    """Pairs of factors whose product is worth knowing the sign and the least size of."""
    identities: list[Term]


class _Search:
    def __init__(self) -> None:
        self.found = Lemmas([], [])
        self.monomials: set[Term] = set()
        self._pairs: set[tuple[Term, Term]] = set()
        self._seen: set[Term] = set()

    def relate(self, factor: Term, other: Term) -> None:
        if other.is_const or len(self._pairs) >= _MOST_PRODUCTS:
            return
        other = exact_quotient(other, content(other))
        other = other if next(iter(parts(other)[0].values())) > 0 else -other
        if (factor, other) not in self._pairs:
            self._pairs.add((factor, other))
            self.found.products.append((factor, other))

    def decompose(self, term: Term) -> None:
        """Read the polynomial as a number in mixed radix, trying each likely factor as the lowest radix."""
        products = [m for m in parts(term)[0] if is_nonlinear(m) and m.op is Op.PRODUCT]
        if not products or term in self._seen:
            return
        self._seen.add(term)
        self.monomials.update(products)
        uses = Counter(atom for monomial in parts(term)[0] for atom in dict.fromkeys(factors(monomial)))
        likely = [atom for atom, _ in uses.most_common() if any(atom in product.args for product in products)]
        for factor in likely[:1] + [atom for atom in likely[1:3] if uses[atom] > 1]:
            multiple, rest = factor_out(term, factor)
            if (radix := common_factor(multiple)) is not ONE:  # the sign of w * h may be known, and not that of w
                digit = factor_out(multiple, radix)[0]
                self.relate(factor * radix, digit)
                self.relate(factor * radix, digit - constant_of(digit))
            self.relate(factor, multiple)
            self.relate(factor, multiple - constant_of(multiple))
            self.decompose(multiple)
            self.decompose(rest)


def _opened(term: Term) -> Term:
    """The same value, with each remainder that hides a product written as a difference."""
    monomials, constant = parts(term)
    scaled = []
    for monomial, coefficient in monomials.items():
        for atom in factors(monomial):
            if atom.op is Op.REM and is_nonlinear(atom):
                opened = atom.args[0] - atom.args[1] * quot(*atom.args)
            elif atom.op is Op.MOD and any(map(is_nonlinear, parts(atom.args[0])[0])):
                opened = atom.args[0] - div(atom.args[0], atom.value) * atom.value
            else:
                continue
            monomial = factor_out(monomial, atom)[0] * opened
            break
        scaled.append((monomial, coefficient))
    return total(scaled, constant)


def product_lemmas(formula: Term) -> Lemmas:
    everything = list(subterms(formula))
    lemmas = _Search()
    compared = [term.args[0] for term in sorted(everything, key=lambda t: t.op is Op.LE) if term.op in (Op.EQ, Op.LE)]
    for term in compared:
        lemmas.decompose(term)
        if (opened := _opened(term)) is not term:
            lemmas.found.identities.append(eq(term, opened))
            lemmas.decompose(opened)
    divisions = [term for term in everything if term.op in (Op.QUOT, Op.REM) and is_nonlinear(term)]
    quotients = [q for q in dict.fromkeys(quot(*term.args) for term in divisions) if q.op is Op.QUOT]
    for quotient in quotients:
        dividend, divisor = quotient.args
        lemmas.relate(divisor, quotient)
        lemmas.decompose(dividend - divisor * quotient)
        lemmas.monomials.update(parts(divisor * quotient)[0])
        for term in compared:  # i < rows * n bounds i / n by rows
            for gap in (term - dividend, term + dividend):
                if len(gap.args) <= len(term.args) and divisor.op is not Op.SUM:
                    multiple = factor_out(gap, divisor)[0]
                    if multiple is not ZERO:
                        lemmas.relate(divisor, quotient + (multiple if gap is term - dividend else -multiple))
    for one, other in combinations(quotients, 2):
        if one.args[1] is other.args[1]:
            lemmas.relate(one.args[1], one - other)
    products = [term for term in everything if term.op is Op.PRODUCT and is_nonlinear(term)]
    lemmas.monomials.update(products)
    bounds = compared + [term - term.args[1] for term in divisions if term.op is Op.REM]
    for factor in dict.fromkeys(atom for product in products for atom in product.args):
        for bound in bounds:  # a guard, scaled, speaks of products that are already there
            if all(monomial_of((factor, *factors(m))) in lemmas.monomials for m in parts(bound)[0]):
                lemmas.relate(factor, bound)
    for product in products:
        lemmas.relate(product.args[0], monomial_of(product.args[1:]))
    return lemmas.found
