"""What the side of a branch that a thread did not take would have done, up to where the two sides meet."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from gpurepair.analyses.resilience.census import margin_of
from gpurepair.ir import nodes
from gpurepair.ir.nodes import Block, Edge, Operand, Statement
from gpurepair.ir.operands import targets_of
from gpurepair.ir.operations import LAUNCH
from gpurepair.simulator import MemoryView, Step, atomics, dataflow
from gpurepair.simulator.arithmetic import exact
from gpurepair.simulator.fills import mix
from gpurepair.simulator.plan import Plan
from gpurepair.simulator.values import Vector, container, wrap

_MOST_STATEMENTS = 400
_MOST_ITERATIONS = 8


@dataclass(frozen=True)
class Overwrite:
    array: str
    lanes: Vector
    offsets: Vector
    old: Vector
    new: Vector
    type: nodes.Type


@dataclass
class Detour:
    """Vectors have an entry for each lane at the branch."""

    crashes: Vector
    unknown: Vector
    """Lanes that went further than was followed, or did something that is not followed."""
    digest: Vector
    """Of the stores, to tell whether both sides make the same."""
    overwrites: list[Overwrite] = field(default_factory=list)
    arrives: Vector | None = None
    passed: list[Vector] = field(default_factory=list)
    """The values for the parameters of the block where the sides meet, in the lanes that arrive there."""
    chain: list[tuple[nodes.Assign, list[Vector]]] = field(default_factory=list)
    """What is computed from the operands of the branch's comparison, with its operands' values and its own."""
    chained: set[Operand] = field(default_factory=set)
    """Those operands, and the chain's results."""
    chain_ends: dict[int, Operand] = field(default_factory=dict)
    """Those of its results that are passed, by the parameter's index."""
    chain_pointers: list[tuple[Operand, Vector]] = field(default_factory=list)
    """Those that are accessed, with the bytes left in the array above and below; infinite for lanes that do not."""


def store_digest(addresses: Vector, values: list[Vector]) -> Vector:
    digest = mix(addresses)
    for value in values:
        digest = mix(digest ^ value)
    return digest


def find_joins(plan: Plan) -> dict[str, str | None]:
    """By block, the first that all ways from it pass, not counting those that trap."""
    blocks = {
        block.label: block
        for block in plan.kernel.blocks
        if block.label in plan.start and not (isinstance(block.terminator, nodes.Return) and block.terminator.trap)
    }
    after = dataflow.post_dominators(blocks)
    return {label: max(later - {label}, key=lambda b: len(after[b]), default=None) for label, later in after.items()}


