"""The steps of the analysis, put together."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from gpurepair.analyses.resilience.advice import protections
from gpurepair.analyses.resilience.census import Census, FaultSite
from gpurepair.analyses.resilience.injection import Goal, Progress, draw_faults, inject
from gpurepair.analyses.resilience.prediction import predict
from gpurepair.analyses.resilience.results import Counts, Outcomes, Part, Resilience
from gpurepair.deadline import Deadline
from gpurepair.errors import UsageError
from gpurepair.ir import nodes
from gpurepair.ir.nodes import Position
from gpurepair.simulator import Scenario
from gpurepair.simulator.values import Vector

_CURVE_POINTS = 50


@dataclass(frozen=True)
class Settings:
    inject: int = 0
    """How many faults to inject, beside the prediction."""
    tolerance: float = 0.0
    """How far a floating-point output may move, as a fraction of itself, and still be right."""
    budget: float = 0.25
    """The fraction of the executed instructions that may be duplicated."""
    jobs: int = 1
    outputs: tuple[str, ...] = ()
    """The arrays whose corruption counts. With none, all that the kernel writes."""

    def __post_init__(self) -> None:
        if not (isinstance(self.inject, int) and self.inject >= 0):
            raise UsageError(f"cannot inject {self.inject!r} faults")
        if not 0 <= self.tolerance < math.inf:
            raise UsageError(f"the tolerance must be a number from 0 up, and not {self.tolerance}")
        if not 0 <= self.budget <= 1:
            raise UsageError(f"the budget must be from 0 to 100% of the instructions, and not {self.budget:.0%}")
        if self.jobs < 1:
            raise UsageError("the number of jobs must be at least 1")


def analyse(scenario: Scenario, settings: Settings, deadline: Deadline, progress: Progress | None = None) -> Resilience:
    kernel = scenario.kernel
    census = Census(kernel)
    # An early exit has one meaning on every current GPU, so it leaves the right output in no doubt.
    scenario = replace(scenario, options=replace(scenario.options, allow_early_exit=True))
    run = scenario.run(deadline, [census])
    guesses = (f"{guess.position}: made up a value for {guess.message}" for guess in run.guesses)
    notes = (*scenario.notes, *guesses)
    result = Resilience(kernel.name, kernel.position, scenario.launch, notes, run.defects, run.interruptions)
    if run.defects or run.interruptions:
        return result
    outputs = tuple(name for name in run.arrays.written if name in settings.outputs or not settings.outputs)
    if not outputs:
        what = f"none of {', '.join(settings.outputs)}" if settings.outputs else "no global memory"
        notes = (*notes, f"'{kernel.name}' writes {what} with these inputs")
    if not census.sites:
        return replace(result, notes=notes, predicted=Outcomes(0.0, 1.0, 0.0))
    scenario, goal = census.sized(scenario), Goal(settings.outputs, settings.tolerance)
    chances, profiled_blocks = predict(scenario, census, goal, deadline)
    counts = None
    if settings.inject:
        faults = draw_faults(census, settings.inject, scenario.launch.seed)
        outcomes = inject(scenario, census, faults, goal, deadline, settings.jobs, progress)
        counts = np.bincount(faults.sites * 3 + outcomes, minlength=chances.size).reshape(chances.shape)
    table = _Table(census.sites, chances, counts)
    whole, lines = table.part(kernel.position, list(range(len(chances)))), table.lines()
    advice, *curve = protections(lines, [settings.budget, *np.linspace(0, 1, _CURVE_POINTS + 1).round(6).tolist()])
    return replace(
        result,
        notes=notes,
        outputs=outputs,
        predicted=whole.predicted,
        injected=whole.injected,
        lines=lines,
        instructions=table.instructions(),
        advice=advice,
        curve=tuple(curve),
        profiled_blocks=profiled_blocks,
    )


class _Table:
    def __init__(self, sites: list[FaultSite], chances: Vector, counts: Vector | None) -> None:
        self._sites, self._chances, self._counts = sites, chances, counts
        self._executions = np.array([site.executions for site in sites])

    def part(self, position: Position, indices: list[int], operation: str | None = None) -> Part:
        executions = self._executions[indices]
        predicted = Outcomes(*(executions @ self._chances[indices] / executions.sum()).tolist())
        injected = None if self._counts is None else Counts(*self._counts[indices].sum(axis=0).tolist())
        return Part(position, int(executions.sum()), predicted, injected, operation)

    def lines(self) -> tuple[Part, ...]:
        by_line = defaultdict(list)
        for index, site in enumerate(self._sites):
            by_line[site.statement.position[:2]].append(index)
        return tuple(self.part(Position(*line), indices) for line, indices in sorted(by_line.items()))

    def instructions(self) -> tuple[Part, ...]:
        return tuple(self.part(site.statement.position, [i], _describe(site)) for i, site in enumerate(self._sites))


def _describe(site: FaultSite) -> str:
    statement = site.statement
    name = f"atomic.{statement.op}" if isinstance(statement, nodes.Atomic) else getattr(statement, "op", "load")
    return f"{name} {site.target.type}"
