"""The 32-bit values that a kernel uses as indices and loop counters. They must not wrap, though a hash may."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple, TypeGuard

from gpurepair.ir import nodes as il
from gpurepair.ir.flow import blocks_in, loops_in, structure
from gpurepair.ir.graphs import reachable

ARITHMETIC = ("add", "sub", "mul", "shl", "copy", "trunc", "zext", "sext", "select")
"""The operations that an index is built with, and that have one meaning on unbounded integers."""

_SIGNED_DIVISIONS = ("sdiv", "srem")
_TESTS = ("slt", "sle", "ult", "ule")


class Use(NamedTuple):
    """A statement that reads an operand as a number, and so would see it wrap."""

    operand: il.Var
    signed: bool
    is_counter: bool


def overflow_message(use: Use) -> str:
    sign, subject = "a signed" if use.signed else "an unsigned", "loop counter" if use.is_counter else "index"
    return f"32-bit overflow of {sign} {subject}"


class Indices(NamedTuple):
    uses: dict[il.Var, list[Use]]
    """By the target of the statement: an extension or a signed division on the way to an address, or a loop's test."""
    terms: set[il.Operand]
    """What their operands are built from."""


def indices_of(kernel: il.Kernel) -> Indices:
    region = structure(kernel)
    blocks = {block.label: block for block in blocks_in(region)}
    assigns = {s.target: s for block in blocks.values() for s in block.statements if isinstance(s, il.Assign)}
    incoming: dict[il.Operand, list[il.Operand]] = defaultdict(list)
    for edge in (edge for block in blocks.values() for edge in block.edges):
        for param, arg in zip(blocks[edge.target].params, edge.args, strict=True):
            incoming[param].append(arg)

    def terms_of(value: il.Operand, through: tuple[str, ...] = ARITHMETIC) -> list[il.Operand]:
        if (statement := assigns.get(value) if isinstance(value, il.Var) else None) is None:
            return incoming.get(value, [])
        return list(statement.args[statement.op == "select" :]) if statement.op in through else []

    def built_from(values: list[il.Operand]) -> set[il.Operand]:
        return reachable(values, terms_of)

    uses: dict[il.Var, list[Use]] = defaultdict(list)
    offsets = (statement.args[1] for statement in assigns.values() if statement.op == "offset")
    for value in reachable(offsets, lambda value: terms_of(value, ARITHMETIC + _SIGNED_DIVISIONS)):
        statement = assigns.get(value) if isinstance(value, il.Var) else None
        if statement and statement.op in ("zext", "sext", *_SIGNED_DIVISIONS) and _is_word(first := statement.args[0]):
            uses[statement.target].append(Use(first, statement.op != "zext", is_counter=False))
    for loop in loops_in(region):
        ends = (block.terminator for block in blocks_in(loop.body) if {e.target for e in block.edges} - loop.labels)
        conditions = (end.condition for end in ends if isinstance(end, il.Branch))
        for value in reachable(conditions, lambda value: terms_of(value, ("and", "or", "xor", "select"))):
            test = assigns.get(value) if isinstance(value, il.Var) else None
            for side in test.args if test and test.op in _TESTS and value not in uses else ():
                if test and _is_word(side) and not built_from([side]).isdisjoint(loop.head.params):
                    uses[test.target].append(Use(side, test.op[0] == "s", is_counter=True))
    return Indices(dict(uses), built_from([use.operand for each in uses.values() for use in each]))


def _is_word(value: il.Operand) -> TypeGuard[il.Var]:
    return isinstance(value, il.Var) and value.type == il.I32
