"""Exact costs of one launch, from the simulator."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from gpurepair.analyses.cost import causes
from gpurepair.analyses.cost.causes import Cause, Strides
from gpurepair.analyses.cost.layouts import Arithmetic, Layout, layouts_of
from gpurepair.analyses.cost.results import (
    METRICS,
    Amount,
    Hotspot,
    KernelCost,
    LineCost,
    Metric,
    Setting,
    Unbounded,
    best_first,
    ranked,
)
from gpurepair.analyses.hardware import Hardware, has_known_lanes, is_request, linear_index, requests_of
from gpurepair.analyses.outline.events import is_step
from gpurepair.deadline import Deadline
from gpurepair.ir import nodes as il
from gpurepair.simulator import Access, Observer, Scenario, Step, Wave
from gpurepair.simulator.values import Vector


@dataclass
class _Tally:
    """Of a line's accesses to one array."""

    amount: int = 0
    excess: int = 0
    most: int = 0
    """The excess of the request that `cause` explains."""
    cause: Cause | None = None
    strides: Strides | None = None


class _Meter(Observer):
    def __init__(self, hardware: Hardware, warp: int | None) -> None:
        self._hardware, self._warp = hardware, warp
        self.lines: dict[il.Position, Counter[Metric]] = defaultdict(Counter)
        self.ideal: dict[il.Position, Counter[Metric]] = defaultdict(Counter)
        self._tallies: dict[tuple[il.Position, Metric, il.Array], _Tally] = defaultdict(_Tally)
        self._strides: dict[tuple[int, str], Strides] = {}
        self._warps_run = 0
        self.conflicts: Counter[il.Array] = Counter()
        self.widest: dict[il.Array, int] = defaultdict(int)
        self._most = dict.fromkeys(METRICS, 0)
        self._by_warp: dict[Metric, Vector] = {}
        self._lanes: Vector | None = None
        self._warps = np.zeros(0, np.int64)

    def began(self, wave: Wave) -> None:
        self._most = self.worst_warp()
        shape = wave.blocks, wave.stride // wave.warp_size
        self._warps_run += shape[0] * shape[1]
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

    def accessed(self, step: Step, access: Access) -> None:
        array, position = access.array, access.statement.position
        if array.space not in il.ALL_SPACES or not is_request(access.statement) or not len(access.lanes):
            return
        warps, offsets, active, width = requests_of(access, step.wave.warp_size)
        hardware, reads, line = self._hardware, access.kind == "read", il.Position(*position[:2])
        metric: Metric = "global" if array.space is il.Space.GLOBAL else "shared"
        if metric == "global":
            amounts, ideal = hardware.sectors(offsets, active)[:, 0], hardware.fewest_sectors(offsets, active, width)
            excess = amounts - ideal
            if (key := (id(access.statement), access.kind)) not in self._strides:
                self._strides[key] = _strides_of(access, step.wave, width)
        else:
            excess = amounts = hardware.conflicts(offsets, active, width, reads)
            ideal = hardware.fewest_wavefronts(offsets, active, width, reads)
            self.conflicts[array] += int(amounts.sum())
            self.widest[array] = max(self.widest[array], width)
        self._charge(metric, position, warps, amounts)
        self._charge("steps", position, warps, amounts)
        self.ideal[line][metric] += int(ideal.sum())
        tally, row = self._tallies[line, metric, array], excess.argmax()
        tally.amount, tally.excess = tally.amount + int(amounts.sum()), tally.excess + int(excess.sum())
        if excess[row] > tally.most and has_known_lanes(access.statement):
            tally.most, request = int(excess[row]), (hardware, offsets[row], active[row], width)
            tally.cause = (
                causes.sector_cause(*request) if metric == "global" else causes.conflict_cause(*request, reads)
            )
            tally.strides = self._strides.get((id(access.statement), access.kind)) if metric == "global" else None

    def conflicting(self) -> Iterator[il.Array]:
        return (array for (_, metric, array), tally in self._tallies.items() if metric == "shared" and tally.cause)

    def hotspots(self) -> Iterator[Hotspot]:
        for (line, metric, array), tally in self._tallies.items():
            if cause := tally.cause:
                remedy = tally.strides and causes.remedy(array, tally.strides, self._strides.values())
                yield Hotspot(
                    line, metric, tally.amount, cause.text(array), tally.excess, array.label, cause.request, remedy
                )
        for line, amounts in self.lines.items():
            if (splits := amounts["divwarps"]) > self._warps_run:
                yield Hotspot(line, "divwarps", splits, causes.SPLIT, splits)


