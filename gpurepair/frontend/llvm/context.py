"""What the parts of the lowering share while one kernel is written."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm.builder import Builder, Names, Values
from gpurepair.frontend.llvm.debug import DebugInfo, Node
from gpurepair.frontend.llvm.folding import constant, root_of
from gpurepair.frontend.llvm.module import Global, Module, source_name, without_casts
from gpurepair.frontend.llvm.passes import UNSET
from gpurepair.frontend.llvm.syntax import Instruction, Value, plain_name, unescape
from gpurepair.frontend.llvm.types import Leaf, LlvmType
from gpurepair.ir.nodes import F32, F64, PTR, WIDEST_ACCESS, Address, Array, Const, Operand, Scope, Space, Type
from gpurepair.options import CompileOptions

SPACES = {3: Space.SHARED, 4: Space.CONSTANT, 5: Space.PRIVATE}
"""By LLVM's number, which NVPTX and AMDGPU agree on. Any other is global."""
SPIR_SPACES = {2: Space.CONSTANT, 3: Space.SHARED}

UNSET_MEMORY = Address(UNSET)
_ZEROS = {"zeroinitializer", "null", "false", "none"}
_UNDEFINED = {"undef", "poison"}
_MAX_INITIAL_BYTES = 1 << 20
_ZERO_BYTES = Array("gpurepair.zeros", Space.CONSTANT, "zeros", 16, initial=bytes(16), immutable=True)


def scalar_constant(text: str, type: Type) -> Const:
    if not type.is_float:
        return constant(1 if text == "true" else int(text), type)
    if text.startswith(("0xH", "0xR")):
        return Const(int(text[3:], 16), type)
    # LLVM writes a float as the double of the same value.
    bits = int(text, 16) if text.startswith("0x") else int.from_bytes(struct.pack("<d", float(text)), "little")
    if type == F64:
        return Const(bits, type)
    (number,) = struct.unpack("<d", bits.to_bytes(8, "little"))
    if math.isnan(number):
        return Const(bits >> 63 << 31 | 0xFF << 23 | (bits >> 29) & 0x7FFFFF, F32)
    return Const(int.from_bytes(struct.pack("<f", number), "little"), F32)


class PtxRegister(NamedTuple):
    """One that an `asm` statement declares and a later one may use."""

    cell: Address
    leaf: Leaf
    depth: int
    """How many braces of PTX are open around it."""


