"""Splits an `asm` statement into declarations and instructions, and binds its operands."""

from __future__ import annotations

import re

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm.builder import Values
from gpurepair.frontend.llvm.intrinsics import Call
from gpurepair.frontend.llvm.nvvm import refuse_out_of_reach
from gpurepair.frontend.llvm.ptx.arithmetic import ARITHMETIC, VIDEO
from gpurepair.frontend.llvm.ptx.effects import EFFECTS, HINTS
from gpurepair.frontend.llvm.ptx.machine import TYPES, Machine, Step, names_in
from gpurepair.ir.nodes import BOOL

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.S)
_PLACEHOLDER = re.compile(r"\$\{(\d+)(?::\w+)?\}")
_DECLARATION = re.compile(r"\.reg\s*\.(\w+)\s+(.*)", re.S)
_INSTRUCTION = re.compile(r"(?:@\s*(!?\s*[\w%$]+)\s+)?([a-z]\w*)((?:\s*\.(?:\w|::)+)*)(?![\w$]|\s*:)(.*)", re.S)
_OPERAND = re.compile(r"(?:\{[^}]*\}|\[[^\]]*\]|[^,])+")
_RULES = ARITHMETIC | EFFECTS


def lower_assembly(call: Call) -> Values:
    text, constraints = call.instruction.assembly or ("", "")
    machine = Machine(call.context)
    outputs = _bind(machine, call, constraints)
    inputs = {name: value for name, value in machine.values.items() if name not in outputs}
    scopes = _Scopes(machine)
    for piece in _PLACEHOLDER.sub(r"$\1", _COMMENT.sub("", text)).split(";"):
        statement = piece.lstrip(" \t\r\n{}")
        scopes.follow(piece[: len(piece) - len(statement)])
        if declaration := _DECLARATION.fullmatch(statement):
            scopes.declare(declaration[1], declaration[2])
        elif statement and not statement.startswith(".pragma"):
            _run(machine, statement.strip())
        if call.build.ended:
            return ()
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
    """A register that is declared between braces hides one of the same name until they close."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._hidden: list[Machine] = [Machine(machine.context)]

    def follow(self, braces: str) -> None:
        for brace in braces:
            if brace == "{":
                self._hidden.append(Machine(self._machine.context))
            elif brace == "}" and len(self._hidden) > 1:
                hidden = self._hidden.pop()
                self._machine.types.update(hidden.types)
                self._machine.values.update(hidden.values)

    def declare(self, type: str, names: str) -> None:
        machine, hidden = self._machine, self._hidden[-1]
        if type not in TYPES:
            raise UnsupportedError(f"a PTX register of type .{type}")
        for written in names_in(names):
            family = re.fullmatch(r"(.*)<(\d{1,4})>", written)
            for name in [f"{family[1]}{index}" for index in range(int(family[2]))] if family else [written]:
                if name in machine.types:
                    hidden.types[name], hidden.values[name] = machine.types[name], machine.register(name)
                machine.types[name] = TYPES[type]
                machine.values.pop(name, None)


def _run(machine: Machine, statement: str) -> None:
    refuse_out_of_reach(found[0] if (found := re.search(r"[\w.:]*(mbarrier|cluster|bulk)[\w.:]*", statement)) else "")
    match = _INSTRUCTION.fullmatch(statement)
    if match is None:
        raise UnsupportedError(f"the inline PTX '{statement.splitlines()[0]}'")
    guard, opcode, modifiers, rest = match.groups()
    operands = [operand.strip() for operand in _OPERAND.findall(rest.strip())]
    step = Step(machine, opcode, "".join(modifiers.split()).split(".")[1:], operands)
    refuse_out_of_reach(step.name)
    if opcode in HINTS:
        return
    rule = _RULES.get(opcode) or (Step.give_opaque if VIDEO.fullmatch(opcode) else None)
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
