"""Why a request costs more than it need, and what would cure an uncoalesced one."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from gpurepair.analyses.cost.results import Request
from gpurepair.analyses.hardware import WORD, Hardware, group_size
from gpurepair.ir.nodes import WIDEST_ACCESS, Array
from gpurepair.simulator.values import Vector

SPLIT = "the lanes of a warp go both ways"

_LONGEST_CHUNK = 64
"""In bytes. A longer stride is taken for a row of a matrix."""


class Cause(NamedTuple):
    pattern: str
    effect: str = ""
    request: Request | None = None
    """One that shows it."""
    is_guess: bool = False
    """Whether the worst had to be assumed, with nothing to show that it happens."""

    def text(self, array: Array | None) -> str:
        return ": ".join(filter(None, (array.label if array else "", self.pattern, self.effect)))


class Strides(NamedTuple):
    """How many bytes an access moves from a thread to the next along an axis. None where that is not known."""

    x: int | None
    y: int | None
    width: int


def _pattern(offsets: Vector, active: Vector, width: int, unit: int, noun: str) -> str:
    lanes = np.flatnonzero(active)
    strides = set((np.diff(offsets[lanes]) / np.diff(lanes)).tolist())
    if len(strides) == 1 and (stride := abs(strides.pop()) / unit) >= 1:
        return f"stride of {stride:g} {noun}{'' if stride == 1 else 's'}"
    runs = 1 + np.count_nonzero(np.diff(np.unique(offsets[lanes])) > max(width, unit))
    return "irregular addresses" if runs > len(lanes) // 2 else f"{runs} separate run{'' if runs == 1 else 's'}"


def _request(offsets: Vector, active: Vector, width: int, cost: int, ideal: int) -> Request:
    return Request(tuple(int(at) if on else None for at, on in zip(offsets, active, strict=True)), width, cost, ideal)


def conflict_cause(hardware: Hardware, offsets: Vector, active: Vector, width: int, reads: bool) -> Cause | None:
    """Of one request, if it has a conflict."""
    row = offsets[None], active[None], width
    if not (conflicts := int(hardware.conflicts(*row, reads)[0])):
        return None
    ideal = int(hardware.fewest_wavefronts(*row, reads)[0])
    request = _request(offsets, active, width, ideal + conflicts, ideal)
    if (ways := int(hardware.ways(*row, group_size(width)).max())) < 2:
        return Cause(f"{width}-byte reads by few lanes", "they are served together, and then conflict", request)
    return Cause(_pattern(offsets, active, width, WORD, "word"), f"{ways}-way conflict", request)


def sector_cause(hardware: Hardware, offsets: Vector, active: Vector, width: int) -> Cause | None:
    """Of one request, if it is uncoalesced. A run that starts inside a sector takes one more, and is not."""
    sectors = int(hardware.sectors(offsets[None], active[None])[0, 0])
    fewest = int(hardware.fewest_sectors(offsets[None], active[None], width)[0])
    if sectors <= fewest + 1:
        return None
    pattern = _pattern(offsets, active, width, 1, "byte")
    return Cause(
        pattern, f"{sectors} sectors where {fewest} would do", _request(offsets, active, width, sectors, fewest)
    )


def remedy(array: Array | None, own: Strides, everyone: Collection[Strides]) -> str | None:
    """For an uncoalesced access. `everyone` has the strides of all the kernel's accesses to global memory."""
    if not own.x or abs(own.x) <= own.width:
        return None
    if array and abs(own.x) == array.element_size:
        return "split the array of structs into an array for each field"
    if own.y is not None and abs(own.y) <= own.width and any(other.y for other in everyone):
        if all(abs(other.y or 0) <= max(other.width, abs(other.x or 0)) for other in everyone):
            return "swap the axes, so that threadIdx.x moves along a row"
        return (
            "stage it through a tile in shared memory; swapping the axes would only move the stride to another access"
        )
    if abs(own.x) <= _LONGEST_CHUNK and own.width == WIDEST_ACCESS:
        return "give neighbouring threads neighbouring vectors"
    if abs(own.x) <= _LONGEST_CHUNK:
        return "move each thread's elements as one aligned vector, or give neighbouring threads neighbouring elements"
    return "let a warp share each row, or stage the rows through a tile in shared memory"
