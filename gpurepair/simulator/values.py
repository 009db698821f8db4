"""Values as the simulator holds them: bit patterns in unsigned NumPy arrays, whatever their type.

An array has one entry for each active lane, or a single entry that stands for all of them. None is changed in place.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurepair.ir.nodes import Type

Vector = NDArray[Any]

UNSIGNED: dict[int, np.dtype[Any]] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_SIGNED: dict[int, np.dtype[Any]] = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
_FLOAT: dict[int, np.dtype[Any]] = {bits: np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)}
_CONTAINERS = [UNSIGNED[next(size for size in UNSIGNED if bits <= 8 * size)] for bits in range(65)]


def container(type_: Type) -> np.dtype[Any]:
    return _CONTAINERS[type_.bits]


def constant(bits: int, type_: Type) -> Vector:
    return np.array([bits & ((1 << type_.bits) - 1)], container(type_))


def wrap(integers: Vector, type_: Type) -> Vector:
    """The low bits of any integers."""
    bits = integers.astype(container(type_), copy=False)
    return bits if type_.bits == 8 * bits.itemsize else bits & ((1 << type_.bits) - 1)


def signed(bits: Vector, type_: Type) -> Vector:
    spare = 8 * bits.itemsize - type_.bits
    view = bits.view(_SIGNED[bits.itemsize])
    return (view << spare) >> spare if spare else view


def floats(bits: Vector, type_: Type) -> Vector:
    """bfloat16, which NumPy lacks, is widened to float32."""
    if type_.kind == "bf":
        return (bits.astype(np.uint32) << 16).view(np.float32)
    return bits.view(_FLOAT[type_.bits])


def float_bits(numbers: Vector, type_: Type) -> Vector:
    """Rounds to nearest, ties to even."""
    if type_.kind == "bf":
        wide = numbers.astype(np.float32).view(np.uint32)
        rounded = (wide + 0x7FFF + ((wide >> 16) & 1)) >> 16
        return np.where(np.isnan(numbers), 0x7FFF, rounded).astype(np.uint16)
    return numbers.astype(_FLOAT[type_.bits], copy=False).view(container(type_))


def encode(numbers: Vector, type_: Type) -> Vector:
    return float_bits(numbers, type_) if type_.is_float else wrap(numbers, type_)


def decode(bits: Vector, type_: Type, is_signed: bool = True) -> Vector:
    if type_.is_float:
        return floats(bits, type_)
    return signed(bits, type_) if is_signed and type_.kind == "i" and type_.bits > 1 else bits


def spread(values: Vector, count: int) -> Vector:
    """With an entry for each of `count` lanes."""
    return values if len(values) == count else values.repeat(count)


def to_bytes(values: Vector, type_: Type) -> Vector:
    """A row of bytes for each value."""
    return np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1)[:, : type_.size]


def from_bytes(rows: Vector, type_: Type) -> Vector:
    dtype = container(type_)
    if rows.shape[1] < dtype.itemsize:
        rows = np.pad(rows, ((0, 0), (0, dtype.itemsize - rows.shape[1])))
    return wrap(np.ascontiguousarray(rows).view(dtype).ravel(), type_)
