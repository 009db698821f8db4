"""Upper bounds on a kernel's costs, as formulas in its arguments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from gpurepair.analyses.cost import causes
from gpurepair.analyses.cost.charges import Charge, Charges
from gpurepair.analyses.cost.lanes import Warps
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
    weight,
)
from gpurepair.analyses.hardware import is_request, piece_size
from gpurepair.analyses.outline import CountedLoop, Event, Fork, Formula, Outline, Transfer, Work, walk
from gpurepair.deadline import Deadline
from gpurepair.ir import nodes as il
from gpurepair.ir.launch import Launch, Size
from gpurepair.ir.operations import AXES
from gpurepair.simulator.values import Vector
from gpurepair.symbolic import functions
from gpurepair.symbolic.bits import low_bits
from gpurepair.symbolic.division import div, mod
from gpurepair.symbolic.logic import negate
from gpurepair.symbolic.terms import ONE, ZERO, Op, Term, total

_Summing = Callable[[Mapping[Term, Vector]], Term]
"""Takes formulas, each with the amounts by block and warp that it multiplies."""
_ON_TERMS = Arithmetic(div=div, mod=mod, xor=lambda a, b, span: low_bits(Op.XOR, a, b, span.bit_length() - 1))


class _Entry(NamedTuple):
    event: Event
    metric: Metric
    charge: Charge

    @property
    def line(self) -> il.Position:
        return il.Position(*self.event.position[:2])

    @property
    def array(self) -> il.Array | None:
        return self.event.array if isinstance(self.event, Transfer) else None

    def with_amounts(self, amounts: Vector) -> _Entry:
        return self._replace(charge=self.charge._replace(amounts=amounts))


class _Bounder:
    def __init__(self, outline: Outline, setting: Setting, deadline: Deadline) -> None:
        self._outline, self._setting, self._deadline = outline, setting, deadline
        self.warps = Warps(outline, setting.thread)
        self._charges = Charges(outline, self.warps, setting)
        self._executions: dict[tuple[Term, tuple[CountedLoop, ...]], Charge] = {}
        found = (entry for event in walk(outline.events) for entry in self._entries(event))
        self.entries = [entry for entry in found if entry.charge.amounts.any() or entry.charge.ideal.any()]

    def _entries(self, event: Event) -> Iterator[_Entry]:
        self._deadline.check()
        if isinstance(event, Work):
            if (key := (event.guard, event.loops)) not in self._executions:
                self._executions[key] = self._charges.executions(event)
            yield _Entry(
                event, "steps", self._executions[key]._replace(amounts=self._executions[key].amounts * event.count)
            )
        elif isinstance(event, Fork):
            yield _Entry(event, "divwarps", self._charges.splits(event))
        elif isinstance(event, Transfer) and is_request(event.statement):
            event = self._charges.in_pieces(event)
            if il.Space.GLOBAL in event.spaces:
                yield _Entry(event, "global", self._charges.sectors(event))
            if il.Space.SHARED in event.spaces:
                yield _Entry(event, "shared", self._charges.conflicts(event))

    def for_warp(self, entries: Iterable[_Entry], metric: Metric) -> Amount:
        return self._bound(entries, metric, self._warp_formula)

    def for_launch(self, metric: Metric) -> Amount:
        return self._bound(self.entries, metric, self._launch_formula)

    def _bound(self, entries: Iterable[_Entry], metric: Metric, formula: _Summing) -> Amount:
        """Sectors and conflicts are steps too."""
        own = [e for e in entries if e.metric == metric or (metric == "steps" and e.metric != "divwarps")]
        own = [entry for entry in own if entry.charge.amounts.any()]
        if any(isinstance(entry.charge.times, CountedLoop) for entry in own):
            return None
        return Formula.of(self._by_cases(own, frozenset(), formula))

    def _by_cases(self, entries: Sequence[_Entry], settled: frozenset[Term], formula: _Summing) -> Term:
        """Where the arguments choose between two paths, only the costlier counts."""
        is_formula, bound = self._outline.symbols.is_formula, ZERO
        tests = dict.fromkeys(test for entry in entries for test in entry.event.conditions if test not in settled)
        for test in tests:
            if is_formula(test) and (sides := (test, negate(test)))[1] in tests:
                paths = ([entry for entry in entries if side in entry.event.conditions] for side in sides)
                bound += functions.larger(*(self._by_cases(path, settled.union(sides), formula) for path in paths))
                entries = [entry for entry in entries if set(sides).isdisjoint(entry.event.conditions)]
        sums: dict[Term, Vector] = {}
        for _, _, (times, amounts, *_) in entries:
            assert isinstance(times, Term)
            sums[times] = sums.get(times, 0) + amounts.astype(object)
        return bound + formula(sums)

    def _warp_formula(self, sums: Mapping[Term, Vector]) -> Term:
        chosen = slice(None) if self.warps.chosen is None else self.warps.chosen
        return total((times, int(amounts[:, chosen].max())) for times, amounts in sums.items())

    def _launch_formula(self, sums: Mapping[Term, Vector]) -> Term:
        inputs = self._outline.inputs
        blocks = ONE if self._setting.block else inputs.grid_dim[0] * inputs.grid_dim[1] * inputs.grid_dim[2]
        if not self.warps.fixed:
            warps = div(inputs.threads_per_block + (self.warps.size - 1), self.warps.size)
            return functions.times(blocks * warps, total((times, int(each.max())) for times, each in sums.items()))
        alike = total((times, int(amounts.sum())) for times, amounts in sums.items() if len(amounts) == 1)
        listed = total((times, int(amounts.sum())) for times, amounts in sums.items() if len(amounts) > 1)
        return functions.times(blocks, alike) + listed

    def by_line(self) -> Iterator[LineCost]:
        lines: dict[il.Position, list[_Entry]] = defaultdict(list)
        for entry in self.entries:
            lines[entry.line].append(entry)
        for line, own in sorted(lines.items()):
            ideal = [entry.with_amounts(entry.charge.ideal) for entry in own]
            yield LineCost(
                line, {m: self.for_warp(own, m) for m in METRICS}, {m: self.for_warp(ideal, m) for m in METRICS[:2]}
            )

    def hotspots(self, guessed: bool) -> Iterator[Hotspot]:
        groups: dict[tuple[il.Position, Metric, il.Array | None], list[_Entry]] = defaultdict(list)
        for entry in self.entries:
            if entry.charge.cause and entry.charge.cause.is_guess == guessed:
                groups[entry.line, entry.metric, entry.array].append(entry)
        for (line, metric, array), own in groups.items():
            excess = amount = self.for_warp(own, metric)
            if metric == "divwarps" and weight(amount) <= 1:
                continue
            event, _, (*_, cause) = max(own, key=lambda entry: entry.charge.amounts.max())
            assert cause is not None
            remedy = None
            if metric == "global" and isinstance(event, Transfer):
                excess = self.for_warp([e.with_amounts(e.charge.amounts - e.charge.ideal) for e in own], metric)
                remedy = None if guessed else causes.remedy(array, self._strides[event], self._strides.values())
            yield Hotspot(
                line, metric, amount, cause.text(array), excess, array.label if array else "", cause.request, remedy
            )

    @cached_property
    def _strides(self) -> dict[Transfer, causes.Strides]:
        events = (entry.event for entry in self.entries if entry.metric == "global")
        return {event: self._charges.samples.strides(event) for event in events if isinstance(event, Transfer)}

    def cures(self) -> Iterator[tuple[il.Array, dict[Layout, Amount]]]:
        shared = [entry for entry in self.entries if entry.metric == "shared"]
        shown = (entry.array for entry in shared if entry.charge.cause and not entry.charge.cause.is_guess)
        for array in filter(None, dict.fromkeys(shown)):
            own = [entry.event for entry in shared if entry.array == array and isinstance(entry.event, Transfer)]
            others, tried = [entry for entry in shared if entry.array != array], {}
            for layout in layouts_of(
                array, max(piece_size(access.statement) for access in own), self._setting.hardware
            ):
                tried[layout] = self.for_warp([*others, *self._moved(own, array, layout)], "shared")
            if helping := best_first(tried, self.for_warp(shared, "shared")):
                yield array, helping

    def _moved(self, accesses: Sequence[Transfer], array: il.Array, layout: Layout) -> Iterator[_Entry]:
        for access in accesses:
            self._deadline.check()
            moved = replace(access, offset=layout.move(access.offset, array, _ON_TERMS))
            yield _Entry(access, "shared", self._charges.conflicts(moved, explained=False))


def bound_cost(kernel: il.Kernel, launch: Launch, setting: Setting, deadline: Deadline) -> KernelCost:
    launch, flat = _without_unread_axes(kernel, launch)
    outline = Outline(kernel, launch, deadline, setting.block)
    bounder = _Bounder(outline, setting, deadline)
    endless = dict.fromkeys(
        times for _, _, (times, amounts, *_) in bounder.entries if isinstance(times, CountedLoop) and amounts.any()
    )
    return KernelCost(
        kernel.name,
        kernel.position,
        counted=False,
        block=_size(outline.inputs.block_dim),
        grid=_size(outline.inputs.grid_dim),
        warp={metric: bounder.for_warp(bounder.entries, metric) for metric in METRICS},
        total={metric: bounder.for_launch(metric) for metric in METRICS},
        lines=tuple(bounder.by_line()),
        hotspots=ranked(bounder.hotspots(guessed=False)),
        cures=dict(bounder.cures()),
        guesses=ranked(bounder.hotspots(guessed=True)),
        unbounded=tuple(dict.fromkeys(Unbounded(loop.position, outline.why_unbounded(loop)) for loop in endless)),
        assumptions=(
            *(condition.text for condition in launch.conditions),
            *([f"{', '.join(flat)} {'is' if len(flat) == 1 else 'are'} 1"] if flat else []),
            *(["no index or loop counter overflows"] if outline.assumes_no_overflow else []),
            *(
                ["no barrier diverges"]
                if any(isinstance(s, il.Barrier) for b in kernel.blocks for s in b.statements)
                else []
            ),
        ),
        notes=(
            *([f"the launch is read from {launch.origin}"] if launch.origin else []),
            *([] if bounder.warps.fixed else ["--blockDim gives tighter bounds"]),
        ),
    )


def _size(sizes: Sequence[Term]) -> Size:
    x, y, z = (int(size.value) if size.is_const else None for size in sizes)
    return x, y, z


def _without_unread_axes(kernel: il.Kernel, launch: Launch) -> tuple[Launch, list[str]]:
    """An open size along an axis that the kernel never asks about is taken as 1, and named."""
    read = {s.op for block in kernel.blocks for s in block.statements if isinstance(s, il.Assign)}
    sizes, flat = {"blockDim": list(kernel.required_block or launch.block), "gridDim": list(launch.grid)}, []
    for name, ops in (("blockDim", ("thread", "block_dim")), ("gridDim", ("block", "grid_dim"))):
        for place in (1, 2):
            if sizes[name][place] is None and read.isdisjoint(f"{op}.{AXES[place]}" for op in ops):
                sizes[name][place] = 1
                flat.append(f"{name}.{AXES[place]}")
    block, grid = ((x, y, z) for x, y, z in sizes.values())
    return replace(launch, block=block, grid=grid), flat
