"""The values of host code. Each is a term: an integer's signed value, a float's bits, or an address.

An address is an unknown plus an offset, so a pointer keeps its meaning through casts, copies and arithmetic.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from operator import mul
from typing import NamedTuple

from gpurepair.ir.launch import Origin
from gpurepair.ir.nodes import Position
from gpurepair.launches.host.regions import Kind, Region, Regions, overlap
from gpurepair.symbolic.division import machine_range, wrap
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, conjuncts, eq, is_table, negate
from gpurepair.symbolic.rewrite import Model, Substitution
from gpurepair.symbolic.terms import ZERO, Op, Symbol, Term, apply, content, factors, parts, subterms, total, variable

_ADDRESSES = (1 << 12, 1 << 47)
_DEEPEST_TERM = 40
_DEEPEST_SPLIT = 5
_MOST_TARGETS = 256

CONVERSIONS: dict[Symbol, tuple[int, bool]] = {}
"""The symbols of `convert`, each with its width and whether it is signed."""


def convert(term: Term, bits: int, signed: bool = True) -> Term:
    """C's conversion to an integer type. It stays a call, so that a launch can tell it from the program's own `%`."""
    lo, hi = machine_range(bits, signed)
    if lo <= term.lo and term.hi <= hi:
        return term
    if term.is_const or is_table(term):
        return wrap(term, bits, signed)
    return _converted(term, bits, signed)


@lru_cache(maxsize=1 << 12)
def _converted(term: Term, bits: int, signed: bool) -> Term:
    def bare(atom: Term) -> Term:
        return atom.args[0] if atom.op is Op.APPLY and CONVERSIONS.get(atom.value, (0,))[0] >= bits else atom

    monomials, constant = parts(term)
    term = total(((reduce(mul, map(bare, factors(m))), scale) for m, scale in monomials.items()), constant)
    symbol = Symbol(f"@{'' if signed else 'u'}int{bits}", *machine_range(bits, signed))
    CONVERSIONS[symbol] = bits, signed
    if term.is_const or (symbol.lo <= term.lo and term.hi <= symbol.hi):
        return wrap(term, bits, signed)
    return apply(symbol, (term,))


def spelled_out(term: Term) -> Term:
    """With each conversion as the arithmetic that it is."""
    done: dict[Term, Term] = {}
    if not CONVERSIONS.keys().isdisjoint(term.symbols):
        for call in sorted((each for each in subterms(term) if each.op is Op.APPLY), key=lambda each: each.depth):
            done[call] = wrap(Substitution(done)(call.args[0]), *CONVERSIONS[call.value])
    return Substitution(done)(term)


@dataclass(eq=False, slots=True)
class Unknown:
    """A variable of the terms. If it is used as an address, it also names the object there."""

    term: Term
    born: int
    label: str = ""
    regions: frozenset[Region] = frozenset()
    """Where it may point."""
    is_exact: bool = False
    """Whether it is the start of one allocation, which no other exact unknown shares."""
    is_start: bool = False
    """Whether offsets in its regions are counted from it, as they are from an exact one."""
    is_new: bool = False
    """Whether it comes from outside, and differs from all that was known before."""
    is_pointer: bool = False
    is_size: bool = False
    """Whether it counts a tensor's elements."""
    is_element_size: bool = False
    origin: Origin = Origin.UNSEEN
    values: frozenset[int] | None = None
    """All that it can be, for a variable that a loop doubles or halves."""
    size: Term | None = None
    """Of the allocation, in bytes."""
    sample: bytes | None = None
    """The first bytes that the object was last filled with, where that was seen."""
    position: Position | None = None
    apart: set[Unknown] = field(default_factory=set)
    """Those that it is known to share no allocation with."""
    lemmas: Callable[[Sequence[Term]], Iterable[Term]] | None = None
    """Gives the facts about it that follow from a guard."""
    widest: int = 1 << 62
    """The end of the narrowest type that it has been found equal to."""

    def stand_for(self, other: Unknown) -> None:
        """A guard shows them equal, as it does a loop's counter and its bound, and this one takes the other's place."""
        self.origin, self.widest = max(self.origin, other.origin), min(self.widest, other.widest, other.term.hi)

    def is_limit(self, most: int) -> bool:
        """One near the end of the type only keeps a conversion from wrapping."""
        return most < min(self.term.hi, self.widest) // 2


class Target(NamedTuple):
    condition: Term
    base: Unknown | None
    """None for the null pointer, and any other plain number."""
    offset: Term


