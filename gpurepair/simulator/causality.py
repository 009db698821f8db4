"""Vector clocks: happens-before for a kernel whose threads also signal each other by split barriers, flags and locks.

An *agent* is something that makes accesses: a thread, one of its queues of asynchronous operations, or an mbarrier
with the copies that end at it. A clock holds, for each agent, the time before which its accesses are known to be over.
Threads that have synchronised together share one clock, and each keeps the entries for its own agents apart.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from gpurepair.ir.nodes import Ordering, Scope
from gpurepair.simulator.values import Vector
from gpurepair.simulator.wave import Wave

MOST_BARRIERS = 1024
_LATEST = np.iinfo(np.int32).max
_WIDE = (Scope.CLUSTER, Scope.GRID)


class Part(IntEnum):
    """A thread's agents."""

    THREAD = 0
    FENCED = 1
    """The thread again, as the async proxy sees it."""
    COPIES = 2
    BULK_READS = 3
    BULK_WRITES = 4
    MATRIX = 5
    """Only a warpgroup's first thread has this one."""


class Causality:
    def __init__(self, wave: Wave, asynchronous: bool) -> None:
        self._wave, self._size = wave, wave.size
        self.time = 1
        parts = len(Part) if asynchronous else 1
        self._first_barrier = parts * wave.size
        self.nothing = np.zeros(self._first_barrier + (MOST_BARRIERS if asynchronous else 0), np.int32)
        self._clocks: dict[int, Vector] = {0: self.nothing}
        self._made, self._kept = 0, 0
        self._own = np.zeros((parts, wave.size), np.int32)
        self._own[Part.THREAD] = _LATEST
        # Each row names a clock for each lane. The pairs are for the block's scope, and for wider ones.
        self._table = np.zeros((5, wave.size), np.int64)
        self._known, self._at_fence, self._unfenced = self._table[0], self._table[1:3], self._table[3:]
        self._fence_times = np.zeros((2, wave.size), np.int32)
        self._cells: dict[tuple[object, int], dict[int | None, Vector]] = {}
        """What each atomic cell has been released with: by block, and under None for all blocks."""

    def tick(self) -> int:
        self.time += 1
        return self.time

    def agent(self, part: Part, lanes: Vector) -> Vector:
        return lanes + part * self._size

    def barrier_agent(self, number: int) -> int:
        return self._first_barrier + number

    def ordered(self, agents: Vector, times: Vector | int, lanes: Vector, if_fenced: bool = False) -> Vector:
        """Whether what the agents began at `times` is over for the lanes, or would be if they had just fenced."""
        known = np.zeros(len(lanes), np.int32)
        for row in (self._known, *(self._unfenced if if_fenced else ())):
            for clock, which in self._by_clock(row, lanes):
                known[which] = np.maximum(known[which], clock[agents[which]])
        own = (agents % self._size == lanes) & (agents < self._first_barrier)
        known[own] = np.maximum(known[own], self._own.ravel()[agents[own]])
        return np.asarray(known > times)

    def has_heard_of(self, lane: int, block: int) -> bool:
        stride = self._wave.stride
        return bool(self._clocks[self._known[lane]][block * stride : (block + 1) * stride].any())

    def release(self, lanes: Vector, ordering: Ordering = Ordering.RELEASE) -> Vector:
        """A clock of all that the lanes know. A relaxed one has what they knew at their last fence."""
        result = self._joined(self._known, lanes)
        view = result[: self._first_barrier].reshape(self._own.shape)
        view[:, lanes] = np.maximum(view[:, lanes], np.minimum(self._own[:, lanes], self.tick()))
        if not ordering.releases:
            result[: Part.COPIES * self._size] = 0  # an asynchronous operation that has ended needs no release
            np.maximum(result, self._as_fenced(0, lanes), out=result)
        return result

    def acquire(self, lanes: Vector, clock: Vector, ordering: Ordering = Ordering.ACQUIRE) -> None:
        """A relaxed one learns of other threads' accesses only at the next fence."""
        if not ordering.acquires:
            self._add(self._unfenced[0], lanes, clock)
            clock = clock.copy()
            clock[: Part.COPIES * self._size] = 0
        self._add(self._known, lanes, clock)

    def meet(self, lanes: Vector, groups: Vector) -> None:
        """As on the hardware, the fence of a signal that a block sends or gets may be on either side of its barrier."""
        order = groups.argsort(kind="stable")
        for members in np.split(lanes[order], np.flatnonzero(np.diff(groups[order])) + 1):
            self._known[members] = self._keep(self.release(members))
            for level in range(2):
                if self._unfenced[level, members].any():
                    self._unfenced[level, members] = self._keep(self._joined(self._unfenced[level], members))
                if self._fence_times[level, members].any():
                    self._at_fence[level, members] = self._keep(self._as_fenced(level, members))

    def finish(self, part: Part, lanes: Vector, times: Vector) -> None:
        """The lanes' own operations from before `times` have ended."""
        self._own[part, lanes] = np.maximum(self._own[part, lanes], times)

    def ended(self, agents: Vector | int, time: int) -> Vector:
        """A clock that knows of these agents alone."""
        clock = self.nothing.copy()
        clock[agents] = time
        return clock

    def proxy_fence(self, lanes: Vector) -> None:
        if len(self._own) > Part.FENCED:
            self._own[Part.FENCED, lanes] = self.tick()
            for clock, which in list(self._by_clock(self._known, lanes)):
                fenced = clock.copy()
                fenced[self._size : 2 * self._size] = clock[: self._size]
                self._known[lanes[which]] = self._keep(fenced)

    def fence(self, lanes: Vector, scope: Scope, ordering: Ordering) -> None:
        for level in range(1 + (scope in _WIDE)) if ordering.acquires else ():
            for clock, which in list(self._by_clock(self._unfenced[level], lanes)):
                self._add(self._known, lanes[which], clock)
        for level in range(1 + (scope in _WIDE)) if ordering.releases else ():
            self._at_fence[level, lanes], self._fence_times[level, lanes] = self._known[lanes], self.tick()

    def atomic(
        self, home: object, cells: Vector, lanes: Vector, scope: Scope, ordering: Ordering, writes: bool
    ) -> None:
        """The lanes take turns. Each write continues the release sequence of those before it."""
        releasing = (ordering.releases | (self._fence_times[0, lanes] + self._at_fence[0, lanes] > 0)) & writes
        if not self._cells and not releasing.any():
            return
        for index, (cell, block) in enumerate(zip(cells.tolist(), (lanes // self._wave.stride).tolist(), strict=True)):
            lane, levels = lanes[index : index + 1], (block, None)[: 1 + (scope in _WIDE)]
            held = self._cells.get((home, cell), {})
            for level, key in enumerate(levels):
                if key in held:
                    self._add(self._known if ordering.acquires else self._unfenced[level], lane, held[key])
            for level, key in enumerate(levels) if releasing[index] else ():
                clock = self.release(lane) if ordering.releases else self._as_fenced(level, lane)
                held[key] = np.maximum(held.get(key, self.nothing), clock)
                self._cells[home, cell] = held

    def _as_fenced(self, level: int, lanes: Vector) -> Vector:
        clock = self._joined(self._at_fence[level], lanes)
        clock[lanes] = np.maximum(clock[lanes], self._fence_times[level, lanes])
        return clock

    def _by_clock(self, row: Vector, lanes: Vector) -> Iterator[tuple[Vector, Vector | slice]]:
        names = row[lanes]
        if len(names) and (names == names[0]).all():
            yield self._clocks[names[0]], slice(None)
        else:
            yield from ((self._clocks[name], names == name) for name in np.unique(names))

    def _joined(self, row: Vector, lanes: Vector) -> Vector:
        result = self.nothing.copy()
        for clock, _ in self._by_clock(row, lanes):
            np.maximum(result, clock, out=result)
        return result

    def _add(self, row: Vector, lanes: Vector, clock: Vector) -> None:
        for old, which in list(self._by_clock(row, lanes)):
            if (clock > old).any():
                row[lanes[which]] = self._keep(np.maximum(old, clock))

    def _keep(self, clock: Vector) -> int:
        if len(self._clocks) > 2 * self._kept + 256:
            self._clocks = {name: self._clocks[name] for name in (0, *np.unique(self._table).tolist())}
            self._kept = len(self._clocks)
        self._made += 1
        self._clocks[self._made] = clock
        return self._made