def _strides_of(access: Access, wave: Wave, width: int) -> Strides:
    """Known where most threads of the first block that makes the access agree on them."""
    x, y, _ = wave.geometry.launch.block
    lanes, firsts = np.unique(access.lanes[: access.lanes.searchsorted(access.lanes[0] + wave.stride)], True)
    offsets, threads = access.offsets[firsts], lanes % wave.stride

    def along(distance: int, has_next: Vector) -> int | None:
        places = np.minimum(lanes.searchsorted(lanes + distance), len(lanes) - 1)
        steps = (offsets[places] - offsets)[has_next & (lanes[places] == lanes + distance)]
        usual = Counter(steps.tolist()).most_common(1)
        return usual[0][0] if usual and 2 * usual[0][1] > len(steps) else None

    return Strides(along(1, threads % x < x - 1), along(x, threads // x % y < y - 1), width)


class _LayoutMeter(Observer):
    """Counts the conflicts that each layout would leave."""

    def __init__(self, hardware: Hardware, candidates: Mapping[il.Array, list[Layout]]) -> None:
        self._hardware = hardware
        self.conflicts = {array: dict.fromkeys(layouts, 0) for array, layouts in candidates.items() if layouts}

    def accessed(self, step: Step, access: Access) -> None:
        if (counts := self.conflicts.get(access.array)) and is_request(access.statement) and len(access.lanes):
            _, offsets, active, width = requests_of(access, step.wave.warp_size)
            # Most blocks make the same requests of their shared memory.
            rows, times = np.unique(np.where(active, offsets, -1), axis=0, return_counts=True)
            for layout in counts:
                moved = layout.move(rows, access.array, Arithmetic())
                counts[layout] += int(times @ self._hardware.conflicts(moved, rows >= 0, width, access.kind == "read"))


def count_cost(scenario: Scenario, setting: Setting, deadline: Deadline) -> KernelCost:
    kernel, launch = scenario.kernel, scenario.launch
    if setting.block is not None:
        launch = replace(launch, blocks=(setting.block,))
    scenario = replace(scenario, launch=launch, options=replace(scenario.options, races=False, array_bounds=False))
    warp = None if setting.thread is None else linear_index(setting.thread, launch.block) // kernel.warp_size
    meter = _Meter(setting.hardware, warp)
    run = scenario.run(deadline, [meter])
    total = sum(meter.lines.values(), Counter[Metric]())
    return KernelCost(
        kernel.name,
        kernel.position,
        counted=True,
        block=launch.block,
        grid=launch.grid,
        warp=meter.worst_warp(),
        total={metric: total[metric] for metric in METRICS},
        lines=tuple(
            LineCost(line, {m: meter.lines[line][m] for m in METRICS}, {m: meter.ideal[line][m] for m in METRICS[:2]})
            for line in sorted(meter.lines)
        ),
        hotspots=ranked(meter.hotspots()),
        cures=dict(_cures(scenario, setting.hardware, meter, deadline)),
        unbounded=tuple(Unbounded(stop.position, stop.message) for stop in run.interruptions),
        notes=(
            *scenario.notes,
            *(["only the chosen blocks are counted"] if launch.blocks and not setting.block else []),
            *(f"{guess.position}: the simulator made up {guess.message}" for guess in run.guesses),
        ),
    )


def _cures(
    scenario: Scenario, hardware: Hardware, meter: _Meter, deadline: Deadline
) -> Iterator[tuple[il.Array, dict[Layout, Amount]]]:
    candidates = {array: list(layouts_of(array, meter.widest[array], hardware)) for array in meter.conflicting()}
    moved, before = _LayoutMeter(hardware, candidates), meter.conflicts.total()
    if moved.conflicts:
        scenario.run(deadline, [moved])
    for array, counts in moved.conflicts.items():
        others = before - meter.conflicts[array]
        if helping := best_first({layout: others + own for layout, own in counts.items()}, before):
            yield array, helping
