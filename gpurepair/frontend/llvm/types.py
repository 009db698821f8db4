"""LLVM's types, each with its layout in memory and the IL scalars that it comes apart into."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from gpurepair.errors import UnsupportedError
from gpurepair.ir.nodes import BF16, F16, F32, F64, PTR, Type

FLOATS = {"half": F16, "bfloat": BF16, "float": F32, "double": F64}
LIMB_BITS = 64


class Leaf(NamedTuple):
    """A scalar within a value. `size` is in memory, where a pointer may have 4 bytes."""

    offset: int
    type: Type
    size: int


@dataclass(eq=False)
class LlvmType:
    kind: Literal["void", "int", "float", "ptr", "array", "vector", "struct", "opaque"]
    text: str
    size: int = 0
    """With its padding: the distance between elements of an array."""
    align: int = 1
    bits: int = 0
    members: tuple[LlvmType, ...] = ()
    """A struct's fields, or the one element type of an array or vector."""
    offsets: tuple[int, ...] = ()
    count: int = 0
    address_space: int = 0

    @property
    def scalar(self) -> LlvmType:
        return self.members[0] if self.kind == "vector" else self

    @property
    def is_wide(self) -> bool:
        return self.kind == "int" and self.bits > LIMB_BITS

    def member(self, index: int) -> tuple[int, LlvmType]:
        """The offset and type of a field or element."""
        if self.kind == "struct":
            return self.offsets[index], self.members[index]
        return index * self.members[0].size, self.members[0]

    def leaf_range(self, index: int) -> tuple[int, int]:
        """Where a field or element starts and ends among the leaves."""
        length = len(self.member(index)[1].leaves)
        start = sum(len(field.leaves) for field in self.members[:index]) if self.kind == "struct" else index * length
        return start, start + length

    @cached_property
    def leaves(self) -> tuple[Leaf, ...]:
        """An integer of over 64 bits is several, the least significant first."""
        if self.kind == "int":
            limbs = [(start, Type("i", min(LIMB_BITS, self.bits - start))) for start in range(0, self.bits, LIMB_BITS)]
            return tuple(Leaf(start // 8, limb, limb.size) for start, limb in limbs)
        if self.kind == "ptr":
            return (Leaf(0, PTR, self.size),)
        if self.kind == "float":
            return (Leaf(0, FLOATS[self.text], self.size),)
        if self.kind == "opaque":
            raise UnsupportedError(f"a value of type {self.text}")
        members = map(self.member, range(len(self.members) if self.kind == "struct" else self.count))
        return tuple(leaf._replace(offset=at + leaf.offset) for at, member in members for leaf in member.leaves)

    @cached_property
    def types(self) -> tuple[Type, ...]:
        return tuple(leaf.type for leaf in self.leaves)

    @cached_property
    def holds_pointer(self) -> bool:
        return self.kind == "ptr" or any(member.holds_pointer for member in self.members)

    @cached_property
    def uniform_type(self) -> Type | None:
        """The type of all its scalars, if they have just one."""
        if self.kind == "opaque":
            return None
        found = {member.uniform_type for member in self.members} if self.members else set(self.types)
        return found.pop() if len(found) == 1 else None


VOID = LlvmType("void", "void")


def _round_up(size: int, align: int) -> int:
    return -(-size // align) * align


def _power_of_two(size: int) -> int:
    return 1 << max(size - 1, 0).bit_length()


class Layout:
    """Makes types by the rules of a module's `target datalayout`."""

    def __init__(self, description: str) -> None:
        self._pointer_bits = {int(space or 0): int(bits) for space, bits in re.findall(r"-p(\d*):(\d+)", description)}
        aligns = re.findall(r"-i(\d+):(\d+)", description)
        self._integer_aligns = {8: 1, 16: 2, 32: 4, 64: 8} | {int(bits): int(align) // 8 for bits, align in aligns}

    def integer(self, bits: int) -> LlvmType:
        aligns = self._integer_aligns
        align = aligns[min((width for width in aligns if width >= bits), default=max(aligns))] or 1
        return LlvmType("int", f"i{bits}", _round_up((bits + 7) // 8, align), align, bits)

    def pointer(self, space: int) -> LlvmType:
        bits = self._pointer_bits.get(space, self._pointer_bits.get(0, 64))
        text = f"ptr addrspace({space})" if space else "ptr"
        return LlvmType("ptr", text, bits // 8, bits // 8, bits, address_space=space)

    @staticmethod
    def floating(name: str) -> LlvmType:
        if name not in FLOATS:
            return LlvmType("opaque", name, 16, 16, 128)
        return LlvmType("float", name, FLOATS[name].size, FLOATS[name].size, FLOATS[name].bits)

    @staticmethod
    def array(count: int, element: LlvmType) -> LlvmType:
        text = f"[{count} x {element.text}]"
        return LlvmType("array", text, count * element.size, element.align, members=(element,), count=count)

    @staticmethod
    def vector(count: int, element: LlvmType) -> LlvmType:
        bits = count * element.bits
        size = _power_of_two((bits + 7) // 8)
        return LlvmType("vector", f"<{count} x {element.text}>", size, size, bits, (element,), count=count)

    @staticmethod
    def struct(fields: list[LlvmType], packed: bool) -> LlvmType:
        offsets, end = [], 0
        for field in fields:
            offsets.append(end if packed else _round_up(end, field.align))
            end = offsets[-1] + field.size
        align = 1 if packed else max((field.align for field in fields), default=1)
        text = "{ " + ", ".join(field.text for field in fields) + " }"
        size = _round_up(end, align)
        return LlvmType("struct", f"<{text}>" if packed else text, size, align, 0, tuple(fields), tuple(offsets))
