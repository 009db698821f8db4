"""What one host instruction computes from registers and memory. Jumps and calls are the interpreter's."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from gpurepair.frontend.llvm import syntax
from gpurepair.frontend.llvm.syntax import BINARY, CASTS, Instruction
from gpurepair.frontend.llvm.types import LlvmType
from gpurepair.ir.nodes import Position
from gpurepair.launches.host.body import Body, NotFollowed
from gpurepair.launches.host.code import position_of
from gpurepair.launches.host.constants import offset_in
from gpurepair.launches.host.contents import Piece, Value, as_contents, number, span
from gpurepair.launches.host.machine import Machine
from gpurepair.launches.host.memory import State
from gpurepair.launches.host.regions import Kind
from gpurepair.launches.host.values import Unknown, convert
from gpurepair.symbolic.logic import as_number, eq, negate
from gpurepair.symbolic.terms import ONE, ZERO, Op, Term

RETURN = ""
"""The label that a function returns to, and the name of its result."""


@dataclass(slots=True)
class Frame:
    body: Body
    caller: Frame | None
    context: int
    registers: dict[str, Value]
    depth: int
    location: str = ""
    locals: list[Unknown] = field(default_factory=list)
    configuration: Unknown | None = None
    gap: int | None = None
    """Between the operands of the last comparison, if both were constants."""
    loop_gaps: dict[str, int | None] = field(default_factory=dict)
    """The same, for the last test that could have ended each loop."""

    def position(self) -> Position:
        frame: Frame | None = self
        while frame:
            entity = frame.body.entity
            if not entity.is_stub and (position := entity.unit.debug.position(frame.location)):
                return position
            frame = frame.caller
        return position_of(self.body.entity)


class Evaluator:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._memory, self._unknowns = machine, machine.memory, machine.unknowns
        self._arithmetic = machine.arithmetic
        self._slots: dict[tuple[int, str], Unknown] = {}
        self._constants: dict[tuple[int, str], Value] = {}
        self.handlers: dict[str, Callable[[Frame, State, Instruction], Value | None]] = {
            **dict.fromkeys(BINARY, self._binary),
            **dict.fromkeys(CASTS, self._cast),
            **dict.fromkeys(("icmp", "fcmp"), self._compare),
            **dict.fromkeys(("extractvalue", "insertvalue"), self._member),
            **dict.fromkeys(("atomicrmw", "cmpxchg", "fence"), self._atomic),
            "alloca": self._alloca, "load": self._load, "store": self._store, "getelementptr": self._offset,
            "select": self._select, "phi": self._phi,
        }  # fmt: skip

    def remember(self, frame: Frame, state: State, name: str, value: Value, type_: LlvmType) -> None:
        """A result and a phi are kept in memory, so that they are joined and widened with the rest."""
        base = self.slot(frame, name, None)
        state.objects[base] = as_contents(span(as_number(value) if isinstance(value, Term) else value, type_.size))
        if frame.body.loops and name != RETURN:
            self._memory.store(state, base.term, state.objects[base].read(0, type_.size))

    def recall(self, frame: Frame, state: State, name: str, type_: LlvmType) -> Value:
        return self.typed(state.objects[self.slot(frame, name, None)].read(0, type_.size), type_)

    def typed(self, value: Value, type_: LlvmType) -> Value:
        if type_.kind == "ptr":
            self._unknowns.mark_pointer(value := number(value))
        elif type_.bits == 1:
            return value if isinstance(value, Term) and value.is_truth_value else negate(eq(number(value), 0))
        elif isinstance(value, tuple) and len(value) == 1 and isinstance(value[0].value, Term):
            return value[0].value
        return value

    def value(self, frame: Frame, operand: syntax.Value) -> Value:
        text = operand.text
        if text[0] == "%":
            return frame.registers[text]
        unit = frame.body.entity.unit
        if text[0] in "@-0123456789" and operand.type.kind != "float":
            if (key := (id(unit), text)) not in self._constants:
                self._constants[key] = self._machine.constants.value(unit, operand)
            return self._constants[key]
        return self._machine.constants.value(unit, operand)

    def term(self, frame: Frame, operand: syntax.Value) -> Term:
        return number(self.value(frame, operand))

    def slot(self, frame: Frame, name: str, size: Term | None) -> Unknown:
        """An earlier call in this context has returned, so its object can serve again."""
        if (base := self._slots.get(key := (frame.context, name))) is None:
            region = self._machine.regions.at(key, Kind.LOCAL)
            base = self._slots[key] = self._unknowns.allocation(region, size, name[1:])
        if base not in frame.locals:
            frame.locals.append(base)
        return base

    def _alloca(self, frame: Frame, state: State, instruction: Instruction) -> Value | None:
        if instruction.result in frame.body.unchanged_parameters:
            return None
        count = self.term(frame, instruction.operands[0]) if instruction.operands else ONE
        if count.is_const:
            return self.slot(frame, instruction.result, count * instruction.type.size).term
        region = self._machine.regions.at((frame.context, instruction.result), Kind.LOCAL)
        frame.locals.append(base := self._unknowns.allocation(region, count * instruction.type.size))
        return base.term

    def _load(self, frame: Frame, state: State, instruction: Instruction) -> Value:
        (address,), type_ = instruction.operands, instruction.type
        if address.text in frame.body.unchanged_parameters:
            return frame.registers[address.text]
        # The guard of a static variable orders only the writing of that variable.
        if instruction.ordering != "relaxed" and not address.text.startswith("@_ZGV"):
            self._memory.unsettle_shared(state)
        value: Value = self._memory.load(state, pointer := self.term(frame, address), type_.size)
        if instruction.words and any(region.sharing for region in self._unknowns.regions_of(pointer)):
            self._memory.overwrite(state, pointer)  # It is atomic or volatile, so another thread may be writing it.
        value = self.typed(value if type_.size >= 8 else number(value), type_)
        self._name(value, address.text)
        return value

    def _store(self, frame: Frame, state: State, instruction: Instruction) -> None:
        stored, address = instruction.operands
        value = self.value(frame, stored)
        if address.text in frame.body.unchanged_parameters:
            frame.registers[address.text] = value
            return
        if address.text in frame.body.variables and frame.body.entity.position and stored.type.kind in ("int", "ptr"):
            self._name(value := number(value), address.text)
        value = as_number(value) if isinstance(value, Term) else value
        self._memory.store(state, self.term(frame, address), span(value, stored.type.size))

    def _name(self, value: Value, register: str) -> None:
        """Reports call an unknown by the first variable or field that holds it."""
        if isinstance(value, Term) and value.op is Op.VAR and not (unknown := self._unknowns.of(value)).label:
            name = register[1:].removesuffix(".addr")
            unknown.label = name if re.fullmatch(r"(?!arrayidx|call)[A-Za-z_]\w*", name) else ""

    def _offset(self, frame: Frame, state: State, instruction: Instruction) -> Value:
        base, *indices = (self.term(frame, operand) for operand in instruction.operands)
        self._unknowns.mark_pointer(base)
        if len(indices) > 1:
            self._machine.type_facts.assume(state, frame.body.entity.unit, instruction.type, base, indices[0])
        return base + offset_in(instruction.type, indices)

    def _binary(self, frame: Frame, state: State, instruction: Instruction) -> Value:
        left, right = instruction.operands
        if instruction.type.kind == "vector":
            return self.other(frame, instruction)
        return self._arithmetic.binary(instruction, self.term(frame, left), self.term(frame, right))

    def _compare(self, frame: Frame, state: State, instruction: Instruction) -> Value:
        if instruction.type.kind == "vector":
            return self.other(frame, instruction)
        left, right = (as_number(self.term(frame, operand)) for operand in instruction.operands)
        frame.gap = gap.value if (gap := left - right).is_const else None
        return self._arithmetic.compare(instruction, left, right)

    def _cast(self, frame: Frame, state: State, instruction: Instruction) -> Value:
        (operand,) = instruction.operands
        if instruction.opcode == "bitcast":
            return self.value(frame, operand)
        if instruction.type.kind == "vector":
            return self.other(frame, instruction)
        return self.typed(self._arithmetic.cast(instruction, self.term(frame, operand)), instruction.type)

    def _select(self, frame: Frame, state: State, instruction: Instruction) -> Value:
        if instruction.operands[0].type.kind == "vector":
            return self.other(frame, instruction)
        test, then, otherwise = (self.value(frame, operand) for operand in instruction.operands)
        return self._memory.choose(state.decided(number(test)), then, otherwise)

    def _phi(self, frame: Frame, state: State, instruction: Instruction) -> Value:
        return self.recall(frame, state, instruction.result, instruction.type)

    def _member(self, frame: Frame, state: State, instruction: Instruction) -> Value:
        whole, offset = instruction.operands[0].type, 0
        contents, type_ = as_contents(span(self.value(frame, instruction.operands[0]), whole.size)), whole
        for index in instruction.indices:
            start, type_ = type_.member(index)
            offset += start
        if instruction.opcode == "extractvalue":
            return self.typed(contents.read(offset, type_.size), type_)
        value = self.value(frame, instruction.operands[1])
        part = span(as_number(value) if isinstance(value, Term) else value, type_.size)
        return contents.written(offset, part).read(0, whole.size)

    def _atomic(self, frame: Frame, state: State, instruction: Instruction) -> Value | None:
        """Exact on memory that no other thread can reach, as a reference count mostly is."""
        address, *operands = [self.term(frame, operand) for operand in instruction.operands] or [ZERO]
        regions = self._unknowns.regions_of(address)
        if not regions or any(region.sharing for region in regions):
            self._memory.unsettle_shared(state)
        if not operands:
            return None
        type_ = instruction.operands[-1].type
        old = self._memory.scalar(state, address, type_.size)
        if instruction.opcode == "atomicrmw" and instruction.words[-1] in ("add", "sub"):
            new = convert(old + operands[0] * (1 if instruction.words[-1] == "add" else -1), type_.bits)
        else:
            new = self._unknowns.derived(type_.bits, [old, *operands])
        self._memory.store(state, address, span(new, type_.size))
        flag = Piece(type_.size, type_.size, as_number(self._unknowns.choice()))
        return old if instruction.opcode == "atomicrmw" else (Piece(0, type_.size, old), flag)

    def other(self, frame: Frame, instruction: Instruction) -> Value:
        """Any bytes, which may point wherever an operand does. They are as many as any use can read."""
        operands = [self.value(frame, operand) for operand in instruction.operands]
        if instruction.opcode == "landingpad":
            return self._memory.outside_bytes(16, "exception")
        if instruction.opcode == "fneg" and (bits := instruction.operands[0].type.bits) in (32, 64):
            return self._arithmetic.floating("fneg", bits, bits, number(operands[0]))
        if instruction.opcode == "freeze":
            return operands[0]
        raise NotFollowed(f"the instruction '{instruction.opcode}'")
