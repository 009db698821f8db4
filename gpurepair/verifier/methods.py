"""The ways in which a proof can take a kernel's accesses to be ordered: by aligned barriers alone, or by more."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from gpurepair.engine.inputs import Inputs
from gpurepair.engine.policy import THOROUGH, Policy, Tracked, Unrolling
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.flow import Loop, blocks_in
from gpurepair.options import CheckOptions
from gpurepair.solvers.smt import Solver
from gpurepair.verifier.handoffs.races import HandoffRaces, handed_over
from gpurepair.verifier.pairing import Pairings
from gpurepair.verifier.pipelines import steps
from gpurepair.verifier.pipelines.exits import with_plain_exits
from gpurepair.verifier.pipelines.races import PipelineRaces
from gpurepair.verifier.pipelines.rings import with_clocks
from gpurepair.verifier.progress import Waits
from gpurepair.verifier.races import Races, Strictness


class Barriers:
    keeps_order_of_text = True
    """Whether, of two accesses that do not race, the one that is first in lock-step happens first."""

    def __init__(self, flow: Dataflow) -> None:
        self.flow, self.waits = flow, Waits(flow)

    @property
    def sees_signals(self) -> bool:
        """Whether the kernel has atomics, and fences or spins with which they may order other accesses."""
        atomics = [each for each in self.flow.statements if isinstance(each, il.Atomic)]
        is_fenced = any(isinstance(each, il.Fence) for each in self.flow.statements)
        orders = (is_fenced or each.ordering is not il.Ordering.RELAXED or self.waits.watches(each) for each in atomics)
        return any(orders)

    def adapt(self, policy: Policy) -> Policy:
        return replace(policy, watches=self.waits.watches)

    def races(self, pairings: Pairings, solver: Solver, options: CheckOptions, strictness: Strictness) -> Races:
        return Races(pairings, solver, options, strictness)


class Handoffs(Barriers):
    keeps_order_of_text = False

    def adapt(self, policy: Policy) -> Policy:
        return replace(
            policy,
            memory=replace(policy.memory, untracked=handed_over(self.flow)),
            watches=lambda node: self.waits.watches(node) or isinstance(node, il.Atomic | il.Fence),
        )

    def races(self, pairings: Pairings, solver: Solver, options: CheckOptions, strictness: Strictness) -> Races:
        return HandoffRaces(pairings, solver, options, strictness)


class Pipelines(Barriers):
    """Roles run the text at their own pace, so nothing is known of what a written array holds."""

    keeps_order_of_text = False

    def __init__(self, flow: Dataflow, inputs: Inputs) -> None:
        flow, self._clocks = with_clocks(with_plain_exits(flow, inputs), inputs)
        super().__init__(flow)

    def adapt(self, policy: Policy) -> Policy:
        tracked = Tracked.READ_ONLY if policy.memory.tracked is Tracked.ALL else policy.memory.tracked
        return replace(
            policy,
            memory=replace(policy.memory, tracked=tracked),
            watches=lambda node: self.waits.watches(node) or steps.is_watched(node, self._clocks),
            most_trips=partial(_most_trips, policy.unrolling),
        )

    def races(self, pairings: Pairings, solver: Solver, options: CheckOptions, strictness: Strictness) -> Races:
        return PipelineRaces(self._clocks, pairings, solver, options, strictness)


def _most_trips(limits: Unrolling, loop: Loop) -> int | None:
    """A loop that sets up a ring, or does the parts of a stage, is written out. One that waits is, as a last resort."""
    kinds = {type(statement) for block in blocks_in((loop,)) for statement in block.statements}
    if il.Await in kinds:
        return None if limits is THOROUGH else limits.regular
    return None if kinds.isdisjoint((il.Initialise, il.Arrive, il.BulkCopy, il.MatrixRead)) else limits.certain
