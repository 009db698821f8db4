"""The race check by vector clocks. Each cell keeps its last write, and the other accesses since."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from gpurepair.ir import nodes
from gpurepair.ir.nodes import Scope, Space
from gpurepair.options import CheckOptions
from gpurepair.results import Defect, Occurrence
from gpurepair.simulator.causality import Causality, Part
from gpurepair.simulator.findings import Finding, Findings, element_name
from gpurepair.simulator.history import Batch
from gpurepair.simulator.plan import Plan
from gpurepair.simulator.races import PROTOCOL, RaceCheck, by_effect
from gpurepair.simulator.storage import Storage
from gpurepair.simulator.values import UNSIGNED, Vector
from gpurepair.simulator.wave import Wave

_PROXY = "the two are ordered, but in different proxies: `fence.proxy.async` must come between them"
_UNFENCED = "all that it lacks is a fence after the signal is read, which matters only if a cache is stale"
_STAY = (
    "a block must stay until the accesses to its shared memory are over: wait for them, or end with a cluster barrier"
)
_START = "a block's shared memory may be used only once it has started: begin with a cluster barrier"


@dataclass
class _Record:
    batch: Batch
    time: int
    agents: Vector | None
    """By lane, for an asynchronous access."""
    first: int
    """The number of its wave's first thread."""


