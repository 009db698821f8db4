"""The earlier accesses of one statement to one array, as far as they can still race."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpurepair.ir.nodes import Scope, Statement
from gpurepair.results import AccessKind
from gpurepair.simulator.clocks import Clocks
from gpurepair.simulator.observer import Iterations
from gpurepair.simulator.values import UNSIGNED, Vector

_MOST_PENDING = 1 << 21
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

    def part(self, which: Vector, role: Role | None = None) -> Batch:
        values = None if self.values is None else self.values[which]
        cells, threads, offsets = self.cells[which], self.threads[which], self.offsets[which]
        return Batch(self.statement, role or self.role, self.unit, cells, threads, offsets, values, self.iterations)

    def split(self, unit: int) -> Batch:
        if unit == self.unit:
            return self
        parts = np.arange(self.unit // unit)
        cells = (self.cells[:, None] * len(parts) + parts).ravel()
        offsets = (self.offsets[:, None] + parts * unit).ravel()
        values = None if self.values is None else self.values.view(UNSIGNED[unit])
        threads = self.threads.repeat(len(parts))
        return Batch(self.statement, self.role, unit, cells, threads, offsets, values, self.iterations)


class Record:
    """One access for each cell. Thread -1 is none."""

    def __init__(self, unit: int, keeps_values: bool) -> None:
        self.threads = np.zeros(0, np.int64)
        self.times = np.zeros(0, np.int32)
        self.values = np.zeros(0, UNSIGNED[unit]) if keeps_values else None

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


class History:
    """Keeps for each cell the access that is first in each of the orders of `Clocks.ranks`.

    If any access is outside a thread's block, warp or self, one of those is. Batches are entered only when
    somebody asks: most are ordered by a barrier, and forgotten, before that.
    """

    def __init__(self, batch: Batch) -> None:
        self.statement, self.role = batch.statement, batch.role
        self.iterations: dict[int, Iterations] = {}
        """By time."""
        self._unit = batch.unit
        self._records = [Record(batch.unit, batch.values is not None) for _ in range(2)]
        self._pending: list[tuple[Batch, int]] = []
        self._pending_cells = 0

    def add(self, batch: Batch, time: int) -> bool:
        """Returns whether it is time to call `records`, to bound the memory held."""
        self._pending.append((batch, time))
        self.iterations[time] = batch.iterations
        self._pending_cells += len(batch.cells) + 256
        return self._pending_cells > _MOST_PENDING

    def records(self, unit: int, scratch: Vector, clocks: Clocks) -> list[Record]:
        """`scratch` has an entry for each cell of the array."""
        for record in self._records:
            if unit < self._unit:
                record.split(self._unit // unit, unit)
            record.grow(len(scratch))
        self._unit = unit
        if self._pending:
            self._enter([batch.split(unit) for batch, _ in self._pending], scratch, clocks)
            self._pending, self._pending_cells = [], 0
        return self._records

    def _enter(self, batches: list[Batch], best: Vector, clocks: Clocks) -> None:
        cells = np.concatenate([batch.cells for batch in batches])
        threads = np.concatenate([batch.threads for batch in batches])
        times = np.array([time for _, time in self._pending]).repeat([len(batch.cells) for batch in batches])
        written = [batch.values for batch in batches if batch.values is not None]
        values = np.concatenate(written) if written else None
        orders = clocks.ranks(threads, times)
        if len(orders) > len(self._records):
            self._records += deepcopy(self._records)
        for side, (record, ranks) in enumerate(zip(self._records, orders, strict=False)):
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
