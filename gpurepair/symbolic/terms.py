"""Interned terms, and polynomial arithmetic on them.

Equal terms are one object. An integer term is a polynomial over atoms, and knows an interval that holds its value
whatever values its variables take within their own intervals. A truth value is a term whose interval lies in 0..1.
"""

from __future__ import annotations

import threading
import weakref
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from math import gcd
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple


class Op(int):
    """The kinds of term, in this order. Python 3.11 takes eight times as long to look up a member of an `Enum`."""

    CONST: ClassVar[Op]
    VAR: ClassVar[Op]
    APPLY: ClassVar[Op]
    SUM: ClassVar[Op]
    PRODUCT: ClassVar[Op]
    DIV: ClassVar[Op]  # rounds down; the divisor, in `value`, is a positive constant
    MOD: ClassVar[Op]
    QUOT: ClassVar[Op]  # C's division, by any term; x / 0 is 0
    REM: ClassVar[Op]  # x % 0 is x
    AND: ClassVar[Op]  # of the low `value` bits of both arguments, as are OR and XOR
    OR: ClassVar[Op]
    XOR: ClassVar[Op]
    ITE: ClassVar[Op]
    TRUTH: ClassVar[Op]
    LE: ClassVar[Op]  # argument <= 0
    EQ: ClassVar[Op]  # argument == 0
    NOT: ClassVar[Op]
    ALL: ClassVar[Op]
    ANY: ClassVar[Op]

    def __repr__(self) -> str:
        return list(Op.__annotations__)[self]


for _number, _name in enumerate(Op.__annotations__):
    setattr(Op, _name, Op(_number))


class Symbol(NamedTuple):
    """A variable, or a function of which only the range is known."""

    name: str
    lo: int
    hi: int


class Term:
    __slots__ = ("__weakref__", "args", "depth", "hi", "lo", "op", "order", "symbols", "value")

    op: Op
    args: tuple[Term, ...]
    value: Any
    lo: int
    hi: int
    depth: int
    order: int
    """Sorts terms the same way in every run, so that the solver sees the same text."""
    symbols: frozenset[Symbol]

    def __add__(self, other: Term | int) -> Term:
        return _combine(self, other, 1)

    def __sub__(self, other: Term | int) -> Term:
        return _combine(self, other, -1)

    def __rsub__(self, other: int) -> Term:
        return _combine(const(other), self, -1)

    def __neg__(self) -> Term:
        return _combine(ZERO, self, -1)

    def __mul__(self, other: Term | int) -> Term:
        return _combine(ZERO, self, other) if isinstance(other, int) else _multiply(self, other)

    @property
    def is_const(self) -> bool:
        return self.op is Op.CONST

    @property
    def is_truth_value(self) -> bool:
        return self.op >= Op.TRUTH

    def __repr__(self) -> str:
        from gpurepair.symbolic.printer import Printer  # it is built on this module

        return Printer()(self)


_interned: dict[tuple[Op, tuple[Term, ...], Any], weakref.ref[Term]] = {}
"""Dead entries are swept now and then. A `WeakValueDictionary`, which drops each at once, is three times as slow."""
_interning = threading.Lock()
_sweep_at = _LEAST_SWEEP = 1 << 16
_NO_SYMBOLS: frozenset[Symbol] = frozenset()
_SAFE_DEPTH = 80
remembered = lru_cache(maxsize=1 << 14, typed=True)
"""For the commonest constructors. It also keeps recent terms alive, so that they are not made again and again."""
by_order = attrgetter("order")


def node(op: Op, args: tuple[Term, ...], value: Any, lo: int, hi: int) -> Term:
    """The term as given, with no simplification but that a one-point interval is a constant."""
    if lo == hi and Op.CONST < op < Op.TRUTH:
        return const(lo)
    key = (op, args, value)
    if (entry := _interned.get(key)) and (known := entry()):
        return known
    term = Term()
    term.op, term.args, term.value, term.lo, term.hi = op, args, value, lo, hi
    symbols, depth = _NO_SYMBOLS, 0
    if op is Op.VAR or op is Op.APPLY:
        symbols, value = frozenset((value,)), zlib.crc32(value.name.encode())
    for arg in args:
        if not arg.symbols <= symbols:
            symbols = arg.symbols if symbols <= arg.symbols else symbols | arg.symbols
        if arg.depth >= depth:
            depth = arg.depth + 1
    term.symbols, term.depth = symbols, depth
    # hash(-1) is hash(-2), so numbers go in as text.
    term.order = hash((op, zlib.crc32(repr(value).encode()), *map(by_order, args)))
    with _interning:
        if (entry := _interned.get(key)) and (known := entry()):  # Another thread has made it meanwhile.
            return known
        _interned[key] = weakref.ref(term)
        if len(_interned) > _sweep_at:
            _sweep()
    return term


def _sweep() -> None:
    """A key keeps its arguments alive, so the newest go first."""
    global _sweep_at
    keys = list(_interned)
    while keys:
        if _interned[key := keys.pop()]() is None:
            del _interned[key]
    _sweep_at = max(2 * len(_interned), _LEAST_SWEEP)


@remembered
def const(value: int) -> Term:
    return node(Op.CONST, (), value, value, value)


