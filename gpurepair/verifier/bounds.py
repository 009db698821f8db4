"""The checks that each access lies in its buffer, and is aligned."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gpurepair.engine.events import Access, Check, Unshared
from gpurepair.engine.extents import Extents
from gpurepair.engine.overflow import if_not_negative
from gpurepair.engine.summary import Summary
from gpurepair.ir.launch import ALIGNED_VARIABLES, VALID_INDICES, Origin
from gpurepair.ir.nodes import WIDEST_ACCESS, Array, Havoc, Load, Space, Store, Touch
from gpurepair.ir.operands import alignment_of, spans_of
from gpurepair.results import DefectKind
from gpurepair.symbolic.division import congruent, mod
from gpurepair.symbolic.logic import FALSE, TRUE, eq, implies, le, within
from gpurepair.symbolic.rewrite import Model
from gpurepair.symbolic.terms import ZERO, Op, Term, constant_of, factors, parts, polynomial
from gpurepair.verifier.buffers import Buffers, Room
from gpurepair.verifier.sizes import NeededSizes

_USUAL_SIZE = 64


class Obligation(NamedTuple):
    check: Check
    premise: Term = TRUE
    """What is known besides the launch's conditions."""
    array: Array | None = None
    offset: Term | None = None
    room: Room | None = None


class _Place(NamedTuple):
    access: Access
    offset: Term


class Bounds:
    def __init__(self, summary: Summary) -> None:
        self._summary, self._inputs, self.buffers = summary, summary.inputs, Buffers(summary)
        self.assumptions: dict[str, None] = {}
        self._groups: dict[Array, list[list[_Place]]] = defaultdict(list)
        """The accesses that differ only in a constant offset, in its order."""
        groups: dict[tuple[Array, object], list[_Place]] = defaultdict(list)
        for event in summary.timeline:
            access = event.access if isinstance(event, Unshared) else event
            if not isinstance(access, Access):
                continue
            if _is_string(access, summary):
                self.assumptions["a string that is printed ends inside its buffer"] = None
            elif (found := self.buffers.locate(access)) is None:
                is_overlap = access.array in self._inputs.kernel.arrays
                kind = "may overlap" if is_overlap else "are reached through pointers in memory"
                self.assumptions[f"buffers that {kind} are large enough, and aligned"] = None
            else:
                shape = found[1] - constant_of(found[1]), access.size, access.guard, access.loops
                groups[found[0], shape].append(_Place(access, found[1]))
        for (array, _), places in groups.items():
            self._groups[array].append(sorted(places, key=lambda place: constant_of(place.offset)))

    def obligations(self) -> Iterator[Obligation]:
        for array, groups in self._groups.items():
            for room in self.buffers.rooms(array):
                for places in groups:
                    if room.size is not None and room.lead is not None and not self._is_trusted(array, room, places):
                        yield from self._inside(array, room, places[-1], room.size - room.lead, is_upper=True)
                        yield from self._inside(array, room, places[0], -room.lead, is_upper=False)
                    yield from self._aligned(array, room, places)

    def _is_trusted(self, array: Array, room: Room, places: list[_Place]) -> bool:
        if VALID_INDICES.get(array.space) not in self._inputs.launch.grants:
            return False
        if any(is_always_outside(room, *each) for each in places):
            return False
        if is_trusted := all(has_index_from_data(self._summary, array, each.access) for each in places):
            self.assumptions[f"the indices of '{array.label}' that depend on the data are in range"] = None
        return is_trusted

    def needed_sizes(self) -> NeededSizes:
        """Of the buffers whose size is not known."""
        needed = NeededSizes()
        # The first thread, in its first iteration, is the one that may reach back.
        usual = Model({each: min(max(_USUAL_SIZE, each.lo), each.hi) for each in self._inputs.unknowns})
        for array, groups in self._groups.items():
            if any(room.size is None or room.lead is None for room in self.buffers.rooms(array)):
                for (first, start), (last, end) in ((places[0], places[-1]) for places in groups):
                    lowest = usual(start) if usual(start) == constant_of(start) and usual(first.context) else 0
                    needed.add(
                        array, Extents(self._inputs, [last.context]).upper(if_not_negative(end) + last.size), -lowest
                    )
        return needed

    def _inside(self, array: Array, room: Room, place: _Place, limit: Term, is_upper: bool) -> Iterator[Obligation]:
        access, offset = place
        excess = offset + access.size - limit if is_upper else limit - offset
        if (inside := le(excess, 0)) is not TRUE:
            # A solver is slow to see that a sum of products stays below another product.
            extents = Extents(self._inputs, [access.context])
            bound = extents.upper(excess)
            lemma = TRUE if bound is None else implies(extents.premises, le(excess, bound))
            check = _check(access, inside, "bounds", f"out-of-bounds {access.kind} of '{array.label}'", array)
            if room.absence == "null":
                check = _check(access, inside, "assertion", "null pointer access", array)
            yield Obligation(check, lemma, array, offset, room)

    def _aligned(self, array: Array, room: Room, places: list[_Place]) -> Iterator[Obligation]:
        address, seen = self._inputs.addresses[array.name], set()
        for access, offset in places:
            align = alignment_of(access.statement)
            if (key := (align, constant_of(offset) % align)) in seen:
                continue
            seen.add(key)
            if not room.is_allocation and _is_scalar(access, align):
                offset = self._without_outside_strides(array, offset, align)
            if room.is_allocation and room.lead is not None:
                start, known = room.lead, eq(mod(address - room.lead, align), 0)
            elif (natural := self._natural_alignment(array, access, align)) >= align:
                start, known = ZERO, eq(mod(address, align), 0)
            else:
                start, known = address, eq(mod(address, natural), 0)
            message = f"misaligned {align}-byte {access.kind} of '{array.label}'"
            if (aligned := eq(mod(start + offset, align), 0)) is not TRUE:
                yield Obligation(_check(access, aligned, "alignment", message, array), known, array, offset, room)
            if (sure := self.buffers.sure_alignment(array)) < align:
                if ALIGNED_VARIABLES in self._inputs.launch.grants:
                    self.assumptions[f"'{array.label}' is aligned to {align} bytes, and declared with {sure}"] = None
                    continue
                check = _check(access, eq(mod(address, align), 0), "alignment", message, array)
                packed = room._replace(is_allocation=False, grant=ALIGNED_VARIABLES)
                yield Obligation(check, eq(mod(address, sure), 0), array, offset, packed)

    def _without_outside_strides(self, array: Array, offset: Term, align: int) -> Term:
        """A stride in bytes that comes with such a pointer is taken to suit its scalars too."""
        inputs, (monomials, constant) = self._inputs, parts(congruent(offset, align, shrink=False))
        scalars = frozenset().union(*(each.symbols for each in inputs.scalars.values()))
        unseen = scalars - inputs.symbols_from(Origin.CALLER)
        strided = {
            monomial
            for monomial, scale in monomials.items()
            if abs(scale) == 1 and any(atom.op is Op.VAR and atom.value in unseen for atom in factors(monomial))
        }
        if not strided or array.space is not Space.GLOBAL or array.element_size not in (1, align):
            return offset
        self.assumptions[f"strides in bytes keep the scalars of '{array.label}' aligned"] = None
        return polynomial({m: c for m, c in monomials.items() if m not in strided}, constant)

    def _natural_alignment(self, array: Array, access: Access, align: int) -> int:
        """What the type of a pointer from outside promises. A pointer to bytes is taken to suit the scalars there."""
        if array.element_size == 1 and _is_scalar(access, align):
            self.assumptions[f"'{array.label}' is aligned for the scalars that it holds"] = None
            return align
        return min(array.element_size & -array.element_size, WIDEST_ACCESS)


