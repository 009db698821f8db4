"""Splits an equation between addresses into equations between their digits, where the radices are unknowns.

`row * n + column == row' * n + column'` is `row == row'` and `column == column'` if both columns are below `n`.
Solvers find that for a few dimensions at best.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from gpurepair.symbolic.inequalities import Inequalities
from gpurepair.symbolic.logic import FALSE, all_of, conjuncts, eq, within
from gpurepair.symbolic.pieces import as_piece, common_factor, divided, monomials_of, with_remainders
from gpurepair.symbolic.terms import (
    ONE,
    Op,
    Term,
    constant_of,
    content,
    factor_out,
    parts,
    polynomial,
    remembered,
)

_MOST_RADICES, _MOST_ROUNDS = 8, 4


@remembered
def with_digits_apart(formula: Term) -> Term:
    """An equivalent formula."""
    for _ in range(_MOST_ROUNDS):
        before, tests = formula, conjuncts(formula)
        bands = [band for band in _bands(tests) if _has_product(band[1])]
        # A long equation would only lead the search for a bound astray.
        long = {test for own, term, *_ in bands for test in own if len(parts(term)[0]) > 3}
        known = Inequalities(test for test in tests if test not in long)
        kept = dict.fromkeys(tests)
        for own, term, lo, hi in bands:
            if len(digits := list(_split(with_remainders(term), lo, hi, known))) > 1:
                kept = {test: None for test in kept if test not in own} | dict.fromkeys(digits)
            elif known.is_nonnegative(term - hi - 1) or known.is_nonnegative(lo - 1 - term):
                return FALSE  # two parts of one buffer, one after the other
        formula = all_of(kept)
        formula = all_of((formula, *_wholes(conjuncts(formula), known)))
        if formula is before:
            break
    return formula


def _has_product(term: Term) -> bool:
    return sum(monomial.op is Op.PRODUCT for monomial in parts(term)[0]) > 1


def _bands(tests: tuple[Term, ...]) -> Iterator[tuple[tuple[Term, ...], Term, int, int]]:
    """The tests that keep a term between two constants, with that term and those constants."""
    limits: dict[Term, Term] = {}
    for test in tests:
        if test.op is Op.EQ:
            yield (test,), test.args[0], 0, 0
        elif test.op is Op.LE:
            constant = constant_of(test.args[0])
            limits[term := test.args[0] - constant] = test
            if other := limits.get(-term):
                yield (test, other), term, constant_of(other.args[0]), -constant


def _split(term: Term, lo: int, hi: int, known: Inequalities) -> Iterator[Term]:
    """Tests that together say `lo <= term <= hi`."""
    for radix, high in _radices(term):
        low = term - radix * high
        if _is_at_most(low, radix - 1 + lo, known) and _is_at_most(-low, radix - 1 - hi, known):
            yield from _split(high, 0, 0, known)
            yield from _split(low, lo, hi, known)
            return
    yield eq(term, lo) if lo == hi else within(term, lo, hi)


def _is_at_most(difference: Term, limit: Term, known: Inequalities) -> bool:
    """One address is first bounded by itself, since the other's monomials would lead the search astray."""
    monomials, constant = parts(difference)
    one = polynomial({monomial: scale for monomial, scale in monomials.items() if scale > 0}, constant)
    is_alone = known.is_nonnegative(one - difference) and known.is_nonnegative(limit - one)
    return is_alone or known.is_nonnegative(limit - difference)


def _radices(term: Term) -> list[tuple[Term, Term]]:
    """Likely radices, each with what it multiplies."""
    uses = Counter(atom for monomial in parts(term)[0] if monomial.op is Op.PRODUCT for atom in set(monomial.args))
    atoms = sorted(uses, key=lambda atom: (-uses[atom], atom.order))
    found: dict[Term, Term] = {}
    for atom in atoms:
        multiple = factor_out(term, atom)[0]
        if len(monomials_of(multiple)) > 1:
            common = common_factor(multiple) * content(multiple)
            found.setdefault(atom * common, divided(multiple, common) or multiple)
    for atom in atoms:  # a radix such as `width + 2` multiplies an index and the other thread's copy of it
        radix = factor_out(term, atom)[0]
        radix = radix if radix.hi > 0 else -radix
        if radix.op is Op.SUM and len(monomials_of(radix)) > 1 and radix.hi > -radix.lo:
            lead, scale = next(iter(parts(radix)[0].items()))
            if (high := divided(factor_out(term, lead)[0], ONE * scale)) is not None and high.op is Op.SUM:
                found.setdefault(radix, high)
    return list(found.items())[:_MOST_RADICES]


def _wholes(tests: tuple[Term, ...], known: Inequalities) -> Iterator[Term]:
    """Two numbers are equal if enough of their pieces are."""
    cuts: dict[tuple[Term, Term], dict[Term, list[Term | None]]] = defaultdict(lambda: defaultdict(list))
    for difference in (with_remainders(test.args[0]) for test in tests if test.op is Op.EQ):
        if difference.op is Op.SUM and difference.value in ((1, -1, 0), (-1, 1, 0)):
            left, right = sorted(map(as_piece, difference.args), key=lambda piece: piece.whole.order)
            if left[1:] == right[1:] != (ONE, None):
                cuts[left.whole, right.whole][left.unit].append(left.radix)
    for (one, other), radices in cuts.items():
        units = [ONE]
        for unit in units:
            units += [unit * radix for radix in radices[unit] if radix is not None and unit * radix not in units]
        is_whole = any(None in radices[unit] for unit in units) or (
            len(units) > 1
            and not units[-1].is_const
            and all(known.is_nonnegative(each) for own in (one, other) for each in (own, units[-1] - 1 - own))
        )
        if is_whole:
            yield eq(one, other)
