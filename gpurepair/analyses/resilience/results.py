"""What the resilience analysis found."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from gpurepair.errors import ExitCode
from gpurepair.ir.nodes import Position
from gpurepair.results import Defect, Witness
from gpurepair.simulator import Interruption

_Z = NormalDist().inv_cdf(0.975)


class Outcomes(NamedTuple):
    """The chances that one flipped bit corrupts the output silently, changes nothing, or crashes or hangs."""

    sdc: float
    benign: float
    crash: float


class Counts(NamedTuple):
    """Of injected faults."""

    sdc: int
    benign: int
    crash: int

    @property
    def total(self) -> int:
        return sum(self)

    @property
    def fractions(self) -> Outcomes:
        return Outcomes(*(count / max(self.total, 1) for count in self))

    def interval(self, count: int) -> tuple[float, float]:
        """Wilson's 95% interval for the chance of an outcome that was seen `count` times."""
        n = self.total
        centre = count + _Z**2 / 2
        spread = _Z * math.sqrt(count * (n - count) / max(n, 1) + _Z**2 / 4)
        return max((centre - spread) / (n + _Z**2), 0.0), min((centre + spread) / (n + _Z**2), 1.0)


@dataclass(frozen=True)
class Part:
    """An instruction, or all those of a source line."""

    position: Position
    executions: int
    """Results computed, by all threads together."""
    predicted: Outcomes
    injected: Counts | None = None
    operation: str | None = None
    """For an instruction: its operation and its result's type, as in the IL."""


@dataclass(frozen=True)
class Protection:
    """The lines whose duplication catches the most silent corruption within a budget."""

    budget: float
    cost: float
    """Like `budget`, a fraction of the instructions executed."""
    coverage: float
    """The fraction of the predicted SDC that arises in these lines."""
    lines: tuple[Position, ...]
    injected_coverage: float | None = None


@dataclass(frozen=True, repr=False)
class Resilience:
    """Of one kernel. One with `defects` or `interruptions` has no single right output, and so no figures."""

    name: str
    position: Position
    launch: Witness
    notes: tuple[str, ...] = ()
    defects: tuple[Defect, ...] = ()
    interruptions: tuple[Interruption, ...] = ()
    outputs: tuple[str, ...] = ()
    predicted: Outcomes | None = None
    injected: Counts | None = None
    lines: tuple[Part, ...] = ()
    instructions: tuple[Part, ...] = ()
    advice: Protection | None = None
    curve: tuple[Protection, ...] = ()
    """For budgets from nothing to everything."""
    profiled_blocks: int = 0
    file_notes: tuple[str, ...] = ()
    obstacle: str | None = None
    """What kept the kernel from being run or profiled at all."""

    def __repr__(self) -> str:
        shares = (f"{name}={share:.1%}" for name, share in self.predicted._asdict().items()) if self.predicted else ()
        return f"<Resilience of {self.name!r}: {', '.join(shares) or 'no figures'}>"

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.NOT_ALL_VERIFIED if self.predicted is None else ExitCode.SUCCESS
