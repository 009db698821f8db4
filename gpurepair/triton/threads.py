"""Takes the elements of tiles for threads, so that a proof holds however the compiler lays a tile out.

A program is a block. The thread (x, y, role) makes the accesses of that role, each at column x and row y of its tile.
Two accesses with different roles are never by one thread, so only a barrier orders them.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from gpurepair.results import Index
from gpurepair.triton.dependence import ATOMICS, Dependence
from gpurepair.triton.ttir import Op, Value

WARP = 32


class Bit(NamedTuple):
    """A bit of a thread's index. With no axis, `number` is the bit itself."""

    axis: str
    number: int


Element = tuple[Bit, ...]
"""A place in a tile: the bits of its row-major index, the lowest first. A tile's extents are powers of two."""


def bits_in(count: int) -> int:
    return count.bit_length() - 1


def by_axis(element: Element, shape: tuple[int, ...]) -> list[Element]:
    parts, end = [], len(element)
    for extent in shape:
        parts.append(element[end - bits_in(extent) : end])
        end -= bits_in(extent)
    return parts


def joined(parts: list[Element]) -> Element:
    return tuple(bit for part in reversed(parts) for bit in part)


def _extents(tile: Value) -> tuple[int, ...]:
    return tuple(extent for extent in tile.shape if extent > 1)


class Threads:
    def __init__(self, dependence: Dependence, warps: int) -> None:
        self._dependence, self._warps = dependence, warps
        tiles = [op.operands[0] for op in dependence.accesses]
        widths = [_extents(tile)[-1] for tile in tiles if _extents(tile)[1:]] or [tile.count for tile in tiles]
        self._width = max(widths, default=1)
        self.shares_a_role = False
        """Whether two different accesses to one buffer, not both loads, are taken to be by the same threads."""
        self.roles = self._roles()
        rows = max((self.span(tile)[1] for tile in tiles), default=1)
        self.block: Index = (self._width, rows, max(self.roles.values(), default=0) + 1)

    def span(self, tile: Value) -> tuple[int, int]:
        """How many columns and rows of threads the tile takes."""
        columns = min((_extents(tile) or (1,))[-1], self._width)
        return columns, tile.count // columns

    def element(self, tile: Value) -> Element:
        """The thread's own."""
        return tuple(Bit(a, n) for a, size in zip("xy", self.span(tile), strict=True) for n in range(bits_in(size)))

    def place(self, tile: Value, thread: Index) -> tuple[int, ...]:
        """The same, for one thread, as an index on each axis."""
        flat, place = thread[0] + self.span(tile)[0] * thread[1], []
        for extent in reversed(tile.shape):
            flat, index = divmod(flat, extent)
            place.append(index)
        return tuple(reversed(place))

    def _roles(self) -> dict[Op, int]:
        """Loads share a role with the stores of their shape that follow. A load after a store starts a new one."""
        dependence = self._dependence
        keys: dict[Op, object] = {}
        phases: dict[int, int] = defaultdict(int)
        stored: set[int] = set()
        loads: dict[Value, Op] = {}
        for op in (op for op in dependence.accesses if dependence.buffers[op] in dependence.written):
            buffer, pointer = dependence.buffers[op], op.operands[0]
            if op.name in ATOMICS:
                keys[op] = "atomic"
            elif op.name == "tt.store":
                stored.add(buffer)
                keys[op] = keys[loads[pointer]] if pointer in loads else (phases[buffer], _extents(pointer))
            elif self._has_copies_that_matter(op):
                keys[op] = "copied"
            else:
                phases[buffer] += buffer in stored
                stored.discard(buffer)
                keys[op], loads[pointer] = (phases[buffer], _extents(pointer)), op
        members: dict[int, dict[object, list[Op]]] = defaultdict(lambda: defaultdict(list))
        for op, key in keys.items():
            members[dependence.buffers[op]][key].append(op)
        roles = dict.fromkeys(dependence.accesses, 0)
        for role, ops in (each for by_key in members.values() for each in enumerate(by_key.values())):
            roles.update(dict.fromkeys(ops, role))
            self.shares_a_role |= len(ops) > 1 and any(op.name == "tt.store" for op in ops)
        return roles

    def _has_copies_that_matter(self, load: Op) -> bool:
        """Every warp loads a small tile for itself. One that does so late may see a store, and use what it saw."""
        result = load.results[0]
        if self._warps == 1 or result.count >= self._warps * WARP:
            return False
        larger = (op for op in self._dependence.accesses if op.operands[0].count > result.count)
        uses = [*self._dependence.tests, *(operand for op in larger for operand in op.operands)]
        return result in self._dependence.sources(uses)
