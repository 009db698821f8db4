"""The threads that run together, and how they are numbered."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from gpurepair.results import Index, Thread, Witness
from gpurepair.simulator.values import Vector

WAVE_LANES = 1 << 15
"""Enough to hide the interpreter's overhead, and few enough for the values to stay in the cache."""


def _coordinates(linear: Vector, size: Index) -> Vector:
    return np.stack([linear % size[0], linear // size[0] % size[1], linear // (size[0] * size[1])])


class Geometry:
    """Numbers the threads of a launch. Each block that runs takes `stride` numbers: whole warps, the last padded."""

    def __init__(
        self, launch: Witness, warp_size: int, lock_step: int | None = None, copies: int = 1, cluster: Index = (1, 1, 1)
    ) -> None:
        self.launch = launch
        self._cluster, self.cluster_blocks = cluster, math.prod(cluster)
        self.warp_size = warp_size
        self.copies = copies
        self.threads = math.prod(launch.block)
        padded = -(-self.threads // warp_size) * warp_size
        self.sync_width = min(math.lcm(warp_size, lock_step or 1), padded)
        """Nothing but a block barrier orders lanes that lie in different spans of this width."""
        self.stride = -(-self.threads // self.sync_width) * self.sync_width
        clusters = [tuple(np.array(block) // cluster) for block in launch.blocks or ()]
        self._listed = None if launch.blocks is None else np.array(list(dict.fromkeys(clusters)), np.int64)
        self.blocks = math.prod(launch.grid) if self._listed is None else len(self._listed) * self.cluster_blocks

    def block_indices(self, numbers: Vector) -> Vector:
        """Rows x, y and z, for blocks numbered in the order in which they run: cluster by cluster, and then by rank."""
        clusters, ranks = np.divmod(numbers, self.cluster_blocks)
        x, y, z = (size // part for size, part in zip(self.launch.grid, self._cluster, strict=True))
        places = _coordinates(clusters, (x, y, z)) if self._listed is None else self._listed[clusters].T
        indices: Vector = (places.T * self._cluster).T + _coordinates(ranks, self._cluster)
        return indices

    def thread(self, number: int) -> Thread:
        block, local = divmod(int(number), self.stride)
        x, y, z = _coordinates(np.array(local), self.launch.block).tolist()
        i, j, k = self.block_indices(np.array(block % self.blocks)).tolist()
        return Thread((x, y, z), (i, j, k))

    def waves(self, together: bool, lanes: int = WAVE_LANES) -> Iterator[Wave]:
        clusters = max(lanes // (self.stride * self.cluster_blocks), 1)
        step = self.blocks if together or self.copies > 1 else clusters * self.cluster_blocks
        for first in range(0, self.blocks, step):
            yield Wave(self, first, min(step, self.blocks - first))


class Wave:
    """Whole blocks that run in lock-step. A set of its lanes is a sorted array of their numbers.

    Lane `n` is thread `n % stride` of the wave's block `n // stride`, and is in warp `n // warp_size`. Over the whole
    launch, that thread has the number `first + n`.
    """

    def __init__(self, geometry: Geometry, first_block: int, blocks: int) -> None:
        self.geometry = geometry
        self.stride = geometry.stride
        self.warp_size = geometry.warp_size
        self.first = first_block * self.stride
        self.blocks = blocks
        self.copy_size = blocks * self.stride
        """Lane `n` belongs to copy `n // copy_size` of the launch."""
        self.size = self.copy_size * geometry.copies
        self.exists = np.tile(np.arange(self.stride) < geometry.threads, blocks * geometry.copies)
        self.everyone = np.flatnonzero(self.exists)
        self.halted = np.zeros(self.size, bool)
        """Lanes that were stopped short, by a trap or a fault. Nobody waits for them, or is blamed for it."""
        self.any_halted = False
        self.leaving = np.zeros(self.size, bool)
        """Lanes that have exited, or will without meeting another lane."""
        self._threads = _coordinates(np.arange(self.stride), geometry.launch.block)
        self._blocks = geometry.block_indices(np.arange(first_block, first_block + blocks))

    def thread(self, lane: int) -> Thread:
        return self.geometry.thread(self.first + lane)

    def halt(self, lanes: Vector) -> None:
        self.halted[lanes] = self.any_halted = True
        self.leaving[lanes] = False

    def any_in(self, flags: Vector, span: int) -> Vector:
        """For each run of `span` lanes, whether one of them is flagged."""
        return np.asarray(flags.reshape(-1, span).any(axis=1))

    def built_in(self, op: str, lanes: Vector) -> Vector:
        """The value of one of `operations.LAUNCH`."""
        launch = self.geometry.launch
        if op == "lane":
            return lanes % self.warp_size
        if op == "work_dim":
            used = (axis + 1 for axis in range(3) if launch.block[axis] * launch.grid[axis] > 1)
            return np.array([launch.rank or max(used, default=1)])
        name, axis = op[:-2], "xyz".index(op[-1])
        values: Vector
        if name == "thread":
            values = self._threads[axis][lanes % self.stride if launch.block[axis] > 1 else [0]]
        elif name == "block":
            values = self._blocks[axis][lanes // self.stride % self.blocks if launch.grid[axis] > 1 else [0]]
        else:
            sizes = {"block_dim": launch.block, "grid_dim": launch.grid, "global_offset": launch.global_offset}
            values = np.array([sizes[name][axis]])
        return values
