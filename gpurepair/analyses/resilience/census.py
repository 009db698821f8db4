"""The fault-free run of the whole launch: what can be hit by a fault, and how large the arrays are."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpurepair.errors import UnsupportedError
from gpurepair.ir import nodes
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.nodes import Array, Block, Kernel, Position, Space, Statement, Var
from gpurepair.ir.operands import operands_of, targets_of
from gpurepair.simulator import Access, Observer, Scenario, Step, Wave
from gpurepair.simulator.dataflow import ANYWHERE
from gpurepair.simulator.values import Vector

_HANG_FACTOR, _HANG_SLACK = 4, 64
_MOST_ELEMENTS = 1 << 24
_PAGE = 2 << 20
_SHARED_ADDRESS_BITS = 32
_WIDENINGS, _SCALINGS = ("zext", "sext"), ("mul", "shl")


def margin_of(array: Array) -> int:
    """How far an access may miss the array and not fault. A GPU maps global memory in pages of 2 MiB."""
    return _PAGE // 2 if array.space is Space.GLOBAL else 0


@dataclass(frozen=True, eq=False)
class FaultSite:
    """An instruction's result: a place for a fault."""

    statement: Statement
    target: Var
    label: str
    executions: int
    """By all threads together."""
    bits: int


class Census(Observer):
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._waves: list[tuple[int, dict[str, Vector]]] = []
        self._longest: dict[Position, int] = defaultdict(int)
        self.sizes = {array.name: array.size or 0 for array in kernel.arrays}
        """In bytes. An array with no size of its own ends where this run's accesses do."""
        self.stride = 1
        self.writers: dict[str, Vector] = {}
        """By global array: for each element the first block to store to it, then for each the last; -1 for none."""

    def began(self, wave: Wave) -> None:
        self.stride = wave.stride
        self._waves.append((wave.size, defaultdict(lambda: np.zeros(wave.size, np.int32))))

    def entered(self, step: Step, block: Block) -> None:
        self._waves[-1][1][block.label][step.lanes] += 1
        for position, iteration in step.iterations[-1:]:
            self._longest[position] = max(self._longest[position], iteration)

    def accessed(self, step: Step, access: Access) -> None:
        array = access.array
        if array.name == ANYWHERE:
            raise UnsupportedError(f"{access.statement.position}: cannot say where memory behind a loaded pointer ends")
        size = access.size
        if size is None:
            size = -(-(int(access.offsets.max()) + access.width) // array.element_size) * array.element_size
        self.sizes[array.name] = max(self.sizes[array.name], size)
        if access.kind == "write" and array.space == Space.GLOBAL and access.width == array.element_size:
            self._note_writers(step.wave, access)

    def _note_writers(self, wave: Wave, access: Access) -> None:
        elements = access.offsets // access.width
        needed = int(elements.max()) + 1
        if elements.min() < 0 or needed > _MOST_ELEMENTS:
            return
        writers = self.writers.get(access.array.name, np.zeros((2, 0), np.int32))
        if needed > writers.shape[1]:
            writers = np.pad(writers, ((0, 0), (0, needed)), constant_values=-1)
        blocks = (wave.first + access.lanes) // wave.stride
        fresh = writers[0, elements] < 0
        writers[0, elements[fresh][::-1]], writers[1, elements] = blocks[fresh][::-1], blocks
        self.writers[access.array.name] = writers

    @cached_property
    def visits(self) -> dict[str, Vector]:
        """By label, how often each thread of the launch ran the block."""
        labels = dict.fromkeys(label for _, counts in self._waves for label in counts)
        return {
            label: np.concatenate([counts.get(label, np.zeros(size, np.int32)) for size, counts in self._waves])
            for label in labels
        }

    @cached_property
    def sites(self) -> list[FaultSite]:
        totals = {label: int(counts.sum()) for label, counts in self.visits.items()}
        flow, spaces = Dataflow(self._kernel), {array.name: array.space for array in self._kernel.arrays}
        folded = _folded(flow)

        def bits(value: Var) -> int:
            is_shared = value.type == nodes.PTR and {spaces.get(name) for name in flow.targets(value)} == {Space.SHARED}
            return _SHARED_ADDRESS_BITS if is_shared else value.type.bits

        return [
            FaultSite(statement, target, block.label, totals[block.label], bits(target))
            for block in self._kernel.blocks
            for statement in block.statements
            if block.label in totals and _can_fail(statement)
            for target in targets_of(statement)
            if target not in folded
        ]

    def hang_limit(self, loop: Position) -> int:
        """A loop that goes round more often than this is taken to hang."""
        return _HANG_FACTOR * self._longest.get(loop, 0) + _HANG_SLACK

    def sized(self, scenario: Scenario) -> Scenario:
        """The scenario as the analyses run it: every array has a size, and barriers act as on a GPU."""
        options = replace(scenario.options, races=False, array_bounds=False, match_barriers_by_count=True)
        sizes = {name: size for name, size in self.sizes.items() if size}
        launch = replace(scenario.launch, array_bytes={**sizes, **scenario.launch.array_bytes})
        return replace(scenario, launch=launch, options=options)


def _folded(flow: Dataflow) -> set[Var]:
    """The steps that the IL spells out and a GPU does not. It widens, scales and adds an index in one instruction,
    and a constant offset is part of the access."""
    users = defaultdict(list)
    for node in (*flow.statements, *(block.terminator for block in flow.blocks.values())):
        for operand in operands_of(node):
            users[operand].append(node)
    folded: set[Var] = set()
    for step in reversed(flow.statements):
        if not isinstance(step, nodes.Assign):
            continue
        has_constant = any(isinstance(arg, nodes.Const) for arg in step.args)
        for_address = all(
            isinstance(user, nodes.Assign) and (user.op == "offset" or (user.op in _SCALINGS and user.target in folded))
            for user in users[step.target]
        )
        is_scaling = step.op in _WIDENINGS or (step.op in _SCALINGS and has_constant and step.target.type.bits == 64)
        if step.op in ("copy", "bitcast") or (step.op == "offset" and has_constant) or (is_scaling and for_address):
            folded.add(step.target)
    return folded


def _can_fail(statement: Statement) -> bool:
    return not (isinstance(statement, nodes.Havoc) or (isinstance(statement, nodes.Load) and statement.ghost))
