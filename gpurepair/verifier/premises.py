"""Runs the engine for a proof, and again without any premise of the summary that turns out not to hold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from gpurepair.engine.inputs import Inputs
from gpurepair.engine.policy import MemoryModel, Policy, Tracked, Unrolling
from gpurepair.engine.summary import Summary
from gpurepair.ir.dataflow import Dataflow
from gpurepair.options import CheckOptions
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import TRUE, all_of
from gpurepair.symbolic.terms import Term
from gpurepair.verifier.collectives import Agreement
from gpurepair.verifier.models import ExecutionModel


def summarise(
    flow: Dataflow,
    inputs: Inputs,
    options: CheckOptions,
    unrolling: Unrolling,
    solver: Solver,
    adapt: Callable[[Policy], Policy] = lambda policy: policy,
) -> Summary:
    """The premises are that the launch meets the assumed bounds, and that lanes agree on shuffles and votes."""
    model = ExecutionModel.of(options)
    policy = Policy(
        unrolling,
        options.loop_unwind,
        wraps=not options.math_int,
        assumes_bounds=not options.strict_overflow,
        memory=model.restrict(MemoryModel(Tracked.NONE if options.abstraction == "adversarial" else Tracked.ALL)),
        checks_bounds=options.array_bounds,
        checks_memory=options.checks_memory,
    )
    policy = adapt(policy)
    while True:
        summary = Summary(flow, inputs, policy, solver.deadline)
        assumed = summary.overflow.assumed
        if assumed is not TRUE and not solver.is_possible(all_of((_as_tested(summary, solver), assumed))):
            policy = replace(policy, assumes_bounds=False)
        elif unfounded := Agreement(summary, model, solver).unfounded():
            policy = replace(policy, nonuniform=policy.nonuniform | unfounded)
        else:
            return summary


def _as_tested(summary: Summary, solver: Solver) -> Term:
    """The requirements, with the values that the program's `main` passes if those are among this case's."""
    tested = all_of((summary.requirements, summary.inputs.tested))
    is_possible = summary.inputs.launch.test_values and solver.is_possible(tested) is not False
    return tested if is_possible else summary.requirements
