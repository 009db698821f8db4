"""Comparisons, connectives and choices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Set
from math import gcd
from typing import Literal

from gpurepair.symbolic.terms import (
    ONE,
    ZERO,
    Op,
    Term,
    by_order,
    content,
    exact_quotient,
    node,
    parts,
    polynomial,
    remembered,
)

TRUE, FALSE = node(Op.TRUTH, (), True, 1, 1), node(Op.TRUTH, (), False, 0, 0)
_LARGEST_TABLE = 65


def truth(value: bool) -> Term:
    return TRUE if value else FALSE


@remembered
def le(left: Term, right: Term | int) -> Term:
    difference = left - right
    if difference.hi <= 0 or difference.lo > 0:
        return truth(difference.hi <= 0)
    monomials, constant = parts(difference)
    if (choice := _sole_choice(monomials, constant, le)) is not None:
        return choice
    if (divisor := gcd(*monomials.values())) > 1:  # g*x + c <= 0 is x + ceil(c/g) <= 0
        difference = polynomial({m: c // divisor for m, c in monomials.items()}, -(-constant // divisor))
    return node(Op.LE, (difference,), None, 0, 1)


def lt(left: Term, right: Term | int) -> Term:
    return le(left + 1, right)


@remembered
def ge(left: Term, right: Term | int) -> Term:
    return le(-left, -right)


def within(term: Term, lo: Term | int, hi: Term | int) -> Term:
    return all_of((ge(term, lo), le(term, hi)))


@remembered
def eq(left: Term, right: Term | int) -> Term:
    difference = left - right
    if difference.is_const or difference.lo > 0 or difference.hi < 0:
        return truth(difference is ZERO)
    monomials, constant = parts(difference)
    if (choice := _sole_choice(monomials, constant, eq)) is not None:
        return choice
    if difference.op is Op.AND and (number := _tested_for_one_bit(difference)) is not None:
        return any_of(eq(number, value) for value in (0, *(1 << place for place in range(difference.value))))
    divisor = gcd(*monomials.values())
    if constant % divisor:
        return FALSE
    if len(monomials) > 2 and (digits := _independent_digits(monomials, constant)):
        return all_of(eq(digit, 0) for digit in digits)
    divisor = divisor if next(iter(monomials.values())) > 0 else -divisor
    return node(Op.EQ, (difference if divisor == 1 else exact_quotient(difference, divisor),), None, 0, 1)


def _tested_for_one_bit(conjunction: Term) -> Term | None:
    """The `x` of `x & (x - 1)`, which is zero just when x is zero or a power of two."""
    modulus = 1 << conjunction.value
    left, right = (arg.args[0] if arg.op is Op.MOD and arg.value == modulus else arg for arg in conjunction.args)
    if not (gap := left - right).is_const:
        return None
    return (
        conjunction.args[0] if gap.value % modulus == 1 else conjunction.args[1] if -gap.value % modulus == 1 else None
    )


def _independent_digits(monomials: dict[Term, int], constant: int) -> tuple[Term, Term] | None:
    """`(x, r)`, if `g * x + r` can be zero only when both are. Solvers search long for what this shows at once."""
    ranked = sorted(monomials, key=lambda monomial: -abs(monomials[monomial]))
    stride = 0
    for count, monomial in enumerate(ranked[:-1], 1):
        if (stride := gcd(stride, monomials[monomial])) == 1:
            break
        ends = [(monomials[m] * m.lo, monomials[m] * m.hi) for m in ranked[count:]]
        lo, hi = constant + sum(map(min, ends)), constant + sum(map(max, ends))
        if (carry := -(-lo // stride)) >= hi // stride:  # the rest can be no other multiple of the stride
            high = polynomial({m: monomials[m] // stride for m in ranked[:count]}, carry)
            return high, polynomial({m: monomials[m] for m in ranked[count:]}, constant - carry * stride)
    return None


def ne(left: Term, right: Term | int) -> Term:
    return negate(eq(left, right))


def _sole_choice(monomials: dict[Term, int], constant: int, compare: Callable[[Term, int], Term]) -> Term | None:
    """A comparison of a choice among constants is a choice among truth values."""
    if len(monomials) == 1:
        ((atom, scale),) = monomials.items()
        if atom.op is Op.ITE and is_table(atom):
            return map_table(atom, lambda leaf: compare(leaf * scale, -constant))
    return None


@remembered
def negate(term: Term) -> Term:
    if term.op is Op.TRUTH:
        return truth(not term.value)
    if term.op is Op.LE:
        return node(Op.LE, (1 - term.args[0],), None, 0, 1)
    return term.args[0] if term.op is Op.NOT else node(Op.NOT, (term,), None, 0, 1)


def conjuncts(term: Term) -> tuple[Term, ...]:
    return term.args if term.op is Op.ALL else () if term is TRUE else (term,)


@remembered
def _connect(op: Op, terms: tuple[Term, ...]) -> Term:
    neutral, absorbing = (TRUE, FALSE) if op is Op.ALL else (FALSE, TRUE)
    members: set[Term] = set()
    for term in terms:
        if term is absorbing:
            return absorbing
        if term.op is op:
            members.update(term.args)
        elif term is not neutral:
            members.add(term)
    if len(members) < 2:
        return members.pop() if members else neutral
    if any(term.op is Op.NOT and term.args[0] in members for term in members):
        return absorbing
    return node(op, tuple(sorted(members, key=by_order)), None, 0, 1)


def all_of(terms: Iterable[Term]) -> Term:
    return _connect(Op.ALL, tuple(terms))


def any_of(terms: Iterable[Term]) -> Term:
    return _connect(Op.ANY, tuple(terms))


def either(terms: Iterable[Term]) -> Term:
    """`any_of`, taking more care to come out small: paths that part and meet again give back their common guard."""
    options = [set(conjuncts(term)) for term in dict.fromkeys(terms) if term is not FALSE]
    if len(options) < 2:
        return all_of(options[0]) if options else FALSE
    common = set.intersection(*options)
    options = [option - common for option in options]
    shrunk = True
    while shrunk:  # a or (not a and b) is a or b
        refuted = {negate(next(iter(option))) for option in options if len(option) == 1}
        shrunk = any(option & refuted for option in options)
        options = [option - refuted for option in options]
    return all_of((*common, any_of(map(all_of, options))))


def implies(premise: Term, conclusion: Term) -> Term:
    return any_of((negate(premise), conclusion))


def given(term: Term, known: Set[Term]) -> Term:
    """What is left to show of `term` when all of `known` holds."""
    rest = [conjunct for conjunct in conjuncts(term) if conjunct not in known]
    return FALSE if any(negate(conjunct) in known for conjunct in rest) else all_of(rest)


@remembered
def ite(condition: Term, then: Term, otherwise: Term) -> Term:
    if condition.op is Op.TRUTH or then is otherwise:
        return then if condition is TRUE else otherwise
    if then.is_truth_value:
        return either((all_of((condition, then)), all_of((negate(condition), otherwise))))
    if condition.op is Op.NOT:
        condition, then, otherwise = condition.args[0], otherwise, then
    # What both sides share stays outside the choice, where arithmetic can still see it.
    (thens, _), (otherwises, _) = parts(then), parts(otherwise)
    shared = polynomial({m: c for m, c in thens.items() if otherwises.get(m) == c})
    if shared is not ZERO:
        then, otherwise = then - shared, otherwise - shared
    if (scale := gcd(content(then), content(otherwise))) > 1:
        then, otherwise = exact_quotient(then, scale), exact_quotient(otherwise, scale)
    choice = node(Op.ITE, (condition, then, otherwise), None, *_range_of_choice(condition, then, otherwise))
    return choice if shared is ZERO and scale == 1 else choice * scale + shared


def _range_of_choice(condition: Term, then: Term, otherwise: Term) -> tuple[int, int]:
    lo, hi = min(then.lo, otherwise.lo), max(then.hi, otherwise.hi)
    if condition.op is not Op.LE:
        return lo, hi
    tested = parts(condition.args[0])[0].keys()
    if tested.isdisjoint(parts(then)[0]) and tested.isdisjoint(parts(otherwise)[0]):
        return lo, hi
    # Each side is taken only where its own gap is not positive; this makes the ranges of min, max and abs tight.
    sides = ((then, condition.args[0]), (otherwise, 1 - condition.args[0]))
    return (
        min(max(side.lo, (side + gap).lo) for side, gap in sides),
        max(min(side.hi, (side - gap).hi) for side, gap in sides),
    )


def minimum(left: Term, right: Term) -> Term:
    return ite(le(left, right), left, right)


def maximum(left: Term, right: Term) -> Term:
    return ite(le(left, right), right, left)


def absolute(term: Term) -> Term:
    return term if term.lo >= 0 else maximum(term, -term)


def as_number(term: Term) -> Term:
    return ite(term, ONE, ZERO) if term.is_truth_value else term


def _table_size(term: Term) -> int:
    if term.is_const:
        return 1
    if term.op is Op.SUM and len(term.args) == 1:
        return _table_size(term.args[0])
    if term.op is not Op.ITE or (first := _table_size(term.args[1])) > _LARGEST_TABLE:
        return _LARGEST_TABLE + 1
    return first + _table_size(term.args[2])


@remembered
def is_table(term: Term) -> bool:
    """Whether it is a choice among a few constants."""
    return 1 < _table_size(term) <= _LARGEST_TABLE


def leaves_of(table: Term) -> list[int]:
    """The values of a constant, or of a choice among constants."""
    if table.op is Op.SUM:
        return [table.value[0] * leaf + table.value[1] for leaf in leaves_of(table.args[0])]
    return [table.value] if table.is_const else leaves_of(table.args[1]) + leaves_of(table.args[2])


def map_table(table: Term, function: Callable[[Term], Term], scale: int = 1, shift: int = 0) -> Term:
    if table.is_const:
        return function(table * scale + shift)
    if table.op is Op.SUM:
        return map_table(table.args[0], function, scale * table.value[0], shift + scale * table.value[1])
    condition, then, otherwise = table.args
    return ite(condition, map_table(then, function, scale, shift), map_table(otherwise, function, scale, shift))


def tabulate(index: Term, entry: Callable[[int], Term], lo: int, hi: int) -> Term:
    """`entry(index)`, for an index in `lo..hi`; any other index gives the nearer end's entry."""
    if lo == hi:
        return entry(lo)
    middle = (lo + hi) // 2
    return ite(le(index, middle), tabulate(index, entry, lo, middle), tabulate(index, entry, middle + 1, hi))


def extreme_of(choice: Term) -> Literal["min", "max"] | None:
    """Which of the two it is, for a choice that is a minimum or a maximum."""
    condition, then, otherwise = choice.args
    if condition in (le(then, otherwise), lt(then, otherwise)):
        return "min"
    return "max" if condition in (le(otherwise, then), lt(otherwise, then)) else None
