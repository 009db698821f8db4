"""Says why each barrier is needed, by taking it out and seeing what races."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpurepair import diagnose
from gpurepair.deadline import Deadline
from gpurepair.diagnose.usage import as_used
from gpurepair.errors import TimeLimitError
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Barrier, Kernel, Position, Scope, Site
from gpurepair.options import CheckOptions, Options
from gpurepair.repairer.effects import reason_to_keep_barriers, sites_between, statements_of, steps_of
from gpurepair.repairer.oracle import Conflict, PlacementOracle
from gpurepair.repairer.strictness import Rigour
from gpurepair.results import BarrierReason, Verdict


def explain_kernel(kernel: Kernel, launches: Sequence[Launch], options: Options) -> tuple[BarrierReason, ...]:
    """One reason for each barrier and chain of calls that leads to it. The kernel is taken to be verified."""
    deadline, flow = options.deadline(), Dataflow(kernel)
    launches = [as_used(flow, launch) for launch in launches]
    barriers = {one.position: one for one in statements_of(kernel) if isinstance(one, Barrier) and one.spaces}
    reasons = []
    for position, barrier in barriers.items():
        try:
            reasons.append(_explain(_without(kernel, position), barrier, launches, options, deadline))
        except TimeLimitError as error:
            reasons.append(BarrierReason(position, None, note=str(error)))
    return tuple(reasons)


def _without(kernel: Kernel, position: Position) -> Kernel:
    """The kernel with a site in place of a barrier."""
    blocks = []
    for block in kernel.blocks:
        statements = (
            Site(0, position) if isinstance(one, Barrier) and one.position == position else one
            for one in block.statements
        )
        blocks.append(replace(block, statements=tuple(statements)))
    return replace(kernel, blocks=tuple(blocks))


def _explain(
    kernel: Kernel, barrier: Barrier, launches: Sequence[Launch], options: Options, deadline: Deadline
) -> BarrierReason:
    position = barrier.position
    result = diagnose.verify_kernel(kernel, tuple(launches), replace(options.check, infer_conditions=False), deadline)
    if result.defects:
        defect = max(result.defects, key=lambda defect: defect.confirmed)
        return BarrierReason(position, True if defect.confirmed else None, defect)
    if result.verdict is not Verdict.VERIFIED:
        return BarrierReason(position, None, note=result.reason)
    if reason := reason_to_keep_barriers(kernel):
        return BarrierReason(position, None, note=f"no race needs it, but {reason}")
    if conflict := _across(kernel, launches, options.check, deadline, Rigour.STRICT):
        note = "the kernel verifies without it, but only on assumptions, or with these accesses in either order"
        return BarrierReason(position, True if conflict.decided else None, conflict.defect, note)
    within = replace(options.check, only_intra_group=barrier.scope is not Scope.GRID)
    if _across(kernel, launches, within, deadline, Rigour.ANY_LAUNCH):
        note = "this launch does not need it, but other sizes or arguments may, or pointers that overlap"
        return BarrierReason(position, None, note=note)
    return BarrierReason(position, False)


def _across(
    kernel: Kernel, launches: Sequence[Launch], check: CheckOptions, deadline: Deadline, rigour: Rigour
) -> Conflict | None:
    """A conflict of a strict proof that the barrier may have kept apart."""
    steps = steps_of(kernel)
    for launch in launches:
        for conflict in PlacementOracle(kernel, launch, check, deadline, rigour).conflicts(()):
            if sites_between(steps, conflict.defect.locations):
                return conflict
    return None
