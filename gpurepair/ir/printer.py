"""Writes a program as text, which `parser.py` reads back. docs/il.md describes the format."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import MISSING, fields

from gpurepair.ir import nodes
from gpurepair.ir.nodes import (
    NOWHERE,
    Address,
    Block,
    Const,
    Edge,
    Kernel,
    Operand,
    Position,
    Program,
    Statement,
    Terminator,
    Unmodelled,
    Var,
)

__all__ = ["VERSION", "print_kernel", "print_program"]

VERSION = 1

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")


def print_program(program: Program) -> str:
    head = [f"version {VERSION};"]
    head += [f"note {json.dumps(note)};" for note in program.notes]
    head += [f"depends {json.dumps(path)};" for path in program.dependencies]
    return "\n\n".join(["\n".join(head), *map(print_kernel, program.kernels)]) + "\n"


def print_kernel(kernel: Kernel | Unmodelled) -> str:
    if isinstance(kernel, Unmodelled):
        error = f"{int(kernel.error.exit_code)} {json.dumps(str(kernel.error))}"
        return f"unmodelled {json.dumps(kernel.name)} {error}{_at(kernel.position, NOWHERE)};"
    skipped = ("name", "parameters", "arrays", "blocks", "position", "names")
    lines = [f"kernel {json.dumps(kernel.name)}{_attributes(kernel, *skipped)}{_at(kernel.position, NOWHERE)}", "{"]
    for array in kernel.arrays:
        label = "" if array.label == array.name else f" {{:label {json.dumps(array.label)}}}"
        attributes = _attributes(array, "name", "space", "label")
        lines.append(f"  array {_name('@', array.name)}: {array.space}{label}{attributes};")
    for parameter in kernel.parameters:
        value = _declared(parameter.value) if isinstance(parameter.value, Var) else _operand(parameter.value)
        lines.append(f"  param {json.dumps(parameter.name)} = {value}{_attributes(parameter, 'name', 'value')};")
    lines += [f"  name {_name('%', variable)} = {json.dumps(name)};" for variable, name in kernel.names.items()]
    for block in kernel.blocks:
        lines += _block(block, kernel.position)
    return "\n".join([*lines, "}"])


def _block(block: Block, home: Position) -> list[str]:
    params = f"({', '.join(map(_declared, block.params))})" if block.params else ""
    body = [f"  {_node(node)}{_at(node.position, home)};" for node in (*block.statements, block.terminator)]
    return ["", f"{_name('^', block.label)}{params}:", *body]


def _name(sigil: str, name: str) -> str:
    return sigil + (name if _PLAIN.fullmatch(name) else json.dumps(name))


def _declared(variable: Var) -> str:
    return f"{_name('%', variable.name)}: {variable.type}"


def _operand(value: Operand) -> str:
    if isinstance(value, Const):
        if value.type.kind != "i":
            return f"{value.bits:#x}:{value.type}"
        is_negative = value.type.bits > 1 and value.bits >> (value.type.bits - 1)
        return f"{value.bits - (1 << value.type.bits) if is_negative else value.bits}:{value.type}"
    return _name("@", value.array) if isinstance(value, Address) else _name("%", value.name)


def _operands(values: Iterable[Operand]) -> str:
    return f"({', '.join(map(_operand, values))})"


def _edge(edge: Edge) -> str:
    return _name("^", edge.target) + (_operands(edge.args) if edge.args else "")


def _at(position: Position, home: Position) -> str:
    """The file and function are left out where they are the kernel's."""
    frames = []
    frame: Position | None = position
    while frame is not None:
        file = "" if frame.file == home.file else f"{json.dumps(frame.file)} "
        function = "" if frame.function == home.function else f" in {json.dumps(frame.function)}"
        frames.append(f"{file}{frame.line}:{frame.column}{function}")
        frame = frame.caller
    return "" if position == NOWHERE else f" at {' from '.join(frames)}"


def _attribute_value(value: object) -> str:
    if isinstance(value, (Var, Const, Address)):
        return _operand(value)
    if isinstance(value, nodes.Type):
        return json.dumps(str(value))
    if isinstance(value, (tuple, frozenset)):
        return ", ".join(map(_attribute_value, value if isinstance(value, tuple) else sorted(value)))
    return json.dumps(value.hex() if isinstance(value, bytes) else value)


