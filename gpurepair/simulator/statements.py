"""What each statement does to the active lanes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gpurepair.ir import nodes
from gpurepair.ir.nodes import Operand, Statement
from gpurepair.ir.operations import LAUNCH, SPECIFICATION
from gpurepair.simulator import arithmetic, atomics, collectives
from gpurepair.simulator.fills import mix, random_values
from gpurepair.simulator.findings import Interruption
from gpurepair.simulator.history import Role
from gpurepair.simulator.memory import READ, WRITE, Memory, Request
from gpurepair.simulator.state import State
from gpurepair.simulator.transfers import Transfers
from gpurepair.simulator.values import UNSIGNED, constant, from_bytes, to_bytes, wrap

Action = Callable[[], None]

_FAILURES = {
    "assert": "assertion fails",
    "precondition": "precondition fails",
    "postcondition": "postcondition fails",
    "invariant": "loop invariant fails",
}


class Executor:
    """Turns the statements of one wave into functions, so that each is looked at once however often it runs."""

    def __init__(self, state: State, memory: Memory) -> None:
        self._state = state
        self._memory = memory
        self._registers = state.registers
        transfers = Transfers(state, memory)
        self._accesses: dict[type, Callable[[Any], None]] = {
            nodes.Load: self._load,
            nodes.Store: self._store,
            nodes.Atomic: self._atomic,
            nodes.Copy: transfers.copy,
            nodes.Fill: transfers.fill,
            nodes.Touch: transfers.touch,
            nodes.Wait: transfers.wait,
        }
        self._others: dict[type, Callable[[Any], None]] = {
            nodes.Commit: transfers.commit,
            nodes.Havoc: self._havoc,
            nodes.Collective: self._collective,
            nodes.Claim: self._claim,
            nodes.Fence: self._fence,
            nodes.Site: lambda _: None,
        }

    def action(self, statement: Statement) -> Action:
        state = self._state
        if isinstance(statement, nodes.Assign):
            return self._assignment(statement)
        if isinstance(statement, nodes.Load) and statement.pointer in state.plan.speculative:
            return lambda: self._registers.update({target: constant(0, target.type) for target in statement.targets})
        handler = self._accesses.get(type(statement)) or self._others[type(statement)]
        races = state.races
        if races is None or not state.options.warp_sync or type(statement) not in self._accesses:
            return lambda: handler(statement)

        def in_lock_step() -> None:
            handler(statement)
            races.converge(state.lanes)

        return in_lock_step

    def _assignment(self, statement: nodes.Assign) -> Action:
        state, registers = self._state, self._registers
        target, op, args = statement.target, statement.op, statement.args
        if op in LAUNCH:
            return lambda: state.write(target, wrap(state.wave.built_in(op, state.lanes), target.type))
        if op in SPECIFICATION:
            return lambda: state.write(target, constant(op == "enabled", target.type))
        function = arithmetic.exact(op, target.type, tuple(arg.type for arg in args))
        if function is None:
            state.findings.guess(statement, f"the function '{op.partition('.')[2]}', which is not modelled")
        compute = function or arithmetic.stand_in(op, target.type)

        def assign() -> None:
            registers[target] = compute(*[registers[arg] for arg in args])

        def assign_partial() -> None:
            if arithmetic.is_undefined(op, registers[args[1]], target.type):
                state.findings.guess(statement, "a division by zero or a shift by too much")
            assign()

        return assign_partial if op in arithmetic.PARTIAL else assign

    def _request(self, statement: Statement, role: Role, pointer: Operand, width: int) -> Request:
        return Request(statement, role, pointer, self._state.read(pointer), self._state.lanes, width)

    def _load(self, statement: nodes.Load) -> None:
        width = sum(target.type.size for target in statement.targets)
        request = self._request(statement, READ, statement.pointer, width)
        request.ghost = statement.ghost
        rows = self._memory.read(request)
        start = 0
        for target in statement.targets:
            self._registers[target] = from_bytes(rows[:, start : start + target.type.size], target.type)
            start += target.type.size

    def _store(self, statement: nodes.Store) -> None:
        parts = [to_bytes(self._state.read(value), value.type) for value in statement.values]
        rows = parts[0] if len(parts) == 1 else np.hstack(parts)
        self._memory.write(self._request(statement, WRITE, statement.pointer, rows.shape[1]), rows)

    def _atomic(self, statement: nodes.Atomic) -> None:
        type_ = statement.target.type
        role = Role("atomic", writes=statement.op != "load", scope=statement.scope)
        request = self._request(statement, role, statement.pointer, type_.size)
        result = constant(0, type_).repeat(len(request.lanes))
        for place in self._memory.places(request):
            self._memory.record(request, place)
            cells = place.storage.view(place.unit)
            start = from_bytes(cells[place.cells].view(np.uint8).reshape(-1, type_.size), type_)
            args = [self._state.read(arg)[place.which] for arg in statement.args]
            firsts = place.cells[:: type_.size // place.unit]
            result[place.which], final = atomics.update(statement.op, type_, firsts, start, args)
            cells[place.cells] = np.ascontiguousarray(to_bytes(final, type_)).view(UNSIGNED[place.unit]).ravel()
        self._registers[statement.target] = result

    def _havoc(self, statement: nodes.Havoc) -> None:
        state, target = self._state, statement.target
        if not statement.unset:
            state.findings.guess(statement, statement.reason)
        if state.launch.fill == "zero":
            state.write(target, constant(0, target.type))
            return
        threads = state.lanes % state.wave.copy_size + state.wave.first
        state.write(target, random_values(mix(threads.view(np.uint64) + state.key_for(target)), target.type))

    def _collective(self, statement: nodes.Collective) -> None:
        self._registers[statement.target] = collectives.exchange(self._state, statement)

    def _fence(self, _: nodes.Fence) -> None:
        if self._state.races:
            self._state.races.fence()

    def _claim(self, statement: nodes.Claim) -> None:
        state, findings = self._state, self._state.findings
        assumed = statement.kind in ("assume", "requires")
        if statement.condition in state.plan.speculative:
            if assumed:
                findings.doubt = f"the assumption at {statement.position}, which speaks of two threads at once"
            return
        if assumed:
            findings.assumptions[id(statement)] = statement
        if statement.kind == "candidate" or self._registers[statement.condition].all():
            return
        lanes = state.lanes[state.read(statement.condition) == 0]
        if assumed:
            broken = Interruption(statement.position, "this launch breaks the kernel's assumption")
            findings.broken_assumption = findings.broken_assumption or broken
            return
        message = _FAILURES[statement.kind] + (f": {statement.message}" if statement.message else "")
        state.report("assertion", message, statement, lanes[0], specification=statement.kind != "assert")
        state.fail(lanes, halt=False)
