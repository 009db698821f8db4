"""The bytes of one array, of which only the parts in use take room."""

from __future__ import annotations

import numpy as np

from gpurepair.ir.nodes import Array, Type
from gpurepair.simulator.fills import Pattern, mix
from gpurepair.simulator.values import UNSIGNED, Vector

PAGE = 128
_LARGEST_DENSE = 1 << 22
"""An array of known size, but with no contents given, is paged like the others if it is larger."""


class OutOfRoomError(Exception):
    """The run has touched more memory than its limits allow."""


class Storage:
    """All instances of an array: one for each block if it is shared, for each lane if private, or for each copy.

    `data` starts with a dense part for each instance, which holds offsets 0 to `dense`. Pages for other offsets,
    which may be huge or negative, follow as they are first used. A byte never moves.
    """

    def __init__(
        self,
        array: Array,
        size: int | None,
        element: Type,
        pattern: Pattern,
        keys: Vector,
        contents: Vector | None,
        presets: dict[int, int],
        room: int,
    ) -> None:
        """`keys` seeds the pattern, and has an entry for each instance. `presets` gives single bytes by offset."""
        self.array = array
        self.size = size
        self.element = element
        self.instances = len(keys)
        self.reach = (1 << 62) // self.instances
        """No offset may be larger in magnitude."""
        self.extent = 0
        """The end of the furthest access."""
        self.written = False
        self._pattern, self._keys, self._room = pattern, keys, room
        self._presets, self._preset_pages = presets, {offset // PAGE for offset in presets}
        small = size is not None and size * self.instances <= _LARGEST_DENSE
        wanted = len(contents) if contents is not None else (size or 0) if small else 0
        self.dense = -(-wanted // 8) * 8
        if contents is not None and len(contents) == self.dense:
            rows = np.tile(contents, (self.instances, 1))
        else:
            rows = self._fresh(np.arange(self.instances), np.zeros(self.instances, np.int64), self.dense)
            if contents is not None:
                rows[:, : len(contents)] = contents
        for offset, byte in presets.items():
            if 0 <= offset < self.dense:
                rows[:, offset] = byte
        self.data = rows.ravel()
        self._used = len(self.data)
        self._pages = np.array([np.iinfo(np.int64).max])
        self._starts = np.zeros(1, np.int64)

    def locate(self, instances: Vector | None, offsets: Vector, low: int, high: int) -> Vector:
        """Where bytes lie in `data`. The offsets are at least `low`, and less than `high`."""
        positions: Vector = offsets if instances is None else offsets + instances * self.dense
        if low >= 0 and high <= self.dense:
            return positions
        keys = offsets // PAGE if instances is None else offsets // PAGE * self.instances + instances
        if not self.dense:
            return np.asarray(self._page_starts(keys) + (offsets & (PAGE - 1)))
        paged = (offsets < 0) | (offsets >= self.dense)
        positions = positions.copy()
        positions[paged] = self._page_starts(keys[paged]) + (offsets[paged] & (PAGE - 1))
        return positions

    @property
    def length(self) -> int:
        """The array's size in bytes, or else the end of the furthest element accessed."""
        whole = max(self.array.element_size, self.element.size)
        return self.size if self.size is not None else -(-self.extent // whole) * whole

    def contents(self) -> Vector:
        """A row of `length` bytes for each instance."""
        length = self.length
        dense = self.data[: self.instances * self.dense].reshape(self.instances, self.dense)
        if length <= self.dense:
            return dense[:, :length]
        if length * self.instances > self._room:
            raise OutOfRoomError
        count = -(-length // PAGE)
        rows = self._fresh(np.arange(self.instances), np.zeros(self.instances, np.int64), count * PAGE)
        page, instance = np.divmod(self._pages[:-1], self.instances)
        inside = (page >= 0) & (page < count)
        held = self.data[len(dense.ravel()) :].reshape(-1, PAGE)[(self._starts[:-1][inside] - dense.size) // PAGE]
        for offset, byte in self._presets.items():
            if 0 <= offset < length:
                rows[:, offset] = byte
        rows.reshape(self.instances, count, PAGE)[instance[inside], page[inside]] = held
        rows[:, : self.dense] = dense
        return rows[:, :length]

    def view(self, unit: int) -> Vector:
        return self.data.view(UNSIGNED[unit])

    def _page_starts(self, keys: Vector) -> Vector:
        index = self._pages.searchsorted(keys)
        absent = self._pages[index] != keys
        if absent.any():
            self._add_pages(np.unique(keys[absent]))
            index = self._pages.searchsorted(keys)
        starts: Vector = self._starts[index]
        return starts

    def _add_pages(self, keys: Vector) -> None:
        end = self._used + len(keys) * PAGE
        if end - self.instances * self.dense > self._room:
            raise OutOfRoomError
        if end > len(self.data):
            spare = (len(keys) + len(self._pages)) * PAGE
            self.data = np.concatenate([self.data, np.zeros(spare, np.uint8)])
        page, instance = np.divmod(keys, self.instances)
        rows = self._fresh(instance, page * PAGE, PAGE)
        for offset, byte in self._presets.items() if not self._preset_pages.isdisjoint(page.tolist()) else ():
            rows[page == offset // PAGE, offset % PAGE] = byte
        self.data[self._used : end] = rows.ravel()
        pages = np.concatenate([self._pages, keys])
        order = pages.argsort(kind="stable")
        self._pages = pages[order]
        self._starts = np.concatenate([self._starts, np.arange(self._used, end, PAGE)])[order]
        self._used = end

    def _fresh(self, instances: Vector, starts: Vector, length: int) -> Vector:
        """Rows of `length` bytes of the pattern."""
        if not length:
            return np.zeros((len(starts), 0), np.uint8)
        size = self.element.size
        indices = starts[:, None] // size + np.arange(length // size)
        return self._pattern.values(indices, mix(self._keys[instances, None]), self.element).view(np.uint8)
