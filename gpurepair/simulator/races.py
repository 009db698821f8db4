"""The happens-before check of shared and global memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from gpurepair.ir.nodes import Scope, Space, Statement
from gpurepair.options import CheckOptions
from gpurepair.results import Defect, Occurrence
from gpurepair.simulator.clocks import WITHIN_BLOCK, Clocks
from gpurepair.simulator.findings import Finding, Findings, element_name
from gpurepair.simulator.history import Batch, History, Role
from gpurepair.simulator.own_writes import OwnWrites
from gpurepair.simulator.storage import Storage
from gpurepair.simulator.values import Vector
from gpurepair.simulator.wave import Wave

PROTOCOL = "a lock-free protocol of fences and atomics, which may order the accesses"


@dataclass
class _Shadow:
    """What is remembered of one array."""

    unit: int = 8
    """The size of a cell: the least size or alignment of any access so far."""
    histories: dict[tuple[int, Role], History] = field(default_factory=dict)
    scratch: Vector = field(default_factory=lambda: np.zeros(0, np.int64))


@dataclass
class _Transfer:
    """One side of an asynchronous copy that nobody has waited for."""

    storage: Storage
    batch: Batch
    tags: Vector
    """For each cell, the event of a group copy, or the number of the thread's batch."""
    by_group: bool


