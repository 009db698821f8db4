"""Straightens loops such as `while (tiles.next())`, whose counter has a closed form only once the exit is plain.

`next` returns a constant when there is no tile left, and leaves the counter as it is. That path is sent out of the loop
directly, so the counter moves by one on every path that stays.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from gpurepair.engine.inputs import Inputs
from gpurepair.engine.policy import Policy
from gpurepair.engine.statements import Statements
from gpurepair.engine.values import typed
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.flow import loops_in
from gpurepair.ir.graphs import reachable
from gpurepair.ir.operands import map_edges, operands_of
from gpurepair.symbolic.division import mod
from gpurepair.symbolic.logic import as_number
from gpurepair.symbolic.terms import const

_LONGEST_PATH = 3


def with_plain_exits(flow: Dataflow, inputs: Inputs) -> Dataflow:
    shorten = partial(_shortened, flow, Statements(flow, inputs, Policy()))
    blocks = [
        replace(block, terminator=map_edges(block.terminator, shorten))
        if isinstance(block.terminator, il.Jump)
        else block
        for block in flow.kernel.blocks
        if block.label in flow.blocks
    ]
    return Dataflow(replace(flow.kernel, blocks=tuple(blocks)))


def _shortened(flow: Dataflow, engine: Statements, edge: il.Edge) -> il.Edge:
    values: dict[il.Operand, il.Operand] = {}
    passed, following = set[str](), edge
    for _ in range(_LONGEST_PATH if any(isinstance(arg, il.Const) for arg in edge.args) else 0):
        block = flow.blocks[following.target]
        passed.add(block.label)
        values |= {param: values.get(arg, arg) for param, arg in zip(block.params, following.args, strict=True)}
        for step in block.statements:
            args = [values.get(arg, arg) for arg in operands_of(step)]
            if not isinstance(step, il.Assign) or (value := _folded(engine, step, args)) is None:
                return edge
            values[step.target] = value
        if isinstance(end := block.terminator, il.Jump):
            following = end.edge
            continue
        if not isinstance(end, il.Branch) or not isinstance(test := values.get(end.condition), il.Const):
            return edge
        taken = block.edges[0 if test.bits else 1]
        leaves = any(block.label in loop.labels and taken.target not in loop.labels for loop in loops_in(flow.region))
        is_plain = leaves and not _uses(flow, taken.target, set(values), passed)
        return il.Edge(taken.target, tuple(values.get(arg, arg) for arg in taken.args)) if is_plain else edge
    return edge


def _folded(engine: Statements, step: il.Assign, args: list[il.Operand]) -> il.Const | None:
    terms = [typed(const(arg.bits), arg.type) for arg in args if isinstance(arg, il.Const) and arg.type.kind == "i"]
    if not terms or len(terms) < len(args) or step.target.type.kind != "i":
        return None
    value = mod(as_number(engine.values.compute(step, terms)), 1 << step.target.type.bits)
    return il.Const(int(value.value), step.target.type) if value.is_const else None


def _uses(flow: Dataflow, start: str, skipped: set[il.Operand], passed: set[str]) -> bool:
    """Whether a value of the blocks that are passed over is needed from there on, or those blocks come again."""
    labels = reachable([start], lambda label: [edge.target for edge in flow.blocks[label].edges])
    nodes = (node for label in labels for node in (*flow.blocks[label].statements, flow.blocks[label].terminator))
    return not labels.isdisjoint(passed) or any(not skipped.isdisjoint(operands_of(node)) for node in nodes)
