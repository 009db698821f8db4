"""Makes a summary, and makes it again without whatever it took for granted that does not hold."""

from __future__ import annotations

from dataclasses import replace

from gpurepair.ir.nodes import Var
from gpurepair.options import CheckOptions
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import TRUE, all_of
from gpurepair.verifier.dataflow import Dataflow
from gpurepair.verifier.executor import Unrolling
from gpurepair.verifier.inputs import Inputs
from gpurepair.verifier.meetings import Meetings
from gpurepair.verifier.summary import Summary, is_possible


def summarise(flow: Dataflow, inputs: Inputs, options: CheckOptions, unrolling: Unrolling, solver: Solver) -> Summary:
    """A bound on the arguments is assumed only if some launch meets it, and threads agree only where they meet."""
    doubted: frozenset[Var] = frozenset()
    while True:
        summary = Summary(flow, inputs, options, unrolling, solver.deadline, doubted)
        assumed = summary.overflow.assumed
        if assumed is not TRUE and not is_possible(all_of((summary.requirements, assumed)), solver):
            options = replace(options, strict_overflow=True)
        elif doubts := Meetings(summary, solver).doubtful():
            doubted |= doubts
        else:
            return summary
