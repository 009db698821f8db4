"""An atomic in place of a `+=`, `-=`, `++` or `--` that threads race on, and whose result nothing uses."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from gpurepair.frontend.syntax import children_of
from gpurepair.ir import nodes as il
from gpurepair.repairer.editing.text import Edit, Text
from gpurepair.repairer.editing.tree import RewriteError, part, unwrapped
from gpurepair.repairer.faults.proposals import Fault, Step

_TYPES = {"cuda": (il.I32, il.I64, il.F32, il.F64, il.F16, il.BF16), "opencl": (il.I32,)}


def atomic_updates(fault: Fault) -> Iterator[list[Step]]:
    racing = {position for each in fault.defects("race") for position in each.locations}
    updates = [each for each in fault.flow.statements if isinstance(each, il.Store) and _is_update(fault, each)]
    # All the updates of an array must be atomic for any to be.
    arrays = {name for each in updates if each.position in racing for name in fault.flow.targets(each.pointer)}
    found = (_atomic(fault, each) for each in updates if arrays & fault.flow.targets(each.pointer))
    yield from filter(None, [list({step[:2]: step for step in found if step}.values())])


def _is_update(fault: Fault, store: il.Store) -> bool:
    """In the element's own type. `count += 0.5` rounds the sum, and an atomic would round the amount."""
    definitions = fault.flow.definitions
    total = definitions.get(store.values[0]) if isinstance(store.values[0], il.Var) else None
    if not (isinstance(total, il.Assign) and total.op in ("add", "sub", "fadd", "fsub", "math.fma")):
        return False
    olds = (definitions.get(each) for each in total.args if isinstance(each, il.Var))
    is_own = any(isinstance(each, il.Load) and each.pointer == store.pointer for each in olds)
    return is_own and len(store.values) == 1 and total.target.type in _TYPES[fault.kernel.language]


def _atomic(fault: Fault, store: il.Store) -> Step | None:
    with suppress(RewriteError):
        file, document, node = fault.spot(store.position)
        statement = document.statement_at(node.start_byte)
        if statement is None or statement.type != "expression_statement":
            return None
        update = unwrapped(children_of(statement)[0])
        operator = document.read(part(update, "operator"))
        if operator not in ("+=", "-=", "++", "--") or part(update, "operator") != node:
            return None
        cell = unwrapped(part(update, "left" if "=" in operator else "argument"))
        amount = document.copy(part(update, "right")) if "=" in operator else Text.new("1")
        is_pointed_at = cell.type == "pointer_expression" and document.read(cell).startswith("*")
        address = document.copy(part(cell, "argument")) if is_pointed_at else Text.join("&", document.copy(cell))
        function = "atomic_add" if document.opencl else "atomicAdd"
        if operator[0] == "-" and store.values[0].type == il.I32:
            function = "atomic_sub" if document.opencl else "atomicSub"
        elif operator[0] == "-":
            amount = Text.join("-(", amount, ")")
        edit = Edit(update.start_byte, update.end_byte, Text.join(function, "(", address, ", ", amount, ")"))
        return Step(file, update.start_byte, (edit,), f"Turn the `{operator}` into {function}", "restructure")
    return None
