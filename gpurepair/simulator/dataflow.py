"""What a kernel reads and writes, and which arrays a pointer may point into."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from gpurepair.ir import nodes
from gpurepair.ir.nodes import PTR, Address, Block, Const, Kernel, Operand, Statement, Var
from gpurepair.ir.operands import operands_of, targets_of

NULL = "<null>"
ANYWHERE = "<heap>"
"""The origin of a pointer that was read from memory or made from an integer; also the memory outside all arrays."""


def pointer_read(statement: Statement) -> Operand | None:
    if isinstance(statement, nodes.Load | nodes.Atomic):
        return statement.pointer
    return statement.source if isinstance(statement, nodes.Copy | nodes.BulkCopy) else None


def pointer_written(statement: Statement) -> Operand | None:
    if isinstance(statement, nodes.Store | nodes.Atomic | nodes.Initialise):
        return statement.pointer
    if isinstance(statement, nodes.Touch):
        return statement.pointer if statement.writes else None
    return statement.destination if isinstance(statement, nodes.Copy | nodes.Fill | nodes.BulkCopy) else None


def statements(kernel: Kernel) -> Iterator[Statement]:
    for block in kernel.blocks:
        yield from block.statements


def used_operands(kernel: Kernel) -> set[Operand]:
    everything = (node for block in kernel.blocks for node in (*block.statements, block.terminator))
    return {operand for node in everything for operand in operands_of(node)}


def passed_values(kernel: Kernel) -> Iterator[tuple[Var, Operand]]:
    """Each block parameter, with each value that a jump gives it."""
    params = {block.label: block.params for block in kernel.blocks}
    for block in kernel.blocks:
        for edge in block.edges:
            yield from zip(params[edge.target], edge.args, strict=True)


def post_dominators(blocks: Mapping[str, Block]) -> dict[str, frozenset[str]]:
    """By label, the blocks on every way from it to a return, itself too. Only ways through `blocks` count."""
    known: dict[str, frozenset[str]] = {}
    changed = True
    while changed:
        changed = False
        for label, block in reversed(list(blocks.items())):
            after = [known[edge.target] for edge in block.edges if edge.target in known]
            if after or not block.edges:
                found = (frozenset.intersection(*after) if after else frozenset()) | {label}
                changed |= known.get(label) != found
                known[label] = found
    return {label: known.get(label, frozenset({label})) for label in blocks}


def pointer_origins(kernel: Kernel) -> dict[Operand, set[str]]:
    """For each pointer, the names of the arrays that it may be derived from, with `NULL` and `ANYWHERE`."""
    flows = [(target, value) for target, value in passed_values(kernel) if target.type == PTR]
    origins: dict[Operand, set[str]] = defaultdict(set)
    origins.update({Address(array.name): {array.name} for array in kernel.arrays})
    origins.update({p.value: {ANYWHERE} for p in kernel.parameters if isinstance(p.value, Var)})
    for statement in statements(kernel):
        derived = isinstance(statement, nodes.Assign) and statement.op in (
            "offset",
            "peer",
            "copy",
            "select",
            "bitcast",
        )
        for target in targets_of(statement):
            if target.type == PTR:
                sources = [operand for operand in operands_of(statement) if operand.type == PTR] if derived else []
                flows += [(target, source) for source in sources]
                if not sources:
                    origins[target].add(ANYWHERE)
    users = defaultdict(list)
    for target, source in flows:
        users[source].append(target)
        if isinstance(source, Const):
            origins[source] = {ANYWHERE if source.bits else NULL}
    pending = list(origins)
    while pending:
        source = pending.pop()
        for target in users[source]:
            if not origins[source] <= origins[target]:
                origins[target] |= origins[source]
                pending.append(target)
    return origins
