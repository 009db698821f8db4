"""The chain of stages, from a source to a result. Each stage is imported when it is reached."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from gpurepair.api.bugs import describe_bug
from gpurepair.api.interrupts import insistent_interrupts
from gpurepair.api.result import Result
from gpurepair.api.scheduling import SERIAL, Schedule, check_kernels
from gpurepair.deadline import Deadline
from gpurepair.errors import ExitCode, GpurepairError
from gpurepair.ir.intervals import Interval, interval_around
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Kernel, Program, Scope, Unmodelled
from gpurepair.options import Options, Source
from gpurepair.results import KernelResult, Occurrence, Verdict

Launches = tuple[tuple[Launch, ...], ...]
"""For each kernel of a program, the launches that it is checked for."""


def load_kernels(
    source: Source, options: Options, deadline: Deadline, imports: Sequence[str] = ()
) -> tuple[Program, Launches]:
    """`imports` are modules that the caller will need; they are loaded while the compiler runs."""
    if source.language == "python":
        from gpurepair.api.embedded import load_embedded

        return load_embedded(source, options, partial(load_kernels, deadline=deadline))
    from gpurepair.launches import load_with_launches

    return load_with_launches(source, options, deadline, imports)


def load_for_analysis(source: Source, options: Options) -> tuple[Program, Launches]:
    """An analysis describes one body of each kernel."""
    options = replace(options, compile=replace(options.compile, one_architecture=True))
    return load_kernels(source, options, Deadline(options.timeout))


@insistent_interrupts()
def verify_source(source: Source, options: Options, schedule: Schedule = SERIAL) -> Result:
    if source.language == "python" and options.compile.execute:
        from gpurepair.api.executed import check_script

        return check_script(source, options, repairing=False)
    if source.language == "python":
        from gpurepair.api.embedded import check_embedded

        return check_embedded(source, options, partial(verify_source, schedule=schedule))
    program, launches = load_kernels(source, options, options.deadline(), ["gpurepair.diagnose"])
    return _result(source, options, program, _check_all(source, program, launches, options, schedule))


@insistent_interrupts()
def repair_source(source: Source, options: Options, schedule: Schedule = SERIAL) -> Result:
    if source.language == "python" and options.compile.execute:
        from gpurepair.api.executed import check_script

        return check_script(source, options, repairing=True)
    if source.language == "python":
        from gpurepair.api.embedded import check_embedded

        return check_embedded(source, options, partial(repair_source, schedule=schedule))
    program, launches = load_kernels(source, options, options.deadline(), ["gpurepair.diagnose"])
    # Read before the long stages, so that an edit made meanwhile is noticed and not overwritten.
    headers = _read_headers(source, program.dependencies)
    kernels = _check_all(source, program, launches, options, replace(schedule, wants_every_defect=True))
    result = replace(_result(source, options, program, kernels), repairing=True, headers=headers)
    if not any(isinstance(kernel, Kernel) for kernel in program.kernels):
        return result
    from gpurepair import repairer

    options = replace(options, check=replace(options.check, exhaustive=False))
    try:
        repair = repairer.repair_source(source, program, launches, kernels, options)
    except Exception as error:
        if options.debug or isinstance(error, GpurepairError):
            raise
        return replace(result, kernels=tuple(_unrepaired(kernel, describe_bug(error)) for kernel in kernels))
    result = replace(result, kernels=tuple(map(_with_architectures, repair.kernels, program.kernels)), logs=repair.logs)
    if repair.fixed is None or repair.program is None:
        return result
    from gpurepair.ir.printer import print_program

    return replace(result, changes=repair.changes, fixed=repair.fixed, fixed_il=print_program(repair.program))


def _check_all(
    source: Source, program: Program, launches: Launches, options: Options, schedule: Schedule
) -> tuple[KernelResult, ...]:
    kernels = check_kernels(program.kernels, launches, options, _verify_one, schedule)
    if not options.explain_barriers:
        return kernels
    from gpurepair.repairer import explain_barriers

    return tuple(
        replace(kernel, barriers=barriers) if kernel.verdict == Verdict.VERIFIED else kernel
        for kernel, barriers in zip(kernels, explain_barriers(source, program, launches, options), strict=True)
    )


def _verify_one(kernel: Kernel | Unmodelled, launches: Sequence[Launch], options: Options) -> KernelResult:
    origins = (launch.block_from for launch in launches)
    return replace(_verdict(kernel, launches, options), launch=max(origins, key=("given", "read", "unknown").index))


def _verdict(kernel: Kernel | Unmodelled, launches: Sequence[Launch], options: Options) -> KernelResult:
    """Whatever goes wrong with one kernel is its result, so that the others are still checked."""
    if isinstance(kernel, Unmodelled):
        return _undecided(kernel, kernel.error.exit_code, str(kernel.error))
    from gpurepair.diagnose import verify_kernel

    try:
        return verify_kernel(kernel, launches, options.check, options.deadline())
    except GpurepairError as error:
        return _undecided(kernel, error.exit_code, str(error))
    except Exception as error:
        if options.debug:
            raise
        return _undecided(kernel, ExitCode.BOOGIE_INTERNAL_ERROR, describe_bug(error))


def _undecided(kernel: Kernel | Unmodelled, exit_code: ExitCode, reason: str) -> KernelResult:
    return KernelResult(kernel.name, Verdict.UNKNOWN, exit_code, kernel.position, reason=reason)


def _unrepaired(kernel: KernelResult, bug: str) -> KernelResult:
    """What was proved or found still stands when the repair breaks down."""
    if not kernel.exit_code:
        return replace(kernel, warnings=(*kernel.warnings, f"no repair was made: {bug}"))
    return replace(kernel, exit_code=ExitCode.BOOGIE_INTERNAL_ERROR, reason=bug) if kernel.defects else kernel


def _result(source: Source, options: Options, program: Program, kernels: tuple[KernelResult, ...]) -> Result:
    kernels = tuple(map(_with_architectures, kernels, program.kernels))
    intervals: dict[tuple[Occurrence, ...], Interval] = {}
    for kernel, result in zip(program.kernels, kernels, strict=True):
        for defect in result.defects:
            if isinstance(kernel, Kernel) and defect.kind == "race" and len(defect.occurrences) == 2:
                blocks = {occurrence.thread.block for occurrence in defect.occurrences if occurrence.thread}
                scopes = (Scope.GRID,) if len(blocks) > 1 else (Scope.BLOCK, Scope.GRID)
                first, second = defect.locations
                intervals[defect.occurrences] = interval_around(kernel, first, second, scopes, defect.space)
    return Result(source, options, kernels, program.notes, program.dependencies, intervals=intervals)


def _with_architectures(result: KernelResult, kernel: Kernel | Unmodelled) -> KernelResult:
    defects = tuple(replace(defect, architectures=kernel.architectures) for defect in result.defects)
    return replace(result, defects=defects, architectures=kernel.architectures)


def _read_headers(source: Source, paths: Sequence[str]) -> dict[str, bytes]:
    headers = dict(source.headers)
    for path in paths:
        if path not in headers and os.path.abspath(path) != os.path.abspath(source.path) and os.path.isfile(path):
            with open(path, "rb") as file:
                headers[path] = file.read()
    return headers
