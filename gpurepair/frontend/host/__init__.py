"""The launches that each kernel is checked for: those that the user gives, or those that the host code makes."""

from __future__ import annotations

from dataclasses import replace

from gpurepair.deadline import Deadline
from gpurepair.frontend.host import arguments
from gpurepair.ir.launch import ANY_SIZE, Condition, Launch
from gpurepair.ir.nodes import Kernel, Program
from gpurepair.options import Options, Source

__all__ = ["find_launches"]


def find_launches(
    source: Source, program: Program, options: Options, deadline: Deadline
) -> tuple[tuple[Launch, ...], ...]:
    """At least one launch for each of `program.kernels`. Together they cover every launch that the file makes."""
    kernels = [kernel for kernel in program.kernels if isinstance(kernel, Kernel)]
    required = _required(kernels, options, complete=len(kernels) == len(program.kernels))
    found = iter(
        (_with_given(Launch(), kernel, conditions, options),)
        for kernel, conditions in zip(kernels, required, strict=True)
    )
    return tuple(next(found) if isinstance(kernel, Kernel) else (Launch(),) for kernel in program.kernels)


def _required(kernels: list[Kernel], options: Options, complete: bool) -> list[list[Condition]]:
    """Unless `complete`, a name that no kernel here has may be that of one that could not be modelled."""
    required: list[list[Condition]] = [[] for _ in kernels]
    if kernels and complete:
        arguments.check_names(options.launch, kernels)
    for text in options.launch.requires:
        from gpurepair.frontend.conditions import read_condition

        read = read_condition(text, kernels, options.compile.defines, must_apply=complete)
        for conditions, condition in zip(required, read, strict=True):
            conditions += [condition] if condition else []
    return required


def _with_given(launch: Launch, kernel: Kernel, required: list[Condition], options: Options) -> Launch:
    given = options.launch
    return replace(
        launch,
        block=given.block or launch.block,
        grid=given.grid or ANY_SIZE,
        conditions=(*launch.conditions, *arguments.given_values(kernel, given).values(), *required),
        array_bytes=arguments.array_sizes(kernel, given),
        global_offset=given.global_offset,
        rank=given.rank,
    )
