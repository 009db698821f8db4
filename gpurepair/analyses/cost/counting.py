"""Exact costs of one launch, from the simulator."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gpurepair.analyses.cost import causes
from gpurepair.analyses.cost.causes import Padding
from gpurepair.analyses.cost.results import (
    METRICS,
    Advice,
    Hotspot,
    KernelCost,
    LineCost,
    Metric,
    Setting,
    Unbounded,
    worst,
)
from gpurepair.analyses.hardware import Hardware, Requests, is_request, linear_index, requests_of
from gpurepair.analyses.outline.events import is_step
from gpurepair.deadline import Deadline
from gpurepair.ir import nodes as il
from gpurepair.simulator import Access, Observer, Scenario, Step, Wave
from gpurepair.simulator.values import Vector


class _Meter(Observer):
    def __init__(self, hardware: Hardware, warp: int | None) -> None:
        self._hardware, self._warp = hardware, warp
        self.lines: dict[il.Position, Counter[Metric]] = defaultdict(Counter)
        self.causes: dict[tuple[il.Position, Metric], tuple[int, str]] = {}
        """Of the costliest request of each line."""
        self.conflicts: Counter[il.Array] = Counter()
        self.widest: dict[il.Array, int] = defaultdict(int)
        self._most = dict.fromkeys(METRICS, 0)
        self._by_warp: dict[Metric, Vector] = {}
        self._lanes: Vector | None = None
        self._warps = np.zeros(0, np.int64)

    def began(self, wave: Wave) -> None:
        self._most = self.worst_warp()
        shape = wave.blocks, wave.stride // wave.warp_size
        self._by_warp = {metric: np.zeros(shape, np.int64) for metric in METRICS}

    def worst_warp(self) -> dict[Metric, int]:
        chosen = slice(None) if self._warp is None else self._warp
        return self._most | {m: max(self._most[m], int(each[:, chosen].max())) for m, each in self._by_warp.items()}

    def _charge(self, metric: Metric, position: il.Position, warps: Vector, amounts: Vector | int = 1) -> None:
        np.add.at(self._by_warp[metric].reshape(-1), warps, amounts)
        total = len(warps) if isinstance(amounts, int) else int(amounts.sum())
        self.lines[il.Position(*position[:2])][metric] += total

    def _active_warps(self, step: Step) -> Vector:
        if step.lanes is not self._lanes:
            warps = step.lanes // step.wave.warp_size
            self._lanes, self._warps = step.lanes, warps[np.diff(warps, prepend=-1) != 0]
        return self._warps

    def executed(self, step: Step, statement: il.Statement) -> None:
        if is_step(statement):
            self._charge("steps", statement.position, self._active_warps(step))

    def branched(self, step: Step, branch: il.Branch, taken: Vector) -> None:
        self._charge("steps", branch.position, self._active_warps(step))
        if taken.any() and not taken.all():
            warps = step.lanes // step.wave.warp_size
            if len(split := np.intersect1d(warps[taken], warps[~taken])):
                self._charge("divwarps", branch.position, split)
                self.causes[il.Position(*branch.position[:2]), "divwarps"] = 1, causes.SPLIT

    def accessed(self, step: Step, access: Access) -> None:
        array, position = access.array, access.statement.position
        if array.space not in il.ALL_SPACES or not is_request(access.statement) or not len(access.lanes):
            return
        warps, offsets, active, width = requests = requests_of(access, step.wave.warp_size)
        metric: Metric = "global" if array.space is il.Space.GLOBAL else "shared"
        if metric == "global":
            amounts = self._hardware.sectors(offsets, active)[:, 0]
        else:
            amounts = self._hardware.conflicts(offsets, active, width, access.kind == "read")
            self.conflicts[array] += int(amounts.sum())
            self.widest[array] = max(self.widest[array], width)
        self._charge(metric, position, warps, amounts)
        self._charge("steps", position, warps, amounts)
        self._explain(access, metric, requests, amounts)

    def _explain(self, access: Access, metric: Metric, requests: Requests, amounts: Vector) -> None:
        key, row = (il.Position(*access.statement.position[:2]), metric), amounts.argmax()
        if (amount := int(amounts[row])) <= self.causes.get(key, (0, ""))[0]:
            return
        request = requests.offsets[row], requests.active[row], requests.width
        if metric == "shared":
            self.causes[key] = amount, f"{access.array.label}: {causes.conflict_cause(self._hardware, *request)}"
        elif amount > (fewest := causes.fewest_sectors(self._hardware, *request)):
            self.causes[key] = amount, f"{access.array.label}: {causes.sector_cause(*request, amount, fewest)}"


class _PaddedMeter(Observer):
    """Counts the conflicts that each padding would leave."""

    def __init__(self, hardware: Hardware, candidates: Mapping[il.Array, list[Padding]]) -> None:
        self._hardware = hardware
        self.conflicts = {array: dict.fromkeys(paddings, 0) for array, paddings in candidates.items() if paddings}

    def accessed(self, step: Step, access: Access) -> None:
        if (counts := self.conflicts.get(access.array)) and is_request(access.statement) and len(access.lanes):
            _, offsets, active, width = requests_of(access, step.wave.warp_size)
            for padding in counts:
                moved = offsets + offsets // padding.row * padding.extra
                counts[padding] += int(self._hardware.conflicts(moved, active, width, access.kind == "read").sum())


def count_cost(scenario: Scenario, setting: Setting, deadline: Deadline) -> KernelCost:
    kernel, launch = scenario.kernel, scenario.launch
    if setting.block is not None:
        launch = replace(launch, blocks=(setting.block,))
    scenario = replace(scenario, launch=launch, options=replace(scenario.options, races=False, array_bounds=False))
    warp = None if setting.thread is None else linear_index(setting.thread, launch.block) // kernel.warp_size
    meter = _Meter(setting.hardware, warp)
    run = scenario.run(deadline, [meter])
    total = sum(meter.lines.values(), Counter[Metric]())
    hotspots = (Hotspot(line, m, meter.lines[line][m], cause) for (line, m), (_, cause) in meter.causes.items())
    return KernelCost(
        kernel.name,
        kernel.position,
        counted=True,
        block=launch.block,
        grid=launch.grid,
        warp=meter.worst_warp(),
        total={metric: total[metric] for metric in METRICS},
        lines=tuple(LineCost(line, {m: meter.lines[line][m] for m in METRICS}) for line in sorted(meter.lines)),
        hotspots=worst(hotspots),
        advice=_advise(scenario, setting.hardware, meter, deadline),
        unbounded=tuple(Unbounded(stop.position, stop.message) for stop in run.interruptions),
        notes=(
            *scenario.notes,
            *(["only the chosen blocks are counted"] if launch.blocks and not setting.block else []),
            *(f"{guess.position}: the simulator made up {guess.message}" for guess in run.guesses),
        ),
    )


def _advise(scenario: Scenario, hardware: Hardware, meter: _Meter, deadline: Deadline) -> tuple[Advice, ...]:
    candidates = {array: list(causes.paddings_of(array, meter.widest[array], hardware)) for array in +meter.conflicts}
    padded = _PaddedMeter(hardware, candidates)
    if padded.conflicts:
        scenario.run(deadline, [padded])
    before, advice = meter.conflicts.total(), []
    for array, counts in padded.conflicts.items():
        best = min(counts, key=counts.__getitem__)
        if (saved := meter.conflicts[array] - counts[best]) > 0:
            advice.append(Advice(array.label, best.change, before, before - saved))
    return tuple(advice)
