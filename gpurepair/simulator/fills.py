"""What memory holds where the caller has not said. A cell's value depends on its address, not on when it is used."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np

from gpurepair.ir.nodes import Type
from gpurepair.simulator.values import Vector, encode, wrap

HEAP = 1 << 46
"""Made-up pointers lie from here on, apart from every array."""


@dataclass(frozen=True)
class Pattern:
    """Element `i` is `i * step` plus a seeded random number from `low` up to, but without, `high`.

    With `high` equal to `low` nothing is random. By default it is 1 for floats and 128 for integers, which are often
    indices or counts.
    """

    low: float = 0
    high: float | None = None
    step: int = 0

    def values(self, indices: Vector, keys: Vector, type_: Type) -> Vector:
        """`keys` sets apart arrays, seeds and the copies of an array."""
        high = self.high if self.high is not None else 1 if type_.is_float else 128
        numbers = indices * self.step + (self.low if type_.is_float else np.int64(self.low))
        if high == self.low:
            return encode(numbers, type_)
        noise = mix(indices.view(np.uint64) + keys)
        if type_.kind == "ptr":
            return HEAP + (noise >> 43 << 24)
        if type_.is_float:
            return encode(numbers + (noise >> 11) * (2.0**-53 * (high - self.low)), type_)
        return encode(numbers + (noise % max(int(high) - int(self.low), 1)).view(np.int64), type_)


RANDOM = Pattern()
ZERO = Pattern(0, 0)


def mix(x: Vector) -> Vector:
    """SplitMix64's hash of unsigned 64-bit numbers."""
    x = x + 0x9E3779B97F4A7C15
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB
    return np.asarray(x ^ (x >> 31))


def key_of(name: str, seed: int) -> Vector:
    return mix(np.array([(seed << 32 ^ zlib.crc32(name.encode())) % 2**64], np.uint64))


def random_values(noise: Vector, type_: Type) -> Vector:
    """Values for registers. Integers are often 0, 1 or -1, so that a test of one goes both ways."""
    values = RANDOM.values(noise.view(np.int64), noise >> 32, type_)
    if type_.kind != "i":
        return values
    special = wrap(np.array([0, 0, 1, -1]), type_)
    return np.where(noise & 4, values, special[noise & 3])
