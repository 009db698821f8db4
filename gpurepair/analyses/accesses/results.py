"""What the analysis of accesses is asked, and what it finds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gpurepair.errors import ExitCode
from gpurepair.ir.nodes import Position, Space
from gpurepair.options import Source
from gpurepair.results import AccessKind, Index

MOST_RECORDS = 1_000_000
"""The most accesses of single threads that a trace may be asked to hold."""


class ArrayInfo(NamedTuple):
    name: str
    space: Space
    element_size: int
    shape: tuple[int, ...]
    """Outermost first; empty where it is not known."""

    def element(self, offset: int) -> str:
        """The one at this byte offset, as in the source: `tile[3][1]`."""
        number, within = divmod(offset, self.element_size)
        indices = []
        for length in self.shape[:0:-1]:
            number, index = divmod(number, length)
            indices.append(index)
        return self.name + "".join(f"[{i}]" for i in (number, *indices[::-1])) + (f"+{within}B" if within else "")


class ListedAccess(NamedTuple):
    """A load, store or atomic in the source. A copy is two."""

    position: Position
    kind: AccessKind
    array: str | None
    """None where the pointer may lead to several arrays, or anywhere."""
    element: str
    """With its symbolic index: `tile[threadIdx.y + 8*k7][threadIdx.x]`."""
    size: str
    """In bytes."""
    index_depends_on_data: bool
    guard_depends_on_data: bool
    """Whether data in memory decides if, or how often, it is made."""


class Nest(NamedTuple):
    """A loop or a condition, with what lies under it."""

    kind: Literal["loop", "if"]
    position: Position
    text: str
    depends_on_data: bool
    body: list[ListedAccess | Nest]


class Selection(NamedTuple):
    """A block, or one warp or thread of it."""

    block: Index = (0, 0, 0)
    warp: int | None = None
    thread: Index | None = None


class Request(NamedTuple):
    """One access by one warp."""

    position: Position
    kind: AccessKind
    array: ArrayInfo
    warp: int
    iterations: tuple[int, ...]
    """Of the enclosing loops, outermost first, from 0."""
    threads: tuple[int, ...]
    """By linear index in the block."""
    offsets: tuple[int, ...]
    """In bytes from the array's start, one for each thread."""
    width: int
    cost: int | None
    """The whole warp's sectors in global memory, or its bank conflicts in shared memory."""
    outside: bool
    """Whether one of the threads leaves the array."""


@dataclass(frozen=True)
class Trace:
    selection: Selection
    block: Index
    grid: Index
    warp_size: int
    requests: tuple[Request, ...] = field(repr=False)
    made: int
    """How many requests there were. If `requests` has fewer, they are a sample."""
    interruptions: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class KernelAccesses:
    name: str
    position: Position
    arrays: tuple[ArrayInfo, ...]
    body: Sequence[ListedAccess | Nest] = field(repr=False)
    trace: Trace | None = None

    @property
    def sites(self) -> list[ListedAccess]:
        return list(_sites(self.body))


def _sites(body: Sequence[ListedAccess | Nest]) -> Iterator[ListedAccess]:
    for item in body:
        yield from _sites(item.body) if isinstance(item, Nest) else [item]


@dataclass(frozen=True, repr=False)
class FileAccesses:
    """`accesses["name"]` is that kernel's."""

    source: Source
    kernels: tuple[KernelAccesses, ...]
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> KernelAccesses:
        return {kernel.name: kernel for kernel in self.kernels}[name]

    def __repr__(self) -> str:
        sites = sum(len(kernel.sites) for kernel in self.kernels)
        return f"<Accesses of {self.source.path!r}: kernels={len(self.kernels)}, sites={sites}>"

    @property
    def exit_code(self) -> ExitCode:
        unfinished = any(kernel.trace and kernel.trace.interruptions for kernel in self.kernels)
        return ExitCode.NOT_ALL_VERIFIED if unfinished else ExitCode.SUCCESS
