"""Goes back through a profile from the outputs, and finds what each bit of each result would lead to if it flipped."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from gpurepair.analyses.resilience import effects
from gpurepair.analyses.resilience.census import Census
from gpurepair.analyses.resilience.control_flow import ControlFlow
from gpurepair.analyses.resilience.detours import store_digest
from gpurepair.analyses.resilience.effects import Effect, Span
from gpurepair.analyses.resilience.ledger import Ledger
from gpurepair.analyses.resilience.masking import Operation
from gpurepair.analyses.resilience.memory_flow import MemoryFlow
from gpurepair.analyses.resilience.profile import Entered, Executed, Jumped, Profile
from gpurepair.analyses.resilience.shadow import Shadow
from gpurepair.deadline import Deadline
from gpurepair.ir import nodes
from gpurepair.ir.nodes import Kernel, Scope, Var
from gpurepair.ir.operands import targets_of
from gpurepair.simulator import dataflow
from gpurepair.simulator.collectives import shuffle_sources
from gpurepair.simulator.values import Vector


class Propagation:
    def __init__(self, kernel: Kernel, profile: Profile, shadows: dict[str, Shadow], census: Census) -> None:
        self._profile, self._wave = profile, profile.wave
        defined = {target for statement in dataflow.statements(kernel) for target in targets_of(statement)}
        defined.update(param for block in kernel.blocks for param in block.params)
        self._ledger = Ledger(defined, self._wave.everyone)
        self._memory = MemoryFlow(self._ledger, shadows, census.sizes, self._wave.size)
        self._control = ControlFlow(self._ledger, self._memory, self._wave.size)
        self._bits = {site.target: site.bits for site in census.sites}
        self.tallies: dict[Var, Vector] = defaultdict(lambda: np.zeros(3))
        """By result, its bits that would corrupt the output, those that would crash, and all, over its executions."""

    def run(self, deadline: Deadline) -> None:
        events = self._profile.events
        with np.errstate(all="ignore"):
            while events:
                deadline.check()
                event, time = events.pop(), len(events)
                if isinstance(event, Executed):
                    self._executed(event, time)
                elif isinstance(event, Entered):
                    self._control.entered(event, time)
                elif isinstance(event, Jumped):
                    self._control.jumped(event, time)
                else:
                    self._control.branched(event, time)

    def _executed(self, event: Executed, time: int) -> None:
        statement = event.statement
        results = [self._count(event, target) for target in targets_of(statement)]
        if isinstance(statement, nodes.Assign):
            if results[0] is not None:
                self._assigned(event, statement, results[0], time)
        elif isinstance(statement, nodes.Load):
            self._memory.load(event, statement, results, time)
        elif isinstance(statement, nodes.Store):
            self._memory.store(event, statement, time)
            values = [event.values[value] for value in statement.values]
            self._control.digests[event.lanes] += store_digest(event.values[statement.pointer], values)
        elif isinstance(statement, nodes.Atomic):
            self._memory.atomic(event, statement, results[0], time)
            self._control.digests[event.lanes] += np.uint64(time)
        elif isinstance(statement, nodes.Copy | nodes.Fill | nodes.Touch):
            self._memory.transfer(event, time)
            self._control.digests[event.lanes] += np.uint64(time)
        elif isinstance(statement, nodes.Collective) and results[0] is not None and statement.args:
            self._exchanged(event, statement, results[0].at(time))
        elif isinstance(statement, nodes.Claim) and statement.kind == "assert":
            rows = np.ones((2, 2, len(event.lanes)), np.uint64)
            self._ledger.add(statement.condition, event.lanes, Effect(rows, (Span(False, time, time),)))

    def _count(self, event: Executed, target: Var) -> Effect | None:
        effect, tally = self._ledger.take(target, event.lanes), self.tallies[target]
        bits = self._bits.get(target, 0)
        tally[2] += len(event.lanes) * bits
        if effect is not None and bits:
            rows = np.array([effect.rows[0], effect.crash()]) if effect.spans else effect.rows
            masks = effects.flipped(rows, event.values[target], target.type) & np.uint64((1 << bits) - 1)
            if effect.spans:
                masks[0] &= ~masks[1]
            tally[: len(masks)] += np.bitwise_count(masks).sum(axis=1)
        return effect

    def _assigned(self, event: Executed, statement: nodes.Assign, result: Effect, time: int) -> None:
        values = [event.values[arg] for arg in statement.args]
        operation = Operation.of(statement, values, event.values[statement.target])
        if statement.op == "select":
            result = result.at(time)
            self._control.selected(event, statement, result, time)
        for index, arg in enumerate(statement.args):
            if arg in self._ledger.defined:
                self._ledger.add(arg, event.lanes, Effect(operation.to_operand(result.rows, index), result.spans))
        self._control.decided(event, statement, operation, time)

    def _exchanged(self, event: Executed, statement: nodes.Collective, result: Effect) -> None:
        """A value matters to all who receive it. A reduction other than a sum is taken to pass every error on."""
        lanes, wave, (value, *others) = event.lanes, self._wave, statement.args
        rows = result.rows
        if statement.op.startswith("shuffle."):
            operand, width = (event.values[arg] for arg in others)
            sources = shuffle_sources(statement.op, lanes, operand, width, wave.warp_size)
            places = np.minimum(lanes.searchsorted(sources), len(lanes) - 1)
            givers, own = np.where(lanes[places] == sources, places, np.arange(len(lanes))), np.arange(len(lanes))
            choice = effects.from_flags(effects.reached(rows)) & np.uint64(wave.warp_size - 1)
            self._ledger.add(others[0], lanes, Effect(choice, result.spans))
        else:
            span = {Scope.WARP: wave.warp_size, Scope.BLOCK: wave.stride, Scope.GRID: wave.size}[statement.scope]
            givers = own = np.unique(lanes // span, return_inverse=True)[1]
        gathered = np.full_like(rows, effects.nothing(rows.dtype))
        effects.either(rows.dtype).at(gathered.T, givers, rows.T)
        rows = gathered[:, :, own]
        if statement.op == "ballot":
            rows = rows >> (lanes % wave.warp_size).view(np.uint64) & 1
        elif value.type != statement.target.type:
            rows = effects.from_masks(effects.from_flags(effects.reached(rows)), event.values[value], value.type)
        self._ledger.add(value, lanes, Effect(rows, result.spans))
