"""The effect of an error in each byte of memory, at the point of the profile that the prediction has come back to."""

from __future__ import annotations

import numpy as np

from gpurepair.analyses.resilience import effects
from gpurepair.ir.nodes import Array
from gpurepair.simulator import Arrays, Wave
from gpurepair.simulator.layout import instance_span
from gpurepair.simulator.values import UNSIGNED, Vector, container

HARM, CRASH = 0, 1


class Shadow:
    """Of one array. Masks are indexed by `HARM` or `CRASH`, then direction, then access."""

    def __init__(self, array: Array, size: int, wave: Wave) -> None:
        self.size = size
        self._element_size = array.element_size
        self._also_written: Vector | None = None
        self._span = instance_span(array, wave)
        self._stride = -(-size // 8) * 8
        self._bytes = np.zeros((2, 2, self._stride * (wave.size // self._span)), np.uint8)

    def mark_output(self, arrays: Arrays, name: str, tolerance: float) -> None:
        element = arrays.storage(name).element
        self._bytes[HARM] = 255
        if element.is_float and tolerance:
            bits = arrays.raw(name)[0, : self.size - self.size % element.size].view(container(element))
            masks = effects.to_masks(np.abs(effects.numbers(bits, element)) * tolerance, bits, element)
            self._bytes[HARM].view(bits.dtype)[:, : len(bits)] = masks

    def mark_other_writers(self, others: Vector) -> None:
        """`others` says, for each element, whether a block that is not profiled writes it first, and last."""
        first, last = others.repeat(self._element_size, axis=1)[:, : self.size]
        self._also_written = np.pad(first | last, (0, self.size - len(last)))
        self._bytes[HARM, :, np.flatnonzero(last)] = 0

    def written_elsewhere(self, offsets: Vector) -> Vector:
        return np.zeros(len(offsets), bool) if self._also_written is None else self._also_written[offsets]

    def cells(self, lanes: Vector, offsets: Vector, unit: int) -> Vector:
        return np.asarray((lanes // self._span * self._stride + offsets) >> unit.bit_length() - 1)

    def read(self, cells: Vector, unit: int) -> Vector:
        return self._bytes.view(UNSIGNED[unit]).take(cells, axis=2).astype(np.uint64)

    def matters(self, cells: Vector, unit: int) -> Vector:
        """Whether any error in a cell would harm the output."""
        harm = self._bytes[HARM].view(UNSIGNED[unit])
        return np.asarray(harm[0].take(cells) | harm[1].take(cells) != 0)

    def clear(self, cells: Vector, unit: int) -> None:
        self._bytes.view(UNSIGNED[unit])[:, :, cells] = 0

    def add(self, cells: Vector, unit: int, masks: Vector) -> None:
        """Cells may repeat."""
        order = cells.argsort(kind="stable")
        cells = cells[order]
        firsts = np.flatnonzero(np.concatenate([[True], cells[1:] != cells[:-1]]))
        merged = masks.take(order, axis=2).astype(UNSIGNED[unit])
        if len(firsts) < len(cells):
            merged = np.bitwise_or.reduceat(merged, firsts, axis=2)
        self._bytes.view(UNSIGNED[unit])[:, :, cells[firsts]] |= merged
