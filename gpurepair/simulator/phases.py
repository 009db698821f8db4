"""Barriers at which arriving and waiting are two steps: mbarriers, named barriers and the cluster's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpurepair.ir import nodes
from gpurepair.ir.nodes import Arrive, Await, Operand, SplitKind, Statement
from gpurepair.results import Occurrence
from gpurepair.simulator.causality import MOST_BARRIERS, Part
from gpurepair.simulator.findings import element_name
from gpurepair.simulator.history import Role
from gpurepair.simulator.memory import WRITE, Memory, Recorder, Request
from gpurepair.simulator.observer import Iterations
from gpurepair.simulator.state import State
from gpurepair.simulator.storage import OutOfRoomError
from gpurepair.simulator.values import Vector

_SIGNAL, _TEST = (Role("atomic", writes, signals=True) for writes in (True, False))
_BYTES = 8


@dataclass(eq=False)
class SplitBarrier:
    kind: SplitKind
    name: str
    number: int
    members: slice
    """The lanes of its block or cluster."""
    count: int | None = None
    """The arrivals that a phase takes. Zero is one for each thread that has not exited, and None is not initialised."""
    phase: int = 0
    arrived: int = 0
    expected_bytes: int = 0
    delivered_bytes: int = 0
    gathered: Vector | None = None
    """The clock of all arrivals so far."""
    completed: Vector | None = None
    """The same, when the last phase was completed."""
    last_arrival: Occurrence | None = None


@dataclass(eq=False)
class Waiter:
    statement: Await
    barrier: SplitBarrier
    lanes: Vector
    phases: Vector
    iterations: Iterations
    resume: int

    def passes(self) -> Vector:
        if self.statement.kind == "mbarrier":
            return np.asarray((self.phases % 2 != self.barrier.phase % 2) & (self.barrier.count is not None))
        return self.phases < self.barrier.phase


class Phases:
    def __init__(self, state: State, memory: Memory) -> None:
        self._state, self._memory, self._wave, self._causality = state, memory, state.wave, state.causality
        self._barriers: dict[tuple[object, int], SplitBarrier] = {}
        self._tickets = {kind: np.zeros(state.wave.size, np.int64) for kind in ("named", "cluster")}
        """The phase of each lane's last arrival."""
        self._present: dict[SplitBarrier, Vector] = {}
        """For a barrier of all threads, which have arrived."""
        self.waiting: list[Waiter] = []

    def initialise(self, statement: nodes.Initialise) -> None:
        counts = self._state.read(statement.count)
        for barrier, which in self.mbarriers(statement, statement.pointer, WRITE):
            barrier.count = int(counts[which[-1]]) or None
            barrier.phase = barrier.arrived = barrier.expected_bytes = barrier.delivered_bytes = 0

    def mbarriers(
        self, statement: Statement, pointer: Operand, role: Role = _SIGNAL, recorder: Recorder | None = None
    ) -> Iterator[tuple[SplitBarrier, Vector]]:
        """Each that the active lanes name, with the indices of those lanes."""
        state = self._state
        request = Request(statement, role, pointer, state.read(pointer), state.lanes, _BYTES, recorder)
        for place in self._memory.places(request):
            self._memory.record(request, place)
            step, array = _BYTES // place.unit, place.storage.array
            cells, indices = place.cells[::step] * place.unit, np.arange(len(state.lanes))[place.which]
            for cell, first in zip(*np.unique(cells, return_index=True), strict=True):
                if (key := (place.storage, int(cell))) not in self._barriers:
                    block = place.lanes[first] // self._wave.stride if place.hosts is None else place.hosts[first]
                    name = f"'{element_name(array, int(place.offsets[first * step]))}'"
                    self._add(key, "mbarrier", name, block, 1)
                yield self._barriers[key], indices[cells == cell]

    def _add(self, key: tuple[object, int], kind: SplitKind, name: str, block: int, blocks: int) -> None:
        if len(self._barriers) >= MOST_BARRIERS:
            raise OutOfRoomError
        members = slice(block * self._wave.stride, (block + blocks) * self._wave.stride)
        self._barriers[key] = SplitBarrier(kind, name, len(self._barriers), members)

    def _named_by(self, statement: Arrive | Await) -> Iterator[tuple[SplitBarrier, Vector]]:
        if statement.kind == "mbarrier":
            yield from self.mbarriers(statement, statement.barrier, _SIGNAL if isinstance(statement, Arrive) else _TEST)
            return
        blocks = self._wave.geometry.cluster_blocks if statement.kind == "cluster" else 1
        groups, numbers = self._state.lanes // (blocks * self._wave.stride), self._state.read(statement.barrier)
        keys = groups << 32 | numbers
        for key in np.unique(keys).tolist():
            if (statement.kind, key) not in self._barriers:
                name = f"barrier {key % (1 << 32)}" if statement.kind == "named" else "the cluster's barrier"
                self._add((statement.kind, key), statement.kind, name, (key >> 32) * blocks, blocks)
            yield self._barriers[statement.kind, key], np.flatnonzero(keys == key)

    def arrive(self, statement: Arrive) -> None:
        state = self._state
        counts, tokens = state.read(statement.count).astype(np.int64), np.zeros(len(state.lanes), np.uint64)
        expected = state.read(statement.bytes) if statement.bytes else np.zeros_like(counts)
        for barrier, which in self._named_by(statement):
            lanes, weights = state.lanes[which], counts[which]
            barrier.last_arrival = Occurrence(
                statement.position, "arrive", self._wave.thread(lanes[0]), state.iterations
            )
            if statement.kind != "mbarrier":
                barrier.count, weights = int(weights[0]), self._weights(lanes)
            while len(lanes):
                # Those beyond the count are left for the next phase.
                room = (barrier.count or 0) - barrier.arrived
                taken = self._taken(barrier, lanes, weights, room)
                tokens[which[:taken]] = barrier.phase
                self._gather(statement, barrier, lanes[:taken])
                barrier.arrived += int(weights[:taken].sum())
                barrier.expected_bytes += int(expected[which[:taken]].sum())
                self._advance(barrier)
                lanes, weights, which = lanes[taken:], weights[taken:], which[taken:]
        if statement.token:
            state.write(statement.token, tokens)

    def _weights(self, lanes: Vector) -> Vector:
        """The hardware counts whole warps. The last of a warp's lanes that have not exited stands for it."""
        wave = self._wave
        alive = wave.exists & ~wave.leaving & ~wave.halted
        alive[lanes] = True
        lasts = wave.warp_size - 1 - alive.reshape(-1, wave.warp_size)[:, ::-1].argmax(axis=1)
        return np.asarray((lanes % wave.warp_size == lasts[lanes // wave.warp_size]) * wave.warp_size)

    @staticmethod
    def _taken(barrier: SplitBarrier, lanes: Vector, weights: Vector, room: int) -> int:
        return min(int(weights.cumsum().searchsorted(room)) + 1, len(lanes)) if room > 0 else len(lanes)

    def _gather(self, statement: Arrive, barrier: SplitBarrier, lanes: Vector) -> None:
        if statement.kind != "mbarrier":
            self._tickets[statement.kind][lanes] = barrier.phase
        if barrier.count == 0:
            self._present.setdefault(barrier, np.zeros(self._wave.size, bool))[lanes] = True
        if causality := self._causality:
            clock = causality.release(lanes, statement.ordering)
            if statement.copies:
                clock[causality.agent(Part.COPIES, lanes)] = causality.time
            barrier.gathered = clock if barrier.gathered is None else np.maximum(barrier.gathered, clock)

    def deliver(self, barrier: SplitBarrier, length: int) -> None:
        barrier.delivered_bytes += length
        self._advance(barrier)

    def _advance(self, barrier: SplitBarrier) -> None:
        wave = self._wave
        if barrier in self._present:
            if (wave.exists & ~wave.leaving & ~self._present[barrier])[barrier.members].any():
                return
            del self._present[barrier]
        elif not barrier.count or (barrier.arrived, barrier.delivered_bytes) != (barrier.count, barrier.expected_bytes):
            return
        barrier.phase += 1
        barrier.arrived = barrier.expected_bytes = barrier.delivered_bytes = 0
        if (causality := self._causality) and barrier.gathered is not None:
            barrier.completed = barrier.gathered.copy()
            if self._state.plan.is_asynchronous:
                barrier.completed[causality.barrier_agent(barrier.number)] = causality.tick()

    def _waiters(self, statement: Await, resume: int) -> Iterator[tuple[Waiter, Vector]]:
        state = self._state
        phases = state.read(statement.phase) if statement.phase else self._tickets[statement.kind][state.lanes]
        for barrier, which in self._named_by(statement):
            yield Waiter(statement, barrier, state.lanes[which], phases[which], state.iterations, resume), which

    def test(self, statement: Await) -> None:
        assert statement.outcome is not None
        outcome = np.zeros(len(self._state.lanes), np.uint8)
        for waiter, which in self._waiters(statement, 0):
            outcome[which] = passes = waiter.passes()
            self._acquire(waiter, waiter.lanes[passes])
        self._state.write(statement.outcome, outcome)

    def wait(self, statement: Await, resume: int) -> list[tuple[int, Vector]]:
        self.waiting += [waiter for waiter, _ in self._waiters(statement, resume)]
        return self.wake(statement)

    def wake(self, only: Await | None = None) -> list[tuple[int, Vector]]:
        """The lanes whose wait is over. One that is not asked misses a phase that comes and goes meanwhile."""
        for barrier in list(self._present):
            self._advance(barrier)
        woken = []
        for waiter in self.waiting:
            if (only is None or only is waiter.statement) and (passes := waiter.passes()).any():
                woken.append((waiter.resume, waiter.lanes[passes]))
                self._acquire(waiter, waiter.lanes[passes])
                waiter.lanes, waiter.phases = waiter.lanes[~passes], waiter.phases[~passes]
        self.waiting = [waiter for waiter in self.waiting if len(waiter.lanes)]
        return woken

    def _acquire(self, waiter: Waiter, lanes: Vector) -> None:
        if (races := self._state.causal_races) and len(lanes) and waiter.barrier.completed is not None:
            races.causality.acquire(lanes, waiter.barrier.completed, waiter.statement.ordering)
            races.has_met_cluster[lanes] |= waiter.statement.kind == "cluster"
