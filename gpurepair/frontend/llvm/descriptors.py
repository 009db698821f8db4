"""Finds what the descriptors of asynchronous operations stand for: a matrix's array, and a tensor map's tensor.

A tensor map is filled in by the driver, and the kernel cannot read it. So each gives the kernel an array of its own,
and a further parameter for the size of its box.
"""

from __future__ import annotations

import re
from dataclasses import replace

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm.context import Context
from gpurepair.frontend.llvm.folding import split_offset
from gpurepair.frontend.llvm.private import forward_private
from gpurepair.frontend.llvm.tidy import tidy
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.nodes import (
    I32,
    Address,
    Assign,
    Block,
    BulkCopy,
    Collective,
    Kernel,
    MatrixRead,
    Operand,
    Parameter,
    Space,
    Statement,
    Var,
)
from gpurepair.ir.operands import operands_of

_ASSUMPTION = "each tensor map has a tensor of its own, whose boxes at different coordinates do not overlap"


def bind_operands(blocks: list[Block], context: Context, parameters: list[Parameter]) -> list[Block]:
    """`parameters` gains those for the boxes, and loses the maps' own bytes."""
    if not any(map(_has_descriptor, (statement for block in blocks for statement in block.statements))):
        return blocks
    binder = _Binder(blocks, context, parameters)
    bound = tidy([replace(block, statements=tuple(map(binder.bind, block.statements))) for block in blocks])
    blocks = forward_private(bound, context.arrays)  # the copy of a map that was passed by value is now unused
    used = {x for block in blocks for node in (*block.statements, block.terminator) for x in operands_of(node)}
    parameters[:] = [each for each in parameters if each.value in used or ".opaque[" not in each.name]
    return blocks


def _has_descriptor(statement: Statement) -> bool:
    return isinstance(statement, MatrixRead) or (isinstance(statement, BulkCopy) and bool(statement.coordinates))


class _Binder:
    def __init__(self, blocks: list[Block], context: Context, parameters: list[Parameter]) -> None:
        self._context, self._parameters = context, parameters
        self._flow = Dataflow(Kernel("", tuple(parameters), tuple(context.arrays.values()), tuple(blocks)))
        self._steps = {var: step for var, step in self._flow.definitions.items() if isinstance(step, Assign)}
        self._arguments = 1 + max((parameter.index for parameter in parameters), default=-1)
        self._tensors: dict[tuple[Operand, int], tuple[Address, Var]] = {}

    def bind(self, statement: Statement) -> Statement:
        if isinstance(statement, MatrixRead):
            arrays = [self._context.arrays.get(name) for name in self._arrays_behind(statement.descriptor)]
            if len(arrays) != 1 or arrays[0] is None or arrays[0].space is not Space.SHARED:
                raise UnsupportedError(f"{statement.position}: cannot model a matrix descriptor of no one shared array")
            return replace(statement, base=Address(arrays[0].name))
        if not isinstance(statement, BulkCopy) or not statement.coordinates:
            return statement
        if statement.barrier is None:
            tensor, box = self._tensor(statement.destination, statement)
            return replace(statement, destination=tensor, length=box)
        tensor, box = self._tensor(statement.source, statement)
        return replace(statement, source=tensor, length=box)

    def _arrays_behind(self, descriptor: Operand) -> set[str]:
        """A descriptor is often passed through a shuffle, so that the compiler keeps it in a uniform register."""
        flow = self._flow
        steps = (flow.definitions.get(var) for var in flow.sources([descriptor], False))
        shuffled = (step.args[0] for step in steps if isinstance(step, Collective) and step.op == "shuffle.index")
        return flow.targets(descriptor).union(*map(flow.targets, shuffled))

    def _tensor(self, tensor_map: Operand, copy: BulkCopy) -> tuple[Address, Var]:
        context = self._context
        root, offset = split_offset(tensor_map, self._steps)
        while isinstance(root, Var) and (step := self._steps.get(root)) and (inner := _unchanged(step)):
            root, more = split_offset(inner, self._steps)
            offset += more
        if not isinstance(root, Address):
            raise UnsupportedError(f"{copy.position}: cannot model a tensor map that is chosen at run time")
        if (root, offset) not in self._tensors:
            name = self._name(context.arrays[root.array].label, offset)
            box = Var(context.build.names.fresh("box"), I32)
            self._parameters.append(Parameter(f"{name}.box_bytes", box, False, self._arguments + len(self._tensors)))
            self._tensors[root, offset] = context.add_pointee(f"the tensor of {name}", Space.GLOBAL, {}), box
            context.assumptions[_ASSUMPTION] = None
        return self._tensors[root, offset]

    def _name(self, label: str, offset: int) -> str:
        """As the source would write it, if it is a field of an argument."""
        fields = (each.name for each in self._parameters if each.offset == offset and each.name.startswith(f"{label}."))
        if field := next(fields, None):
            return re.sub(r"\.(opaque|byte\d+$).*", "", field) + (f".at{offset}" if offset and ".byte" in field else "")
        return f"{label}.at{offset}" if offset else label


def _unchanged(step: Assign) -> Operand | None:
    """The value that it only passes on."""
    return step.args[0] if step.op in ("copy", "bitcast") else None
