"""How errors pass through memory, and what a wrong address does."""

from __future__ import annotations

import numpy as np

from gpurepair.analyses.resilience import effects
from gpurepair.analyses.resilience.census import margin_of
from gpurepair.analyses.resilience.detours import Overwrite
from gpurepair.analyses.resilience.effects import Effect, Span, at_least
from gpurepair.analyses.resilience.injection import alignment_of
from gpurepair.analyses.resilience.ledger import Choice, Ledger, moved, relocated
from gpurepair.analyses.resilience.masking import Operation
from gpurepair.analyses.resilience.profile import Executed, Reach
from gpurepair.analyses.resilience.shadow import Shadow
from gpurepair.ir import nodes
from gpurepair.ir.nodes import Operand, Type
from gpurepair.simulator import Access, dataflow
from gpurepair.simulator.values import Vector, container, wrap

_EXTREMES = ("smin", "smax", "umin", "umax", "fmin", "fmax", "and", "or")


class MemoryFlow:
    """Each method takes one event, going back in time. `shadows` has the arrays that the kernel may write."""

    def __init__(self, ledger: Ledger, shadows: dict[str, Shadow], sizes: dict[str, int], lanes: int) -> None:
        self._ledger, self._shadows, self._sizes = ledger, shadows, sizes
        self.needed = np.full((2, lanes), np.inf)
        """For each lane, when it next writes something whose absence would harm the output, and would crash."""
        self.next_store: tuple[int, Choice] | None = None
        """When the next store is, and what would stay in its cells without it."""

    def load(self, event: Executed, statement: nodes.Load, results: list[Effect | None], time: int) -> None:
        for reach in event.reaches:
            access, offset = reach.access, 0
            outcomes = np.zeros((2, len(access.lanes)), bool)
            for index, (target, result) in enumerate(zip(statement.targets, results, strict=True)):
                if result is not None:
                    rows = _two_rows(moved(result, event.lanes, access.lanes))
                    value = wrap(reach.before[index], target.type)
                    self._remember(access, offset, rows, value, target.type)
                    if index == 0 and reach.neighbours:
                        other = wrap(reach.neighbours.sample, target.type)
                        outcomes |= effects.follow(rows, value, other, target.type)
                    else:
                        outcomes |= effects.reached(rows)
                offset += target.type.size
            # What lies outside the array is taken to be another value.
            moves = self._leaving(access, 0) | (_pack(reach, reach.neighbours.differ) if reach.neighbours else 0)
            self._address(statement.pointer, access, moves * outcomes[:, None], time)

    def store(self, event: Executed, statement: nodes.Store, time: int) -> None:
        for reach in event.reaches:
            access, offset = reach.access, 0
            shadow, lanes = self._shadows[access.array.name], access.lanes
            missed = np.zeros((2, len(lanes)), bool)
            for operand, before in zip(statement.values, reach.before, strict=True):
                unit, type_ = before.itemsize, operand.type
                value = relocated(event.values[operand], event.lanes, lanes)
                cells = shadow.cells(lanes, access.offsets + offset, unit)
                is_last, is_alone = _writers(cells)
                rows = effects.from_masks(shadow.read(cells, unit) * is_last, value, type_)
                shadow.clear(cells, unit)
                self._ledger.add(operand, lanes, _dated(rows, time))
                self.next_store = time, Choice(lanes, wrap(before, type_), type_, Effect(rows[:1]))
                missed |= effects.follow(rows, value, wrap(before, type_), type_) & is_alone
                offset += type_.size
            missed &= ~shadow.written_elsewhere(access.offsets)
            self._need(lanes, missed, time)
            wrong = effects.from_flags(missed)
            if not missed[0].all():
                wrong[0] |= self._clobbered(reach, shadow)
            self._address(statement.pointer, access, wrong, time)

    def atomic(self, event: Executed, statement: nodes.Atomic, result: Effect | None, time: int) -> None:
        type_ = statement.target.type
        for reach in event.reaches:
            access, unit = reach.access, container(type_).itemsize
            shadow, lanes = self._shadows[access.array.name], access.lanes
            found = relocated(event.values[statement.target], event.lanes, lanes)
            cells = shadow.cells(lanes, access.offsets, unit)
            if result is not None:
                self._remember(access, 0, _two_rows(moved(result, event.lanes, lanes)), found, type_)
            masks = shadow.read(cells, unit)
            missed = effects.reached(masks)
            for operand in statement.args:
                value = relocated(event.values[operand], event.lanes, lanes)
                rows = effects.from_masks(masks, value if not type_.is_float else _larger(value, found, type_), type_)
                if statement.op in _EXTREMES:
                    operation = Operation.evaluated(statement.op, type_, [_strongest(found, cells), value])
                    rows = operation.to_operand(rows, 1)
                    missed &= operation.result != _strongest(found, cells)
                elif statement.op in ("add", "sub", "fadd", "fsub", "xor"):
                    missed &= value != 0
                self._ledger.add(operand, lanes, _dated(rows, time))
            self._need(lanes, missed, time)
            self._address(statement.pointer, access, effects.from_flags(missed), time)

    def transfer(self, event: Executed, time: int) -> None:
        """A copy, fill or touch. Whatever it writes is taken to differ from what was there."""
        statement = event.statement
        reads = [reach.access for reach in event.reaches if reach.access.kind == "read"]
        matters = np.zeros((2, len(event.lanes)), bool)
        for access in (reach.access for reach in event.reaches if reach.access.kind == "write"):
            shadow = self._shadows[access.array.name]
            cells = _byte_cells(shadow, access)
            masks = shadow.read(cells, 1)
            shadow.clear(cells, 1)
            outcomes, places = np.nonzero(effects.reached(masks))
            matters[outcomes, event.lanes.searchsorted(access.lanes[places // access.width])] = True
            for source in reads:
                if len(source.lanes) == len(access.lanes) and source.array.name in self._shadows:
                    origin = self._shadows[source.array.name]
                    origin.add(_byte_cells(origin, source), 1, masks)
        self._need(event.lanes, matters, time)
        for access in (reach.access for reach in event.reaches):
            lanes, firsts = np.unique(access.lanes, return_index=True)
            whole = Access(statement, access.kind, access.array, lanes, access.offsets[firsts], access.width, None)
            pointer = (
                dataflow.pointer_written(statement) if access.kind == "write" else dataflow.pointer_read(statement)
            )
            if pointer is not None:
                self._address(pointer, whole, effects.from_flags(relocated(matters, event.lanes, lanes)), time)
        for operand in (getattr(statement, name, None) for name in ("length", "byte")):
            if operand is not None:
                rows = effects.from_flags(matters) & effects.width_mask(operand.type)
                self._ledger.add(operand, event.lanes, _dated(rows, time))

    def overwritten(self, overwrite: Overwrite) -> Vector:
        """What errors in the cells would lead to, of a write that the run did not make: harm, and crashes."""
        shadow, unit = self._shadows[overwrite.array], overwrite.old.itemsize
        masks = shadow.read(shadow.cells(overwrite.lanes, overwrite.offsets, unit), unit)
        return effects.from_masks(masks, overwrite.old, overwrite.type)

    def _remember(self, access: Access, offset: int, rows: Vector, value: Vector, type_: Type) -> None:
        if shadow := self._shadows.get(access.array.name):
            cells = shadow.cells(access.lanes, access.offsets + offset, value.itemsize)
            shadow.add(cells, value.itemsize, effects.to_masks(rows, value, type_))

    def _need(self, lanes: Vector, outcomes: Vector, time: int) -> None:
        for row, flags in zip(self.needed, outcomes, strict=True):
            row[lanes[flags]] = time

    def _clobbered(self, reach: Reach, shadow: Shadow) -> Vector | int:
        """The errors in a store's address that make it spoil another cell."""
        if reach.neighbours is None:
            return 0
        access, unit = reach.access, reach.before[0].itemsize
        distances, differ = reach.neighbours.distances, reach.neighbours.differ
        offsets = (access.offsets + np.array([distances, -distances])[:, :, None]) * differ
        return _pack(reach, differ & shadow.matters(shadow.cells(access.lanes, offsets, unit), unit))

    def _leaving(self, access: Access, margin: int) -> Vector:
        """The errors in an address, up and down, that take it further than this from the array."""
        room = self._sizes[access.array.name] - access.width - access.offsets
        return at_least(np.array([room, access.offsets]) + margin + 1)

    def _address(self, pointer: Operand, access: Access, rows: Vector, time: int) -> None:
        """`rows` has the outcomes of the errors that do not make the access fault."""
        if pointer not in self._ledger.defined:
            return
        rows[1] |= self._leaving(access, margin_of(access.array)) | np.uint64(alignment_of(access) - 1)
        self._ledger.add(pointer, access.lanes, Effect(rows, (Span(False, time, time),)))


def _two_rows(effect: Effect) -> Vector:
    return np.array([effect.rows[0], effect.crash()])


def _dated(rows: Vector, time: int) -> Effect:
    can_crash = (rows[1] != effects.nothing(rows.dtype)).any()
    return Effect(rows, (Span(False, time, time),)) if can_crash else Effect(rows[:1])


def _pack(reach: Reach, flags: Vector) -> Vector:
    assert reach.neighbours is not None
    return np.asarray(np.bitwise_or.reduce(flags * reach.neighbours.distances.view(np.uint64)[:, None], axis=1))


def _writers(cells: Vector) -> tuple[Vector, Vector]:
    """Of lanes that write together: whose value stays, and who has its cell to itself."""
    order = cells.argsort(kind="stable")
    ends = np.concatenate([cells[order][1:] != cells[order][:-1], [True]])
    is_last, is_alone = np.empty((2, len(cells)), bool)
    is_last[order], is_alone[order] = ends, ends & np.roll(ends, 1)
    return is_last, is_alone


def _byte_cells(shadow: Shadow, access: Access) -> Vector:
    return shadow.cells(access.lanes[:, None], access.offsets[:, None] + np.arange(access.width), 1).ravel()


def _larger(one: Vector, other: Vector, type_: Type) -> Vector:
    return np.maximum(effects.magnitude_bits(one, type_), effects.magnitude_bits(other, type_))


def _strongest(found: Vector, cells: Vector) -> Vector:
    """What the last lane to update each cell found there."""
    _, places = np.unique(cells, return_inverse=True)
    last = np.empty_like(found)
    last[places] = found
    return np.asarray(last[places])
