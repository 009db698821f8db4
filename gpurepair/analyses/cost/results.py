"""What the cost analysis is asked, and what it finds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from gpurepair.analyses.hardware import Hardware
from gpurepair.analyses.outline import Formula
from gpurepair.errors import ExitCode
from gpurepair.file_result import EditedFile
from gpurepair.ir.launch import Size
from gpurepair.ir.nodes import Array, Position
from gpurepair.options import Source
from gpurepair.patch import make_patch
from gpurepair.results import Index, Verdict

if TYPE_CHECKING:
    from gpurepair.analyses.cost.layouts import Layout

Metric = Literal["global", "shared", "divwarps", "steps"]
METRICS: tuple[Metric, ...] = get_args(Metric)
Amount = int | Formula | None
"""None is no bound."""


@dataclass(frozen=True)
class Setting:
    hardware: Hardware = field(default_factory=Hardware)
    block: Index | None = None
    """Only this block counts."""
    thread: Index | None = None
    """The figures for a warp are for this thread's, and not for the worst."""


class LineCost(NamedTuple):
    position: Position
    amounts: Mapping[Metric, Amount]
    ideal: Mapping[Metric, Amount]
    """The sectors of `global` if all were coalesced, and the wavefronts of `shared` with no conflict."""


class Request(NamedTuple):
    """One access by a warp."""

    offsets: tuple[int | None, ...]
    """By lane, in bytes. None for a lane that is not active."""
    width: int
    cost: int
    """In sectors or wavefronts."""
    ideal: int


class Hotspot(NamedTuple):
    """The accesses of a line to one array, or its branches, where they cost more than they need."""

    position: Position
    metric: Metric
    amount: Amount
    cause: str
    excess: Amount
    """The part of the amount that is above the ideal."""
    array: str = ""
    request: Request | None = None
    """The costliest."""
    remedy: str | None = None


class Advice(NamedTuple):
    """Another layout of a shared array, with the kernel's conflicts before and after it."""

    array: str
    change: str
    before: Amount
    after: Amount


class Unbounded(NamedTuple):
    position: Position
    reason: str


@dataclass(frozen=True)
class KernelCost:
    """The amounts of `lines`, `hotspots` and `advice` are for the launch where counted, and else for a warp."""

    name: str
    position: Position
    counted: bool
    block: Size
    grid: Size
    warp: Mapping[Metric, Amount]
    total: Mapping[Metric, Amount]
    lines: tuple[LineCost, ...] = field(repr=False)
    hotspots: tuple[Hotspot, ...] = field(repr=False)
    cures: Mapping[Array, Mapping[Layout, Amount]] = field(repr=False)
    """For each shared array, the layouts that would lower the conflicts, with what is left. The best is first."""
    guesses: tuple[Hotspot, ...] = field(default=(), repr=False)
    """Where a bound has to assume the worst, which may never happen."""
    unbounded: tuple[Unbounded, ...] = ()
    """The loops that leave a metric without a bound, or the reasons why a run did not finish."""
    assumptions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def family(self) -> str:
        """The name that all instantiations of a template share."""
        return self.name.partition("<")[0]

    @property
    def amounts(self) -> Mapping[Metric, Amount]:
        """What the lines add up to."""
        return self.total if self.counted else self.warp

    @property
    def advice(self) -> tuple[Advice, ...]:
        best = ((array, *next(iter(layouts.items()))) for array, layouts in self.cures.items())
        return tuple(
            Advice(array.label, layout.describe(array), self.amounts["shared"], n) for array, layout, n in best
        )


class Relayout(NamedTuple):
    """An edit that was made. The conflicts are those of the kernel, compiled and counted again."""

    kernel: str
    array: str
    change: str
    before: Amount
    after: Amount
    verdict: Verdict
    """Of the edited kernel."""
    assumptions: tuple[str, ...]
    """Of the proof that each access reaches the element that it did."""


class Refusal(NamedTuple):
    kernel: str
    array: str
    reason: str


@dataclass(frozen=True)
class Patch:
    edits: tuple[Relayout, ...]
    refusals: tuple[Refusal, ...]
    edited_files: tuple[EditedFile, ...] = field(repr=False)

    @property
    def diff(self) -> str:
        return make_patch(self.edited_files).decode(errors="surrogateescape") if self.edited_files else ""


class Finding(NamedTuple):
    """A hotspot, merged over a kernel's launches and instantiations."""

    spot: Hotspot
    kernel: KernelCost
    """Where it is worst."""


@dataclass(frozen=True, repr=False)
class FileCosts:
    """`costs["name"]` is that kernel's. One that the file launches in several ways is listed once for each."""

    source: Source
    kernels: tuple[KernelCost, ...]
    setting: Setting
    metrics: tuple[Metric, ...] = METRICS
    notes: tuple[str, ...] = ()
    patch: Patch | None = None

    def __getitem__(self, name: str) -> KernelCost:
        return {kernel.name: kernel for kernel in reversed(self.kernels)}[name]

    def __repr__(self) -> str:
        return f"<Costs of {self.source.path!r}: kernels={len(self.kernels)}, findings={len(self.findings)}>"

    @property
    def findings(self) -> list[Finding]:
        """The worst first."""
        every = (Finding(spot, kernel) for kernel in self.kernels for spot in kernel.hotspots)
        merged: dict[object, Finding] = {}
        for spot, kernel in sorted(every, key=lambda finding: _rank(finding.spot)):
            if spot.metric in self.metrics or "steps" in self.metrics:
                merged.setdefault((kernel.family, spot.position, spot.metric, spot.array), Finding(spot, kernel))
        return list(merged.values())

    @property
    def families(self) -> dict[str, list[KernelCost]]:
        """Each kernel's launches and instantiations, the one that wastes most first, and then the costliest."""
        families: dict[str, list[KernelCost]] = {}
        for kernel in self.kernels:
            families.setdefault(kernel.family, []).append(kernel)
        for members in families.values():
            members.sort(key=lambda k: (-sum(weight(s.excess) for s in k.hotspots), -weight(k.amounts["steps"])))
        return families

    @property
    def exit_code(self) -> ExitCode:
        unfinished = any(kernel.counted and kernel.unbounded for kernel in self.kernels)
        unbounded = any(kernel.warp[metric] is None for kernel in self.kernels for metric in self.metrics)
        return ExitCode.NOT_ALL_VERIFIED if (unfinished or unbounded) and not self.patch else ExitCode.SUCCESS


def weight(amount: Amount) -> float:
    """For ranking: a formula counts as its value for a problem of middling size."""
    if isinstance(amount, Formula):
        return amount.at(dict.fromkeys(amount.names, 1024))
    return float("inf") if amount is None else amount


def _rank(spot: Hotspot) -> tuple[object, ...]:
    """A split costs far less than a sector or a wavefront."""
    return spot.metric == "divwarps", -weight(spot.excess), spot.position[:2], spot.metric


def ranked(hotspots: Iterable[Hotspot]) -> tuple[Hotspot, ...]:
    return tuple(sorted(hotspots, key=lambda spot: (METRICS.index(spot.metric), _rank(spot))))


def best_first(layouts: Mapping[Layout, Amount], before: Amount) -> dict[Layout, Amount]:
    """Those that help. Of two that are as good, the earlier stays ahead."""
    helping = ((layout, after) for layout, after in layouts.items() if weight(after) < weight(before))
    return dict(sorted(helping, key=lambda pair: weight(pair[1])))
