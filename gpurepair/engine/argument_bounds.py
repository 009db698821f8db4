"""What a run assumed of the arguments in order to leave overflow out, in words. Those of several runs merge."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import ceil, prod

from gpurepair.symbolic.division import quot
from gpurepair.symbolic.printer import Printer
from gpurepair.symbolic.terms import ONE, Op, Term, factors, parts, total, variable


class ArgumentBounds:
    def __init__(self) -> None:
        self._below: dict[int, dict[Term, int]] = {}
        """For each limit, the coefficients of a polynomial that stays below it."""
        self._signs: dict[str, None] = {}
        self._text = Printer(spaced=True)

    def add_magnitude(self, limit: int, magnitude: Mapping[Term, float]) -> None:
        self._widen(limit, {_by_name(monomial): ceil(scale) for monomial, scale in magnitude.items()})

    def add_signs(self, not_negative: Iterable[Term], not_zero: Iterable[Term]) -> None:
        self._signs.update(dict.fromkeys(f"no index overflows: {self._text(term)} >= 0" for term in not_negative))
        self._signs.update(dict.fromkeys(f"no division by zero: {self._text(term)} != 0" for term in not_zero))

    def include(self, other: ArgumentBounds) -> None:
        for limit, polynomial in other._below.items():
            self._widen(limit, polynomial)
        self._signs.update(other._signs)

    def _widen(self, limit: int, polynomial: Mapping[Term, int]) -> None:
        known = self._below.setdefault(limit, {})
        for monomial, scale in polynomial.items():
            known[monomial] = max(known.get(monomial, 0), scale)

    def _implies(self, stronger: int, weaker: int) -> bool:
        known = self._below[stronger]
        return all(scale * stronger <= known.get(each, 0) * weaker for each, scale in self._below[weaker].items())

    def _follows(self, limit: int) -> bool:
        """Whether the smaller bounds keep each monomial so small that the sum stays below this limit."""
        smaller = [(other, known) for other, known in self._below.items() if other < limit]

        def most(monomial: Term) -> int:
            return min((other // known[monomial] for other, known in smaller if known.get(monomial)), default=limit)

        return sum(scale * (1 if each is ONE else most(each)) for each, scale in self._below[limit].items()) < limit

    def texts(self) -> list[str]:
        limits = sorted(self._below)
        for limit in reversed(limits.copy()):
            if self._follows(limit) or any(other != limit and self._implies(other, limit) for other in limits):
                limits.remove(limit)
        bounds = (f"{self._text(total(self._below[limit].items()))} < 2^{limit.bit_length() - 1}" for limit in limits)
        return [*(f"no index overflows: {bound}" for bound in bounds), *self._signs]


def _by_name(monomial: Term) -> Term:
    """Each run gives an argument its own range, and so its own term. Here one term stands for its absolute value."""
    atoms = (
        quot(_by_name(atom.args[0]), _by_name(atom.args[1]))
        if atom.op is Op.QUOT
        else total((_by_name(each), abs(scale)) for each, scale in parts(atom)[0].items())
        if atom.op is Op.SUM
        else variable(f"|{atom.value.name}|" if atom.lo < 0 else atom.value.name, 0, 1 << 64)
        for atom in factors(monomial)
    )
    return ONE if monomial is ONE else prod(atoms, start=ONE)
