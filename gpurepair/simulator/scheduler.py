"""Runs one wave: the lanes at the earliest segment go first, so that those that part meet again as soon as they can."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gpurepair.ir import nodes
from gpurepair.ir.flow import Loop
from gpurepair.ir.nodes import Block, Edge
from gpurepair.simulator.barriers import Barriers
from gpurepair.simulator.memory import Memory
from gpurepair.simulator.plan import Segment
from gpurepair.simulator.state import State
from gpurepair.simulator.statements import Action, Executor
from gpurepair.simulator.storage import OutOfRoomError
from gpurepair.simulator.values import Vector

_POLLS_BEFORE_YIELDING = 4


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
        self._polling: list[tuple[int, Vector]] = []
        self._has_meetings = not self._plan.segments[0].leaving
        self.endless = False

    def run(self) -> None:
        self._enter_loop(self._plan.kernel.blocks[0].label)
        self._schedule(0, self._wave.everyone)
        while self._ready or self._wake():
            index = min(self._ready)
            lanes = self._gather(self._ready.pop(index))
            if len(lanes):
                self._run(index, lanes)

    def _wake(self) -> bool:
        woken, self._polling = self._polling or self._barriers.unblock(), []
        for index, lanes in woken:
            self._schedule(index, lanes)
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
        if state.options.loop_unwind is not None and count >= state.options.loop_unwind:
            state.halt(lanes)
        elif count > state.limits.iterations:
            state.findings.interrupt(loop.position, f"the loop has not ended after {count - 1:,} iterations")
            state.fail(lanes)
            self.endless = True
        elif loop in self._plan.polling and count % _POLLS_BEFORE_YIELDING == 0:
            # In strict lock-step, the thread that they wait for would never run.
            self._polling.append((head, lanes))
        else:
            self._schedule(head, lanes)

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
            self._enter_loop(edge.target)
            self._send(plan.start[edge.target], lanes)

    def _enter_loop(self, label: str) -> None:
        if label in self._plan.loop_at:
            self._state.counters[self._plan.loop_at[label]] = 0

    def _send(self, index: int, lanes: Vector) -> None:
        if self._has_meetings and self._plan.segments[index].leaving and not self._wave.leaving[lanes[0]]:
            self._wave.leaving[lanes] = ~self._wave.halted[lanes]
        self._schedule(index, lanes)
