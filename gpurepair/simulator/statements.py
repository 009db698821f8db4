"""What each statement does to the active lanes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gpurepair.ir import nodes
from gpurepair.ir.nodes import Operand, Statement
from gpurepair.ir.operations import ELECT, LAUNCH, SPECIFICATION
from gpurepair.simulator import arithmetic, atomics, collectives
from gpurepair.simulator.causality import Part
from gpurepair.simulator.fills import mix, random_values
from gpurepair.simulator.findings import Interruption
from gpurepair.simulator.history import Role
from gpurepair.simulator.layout import PEER_SHIFT
from gpurepair.simulator.memory import READ, WRITE, Memory, Request
from gpurepair.simulator.phases import Phases
from gpurepair.simulator.queues import Queues
from gpurepair.simulator.state import State
from gpurepair.simulator.transfers import Transfers
from gpurepair.simulator.values import UNSIGNED, Vector, constant, from_bytes, to_bytes, wrap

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
        self._transfers = transfers = Transfers(state, memory)
        self.phases = phases = Phases(state, memory)
        self.queues = queues = Queues(state, memory, phases)
        batches = queues if state.is_causal else transfers
        self._accesses: dict[type, Callable[[Any], None]] = {
            nodes.Load: self._load,
            nodes.Store: self._store,
            nodes.Atomic: self._atomic,
            nodes.Copy: self._copy,
            nodes.Fill: transfers.fill,
            nodes.Touch: transfers.touch,
            nodes.Wait: batches.wait,
            nodes.BulkCopy: queues.bulk,
            nodes.MatrixRead: queues.matrix,
            nodes.Initialise: phases.initialise,
            nodes.Arrive: phases.arrive,
            nodes.Await: phases.test,
        }
        self._others: dict[type, Callable[[Any], None]] = {
            nodes.Commit: batches.commit,
            nodes.ProxyFence: self._proxy_fence,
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
        if op == "peer":
            return lambda: state.write(target, _in_peer(state.read(args[0]), state.read(args[1])))
        if op == ELECT:
            return lambda: state.write(target, constant(0, target.type))
        function = arithmetic.exact(op, target.type, tuple(arg.type for arg in args))
        if function is None:
            state.findings.guess(statement, f"the function '{op.rpartition('.')[2]}', which is not modelled")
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

    def _copy(self, statement: nodes.Copy) -> None:
        self._transfers.copy(statement, self.queues.recorder(Part.COPIES) if statement.mode == "async" else None)

    def _atomic(self, statement: nodes.Atomic) -> None:
        type_ = statement.target.type
        role = Role("atomic", writes=statement.op != "load", scope=statement.scope)
        request = self._request(statement, role, statement.pointer, type_.size)
        result = constant(0, type_).repeat(len(request.lanes))
        for place in self._memory.places(request):
            self._memory.record(request, place)
            if statement.ordering is not nodes.Ordering.RELAXED and self._state.races:
                self._state.races.fence()
            cells = place.storage.view(place.unit)
            start = from_bytes(cells[place.cells].view(np.uint8).reshape(-1, type_.size), type_)
            args = [self._state.read(arg)[place.which] for arg in statement.args]
            firsts = place.cells[:: type_.size // place.unit]
            result[place.which], final = atomics.update(statement.op, type_, firsts, start, args)
            cells[place.cells] = np.ascontiguousarray(to_bytes(final, type_)).view(UNSIGNED[place.unit]).ravel()
            self._state.progress += bool((final != start).any())
            if (causality := self._state.causality) and self._state.plan.has_flags:
                scope, ordering = statement.scope, statement.ordering
                causality.atomic(place.storage, firsts * place.unit, place.lanes, scope, ordering, role.writes)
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

    def _fence(self, statement: nodes.Fence) -> None:
        if causality := self._state.causality:
            causality.fence(self._state.lanes, statement.scope, statement.ordering)
        elif self._state.races:
            self._state.races.fence()

    def _proxy_fence(self, _: nodes.ProxyFence) -> None:
        if causality := self._state.causality:
            causality.proxy_fence(self._state.lanes)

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


def _in_peer(addresses: Vector, ranks: Vector) -> Vector:
    tags = np.minimum(ranks, nodes.LARGEST_CLUSTER).astype(np.uint64) + np.uint64(1)
    return np.asarray(addresses % (1 << PEER_SHIFT) | tags << PEER_SHIFT)
