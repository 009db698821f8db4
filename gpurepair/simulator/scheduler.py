"""Runs one wave: the lanes at the earliest segment go first, so that those that part meet again as soon as they can.

Where threads signal each other, what happens can depend on who runs ahead. There a seed other than 0 gives another
schedule: with 1 the lanes at the latest segment go first, and with any other the warps take turns at random.
"""

from __future__ import annotations

from collections.abc import Callable
from random import Random

import numpy as np

from gpurepair.ir import nodes
from gpurepair.ir.flow import Loop
from gpurepair.ir.nodes import Block, Edge
from gpurepair.simulator.barriers import Barriers, Released
from gpurepair.simulator.memory import Memory
from gpurepair.simulator.plan import Segment
from gpurepair.simulator.stalls import Stalls
from gpurepair.simulator.state import State
from gpurepair.simulator.statements import Action, Executor
from gpurepair.simulator.storage import OutOfRoomError
from gpurepair.simulator.values import Vector

_POLLS_BEFORE_YIELDING, _RETRIES_BEFORE_YIELDING = 4, 16


class StoppedError(Exception):
    """The run cannot go on. The reason is among the findings' interruptions."""


class Scheduler:
    def __init__(self, state: State, memory: Memory, spend: Callable[[int], None]) -> None:
        """`spend` is told of the steps taken, and raises to end the run."""
        self._state, self._plan, self._wave = state, state.plan, state.wave
        self._spend = spend
        self._executor = Executor(state, memory)
        self._barriers = Barriers(state)
        self._actions: dict[Segment, list[Action]] = {}
        self._ready: dict[int, list[Vector]] = {}
        self._stalls = Stalls(state, self._barriers, self._executor.phases, self._executor.queues)
        self._has_meetings = not self._plan.segments[0].leaving
        self._seed = state.launch.seed if state.is_causal and not self._plan.acts_as_a_block else 0
        self._random = Random(self._seed)
        self._trips: dict[Loop, Vector] = {}
        """Each lane's iterations, where waits can leave lanes in different ones."""
        if state.is_causal or self._plan.polling or (self._plan.retrying and not state.options.warp_sync):
            self._trips = {loop: np.zeros(self._wave.size, np.int64) for loop in self._plan.loop_end}
        self.endless = False

    def run(self) -> None:
        self._enter_loop(self._plan.kernel.blocks[0].label, self._wave.everyone)
        self._schedule(0, self._wave.everyone)
        while self._ready or self._wake(self._stalls.resolve()):
            index = self._choose()
            lanes = self._gather(self._ready.pop(index))
            if len(lanes):
                self._run(index, self._first_of(index, lanes))
        self.endless |= self._stalls.endless
        if self._state.races:
            self._state.races.end()

    def _choose(self) -> int:
        if self._seed < 2:
            return (max if self._seed else min)(self._ready)
        if self._random.random() < 1 / 4:
            self._wake(self._stalls.signalled())
        return self._random.choice(sorted(self._ready))

    def _first_of(self, index: int, lanes: Vector) -> Vector:
        """Those that run now. They are in one iteration, and the others stay ready."""
        if not self._trips and not self._seed:
            return lanes
        chosen, pivot = np.ones(len(lanes), bool), lanes[0]
        if self._seed > 1 and self._plan.segments[index].starts_block and self._random.random() < 1 / 8:
            pivot = self._random.choice(lanes)
            chosen = lanes // self._wave.warp_size == pivot // self._wave.warp_size
        for loop in self._plan.segments[index].loops:
            self._state.counters[loop] = int(self._trips[loop][pivot])
            chosen &= self._trips[loop][lanes] == self._trips[loop][pivot]
        if chosen.all():
            return lanes
        self._schedule(index, lanes[~chosen])
        return lanes[chosen]

    def _wake(self, woken: Released) -> bool:
        for index, lanes in woken:
            self._send(index, lanes)
        return bool(woken)

    def _schedule(self, index: int, lanes: Vector) -> None:
        self._ready.setdefault(index, []).append(lanes)

    def _gather(self, parts: list[Vector]) -> Vector:
        wave = self._wave
        lanes = parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts), kind="stable")
        if wave.any_halted and (halted := wave.halted[lanes]).any():
            lanes = lanes[~halted]
        return wave.everyone if len(lanes) == len(wave.everyone) else lanes

    def _run(self, index: int, lanes: Vector) -> None:
        state, segment = self._state, self._plan.segments[index]
        state.loops = segment.loops
        self._spend((len(segment.statements) + 1) * (1 + len(lanes) // 512))
        state.registers.activate(lanes)
        if not (segment.loops and segment.loops[-1] in self._plan.polling):
            self._stalls.moved(lanes)
        if segment.block is None:
            self._repeat(segment.loops[-1], lanes)
            return
        if state.races:
            state.races.converge(lanes)
        if segment.starts_block:
            for observer in state.observers:
                observer.entered(state, segment.block)
        if not self._execute(segment):
            return
        if segment.wait:
            self._wake(self._stalls.wait(segment.wait, index + 1))
            return
        if (meeting := segment.barrier or segment.collective) is None:
            self._leave(segment.block)
            return
        for observer in state.observers if segment.barrier else ():
            observer.executed(state, meeting)
        for resume, released in self._barriers.arrive(meeting, index + 1):
            self._send(resume, released)

    def _execute(self, segment: Segment) -> bool:
        """Returns whether any lane is left."""
        state, registers = self._state, self._state.registers
        if segment not in self._actions:
            self._actions[segment] = [self._executor.action(statement) for statement in segment.statements]
        for statement, action in zip(segment.statements, self._actions[segment], strict=True):
            self._spend(0)  # The time limit must also hold within a long segment.
            try:
                action()
            except OutOfRoomError:
                state.findings.interrupt(statement.position, "the run touches more memory than the simulator allows")
                raise StoppedError from None
            for observer in state.observers:
                observer.executed(state, statement)
            if state.newly_halted and not self._drop_halted():
                return False
        registers.retain(segment.lasting)
        for variable in segment.temporary:
            del registers[variable]
        return True

    def _drop_halted(self) -> bool:
        state = self._state
        state.newly_halted = False
        if (halted := self._wave.halted[state.lanes]).any():
            state.registers.narrow(~halted)
        return len(state.lanes) > 0

    def _repeat(self, loop: Loop, lanes: Vector) -> None:
        state, head = self._state, self._plan.start[loop.head.label]
        count = state.counters[loop] = state.counters[loop] + 1
        if self._trips:
            self._trips[loop][lanes] = count
        if state.options.loop_unwind is not None and count >= state.options.loop_unwind:
            state.halt(lanes)
        elif count > state.limits.iterations:
            state.findings.interrupt(loop.position, f"the loop has not ended after {count - 1:,} iterations")
            state.fail(lanes)
            self.endless = True
        elif self._should_yield(loop, count):
            self._stalls.poll(loop, head, lanes)
        else:
            self._schedule(head, lanes)

    def _should_yield(self, loop: Loop, count: int) -> bool:
        """In strict lock-step, the thread that a loop waits for would never run."""
        if loop in self._plan.polling:
            return count % _POLLS_BEFORE_YIELDING == 0
        return bool(self._trips) and loop in self._plan.retrying and count % _RETRIES_BEFORE_YIELDING == 0

    def _leave(self, block: Block) -> None:
        state, end, lanes = self._state, block.terminator, self._state.lanes
        if isinstance(end, nodes.Jump):
            self._follow(block, end.edge, lanes)
        elif isinstance(end, nodes.Branch):
            taken = state.registers[end.condition].view(bool)
            for observer in state.observers:
                observer.branched(state, end, state.read(end.condition).view(bool))
            count = np.count_nonzero(taken)
            if count in (0, len(taken)):
                self._follow(block, end.then if count else end.otherwise, lanes)
            else:
                self._follow(block, end.otherwise, lanes[~taken])
                self._follow(block, end.then, lanes[taken])
        elif end.trap:
            state.findings.interrupt(end.position, "a thread traps")
            state.fail(lanes)
        else:
            self._wave.leaving[lanes] = True

    def _follow(self, source: Block, edge: Edge, lanes: Vector) -> None:
        registers, plan = self._state.registers, self._plan
        for observer in self._state.observers:
            observer.jumped(self._state, edge, lanes)
        if edge.args:
            registers.activate(lanes)
            params = plan.params[edge.target]
            registers.update(zip(params, [registers[arg] for arg in edge.args], strict=True))
            registers.retain(params)
        loop = plan.loop_at.get(edge.target)
        if loop is not None and source.label in loop.labels:
            self._send(plan.loop_end[loop], lanes)
        else:
            self._enter_loop(edge.target, lanes)
            self._send(plan.start[edge.target], lanes)

    def _enter_loop(self, label: str, lanes: Vector) -> None:
        if loop := self._plan.loop_at.get(label):
            self._state.counters[loop] = 0
            if self._trips:
                self._trips[loop][lanes] = 0

    def _send(self, index: int, lanes: Vector) -> None:
        if self._has_meetings and self._plan.segments[index].leaving and not self._wave.leaving[lanes[0]]:
            self._wave.leaving[lanes] = ~self._wave.halted[lanes]
        self._schedule(index, lanes)
