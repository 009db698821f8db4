"""The happens-before order that barriers give to the accesses of one memory space."""

from __future__ import annotations

import numpy as np

from gpurepair.simulator.values import Vector
from gpurepair.simulator.wave import Wave

WITHIN_BLOCK = -1
"""The time of an access that is ordered before all of its block's, and no other block's."""


class Clocks:
    """Times count a run's accesses and barriers. Threads go by their numbers in the launch, lanes by the wave's."""

    def __init__(self, wave: Wave) -> None:
        self._wave = wave
        self._width = wave.geometry.sync_width
        # A barrier passes on what a lane did before `told`, to the lanes that have `heard` one as late.
        self._told_block, self._heard_block, self._told_warp, self._told_group = np.zeros((4, wave.size), np.int64)
        self._told_grid, self._heard_grid = np.full((2, wave.size), WITHIN_BLOCK)
        self._all_warps = 0
        self._vectors: Vector | None = None
        """For each lane, the time up to which it has heard of each lane of its warp."""

    def join_block(self, lanes: Vector, time: int) -> None:
        self._told_block[lanes] = self._heard_block[lanes] = time
        if lanes is not self._wave.everyone:
            # Lanes that have left are spoken for by those that met them at a warp barrier.
            starts = np.flatnonzero(np.diff(lanes // self._width, prepend=-1))
            warps, told = lanes[starts] // self._width, self._told_block.reshape(-1, self._width)
            heard = self._all_warps if self._vectors is None else np.maximum.reduceat(self._vectors[lanes], starts)
            told[warps] = np.maximum(told[warps], np.maximum(heard, self._all_warps))

    def join_grid(self, lanes: Vector, time: int) -> None:
        self.join_block(lanes, time)
        blocks = np.unique(lanes // self._wave.stride)
        shape = (-1, self._wave.stride)
        self._told_grid.reshape(shape)[blocks] = self._told_block.reshape(shape)[blocks]
        self._heard_grid[lanes] = time

    def join_warps(self, lanes: Vector, width: int, time: int) -> None:
        """Those of `lanes` meet that are in one warp of this width."""
        if lanes is self._wave.everyone and width >= self._width:
            self._all_warps = time
        else:
            stride = self._wave.stride
            self.join_groups(lanes, lanes // stride * stride + lanes % stride // width, time)

    def join_groups(self, lanes: Vector, groups: Vector, time: int) -> None:
        """Those of `lanes` meet that have the same number in `groups`."""
        if self._vectors is None:
            self._vectors = np.zeros((self._wave.size, self._width), np.int32)
        order = groups.argsort(kind="stable")
        lanes, first = lanes[order], np.diff(groups[order], prepend=-1) != 0
        self._vectors[lanes, lanes % self._width] = self._told_group[lanes] = time
        members = first.cumsum() - 1
        self._vectors[lanes] = np.maximum.reduceat(self._vectors[lanes], np.flatnonzero(first))[members]
        self._told_warp[lanes[np.bincount(members)[members] == self._width]] = time

    def ordered(self, earlier: Vector, times: Vector, now: Vector) -> Vector:
        """Whether what the threads `earlier` did at `times` happens before what the threads `now` are doing."""
        them, us = earlier - self._wave.first, now - self._wave.first
        known = np.maximum(them, 0)
        by_grid = (them >= 0) & (np.minimum(self._told_grid[known], self._heard_grid[us]) > times)
        by_block = np.minimum(self._told_block[known], self._heard_block[us]) > times
        by_warp = times < self._all_warps
        if self._vectors is not None:
            by_warp |= times < self._vectors[us, known % self._width]
        same_block = them // self._wave.stride == us // self._wave.stride
        result: Vector = by_grid | (same_block & by_block) | ((them // self._width == us // self._width) & by_warp)
        return result

    def ranks(self, threads: Vector, times: Vector) -> list[Vector]:
        """Orders of accesses, by block, warp and lane: upwards and downwards.

        An access that no barrier has passed on outranks the others of its block or warp. Two orders count only the
        barriers of whole warps, and two more, once they are needed, those of parts of a warp too.
        """
        lanes = np.maximum(threads - self._wave.first, 0)
        block, local = np.divmod(threads, self._wave.stride)
        warp, lane = np.divmod(local, self._width)
        stride, width = self._wave.stride, self._width
        place = block * (4 * stride) + warp * (2 * width) + lane
        news = (times >= self._told_block[lanes]) * (2 * stride)
        orders = []
        for told in (self._told_warp, self._told_group)[: 1 if self._vectors is None else 2]:
            newest = news + (times >= np.maximum(told[lanes], self._all_warps)) * width
            orders += [newest + place, newest - place]
        return orders
