"""A second opinion on a repair, from the simulator: the kernel must still end, and compute what it did."""

from __future__ import annotations

from gpurepair.deadline import Deadline
from gpurepair.errors import UsageError
from gpurepair.ir.editing import Body
from gpurepair.ir.nodes import Barrier, Havoc, Kernel, Scope
from gpurepair.options import CheckOptions
from gpurepair.repairer.effects import has_barrier, statements_of
from gpurepair.results import KernelResult
from gpurepair.simulator import Limits, Run, simulate

_STEPS = 50_000
_LIMITS = Limits(iterations=20_000, steps=_STEPS, array_bytes=1 << 23)
_MOST_SLOWDOWN = 10
"""No edit multiplies the steps of a run by more, so a run that takes longer is stuck."""

_UNCHECKED = CheckOptions(races=False)
_AS_ON_A_GPU = CheckOptions(allow_early_exit=True, match_barriers_by_count=True)


def harm_in_simulation(
    before: Kernel, after: Kernel, result: KernelResult, restructured: bool, deadline: Deadline
) -> str | None:
    """What goes wrong when the repaired kernel runs on the input that showed a defect, if anything is seen to."""
    defect = max((one for one in result.defects if one.witness), key=lambda one: one.confirmed, default=None)
    if defect is None or (witness := defect.witness) is None:
        return None

    diverges = any(one.kind == "divergence" for one in result.defects)
    may_reorder = restructured or diverges

    def run(kernel: Kernel, options: CheckOptions) -> Run:
        return simulate(kernel, witness, None, options, deadline, limits=_LIMITS)

    try:
        new = run(after, _UNCHECKED)
        is_deadlocked = any(each.kind == "deadlock" for each in new.defects)
        if new.interruptions or new.stopped or is_deadlocked:
            old = run(before, _UNCHECKED)
            is_stuck = (
                (is_deadlocked or new.steps > _STEPS) and _has_result(old) and old.steps * _MOST_SLOWDOWN < _STEPS
            )
            return "with the barriers that would cure it, a thread waits for ever" if is_stuck else None
        if (defect.confirmed and not may_reorder) or not _is_comparable(before, after, witness.blocks is None):
            return None
        # Barriers that diverge may still work on a GPU. If they do not, they can also be read as passed in lock-step.
        readings = [run(before, _AS_ON_A_GPU)]
        if readings[0].defects and not (may_reorder and _has_result(new)):
            return None
        if readings[0].defects:
            readings = [run(one, _UNCHECKED) for one in ((before, _in_lock_step(before)) if diverges else (before,))]
        changed = [_difference(old, new) if _has_result(old) else None for old in readings]
    except UsageError:  # the launch, or an array, is too large to simulate
        return None
    return f"the edit that would cure it changes what it computes in '{changed[0]}'" if all(changed) else None


def _is_comparable(before: Kernel, after: Kernel, whole_grid: bool) -> bool:
    """A run that needs made-up values has no single result."""
    is_exact = not any(isinstance(statement, Havoc) for statement in statements_of(before))
    return is_exact and (whole_grid or not has_barrier(after, Scope.GRID))


def _in_lock_step(kernel: Kernel) -> Kernel:
    body = Body(kernel)
    body.rewrite(lambda one: [] if isinstance(one, Barrier) and one.scope is not Scope.GRID else None)
    return body.as_kernel()


def _has_result(run: Run) -> bool:
    return not (run.interruptions or run.guesses) and all(defect.kind == "divergence" for defect in run.defects)


def _difference(old: Run, new: Run) -> str | None:
    if old.arrays.written != new.arrays.written:
        return min(set(old.arrays.written) ^ set(new.arrays.written), default=None)
    return next((a for a in old.arrays.written if old.arrays.raw(a).tobytes() != new.arrays.raw(a).tobytes()), None)
