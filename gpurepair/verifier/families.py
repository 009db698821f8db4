"""Which accesses need comparing, and groups of like accesses that one query can clear together."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from math import gcd

from gpurepair.engine.events import Access
from gpurepair.ir.nodes import Atomic
from gpurepair.symbolic.pieces import divided
from gpurepair.symbolic.terms import ONE, ZERO, Op, Term, parts, total, variable
from gpurepair.verifier.ordering import Order


def writes(access: Access) -> bool:
    statement = access.statement
    return statement.op != "load" if isinstance(statement, Atomic) else access.kind == "write"


class Family:
    """Accesses that differ only by constant numbers of bytes and of strides, with no barrier between them."""

    def __init__(self, members: list[Access]) -> None:
        self.members = members
        steps = [_steps_in(member.offset) for member in members]
        self._units = sorted({unit for own in steps for unit in own}, key=lambda unit: (unit is ONE, unit.order))
        self._places = [tuple(own.get(unit, 0) for unit in self._units) for own in steps]
        self.own: tuple[Term, ...] = ()
        """The variables that pick a member."""
        self._displacement = ZERO
        for unit, counts in zip(self._units, zip(*self._places, strict=True), strict=True):
            self._displacement += unit * (lowest := min(counts))
            if stride := gcd(*(count - lowest for count in counts)):
                self.own += (variable(f"member#{len(self.own)}", 0, (max(counts) - lowest) // stride),)
                self._displacement += unit * self.own[-1] * stride

    @cached_property
    def proxy(self) -> Access:
        """An access that can be any of the members."""
        earliest = min(self.members, key=lambda member: member.index)
        return replace(earliest, offset=_shape(earliest.offset) + self._displacement) if self.own else earliest

    @cached_property
    def halves(self) -> tuple[Family, Family]:
        placed = sorted(zip(self._places, self.members, strict=True), key=lambda pair: (pair[0], pair[1].index))
        members = [member for _, member in placed]
        return Family(members[: len(members) // 2]), Family(members[len(members) // 2 :])


def _steps_in(offset: Term) -> dict[Term, int]:
    """Its constant, under ONE, and its constant multiples of what it also multiplies by something else."""
    monomials, constant = parts(offset)
    products = [monomial for monomial in monomials if monomial.op is Op.PRODUCT]
    strides = (m for m in monomials if any(m is not other and divided(other, m) for other in products))
    return {ONE: constant} | {stride: monomials[stride] for stride in strides}


def _shape(offset: Term) -> Term:
    return offset - total(_steps_in(offset).items())


def group(accesses: Iterable[Access], order: Order, singly: bool) -> list[Family]:
    groups: dict[object, list[Access]] = defaultdict(list)
    for a in accesses:
        shape = _shape(a.offset), a.size, a.guard, a.loops
        groups[a if singly else (a.array, a.kind, writes(a), a.scope, order.timeline.segment(a), shape)].append(a)
    return [Family(members) for members in groups.values()]


def neighbours(families: list[Family], order: Order) -> list[tuple[Family, Family]]:
    """The pairs with a write in them that no barrier plainly keeps apart, the nearest first."""
    indices = [family.proxy.index for family in families]
    writers = [writes(family.proxy) for family in families]
    pairs = set()
    for place, family in enumerate(families):
        access = family.proxy
        start, stop = order.timeline.window(access, order.stops if access.mode == "now" else lambda mark: False)
        for other in range(bisect_left(indices, start), bisect_left(indices, stop)):
            if writers[place] or writers[other]:
                pairs.add((abs(place - other), min(place, other)))
    return [(families[low], families[low + distance]) for distance, low in sorted(pairs)]
