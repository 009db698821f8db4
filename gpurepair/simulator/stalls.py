"""Lanes that wait for a signal, and what becomes of a wave when no lane can run."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpurepair.ir import nodes
from gpurepair.ir.flow import Loop, blocks_in
from gpurepair.simulator import deadlocks
from gpurepair.simulator.barriers import Barriers, Released
from gpurepair.simulator.deadlocks import Blocked
from gpurepair.simulator.findings import Finding
from gpurepair.simulator.observer import Iterations
from gpurepair.simulator.phases import Phases
from gpurepair.simulator.queues import Queues
from gpurepair.simulator.state import State
from gpurepair.simulator.values import Vector

_SPIN = "deadlock: a loop waits for a write that comes only after a barrier, which waits for the loop"
_SPIN_ADVICE = "make the write before the barrier, or the wait after it"
_UNANSWERED = "deadlock: a loop waits for a change to shared memory, and no thread is left to make it"


class _Poller(NamedTuple):
    loop: Loop
    head: int
    lanes: Vector
    iterations: Iterations

    @property
    def blocked(self) -> Blocked:
        body = (statement for block in blocks_in(self.loop.body) for statement in block.statements)
        poll = next(each for each in body if isinstance(each, nodes.Atomic | nodes.Load | nodes.Await))
        return Blocked(poll, self.lanes, self.iterations)


class _Suspicion(NamedTuple):
    """Polling lanes hold up a barrier. That is a deadlock if letting the others through frees one of them."""

    blocked: list[Blocked]
    pollers: Vector
    seen: dict[object, Finding]
    """What had been found by then. The rest of the run is one that cannot happen."""


class Stalls:
    def __init__(self, state: State, barriers: Barriers, phases: Phases, queues: Queues) -> None:
        self._state, self._barriers, self._phases, self._queues = state, barriers, phases, queues
        self._pollers: list[_Poller] = []
        self._progress = -1
        self._suspicion: _Suspicion | None = None
        self._is_freed = False
        self.endless = False

    def wait(self, statement: nodes.Await | nodes.Wait, resume: int) -> Released:
        if isinstance(statement, nodes.Await):
            return self._phases.wait(statement, resume)
        return self._queues.wait_for_warpgroup(statement, resume)

    def poll(self, loop: Loop, head: int, lanes: Vector) -> None:
        self._pollers.append(_Poller(loop, head, lanes, self._state.iterations))

    def moved(self, lanes: Vector) -> None:
        """The lanes run something other than a polling loop."""
        self._state.progress += 1
        if self._suspicion and self._suspicion.pollers[lanes].any():
            self._is_freed = True
            self._state.halt(self._state.wave.everyone)

    def signalled(self) -> Released:
        return self._phases.wake() + self._queues.wake()

    def resolve(self) -> Released:
        """For when no lane is ready. Returns nothing only if none is left."""
        state = self._state
        if released := self.signalled() or self._barriers.reopen():
            return released
        if self._pollers and self._progress != state.progress:
            self._progress, pollers, self._pollers = state.progress, self._pollers, []
            return [(poller.head, poller.lanes) for poller in pollers]
        if self._pollers and not self._suspicion and (held := self._barriers.blocked) and self._is_whole():
            return self._suspect(held)
        if self._suspicion:
            return self._conclude(self._suspicion)
        self._give_up()
        return self._barriers.unblock()

    def _is_whole(self) -> bool:
        """Whether nothing is missing from the run that could have ended a wait."""
        wave = self._state.wave
        return not wave.any_halted and wave.blocks == np.prod(self._state.launch.grid)

    def _suspect(self, held: list[Blocked]) -> Released:
        polling = np.zeros(self._state.wave.size, bool)
        for poller in self._pollers:
            polling[poller.lanes] = True
        blocked = [*(poller.blocked for poller in self._pollers), *held]
        self._suspicion = _Suspicion(blocked, polling, dict(self._state.findings.seen))
        return self._barriers.force()

    def _conclude(self, suspicion: _Suspicion) -> Released:
        state = self._state
        state.findings.seen = suspicion.seen
        if self._is_freed:
            deadlocks.report(state, _SPIN, suspicion.blocked, _SPIN_ADVICE)
        self._abandon_pollers()
        state.halt(state.wave.everyone)
        return []

    def _give_up(self) -> None:
        state, waiters = self._state, self._phases.waiting
        pollers = [poller.blocked for poller in self._pollers]
        if waiters and not pollers and not state.wave.any_halted:
            deadlocks.report_stuck_phase(state, waiters, self._barriers.blocked)
        elif pollers and not state.wave.any_halted and all(map(self._polls_shared_memory, self._pollers)):
            deadlocks.report(state, _UNANSWERED, [*pollers, *self._barriers.blocked], "some thread must write it")
        self._abandon_pollers()
        for waiter in waiters:
            state.findings.interrupt(waiter.statement.position, "the wait never ends")
        for lanes in [*(each.lanes for each in waiters), *(each.lanes for each in self._queues.held)]:
            state.fail(lanes)
        self._phases.waiting, self._queues.held = [], []

    def _abandon_pollers(self) -> None:
        for poller in self._pollers:
            self._state.findings.interrupt(poller.loop.position, "the loop has not ended, and no thread can end it")
            self._state.fail(poller.lanes)
            self.endless = True
        self._pollers = []

    def _polls_shared_memory(self, poller: _Poller) -> bool:
        """The host, or another kernel, may yet write to any other."""
        plan = self._state.plan
        shared = {array.name for array in plan.kernel.arrays if array.space is nodes.Space.SHARED}
        body = (statement for block in blocks_in(poller.loop.body) for statement in block.statements)
        return all(plan.origins[each.pointer] <= shared for each in body if isinstance(each, nodes.Atomic | nodes.Load))
