"""Proves a kernel for a launch: each of its cases in turn, with more unrolling where that may help."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import replace

from gpurepair.engine.inputs import Inputs
from gpurepair.engine.policy import MODEST, THOROUGH, Unrolling
from gpurepair.errors import UsageError
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.divisors import likely_divisors
from gpurepair.ir.launch import EarlyExit, Launch
from gpurepair.ir.operands import is_pipeline_step
from gpurepair.ir.operations import AXES
from gpurepair.ir.tables import with_tables
from gpurepair.options import CheckOptions
from gpurepair.solvers.smt import Solver
from gpurepair.verifier.attempt import Attempt, DefectKey, Proof
from gpurepair.verifier.cases import split_launch
from gpurepair.verifier.handoffs.patterns import needed_zeros
from gpurepair.verifier.methods import Barriers, Handoffs, Pipelines
from gpurepair.verifier.pipelines.boxes import needed_boxes
from gpurepair.verifier.premises import summarise

OnFailure = Callable[[Attempt], bool]
"""Is shown each attempt that fails, and says whether one with more unrolling is worth making."""


class Prover:
    def __init__(
        self, kernel: il.Kernel, options: CheckOptions, solver: Solver, excused: Set[DefectKey] = frozenset()
    ) -> None:
        """A proof shows that there is no defect but those `excused`, and says so."""
        claims_only = replace(options, races=False, array_bounds=False, only_arrays=None)
        self.options = claims_only if kernel.contract_only else options
        self.kernel, self.solver = with_tables(kernel), solver
        self.flow = Dataflow(self.kernel)
        self._barriers, self._excused = Barriers(self.flow), excused
        self._is_pipeline = any(map(is_pipeline_step, self.flow.statements))
        self._handoffs = Handoffs(self.flow) if not self._is_pipeline and self._barriers.sees_signals else None
        self._cases: list[tuple[Launch, list[Inputs]]] = []

    def cases(self, launch: Launch) -> list[Inputs]:
        """Empty if the launch's conditions contradict each other."""
        known = next((cases for other, cases in self._cases if other is launch), None)
        if known is None:
            self._cases.append((launch, known := split_launch(self.flow, launch, self.solver)))
        return known

    def possible(self, launches: Sequence[Launch]) -> list[Launch]:
        """Those that can happen. There is always one, since a proof about no launch would say nothing."""
        possible = list(filter(self.cases, launches))
        if not possible:  # the host code never gets to these launches, so its conditions are set aside
            bare = (replace(launch, conditions=launch.required, test_values=()) for launch in launches if launch.origin)
            possible = list(filter(self.cases, bare))
        if not possible:
            stated = " and ".join(f"'{condition.text}'" for condition in launches[0].conditions) or "its preconditions"
            raise UsageError(
                f"{self.kernel.position}: no launch of '{self.kernel.name}' meets {stated}: "
                "the conditions contradict each other"
            )
        return possible

    def prove(self, launch: Launch, on_failure: OnFailure, solver: Solver | None = None) -> Proof | None:
        """The proof lists the launch's sizes and conditions, so a caller that narrows it cannot hide that."""
        whole = Proof(list(launch_assumptions(self.kernel, launch)))
        for inputs in self.cases(launch):
            attempt = self.attempt(inputs, MODEST, solver)
            if not attempt.proof and on_failure(attempt) and attempt.summary.could_unroll:
                attempt = self.attempt(inputs, THOROUGH, solver)
                if not attempt.proof:
                    on_failure(attempt)
            if (proof := attempt.proof) is None:
                return None
            whole.include(proof)
        return whole if self.cases(launch) else None

    def premises(self, launch: Launch) -> list[str]:
        """The conditions that the kernel seems to need: its divisors, its boxes' sizes, flags that start at zero."""
        stated = {each.text for each in launch.divisors}
        return [*(each for each in likely_divisors(self.flow) if each not in stated), *self._for_signals(launch)]

    def _for_signals(self, launch: Launch) -> list[str]:
        has_boxes = any(isinstance(each, il.BulkCopy) and each.coordinates for each in self.flow.statements)
        if not (has_boxes or self._handoffs) or not (cases := self.cases(launch)):
            return []
        method = self._handoffs or Pipelines(self.flow, cases[0])
        summary = summarise(method.flow, cases[0], self.options, MODEST, self.solver, method.adapt)
        return needed_boxes(summary) if has_boxes else needed_zeros(summary, self.solver)

    def attempt(self, inputs: Inputs, unrolling: Unrolling = MODEST, solver: Solver | None = None) -> Attempt:
        solver = solver or self.solver
        options = options_for(inputs.launch, self.options)

        def by(method: Barriers) -> Attempt:
            summary = summarise(method.flow, inputs, options, unrolling, solver, method.adapt)
            return Attempt(summary, options, solver, method, self._excused)

        attempt = by(Pipelines(self.flow, inputs) if self._is_pipeline else self._barriers)
        if self._handoffs and (attempt.first.kind == "race" if attempt.first else attempt.obstacle):
            return second if (second := by(self._handoffs)).races.sees_patterns else attempt
        return attempt


def options_for(launch: Launch, options: CheckOptions) -> CheckOptions:
    """A launch's conditions may choose the rule for threads that have exited."""
    return replace(options, allow_early_exit=True) if launch.excuses_exit else options


def launch_assumptions(kernel: il.Kernel, launch: Launch) -> Iterable[str]:
    pointers = [p for p in kernel.parameters if isinstance(p.value, il.Address)]
    if len(pointers) > 1:
        shared = "; ".join(" and ".join(group) for group in launch.aliases + launch.overlaps)
        yield "pointer arguments do not overlap" + (f", but for {shared}" if shared else "")
    yield from launch.assumptions
    yield from (each.text for each in launch.contents + launch.divisors + launch.grants)
    tables = {array.name: array.label for array in kernel.arrays if array.element == il.PTR}
    for name in (each.arrays[0] for each in launch.contents if each.kind == "distinct" and each.arrays[0] in tables):
        yield f"the buffers that '{tables[name]}' points to overlap no other buffer"
    yield from [EarlyExit().text] if launch.excuses_exit else ()
    for array in (array for array in kernel.arrays if array.name in launch.unwritten):
        yield f"'{array.label}' keeps its initialiser: no other file writes it"
    sizes = [
        f"{name}.{axis} == {size}"
        for name, sizes in (("blockDim", launch.block), ("gridDim", launch.grid))
        for axis, size in zip(AXES, sizes, strict=True)
        if size is not None and (size != 1 or axis == "x")
    ]
    stated = [*sizes, *(condition.text for condition in launch.conditions if condition not in launch.required)]
    if launch.origin is not None:
        yield f"as launched at {launch.origin.file}:{launch.origin.line}" + (": " + ", ".join(stated) if stated else "")
    yield from (condition.text for condition in (launch.required if launch.origin else launch.conditions))
