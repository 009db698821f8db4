"""Reads machine integers as numbers.

A value is kept as any term that is congruent to it, and is wrapped only where its sign or size matters. Where only
huge arguments could make it wrap, the wrap is left out, and a bound on the arguments is assumed and reported. The
bound is never given to the solver, so it hides nothing but overflow. A wrap that thread indices or data can cause
with small arguments is always kept.
"""

from __future__ import annotations

from collections.abc import Mapping
from math import ceil, prod

from gpurepair.engine.argument_bounds import ArgumentBounds
from gpurepair.engine.inputs import Inputs
from gpurepair.engine.policy import Policy
from gpurepair.engine.unknowns import Unknowns
from gpurepair.symbolic.digits import in_digits
from gpurepair.symbolic.division import congruent, machine_range, quot, wrap
from gpurepair.symbolic.logic import absolute, all_of, as_number, conjuncts, ge, lt, ne
from gpurepair.symbolic.pieces import with_remainders
from gpurepair.symbolic.terms import (
    ONE,
    ZERO,
    Op,
    Symbol,
    Term,
    constant_of,
    factor_out,
    factors,
    monomial_of,
    parts,
    polynomial,
    subterms,
    total,
)

Magnitude = dict[Term, float]
"""A bound on an absolute value: a polynomial in the absolute values of arguments. Its constant is under ONE."""

_MODEST = 1024  # a bound is assumed only if it lets each product of arguments be at least this large
_NARROWEST_INDEX = 24  # that of __mul24; a char or a short wraps at sizes that are not huge
_HUGE = 1 << 29
_PLAIN = (Op.CONST, Op.VAR, Op.SUM, Op.PRODUCT, Op.DIV, Op.QUOT)  # what a user can be asked to check by eye


def plus(*magnitudes: Magnitude) -> Magnitude:
    result: Magnitude = {}
    for magnitude in magnitudes:
        for monomial, scale in magnitude.items():
            result[monomial] = result.get(monomial, 0) + scale
    return result


def times(left: Magnitude, right: Magnitude) -> Magnitude:
    return plus(
        *(
            {monomial_of(atom for atom in factors(a) + factors(b) if atom is not ONE): p * q}
            for a, p in left.items()
            for b, q in right.items()
        )
    )


def _larger(left: Magnitude, right: Magnitude) -> Magnitude:
    return {monomial: max(left.get(monomial, 0), right.get(monomial, 0)) for monomial in left | right}


def _at_modest_arguments(magnitude: Magnitude, units: Mapping[Term, int] | None = None) -> float:
    """`units` has the variables that count an argument's tiles, with the size of a tile."""

    def modest(monomial: Term) -> float:
        unit = prod(units.get(atom, 1) for atom in factors(monomial)) if units else 1
        return 1 if monomial is ONE else max(_MODEST / unit, 1, monomial.lo, -monomial.hi)

    return sum(scale * modest(monomial) for monomial, scale in magnitude.items())


def smallest(*magnitudes: Magnitude) -> Magnitude:
    return min(magnitudes, key=_at_modest_arguments)


def if_not_negative(offset: Term) -> Term:
    """Without the 2^32 that is added to an unsigned index which falls below zero."""
    monomials, constant = parts(offset)
    wraps = {m for m, c in monomials.items() if c % (1 << 32) == 0 and any(atom.op is Op.ITE for atom in factors(m))}
    return polynomial({m: c for m, c in monomials.items() if m not in wraps}, constant)


