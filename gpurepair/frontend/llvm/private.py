"""Follows values through the locals that LLVM leaves in memory, and drops those that are then never read.

One index that is not a constant keeps a whole struct in memory. The pointers and sizes in its other fields would be
lost there, and with them any proof.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from gpurepair.frontend.llvm.folding import fold, root_of, split_offset
from gpurepair.frontend.llvm.tidy import substitute, tidy
from gpurepair.ir.flow import Loop, Region, blocks_in, structure
from gpurepair.ir.nodes import (
    Address,
    Array,
    Assign,
    Block,
    Const,
    Fill,
    Kernel,
    Load,
    Operand,
    Space,
    Statement,
    Store,
    Terminator,
    Touch,
    Var,
)
from gpurepair.ir.operands import map_operands, operands_of

Cells = dict[int, Operand]
"""What is known to lie at offsets of one array. Never changed once another block can see it."""
Memory = dict[Operand, Cells]

_MAX_ROUNDS = 3
"""A round can free a local whose address another one held."""


def forward_private(blocks: list[Block], arrays: Mapping[str, Array]) -> list[Block]:
    candidates: set[Operand] = {Address(name) for name, array in arrays.items() if array.space == Space.PRIVATE}
    for _ in range(_MAX_ROUNDS):
        if not candidates:
            break
        definitions = _definitions(blocks)
        tracked = candidates - _escaped(blocks, definitions)
        if not tracked:
            break
        blocks = _Forwarder(tracked, definitions).run(blocks)
        blocks = tidy(_drop_unread(tidy(blocks), tracked, arrays))
        candidates -= tracked
    return blocks


def _definitions(blocks: list[Block]) -> dict[Var, Assign]:
    return {s.target: s for block in blocks for s in block.statements if isinstance(s, Assign)}


def _accessed(node: Statement | Terminator) -> Operand | None:
    if isinstance(node, (Load, Store, Touch)):
        return node.pointer
    return node.destination if isinstance(node, Fill) else None


def _escaped(blocks: list[Block], definitions: Mapping[Var, Assign]) -> set[Operand]:
    """The arrays whose address is used for more than plain accesses."""
    escaped = set()
    for block in blocks:
        for node in (*block.statements, block.terminator):
            operands = operands_of(node)
            if _accessed(node) or (isinstance(node, Assign) and node.op == "offset"):
                operands = operands[1:]
            escaped |= {root_of(operand, definitions) for operand in operands if operand.type.kind == "ptr"}
    return escaped


class _Forwarder:
    def __init__(self, tracked: set[Operand], definitions: dict[Var, Assign]) -> None:
        self._tracked, self._definitions = tracked, definitions
        self._replacements: dict[Operand, Operand] = {}
        self._arriving: dict[str, list[Memory]] = defaultdict(list)
        self._blocks: list[Block] = []

    def run(self, blocks: list[Block]) -> list[Block]:
        self._region(structure(Kernel("", (), (), tuple(blocks))))
        return substitute(self._blocks, self._replacements)

    def _region(self, region: Region) -> None:
        for item in region:
            if isinstance(item, Loop):
                memory = self._meet(item.head.label)
                for block in blocks_in(item.body):
                    for statement in block.statements:
                        self._write(statement, memory, remember=False)
                self._arriving[item.head.label] = [memory]
                self._region(item.body)
            else:
                self._block(item)

    def _meet(self, label: str) -> Memory:
        first, *others = self._arriving.pop(label, None) or [{}]
        memory = dict(first)
        for other in others:
            for array, cells in memory.items():
                if (theirs := other.get(array, {})) is not cells:
                    memory[array] = dict(cells.items() & theirs.items())
        return memory

    def _block(self, block: Block) -> None:
        memory = self._meet(block.label)
        statements: list[Statement] = []
        for statement in block.statements:
            statement = map_operands(statement, lambda value: self._replacements.get(value, value))
            if isinstance(statement, Assign):
                self._refold(statement)
            elif isinstance(statement, Load) and (conversions := self._read(statement, memory)) is not None:
                statements += conversions
                continue
            self._write(statement, memory, remember=True)
            statements.append(statement)
        self._blocks.append(replace(block, statements=tuple(statements)))
        for edge in block.edges:
            self._arriving[edge.target].append(memory)

    def _refold(self, statement: Assign) -> None:
        self._definitions[statement.target] = statement
        if (folded := fold(statement.op, statement.target.type, statement.args, self._definitions)) is not None:
            self._replacements[statement.target] = folded

    def _read(self, load: Load, memory: Memory) -> list[Assign] | None:
        """What takes the place of a load whose values are all known."""
        array, offset = split_offset(load.pointer, self._definitions)
        cells, conversions = memory.get(array, {}), []
        for target in load.targets:
            value = cells.get(offset)
            if value is None or value.type.bits != target.type.bits:
                return None
            conversions.append(Assign(target, "bitcast", (value,), load.position))
            offset += target.type.size
        for conversion in conversions:
            self._refold(conversion)
        return conversions

    def _write(self, statement: Statement, memory: Memory, remember: bool) -> None:
        pointer = _accessed(statement)
        if pointer is None or isinstance(statement, Load):
            return
        array = root_of(pointer, self._definitions)
        if array not in self._tracked:
            return
        base, start = split_offset(pointer, self._definitions)
        if base != array or not isinstance(statement, Store):
            memory[array] = {}
            return
        end = start + sum(value.type.size for value in statement.values)
        cells = {at: old for at, old in memory.get(array, {}).items() if at >= end or at + old.type.size <= start}
        for value in statement.values if remember else ():
            cells[start] = value
            start += value.type.size
        memory[array] = cells


def _is_within(node: Statement | Terminator, arrays: Mapping[str, Array], definitions: Mapping[Var, Assign]) -> bool:
    if isinstance(node, (Load, Store)):
        length = sum(value.type.size for value in (node.targets if isinstance(node, Load) else node.values))
    elif isinstance(node, Fill) and isinstance(node.length, Const):
        length = node.length.bits
    else:
        return False
    base, start = split_offset(node.destination if isinstance(node, Fill) else node.pointer, definitions)
    return isinstance(base, Address) and 0 <= start <= (arrays[base.array].size or 0) - length


def _drop_unread(blocks: list[Block], tracked: set[Operand], arrays: Mapping[str, Array]) -> list[Block]:
    """Drops the accesses to each tracked array from which no value is used, unless one may be out of bounds."""
    definitions = _definitions(blocks)
    nodes = [node for block in blocks for node in (*block.statements, block.terminator)]
    used = {operand for node in nodes for operand in operands_of(node)}
    loads = [node for node in nodes if isinstance(node, Load) and not used.isdisjoint(node.targets)]
    doubtful = [node for node in nodes if _accessed(node) and not _is_within(node, arrays, definitions)]
    unread = tracked - {root_of(pointer, definitions) for node in (*loads, *doubtful) if (pointer := _accessed(node))}

    def is_needed(statement: Statement) -> bool:
        pointer = _accessed(statement)
        return pointer is None or root_of(pointer, definitions) not in unread

    return [replace(block, statements=tuple(filter(is_needed, block.statements))) for block in blocks]
