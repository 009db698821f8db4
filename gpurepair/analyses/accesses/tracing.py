"""The accesses that a block, a warp or a thread makes in the simulator."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from gpurepair.analyses.accesses.listing import describe
from gpurepair.analyses.accesses.results import Request, Selection, Trace
from gpurepair.analyses.hardware import Hardware, is_request, linear_index, requests_of
from gpurepair.deadline import Deadline
from gpurepair.errors import UsageError
from gpurepair.ir import nodes as il
from gpurepair.simulator import Access, Observer, Scenario, Step
from gpurepair.simulator.values import Vector


@dataclass
class _Sample:
    """Every `stride`-th execution of one access, each with its place in the run."""

    stride: int = 1
    executions: int = 0
    kept: list[tuple[int, list[Request]]] = field(default_factory=list)
    records: int = 0

    def thin(self) -> None:
        self.stride, self.kept = 2 * self.stride, self.kept[::2]
        self.records = sum(len(request.threads) for _, requests in self.kept for request in requests)


class _Tracer(Observer):
    """When it is full, the access with the most records loses every other execution, so that each access stays."""

    def __init__(self, chosen: Vector, limit: int) -> None:
        self._chosen, self._limit = chosen, limit
        """A row for each warp, which marks the lanes to trace."""
        self._samples: dict[tuple[int, str, str], _Sample] = {}
        self._records = 0
        self.made = 0

    def accessed(self, step: Step, access: Access) -> None:
        if access.array.space is il.Space.PRIVATE or not len(access.lanes):
            return
        warps, offsets, active, width = requests_of(access, step.wave.warp_size)
        if not len(rows := np.flatnonzero((active & self._chosen[warps]).any(axis=1))):
            return
        sample = self._samples.setdefault((id(access.statement), access.kind, access.array.name), _Sample())
        self.made += len(rows)
        sample.executions += 1
        if (sample.executions - 1) % sample.stride == 0:
            rows = rows[: max(self._limit // step.wave.warp_size, len(self._chosen))]
            self._keep(sample, self._requests(step, access, warps[rows], offsets[rows], active[rows], width))

    def _requests(
        self, step: Step, access: Access, warps: Vector, offsets: Vector, active: Vector, width: int
    ) -> list[Request]:
        array, iterations = describe(access.array), tuple(count for _, count in step.iterations)
        costs: list[int | None] = [None] * len(warps)
        if array.space is il.Space.GLOBAL and is_request(access.statement):
            costs = Hardware().sectors(offsets, active)[:, 0].tolist()
        elif array.space is il.Space.SHARED and is_request(access.statement):
            costs = Hardware().conflicts(offsets, active, width, access.kind == "read").tolist()
        requests = []
        for warp, places, lanes, cost in zip(warps.tolist(), offsets, active & self._chosen[warps], costs, strict=True):
            threads, own = np.flatnonzero(lanes) + warp * len(lanes), tuple(places[lanes].tolist())
            outside = access.size is not None and (min(own) < 0 or max(own) + width > access.size)
            place = access.statement.position, access.kind, array, warp, iterations
            requests.append(Request(*place, tuple(threads.tolist()), own, width, cost, outside))
        return requests

    def _keep(self, sample: _Sample, requests: list[Request]) -> None:
        sample.kept.append((self.made, requests))
        sample.records += (added := sum(len(request.threads) for request in requests))
        self._records += added
        while self._records > self._limit:
            several = (sample for sample in self._samples.values() if len(sample.kept) > 1)
            if (largest := max(several, key=lambda sample: sample.records, default=None)) is None:
                raise UsageError(
                    f"one execution of each access is more than the {self._limit:,} records allowed; "
                    "trace a warp or a thread, or raise --max-records"
                )
            self._records -= largest.records
            largest.thin()
            self._records += largest.records

    @property
    def requests(self) -> tuple[Request, ...]:
        executions = sorted((entry for sample in self._samples.values() for entry in sample.kept), key=lambda e: e[0])
        return tuple(request for _, requests in executions for request in requests)


def trace_accesses(scenario: Scenario, selection: Selection, limit: int, deadline: Deadline) -> Trace:
    """Only the chosen block runs. At most `limit` accesses of single threads are kept."""
    launch, size = scenario.launch, scenario.kernel.warp_size
    threads = np.arange(-(-math.prod(launch.block) // size) * size).reshape(-1, size)
    chosen = threads >= 0
    if selection.thread is not None:
        chosen = threads == linear_index(selection.thread, launch.block)
    elif selection.warp is not None:
        if not 0 <= selection.warp < len(threads):
            raise UsageError(f"there is no warp {selection.warp}: a block of {launch.block} has {len(threads)}")
        chosen = threads // size == selection.warp
    tracer = _Tracer(chosen, limit)
    options = replace(scenario.options, races=False, array_bounds=False, warp_sync=None)
    run = replace(scenario, launch=replace(launch, blocks=(selection.block,))).run(deadline, [tracer], options)
    requests = tracer.requests
    sampled = f"the trace is a sample: {len(requests):,} of {tracer.made:,} requests; --max-records raises the limit"
    return Trace(
        selection,
        launch.block,
        launch.grid,
        size,
        requests,
        tracer.made,
        tuple(map(str, run.interruptions)),
        (
            *scenario.notes,
            *([sampled] if len(requests) < tracer.made else []),
            *(f"{guess.position}: the simulator made up {guess.message}" for guess in run.guesses),
        ),
    )
