"""The registers of one `asm` statement, and an instruction's view of them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm.builder import Builder, Values
from gpurepair.frontend.llvm.context import Context, scalar_constant
from gpurepair.frontend.llvm.folding import constant
from gpurepair.frontend.llvm.nvvm import special_register
from gpurepair.frontend.llvm.signals import ordering_in, scope_in
from gpurepair.ir.nodes import BF16, BOOL, F16, F32, F64, I8, I16, I32, I64, PTR, Const, Operand, Ordering, Scope, Type

TYPES = {f"{kind}{bits}": Type("i", bits) for kind in "bsu" for bits in (8, 16, 32, 64)}
TYPES |= {"pred": BOOL, "f16": F16, "bf16": BF16, "f32": F32, "f64": F64}
PACKED = {"f16x2": F16, "bf16x2": BF16}
TYPES |= dict.fromkeys((*PACKED, "tf32", "s16x2", "u16x2"), I32) | {"f32x2": I64, "e2m1x2": I8}
TYPES |= dict.fromkeys(("e4m3x2", "e5m2x2", "e2m3x2", "e3m2x2", "ue8m0x2"), I16)

_INTEGER = re.compile(r"([-+]?)(0x[0-9a-f]+|0b[01]+|\d+)u?", re.I)
_FLOAT_BITS = re.compile(r"0(?:f([0-9a-f]{8})|d([0-9a-f]{16}))", re.I)
_DECIMAL = re.compile(r"-?\d+\.\d*(e[-+]?\d+)?", re.I)
_SPECIAL = re.compile(
    r"n?(tid|ctaid|warpid|smid|cluster)|lane(id|mask)|warpsize|gridid|clock|globaltimer|envreg|reserved_smem|pm\d|is_explicit_cluster|.*_size"
)
_ADDRESS = re.compile(r"\[\s*([^\s+\-\]]+)\s*(?:\+|(?=-))?\s*([^\s\]]*)\s*\]")


@dataclass
class Machine:
    context: Context
    types: dict[str, Type] = field(default_factory=dict)
    values: dict[str, Operand] = field(default_factory=dict)
    carry: Operand | None = None

    def register(self, name: str) -> Operand:
        if name not in self.types:
            raise UnsupportedError(f"the name '{name}' in inline PTX")
        if name not in self.values:
            return self.context.build.havoc(self.types[name], "an unset PTX register", unset=True)
        return self.values[name]

    def read(self, text: str, type: Type, signed: bool = False) -> Operand:
        build = self.context.build
        if text in self.types:
            return build.resize(self.register(text), type, signed)
        if text.startswith("!"):
            return build.negate(self.read(text[1:].strip(), BOOL))
        if number := _INTEGER.fullmatch(text):
            digits = number[2]
            magnitude = int(digits, 8) if re.fullmatch("0[0-7]+", digits) else int(digits, 0)
            integer = constant(-magnitude if number[1] == "-" else magnitude, I64)
            return build.op("sitofp", type, integer) if type.is_float else build.resize(integer, type)
        if bits := _FLOAT_BITS.fullmatch(text):
            return self._float(constant(int(bits[1] or bits[2], 16), F32 if bits[1] else F64), type)
        if _DECIMAL.fullmatch(text):
            return self._float(scalar_constant(text, F64), type)
        if text == "WARP_SZ" or text.startswith("%"):
            name = "warpsize" if text == "WARP_SZ" else text[1:]
            if _SPECIAL.match(name):
                return special_register(self.context, name, type)
        raise UnsupportedError(f"the operand '{text}' in inline PTX")

    def _float(self, value: Operand, type: Type) -> Operand:
        build = self.context.build
        return build.op("fpconvert", type, value) if type.is_float and type != value.type else build.resize(value, type)

    def write(self, name: str, value: Operand, signed: bool = False) -> None:
        if name == "_":
            return
        if name not in self.types:
            raise UnsupportedError(f"the name '{name}' in inline PTX")
        self.values[name] = self.context.build.resize(value, self.types[name], signed)


def names_in(operand: str) -> list[str]:
    """The members of `{a, b}` or `a|p`; any other operand alone."""
    return [name.strip(" \t\r\n{}") for name in re.split(r"[,|]", operand)]


@dataclass
class Step:
    """One instruction. `add.sat.s32 d, a, b` has the opcode `add`, two modifiers and three operands."""

    machine: Machine
    opcode: str
    modifiers: list[str]
    operands: list[str]

    @property
    def context(self) -> Context:
        return self.machine.context

    @property
    def build(self) -> Builder:
        return self.machine.context.build

    @property
    def name(self) -> str:
        return ".".join([self.opcode, *self.modifiers])

    @property
    def type_names(self) -> list[str]:
        return [modifier for modifier in self.modifiers if modifier in TYPES]

    @property
    def type(self) -> Type:
        """Of its sources."""
        if not self.type_names:
            raise self.unsupported()
        return TYPES[self.type_names[-1]]

    @property
    def signed(self) -> bool:
        return any(name[0] == "s" for name in self.type_names[-1:])

    def unsupported(self) -> UnsupportedError:
        return UnsupportedError(f"the PTX instruction '{self.name}'")

    def choice(self, *words: str) -> str:
        """The first of its modifiers that is among these, or an empty string."""
        return next((modifier for modifier in self.modifiers if modifier in words), "")

    def scope(self, default: Scope) -> Scope:
        return scope_in(self.modifiers, default)

    def ordering(self, default: Ordering) -> Ordering:
        return ordering_in(self.modifiers, default)

    def literal(self, index: int) -> int:
        value = self.source(index, I32)
        if not isinstance(value, Const):
            raise self.unsupported()
        return value.bits

    def operand(self, index: int) -> str:
        if index >= len(self.operands):
            raise self.unsupported()
        return self.operands[index]

    def source(self, index: int, type: Type | None = None) -> Operand:
        return self.machine.read(self.operand(index), type or self.type, self.signed)

    def sources(self, count: int) -> Values:
        return tuple(self.source(index + 1) for index in range(count))

    def vector(self, index: int, type: Type) -> Values:
        return tuple(self.machine.read(name, type) for name in names_in(self.operand(index)))

    def address(self, index: int) -> Operand:
        match = _ADDRESS.fullmatch(self.operand(index))
        if match is None:
            raise self.unsupported()
        pointer = self.machine.read(match[1], PTR)
        return self.build.offset(pointer, self.machine.read(match[2], I64, signed=True)) if match[2] else pointer

    @property
    def destinations(self) -> list[str]:
        return names_in(self.operand(0))

    def give(self, *values: Operand, signed: bool = False) -> None:
        """Writes the destinations, which may be fewer than the values."""
        if len(values) < len(self.destinations):
            raise self.unsupported()
        for name, value in zip(self.destinations, values, strict=False):
            self.machine.write(name, value, signed)

    def give_any(self, reason: str) -> None:
        self.give(*(self.build.havoc(self.machine.types.get(name, I32), reason) for name in self.destinations))

    def give_opaque(self) -> None:
        """The results are some function of the sources."""
        types = self.machine.types
        names = [name for operand in self.operands[1:] for name in names_in(operand)]
        registers = [re.sub(r"^[-!]|\.[bh]\d+$", "", name) for name in names]
        if any(register[0] == "%" and register not in types for register in registers):
            raise self.unsupported()
        pairs = zip(names, registers, strict=True)
        shape = ",".join(name.replace(register, "r") if register in types else name for name, register in pairs)
        args = [self.machine.register(register) for register in registers if register in types]
        name = f"function.ptx.{self.name}({shape})"
        self.give(*(self.build.op(f"{name}.{i}", types.get(d, I32), *args) for i, d in enumerate(self.destinations)))
