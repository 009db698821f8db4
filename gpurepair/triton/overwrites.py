"""Confirms a race between two stores of a reduction or a product, as when each program stores its part of a sum.

The simulator does not compute those values, and so cannot tell whether they are equal, which would be harmless. But
the verifier has found that they are computed from different inputs.
"""

from __future__ import annotations

from dataclasses import replace

from gpurepair.deadline import Deadline
from gpurepair.diagnose.witnesses import replay_briefly
from gpurepair.ir.nodes import Kernel
from gpurepair.options import CheckOptions
from gpurepair.results import Defect, KernelResult, Verdict
from gpurepair.triton.launching import Instance
from gpurepair.triton.lowering import PURE


def with_overwrites_confirmed(
    result: KernelResult, kernel: Kernel, instance: Instance, options: CheckOptions, deadline: Deadline
) -> KernelResult:
    def shown(defect: Defect, options: CheckOptions) -> list[Defect]:
        seen = replay_briefly(kernel, defect.witness, options, deadline) if defect.witness else ()
        return [each for each in seen if each.kind == "race" and set(each.locations) == set(defect.locations)]

    known = {each.name for each in kernel.arrays if each.immutable}
    for defect in result.defects if result.verdict is Verdict.UNKNOWN else ():
        if _is_overwrite(defect, instance) and not instance.rests_on_data(defect, known) and shown(defect, options):
            for seen in (each for each in shown(defect, replace(options, tolerate_same_value=False)) if each.confirmed):
                return replace(result, verdict=Verdict.DEFECTIVE, reason=None, defects=(seen,))
    return result


def _is_overwrite(defect: Defect, instance: Instance) -> bool:
    dependence = instance.dependence
    if [each.action for each in defect.occurrences] != ["write", "write"]:
        return False
    stored = (op.operands[1] for op in dependence.accesses if op.name == "tt.store" and op.position in defect.locations)
    unknown = [
        each for each in dependence.sources(stored) if each.op and each.op.name in PURE and each.op.name != "tt.reshape"
    ]
    return bool(unknown) and all(dependence.determinants(each) is not None for each in unknown)