def is_always_outside(room: Room, access: Access, offset: Term) -> bool:
    """Whether no data could keep the access in range."""
    if room.size is None or room.lead is None:
        return False
    return within(offset + room.lead, 0, room.size - access.size) is FALSE


def has_index_from_data(summary: Summary, array: Array, access: Access) -> bool:
    """Whether the contents of global memory decide the address, in a way that no condition on them could describe.

    In global memory, that is an address made from integers which are read there. In a local array, it is one that is
    not followed exactly, such as a count of the points that pass some test.
    """
    flow = summary.flow
    pointers = (pointer for kind, pointer, _ in spans_of(access.statement) if kind == access.kind)
    limits = (test for test in access.known if not test.symbols.isdisjoint(access.offset.symbols))
    if array.space is Space.GLOBAL:
        sources = {each for each in flow.sources(pointers) if each.type.kind == "i"}
    elif array.space is Space.PRIVATE and any(map(summary.unknowns.is_approximate, (access.offset, *limits))):
        sources = flow.influences(pointers)
    else:
        return False
    loads = map(flow.definitions.get, sources)
    read = {name for each in loads if isinstance(each, Load) for name in flow.targets(each.pointer)}
    return any(each.space is Space.GLOBAL and each.name in read for each in flow.kernel.arrays)


def _is_scalar(access: Access, align: int) -> bool:
    statement = access.statement
    values = (
        statement.targets if isinstance(statement, Load) else statement.values if isinstance(statement, Store) else ()
    )
    return len(values) <= 1 and 1 < align <= access.size.hi <= 8


def _is_string(access: Access, summary: Summary) -> bool:
    """Whether it reads as far as some byte, which is not followed."""
    statement, flow = access.statement, summary.flow
    if not isinstance(statement, Touch) or statement.writes:
        return False
    return any(isinstance(flow.definitions.get(each), Havoc) for each in flow.sources([statement.length]))


def _check(access: Access, holds: Term, kind: DefectKind, message: str, array: Array) -> Check:
    return Check(
        index=access.index, guard=access.guard, loops=access.loops, facts=access.facts, position=access.position,
        condition=holds, kind=kind, message=message, array=array, access=access,
    )  # fmt: skip
