"""What each statement reads and defines, and which arrays a pointer may point into."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from gpurepair.ir import nodes
from gpurepair.ir.nodes import PTR, Address, Const, Kernel, Operand, Statement, Var

NULL = "<null>"
ANYWHERE = "<heap>"
"""The origin of a pointer that was read from memory or made from an integer; also the memory outside all arrays."""

_OPERAND_FIELDS = ("pointer", "destination", "source", "byte", "length", "event", "mask", "condition")
_FIELDS = {kind: tuple(name for name in _OPERAND_FIELDS if name in kind.__slots__) for kind in Statement.__args__}


def operands(statement: Statement) -> tuple[Operand, ...]:
    if isinstance(statement, nodes.Assign):
        return statement.args
    single = (getattr(statement, name) for name in _FIELDS[type(statement)])
    many: tuple[Operand, ...] = getattr(statement, "args", ()) + getattr(statement, "values", ())
    return (*(operand for operand in single if operand is not None), *many)


def targets(statement: Statement) -> tuple[Var, ...]:
    if isinstance(statement, nodes.Assign | nodes.Havoc | nodes.Atomic | nodes.Collective):
        return (statement.target,)
    return statement.targets if isinstance(statement, nodes.Load) else ()


def pointer_read(statement: Statement) -> Operand | None:
    if isinstance(statement, nodes.Load | nodes.Atomic):
        return statement.pointer
    return statement.source if isinstance(statement, nodes.Copy) else None


def pointer_written(statement: Statement) -> Operand | None:
    if isinstance(statement, nodes.Store | nodes.Atomic) or (isinstance(statement, nodes.Touch) and statement.writes):
        return statement.pointer
    return statement.destination if isinstance(statement, nodes.Copy | nodes.Fill) else None


def statements(kernel: Kernel) -> Iterator[Statement]:
    for block in kernel.blocks:
        yield from block.statements


def used_operands(kernel: Kernel) -> set[Operand]:
    used = {operand for statement in statements(kernel) for operand in operands(statement)}
    used.update(value for _, value in passed_values(kernel))
    return used | {block.terminator.condition for block in kernel.blocks if isinstance(block.terminator, nodes.Branch)}


def passed_values(kernel: Kernel) -> Iterator[tuple[Var, Operand]]:
    """Each block parameter, with each value that a jump gives it."""
    params = {block.label: block.params for block in kernel.blocks}
    for block in kernel.blocks:
        for edge in block.edges:
            yield from zip(params[edge.target], edge.args, strict=True)


def pointer_origins(kernel: Kernel) -> dict[Operand, set[str]]:
    """For each pointer, the names of the arrays that it may be derived from, with `NULL` and `ANYWHERE`."""
    flows = [(target, value) for target, value in passed_values(kernel) if target.type == PTR]
    origins: dict[Operand, set[str]] = defaultdict(set)
    origins.update({Address(array.name): {array.name} for array in kernel.arrays})
    origins.update({p.value: {ANYWHERE} for p in kernel.parameters if isinstance(p.value, Var)})
    for statement in statements(kernel):
        derived = isinstance(statement, nodes.Assign) and statement.op in ("offset", "copy", "select", "bitcast")
        for target in targets(statement):
            if target.type == PTR:
                sources = [operand for operand in operands(statement) if operand.type == PTR] if derived else []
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
