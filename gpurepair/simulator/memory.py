"""Reads and writes through pointers, with the checks that go with them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gpurepair.ir.nodes import ALL_SPACES, Operand, Space, Statement
from gpurepair.simulator.dataflow import ANYWHERE, NULL
from gpurepair.simulator.findings import element_name
from gpurepair.simulator.history import Batch, Role
from gpurepair.simulator.layout import PEER_SHIFT, Layout, instance_span
from gpurepair.simulator.observer import Access
from gpurepair.simulator.state import State
from gpurepair.simulator.storage import Storage
from gpurepair.simulator.values import UNSIGNED, Vector

READ, WRITE = Role("read", writes=False), Role("write", writes=True)
_ALL = slice(None)

Recorder = Callable[[Storage, Batch, Vector | None], None]
"""Takes an access to the race check, with what its cells held."""


@dataclass(slots=True)
class Request:
    """Accesses of `width` bytes each. The vectors have an entry for each."""

    statement: Statement
    role: Role
    pointer: Operand
    addresses: Vector
    lanes: Vector
    width: int
    recorder: Recorder | None = None
    ghost: bool = False
    """Whether an annotation asks, so that nothing is checked or observed."""
    hosts: Vector | None = None


@dataclass(slots=True)
class Place:
    """The part of a request that falls in one array, as `width // unit` cells for each access."""

    storage: Storage
    which: Vector | slice
    lanes: Vector
    offsets: Vector
    unit: int
    cells: Vector
    hosts: Vector | None = None
    """For each access, the wave's block whose shared memory it is to, if that may be another's."""


class Memory:
    def __init__(self, state: State, layout: Layout) -> None:
        self._state = state
        self._layout = layout
        self._storages: dict[str, Storage] = {}
        self._origins: dict[Operand, set[str]] = {}
        only = state.options.only_arrays
        self._checked = {
            layout.actual[name]
            for name, array in layout.arrays.items()
            if state.races and array.space in ALL_SPACES and layout.actual[name] in layout.writable
            if only is None or array.label in only or name in only
        }

    def begin(self) -> None:
        """A new wave has new shared and private memory."""
        lasting = (Space.GLOBAL, Space.CONSTANT)
        self._storages = {name: s for name, s in self._storages.items() if s.array.space in lasting}

    def storage(self, name: str) -> Storage:
        if name not in self._storages:
            self._storages[name] = self._layout.allocate(name, self._state.wave)
        return self._storages[name]

    @property
    def results(self) -> dict[str, bytes]:
        """The parts of global memory that the run has written, in an order that only its accesses decide."""
        written = (each for each in self._storages.values() if each.written and each.array.space is Space.GLOBAL)
        return {each.array.name: each.data.tobytes() for each in written}

    def read(self, request: Request) -> Vector:
        """A row of bytes for each access; zeros where the pointer is bad."""
        rows = None
        for place in self.places(request):
            found: Vector = place.storage.view(place.unit)[place.cells].view(np.uint8).reshape(-1, request.width)
            self.record(request, place)
            if place.which is _ALL:
                return found
            if rows is None:
                rows = np.zeros((len(request.lanes), request.width), np.uint8)
            rows[place.which] = found
        return np.zeros((len(request.lanes), request.width), np.uint8) if rows is None else rows

    def write(self, request: Request, rows: Vector, comparable: bool = True) -> None:
        """Of the lanes that write one cell, the last wins. Made-up values are not `comparable` with others."""
        for place in self.places(request):
            values = np.ascontiguousarray(rows[place.which]).view(UNSIGNED[place.unit]).ravel()
            self.record(request, place, values if comparable and self._state.options.tolerate_same_value else None)
            place.storage.view(place.unit)[place.cells] = values

    def record(self, request: Request, place: Place, values: Vector | None = None) -> None:
        """Take accesses to the race check, before they change memory."""
        state, storage = self._state, place.storage
        if state.races is None or request.ghost or storage.array.name not in self._checked:
            return
        threads = place.lanes + state.wave.first if state.wave.first else place.lanes
        if len(threads) < len(place.cells):
            threads = threads.repeat(request.width // place.unit)
        statement, role = request.statement, request.role._replace(width=request.width)
        hosts = None if place.hosts is None else place.hosts.repeat(request.width // place.unit)
        batch = Batch(statement, role, place.unit, place.cells, threads, place.offsets, values, state.iterations, hosts)
        before = None if values is None else storage.view(place.unit)[place.cells]
        (request.recorder or state.races.access)(storage, batch, before)

    def places(self, request: Request) -> Iterator[Place]:
        """Lanes whose pointer is bad are reported, halted and left out."""
        origins = self._origins_of(request.pointer)
        if self._state.plan.has_peers:
            self._find_hosts(request)
        for name, which in self._arrays_of(request.addresses, origins):
            lanes = request.lanes[which]
            if name == NULL:
                doubt = "a pointer that was read from memory" if ANYWHERE in origins else None
                self._refuse(request, lanes, "null pointer access", approximation=doubt)
            elif request.role.writes and (array := self._layout.arrays[name]).space == Space.CONSTANT:
                message = f"write to constant memory '{array.label}'"
                self._refuse(request, lanes, message, array=array.label, space=array.space)
            else:
                offsets = (request.addresses[which] - self._layout.bases[name]).view(np.int64)
                if place := self._place(request, self.storage(name), which, lanes, offsets):
                    yield place

    def _find_hosts(self, request: Request) -> None:
        """Takes the ranks out of addresses in other blocks' shared memory."""
        wave, addresses = self._state.wave, request.addresses
        tags = np.where(addresses >> 32, 0, addresses >> PEER_SHIFT)
        if tags.any():
            blocks, size, ranks = request.lanes // wave.stride, wave.geometry.cluster_blocks, tags.astype(np.int64) - 1
            if (ranks >= size).any():
                self._refuse(request, request.lanes[ranks >= size], "an access to a block that is not in the cluster")
            request.hosts = np.where((ranks >= 0) & (ranks < size), blocks - blocks % size + ranks, blocks)
            request.addresses = addresses - (tags << PEER_SHIFT)

    def resolve(self, pointer: Operand, addresses: Vector) -> Iterator[tuple[str | None, Vector | slice, Vector]]:
        for name, which in self._arrays_of(addresses, self._origins_of(pointer)):
            yield None if name == NULL else name, which, (addresses[which] - self._layout.bases[name]).view(np.int64)

    def peek(self, name: str, lanes: Vector, offsets: Vector, unit: int) -> Vector:
        storage = self.storage(name)
        instances = lanes // instance_span(storage.array, self._state.wave) if storage.instances > 1 else None
        if instances is not None:
            instances = np.broadcast_to(instances, offsets.shape)
        positions = storage.locate(instances, offsets, int(offsets.min()), int(offsets.max()) + 1)
        values: Vector = storage.view(unit)[positions >> unit.bit_length() - 1]
        return values

    def _origins_of(self, pointer: Operand) -> set[str]:
        return self._origins.get(pointer) or self._origins.setdefault(pointer, self._layout.origins(pointer))

    def _arrays_of(self, addresses: Vector, origins: set[str]) -> Iterator[tuple[str, Vector | slice]]:
        if len(origins) == 1 and ANYWHERE not in origins:
            yield next(iter(origins)), _ALL
            return
        windows = self._layout.window_of(addresses)
        present = np.unique(windows)
        for window in present:
            name = self._layout.windows[window]
            if name not in origins and ANYWHERE not in origins:
                # The offset is so large that it has left its array's window.
                arrays = origins - {NULL}
                name = NULL if NULL in origins else min(arrays)
                if len(origins) > 1:
                    self._state.findings.doubt = "an address that lies far outside its array"
            yield name, _ALL if len(present) == 1 else np.flatnonzero(windows == window)

    def _refuse(self, request: Request, lanes: Vector, message: str, **details: object) -> None:
        if not request.ghost:
            self._state.report("assertion", message, request.statement, lanes[0], **details)
            self._state.fail(lanes)

    def _place(
        self, request: Request, storage: Storage, which: Vector | slice, lanes: Vector, offsets: Vector
    ) -> Place | None:
        state, width = self._state, request.width
        low, high = int(offsets.min()), int(offsets.max()) + width
        if state.options.array_bounds and (low < 0 or (storage.size is not None and high > storage.size)):
            self._report_bounds(request, storage, lanes, offsets)
        if max(-low, high) > storage.reach:
            near = (offsets > -storage.reach) & (offsets < storage.reach - width)
            if not request.ghost:
                state.findings.interrupt(request.statement.position, f"an address is far from '{storage.array.label}'")
                state.fail(lanes[~near])
            kept = np.arange(len(request.lanes))[which][near]
            return self._place(request, storage, kept, lanes[near], offsets[near]) if len(kept) else None
        storage.extent = max(storage.extent, high)
        storage.written |= request.role.writes
        for observer in () if request.ghost else state.observers:
            kind = request.role.action
            observer.accessed(
                state, Access(request.statement, kind, storage.array, lanes, offsets, width, storage.size)
            )
        spoiled = int(np.bitwise_or.reduce(offsets)) | width | 8
        unit = spoiled & -spoiled
        instances = lanes // instance_span(storage.array, state.wave) if storage.instances > 1 else None
        hosts = None
        if request.hosts is not None and storage.array.space is Space.SHARED:
            instances = hosts = request.hosts[which]
        state.findings.reach(request.statement, storage.array.name, low, high)
        if unit < width:
            offsets = (offsets[:, None] + np.arange(0, width, unit)).ravel()
            instances = None if instances is None else instances.repeat(width // unit)
        cells = storage.locate(instances, offsets, low, high) >> (unit.bit_length() - 1)
        return Place(storage, which, lanes, offsets, unit, cells, hosts)

    def _report_bounds(self, request: Request, storage: Storage, lanes: Vector, offsets: Vector) -> None:
        array = storage.array
        if array.name == ANYWHERE or request.ghost:
            return
        outside = offsets < 0
        if storage.size is not None:
            outside |= offsets > storage.size - request.width
        index = outside.argmax()
        self._state.report(
            "bounds",
            f"out-of-bounds {request.role.action} of '{array.label}'",
            request.statement,
            lanes[index],
            array=array.label,
            space=array.space,
            element=element_name(array, int(offsets[index])),
        )