class Overflow:
    def __init__(self, inputs: Inputs, policy: Policy, unknowns: Unknowns) -> None:
        self._fits, self._unknowns = policy.fits, unknowns
        self._strict, self._unbounded = not policy.assumes_bounds, not policy.wraps
        floats = (term.symbols for var, term in inputs.scalars.items() if var.type.is_float)
        self._arguments = frozenset(term.value for term in inputs.unknowns).difference(*floats)
        """A float stands for its bits, and a bound on those would be read as one on its value."""
        scaled = (parts(term) for term in inputs.scalars.values() if term.op is Op.SUM and len(term.args) == 1)
        self._units = {atom: abs(unit) for own, rest in scaled if not rest for atom, unit in own.items()}
        self.is_exact = False
        """While set, no bound is assumed: the value in hand cannot cause a defect."""
        self._bases = {base.value: base for base in inputs.bases}
        self._magnitudes: dict[Term, Magnitude] = {}
        self._limits: dict[Symbol, Magnitude] = {}
        self._strides: dict[Symbol, tuple[Term, Magnitude]] = {}
        self._unwrapped: dict[tuple[Term, int, bool], Term] = {}
        self._bounds: dict[int, Magnitude] = {}
        self._not_negative: dict[Term, None] = {}
        self._not_zero: dict[Term, None] = {}
        for index, size in zip(inputs.thread + inputs.block, inputs.block_dim + inputs.grid_dim, strict=True):
            if not size.is_const:
                self.limit(index.value, self.magnitude(size))

    def number(self, term: Term, bits: int, signed: bool, widened: bool = False) -> Term:
        """The value of the term's low bits. An address that is `widened`, as for an access, stays near its array."""
        lo, hi = machine_range(bits, signed)
        if lo <= term.lo and term.hi <= hi:
            return term
        if self._unbounded and not term.is_const:
            return term
        if bits >= 32 and (signed or widened) and (base := self._base_in(term, bits)) is not None:
            return base + self.number(term - base, bits, signed=True)
        term = congruent(term, 1 << bits)
        if self._fits and self._fits(term, bits, signed, self._unknowns):
            return term
        if (known := self._unwrapped.get((term, bits, signed))) is not None:
            return known
        for tighter in (in_digits(term), by_remainders := with_remainders(term)):
            if lo <= tighter.lo and tighter.hi <= hi:
                return tighter
        if (lo <= term.lo and term.hi <= hi) or bits < _NARROWEST_INDEX or not self.assume_below(term, hi + 1):
            return wrap(term, bits, signed)
        if signed or term.lo >= 0:
            return term
        return by_remainders if by_remainders.lo >= 0 else term + as_number(lt(term, 0)) * (1 << bits)

    def _base_in(self, term: Term, bits: int) -> Term | None:
        """The array whose address this is, if addresses in it fit in so many bits."""
        if self._bases.keys().isdisjoint(term.symbols):
            return None
        bases = [(m, c) for m, c in parts(term)[0].items() if m.op is Op.VAR and m.value in self._bases]
        return bases[0][0] if len(bases) == 1 and bases[0][1] == 1 and bases[0][0].hi < 1 << bits - 1 else None

    def never_wraps(self, term: Term, bits: int, signed: bool, value: Term) -> None:
        """Record what a loop's test has shown: that the term's low bits always mean `value`."""
        self._unwrapped[congruent(term, 1 << bits), bits, signed] = value

    def limit(self, symbol: Symbol, magnitude: Magnitude) -> None:
        self._limits[symbol] = magnitude

    def limit_multiple(self, symbol: Symbol, stride: Term, magnitude: Magnitude) -> None:
        """Record a bound on the unknown times a monomial."""
        self._strides[symbol] = (stride, magnitude)

    def limit_alike(self, symbol: Symbol, model: Symbol) -> None:
        if model in self._limits:
            self._limits[symbol] = self._limits[model]
        if model in self._strides:
            self._strides[symbol] = self._strides[model]

    def assume_below(self, term: Term, limit: int) -> bool:
        """Whether its absolute value may be taken to be below the limit, which is then assumed."""
        if self._strict or self.is_exact:
            return False
        magnitude = self.magnitude(term)
        if all(monomial is ONE for monomial in magnitude) or _at_modest_arguments(magnitude, self._units) >= limit:
            return False
        self._bounds[limit] = _larger(self._bounds.get(limit, {}), magnitude)
        return True

    def of_arguments(self, term: Term) -> bool:
        return term.symbols <= self._arguments

    def assume_not_negative(self, term: Term) -> bool:
        """For a signed size that is used as unsigned, where a negative one would be huge."""
        return term.lo >= 0 or self._assume_of_arguments(term, self._not_negative)

    def assume_not_zero(self, divisor: Term) -> bool:
        return divisor.lo > 0 or divisor.hi < 0 or self._assume_of_arguments(divisor, self._not_zero)

    def _assume_of_arguments(self, term: Term, record: dict[Term, None]) -> bool:
        is_plain = all(part.op in _PLAIN for part in subterms(term))
        if self._strict or self.is_exact or term.is_const or not self.of_arguments(term) or not is_plain:
            return False
        record[term] = None
        return True

    def needs_huge_argument(self, condition: Term) -> bool:
        """Whether the condition may be taken to be false, which is then assumed: it ends a doubling loop."""
        for test in conjuncts(condition):
            if (
                test.op is Op.LE
                and constant_of(gap := test.args[0]) > _HUGE
                and self.assume_below(gap - constant_of(gap), _HUGE)
            ):
                return True
        return False

    def magnitude(self, term: Term) -> Magnitude:
        if (known := self._magnitudes.get(term)) is None:
            reach = max(-term.lo, term.hi)
            by_range: Magnitude = {ONE: reach}
            if term.op is Op.VAR and term.value in self._arguments:
                known = {term: 1}
            elif term.op in (Op.VAR, Op.APPLY):
                known = self._limits.get(term.value, by_range)
                known = known if term.op is Op.VAR and reach < _MODEST else smallest(by_range, known)
            elif term.op in (Op.SUM, Op.PRODUCT):
                known = self._by_structure(term)
            else:
                known = by_range if reach <= _MODEST else smallest(by_range, self._by_structure(term))
            self._magnitudes[term] = known
        return known

    def _by_structure(self, term: Term) -> Magnitude:
        of, args = self.magnitude, term.args
        if term.op is Op.SUM:
            monomials, constant = parts(term)
            return plus({ONE: abs(constant)}, *(times(of(m), {ONE: abs(c)}) for m, c in monomials.items()))
        if term.op is Op.PRODUCT:
            return self._of_product(term)
        if term.op is Op.DIV:
            return plus(times(of(args[0]), {ONE: 1 / term.value}), {ONE: 1})
        if term.op is Op.QUOT:
            return self._of_quotient(*args)
        if term.op is Op.REM:  # a divisor that may be zero is either assumed not to be, or tested first
            return smallest(of(args[1]), of(args[0]))
        if term.op is Op.ITE:
            return _larger(of(args[1]), of(args[2]))
        if term.op is Op.AND:
            return smallest(*map(of, args))
        if term.op in (Op.OR, Op.XOR) or (term.op is Op.MOD and args[0].lo >= 0):
            return plus(*map(of, args))
        return {ONE: max(-term.lo, term.hi)}

    def _of_quotient(self, dividend: Term, divisor: Term) -> Magnitude:
        """`i / w / h` is far below `i`, and an index that multiplies it by `w * h` again is not."""
        whole = self.magnitude(dividend)
        if divisor.op not in (Op.VAR, Op.PRODUCT) or any(atom.op is not Op.VAR for atom in factors(divisor)):
            return times(whole, {ONE: 1 / max(divisor.lo, 1)})
        if not self.of_arguments(divisor):
            return whole
        shares: list[Magnitude] = []
        for monomial, scale in whole.items():
            share = quot(monomial * ceil(scale), divisor)
            is_plain = share.op is Op.QUOT and share.args[1] is divisor and monomial is not ONE
            shares.append({share: 1, ONE: 1} if is_plain else {monomial: scale})
        return plus(*shares)

    def _of_product(self, product: Term) -> Magnitude:
        for atom in product.args:
            stride, bound = ZERO, Magnitude()
            if atom.op in (Op.VAR, Op.APPLY) and atom.value in self._strides:
                stride, bound = self._strides[atom.value]
            elif atom.op is Op.QUOT and len(parts(atom.args[1])[0]) == 1 and not constant_of(atom.args[1]):
                stride, bound = next(iter(parts(atom.args[1])[0])), self.magnitude(atom.args[0])
            if stride is not ZERO and (rest := factor_out(product, atom * stride)[0]) is not ZERO:
                return times(bound, self.magnitude(rest))
        return times(self.magnitude(product.args[0]), self.magnitude(monomial_of(product.args[1:])))

    @property
    def assumed(self) -> Term:
        bounds = (
            lt(total((prod(map(absolute, factors(m)), start=ONE), ceil(c)) for m, c in magnitude.items()), limit)
            for limit, magnitude in self._bounds.items()
        )
        signs = (ge(term, 0) for term in self._not_negative)
        return all_of((*bounds, *signs, *(ne(term, 0) for term in self._not_zero)))

    @property
    def bounds(self) -> ArgumentBounds:
        bounds = ArgumentBounds()
        for limit, magnitude in self._bounds.items():
            bounds.add_magnitude(limit, magnitude)
        bounds.add_signs(self._not_negative, self._not_zero)
        return bounds
