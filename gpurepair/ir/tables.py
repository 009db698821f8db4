"""Arrays inside an argument that is passed by value, where the thread chooses the entry: `table.chunk[blockIdx.x]`.

The front end copies such an argument into private memory, where nothing says that all threads see the same entries.
Here each of those arrays becomes one in constant memory, which a condition can then speak of. It may hold anything,
so a proof for the new kernel is one for the old.
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import Dataflow, written_pointer
from gpurepair.ir.editing import Body, Code
from gpurepair.ir.operations import PER_THREAD

_ENTRY = re.compile(r"(.+?)(\[\d+\])+")


class _Table(NamedTuple):
    name: str
    entries: list[il.Parameter]

    @property
    def start(self) -> int:
        return self.entries[0].offset

    @property
    def array(self) -> il.Array:
        first, type_ = self.entries[0], self.entries[0].value.type
        size = len(self.entries) * type_.size
        return il.Array(self.name, il.Space.CONSTANT, self.name, size, type_.size, type_, first.signed)


def entries_of(kernel: il.Kernel, name: str) -> list[str]:
    """The parameters that make up a table."""
    return [each.name for each in kernel.parameters if (match := _ENTRY.fullmatch(each.name)) and match[1] == name]


def with_tables(kernel: il.Kernel) -> il.Kernel:
    entries: dict[str, list[il.Parameter]] = defaultdict(list)
    for parameter in kernel.parameters:
        if match := _ENTRY.fullmatch(parameter.name):
            entries[match[1]].append(parameter)
    if not entries or any(array.name in entries for array in kernel.arrays):
        return kernel
    flow = Dataflow(kernel)
    found: dict[int, tuple[_Table, il.Operand]] = {}
    for copy, index in _copies(flow).items():
        tables = [_Table(name, each) for name, each in entries.items() if each[0].index == index]
        for load in (s for s in flow.statements if isinstance(s, il.Load) and flow.targets(s.pointer) == {copy}):
            start, varying = _constant_part(flow, load.pointer, copy)
            table = next((t for t in tables if start is not None and 0 <= start - t.start < (t.array.size or 0)), None)
            types = {target.type for target in load.targets}
            if table and types == {table.array.element} and _is_threads_choice(flow, varying):
                found[id(load)] = table, il.Address(copy)
    if not found:
        return kernel
    body = Body(kernel)

    def redirected(load: il.Statement) -> list[il.Statement] | None:
        if id(load) not in found or not isinstance(load, il.Load):
            return None
        (table, copy), code = found[id(load)], Code(body, load.position)
        distance = code.compute(
            "sub", il.I64, *(code.compute("bitcast", il.I64, each) for each in (load.pointer, copy))
        )
        offset = code.compute("sub", il.I64, distance, il.Const(table.start, il.I64))
        pointer = code.compute("offset", il.PTR, il.Address(table.name), offset)
        return [*code.statements, replace(load, pointer=pointer)]

    body.rewrite(redirected)
    arrays = {table.name: table.array for table, _ in found.values()}
    return replace(body.as_kernel(), arrays=(*kernel.arrays, *arrays.values()))


def _copies(flow: Dataflow) -> dict[str, int]:
    """The private arrays that are written only with one argument, each field in its place, with its index."""
    parameters: dict[il.Operand, il.Parameter] = {parameter.value: parameter for parameter in flow.kernel.parameters}
    entry = {id(statement) for statement in flow.kernel.blocks[0].statements}
    indices: dict[str, set[int | None]] = defaultdict(set)
    for statement in flow.statements:
        pointer = written_pointer(statement)
        for name in flow.targets(pointer) & flow.private if pointer else ():
            start, varying = _constant_part(flow, pointer, name) if pointer else (None, [])
            if start is None or varying or id(statement) not in entry or not isinstance(statement, il.Store):
                indices[name].add(None)
                continue
            for value in statement.values:
                if not (isinstance(value, il.Var) and isinstance(flow.definitions.get(value), il.Havoc)):
                    is_field = value in parameters and parameters[value].offset == start
                    indices[name].add(parameters[value].index if is_field else None)
                start += value.type.size
    return {
        name: index for name, found in indices.items() if len(found) == 1 and (index := next(iter(found))) is not None
    }


def _constant_part(flow: Dataflow, pointer: il.Operand, array: str) -> tuple[int | None, list[il.Operand]]:
    """The constant offsets that lead to it from the array's start, added up, and the others."""
    start, varying = 0, list[il.Operand]()
    while isinstance(pointer, il.Var):
        step = flow.definitions.get(pointer)
        if not (isinstance(step, il.Assign) and step.op == "offset"):
            return None, []
        pointer, amount = step.args
        if isinstance(amount, il.Const):
            start += amount.bits
        else:
            varying.append(amount)
    return (start if pointer == il.Address(array) else None), varying


def _is_threads_choice(flow: Dataflow, amounts: list[il.Operand]) -> bool:
    """A loop over the entries is better left as it is: written out, it reads the arguments themselves."""
    definitions = map(flow.definitions.get, flow.sources(amounts))
    return any(isinstance(each, il.Assign) and each.op in PER_THREAD for each in definitions)
