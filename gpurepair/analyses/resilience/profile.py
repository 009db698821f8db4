"""The record of a fault-free run that the prediction works from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpurepair.analyses.resilience.census import Census
from gpurepair.analyses.resilience.detours import Detour, Walk, find_joins
from gpurepair.errors import UsageError
from gpurepair.ir import nodes
from gpurepair.ir.flow import blocks_in
from gpurepair.ir.nodes import Block, Branch, Edge, Operand, Statement, Var
from gpurepair.ir.operands import operands_of, targets_of
from gpurepair.simulator import Access, MemoryView, Observer, Step, Wave, dataflow
from gpurepair.simulator.plan import Plan
from gpurepair.simulator.values import Vector, container

MOST_VALUES = 60_000_000
"""Bounds the profile's memory to about a gigabyte. An event counts as 100 values more than it holds."""


@dataclass(frozen=True, slots=True)
class Neighbours:
    """What lies at the addresses that a wrong pointer could have, inside the array."""

    distances: Vector
    """Powers of two, in bytes."""
    differ: Vector
    """By direction, distance and lane: whether that is inside, and holds another value than the one moved."""
    sample: Vector
    """For each lane, one of those other values."""


@dataclass(frozen=True, slots=True)
class Reach:
    access: Access
    before: list[Vector]
    """For a store or atomic, what the cell of each value held."""
    neighbours: Neighbours | None


@dataclass(frozen=True, slots=True)
class Executed:
    statement: Statement
    lanes: Vector
    values: dict[Operand, Vector]
    """Of its operands and targets."""
    reaches: list[Reach]


@dataclass(frozen=True, slots=True)
class Entered:
    block: Block
    lanes: Vector
    params: list[Vector]


@dataclass(frozen=True, slots=True)
class Jumped:
    edge: Edge
    lanes: Vector


@dataclass(frozen=True, slots=True)
class Branched:
    branch: Branch
    lanes: Vector
    join: str | None
    detour: Detour
    margins: Vector | None
    """For a loop's test, how much further its counter must go for a hang; infinite where a lane stays."""


Event = Executed | Entered | Jumped | Branched


class Profile(Observer):
    """The run must be a single wave."""

    def __init__(self, plan: Plan, census: Census) -> None:
        self.events: list[Event] = []
        self._plan, self._census = plan, census
        self._joins = find_joins(plan)
        self._assigns: dict[Operand, nodes.Assign] = {
            statement.target: statement
            for statement in dataflow.statements(plan.kernel)
            if isinstance(statement, nodes.Assign)
        }
        self._counts = _find_counts(plan, self._assigns)
        self._homes = {id(block.terminator): block for block in plan.kernel.blocks}
        self._reaches: list[Reach] = []
        self._random = np.random.default_rng(0)
        self._size = 0

    def started(self, memory: MemoryView) -> None:
        self._memory = memory

    def began(self, wave: Wave) -> None:
        self.wave = wave

    def entered(self, step: Step, block: Block) -> None:
        self._add(Entered(block, step.lanes, [step.read(param) for param in block.params]), len(block.params))

    def jumped(self, step: Step, edge: Edge, lanes: Vector) -> None:
        if edge.args:
            self._add(Jumped(edge, lanes), 0)

    def executed(self, step: Step, statement: Statement) -> None:
        values = {operand: step.read(operand) for operand in (*operands_of(statement), *targets_of(statement))}
        self._add(Executed(statement, step.lanes, values, self._reaches), 2 + 6 * len(self._reaches))
        self._reaches = []

    def branched(self, step: Step, branch: Branch, taken: Vector) -> None:
        block = self._homes[id(branch)]
        join = self._joins.get(block.label)
        test = self._assigns.get(branch.condition)
        walk = Walk(self._plan, self._census.sizes, self._memory, step)
        detour = walk.run(block, branch, taken, join, test.args if test else ())
        margins = None
        if count := self._counts.get(block.label):
            leaves = taken == count.leaves_if
            if leaves.any():
                position, iteration = step.iterations[-1]
                margins = np.where(leaves, (self._census.hang_limit(position) - iteration) * count.stride, np.inf)
        self._add(
            Branched(branch, step.lanes, join, detour, margins), 2 + 3 * len(detour.overwrites) + len(detour.chain)
        )

    def accessed(self, step: Step, access: Access) -> None:
        statement, name, lanes = access.statement, access.array.name, access.lanes
        before, neighbours = [], None
        if isinstance(statement, nodes.Load | nodes.Store | nodes.Atomic):
            parts = statement.values if isinstance(statement, nodes.Store) else targets_of(statement)
            offsets = access.offsets
            for part in parts:
                before.append(self._memory.peek(name, lanes, offsets, container(part.type).itemsize))
                offsets = offsets + part.type.size
            if isinstance(statement.pointer, Var):
                stores = isinstance(statement, nodes.Store)
                moved = step.read(parts[0])[step.lanes.searchsorted(lanes)] if stores else before[0]
                neighbours = self._neighbours(access, moved)
        self._reaches.append(Reach(access, before, neighbours))

    def _neighbours(self, access: Access, moved: Vector) -> Neighbours | None:
        last = self._census.sizes[access.array.name] - access.width
        distances = 1 << np.arange(moved.itemsize.bit_length() - 1, last.bit_length())
        if not len(distances):
            return None
        offsets = access.offsets + np.array([distances, -distances])[:, :, None]
        inside = (offsets >= 0) & (offsets <= last)
        values = self._memory.peek(access.array.name, access.lanes, offsets * inside, moved.itemsize)
        differ = inside & (values != moved)
        ranks = differ.reshape(-1, len(moved)) * self._random.integers(1, 255, (2 * len(distances), 1), np.uint8)
        return Neighbours(distances, differ, values.reshape(ranks.shape)[ranks.argmax(axis=0), np.arange(len(moved))])

    def _add(self, event: Event, vectors: int) -> None:
        self.events.append(event)
        self._size += 100 + vectors * len(event.lanes)
        if self._size > MOST_VALUES:
            kernel = self._plan.kernel
            raise UsageError(f"{kernel.position}: '{kernel.name}' runs too long to profile; give it smaller inputs")


class _Count(NamedTuple):
    leaves_if: bool
    stride: float


def _find_counts(plan: Plan, assigns: dict[Operand, nodes.Assign]) -> dict[str, _Count]:
    """By block, the tests that alone end a loop, and compare a counter that goes by a constant stride."""
    strides: dict[Operand, int] = {}
    for param, value in dataflow.passed_values(plan.kernel):
        match assigns.get(value):
            case nodes.Assign(op="add" | "sub", args=(counter, nodes.Const(bits, type_))) if counter == param:
                strides[param] = strides[value] = min(bits, (1 << type_.bits) - bits)
    counts = {}
    for loop in plan.loop_end:
        exits = [block for block in blocks_in(loop.body) if any(e.target not in loop.labels for e in block.edges)]
        if len(exits) == 1 and isinstance(end := exits[0].terminator, Branch):
            test = assigns.get(end.condition)
            for arg in strides.keys() & (test.args if test else ()):
                counts[exits[0].label] = _Count(end.then.target not in loop.labels, strides[arg])
    return counts
