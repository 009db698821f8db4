"""Chooses the unknowns that make a formula nonlinear, and values for them, so that a model is cheap to find."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from gpurepair.solvers.products import is_nonlinear
from gpurepair.symbolic.logic import FALSE, all_of, conjuncts
from gpurepair.symbolic.narrowing import narrower_variables
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Op, Term, const, factors, parts, subterms

_SIZES = (3, 32)
_UNITS = (4, 32, 256, 4096)


def covering_factors(formula: Term) -> list[Term]:
    """Unknowns that, once fixed, leave each product with at most one open factor, and each divisor constant."""

    def leaves(term: Term) -> list[Term]:
        return [leaf for leaf in subterms(term) if leaf.op in (Op.VAR, Op.APPLY)]

    nonlinear = list(filter(is_nonlinear, subterms(formula)))
    chosen = dict.fromkeys(leaf for term in nonlinear if term.op is not Op.PRODUCT for leaf in leaves(term.args[1]))
    products = [[leaves(atom) for m in parts(term)[0] for atom in factors(m)] for term in nonlinear]
    while True:
        still_open = [[atom for atom in product if not all(leaf in chosen for leaf in atom)] for product in products]
        atoms = [atom for product in still_open if len(product) > 1 for atom in product]
        # A plain variable is more likely a size, and a compound factor an index.
        plain = [atom for atom in atoms if len(atom) == 1]
        uses = Counter(leaf for atom in plain or atoms for leaf in atom if leaf not in chosen)
        if not uses:
            return list(chosen)
        chosen[uses.most_common(1)[0][0]] = None


def usual_values(formula: Term) -> Iterator[dict[Term, int]]:
    """For the covering factors. Each is as near to one size as the values before it allow."""
    chosen = [term for term in covering_factors(formula) if term.op is Op.VAR]
    tests = all_of(test for test in conjuncts(formula) if test.op is not Op.ANY)
    for size in _SIZES if chosen else ():
        if (values := _near(size, chosen, tests)) is not None:
            yield values


def _near(size: int, chosen: list[Term], tests: Term) -> dict[Term, int] | None:
    values: dict[Term, int] = {}
    while still_open := [term for term in chosen if term not in values]:
        waits = _waits(tests, still_open)
        unknown = min(still_open, key=lambda term: waits[term])
        narrower = narrower_variables(tests, [unknown], eager=True).get(unknown, unknown)
        near = min(max(size, narrower.lo), narrower.hi)
        # It may have to be a multiple of something, or just not one.
        for value in (near, *(-(-near // unit) * unit + odd for unit in _UNITS for odd in (0, 1)), narrower.lo):
            if (
                narrower.lo <= value <= narrower.hi
                and (rest := Substitution({unknown: const(value)})(tests)) is not FALSE
            ):
                values[unknown], tests = value, rest
                break
        else:
            return None
    return values


def _waits(tests: Term, unknowns: list[Term]) -> Counter[Term]:
    """How many tests make each at least as large as something in the others, as they do a stride."""
    symbols, waits = frozenset(term.value for term in unknowns), Counter[Term]()
    for test in (test for test in conjuncts(tests) if test.op in (Op.LE, Op.EQ)):
        monomials = parts(test.args[0])[0]
        for monomial, scale in monomials.items():
            if monomial in unknowns and (scale < 0 or test.op is Op.EQ):
                waits[monomial] += any(other.symbols & symbols for other in monomials if other is not monomial)
    return waits
