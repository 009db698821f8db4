"""The latest writes since a barrier, for a thread that reads back a value which others write too."""

from __future__ import annotations

from collections import deque

import numpy as np

from gpurepair.simulator.history import Batch
from gpurepair.simulator.storage import Storage
from gpurepair.simulator.values import Vector

_MOST_KEPT = 32


class OwnWrites:
    def __init__(self) -> None:
        self._recent: deque[tuple[Storage, Batch]] = deque(maxlen=_MOST_KEPT)

    def clear(self) -> None:
        self._recent.clear()

    def add(self, storage: Storage, batch: Batch) -> None:
        if batch.values is not None:
            self._recent.append((storage, batch))

    def has_written(self, storage: Storage, read: Batch, which: Vector, values: Vector) -> Vector:
        """For some of a read's cells, whether the thread that reads each has itself written that value there."""
        wanted = list(zip(read.cells[which].tolist(), read.threads[which].tolist(), values.tolist(), strict=True))
        written: set[tuple[int, int, int]] = set()
        for write in (each.split(read.unit) for own, each in self._recent if own is storage):
            if write.values is not None:
                written.update(zip(write.cells.tolist(), write.threads.tolist(), write.values.tolist(), strict=True))
        return np.array([each in written for each in wanted], bool)