class Walk:
    """Evaluates the other side with the profiled values, and changes nothing in the run."""

    def __init__(self, plan: Plan, sizes: dict[str, int], memory: MemoryView, step: Step) -> None:
        self._plan, self._sizes, self._memory, self._step = plan, sizes, memory, step
        self._margins = {array.name: margin_of(array) for array in plan.kernel.arrays}
        self._values: dict[Operand, Vector] = {}
        self._waiting: dict[int, tuple[str, Vector, list[Vector]]] = {}
        count = len(step.lanes)
        self._detour = Detour(np.zeros(count, bool), np.zeros(count, bool), np.zeros(count, np.uint64))

    def run(
        self, source: Block, branch: nodes.Branch, taken: Vector, join: str | None, compared: Iterable[Operand]
    ) -> Detour:
        detour, plan, self._join = self._detour, self._plan, join
        self._chained = {operand for operand in compared if isinstance(operand, nodes.Var)}
        detour.chained |= self._chained
        self._follow(source, branch.then, ~taken)
        self._follow(source, branch.otherwise, taken)
        statements = iterations = 0
        while self._waiting:
            order = min(self._waiting)
            label, active, args = self._waiting.pop(order)
            block = plan.segments[plan.start[label]].block
            assert block is not None
            statements += len(block.statements)
            iterations += order != plan.start[label]
            if statements > _MOST_STATEMENTS or iterations > _MOST_ITERATIONS:
                detour.unknown |= active
                continue
            if order != plan.start[label]:
                self._chained.clear()
            self._values.update(zip(block.params, args, strict=True))
            for statement in block.statements:
                self._execute(statement, active)
            self._leave(block, active & ~detour.crashes)
        return detour

    def _read(self, operand: Operand) -> Vector:
        if operand not in self._values:
            self._values[operand] = self._step.read(operand)
        return self._values[operand]

    def _leave(self, block: Block, active: Vector) -> None:
        end = block.terminator
        if isinstance(end, nodes.Jump):
            self._follow(block, end.edge, active)
        elif isinstance(end, nodes.Branch):
            taken = self._read(end.condition).view(bool)
            if end.condition in self._chained:
                # From here on a wrong value would take its own way.
                self._chained.clear()
            self._follow(block, end.then, active & taken)
            self._follow(block, end.otherwise, active & ~taken)
        elif end.trap:
            self._detour.crashes |= active

    def _follow(self, source: Block, edge: Edge, active: Vector) -> None:
        if not active.any():
            return
        detour, args = self._detour, [self._read(arg) for arg in edge.args]
        if edge.target == self._join:
            if self._chained and detour.chain:
                results = {statement.target for statement, _ in detour.chain}
                detour.chain_ends.update({index: arg for index, arg in enumerate(edge.args) if arg in results})
            detour.arrives, detour.passed = _merged(active, args, detour.arrives, detour.passed)
            return
        loop = self._plan.loop_at.get(edge.target)
        order = self._plan.loop_end[loop] if loop and source.label in loop.labels else self._plan.start[edge.target]
        _, earlier, earlier_args = self._waiting.get(order, (None, None, []))
        self._waiting[order] = (edge.target, *_merged(active, args, earlier, earlier_args))

    def _execute(self, statement: Statement, active: Vector) -> None:
        step, detour = self._step, self._detour
        if isinstance(statement, nodes.Assign):
            target, args = statement.target, statement.args
            if statement.op in LAUNCH:
                values = wrap(step.wave.built_in(statement.op, step.lanes), target.type)
                self._values[target] = np.broadcast_to(values, active.shape)
                return
            if function := exact(statement.op, target.type, tuple(arg.type for arg in args)):
                inputs = [self._read(arg) for arg in args]
                self._values[target] = function(*inputs)
                if not self._chained.isdisjoint(args):
                    self._chained.add(target)
                    detour.chained.add(target)
                    detour.chain.append((statement, [*inputs, self._values[target]]))
                return
        for target in targets_of(statement):
            self._values[target] = np.zeros(len(active), container(target.type))
        if isinstance(statement, nodes.Collective) and statement.op.startswith("shuffle."):
            self._values[statement.target] = self._read(statement.args[0])
        elif isinstance(statement, nodes.Load | nodes.Store | nodes.Atomic):
            self._access(statement, active)
        elif isinstance(statement, nodes.Claim):
            if statement.kind == "assert":
                detour.crashes |= active & (self._read(statement.condition) == 0)
        elif dataflow.pointer_written(statement) is not None:
            detour.unknown |= active

    def _access(self, statement: nodes.Load | nodes.Store | nodes.Atomic, active: Vector) -> None:
        detour, chosen = self._detour, np.flatnonzero(active)
        parts = statement.values if isinstance(statement, nodes.Store) else targets_of(statement)
        addresses = self._read(statement.pointer)[chosen]
        if isinstance(statement, nodes.Store):
            detour.digest[chosen] += store_digest(addresses, [self._read(part)[chosen] for part in parts])
        for name, which, offsets in self._memory.resolve(statement.pointer, addresses):
            last = self._sizes.get(name or "", 0) - sum(part.type.size for part in parts)
            inside = (offsets >= 0) & (offsets <= last)
            margin = self._margins.get(name or "", 0)
            detour.crashes[chosen[which][(offsets < -margin) | (offsets > last + margin)]] = True
            if statement.pointer in self._chained:
                room = np.full((2, len(active)), np.inf)
                room[:, chosen[which]] = last + margin - offsets, margin + offsets
                detour.chain_pointers.append((statement.pointer, room))
            if name is None or not inside.any():
                continue
            places, offsets = chosen[which][inside], offsets[inside]
            lanes = self._step.lanes[places]
            for part in parts:
                old = wrap(self._memory.peek(name, lanes, offsets, container(part.type).itemsize), part.type)
                if not isinstance(statement, nodes.Store):
                    self._values[part][places] = old
                if (new := self._written(statement, part, places, old)) is not None:
                    detour.overwrites.append(Overwrite(name, lanes, offsets, old, new, part.type))
                offsets = offsets + part.type.size

    def _written(self, statement: Statement, part: Operand, places: Vector, old: Vector) -> Vector | None:
        if isinstance(statement, nodes.Store):
            return self._read(part)[places]
        if not isinstance(statement, nodes.Atomic) or statement.op == "load":
            return None
        args = [self._read(arg)[places] for arg in statement.args]
        return atomics.update(statement.op, part.type, np.arange(len(old)), old, args)[1]


def _merged(
    active: Vector, args: list[Vector], earlier: Vector | None, earlier_args: list[Vector]
) -> tuple[Vector, list[Vector]]:
    if earlier is None:
        return active, args
    return active | earlier, [np.where(active, new, old) for new, old in zip(args, earlier_args, strict=True)]
