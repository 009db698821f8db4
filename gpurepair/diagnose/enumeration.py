"""Lists all of a kernel's defects, for a caller that will excuse some and must know that they hide no other."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace

from gpurepair.errors import TimeLimitError
from gpurepair.results import KernelResult, Verdict
from gpurepair.verifier.prover import Prover


def with_all_defects(result: KernelResult, prover: Prover, check: Callable[[Prover], KernelResult]) -> KernelResult:
    """Checks again with the known defects set aside, until none is left or no more can be confirmed."""
    options = replace(prover.options, error_limit=sys.maxsize)  # a replay shows the known defects too
    while True:
        known = {(defect.kind, frozenset(defect.locations)) for defect in result.defects}
        try:
            found = check(Prover(prover.kernel, options, prover.solver, known)).defects
        except TimeLimitError:
            return result
        if all(each.conditional for each in found):
            return replace(result, all_defects_listed=True)
        real = (each for each in found if each.confirmed and not each.conditional)
        new = [each for each in real if (each.kind, frozenset(each.locations)) not in known]
        if not new:
            return result
        result = replace(result, verdict=Verdict.DEFECTIVE, reason=None, defects=(*result.defects, *new))
