"""What each statement and terminator reads and defines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, TypeVar

from gpurepair.ir.nodes import (
    WIDEST_ACCESS,
    Arrive,
    Assign,
    Atomic,
    Await,
    Barrier,
    Branch,
    BulkCopy,
    Claim,
    Collective,
    Copy,
    Edge,
    Fill,
    Havoc,
    Initialise,
    Jump,
    Load,
    MatrixRead,
    Operand,
    Scope,
    Statement,
    Store,
    Terminator,
    Touch,
    Var,
    Wait,
)

Node = TypeVar("Node", bound=Statement | Terminator)

_SINGLE: dict[type, tuple[str, ...]] = {
    Load: ("pointer",),
    Store: ("pointer",),
    Copy: ("destination", "source", "length", "event"),
    Wait: ("event",),
    Fill: ("destination", "byte", "length"),
    Touch: ("pointer", "length"),
    Atomic: ("pointer",),
    Barrier: ("mask",),
    Collective: ("mask",),
    Claim: ("condition",),
    Branch: ("condition",),
    BulkCopy: ("destination", "source", "length", "barrier"),
    MatrixRead: ("base", "descriptor"),
    Initialise: ("pointer", "count"),
    Arrive: ("barrier", "count", "bytes"),
    Await: ("barrier", "phase"),
}
_SEVERAL: dict[type, str] = {
    Assign: "args",
    Store: "values",
    Atomic: "args",
    Collective: "args",
    BulkCopy: "coordinates",
}
_EDGES: dict[type, tuple[str, ...]] = {Jump: ("edge",), Branch: ("then", "otherwise")}


def operands_of(node: Statement | Terminator) -> tuple[Operand, ...]:
    """Those that a terminator passes along its edges too."""
    if isinstance(node, Assign):
        return node.args
    kind = type(node)
    operands = [value for name in _SINGLE.get(kind, ()) if (value := getattr(node, name)) is not None]
    if kind in _SEVERAL:
        operands += getattr(node, _SEVERAL[kind])
    for name in _EDGES.get(kind, ()):
        operands += getattr(node, name).args
    return tuple(operands)


def inputs_of(node: Statement | Terminator) -> tuple[Operand, ...]:
    """Without those that a terminator only passes along its edges."""
    return (node.condition,) if isinstance(node, Branch) else () if isinstance(node, Jump) else operands_of(node)


def targets_of(node: Statement | Terminator) -> tuple[Var, ...]:
    if isinstance(node, (Assign, Havoc, Atomic, Collective)):
        return (node.target,)
    if isinstance(node, Load):
        return node.targets
    result = node.token if isinstance(node, Arrive) else node.outcome if isinstance(node, Await) else None
    return () if result is None else (result,)


def spans_of(statement: Statement) -> list[tuple[Literal["read", "write", "atomic"], Operand, Operand | int]]:
    """Each access of a plain statement: its kind, its pointer, and its length in bytes."""
    match statement:
        case Load(targets, pointer):
            return [("read", pointer, sum(each.type.size for each in targets))]
        case Store(pointer, values):
            return [("write", pointer, sum(each.type.size for each in values))]
        case Atomic():
            return [("atomic", statement.pointer, statement.target.type.size)]
        case Copy(destination, source, length):
            return [("read", source, length), ("write", destination, length)]
        case Fill(destination, _, length):
            return [("write", destination, length)]
        case Touch(writes, pointer, length):
            return [("write" if writes else "read", pointer, length)]
    return []


def alignment_of(statement: Statement) -> int:
    """What the hardware may demand of its addresses."""
    if isinstance(statement, Atomic):
        return min(max(statement.target.type.size, statement.align), WIDEST_ACCESS)
    if isinstance(statement, BulkCopy):
        return 1 if statement.coordinates else WIDEST_ACCESS
    return min(statement.align, WIDEST_ACCESS) if isinstance(statement, Load | Store | Copy | Fill | Touch) else 1


def map_operands(node: Node, change: Callable[[Operand], Operand]) -> Node:
    """The node with each operand changed. It is the same object if none does."""
    if all(change(operand) == operand for operand in operands_of(node)):
        return node
    kind = type(node)
    fields: dict[str, Any] = {
        name: change(value) for name in _SINGLE.get(kind, ()) if (value := getattr(node, name)) is not None
    }
    if kind in _SEVERAL:
        fields[_SEVERAL[kind]] = tuple(map(change, getattr(node, _SEVERAL[kind])))
    for name in _EDGES.get(kind, ()):
        edge = getattr(node, name)
        fields[name] = Edge(edge.target, tuple(map(change, edge.args)))
    return replace(node, **fields)


def map_edges(terminator: Terminator, change: Callable[[Edge], Edge]) -> Terminator:
    if isinstance(terminator, Branch):
        return Branch(terminator.condition, change(terminator.then), change(terminator.otherwise), terminator.position)
    return Jump(change(terminator.edge), terminator.position) if isinstance(terminator, Jump) else terminator


def waits_for_lanes(statement: Statement) -> bool:
    """Whether it is a shuffle, vote or reduction that holds a lane until those of its mask have come or exited."""
    return isinstance(statement, Collective) and statement.scope is Scope.WARP and statement.op != "activemask"


def is_pipeline_step(statement: Statement) -> bool:
    """Whether it belongs to a split barrier, a cluster or the async proxy, so that barriers alone do not order it."""
    is_peer = isinstance(statement, Assign) and statement.op == "peer"
    return is_peer or isinstance(statement, Initialise | Arrive | Await | BulkCopy | MatrixRead)
