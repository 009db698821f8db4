"""A second opinion on a restructuring: does the kernel still compute what it did in lock-step?"""

from __future__ import annotations

from gpurepair.deadline import Deadline
from gpurepair.errors import UsageError
from gpurepair.ir.nodes import Barrier, Havoc, Kernel, Scope
from gpurepair.options import CheckOptions
from gpurepair.repairer.footprint import statements_of
from gpurepair.results import KernelResult
from gpurepair.simulator import Limits, simulate

_LIMITS = Limits(iterations=20_000, steps=50_000, array_bytes=1 << 23)


def changed_array(before: Kernel, after: Kernel, result: KernelResult, deadline: Deadline) -> str | None:
    """An array that the two kernels leave different on the input that showed a race, if the simulator finds one.

    A kernel whose barriers diverge, or whose run needs made-up values, has no single result to compare.
    """
    witness = next((defect.witness for defect in result.defects if defect.confirmed and defect.witness), None)
    if witness is None or any(defect.kind == "divergence" for defect in result.defects):
        return None
    if any(isinstance(statement, Havoc) for statement in statements_of(before)):
        return None
    if witness.blocks is not None and _has_grid_barrier(after):
        return None
    options = CheckOptions(races=False)
    try:
        old, new = (simulate(one, witness, None, options, deadline, limits=_LIMITS) for one in (before, after))
        if any(run.defects or run.interruptions or run.guesses for run in (old, new)):
            return None
        if old.arrays.written != new.arrays.written:
            return min(set(old.arrays.written) ^ set(new.arrays.written), default=None)
        return next((a for a in old.arrays.written if old.arrays.raw(a).tobytes() != new.arrays.raw(a).tobytes()), None)
    except UsageError:  # the launch, or an array, is too large to simulate
        return None


def _has_grid_barrier(kernel: Kernel) -> bool:
    return any(isinstance(one, Barrier) and one.scope is Scope.GRID for one in statements_of(kernel))