ZERO, ONE = const(0), const(1)


@remembered
def _combine(left: Term, right: Term | int, scale: int) -> Term:
    return total(((left, 1),), scale * right) if isinstance(right, int) else total(((left, 1), (right, scale)))


@remembered
def variable(name: str, lo: int, hi: int) -> Term:
    return node(Op.VAR, (), Symbol(name, lo, hi), lo, hi)


def apply(function: Symbol, args: Iterable[Term]) -> Term:
    return node(Op.APPLY, tuple(args), function, function.lo, function.hi)


def parts(term: Term) -> tuple[dict[Term, int], int]:
    """Its monomials with their coefficients, and its constant."""
    if term.op is Op.SUM:
        return dict(zip(term.args, term.value, strict=False)), term.value[-1]
    return ({}, term.value) if term.op is Op.CONST else ({term: 1}, 0)


def factors(monomial: Term) -> tuple[Term, ...]:
    return monomial.args if monomial.op is Op.PRODUCT else (monomial,)


def constant_of(term: Term) -> int:
    return int(term.value[-1] if term.op is Op.SUM else term.value if term.op is Op.CONST else 0)


def content(term: Term) -> int:
    """The greatest number known to divide it; 0 for zero."""
    return gcd(*term.value) if term.op is Op.SUM else abs(term.value) if term.op is Op.CONST else 1


def polynomial(monomials: dict[Term, int], constant: int = 0) -> Term:
    args = [monomial for monomial, coefficient in monomials.items() if coefficient]
    if not args:
        return const(constant)
    if len(args) > 1:
        args.sort(key=by_order)
    elif not constant and monomials[args[0]] == 1:
        return args[0]
    coefficients = [monomials[monomial] for monomial in args]
    lo = hi = constant
    for monomial, coefficient in zip(args, coefficients, strict=True):
        lo += coefficient * (monomial.lo if coefficient > 0 else monomial.hi)
        hi += coefficient * (monomial.hi if coefficient > 0 else monomial.lo)
    return node(Op.SUM, tuple(args), (*coefficients, constant), lo, hi)


def total(scaled: Iterable[tuple[Term, int]], constant: int = 0) -> Term:
    """The sum of each term times its coefficient."""
    monomials: dict[Term, int] = {}
    for term, scale in scaled:
        if term.op is Op.CONST:
            constant += scale * term.value
        elif term.op is Op.SUM:
            constant += scale * term.value[-1]
            for monomial, coefficient in zip(term.args, term.value, strict=False):
                monomials[monomial] = monomials.get(monomial, 0) + scale * coefficient
        else:
            monomials[term] = monomials.get(term, 0) + scale
    return polynomial(monomials, constant)


def exact_quotient(term: Term, divisor: int) -> Term:
    """`divisor` must divide `content(term)`."""
    monomials, constant = parts(term)
    return polynomial({m: c // divisor for m, c in monomials.items()}, constant // divisor)


def monomial_of(atoms: Iterable[Term]) -> Term:
    ordered = sorted(atoms, key=by_order)
    if len(ordered) < 2:
        return ordered[0] if ordered else ONE
    lo = hi = 1
    for atom in ordered:
        corners = (lo * atom.lo, lo * atom.hi, hi * atom.lo, hi * atom.hi)
        lo, hi = min(corners), max(corners)
    return node(Op.PRODUCT, tuple(ordered), None, lo, hi)


@remembered
def _multiply(left: Term, right: Term) -> Term:
    if left.op is Op.CONST or right.op is Op.CONST:
        return right * int(left.value) if left.op is Op.CONST else left * int(right.value)
    (lefts, left_constant), (rights, right_constant) = parts(left), parts(right)
    products = [(monomial_of(factors(a) + factors(b)), p * q) for a, p in lefts.items() for b, q in rights.items()]
    return total([*products, (left, right_constant), (right, left_constant)], -left_constant * right_constant)


def factor_out(term: Term, monomial: Term) -> tuple[Term, Term]:
    """`(q, r)` with `term == monomial * q + r`, and no monomial of `r` a multiple of `monomial`."""
    monomials, constant = parts(term)
    quotient, rest = [], {}
    for candidate, coefficient in monomials.items():
        atoms = list(factors(candidate))
        for atom in factors(monomial):
            if atom not in atoms:
                rest[candidate] = coefficient
                break
            atoms.remove(atom)
        else:
            quotient.append((monomial_of(atoms), coefficient))
    return total(quotient), polynomial(rest, constant)


def deep_parts_first(term: Term) -> list[Term]:
    """What a recursive function that remembers its results should be given first, so as not to recurse too far."""
    return sorted(subterms(term), key=attrgetter("depth"))[:-1] if term.depth > _SAFE_DEPTH else []


def size_of(term: Term, most: int) -> int:
    """How many subterms it has, up to one more than `most`."""
    return sum(1 for _ in islice(subterms(term), most + 1))


def subterms(*roots: Term) -> Iterator[Term]:
    """Each once, in an order that is the same in every run."""
    seen, pending = set(roots), list(dict.fromkeys(roots))
    while pending:
        term = pending.pop()
        yield term
        for arg in term.args:
            if arg not in seen:
                seen.add(arg)
                pending.append(arg)
