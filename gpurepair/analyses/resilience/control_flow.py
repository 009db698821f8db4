"""What a wrong condition does.

A thread that goes the wrong way misses the writes of one side, makes those of the other, and brings the other side's
values to where they meet. If the cause is a wrong operand of the comparison, the other side uses that operand too.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from gpurepair.analyses.resilience import effects
from gpurepair.analyses.resilience.effects import Effect, Span
from gpurepair.analyses.resilience.ledger import Choice, Ledger, moved, relocated
from gpurepair.analyses.resilience.masking import COMPARISONS, Operation
from gpurepair.analyses.resilience.memory_flow import MemoryFlow
from gpurepair.analyses.resilience.profile import Branched, Entered, Executed, Jumped
from gpurepair.ir.nodes import Assign, Operand
from gpurepair.simulator.values import Vector


@dataclass(frozen=True)
class _Entry:
    """The next time that lanes enter a block."""

    event: Entered
    time: int
    effects: list[Effect | None]
    digests: Vector


@dataclass
class _OtherSide:
    """What the operands of a comparison would do after its other answer."""

    choices: list[Choice] = field(default_factory=list)
    """An operand that equals one of these is taken to be it, as in `if (a[i] > best) best = a[i]`."""
    uses: list[tuple[Operand, Vector, Effect]] = field(default_factory=list)
    branch: Branched | None = None


class ControlFlow:
    """Each method takes one event, going back in time."""

    def __init__(self, ledger: Ledger, memory: MemoryFlow, lanes: int) -> None:
        self._ledger, self._memory = ledger, memory
        self._entries: dict[str | None, _Entry] = {}
        self._other_sides: dict[Operand, _OtherSide] = defaultdict(_OtherSide)
        self.digests = np.zeros(lanes, np.uint64)
        """For each lane, a sum over the writes that it has yet to make."""

    def entered(self, event: Entered, time: int) -> None:
        taken = [self._ledger.take(param, event.lanes) for param in event.block.params]
        self._entries[event.block.label] = _Entry(event, time, taken, self.digests[event.lanes])

    def jumped(self, event: Jumped, time: int) -> None:
        entry = self._entries[event.edge.target]
        for arg, effect in zip(event.edge.args, entry.effects, strict=True):
            if effect is not None and arg in self._ledger.defined:
                self._ledger.add(arg, event.lanes, moved(effect, entry.event.lanes, event.lanes).at(time))

    def branched(self, event: Branched, time: int) -> None:
        condition, entry = event.branch.condition, self._entries.get(event.join)
        other = self._other_sides[condition]
        other.branch = event
        end = entry.time if entry else np.inf
        flags = np.concatenate([self._by_writes(event, entry, other), np.ones((1, len(event.lanes)), bool)])
        self._ledger.add(condition, event.lanes, Effect(_rows(flags), (Span(False, time, time), Span(True, time, end))))
        ends = self._by_values(event, entry, other, time) if entry else []
        if ends or event.detour.chain_pointers:
            other.uses += _through_chain(event, ends, time)

    def selected(self, event: Executed, statement: Assign, result: Effect, time: int) -> None:
        condition, (test, first, second) = statement.args[0], (event.values[arg] for arg in statement.args)
        choice = Choice(event.lanes, np.where(test, second, first), statement.target.type, result)
        self._other_sides[condition].choices.append(choice)
        steers = _rows(np.array([[False], [True]]).repeat(len(test), axis=1))
        self._ledger.add(condition, event.lanes, Effect(steers, (Span(True, time - 0.5, time + 0.5),)))

    def decided(self, event: Executed, statement: Assign, operation: Operation, time: int) -> None:
        """For any operation. If it is a comparison, its operands get the effects that they have on the other side."""
        other, lanes = self._other_sides.pop(statement.target, None), event.lanes
        if other is None or statement.op not in COMPARISONS:
            return
        for index, arg in enumerate(statement.args):
            if arg not in self._ledger.defined:
                continue
            uses = [(its_lanes, use, np.ones(len(lanes), bool)) for name, its_lanes, use in other.uses if name == arg]
            for choice in (choice for choice in other.choices if choice.type == arg.type):
                if (same := relocated(choice.values, choice.lanes, lanes) == event.values[arg]).any():
                    uses.append((choice.lanes, choice.effect, same))
            for its_lanes, use, where in uses:
                rows, spans = moved(use, its_lanes, lanes)
                # Dated before the branch, whose guard keeps the thread from this side and not from the other.
                self._ledger.add(arg, lanes, Effect(operation.if_turned(rows, index, where), spans).at(time - 1))
            if other.branch and other.branch.margins is not None:
                margin = relocated(other.branch.margins, other.branch.lanes, lanes, np.inf)
                rows = operation.to_compared(np.array([np.zeros(len(lanes), bool), margin < np.inf]), index, margin)
                self._ledger.add(arg, lanes, Effect(rows, (Span(False, time, time),)))

    def _by_writes(self, event: Branched, entry: _Entry | None, other: _OtherSide) -> Vector:
        """For each lane, whether the writes missed and made would harm the output, and whether it would crash."""
        lanes, detour, memory = event.lanes, event.detour, self._memory
        end = entry.time if entry else np.inf
        outcomes: Vector = memory.needed[:, lanes] < end
        if memory.next_store and memory.next_store[0] < end:
            other.choices.append(memory.next_store[1])
        for overwrite in detour.overwrites:
            rows = memory.overwritten(overwrite)
            hits = effects.follow(rows, overwrite.old, overwrite.new, overwrite.type)
            outcomes[:, lanes.searchsorted(overwrite.lanes)] |= hits
            other.choices.append(Choice(overwrite.lanes, overwrite.new, overwrite.type, Effect(rows[:1])))
        digests = self.digests[lanes] - (relocated(entry.digests, entry.event.lanes, lanes) if entry else 0)
        outcomes &= (digests != detour.digest) | (digests == 0)
        outcomes |= np.array([detour.unknown, detour.crashes])
        return outcomes

    def _by_values(self, event: Branched, entry: _Entry, other: _OtherSide, time: int) -> list[tuple[Operand, Effect]]:
        """Returns the effects of the values that the other side computes from the comparison's operands."""
        lanes, detour, ends = event.lanes, event.detour, []
        for index, wrong in enumerate(detour.passed):
            if (effect := entry.effects[index]) is None:
                continue
            type_, here = entry.event.block.params[index].type, moved(effect, entry.event.lanes, lanes)
            right = relocated(entry.event.params[index], entry.event.lanes, lanes)
            hits = effects.follow(here.rows, right, wrong, type_) & detour.arrives
            self._ledger.add(event.branch.condition, lanes, Effect(_rows(hits), here.spans).at(time))
            if index in detour.chain_ends:
                ends.append((detour.chain_ends[index], here))
            else:
                other.choices.append(Choice(lanes, wrong, type_, here))
        return ends


def _through_chain(
    event: Branched, ends: list[tuple[Operand, Effect]], time: int
) -> list[tuple[Operand, Vector, Effect]]:
    """The effects, on the other side, of what the chain starts from."""
    uses = defaultdict(list)
    for operand, effect in ends:
        uses[operand].append(effect)
    for pointer, room in event.detour.chain_pointers:
        crashes = effects.at_least(room + 1)
        uses[pointer].append(Effect(np.array([np.zeros_like(crashes), crashes]), (Span(False, time, time),)))
    for statement, (*args, result) in reversed(event.detour.chain):
        if statement.target in uses:
            rows, spans = effects.combine(uses.pop(statement.target))
            operation = Operation.of(statement, args, result)
            for index, arg in enumerate(statement.args):
                if arg in event.detour.chained:
                    uses[arg].append(Effect(operation.to_operand(rows, index), spans))
    return [(operand, event.lanes, effects.combine(found)) for operand, found in uses.items()]


def _rows(flags: Vector) -> Vector:
    """For a condition whose other answer leads to the flagged outcomes."""
    return np.asarray(effects.from_flags(flags) & 1)