def _attributes(node: Statement | Terminator | Kernel | nodes.Array | nodes.Parameter, *skipped: str) -> str:
    """The other fields, where they differ from their defaults."""
    text = ""
    for field in fields(node):
        value = getattr(node, field.name)
        is_default = value is None if field.default is MISSING else value == field.default
        if field.name not in (*skipped, "position") and not is_default:
            text += f" {{:{field.name} {_attribute_value(value)}".rstrip() + "}"
    return text


def _node(node: Statement | Terminator) -> str:
    match node:
        case nodes.Assign(target, op, args):
            return f"{_declared(target)} := {_name('', op)}{_operands(args)}"
        case nodes.Havoc(target, reason):
            return f"havoc {_declared(target)} {json.dumps(reason)}{_attributes(node, 'target', 'reason')}"
        case nodes.Load(targets, pointer):
            rest = _attributes(node, "targets", "pointer")
            return f"load {', '.join(map(_declared, targets))} := [{_operand(pointer)}]{rest}"
        case nodes.Store(pointer, values):
            rest = _attributes(node, "pointer", "values")
            return f"store [{_operand(pointer)}] := {', '.join(map(_operand, values))}{rest}"
        case nodes.Copy(destination, source, length):
            rest = _attributes(node, "destination", "source", "length")
            return f"copy {_operands((destination, source, length))}{rest}"
        case nodes.Fill(destination, byte, length):
            return f"fill {_operands((destination, byte, length))}{_attributes(node, 'destination', 'byte', 'length')}"
        case nodes.Touch(writes, pointer, length):
            rest = _attributes(node, "writes", "pointer", "length", "any_share")
            return f"touch {'write' if writes else 'read'} {_operands((pointer, length))}{rest}"
        case nodes.Atomic(target, op, pointer, args, scope):
            rest = _attributes(node, "target", "op", "pointer", "args", "scope")
            return f"atomic {scope} {_declared(target)} := {_name('', op)}{_operands((pointer, *args))}{rest}"
        case nodes.BulkCopy(destination, source, length, coordinates):
            rest = _attributes(node, "destination", "source", "length", "coordinates")
            return f"bulk {_operands((destination, source, length, *coordinates))}{rest}"
        case nodes.MatrixRead(base, descriptor):
            return f"matrix {_operands((base, descriptor))}{_attributes(node, 'base', 'descriptor')}"
        case nodes.ProxyFence():
            return f"proxy_fence{_attributes(node)}"
        case nodes.Initialise(pointer, count):
            return f"initialise {_operands((pointer, count))}"
        case nodes.Arrive(kind, barrier, count, token=token):
            rest = _attributes(node, "kind", "barrier", "count", "token")
            return f"arrive {kind} {f'{_declared(token)} := ' if token else ''}{_operands((barrier, count))}{rest}"
        case nodes.Await(kind, barrier, outcome=outcome):
            rest = _attributes(node, "kind", "barrier", "outcome")
            return f"await {kind} {f'{_declared(outcome)} := ' if outcome else ''}{_operands((barrier,))}{rest}"
        case nodes.Collective(target, op, scope, _, args):
            rest = _attributes(node, "target", "op", "scope", "args")
            return f"collective {scope} {_declared(target)} := {_name('', op)}{_operands(args)}{rest}"
        case nodes.Barrier(scope) | nodes.Fence(scope):
            return f"{type(node).__name__.lower()} {scope}{_attributes(node, 'scope')}"
        case nodes.Site(number):
            return f"site {number}"
        case nodes.Claim(kind, condition):
            return f"{kind} {_operand(condition)}{_attributes(node, 'kind', 'condition')}"
        case nodes.Commit() | nodes.Wait():
            return type(node).__name__.lower() + _attributes(node)
        case nodes.Jump(edge):
            return f"goto {_edge(edge)}"
        case nodes.Branch(condition, then, otherwise):
            return f"if {_operand(condition)} goto {_edge(then)} else {_edge(otherwise)}"
        case nodes.Return(trap):
            return "trap" if trap else "return"
