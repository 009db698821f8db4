"""Lanes that wait at barriers, shuffles and votes, and the divergence that shows when they cannot meet."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gpurepair.ir.nodes import ALL_SPACES, Barrier, Collective, Scope, Space, Statement
from gpurepair.results import Defect, Occurrence
from gpurepair.simulator.collectives import lane_bits, mask_groups, warp_masks
from gpurepair.simulator.deadlocks import Blocked
from gpurepair.simulator.findings import Finding
from gpurepair.simulator.observer import Iterations
from gpurepair.simulator.state import State
from gpurepair.simulator.values import Vector, spread

_ABSENT_LANE = "a shuffle or vote whose mask names a lane that waits elsewhere"

Released = list[tuple[int, Vector]]
"""Lanes that may go on, with the segment at which they do."""


@dataclass(eq=False)
class _Arrival:
    barrier: Barrier | Collective
    lanes: Vector
    masks: Vector
    """For a warp barrier, the lanes that each one waits for."""
    iterations: Iterations
    resume: int

    @property
    def kind(self) -> str | None:
        """Lanes of a warp meet only in calls of one kind."""
        return self.barrier.op if isinstance(self.barrier, Collective) else None

    @property
    def spaces(self) -> frozenset[Space]:
        """The memory that it orders."""
        return frozenset() if isinstance(self.barrier, Collective) else self.barrier.spaces


def report_divergence(state: State, statement: Statement, iterations: Iterations, present: int, absent: int) -> None:
    occurrences = (
        Occurrence(statement.position, "barrier", state.wave.thread(present), iterations),
        Occurrence(statement.position, "absent", state.wave.thread(absent), iterations),
    )
    message = _ABSENT_LANE if isinstance(statement, Collective) else "barrier divergence"
    finding = Finding(Defect("divergence", message, occurrences), (statement,))
    state.findings.seen.setdefault((id(statement), "divergence"), finding)


class Barriers:
    """A barrier opens as on the GPU: when every lane that it names is at a barrier of its scope, or is leaving.

    Whether that was divergence is judged then. As in CUDA, a warp barrier never minds lanes that have exited, or
    that meet it from another `__syncwarp`. A shuffle or a vote waits in the same way, and orders no memory.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._wave = state.wave
        self._waiting: list[_Arrival] = []

    def arrive(self, barrier: Barrier | Collective, resume: int) -> Released:
        state, lanes = self._state, self._state.lanes
        whole_warp = (1 << self._wave.warp_size) - 1
        masks: Vector = np.array([whole_warp], np.uint64)
        if barrier.mask is not None:
            masks = state.registers[barrier.mask].astype(np.uint64) & whole_warp
        if lanes is self._wave.everyone and (masks == whole_warp).all():
            if state.races and isinstance(barrier, Barrier):
                state.races.barrier(barrier.scope, barrier.spaces, lanes)
            return [(resume, lanes)]
        masks = masks | lane_bits(self._wave, lanes) if isinstance(barrier, Barrier) else spread(masks, len(lanes))
        self._waiting.append(_Arrival(barrier, lanes, masks, state.iterations, resume))
        return self._open(barrier.scope)

    def reopen(self) -> Released:
        """The barriers that waited only for lanes which have left since."""
        return [entry for scope in Scope for entry in self._open(scope)]

    @property
    def blocked(self) -> list[Blocked]:
        return [Blocked(arrival.barrier, arrival.lanes, arrival.iterations) for arrival in self._waiting]

    def force(self) -> Released:
        """Lets every lane go on, to see what would come of it."""
        return [self._release(arrival, np.ones(len(arrival.lanes), bool)) for arrival in list(self._waiting)]

    def unblock(self) -> Released:
        """For when no lane can run. Returns nothing only if none is left."""
        while self._waiting:
            if released := self.reopen():
                return released
            if not self._give_up_on_halted():
                return self._break_deadlock()
        return []

    def _span(self, scope: Scope) -> int:
        return self._wave.copy_size if scope == Scope.GRID else self._wave.stride

    def _open(self, scope: Scope) -> Released:
        arrivals = [arrival for arrival in self._waiting if arrival.barrier.scope == scope]
        if not arrivals:
            return []
        if scope != Scope.WARP:
            return self._open_groups(arrivals, self._span(scope))
        kinds = dict.fromkeys(arrival.kind for arrival in arrivals)
        return [entry for kind in kinds for entry in self._open_warps([a for a in arrivals if a.kind == kind])]

    def _open_groups(self, arrivals: list[_Arrival], span: int) -> Released:
        absent = self._wave.exists.copy()
        for arrival in arrivals:
            absent[arrival.lanes] = False
        complete = ~self._wave.any_in(absent & ~self._wave.leaving, span)
        passing = [(a, ready) for a in arrivals if (ready := complete[a.lanes // span]).any()]
        for index, (arrival, ready) in enumerate(passing):
            lanes = arrival.lanes[ready]
            strangers = [other.lanes for other, _ in passing[index + 1 :] if not self._match(arrival, other)]
            if not self._state.options.allow_early_exit:
                strangers.append(np.flatnonzero(absent))
            for others in strangers:
                if len(others):
                    self._check_apart(arrival, lanes, others, span)
        released = [self._release(arrival, ready) for arrival, ready in passing]
        if (races := self._state.causal_races) and released:
            races.barrier(
                arrivals[0].barrier.scope, passing[0][0].spaces, np.concatenate([lanes for _, lanes in released])
            )
        elif self._state.races:
            for (arrival, _), (_, lanes) in zip(passing, released, strict=True):
                self._state.races.barrier(arrival.barrier.scope, arrival.spaces, lanes)
        return released

    def _match(self, one: _Arrival, other: _Arrival) -> bool:
        same = one.barrier is other.barrier and one.iterations == other.iterations
        return same or self._state.options.match_barriers_by_count

    def _check_apart(self, arrival: _Arrival, lanes: Vector, others: Vector, span: int) -> None:
        shared, ours, theirs = np.intersect1d(lanes // span, others // span, return_indices=True)
        if len(shared):
            report_divergence(self._state, arrival.barrier, arrival.iterations, lanes[ours[0]], others[theirs[0]])

    def _awaited(self, arrivals: list[_Arrival]) -> tuple[Vector, Vector, Vector]:
        """The lanes at warp barriers, their groups, and for each a mask of the lanes that it still waits for."""
        wave = self._wave
        lanes = np.concatenate([arrival.lanes for arrival in arrivals])
        masks = np.concatenate([arrival.masks for arrival in arrivals])
        masks &= warp_masks(wave, np.flatnonzero(wave.exists & ~wave.leaving))[lanes // wave.warp_size]
        groups = np.unique(mask_groups(wave, lanes, masks), return_inverse=True)[1]
        present = np.zeros(len(lanes), np.uint64)
        np.add.at(present, groups, lane_bits(wave, lanes))
        return lanes, groups, masks & ~present[groups]

    def _open_warps(self, arrivals: list[_Arrival]) -> Released:
        lanes, groups, awaited = self._awaited(arrivals)
        ready = awaited == 0
        if self._state.races and ready.any() and arrivals[0].kind is None:
            spaces = ALL_SPACES.intersection(*(arrival.spaces for arrival in arrivals))
            self._state.races.barrier(Scope.WARP, spaces, lanes[ready], groups[ready])
        parts = np.split(ready, np.cumsum([len(arrival.lanes) for arrival in arrivals])[:-1])
        return [self._release(arrival, part) for arrival, part in zip(arrivals, parts, strict=True) if part.any()]

    def _release(self, arrival: _Arrival, ready: Vector) -> tuple[int, Vector]:
        lanes = arrival.lanes
        if ready.all():
            self._waiting.remove(arrival)
            return arrival.resume, lanes
        arrival.lanes, arrival.masks = lanes[~ready], arrival.masks[~ready]
        return arrival.resume, lanes[ready]

    def _give_up_on_halted(self) -> bool:
        """Halt the lanes that may be waiting for one that was halted. Returns whether there were any."""
        found = False
        for arrival in list(self._waiting):
            span = self._span(arrival.barrier.scope)
            hopeless = self._wave.any_in(self._wave.halted, span)[arrival.lanes // span]
            if hopeless.any():
                self._wave.halt(self._release(arrival, hopeless)[1])
                found = True
        return found

    def _break_deadlock(self) -> Released:
        """Lanes wait for each other at barriers of different scopes or masks. Let those of the narrowest go."""
        wave = self._wave
        scope = next(scope for scope in Scope if any(arrival.barrier.scope == scope for arrival in self._waiting))
        arrivals = [arrival for arrival in self._waiting if arrival.barrier.scope == scope]
        first = arrivals[0]
        arrivals = [arrival for arrival in arrivals if arrival.kind == first.kind]
        present = int(first.lanes[0])
        if scope == Scope.WARP:
            awaited = int(self._awaited(arrivals)[2][0])
            absent = present - present % wave.warp_size + (awaited & -awaited).bit_length() - 1
        else:
            others = np.concatenate([arrival.lanes for arrival in self._waiting if arrival not in arrivals])
            absent = others[(others // wave.stride == present // wave.stride).argmax()]
        report_divergence(self._state, first.barrier, first.iterations, present, absent)
        for arrival in arrivals:
            self._state.fail(arrival.lanes, halt=False)
            if self._state.races:
                self._state.races.barrier(scope, arrival.spaces, arrival.lanes)
        return [self._release(arrival, np.ones(len(arrival.lanes), bool)) for arrival in arrivals]