@dataclass
class _Cells:
    unit: int
    writes: list[_Record] = field(default_factory=list)
    last: Vector = field(default_factory=lambda: np.zeros((2, 0), np.int64))
    """For each cell, its last write's place in `writes` counted from 1, and the thread."""
    values: Vector = field(default_factory=lambda: np.zeros(0, np.uint8))
    others: dict[object, _Record] = field(default_factory=dict)

    def fit(self, unit: int, count: int) -> None:
        if unit < self.unit:
            self.last, self.unit = self.last.repeat(self.unit // unit, axis=1), unit
        if (more := count - self.last.shape[1]) > 0:
            self.last = np.pad(self.last, ((0, 0), (0, more)))
            self.values = np.pad(self.values, (0, more * unit))


class CausalRaces(RaceCheck):
    def __init__(self, options: CheckOptions, findings: Findings, plan: Plan) -> None:
        super().__init__(options, findings, plan.has_warp_barrier)
        self._plan = plan
        self._cells: dict[Storage, _Cells] = {}

    def begin(self, wave: Wave) -> None:
        super().begin(wave)
        self.causality = Causality(wave, self._plan.is_asynchronous)
        self._cells = {storage: cells for storage, cells in self._cells.items() if storage.array.space != Space.SHARED}
        self._lodgers: dict[object, tuple[Storage, _Record, Vector]] = {}
        """The latest accesses that may outlast the block whose memory they are to, with that block for each cell."""
        self.has_met_cluster = np.zeros(wave.size, bool)

    def barrier(self, scope: Scope, spaces: Iterable[Space], lanes: Vector, groups: Vector | None = None) -> None:
        wave = self._wave
        if groups is None:
            groups = lanes // {Scope.WARP: wave.warp_size, Scope.BLOCK: wave.stride}.get(scope, wave.size)
        if any(spaces):
            self.causality.meet(lanes, groups)

    def converge(self, lanes: Vector) -> None:
        if width := self._options.warp_sync:
            stride = self._wave.stride
            self.causality.meet(lanes, lanes // stride * stride + lanes % stride // width)

    def access(
        self, storage: Storage, batch: Batch, before: Vector | None = None, agents: Vector | None = None
    ) -> None:
        """An asynchronous access has `agents`, with an entry for each lane of the wave."""
        batch, time = self._fit(storage, batch), self.causality.tick()
        cells = self._cells.setdefault(storage, _Cells(batch.unit))
        cells.fit(batch.unit, len(storage.data) // batch.unit)
        self._check_within(storage, batch)
        records = [_Record(part, time, agents, self._wave.first) for part in by_effect(batch, before)]
        for record in records:
            self._against_writes(storage, cells, record)
            self._against_others(storage, cells, record)
        for record in records:
            self._enter(cells, record)
        if storage.array.space is Space.SHARED and (batch.hosts is not None or _in_async_proxy(batch)):
            self._lodge(storage, _Record(batch, time, agents, self._wave.first))

    def _enter(self, cells: _Cells, record: _Record) -> None:
        batch = record.batch
        if not _overwrites(batch):
            cells.others[id(batch.statement), batch.role, batch.cells.tobytes(), batch.threads.tobytes()] = record
            return
        cells.writes.append(replace(record, batch=batch.part(np.zeros(0, np.int64))))
        cells.last[0, batch.cells], cells.last[1, batch.cells] = len(cells.writes), batch.threads
        if batch.values is not None:
            cells.values.view(UNSIGNED[cells.unit])[batch.cells] = batch.values

    def _against_writes(self, storage: Storage, cells: _Cells, now: _Record) -> None:
        batch = now.batch
        numbers = cells.last[0, batch.cells]
        for number in numbers[:1] if (numbers == numbers[0]).all() else np.unique(numbers):
            if number and self._may_race((old := cells.writes[number - 1]).batch.statement, old.batch.role, batch):
                places = np.flatnonzero(numbers == number)
                held = (
                    None if old.batch.values is None else cells.values.view(UNSIGNED[cells.unit])[batch.cells[places]]
                )
                self._compare(storage, old, cells.last[1, batch.cells[places]], held, now, places)

    def _against_others(self, storage: Storage, cells: _Cells, now: _Record) -> None:
        batch, marks = now.batch, None
        for key, old in list(cells.others.items()):
            if not (batch.role.writes or old.batch.role.writes) or self._are_both_signals(old.batch, batch):
                continue
            if marks is None:
                marks = self._scratch(storage)
                marks[batch.cells] = np.arange(len(batch.cells))
            old.batch = old.batch.split(batch.unit)
            places = marks[old.batch.cells].clip(0, len(batch.cells) - 1)  # a mark may be stale
            if not (hit := batch.cells[places] == old.batch.cells).any():
                continue
            if self._may_race(old.batch.statement, old.batch.role, batch):
                values = None if old.batch.values is None else old.batch.values[hit]
                self._compare(storage, old, old.batch.threads[hit], values, now, places[hit])
            if _overwrites(batch) and hit.all():
                del cells.others[key]
            elif _overwrites(batch):
                old.batch = old.batch.part(~hit)

    @staticmethod
    def _are_both_signals(one: Batch, other: Batch) -> bool:
        return one.role.action == other.role.action == "atomic" and one.role.scope == other.role.scope == Scope.GRID

    def _agents(self, record: _Record, threads: Vector) -> Vector:
        lanes: Vector = threads - record.first
        return lanes if record.agents is None else record.agents[lanes]

    def _compare(
        self, storage: Storage, old: _Record, threads: Vector, values: Vector | None, now: _Record, places: Vector
    ) -> None:
        """`threads` and `values` are the older access's, at the newer one's `places`."""
        batch, causality = now.batch, self.causality
        lanes, agents = batch.threads[places] - now.first, self._agents(old, threads)
        racing = self._exposed(old.batch.role, threads, batch.role, batch.threads[places])
        if values is not None and batch.values is not None:
            racing &= values != batch.values[places]
        advice, doubt = None, None
        if old.first != now.first:
            doubt = PROTOCOL if self._plan.has_flags else None
        elif (unordered := racing & ~causality.ordered(agents, old.time, lanes)).any() or not _needs_fence(old, now):
            racing = unordered
            if racing.any() and self._plan.has_flags:
                sure = racing & ~causality.ordered(agents, old.time, lanes, if_fenced=True)
                racing, doubt = (sure, None) if sure.any() else (racing, _UNFENCED)
        else:
            racing, advice = racing & ~causality.ordered(causality.agent(Part.FENCED, agents), old.time, lanes), _PROXY
        if racing.any():
            index, role = int(racing.argmax()), old.batch.role
            thread = self._wave.geometry.thread(threads[index])
            earlier = Occurrence(old.batch.statement.position, role.action, thread, old.batch.iterations)
            self._report(storage, old.batch, earlier, batch, int(places[index]), doubt, advice)

    def _lodge(self, storage: Storage, record: _Record) -> None:
        batch, stride = record.batch, self._wave.stride
        lanes = batch.threads - record.first
        hosts = lanes // stride if batch.hosts is None else batch.hosts
        firsts = np.unique(lanes * self._wave.blocks + hosts, return_index=True)[1]
        if not _in_async_proxy(batch):
            firsts = firsts[hosts[firsts] != lanes[firsts] // stride]
        record.batch, lanes, hosts = batch.part(firsts), lanes[firsts], hosts[firsts]
        self._lodgers[id(batch.statement), batch.role, lanes.tobytes(), hosts.tobytes()] = storage, record, hosts
        for index in np.flatnonzero((hosts != lanes // stride) & ~self.has_met_cluster[lanes])[:1]:
            if not self.causality.has_heard_of(lanes[index], hosts[index]):
                self._report_host(storage, record.batch, index, hosts[index], starts=True)

    def end(self) -> None:
        """A block may exit once its last thread has. So one of them must know that each lodger has gone."""
        wave = self._wave
        if wave.any_halted or not self._lodgers:
            return
        finals = np.stack([self.causality.release(lanes) for lanes in np.split(wave.everyone, wave.blocks)])
        for storage, record, hosts in self._lodgers.values():
            late = finals[hosts, self._agents(record, record.batch.threads)] <= record.time
            for index in np.flatnonzero(late)[:1]:
                self._report_host(storage, record.batch, index, hosts[index], starts=False)

    def _report_host(self, storage: Storage, batch: Batch, index: int, host: int, starts: bool) -> None:
        array, wave, kernel = storage.array, self._wave, self._plan.kernel
        when = "before its block has started" if starts else "after its block has exited"
        edge = Occurrence(kernel.position, "start" if starts else "exit", wave.thread(host * wave.stride))
        defect = Defect(
            "race",
            f"'{array.label}' may be accessed {when}",
            (self._occurrence(batch, index), edge),
            array=array.label,
            space=array.space,
            element=element_name(array, int(batch.offsets[index])),
            advice=_START if starts else _STAY,
        )
        self._findings.seen.setdefault((id(batch.statement), edge.action), Finding(defect, (batch.statement,)))


def _overwrites(batch: Batch) -> bool:
    return batch.role.action == "write" and batch.role.changes


def _in_async_proxy(batch: Batch) -> bool:
    return isinstance(batch.statement, nodes.BulkCopy | nodes.MatrixRead) and not batch.role.signals


def _needs_fence(old: _Record, now: _Record) -> bool:
    """The end of an operation in the async proxy is itself a fence, so only this direction needs one."""
    return (
        old.batch.role.writes and not _in_async_proxy(old.batch) and _in_async_proxy(now.batch) and old.agents is None
    )
