"""Puts back together the aligned copy of a vector, such as a `float4`, that LLVM has split into its fields."""

from __future__ import annotations

from dataclasses import replace

from gpurepair.frontend.llvm.folding import Definitions, split_offset
from gpurepair.frontend.llvm.tidy import tidy
from gpurepair.ir.nodes import Assign, Block, Havoc, Load, Statement, Store

_MAX_VECTOR_BYTES = 32


def merge_accesses(blocks: list[Block]) -> list[Block]:
    definitions = {s.target: s for block in blocks for s in block.statements if isinstance(s, Assign)}
    merged = [_merge(block.statements, definitions) for block in blocks]
    if all(len(statements) == len(block.statements) for statements, block in zip(merged, blocks, strict=True)):
        return blocks
    return tidy([replace(block, statements=statements) for statements, block in zip(merged, blocks, strict=True)])


def _merge(statements: tuple[Statement, ...], definitions: Definitions) -> tuple[Statement, ...]:
    """A merged load stands where the first part did, and a merged store where the last did."""
    merged: list[Statement] = []
    last = -1
    for statement in statements:
        whole = _joined(merged[last], statement, definitions) if last >= 0 else None
        if isinstance(whole, Load):
            merged[last] = whole
            continue
        if whole:
            del merged[last]
        merged.append(whole or statement)
        if not isinstance(statement, (Assign, Havoc)):
            last = len(merged) - 1
    return tuple(merged)


def _joined(first: Statement, second: Statement, definitions: Definitions) -> Load | Store | None:
    if first.position != second.position:
        return None
    whole: Load | Store
    if isinstance(first, Load) and isinstance(second, Load):
        whole = replace(first, targets=first.targets + second.targets)
    elif isinstance(first, Store) and isinstance(second, Store):
        whole = replace(first, values=first.values + second.values)
    else:
        return None
    base, start = split_offset(first.pointer, definitions)
    adjacent = split_offset(second.pointer, definitions) == (base, start + _size(first))
    return whole if adjacent and _size(whole) <= min(first.align, _MAX_VECTOR_BYTES) else None


def _size(access: Load | Store) -> int:
    return sum(value.type.size for value in (access.targets if isinstance(access, Load) else access.values))
