"""Makes each value that leaves a loop an argument of the jumps out of it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import partial

from gpurepair.frontend.llvm.builder import Builder
from gpurepair.ir.flow import Loop, Region, blocks_in, structure
from gpurepair.ir.nodes import Block, Edge, Kernel, Operand, Var
from gpurepair.ir.operands import map_edges, map_operands, operands_of, targets_of


def close_loops(kernel: Kernel, build: Builder, names: dict[str, str]) -> list[Block]:
    """The blocks, in lock-step order. New variables get the `names` of those that they stand for."""
    region = structure(kernel)
    blocks = {block.label: block for block in blocks_in(region)}
    loops = _inner_first(region)
    if loops:
        _Closer(blocks, build, names).close(loops)
    return list(blocks.values())


def _inner_first(region: Region) -> list[Loop]:
    return [inner for item in region if isinstance(item, Loop) for inner in (*_inner_first(item.body), item)]


class _Closer:
    def __init__(self, blocks: dict[str, Block], build: Builder, names: dict[str, str]) -> None:
        self._blocks, self._build, self._names = blocks, build, names
        self._rank = {label: rank for rank, label in enumerate(blocks)}
        self._predecessors: dict[str, list[str]] = defaultdict(list)
        self._users: dict[Operand, set[str]] = defaultdict(set)
        for label, block in blocks.items():
            for edge in block.edges:
                self._predecessors[edge.target].append(label)
            for node in (*block.statements, block.terminator):
                for operand in operands_of(node):
                    self._users[operand].add(label)

    def close(self, loops: list[Loop]) -> None:
        for loop in loops:
            inside = [self._blocks[label] for label in sorted(loop.labels, key=self._rank.__getitem__)]
            for block in inside:
                for value in (*block.params, *(v for statement in block.statements for v in targets_of(statement))):
                    if outside := self._users[value] - loop.labels:
                        self._carry_out(value, loop, outside)

    def _carry_out(self, value: Var, loop: Loop, users: set[str]) -> None:
        """Walks back from the uses to the loop, then forward, adding a parameter where copies of the value meet."""
        between, pending = set(users), list(users)
        while pending:
            new = set(self._predecessors[pending.pop()]) - loop.labels - between
            between |= new
            pending += new
        copies: dict[str, Var] = {}
        receivers = []
        for label in sorted(between, key=self._rank.__getitem__):
            # A later loop's back edge brings what its head has already.
            earlier = [source for source in self._predecessors[label] if self._rank[source] < self._rank[label]]
            arriving = {copies.get(source) for source in earlier}
            only = arriving.pop() if len(arriving) == 1 else None
            if only is None or any(source in loop.labels for source in self._predecessors[label]):
                only = self._copy_of(value)
                receivers.append(label)
            copies[label] = only
        for label in users:
            self._rename(label, value, copies[label])
        self._users[value] -= users
        for label in receivers:
            self._add_parameter(label, value, copies)

    def _copy_of(self, value: Var) -> Var:
        copy = Var(self._build.names.fresh(value.name.partition(".")[0]), value.type)
        if value.name in self._names:
            self._names[copy.name] = self._names[value.name]
        return copy

    def _rename(self, label: str, old: Var, new: Var) -> None:
        def change(operand: Operand) -> Operand:
            return new if operand == old else operand

        block = self._blocks[label]
        statements = tuple(map_operands(statement, change) for statement in block.statements)
        self._blocks[label] = Block(label, block.params, statements, map_operands(block.terminator, change))
        self._users[new].add(label)

    def _add_parameter(self, label: str, value: Var, copies: dict[str, Var]) -> None:
        blocks = self._blocks
        blocks[label] = replace(blocks[label], params=(*blocks[label].params, copies[label]))
        for source in set(self._predecessors[label]):
            passed = copies.get(source, value)
            end = map_edges(blocks[source].terminator, partial(_pass, label, passed))
            blocks[source] = replace(blocks[source], terminator=end)
            self._users[passed].add(source)


def _pass(label: str, value: Var, edge: Edge) -> Edge:
    return Edge(label, (*edge.args, value)) if edge.target == label else edge
