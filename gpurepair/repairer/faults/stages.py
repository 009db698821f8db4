"""The order of a repair's edits: missing fences and waits if they cure all; or else atomics, barriers, and the rest.

An atomic moves no line, so the barriers' positions are still the input's. Memory is last, since the proof that shared
memory is written before it is read rests on the barriers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from gpurepair import diagnose
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Kernel, Program
from gpurepair.launches import load_with_launches
from gpurepair.options import Options, Source
from gpurepair.repairer.faults.atomics import atomic_updates
from gpurepair.repairer.faults.guards import tail_guards
from gpurepair.repairer.faults.mending import Mending, Version
from gpurepair.repairer.faults.shared import byte_counts, cleared
from gpurepair.repairer.faults.signals import missing_statements
from gpurepair.repairer.faults.widening import wider_indices
from gpurepair.repairer.files import Files
from gpurepair.repairer.result import Repair
from gpurepair.repairer.verdicts import left_alone
from gpurepair.results import MEMORY_DEFECTS, Change, KernelResult, Verdict

RepairBarriers = Callable[[Source, Program, Sequence[Sequence[Launch]], Sequence[KernelResult], Options], Repair]

_PROVED = (Verdict.VERIFIED, Verdict.REPAIRED, Verdict.CONDITIONAL)


def repair_in_stages(
    source: Source,
    program: Program,
    launches: Sequence[Sequence[Launch]],
    results: Sequence[KernelResult],
    options: Options,
    repair_barriers: RepairBarriers,
) -> Repair:
    files, given = Files(source, program), Version(source, program, launches, results)

    def from_version(start: Version) -> Repair:
        repair = repair_barriers(start.source, start.program, start.launches, start.results, options)
        version = _after(start, repair, options)
        if version is None:
            return _combined(given, start, repair, start)
        mending = Mending(files, (missing_statements, wider_indices, tail_guards, byte_counts, cleared), options)
        return _combined(given, start, repair, mending.of(version, must_prove=True))

    signalled = Mending(files, [missing_statements], options).of(given, must_prove=True)
    if signalled.changes and not any(each.defects for each in signalled.results if each.verdict not in _PROVED):
        return _combined(given, given, Repair(tuple(map(left_alone, results))), signalled)
    if options.repair.add_atomics:
        atomic = Mending(files, [atomic_updates], options).of(given, must_prove=False)
        repair = from_version(atomic)
        if all(repair.kernels[index].verdict in _PROVED for _, users in atomic.changes for index in users):
            return repair
    return from_version(given)


def _after(start: Version, repair: Repair, options: Options) -> Version | None:
    """The source with its barriers, if a defect is left in it."""
    faulty = [
        any(d.kind in MEMORY_DEFECTS for d in each.defects) or each.verdict is Verdict.DEFECTIVE
        for each in repair.kernels
    ]
    if not any(faulty):
        return None
    if repair.fixed is None:
        return start
    program, launches = load_with_launches(repair.fixed, options, options.deadline())
    if [each.name for each in program.kernels] != [each.name for each in start.program.kernels]:
        return None
    results = [
        diagnose.verify_kernel(kernel, own, options.check, options.deadline())
        if is_faulty and isinstance(kernel, Kernel)
        else replace(result, defects=())
        for kernel, own, result, is_faulty in zip(program.kernels, launches, repair.kernels, faulty, strict=True)
    ]
    return Version(repair.fixed, program, launches, results, start.changes)


def _combined(given: Version, start: Version, barriers: Repair, end: Version) -> Repair:
    late = {index for _, users in end.changes[len(start.changes) :] for index in users}
    kernels = []
    for index, (before, between) in enumerate(zip(given.results, barriers.kernels, strict=True)):
        now = end.results[index] if index in late else between
        if own := [change for change, users in end.changes if index in users]:
            listed = {(each.kind, each.array) for each in before.defects}
            now = replace(
                now,
                verdict=Verdict.REPAIRED if now.verdict is Verdict.VERIFIED else now.verdict,
                position=before.position,
                defects=(*before.defects, *(d for d in between.defects if (d.kind, d.array) not in listed)),
                changes=_in_order([*between.changes, *own]),
            )
        kernels.append(now)
    changes = _in_order([*barriers.changes, *(change for change, _ in end.changes)])
    if late or (start.changes and barriers.fixed is None):
        barriers = replace(barriers, fixed=end.source, program=end.program)
    return replace(barriers, kernels=tuple(kernels), changes=changes)


def _in_order(changes: list[Change]) -> tuple[Change, ...]:
    return tuple(sorted(changes, key=lambda change: change.position[:3]))
