"""What the cost analysis is asked, and what it finds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from gpurepair.analyses.hardware import Hardware
from gpurepair.analyses.outline import Formula
from gpurepair.errors import ExitCode
from gpurepair.ir.launch import Size
from gpurepair.ir.nodes import Position
from gpurepair.options import Source
from gpurepair.results import Index

Metric = Literal["global", "shared", "divwarps", "steps"]
METRICS: tuple[Metric, ...] = get_args(Metric)
Amount = int | Formula | None
"""None is no bound."""

_HOTSPOTS_PER_METRIC = 3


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


class Hotspot(NamedTuple):
    position: Position
    metric: Metric
    amount: Amount
    cause: str


class Advice(NamedTuple):
    """A padding of a shared array, with the kernel's conflicts before and after it."""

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
    lines: tuple[LineCost, ...]
    hotspots: tuple[Hotspot, ...]
    advice: tuple[Advice, ...]
    unbounded: tuple[Unbounded, ...] = ()
    """The loops that leave a metric without a bound, or the reasons why a run did not finish."""
    assumptions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Costs:
    """`costs["name"]` is that kernel's. One that the file launches in several ways is listed once for each."""

    source: Source = field(repr=False)
    kernels: tuple[KernelCost, ...]
    setting: Setting
    metrics: tuple[Metric, ...] = METRICS
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> KernelCost:
        return {kernel.name: kernel for kernel in reversed(self.kernels)}[name]

    @property
    def exit_code(self) -> ExitCode:
        unfinished = any(kernel.counted and kernel.unbounded for kernel in self.kernels)
        unbounded = any(kernel.warp[metric] is None for kernel in self.kernels for metric in self.metrics)
        return ExitCode.NOT_ALL_VERIFIED if unfinished or unbounded else ExitCode.SUCCESS


def weight(amount: Amount) -> float:
    """For ranking: a formula counts as its value for a problem of middling size."""
    if isinstance(amount, Formula):
        return amount.at(dict.fromkeys(amount.names, 1024))
    return float("inf") if amount is None else amount


def worst(hotspots: Iterable[Hotspot]) -> tuple[Hotspot, ...]:
    ranked = sorted(hotspots, key=lambda spot: (-weight(spot.amount), spot.position[:3]))
    return tuple(
        spot for metric in METRICS for spot in [s for s in ranked if s.metric == metric][:_HOTSPOTS_PER_METRIC]
    )
