"""Checks and repairs the Triton kernels that a script, or a function of the caller's, launches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from gpurepair.api.bugs import describe_bug
from gpurepair.api.keywords import Keywords, options_from_keywords
from gpurepair.api.result import Result
from gpurepair.errors import ExitCode, GpurepairError, NoKernelError, UsageError
from gpurepair.ir.nodes import Position
from gpurepair.options import Options, Source
from gpurepair.results import KernelResult, Verdict
from gpurepair.triton.caught import Caught, Execution
from gpurepair.triton.checking import Checked, check_kernel
from gpurepair.triton.execution import execute, require_packages
from gpurepair.triton.proving import check_given_names
from gpurepair.triton.repairing import Run, repair


def check_script(source: Source, options: Options, repairing: bool) -> Result:
    if options.launch.block or options.launch.grid:
        raise UsageError("--execute takes each launch from the script, and so takes no --blockDim or --gridDim")
    first = _run(source, options)
    notes = (f"the script failed, so any later launch is not checked: {first.failure}",) if first.failure else ()
    result = _result(source, options, first.kernels, notes)
    if not repairing:
        return result
    kernels, changes, fixed, modules = repair(source, first, lambda edited: _run(edited, options))
    return replace(result, kernels=kernels, repairing=True, changes=changes, fixed=fixed, headers=modules)


def verify_launches(function: Callable[[], object], **keywords: Unpack[Keywords]) -> Result:
    """Call `function` in this process, with no GPU, and check each Triton kernel that it launches.

    It should make its tensors with `device="cuda"`; they hold no data. An exception that it raises is passed on.
    """
    options = options_from_keywords(**keywords)
    require_packages()
    from gpurepair.triton.host.catching import catching

    launches: list[Caught] = []
    with catching(launches.append, options.compile.kernel):
        function()
    if not launches:
        raise NoKernelError("the function launched no Triton kernel")
    return check_launches(launches, options)


def check_launches(launches: Sequence[Caught], options: Options) -> Result:
    """The result's source is the file of the first kernel."""
    options = replace(options, compile=replace(options.compile, execute=True))
    source = Source(launches[0].position.file, b"", "python")
    with suppress(OSError):  # A notebook's cell has no file.
        source = replace(source, content=Path(source.path).read_bytes())
    return _result(source, options, _check(Execution(list(launches)), options), ())


def _result(source: Source, options: Options, kernels: Sequence[Checked], notes: tuple[str, ...]) -> Result:
    results = tuple(each.result for each in kernels)
    files = [each.position.file for each in results]
    files += [place.file for each in results for defect in each.defects for place in defect.locations]
    return Result(source, options, results, notes, tuple(dict.fromkeys((source.path, *files))))


def _run(source: Source, options: Options) -> Run:
    execution = execute(source, options)
    if not execution.launches and execution.failure:
        raise UsageError(f"the script failed before it launched a kernel: {execution.failure}")
    if not (kernels := _check(execution, options)):
        named = f" named '{options.compile.kernel}'" if options.compile.kernel else ""
        raise NoKernelError(f"{source.path}: the script launches no Triton kernel{named}")
    return Run(kernels, execution.failure)


def _check(execution: Execution, options: Options) -> list[Checked]:
    if not execution.failure:  # Otherwise a name may be one of a launch that was never reached.
        check_given_names(execution.launches, options)
    by_kernel: dict[tuple[Position, str], list[Caught]] = defaultdict(list)
    for caught in execution.launches:
        launches = by_kernel[caught.position, caught.name]
        launches += [caught] if caught not in launches else []
    checked = [_check_one(launches, options) for launches in by_kernel.values()]
    for position, name in execution.defined.items():
        if (position, name) not in by_kernel and options.compile.kernel in (None, name):
            reason = f"{position}: the script does not launch '{name}'; call its wrapper with an example"
            checked.append(
                Checked(KernelResult(name, Verdict.UNKNOWN, ExitCode.NOT_ALL_VERIFIED, position, reason=reason))
            )
    return sorted(checked, key=lambda each: each.result.position[:2])


def _check_one(launches: list[Caught], options: Options) -> Checked:
    """A bug of ours that one kernel meets leaves the others checked."""
    try:
        return check_kernel(launches, options)
    except Exception as error:
        if options.debug or isinstance(error, GpurepairError):
            raise
        name, position, code = launches[0].name, launches[0].position, ExitCode.BOOGIE_INTERNAL_ERROR
        return Checked(KernelResult(name, Verdict.UNKNOWN, code, position, reason=describe_bug(error)))