class Unknowns:
    def __init__(self, regions: Regions) -> None:
        self._regions = regions
        self._table: dict[str, Unknown] = {}
        self._carried: dict[Term, frozenset[Unknown]] = {}
        self._forgotten: set[Term] = set()
        self._targets: dict[Term, list[Target]] = {}

    def new(self, lo: int, hi: int, label: str = "", regions: Iterable[Region] = ()) -> Unknown:
        self._regions.clock += 1
        term = variable(f"%{len(self._table)}", lo, max(hi, lo + 1))
        unknown = self._table[term.value.name] = Unknown(term, self._regions.clock, label, frozenset(regions))
        for region in unknown.regions:
            region.is_viewed = True
        return unknown

    def of(self, variable: Term) -> Unknown:
        """Also for one whose range has been narrowed."""
        return self._table[variable.value.name]

    def within(self, term: Term) -> list[Unknown]:
        names = sorted(symbol.name for symbol in term.symbols if symbol.name in self._table)
        return [self._table[name] for name in names]

    def values_of(self, term: Term) -> set[int] | None:
        """All that it can be, if it is a constant or is made from one unknown that has few."""
        if term.is_const:
            return {term.value}
        unknowns = self.within(term)
        if len(unknowns) != 1 or (values := unknowns[0].values) is None:
            return None
        plain = spelled_out(term)
        own = [each for each in subterms(plain) if each.op is Op.VAR]
        possible = (value for value in values if all(each.lo <= value <= each.hi for each in own))
        return {Model(dict.fromkeys(own, value))(plain) for value in possible}

    def number(self, bits: int, label: str = "", regions: Iterable[Region] = ()) -> Term:
        return self.new(*machine_range(bits, signed=True), label, regions).term

    def pointer(self, regions: Iterable[Region], label: str = "") -> Term:
        unknown = self.new(*machine_range(64, signed=True), label, regions)
        unknown.is_pointer = True
        return unknown.term

    def choice(self) -> Term:
        """A truth value that may come out either way."""
        return eq(self.new(0, 1).term, 1)

    def allocation(self, region: Region, size: Term | None, label: str = "") -> Unknown:
        unknown = self.new(*_ADDRESSES, label)
        unknown.regions, unknown.size = frozenset((region,)), size
        unknown.is_exact = unknown.is_start = unknown.is_pointer = True
        return unknown

    def derived(self, bits: int, operands: Iterable[Term]) -> Term:
        """The result of an operation that is not understood. It may point wherever an operand does."""
        carried = frozenset[Unknown]().union(*map(self.carried, operands))
        unknown = self.new(*machine_range(bits, True), regions=(r for each in carried for r in each.regions))
        self._regions.loosen(unknown.regions, 1)
        unknown.is_pointer = any(each.is_pointer for each in carried)
        return unknown.term

    def bounded(self, term: Term, bits: int) -> Term:
        return term if term.depth < _DEEPEST_TERM and len(term.args) < _DEEPEST_TERM else self.abstracted(term, bits)

    def abstracted(self, term: Term, bits: int) -> Term:
        """Keeps only its range, or where it may point."""
        lo, hi = machine_range(bits, signed=True)
        return self.derived(bits, [term]) if self.carried(term) else self.new(max(lo, term.lo), min(hi, term.hi)).term

    def carried(self, term: Term) -> frozenset[Unknown]:
        """The possible addresses that the value is made of. Those that only decide a choice are not among them."""
        if not term.symbols or term.is_truth_value:
            return frozenset()
        if term not in self._carried:
            if term.op is Op.VAR:
                self._carried[term] = frozenset(each for each in [self.of(term)] if each.regions)
            else:
                self._carried[term] = frozenset[Unknown]().union(*map(self.carried, term.args))
        return self._carried[term]

    def regions_of(self, term: Term) -> set[Region]:
        """For a caller that goes on to forget the value itself, and with it the offset."""
        carried = self.carried(term)
        regions = {region for unknown in carried for region in unknown.regions}
        if carried and term.op is not Op.VAR and term not in self._forgotten:
            self._forgotten.add(term)
            inner = [monomial for monomial in parts(term)[0] if self.carried(monomial)]
            inner = [monomial for monomial in inner if self.has_pointer(monomial)] or inner
            if term.op is Op.ITE:
                self.regions_of(term.args[1]), self.regions_of(term.args[2])
            elif term.op is Op.SUM and len(inner) == 1 and parts(term)[0][inner[0]] == 1:
                self._regions.loosen(self.regions_of(inner[0]), content(term - inner[0]))
            else:
                self._regions.loosen(regions, 1)
        return regions

    def has_pointer(self, term: Term) -> bool:
        return any(unknown.is_pointer for unknown in self.carried(term))

    def mark_pointer(self, term: Term) -> None:
        """The program uses the value as an address, which tells its base from the numbers that are added to it."""
        if term.op is Op.VAR:
            self.of(term).is_pointer = True
        elif term.op is Op.ITE:
            for side in term.args[1:]:
                self.mark_pointer(side)
        elif not self.has_pointer(term):
            for unknown in self.carried(term):
                unknown.is_pointer = True

    def pointer_choice(self, term: Term) -> Term | None:
        """A choice in the term that decides which object it points to."""
        return next((atom for atom in parts(term)[0] if atom.op is Op.ITE and self.has_pointer(atom)), None)

    def targets(self, address: Term) -> list[Target]:
        """One of their conditions holds."""
        if address not in self._targets:
            self.mark_pointer(address)
            found: list[Target] = []
            for target in self._split(address, TRUE):
                found.append(target)
                if len(found) > _MOST_TARGETS:
                    found = [self._anywhere_in(address, TRUE)]
                    break
            self._targets[address] = found
        return self._targets[address]

    def _split(self, address: Term, condition: Term) -> Iterator[Target]:
        monomials = parts(address)[0]
        if (choice := self.pointer_choice(address)) is not None:
            for test, side in zip((choice.args[0], negate(choice.args[0])), choice.args[1:], strict=True):
                if (both := all_of((condition, test))) is not FALSE and negate(test) not in conjuncts(condition):
                    yield from self._split(address + (side - choice) * monomials[choice], both)
            return
        self.mark_pointer(address)
        bases = [monomial for monomial in monomials if self.has_pointer(monomial)]
        if not bases:
            yield Target(condition, None, address)
        elif len(bases) == 1 and bases[0].op is Op.VAR and monomials[bases[0]] == 1:
            yield Target(condition, self.of(bases[0]), address - bases[0])
        else:
            yield self._anywhere_in(address, condition)

    def _anywhere_in(self, address: Term, condition: Term) -> Target:
        return Target(condition, self.of(self.derived(64, [address])), ZERO)

    def may_share(self, first: Unknown, second: Unknown) -> bool:
        """Whether two pointers that kernels can use may be into one allocation.

        Pointers from unseen code are taken to be apart, unless the code that we see ties them, or has given it one.
        """
        if first is second:
            return True
        if (first.is_exact and second.is_exact) or second in first.apart or first in second.apart:
            return False
        for one, other in ((first, second), (second, first)):
            if one.is_exact and one.born > other.born and next(iter(one.regions)).kind is not Kind.GLOBAL:
                return False
            if _is_from_outside(other) and any(0 < region.given_at < other.born for region in _buffers(one)):
                return True
        if all(_is_from_outside(each) and 0 < self._regions.first_buffer_given < each.born for each in (first, second)):
            return True
        return not max(first, second, key=lambda each: each.born).is_new and overlap(_buffers(first), _buffers(second))

    def may_overlap(self, first: Term, second: Term, depth: int = 0) -> bool:
        """The same for any addresses. A choice that both make comes out the same way in both."""
        self._regions.work += len(self.carried(first)) * len(self.carried(second))
        if not any(self.may_share(a, b) for a in self.carried(first) for b in self.carried(second)):
            return False
        choice = self.pointer_choice(first) or self.pointer_choice(second)
        if choice is None or depth == _DEEPEST_SPLIT:
            return True
        ways = (deciding(choice.args[0], holds) for holds in (True, False))
        return any(self.may_overlap(way(first), way(second), depth + 1) for way in ways)


def deciding(test: Term, holds: bool) -> Substitution:
    test = test if holds else negate(test)
    known = (test, *conjuncts(test))
    return Substitution({**dict.fromkeys(known, TRUE), **dict.fromkeys(map(negate, known), FALSE)})


def _is_from_outside(unknown: Unknown) -> bool:
    """Whether a function of another file may have made it: as its result, or in memory that it can reach."""
    roots = (region.root for region in unknown.regions if region.kind is Kind.OUTSIDE)
    return any(root.was_given or root.is_from_foreign or root.kind is Kind.GLOBAL for root in roots)


def _buffers(unknown: Unknown) -> frozenset[Region]:
    """A kernel's argument points into the host's stack only where the program plainly says so."""
    if unknown.is_exact:
        return unknown.regions
    return frozenset(r for r in unknown.regions if not r.is_constant and (r.kind is not Kind.LOCAL or r.is_volatile))