@dataclass
class Context:
    module: Module
    debug: DebugInfo
    options: CompileOptions
    evaluate: Callable[[Context, Instruction], Values]
    """Lowers a constant expression."""
    build: Builder = field(default_factory=Builder)
    values: dict[str, Values] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)
    layouts: dict[str, LlvmType] = field(default_factory=dict)
    """The types of the arrays that are variables."""
    local_leaves: dict[Address, dict[int, Leaf]] = field(default_factory=dict)
    variables: dict[str, Global] = field(default_factory=dict)
    """The global variables behind arrays."""
    annotations: dict[str, str] = field(default_factory=dict)
    assumptions: dict[str, None] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    scopes: dict[Operand, Scope] = field(default_factory=dict)
    """For the pointers that `__gpurepair_scoped` gave, the scope of the atomic operation on them."""
    ptx_registers: dict[str, PtxRegister] = field(default_factory=dict)
    ptx_depth: int = 0
    cluster: tuple[int, int, int] | None = None
    """The kernel's, if it or the user gives one."""
    in_loop: bool = False
    events: int = 0
    _array_names: Names = field(default_factory=Names)
    _dynamic_shared: Address | None = None

    def space(self, number: int) -> Space:
        return (SPIR_SPACES if self.module.triple.startswith("spir") else SPACES).get(number, Space.GLOBAL)

    def lower(self, value: Value) -> Values:
        text = value.text
        if text[0] == "%":
            return self.values[text]
        if text[0] == "@":
            if text not in self.values:
                self.values[text] = (self._global(text),)
            return self.values[text]
        if value.expression:
            return self.evaluate(self, value.expression)
        types = value.type.types
        if text == "{":
            return tuple(scalar for item in value.items for scalar in self.lower(item))
        if text in _ZEROS:
            return tuple(Const(0, type) for type in types)
        if text in _UNDEFINED:
            return tuple(self.build.havoc(type, "an undefined value", unset=True) for type in types)
        if text.startswith('c"'):
            return tuple(Const(byte, types[0]) for byte in unescape(text))
        if value.type.is_wide:
            return tuple(constant(int(text) >> 8 * leaf.offset, leaf.type) for leaf in value.type.leaves)
        if value.type.kind == "ptr":
            raise UnsupportedError(f"the constant '{text}'")
        return (scalar_constant(text, types[0]),)

    def scalar(self, value: Value) -> Operand:
        return self.lower(value)[0]

    def array_of(self, pointer: Operand) -> Array | None:
        """The array that a pointer plainly points into."""
        root = root_of(pointer, self.build.definitions)
        return self.arrays.get(root.array) if isinstance(root, Address) else None

    def string(self, pointer: Operand) -> str | None:
        variable = self.variables.get(pointer.array) if isinstance(pointer, Address) else None
        return self.module.string(variable.name) if variable else None

    def add_pointee(self, label: str, space: Space, type: Node) -> Address:
        """The array behind a pointer argument."""
        debug, name = self.debug, self._array_names.fresh(label)
        element = debug.element(type)
        size, uniform = debug.size(element) or 1, debug.uniform_type(element)
        self.arrays[name] = Array(name, space, label, None, size, uniform, debug.is_signed(element))
        return Address(name)

    def add_variable(
        self, label: str, space: Space, type: LlvmType, source: Node, variable: Global | None = None
    ) -> Address:
        name = self._array_names.fresh(label)
        element, shape = type, []
        while element.kind == "array":
            shape.append(element.count)
            element = element.members[0]
        declared = variable is not None and variable.initializer is None
        self.layouts[name] = type
        if variable:
            self.variables[name] = variable
        initial = self._initial(variable) if variable and space != Space.SHARED else None
        self.arrays[name] = Array(
            name,
            space,
            label,
            size=None if declared and not type.size else type.size,
            element_size=element.size or 1,
            element=self.debug.uniform_type(source) if source else element.uniform_type,
            signed=self.debug.is_signed(source),
            shape=tuple(shape) if type.size else (),
            initial=initial,
            immutable=initial is not None and variable is not None and is_immutable(variable),
            annotation=self.module.annotations.get(variable.name) if variable else None,
            align=min(variable.align, WIDEST_ACCESS) if variable and not declared else WIDEST_ACCESS,
        )
        return Address(name)

    def zeros(self) -> Operand:
        """The address of sixteen bytes that are always zero."""
        if _ZERO_BYTES.name not in self.arrays:
            self.arrays[_ZERO_BYTES.name] = _ZERO_BYTES
        return Address(_ZERO_BYTES.name)

    def _global(self, name: str) -> Operand:
        if name == UNSET:
            return UNSET_MEMORY
        if name in self.module.functions:
            return self._function_address(name)
        variable = self.module.variable(name)
        if "alias" in variable.words and variable.initializer:
            return self.scalar(variable.initializer)
        space = self.space(variable.address_space)
        if space == Space.GLOBAL and is_immutable(variable):
            space = Space.CONSTANT
        source = self.debug.node(self.debug.node(variable.debug).get("var"))
        label = self.debug.text(source) or source_name(plain_name(name))
        source_type = self.debug.node(source.get("type"))
        if space == Space.SHARED and variable.initializer is None:
            if self._dynamic_shared is None:
                unsized = self.module.types.layout.array(0, _element_of(variable.type))
                self._dynamic_shared = self.add_variable(label, space, unsized, source_type, variable)
            return self._dynamic_shared
        return self.add_variable(label, space, variable.type, source_type, variable)

    def _function_address(self, name: str) -> Const:
        """Functions have small addresses, which no array has."""
        return Const(8 * (1 + list(self.module.functions).index(name)), PTR)

    def _initial(self, variable: Global) -> bytes | None:
        if variable.initializer is None or variable.type.size > _MAX_INITIAL_BYTES:
            return None
        content = bytearray(variable.type.size)
        return bytes(content) if self._write(content, 0, variable.initializer) else None

    def _write(self, content: bytearray, at: int, value: Value) -> bool:
        """False if the value holds an array's address, which has no bytes yet."""
        value = without_casts(value)
        if value.text == "{":
            return all(self._write(content, at + value.type.member(i)[0], item) for i, item in enumerate(value.items))
        if value.text.startswith('c"'):
            data = unescape(value.text)
        elif value.text in _ZEROS | _UNDEFINED:
            data = b""
        elif value.text in self.module.functions:
            data = self._function_address(value.text).bits.to_bytes(value.type.size, "little")
        elif value.type.kind in ("int", "float") and not value.expression:
            scalars = [scalar for scalar in self.lower(value) if isinstance(scalar, Const)]
            data = b"".join(scalar.bits.to_bytes(scalar.type.size, "little") for scalar in scalars)
        else:
            return False
        content[at : at + len(data)] = data
        return True


def is_immutable(variable: Global) -> bool:
    return "constant" in variable.words and "externally_initialized" not in variable.words


def _element_of(type: LlvmType) -> LlvmType:
    return type.members[0] if type.kind == "array" else type
