"""Removes what the lowering leaves over: needless parameters, unused values and jumps from one block to the next."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping

from gpurepair.frontend.llvm.intrinsics import MARKER
from gpurepair.ir.nodes import Assign, Block, Branch, Edge, Havoc, Jump, Operand, Statement, Var
from gpurepair.ir.operands import map_edges, map_operands, operands_of


def tidy(blocks: list[Block]) -> list[Block]:
    """No access to memory is touched. Blocks keep their order."""
    return _join_chains(_drop_unused(substitute(blocks, _constant_params(blocks))))


def substitute(blocks: list[Block], replacements: Mapping[Operand, Operand]) -> list[Block]:
    def change(value: Operand) -> Operand:
        while value in replacements:
            value = replacements[value]
        return value

    if not replacements:
        return blocks
    return [
        Block(
            b.label, b.params, tuple(map_operands(s, change) for s in b.statements), map_operands(b.terminator, change)
        )
        for b in blocks
    ]


def incoming(blocks: list[Block]) -> dict[Var, list[Operand]]:
    """What is passed for each parameter."""
    params = {block.label: block.params for block in blocks}
    passed: dict[Var, list[Operand]] = defaultdict(list)
    for block in blocks:
        for edge in block.edges:
            for param, argument in zip(params[edge.target], edge.args, strict=True):
                passed[param].append(argument)
    return passed


def _constant_params(blocks: list[Block]) -> dict[Operand, Operand]:
    """The parameters that are only ever passed one value, or themselves."""
    passed = incoming(blocks)
    found: dict[Operand, Operand] = {}

    def resolve(value: Operand) -> Operand:
        while value in found:
            value = found[value]
        return value

    changed = True
    while changed:
        changed = False
        for param, arguments in passed.items():
            if param not in found and len(others := set(map(resolve, arguments)) - {param}) == 1:
                found[param], changed = others.pop(), True
    return found


def _is_pure(statement: Statement) -> bool:
    return isinstance(statement, Havoc) or (isinstance(statement, Assign) and not statement.op.startswith(MARKER))


def _used(blocks: list[Block]) -> set[Operand]:
    needs: dict[Operand, tuple[Operand, ...]] = {param: tuple(passed) for param, passed in incoming(blocks).items()}
    pending: list[Operand] = []
    for block in blocks:
        for statement in block.statements:
            if not _is_pure(statement):
                pending += operands_of(statement)
            elif isinstance(statement, Assign):
                needs[statement.target] = statement.args
        if isinstance(block.terminator, Branch):
            pending.append(block.terminator.condition)
    used: set[Operand] = set()
    while pending:
        value = pending.pop()
        if value not in used:
            used.add(value)
            pending += needs.get(value, ())
    return used


def _drop_unused(blocks: list[Block]) -> list[Block]:
    used = _used(blocks)
    params = {block.label: block.params for block in blocks}

    def trim(edge: Edge) -> Edge:
        return Edge(edge.target, tuple(a for a, p in zip(edge.args, params[edge.target], strict=True) if p in used))

    def is_needed(statement: Statement) -> bool:
        return not isinstance(statement, (Assign, Havoc)) or statement.target in used or not _is_pure(statement)

    return [
        Block(
            block.label,
            tuple(param for param in block.params if param in used),
            tuple(filter(is_needed, block.statements)),
            map_edges(block.terminator, trim) if any(edge.args for edge in block.edges) else block.terminator,
        )
        for block in blocks
    ]


def _join_chains(blocks: list[Block]) -> list[Block]:
    """A block with one way in has no parameters by now."""
    entries = Counter(edge.target for block in blocks for edge in block.edges)
    remaining = {block.label: block for block in blocks}
    joined = []
    for block in blocks:
        if remaining.pop(block.label, None) is None:
            continue
        statements, end = list(block.statements), block.terminator
        while isinstance(end, Jump) and entries[end.edge.target] == 1 and end.edge.target in remaining:
            following = remaining.pop(end.edge.target)
            statements += following.statements
            end = following.terminator
        joined.append(Block(block.label, block.params, tuple(statements), end))
    return joined
