"""Rules out most collisions with no solver, by reading an address as a number in mixed radix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from math import gcd
from typing import NamedTuple

from gpurepair.symbolic.digits import in_digits, known_modulus, piece_of
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Op, Term, parts

_MOST_STEPS = 300


class _Digit(NamedTuple):
    scale: int
    lo: int
    hi: int
    of: tuple[Term, ...]
    """A term and the other thread's copy of it, if the digit is their difference."""


def ranges_under(guards: Iterable[Term]) -> dict[Term, tuple[int, int]]:
    """The bounds that the guards put on single monomials."""
    ranges: dict[Term, tuple[int, int]] = {}
    for guard in guards:
        if guard.op in (Op.LE, Op.EQ) and len((split := parts(guard.args[0]))[0]) == 1:
            ((monomial, scale),), constant = split[0].items(), split[1]
            lo, hi = ranges.get(monomial, (monomial.lo, monomial.hi))
            if scale == 1:
                hi = min(hi, -constant)
            if scale == -1 or (scale == 1 and guard.op is Op.EQ):
                lo = max(lo, -constant * scale)
            ranges[monomial] = (lo, hi)
    return ranges


def can_collide(
    gap: Term, lo: int, hi: int, guards: Iterable[Term], second: Substitution, differing: tuple[Term, ...]
) -> bool:
    """False only if `lo <= gap <= hi` cannot hold under the guards while one of `differing` differs between threads."""
    ranges = ranges_under(guards)
    if any(low > high for low, high in ranges.values()):
        return False

    def range_of(term: Term) -> tuple[int, int]:
        return ranges.get(term, (term.lo, term.hi))

    monomials, constant = parts(in_digits(gap))
    digits = []
    for monomial in list(monomials):
        other = second(monomial)
        if other is not monomial and monomial in monomials and monomials.get(other) == -monomials[monomial]:
            (a, b), (c, d) = range_of(monomial), range_of(other)
            digits.append(_Digit(monomials.pop(monomial), a - d, b - c, (monomial, other)))
            del monomials[other]
    digits += [_Digit(scale, *range_of(monomial), ()) for monomial, scale in monomials.items()]
    digits = [d if d.scale > 0 else _Digit(-d.scale, -d.hi, -d.lo, d.of) for d in digits]
    digits.sort(key=lambda digit: -digit.scale)
    pinned = {index for index in differing if len({*range_of(index), *range_of(second(index))}) == 1}
    for step, equal in enumerate(_solutions(digits, lo - constant, hi - constant)):
        if step == _MOST_STEPS:
            return True
        if equal is not None and not (
            differing and all(_determined(index, equal | pinned, second) for index in differing)
        ):
            return True
    return False


def _solutions(digits: list[_Digit], lo: int, hi: int) -> Iterator[frozenset[Term] | None]:
    """For each way to make the sum lie in `lo..hi`, the terms that both threads agree on; None for a dead end."""
    if not digits:
        yield frozenset() if lo <= 0 <= hi else None
        return
    unit = gcd(*(digit.scale for digit in digits))
    if hi // unit * unit < lo:
        yield None
        return
    digit, rest = digits[0], digits[1:]
    least, most = sum(d.scale * d.lo for d in rest), sum(d.scale * d.hi for d in rest)
    yield None
    for value in range(max(digit.lo, -((most - lo) // digit.scale)), min(digit.hi, (hi - least) // digit.scale) + 1):
        for equal in _solutions(rest, lo - value * digit.scale, hi - value * digit.scale):
            yield equal.union(digit.of) if equal is not None and value == 0 else equal


def _determined(index: Term, equal: Set[Term], second: Substitution) -> bool:
    """Whether these terms, among them pieces of numbers that hold the index, fix all of it."""
    pieces: dict[Term, list[tuple[int, int]]] = defaultdict(list)
    for whole, low, high in map(piece_of, equal):
        if index.value in whole.symbols:
            pieces[whole].append((low, high))
    for whole, cuts in pieces.items():
        known = known_modulus(cuts)
        digits = sorted(
            ((abs(scale), monomial) for monomial, scale in parts(whole)[0].items() if second(monomial) is not monomial),
            key=lambda digit: digit[0],
        )
        reach = 0
        for scale, monomial in digits:
            if scale <= reach:
                break
            reach += scale * (monomial.hi - monomial.lo)
        else:
            if any(monomial is index for _, monomial in digits) and (known == 0 or reach < known):
                return True
    return False
