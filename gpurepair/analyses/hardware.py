"""How a GPU serves one request of a warp: in sectors of global memory, and from the banks of shared memory.

The arrays here have a row for each request and a column for each lane.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpurepair.errors import UsageError
from gpurepair.ir import nodes as il
from gpurepair.results import Index
from gpurepair.simulator import Access
from gpurepair.simulator.values import Vector

WORD = 4
_WAVEFRONT = 128
_PLACE_BITS = 48
_IDLE = np.iinfo(np.int64).max


def low_bit(number: int) -> int:
    return number & -number


def linear_index(thread: Index, block: Index) -> int:
    if not all(0 <= index < size for index, size in zip(thread, block, strict=True)):
        raise UsageError(f"thread {thread} lies outside a block of {block}")
    return thread[0] + block[0] * (thread[1] + block[1] * thread[2])


def piece_size(statement: il.Statement) -> int:
    """The bytes that a lane moves in one request. A longer access takes several, as far as its alignment allows."""
    if isinstance(statement, il.Atomic):
        return statement.target.type.size
    if isinstance(statement, il.Load | il.Store):
        sizes = [v.type.size for v in (statement.targets if isinstance(statement, il.Load) else statement.values)]
        return min(low_bit(sum(sizes)), max(statement.align, sizes[0]), il.WIDEST_ACCESS)
    assert isinstance(statement, il.Copy | il.Fill | il.Touch)
    if not isinstance(statement.length, il.Const):
        return 1
    return low_bit(
        statement.length.bits | il.WIDEST_ACCESS | (0 if isinstance(statement, il.Touch) else statement.align)
    )


def is_request(statement: il.Statement) -> bool:
    """False for a copy that a whole group makes: which of its threads move which bytes is up to the device."""
    return not (isinstance(statement, il.Copy) and statement.mode == "group")


def has_known_lanes(statement: il.Statement) -> bool:
    return not (isinstance(statement, il.Touch) and statement.any_share)


class Requests(NamedTuple):
    warps: Vector
    """For each row, the number of its warp in the wave."""
    offsets: Vector
    active: Vector
    width: int


def requests_of(access: Access, warp_size: int) -> Requests:
    lanes, offsets = access.lanes, access.offsets.astype(np.int64)
    width = min(piece_size(access.statement), low_bit(access.width))
    if (pieces := access.width // width) > 1:
        lanes, offsets = lanes.repeat(pieces), (offsets[:, None] + np.arange(0, access.width, width)).ravel()
    if (lanes[1:] == lanes[:-1]).any():
        turns = np.arange(len(lanes)) - np.searchsorted(lanes, lanes)
        most = int(turns.max()) + 1
        numbers, rows = np.unique(lanes // warp_size * most + turns, return_inverse=True)
        warps = numbers // most
    else:
        starts = np.diff(lanes // warp_size, prepend=-1) != 0
        warps, rows = lanes[starts] // warp_size, starts.cumsum() - 1
    table, active = np.zeros((len(warps), warp_size), np.int64), np.zeros((len(warps), warp_size), bool)
    table[rows, lanes % warp_size], active[rows, lanes % warp_size] = offsets, True
    return Requests(warps, table, active, width)


def _count_distinct(places: Vector, active: Vector, bins: Vector | int, count: int) -> Vector:
    """For each row and each of `count` bins, the distinct places that its active lanes have."""
    keys = np.sort(np.where(active, places & (1 << _PLACE_BITS) - 1 | np.int64(1 << _PLACE_BITS) * bins, _IDLE))
    first = keys != _IDLE
    first[:, 1:] &= keys[:, 1:] != keys[:, :-1]
    if count == 1:
        return np.asarray(first.sum(axis=1, keepdims=True))
    cells = (np.arange(len(keys))[:, None] * count + (keys >> _PLACE_BITS))[first]
    return np.bincount(cells, minlength=len(keys) * count).reshape(-1, count)


@dataclass(frozen=True)
class Hardware:
    """Both figures are powers of two. `families` numbers sets of lanes from 0, and each set is counted alone."""

    sector: int = 32
    """In bytes."""
    banks: int = 32

    def sectors(self, offsets: Vector, active: Vector, families: Vector | int = 0) -> Vector:
        """By row and family."""
        return _count_distinct(offsets // self.sector, active, families, int(np.max(families)) + 1)

    def fewest_sectors(self, offsets: Vector, active: Vector, width: int, families: Vector | int = 0) -> Vector:
        """By row, if its distinct addresses lay side by side."""
        distinct = _count_distinct(offsets, active, families, int(np.max(families)) + 1).sum(axis=1)
        return np.asarray(-(-distinct * width // self.sector))

    def fewest_wavefronts(self, offsets: Vector, active: Vector, width: int, reads: bool) -> Vector:
        """By row, with no conflict: one for each group that has an active lane."""
        single, double = (
            active.reshape(len(active), -1, min(size, active.shape[1])).any(axis=2).sum(axis=1)
            for size in (group_size(width), 2 * group_size(width))
        )
        return np.asarray(np.where(reads and width > WORD and reads_in_pairs(offsets, active), double, single))

    def ways(self, offsets: Vector, active: Vector, width: int, group: int, families: Vector | int = 0) -> Vector:
        """By row, group of lanes and family: the most distinct words in one bank."""
        unit, lanes = max(width, WORD), offsets.shape[1]
        group, slots, count = min(group, lanes), max(self.banks * WORD // unit, 1), int(np.max(families)) + 1
        places = offsets // unit
        bins = (families * slots + places % slots).reshape(-1, group)
        found = _count_distinct(places.reshape(-1, group), active.reshape(-1, group), bins, count * slots)
        return np.asarray(found.reshape(len(offsets), lanes // group, count, slots).max(axis=3))

    def conflicts(self, offsets: Vector, active: Vector, width: int, reads: bool) -> Vector:
        """By row."""
        group = group_size(width)
        single = excess(self.ways(offsets, active, width, group))
        if not (reads and width > WORD and (paired := reads_in_pairs(offsets, active)).any()):
            return single
        return np.where(paired, excess(self.ways(offsets, active, width, 2 * group)), single)


def group_size(width: int) -> int:
    """How many lanes shared memory serves at once."""
    return _WAVEFRONT // max(width, WORD)


def excess(ways: Vector) -> Vector:
    """The conflicts of each row, if the worst banks of all its families coincide."""
    return np.asarray(np.maximum(ways.sum(axis=2) - 1, 0).sum(axis=1))


def reads_in_pairs(offsets: Vector, active: Vector) -> Vector:
    """Whether neighbours share their addresses, so that a wide load serves twice as many lanes at once."""
    lanes = np.arange(offsets.shape[1])
    by_one, by_two = (
        (~active | ~active[:, lanes ^ flip] | (offsets == offsets[:, lanes ^ flip])).all(axis=1) for flip in (1, 2)
    )
    return np.asarray(by_one | by_two)
