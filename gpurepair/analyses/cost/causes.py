"""Why a request costs more than it need, and the paddings that may cure a bank conflict."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpurepair.analyses.hardware import WORD, Hardware, group_size
from gpurepair.ir.nodes import Array
from gpurepair.simulator.values import Vector

SPLIT = "the lanes of a warp go both ways"


def _pattern(offsets: Vector, active: Vector, unit: int, noun: str) -> str:
    lanes = np.flatnonzero(active)
    strides = set((np.diff(offsets[lanes]) / np.diff(lanes)).tolist())
    if len(strides) == 1 and (stride := abs(strides.pop()) / unit) >= 1:
        return f"stride of {stride:g} {noun}{'' if stride == 1 else 's'}"
    runs = 1 + np.count_nonzero(np.diff(np.unique(offsets[lanes])) > unit)
    return "irregular addresses" if runs > len(lanes) // 2 else f"{runs} separate run{'' if runs == 1 else 's'}"


def conflict_cause(hardware: Hardware, offsets: Vector, active: Vector, width: int) -> str:
    """Of one request."""
    ways = int(hardware.ways(offsets[None], active[None], width, group_size(width)).max())
    if ways < 2:
        return f"{width}-byte reads by few lanes are served together, and then conflict"
    return f"{_pattern(offsets, active, WORD, 'word')}: {ways}-way conflict"


def fewest_sectors(hardware: Hardware, offsets: Vector, active: Vector, width: int) -> int:
    return -(-len(np.unique(offsets[active])) * width // hardware.sector)


def sector_cause(offsets: Vector, active: Vector, width: int, sectors: int, fewest: int) -> str:
    """Of one request that takes more sectors than the fewest."""
    places = np.unique(offsets[active])
    is_dense = (np.diff(places) == width).all()
    pattern = "the run starts inside a sector" if is_dense else _pattern(offsets, active, 1, "byte")
    if pattern.endswith("runs"):
        pattern = _pattern(offsets, active, width, "element")
    return f"{pattern}: {sectors} sectors where {fewest} would do"


class Padding(NamedTuple):
    """`extra` more bytes after each `row` bytes."""

    row: int
    extra: int
    change: str


def paddings_of(array: Array, widest: int, hardware: Hardware) -> Iterator[Padding]:
    """The smallest first. They keep accesses of `widest` bytes aligned."""
    size, label = array.element_size, array.label
    if len(array.shape) > 1:
        *outer, row = array.shape
        for extra in (1, 2, 4, 8):
            if extra * size % widest == 0:
                shape = "".join(f"[{length}]" for length in (*outer, row + extra))
                yield Padding(row * size, extra * size, f"declare it as {label}{shape}")
    elif (line := hardware.banks * WORD) % size == 0 and (extra := max(size, widest, WORD)) % size == 0:
        gap = f"i/{line // size}" + (f"*{extra // size}" if extra > size else "")
        yield Padding(line, extra, f"write {label}[i + {gap}] for {label}[i], and lengthen it to match")