class RaceCheck:
    def __init__(self, options: CheckOptions, findings: Findings, has_warp_barrier: bool) -> None:
        self._by_lane = has_warp_barrier or options.warp_sync is not None
        self._options = options
        self._findings = findings
        self._shadows: dict[Storage, _Shadow] = {}
        self._own = OwnWrites()
        self._time = 0
        self._last_fence = self._last_atomic = WITHIN_BLOCK

    def begin(self, wave: Wave) -> None:
        self._wave = wave
        self._clocks = {space: Clocks(wave) for space in (Space.GLOBAL, Space.SHARED)}
        self._transfers: list[_Transfer] = []
        self._forget([Space.SHARED])

    def end(self) -> None:
        """The wave's threads have all stopped."""

    def fence(self) -> None:
        self._last_fence = self._tick()

    def barrier(self, scope: Scope, spaces: Iterable[Space], lanes: Vector, groups: Vector | None = None) -> None:
        """`groups` says which lanes meet at a warp barrier; by default those of each warp."""
        time = self._tick()
        self._own.clear()
        for space in self._clocks.keys() & spaces:
            clocks = self._clocks[space]
            if groups is not None:
                clocks.join_groups(lanes, groups, time)
            elif scope == Scope.WARP:
                clocks.join_warps(lanes, self._wave.warp_size, time)
            else:
                (clocks.join_block if scope == Scope.BLOCK else clocks.join_grid)(lanes, time)
                if lanes is self._wave.everyone and (scope == Scope.GRID or space == Space.SHARED):
                    self._forget([space])

    def converge(self, lanes: Vector) -> None:
        """Under `warp_sync`, lanes of a warp that run together are ordered."""
        if self._options.warp_sync:
            time = self._tick()
            for clocks in self._clocks.values():
                clocks.join_warps(lanes, self._options.warp_sync, time)

    def access(self, storage: Storage, batch: Batch, before: Vector | None = None) -> None:
        """Check and remember accesses. `before` is what the cells held, if `batch` has values."""
        time = self._tick()
        if batch.role.action == "atomic":
            self._last_atomic = time
        batch = self._fit(storage, batch)
        self._check_within(storage, batch)
        self._own.add(storage, batch)
        parts = by_effect(batch, before)
        for part in parts:
            self._check(storage, part)
        for part in parts:
            self._remember(storage, part, time)

    def start_transfer(
        self, storage: Storage, batch: Batch, tags: Vector, by_group: bool, before: Vector | None = None
    ) -> None:
        """Like `access`, for one that goes on until `finish_transfers`. `tags` has an entry for each lane."""
        batch = self._fit(storage, batch)
        if by_group:
            # Any thread may make the copy, so that it is concurrent with the earlier accesses of each.
            for copier in self._copiers(batch):
                self._check(storage, copier)
            self._remember(storage, batch, WITHIN_BLOCK)
        else:
            self.access(storage, batch, before)
        self._transfers.append(_Transfer(storage, batch, tags[batch.threads - self._wave.first], by_group))

    def finish_transfers(self, by_group: bool, covered: Callable[[Vector, Vector], Vector]) -> None:
        """`covered` takes the lanes that started transfers and their tags, and says which end now."""
        time = self._tick()
        for transfer in self._transfers:
            if transfer.by_group != by_group:
                continue
            over = covered(transfer.batch.threads - self._wave.first, transfer.tags)
            ended = transfer.batch.part(over)
            transfer.batch, transfer.tags = transfer.batch.part(~over), transfer.tags[~over]
            # Each thread waits for a group copy, and may then use what it wrote; but another may still be reading.
            if len(ended.cells) and not (by_group and ended.role.writes):
                for batch in self._copiers(ended) if by_group else [ended]:
                    self._remember(transfer.storage, batch, time)
        self._transfers = [transfer for transfer in self._transfers if len(transfer.tags)]

    def _copiers(self, batch: Batch) -> list[Batch]:
        first = batch.threads // self._wave.stride * self._wave.stride
        return [replace(batch, threads=first), replace(batch, threads=first + self._wave.geometry.threads - 1)]

    def _tick(self) -> int:
        self._time += 1
        return self._time

    def _forget(self, spaces: list[Space]) -> None:
        self._shadows = {key: shadow for key, shadow in self._shadows.items() if key.array.space not in spaces}

    def _shadow(self, storage: Storage) -> _Shadow:
        return self._shadows.get(storage) or self._shadows.setdefault(storage, _Shadow())

    def _fit(self, storage: Storage, batch: Batch) -> Batch:
        shadow = self._shadow(storage)
        shadow.unit = min(shadow.unit, batch.unit)
        return batch.split(shadow.unit)

    def _scratch(self, storage: Storage) -> Vector:
        shadow = self._shadow(storage)
        if len(shadow.scratch) < len(storage.data) // shadow.unit:
            shadow.scratch = np.empty(len(storage.data) // shadow.unit, np.int64)
        return shadow.scratch

    def _remember(self, storage: Storage, batch: Batch, time: int) -> None:
        batch = self._fit(storage, batch)
        histories, key = self._shadow(storage).histories, (id(batch.statement), batch.role)
        history = histories.get(key) or histories.setdefault(key, History(batch, self._by_lane))
        if history.add(batch, time):
            history.update(batch.unit, self._scratch(storage), self._clocks[storage.array.space])

    def _check_within(self, storage: Storage, batch: Batch) -> None:
        """The threads that execute a statement together are never ordered."""
        if not self._may_race(batch.statement, batch.role, batch):
            return
        last = self._scratch(storage)
        indices = np.arange(len(batch.cells))
        for direction in (indices, indices[::-1]):
            last[batch.cells[direction]] = direction
            rivals = last[batch.cells]
            racing = batch.threads[rivals] != batch.threads
            if not racing.any():
                return
            racing &= self._exposed(batch.role, batch.threads[rivals], batch.role, batch.threads)
            if batch.values is not None:
                racing &= batch.values[rivals] != batch.values
            if racing.any():
                one, other = sorted((int(racing.argmax()), int(rivals[racing.argmax()])))
                self._report(storage, batch, self._occurrence(batch, one), batch, other)
                return

    def _check(self, storage: Storage, batch: Batch) -> None:
        clocks = self._clocks[storage.array.space]
        for history in self._shadow(storage).histories.values():
            if self._may_race(history.statement, history.role, batch):
                self._check_history(storage, history, batch, clocks)
        for transfer in self._transfers:
            if transfer.storage is storage and self._may_race(transfer.batch.statement, transfer.batch.role, batch):
                self._check_transfer(storage, transfer.batch, batch)

    def _check_history(self, storage: Storage, history: History, batch: Batch, clocks: Clocks) -> None:
        history.update(batch.unit, self._scratch(storage), clocks)
        for suspects, holders, times, values in history.rivals(batch):
            threads = batch.threads[suspects]
            racing = ~clocks.ordered(holders, times, threads)
            racing &= self._exposed(history.role, holders, batch.role, threads)
            if values is not None and batch.values is not None:
                racing &= values != batch.values[suspects]
            elif values is not None and batch.role.action == "read" and racing.any():
                racing &= ~self._own.has_written(storage, batch, suspects, values)
            if racing.any():
                index = int(np.where(racing, times, WITHIN_BLOCK - 1).argmax())
                time, thread = int(times[index]), self._wave.geometry.thread(holders[index])
                earlier = Occurrence(history.statement.position, history.role.action, thread, history.iterations[time])
                doubt = PROTOCOL if min(self._last_fence, self._last_atomic) > time else None
                self._report(storage, history, earlier, batch, int(suspects[index]), doubt)
                return

    def _check_transfer(self, storage: Storage, transfer: Batch, batch: Batch) -> None:
        transfer = transfer.split(batch.unit)
        _, theirs, ours = np.intersect1d(transfer.cells, batch.cells, return_indices=True)
        racing = self._exposed(transfer.role, transfer.threads[theirs], batch.role, batch.threads[ours])
        if transfer.values is not None and batch.values is not None:
            racing &= transfer.values[theirs] != batch.values[ours]
        if racing.any():
            earlier = self._occurrence(transfer, int(theirs[racing.argmax()]))
            self._report(storage, transfer, earlier, batch, int(ours[racing.argmax()]))

    def _may_race(self, statement: Statement, role: Role, batch: Batch) -> bool:
        if not _conflict(role, batch.role):
            return False
        known = self._findings.seen.get(frozenset((id(statement), id(batch.statement))))
        return known is None or known.defect.approximation is not None

    def _exposed(self, role: Role, threads: Vector, other_role: Role, others: Vector) -> Vector:
        """Which pairs are left, given their blocks and warps."""
        same_block: Vector = threads // self._wave.stride == others // self._wave.stride
        exposed = np.ones(len(threads), bool)
        if role.action == other_role.action == "atomic":
            exposed = ~same_block
            if {role.scope, other_role.scope} <= {Scope.CLUSTER, Scope.GRID}:
                span = self._wave.stride * self._wave.geometry.cluster_blocks
                exposed = threads // span != others // span
            if Scope.WARP in (role.scope, other_role.scope):
                stride, width = self._wave.stride, self._wave.warp_size
                exposed |= threads % stride // width != others % stride // width
        return exposed & same_block if self._options.only_intra_group else exposed

    def _occurrence(self, batch: Batch, index: int) -> Occurrence:
        thread = self._wave.geometry.thread(batch.threads[index])
        return Occurrence(batch.statement.position, batch.role.action, thread, batch.iterations)

    def _report(
        self,
        storage: Storage,
        rival: History | Batch,
        earlier: Occurrence,
        batch: Batch,
        index: int,
        doubt: str | None = None,
        advice: str | None = None,
    ) -> None:
        array, statement, later = storage.array, rival.statement, self._occurrence(batch, index)
        defect = Defect(
            "race",
            f"{earlier.action}-{later.action} race on '{array.label}'",
            (earlier, later),
            array=array.label,
            space=array.space,
            element=element_name(array, int(batch.offsets[index]), min(rival.role.width, batch.role.width)),
            approximation=doubt,
            advice=advice,
        )
        by_value = self._options.tolerate_same_value and earlier.action == later.action == "write"
        key = frozenset((id(statement), id(batch.statement)))
        if doubt is None or key not in self._findings.seen:
            self._findings.seen[key] = Finding(defect, (statement, batch.statement), by_value)


def _conflict(one: Role, other: Role) -> bool:
    if one.action == other.action == "atomic":
        return not one.scope == other.scope == Scope.GRID and (one.writes or other.writes)
    if one.writes and other.writes:
        return True
    return (one.writes and one.changes) or (other.writes and other.changes)


def by_effect(batch: Batch, before: Vector | None) -> list[Batch]:
    """Sets apart the writes that change nothing, which no read can tell from their absence."""
    if batch.values is None or before is None:
        return [batch]
    same = before.view(batch.values.dtype) == batch.values
    if not same.any():
        return [batch]
    parts = (batch.part(~same), batch.part(same, batch.role._replace(changes=False)))
    return [part for part in parts if len(part.cells)]
