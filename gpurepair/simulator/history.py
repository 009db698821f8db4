"""The earlier accesses of one statement to one array, as far as they can still race."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from gpurepair.ir.nodes import Scope, Statement
from gpurepair.results import AccessKind
from gpurepair.simulator.clocks import Clocks
from gpurepair.simulator.observer import Iterations
from gpurepair.simulator.values import UNSIGNED, Vector

_MOST_PENDING = 1 << 21
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
_NOBODY = np.iinfo(np.int64).min


class Role(NamedTuple):
    """What decides whether two accesses to a cell conflict."""

    action: AccessKind
    writes: bool
    changes: bool = True
    """False for a plain write of the value that the cell held."""
    scope: Scope = Scope.GRID
    """Of an atomic."""
    width: int = 0
    """Of each access, in bytes; only reports need it."""
    signals: bool = False
    """Whether it is an operation on an mbarrier."""


@dataclass(frozen=True, slots=True)
class Batch:
    """One execution's accesses, cut into cells of `unit` bytes. Each vector has an entry for each cell."""

    statement: Statement
    role: Role
    unit: int
    cells: Vector
    threads: Vector
    offsets: Vector
    values: Vector | None
    """What a plain write stores, if equal values are tolerated."""
    iterations: Iterations
    hosts: Vector | None = None
    """The wave's block whose shared memory it is, if that may be another's."""

    def part(self, which: Vector, role: Role | None = None) -> Batch:
        values = None if self.values is None else self.values[which]
        cells, threads, offsets = self.cells[which], self.threads[which], self.offsets[which]
        hosts = None if self.hosts is None else self.hosts[which]
        role = role or self.role
        return Batch(self.statement, role, self.unit, cells, threads, offsets, values, self.iterations, hosts)

    def split(self, unit: int) -> Batch:
        if unit == self.unit:
            return self
        parts = np.arange(self.unit // unit)
        cells = (self.cells[:, None] * len(parts) + parts).ravel()
        offsets = (self.offsets[:, None] + parts * unit).ravel()
        values = None if self.values is None else self.values.view(UNSIGNED[unit])
        threads, hosts = self.threads.repeat(len(parts)), None if self.hosts is None else self.hosts.repeat(len(parts))
        return Batch(self.statement, self.role, unit, cells, threads, offsets, values, self.iterations, hosts)


class Record:
    """One access for each cell. Thread -1 is none."""

    def __init__(self, unit: int, keeps_values: bool) -> None:
        self.threads = np.zeros(0, np.int64)
        self.times = np.zeros(0, np.int32)
        self.values = np.zeros(0, UNSIGNED[unit]) if keeps_values else None

    def part(self, which: Vector) -> Record:
        part = copy(self)
        part.threads, part.times = self.threads[which], self.times[which]
        part.values = None if self.values is None else self.values[which]
        return part

    def extend(self, others: Sequence[Record]) -> None:
        self.threads = np.concatenate([each.threads for each in (self, *others)])
        self.times = np.concatenate([each.times for each in (self, *others)])
        if self.values is not None:
            self.values = np.concatenate([each.values for each in (self, *others) if each.values is not None])

    def grow(self, cells: int) -> None:
        more = cells - len(self.threads)
        if more > 0:
            self.threads = np.concatenate([self.threads, np.full(more, -1)])
            self.times = np.concatenate([self.times, np.zeros(more, np.int32)])
            if self.values is not None:
                self.values = np.concatenate([self.values, np.zeros(more, self.values.dtype)])

    def split(self, parts: int, unit: int) -> None:
        self.threads, self.times = self.threads.repeat(parts), self.times.repeat(parts)
        if self.values is not None:
            self.values = self.values.view(UNSIGNED[unit])


class Rivals(NamedTuple):
    """Earlier accesses to the cells of a batch. Each vector has an entry for each pair of accesses."""

    places: Vector
    """In the batch."""
    threads: Vector
    times: Vector
    values: Vector | None


class History:
    """Keeps for each cell the access that is first in each of the orders of `Clocks.ranks`.

    If any access is outside a thread's block, warp or self, one of those is. That is not enough where part of a warp
    can meet, since the lanes between the two may be left out. With `by_lane`, those are kept as well.

    Batches are entered only when somebody asks: most are ordered by a barrier, and forgotten, before that.
    """

    def __init__(self, batch: Batch, by_lane: bool) -> None:
        self.statement, self.role = batch.statement, batch.role
        self.iterations: dict[int, Iterations] = {}
        """By time."""
        self._unit, self._by_lane = batch.unit, by_lane
        *self._records, self._inner = (Record(batch.unit, batch.values is not None) for _ in range(3))
        self._inner_cells = np.zeros(0, np.int64)
        """In ascending order, the cell of each entry of `_inner`: the latest access of a lane that lost its place."""
        self._pending: list[tuple[Batch, int]] = []
        self._pending_cells = 0

    def add(self, batch: Batch, time: int) -> bool:
        """Returns whether it is time to call `update`, to bound the memory held."""
        self._pending.append((batch, time))
        self.iterations[time] = batch.iterations
        self._pending_cells += len(batch.cells) + 256
        return self._pending_cells > _MOST_PENDING

    def update(self, unit: int, scratch: Vector, clocks: Clocks) -> None:
        """Enter the pending batches. `scratch` has an entry for each cell of the array."""
        if (parts := self._unit // unit) > 1:
            for record in (*self._records, self._inner):
                record.split(parts, unit)
            cells = (self._inner_cells[:, None] * parts + np.arange(parts)).ravel()
            order = cells.argsort()
            self._inner_cells, self._inner = cells[order], self._inner.part(order)
        for record in self._records:
            record.grow(len(scratch))
        self._unit = unit
        if self._pending:
            self._enter([batch.split(unit) for batch, _ in self._pending], scratch, clocks)
            self._pending, self._pending_cells = [], 0

    def rivals(self, batch: Batch) -> Iterator[Rivals]:
        """The accesses of other threads, as of the last `update`."""
        for record in self._records:
            holders = record.threads[batch.cells]
            if len(places := np.flatnonzero((holders >= 0) & (holders != batch.threads))):
                found = record.part(batch.cells[places])
                yield Rivals(places, found.threads, found.times, found.values)
        if len(self._inner_cells):
            first, last = (self._inner_cells.searchsorted(batch.cells, side) for side in _SIDES)
            places = np.arange(len(first)).repeat(last - first)
            found = self._inner.part(np.arange(len(places)) - places.searchsorted(places) + first[places])
            others = found.threads != batch.threads[places]
            found = found.part(others)
            yield Rivals(places[others], found.threads, found.times, found.values)

    def _enter(self, batches: list[Batch], best: Vector, clocks: Clocks) -> None:
        cells = np.concatenate([batch.cells for batch in batches])
        threads = np.concatenate([batch.threads for batch in batches])
        times = np.array([time for _, time in self._pending]).repeat([len(batch.cells) for batch in batches])
        written = [batch.values for batch in batches if batch.values is not None]
        values = np.concatenate(written) if written else None
        displaced = [record.part(cells) for record in self._records] if self._by_lane else []
        for side, (record, ranks) in enumerate(zip(self._records, clocks.ranks(threads, times), strict=True)):
            holders = record.threads[cells]
            held = np.where(holders < 0, _NOBODY, clocks.ranks(holders, record.times[cells])[side])
            best[cells] = held
            np.maximum.at(best, cells, ranks)
            wins = ranks == best[cells]
            if side == 1 and values is not None:
                # One side keeps a thread's first value and the other its last: a third write differs from one.
                wins &= ranks > held
            won = cells[wins]
            record.threads[won], record.times[won] = threads[wins], times[wins]
            if record.values is not None and values is not None:
                record.values[won] = values[wins]
        if self._by_lane:
            entered = copy(self._inner)
            entered.threads, entered.times, entered.values = threads, times, values
            self._inner.extend([*displaced, entered])
            self._keep_inner(np.concatenate([self._inner_cells, np.tile(cells, len(displaced) + 1)]), clocks)

    def _keep_inner(self, cells: Vector, clocks: Clocks) -> None:
        """One for each cell and lane number is enough: accesses from two warps are seen to race by the outer two."""
        threads, times = self._inner.threads, self._inner.times
        needed = clocks.may_race_in_warp(threads, times)
        for record in self._records:
            needed &= record.threads[cells] != threads
        latest_first = np.flatnonzero(needed)[(-times[needed]).argsort()]
        keys = cells[latest_first] * clocks.width + threads[latest_first] % clocks.width
        kept = latest_first[np.unique(keys, return_index=True)[1]]
        self._inner_cells, self._inner = cells[kept], self._inner.part(kept)
