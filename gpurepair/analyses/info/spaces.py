"""Finds the memory that each flat pointer of a module can point into, through calls and local variables."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from gpurepair.frontend.llvm.context import SPACES
from gpurepair.frontend.llvm.module import Function, Module, without_casts
from gpurepair.frontend.llvm.syntax import NAME, Instruction, Value

UNKNOWN = "unknown"
_PRIVATE = 5

Target = str | tuple[str, str]
"""A space, or a local variable by its function and name."""

_MENTION = re.compile(rf"@{NAME}(?![-\w.$(])")
_DERIVED = {"getelementptr", "addrspacecast", "bitcast", "phi", "select", "freeze", "extractvalue", "insertvalue"}
_HARMLESS = ("@llvm.lifetime.", "@llvm.memset.", "@llvm.var.annotation")


class Targets:
    """The order of instructions is ignored, and a local variable is one cell."""

    def __init__(self, module: Module, code: Mapping[str, list[Instruction]]) -> None:
        self._module = module
        self._values: dict[tuple[str, str], set[Target]] = defaultdict(set)
        self._contents: dict[Target, set[Target]] = defaultdict(set)
        self._changed = True
        self._seed_arguments(code)
        while self._changed:
            self._changed = False
            for name, instructions in code.items():
                for instruction in instructions:
                    self._step(name, instruction)

    def spaces(self, function: str, pointers: Iterable[Value]) -> tuple[str, ...]:
        targets = {target for pointer in pointers for target in self._of(function, pointer) or {UNKNOWN}}
        return tuple(sorted({target if isinstance(target, str) else "private" for target in targets}))

    def _seed_arguments(self, code: Mapping[str, list[Instruction]]) -> None:
        module = self._module
        texts = [function.body or "" for function in module.functions.values()]
        texts += [line for name, line in module.global_lines.items() if not name.startswith("@llvm.")]
        taken = {name for text in texts for name in _MENTION.findall(text)}
        called = {step.callee.text for name in code for step in code[name] if step.callee and step.callee.text != name}
        for name in code:
            function = module.functions[name]
            for parameter in function.parameters:
                key = name, parameter.text
                if function.is_kernel and parameter.byval:
                    self._values[key], self._contents[key] = {key}, {"global"}
                elif function.is_kernel:
                    self._values[key] = {"global"}
                elif name in taken or name not in called:
                    self._values[key] = {UNKNOWN}

    def _of(self, function: str, value: Value) -> set[Target]:
        if not value.type.holds_pointer:
            return set()
        space = value.type.address_space
        if space and space != _PRIVATE:
            return {str(SPACES.get(space, "global"))}
        if value.text.startswith("%"):
            return self._values[function, value.text]
        if value.expression and value.expression.opcode == "inttoptr":
            return {UNKNOWN}
        parts = value.expression.operands if value.expression else value.items
        return {"global"} if value.text.startswith("@") else self._of_all(function, parts)

    def _of_all(self, function: str, values: Iterable[Value]) -> set[Target]:
        return {target for value in values for target in self._of(function, value)}

    def _add(self, known: set[Target], more: set[Target]) -> None:
        if not more <= known:
            known |= more
            self._changed = True

    def _read(self, places: set[Target]) -> set[Target]:
        return {t for place in places for t in ({UNKNOWN} if isinstance(place, str) else self._contents[place])}

    def _write(self, places: set[Target], pointers: set[Target]) -> None:
        for place in tuple(places):
            if isinstance(place, str):
                self._escape(pointers)
            else:
                self._add(self._contents[place], pointers)

    def _escape(self, pointers: set[Target]) -> None:
        for target in tuple(pointers):
            self._add(self._contents[target], {UNKNOWN})

    def _step(self, function: str, step: Instruction) -> None:
        result, operands = self._values[function, step.result], step.operands
        if step.opcode == "alloca":
            self._add(result, {(function, step.result)})
        elif step.opcode in _DERIVED:
            self._add(result, self._of_all(function, operands))
        elif step.opcode == "load":
            self._add(result, self._read(self._of(function, operands[0])) if step.type.holds_pointer else set())
        elif step.opcode == "store":
            self._write(self._of(function, operands[1]), self._of(function, operands[0]))
        elif step.opcode == "ret":
            self._add(self._values[function, "ret"], self._of_all(function, operands))
        elif step.callee:
            self._call(function, step, self._module.functions.get(without_casts(step.callee).text))
        elif step.result:
            self._escape(set() if step.opcode == "icmp" else self._of_all(function, operands))
            self._add(result, {UNKNOWN})

    def _call(self, function: str, step: Instruction, callee: Function | None) -> None:
        result = self._values[function, step.result]
        arguments = [self._of(function, operand) for operand in step.operands]
        if callee and callee.body is not None:
            for parameter, argument in zip(callee.parameters, arguments, strict=False):
                self._add(self._values[callee.name, parameter.text], argument)
            self._add(result, self._values[callee.name, "ret"])
        elif callee and callee.name.startswith(("@llvm.memcpy.", "@llvm.memmove.")):
            self._write(arguments[0], self._read(arguments[1]))
        elif not (callee and callee.name.startswith(_HARMLESS)):
            self._escape(set().union(*arguments))
            self._add(result, {UNKNOWN})
