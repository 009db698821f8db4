"""The bytes of one object: the cells that were stored, over a source of all the rest."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from gpurepair.ir.launch import Origin
from gpurepair.launches.host.regions import POINTER_BYTES, Place, Region, Regions
from gpurepair.launches.host.values import Unknowns, convert
from gpurepair.symbolic.division import div
from gpurepair.symbolic.logic import ite
from gpurepair.symbolic.terms import ZERO, Term, constant_of, content, total

_DEEPEST_CHOICE = 4


def place_of(offset: Term | int) -> Place:
    if isinstance(offset, int):
        return Place(0, offset)
    start = constant_of(offset)
    stride = content(offset - start)
    return Place(stride, start % stride if stride else start)


class Source(Protocol):
    """Bytes that become terms only when they are read, since only then is their type known."""

    depth: int

    def read(self, offset: Term | int, size: int) -> Term: ...

    def pointees(self, offset: int) -> set[Region]: ...


class Zeros:
    depth = 0

    def read(self, offset: Term | int, size: int) -> Term:
        return ZERO

    def pointees(self, offset: int) -> set[Region]:
        return set()


ZEROS = Zeros()


class Arbitrary:
    """Any bytes that the regions can hold. Reading one place twice gives one value."""

    depth = 0

    def __init__(self, unknowns: Unknowns, facts: Regions, regions: frozenset[Region], loose: bool) -> None:
        self._unknowns, self._facts, self._regions, self._loose = unknowns, facts, regions, loose
        self.growth = facts.growth
        self.origin = Origin.UNSEEN
        self._read: dict[tuple[Term | int, int], Term] = {}

    def read(self, offset: Term | int, size: int) -> Term:
        if (offset, size) not in self._read:
            pointees = self._facts.pointees(self._regions, place_of(offset), size, self._loose)
            self._read[offset, size] = value = self._unknowns.number(8 * size, regions=pointees)
            self._unknowns.of(value).origin = self.origin
        return self._read[offset, size]

    def pointees(self, offset: int) -> set[Region]:
        if (known := self._read.get((offset, POINTER_BYTES))) is not None:
            return self._unknowns.regions_of(known)
        return self._facts.pointees(self._regions, Place(0, offset), loose=self._loose)


class Slice(NamedTuple):
    source: Source
    offset: int


class Choice:
    def __init__(self, condition: Term, then: Slice, otherwise: Slice) -> None:
        self._condition, self._sides = condition, (then, otherwise)
        self.depth = 1 + max(then.source.depth, otherwise.source.depth)

    @property
    def is_too_deep(self) -> bool:
        return self.depth > _DEEPEST_CHOICE

    def read(self, offset: Term | int, size: int) -> Term:
        return ite(self._condition, *(source.read(offset + start, size) for source, start in self._sides))

    def pointees(self, offset: int) -> set[Region]:
        return {region for source, start in self._sides for region in source.pointees(offset + start)}


class Piece(NamedTuple):
    offset: int
    size: int
    value: Term | Slice

    def part(self, start: int, end: int, origin: int = 0) -> Piece:
        """The bytes from `start` to `end`, with their offset counted from `origin`."""
        value, skipped = self.value, start - self.offset
        if isinstance(value, Slice):
            value = Slice(value.source, value.offset + skipped)
        elif end - start < self.size:
            value = convert(div(value, 1 << 8 * skipped), 8 * (end - start))
        return Piece(start - origin, end - start, value)

    @property
    def term(self) -> Term:
        value = self.value
        return value.source.read(value.offset, self.size) if isinstance(value, Slice) else value


Span = tuple[Piece, ...]
"""Adjacent pieces from offset 0: a struct, or an integer that the calling convention may have packed one into."""

Value = Term | Span


def number(value: Value) -> Term:
    if isinstance(value, Term):
        return value
    if len(value) == 1:
        return value[0].term
    packed = total((convert(piece.term, 8 * piece.size, signed=False), 1 << 8 * piece.offset) for piece in value)
    return convert(packed, 8 * sum(piece.size for piece in value))


def span(value: Value, size: int) -> Span:
    return (Piece(0, size, value),) if isinstance(value, Term) else value


class Contents(NamedTuple):
    """Never changed once it is made, so states share it."""

    cells: dict[int, Piece]
    source: Source

    def read(self, offset: int, size: int) -> Span:
        if (cell := self.cells.get(offset)) is not None and cell.size == size:
            return (Piece(0, size, cell.value),)
        found, at, end = [], offset, offset + size
        for start in sorted(start for start, cell in self.cells.items() if start < end and start + cell.size > offset):
            if start > at:
                found.append(Piece(at - offset, start - at, Slice(self.source, at)))
            cell = self.cells[start]
            at = min(start + cell.size, end)
            found.append(cell.part(max(start, offset), at, offset))
        if at < end:
            found.append(Piece(at - offset, end - at, Slice(self.source, at)))
        return tuple(found)

    def written(self, offset: int, pieces: Iterable[Piece]) -> Contents:
        cells = dict(self.cells)
        for at, size, value in pieces:
            start, end = offset + at, offset + at + size
            if start not in cells or cells[start].size != size:
                for old in [cell for cell in cells.values() if cell.offset < end and cell.offset + cell.size > start]:
                    del cells[old.offset]
                    if old.offset < start:
                        cells[old.offset] = old.part(old.offset, start)
                    if old.offset + old.size > end:
                        cells[end] = old.part(end, old.offset + old.size)
            cells[start] = Piece(start, size, value)
        return Contents(cells, self.source)


def segments(*layouts: Iterable[Piece]) -> list[tuple[int, int]]:
    """The offsets and sizes of the stretches that some piece covers, cut wherever a piece starts or ends."""
    extents = {(piece.offset, piece.offset + piece.size) for pieces in layouts for piece in pieces}
    bounds = sorted({bound for extent in extents for bound in extent})
    index = {bound: place for place, bound in enumerate(bounds)}
    covered = sorted({place for start, end in extents for place in range(index[start], index[end])})
    return [(bounds[place], bounds[place + 1] - bounds[place]) for place in covered]


def as_contents(value: Span) -> Contents:
    return Contents({piece.offset: piece for piece in value}, ZEROS)
