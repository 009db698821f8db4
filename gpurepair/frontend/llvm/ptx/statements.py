"""Splits an `asm` statement into declarations and instructions, and binds its operands."""

from __future__ import annotations

import re

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm import memory
from gpurepair.frontend.llvm.builder import Values
from gpurepair.frontend.llvm.context import PtxRegister
from gpurepair.frontend.llvm.intrinsics import Call
from gpurepair.frontend.llvm.nvvm import refuse_out_of_reach
from gpurepair.frontend.llvm.ptx.arithmetic import ARITHMETIC
from gpurepair.frontend.llvm.ptx.asynchronous import without_wait_loops
from gpurepair.frontend.llvm.ptx.effects import EFFECTS, HINTS
from gpurepair.frontend.llvm.ptx.machine import TYPES, Machine, Step, names_in
from gpurepair.frontend.llvm.ptx.packed import VIDEO, video
from gpurepair.frontend.llvm.types import Leaf
from gpurepair.ir.nodes import BOOL, Space

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.S)
_PLACEHOLDER = re.compile(r"\$\{(\d+)(?::\w+)?\}")
_DECLARATION = re.compile(r"\.reg\s*\.(\w+)\s+(.*)", re.S)
_INSTRUCTION = re.compile(r"(?:@\s*(!?\s*[\w%$]+)\s+)?([a-z]\w*)((?:\s*\.(?:\w|::)+)*)(?![\w$]|\s*:)(.*)", re.S)
_OPERAND = re.compile(r"(?:\{[^}]*\}|\[[^\]]*\]|[^,])+")
_NAME = re.compile(r"[%\w$]+")
_RULES = ARITHMETIC | EFFECTS


def lower_assembly(call: Call) -> Values:
    text, constraints = call.instruction.assembly or ("", "")
    machine = Machine(call.context)
    outputs = _bind(machine, call, constraints)
    inputs = {name: value for name, value in machine.values.items() if name not in outputs}
    text = without_wait_loops(_PLACEHOLDER.sub(r"$\1", _COMMENT.sub("", text)))
    scopes = _Scopes(machine, text)
    for piece in text.split(";"):
        statement = piece.lstrip(" \t\r\n{}")
        scopes.follow(piece[: len(piece) - len(statement)])
        if declaration := _DECLARATION.fullmatch(statement):
            scopes.declare(declaration[1], declaration[2])
        elif statement and not statement.startswith(".pragma"):
            _run(machine, statement.strip())
        if call.build.ended:
            return ()
    scopes.keep_open_registers()
    if any(machine.values.get(name) != value for name, value in inputs.items()):
        call.context.assumptions["inline PTX that overwrites an input operand changes no variable by it"] = None
    return tuple(map(machine.register, outputs))


def _bind(machine: Machine, call: Call, constraints: str) -> list[str]:
    """Makes a register of each operand, and gives the outputs' names. Outputs come first."""
    kinds = [kind for kind in constraints.split(",") if kind and not kind.startswith("~")]
    if "*" in constraints or len(kinds) != len(call.types) + len(call.args):
        raise UnsupportedError("an operand of inline PTX that is not one register")
    outputs = [f"${number}" for number in range(len(call.types))]
    machine.types.update(zip(outputs, call.types, strict=True))
    for number, value in enumerate(call.args, len(outputs)):
        machine.types[f"${number}"] = value.type
        machine.write(f"${number}", value)
        if kinds[number].isdigit():
            machine.write(f"${kinds[number]}", value)
    return outputs


class _Scopes:
    """A register that is declared between braces hides one of the same name until they close.

    The braces may close in a later statement. Until then the register lives in a local variable, so that it follows
    the control flow between the statements.
    """

    def __init__(self, machine: Machine, text: str) -> None:
        self._machine, self._context = machine, machine.context
        self._hidden: list[Machine] = [Machine(machine.context)]
        self._declared: list[list[str]] = [[]]
        self._inherited = self._context.ptx_registers.keys() & set(_NAME.findall(text))
        for name in sorted(self._inherited):
            cell, leaf, _ = self._context.ptx_registers[name]
            machine.types[name] = leaf.type
            (machine.values[name],) = memory.read(self._context, cell, [leaf], leaf.size)

    def follow(self, braces: str) -> None:
        context = self._context
        for brace in braces:
            if brace == "{":
                self._hidden.append(Machine(context))
                self._declared.append([])
            elif brace == "}" and len(self._hidden) > 1:
                hidden = self._hidden.pop()
                self._declared.pop()
                self._machine.types.update(hidden.types)
                self._machine.values.update(hidden.values)
            elif brace == "}":
                context.ptx_depth -= 1
                self._declared[0].clear()
                kept = context.ptx_registers.items()
                context.ptx_registers = {name: cell for name, cell in kept if cell.depth <= context.ptx_depth}

    def keep_open_registers(self) -> None:
        context, machine = self._context, self._machine
        kept = self._inherited & context.ptx_registers.keys()
        for depth, names in enumerate(self._declared, context.ptx_depth):
            for name in names:
                if name in context.ptx_registers and context.ptx_registers[name].depth < depth:
                    raise UnsupportedError(f"the PTX register '{name}', which hides one of another asm statement")
                type = machine.types[name]
                cell = context.add_variable("ptx", Space.PRIVATE, context.module.line("i64").type(), {})
                context.ptx_registers[name] = PtxRegister(cell, Leaf(0, type, type.size), depth)
                kept.add(name)
        context.ptx_depth += len(self._declared) - 1
        for name in sorted(kept & machine.values.keys()):
            cell, leaf, _ = context.ptx_registers[name]
            memory.write(context, cell, [leaf], (machine.values[name],), leaf.size)

    def declare(self, type: str, names: str) -> None:
        machine, hidden = self._machine, self._hidden[-1]
        if type not in TYPES:
            raise UnsupportedError(f"a PTX register of type .{type}")
        for written in names_in(names):
            family = re.fullmatch(r"(.*)<(\d{1,4})>", written)
            for name in [f"{family[1]}{index}" for index in range(int(family[2]))] if family else [written]:
                if name in machine.types:
                    hidden.types[name], hidden.values[name] = machine.types[name], machine.register(name)
                self._declared[-1].append(name)
                machine.types[name] = TYPES[type]
                machine.values.pop(name, None)


def _run(machine: Machine, statement: str) -> None:
    match = _INSTRUCTION.fullmatch(statement)
    if match is None:
        raise UnsupportedError(f"the inline PTX '{statement.splitlines()[0]}'")
    guard, opcode, modifiers, rest = match.groups()
    operands = [operand.strip() for operand in _OPERAND.findall(rest.strip())]
    step = Step(machine, opcode, "".join(modifiers.split()).split(".")[1:], operands)
    refuse_out_of_reach(step.name)
    if opcode in HINTS:
        return
    rule = _RULES.get(opcode) or (video if VIDEO.fullmatch(opcode) else None)
    if rule is None:
        raise step.unsupported()
    if guard is None:
        rule(step)
        return
    if "cc" in step.modifiers:
        raise step.unsupported()
    written = [name for name in (step.destinations if operands else ()) if name in machine.types]

    def action() -> Values:
        rule(step)
        return tuple(map(machine.register, written))

    before = tuple(map(machine.register, written))
    machine.values.update(zip(written, before, strict=True))
    after = machine.context.build.when(machine.read(guard, BOOL), action, before)
    machine.values.update(zip(written, after, strict=True))
