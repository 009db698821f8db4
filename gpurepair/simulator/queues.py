"""Asynchronous operations that vector clocks follow: bulk copies, the operands of `wgmma`, and the waits for batches.

As in `transfers.py`, the bytes move at once, and the access lasts for the race check until its end is observed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gpurepair.ir import nodes
from gpurepair.ir.nodes import WARPGROUP, Operand, Queue
from gpurepair.simulator.causality import Part
from gpurepair.simulator.fills import mix
from gpurepair.simulator.history import Role
from gpurepair.simulator.memory import READ, WRITE, Memory, Recorder, Request
from gpurepair.simulator.phases import Phases
from gpurepair.simulator.state import State
from gpurepair.simulator.transfers import Pieces
from gpurepair.simulator.values import Vector

_DEEPEST_QUEUE = 128
_CHUNK = 16
_REDUCE = Role("atomic", writes=True)
_SWIZZLES = (0, 128, 64, 32)
_READERS = (0, 96)
"""Two lanes of different warps read a matrix for their warpgroup."""


class _Held(NamedTuple):
    wait: nodes.Wait
    lanes: Vector
    resume: int


class Queues:
    def __init__(self, state: State, memory: Memory, phases: Phases) -> None:
        self._state, self._memory, self._phases, self._causality = state, memory, phases, state.causality
        size, stride = state.wave.size, state.wave.stride
        self._lanes = np.arange(size)
        self._leaders = self._lanes - self._lanes % stride % WARPGROUP
        self._committed: dict[Queue, Vector] = defaultdict(lambda: np.zeros(size, np.int64))
        self._times: dict[Queue, Vector] = defaultdict(lambda: np.zeros((_DEEPEST_QUEUE, size), np.int32))
        self.held: list[_Held] = []
        """Lanes that wait for a matrix product, which the rest of their warpgroup has yet to issue."""

    def recorder(self, part: Part, agents: Vector | None = None) -> Recorder | None:
        if (races := self._state.causal_races) is None:
            return None
        owners = self._leaders if part is Part.MATRIX else self._lanes
        return partial(races.access, agents=races.causality.agent(part, owners) if agents is None else agents)

    def commit(self, statement: nodes.Commit) -> None:
        lanes, committed = self._state.lanes, self._committed[statement.queue]
        if self._causality:
            self._times[statement.queue][committed[lanes] % _DEEPEST_QUEUE, lanes] = self._causality.tick()
        committed[lanes] += 1

    def wait(self, statement: nodes.Wait) -> None:
        lanes = self._state.lanes
        batches = self._committed[statement.queue][lanes] - min(statement.pending, _DEEPEST_QUEUE - 1) - 1
        times = self._times[statement.queue][batches % _DEEPEST_QUEUE, lanes] * (batches >= 0)
        parts = (Part.COPIES,) if statement.queue == "copy" else (Part.BULK_READS, Part.BULK_WRITES)
        if self._causality and self._state.plan.is_asynchronous:
            for part in parts[: 2 - statement.reads_only]:
                self._causality.finish(part, lanes, times)

    def wait_for_warpgroup(self, statement: nodes.Wait, resume: int) -> list[tuple[int, Vector]]:
        lanes = self._state.lanes
        self.held += [
            _Held(statement, lanes[self._leaders[lanes] == first], resume) for first in np.unique(self._leaders[lanes])
        ]
        return self.wake()

    def wake(self) -> list[tuple[int, Vector]]:
        wave, committed, woken = self._state.wave, self._committed["matrix"], []
        for held in list(self.held):
            first, batch = self._leaders[held.lanes[0]], committed[held.lanes].min() - held.wait.pending - 1
            group = np.flatnonzero((self._leaders == first) & wave.exists)
            if (committed[group] > batch).all():
                self.held = [other for other in self.held if other is not held]
                woken.append((held.resume, held.lanes))
                if batch >= 0 and (causality := self._causality) and self._state.plan.is_asynchronous:
                    time = self._times["matrix"][batch % _DEEPEST_QUEUE, group].max()
                    causality.acquire(held.lanes, causality.ended(causality.agent(Part.MATRIX, first), time))
        return woken

    def bulk(self, statement: nodes.BulkCopy) -> None:
        state, memory = self._state, self._memory
        lengths = state.read(statement.length).astype(np.uint64)
        # All of a copy that ends at an mbarrier, its signal too, is the barrier's doing. Which that is shows next.
        agents = np.arange(state.wave.size) if statement.barrier else None
        reading, writing = (self.recorder(part, agents) for part in (Part.BULK_READS, Part.BULK_WRITES))
        ends = list(self._phases.mbarriers(statement, statement.barrier, recorder=writing)) if statement.barrier else []
        for barrier, which in ends:
            if self._causality and agents is not None:
                agents[state.lanes[which]] = self._causality.barrier_agent(barrier.number)
        pieces, role = Pieces(state, statement, lengths), _REDUCE if statement.reduces else WRITE
        if statement.reduces:
            state.findings.guess(statement, "the result of a bulk reduction")
        if not len(pieces.owners):
            return
        if statement.coordinates and statement.barrier:
            box = self._box(statement, READ, statement.source, reading)
            memory.read(box)
            seeds = box.addresses[pieces.owners] + np.arange(len(pieces.owners), dtype=np.uint64)
            rows = (mix(seeds).astype(np.uint8) & 0x3F)[:, None].repeat(pieces.width, axis=1)
        else:
            rows = memory.read(pieces.request(statement, READ, statement.source, reading))
        if statement.coordinates and not statement.barrier:
            box = self._box(statement, role, statement.destination, writing)
            memory.write(box, np.zeros((len(state.lanes), 1), np.uint8), comparable=False)
        else:
            memory.write(pieces.request(statement, role, statement.destination, writing), rows, comparable=False)
        for barrier, which in ends:
            for length in lengths[which].tolist():
                self._phases.deliver(barrier, length)

    def _box(self, statement: nodes.BulkCopy, role: Role, tensor: Operand, recorder: Recorder | None) -> Request:
        """One byte stands for the box at each set of coordinates."""
        state = self._state
        digest = np.zeros(len(state.lanes), np.uint64)
        for coordinate in statement.coordinates:
            digest = mix(digest + state.read(coordinate) + np.uint64(1))
        return Request(statement, role, tensor, state.read(tensor) + (digest >> 24), state.lanes, 1, recorder)

    def matrix(self, statement: nodes.MatrixRead) -> None:
        state = self._state
        chosen = np.isin(state.lanes % state.wave.stride % WARPGROUP, _READERS)
        if not chosen.any():
            return
        chunks = [list(_chunks(each, statement)) for each in state.read(statement.descriptor)[chosen].tolist()]
        offsets = np.concatenate([part for parts in chunks for part in parts]).astype(np.uint64)
        lanes = state.lanes[chosen].repeat(len(offsets) // len(chunks))
        addresses = state.read(statement.base)[0] + offsets
        self._memory.read(
            Request(statement, READ, statement.base, addresses, lanes, _CHUNK, self.recorder(Part.MATRIX))
        )


def _chunks(descriptor: int, statement: nodes.MatrixRead) -> Iterator[Vector]:
    """The offsets of a matrix's pieces of 16 bytes, by PTX's canonical layouts."""
    start, leading, stride = ((descriptor >> shift & 0x3FFF) * _CHUNK for shift in (0, 16, 32))
    swizzle, rows = _SWIZZLES[descriptor >> 62], np.arange(statement.rows)
    width = swizzle or _CHUNK
    for half in range(2):
        if not statement.transposed:
            places = start + rows // 8 * stride + rows % 8 * width + half * (_CHUNK if swizzle else leading)
        else:
            across, along = (leading, stride) if swizzle else (stride, leading)
            column, repeat = rows // 8 % (width // _CHUNK), rows // 8 // (width // _CHUNK)
            places = start + repeat * across + column * _CHUNK + rows % 8 * width + half * along
        yield places ^ (places >> 7) % (width // _CHUNK) << 4
