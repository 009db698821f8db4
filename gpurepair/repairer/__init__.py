"""Cures races and divergence by editing the barriers in a kernel's source, and memory faults whose cure is plain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpurepair.errors import ExitCode
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Atomic, Barrier, Kernel, Program
from gpurepair.ir.operands import is_pipeline_step
from gpurepair.options import Options, Source
from gpurepair.repairer.effects import statements_of
from gpurepair.repairer.result import Repair
from gpurepair.repairer.verdicts import Failure, failed, left_alone, needs_repair
from gpurepair.results import MEMORY_DEFECTS, BarrierReason, KernelResult, Verdict

__all__ = ["Repair", "explain_barriers", "repair_source"]


def repair_source(
    source: Source,
    program: Program,
    launches: Sequence[Sequence[Launch]],
    results: Sequence[KernelResult],
    options: Options,
) -> Repair:
    """Repair every kernel that can be repaired. `launches` and the verifier's `results` follow `program.kernels`."""
    kinds = {defect.kind for result in results for defect in result.defects if defect.confirmed}
    has_faults = not kinds.isdisjoint(MEMORY_DEFECTS) or (options.repair.add_atomics and "race" in kinds)
    has_faults |= any(map(_may_lack_signal, program.kernels, results))
    if not has_faults or source.language in ("llvm", "il"):
        return _with_reasons(program, _repair_barriers(source, program, launches, results, options))
    from gpurepair.repairer.faults.stages import repair_in_stages

    return _with_reasons(program, repair_in_stages(source, program, launches, results, options, _repair_barriers))


def _may_lack_signal(kernel: object, result: KernelResult) -> bool:
    has_race = isinstance(kernel, Kernel) and any(each.kind == "race" and each.confirmed for each in result.defects)
    statements = statements_of(kernel) if isinstance(kernel, Kernel) and has_race else ()
    return any(is_pipeline_step(each) or isinstance(each, Atomic) for each in statements)


def _with_reasons(program: Program, repair: Repair) -> Repair:
    """For the defective kernels that the search for barriers does not take on."""

    def explained(kernel: object, result: KernelResult) -> KernelResult:
        if not isinstance(kernel, Kernel) or result.verdict is not Verdict.DEFECTIVE or result.reason:
            return result
        if any(defect.kind == "deadlock" for defect in result.defects):
            return failed(result, Failure(ExitCode.REPAIR_ERROR, "a deadlock is not repaired"))
        is_left = needs_repair(result) and any(map(is_pipeline_step, statements_of(kernel)))
        failure = Failure(ExitCode.REPAIR_ERROR, "no inserted fence, wait or barrier was found that gives a proof")
        return failed(result, failure) if is_left else result

    return replace(repair, kernels=tuple(map(explained, program.kernels, repair.kernels)))


def _repair_barriers(
    source: Source,
    program: Program,
    launches: Sequence[Sequence[Launch]],
    results: Sequence[KernelResult],
    options: Options,
) -> Repair:
    kernels = [kernel for kernel in program.kernels if isinstance(kernel, Kernel)]
    has_barrier = any(isinstance(one, Barrier) for kernel in kernels for one in statements_of(kernel))
    unchanged = tuple(map(left_alone, results))
    if source.language in ("llvm", "il"):
        failure = Failure(ExitCode.REPAIR_ERROR, "a repair edits CUDA, HIP or OpenCL source, which this file is not")
        return Repair(tuple(failed(result, failure) if needs_repair(result) else result for result in unchanged))
    if not any(map(needs_repair, results)) and not (has_barrier and options.repair.inspect):
        return Repair(unchanged)
    from gpurepair.repairer.driver import repair_file  # a file with nothing to edit is spared the parser

    return repair_file(source, program, launches, results, options)


def explain_barriers(
    source: Source, program: Program, launches: Sequence[Sequence[Launch]], options: Options
) -> tuple[tuple[BarrierReason, ...], ...]:
    """For each kernel, why each of its barriers is needed. The answer has meaning for a verified kernel only."""
    from gpurepair.repairer.explanation import explain_kernel

    return tuple(
        explain_kernel(kernel, own, options) if isinstance(kernel, Kernel) and own else ()
        for kernel, own in zip(program.kernels, launches, strict=True)
    )
