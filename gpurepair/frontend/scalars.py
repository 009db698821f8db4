"""A kernel's scalar parameters as conditions see them: integers, with floats as their bit patterns."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable
from difflib import get_close_matches

from gpurepair.ir.nodes import BF16, Parameter, Type

__all__ = ["float_bits", "from_bits", "range_of", "suggestion"]

_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


def float_bits(value: float, type_: Type) -> int:
    """The pattern of the nearest value of the type."""
    if type_ == BF16:
        wide = float_bits(value, Type("f", 32))
        return (wide + 0x7FFF + (wide >> 16 & 1)) >> 16
    try:
        packed = struct.pack(_FORMATS[type_.bits], value)
    except OverflowError:
        packed = struct.pack(_FORMATS[type_.bits], math.copysign(math.inf, value))
    return int.from_bytes(packed, "little")


def range_of(parameter: Parameter) -> tuple[int, int]:
    kind, bits = parameter.value.type
    if kind == "i" and parameter.signed and bits > 1:
        return -(1 << bits - 1), (1 << bits - 1) - 1
    return 0, (1 << bits) - 1


def from_bits(bits: int, parameter: Parameter) -> int:
    """The parameter's value whose pattern is the low end of `bits`."""
    low, high = range_of(parameter)
    return (bits - low) % (high - low + 1) + low


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about a name that is not among `known`."""
    names = list(dict.fromkeys(known))
    close = [other for other in names if other.lower() == name.lower() or other.startswith((f"{name}.", f"{name}["))]
    if close := close or get_close_matches(name, names, n=1):
        return f"; did you mean '{close[0]}'?"
    return f"; the choices are {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}" if names else ""
