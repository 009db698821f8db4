"""Launches that a kernel cannot run under."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from gpurepair.engine.events import Sync
from gpurepair.engine.inputs import holds, translate
from gpurepair.engine.policy import Policy
from gpurepair.engine.summary import Summary
from gpurepair.ir.launch import Condition, Launch, Oversize, names_in
from gpurepair.ir.nodes import NOWHERE, Barrier, Scope
from gpurepair.results import Defect, Occurrence
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import all_of, ge, le
from gpurepair.symbolic.terms import variable
from gpurepair.verifier.prover import Prover

_MESSAGE = "a grid barrier needs a cooperative launch, and this kernel is given a plain one"


def refused_grid_barrier(prover: Prover, launch: Launch) -> Defect | None:
    """Under a plain launch, a thread that reaches `grid.sync()` aborts the kernel."""
    if launch.is_cooperative is not False or not any(map(_is_grid_barrier, prover.flow.statements)):
        return None
    for inputs in prover.cases(replace(launch, conditions=launch.conditions + launch.test_values)):
        summary = Summary(prover.flow, inputs, Policy(), prover.solver.deadline)
        for event in (each for each in summary.timeline if isinstance(each, Sync) and _is_grid_barrier(each.statement)):
            reached = all_of((summary.requirements, inputs.in_range, event.context))
            if (is_possible := prover.solver.is_possible(reached)) is not False:
                doubt = summary.unknowns.approximation_in(reached) if is_possible else "the solver could not decide"
                places = Occurrence(event.position, "barrier"), Occurrence(launch.origin or NOWHERE, "check")
                advice = "launch it with cudaLaunchCooperativeKernel"
                return Defect("launch", _MESSAGE, places, not doubt, approximation=doubt or None, advice=advice)
    return None


def oversized(oversize: Oversize, stated: Iterable[Condition], solver: Solver) -> Defect | None:
    """The runtime runs nothing, and the program goes on as if it had."""
    names = {name: variable(name, lo, hi) for name, lo, hi in oversize.size.unknowns}
    known = (each.expression for each in stated if names_in(each.expression) <= names.keys())
    made = all_of(holds(each, names) for each in (*oversize.conditions, *known))
    size = translate(oversize.size.expression, names)
    if (answer := solver.solve_modestly(all_of((made, is_past := ge(size, oversize.limit + 1))))).impossible:
        return None
    if answer.found and (least := solver.solve_modestly(all_of((made, is_past, le(size, 2 * oversize.limit))))).found:
        answer = least
    value = f"is {answer.model(size)}," if answer.found and answer.model else "may be"
    message = f"{oversize.size.text} {value} past the limit of {oversize.limit}, and nothing asks for the error"
    return Defect(
        "launch",
        f"the launch is refused: {message}",
        (Occurrence(oversize.position, "check"),),
        answer.found,
        approximation=None if answer.found else "the solver could not decide",
        advice="check the size before the launch, or cudaGetLastError() after it",
    )


def _is_grid_barrier(statement: object) -> bool:
    return isinstance(statement, Barrier) and statement.scope is Scope.GRID
