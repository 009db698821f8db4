"""The launches that each kernel is checked for: those that the user gives, or those that the host code makes."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from gpurepair.deadline import Deadline
from gpurepair.frontend.host import arguments
from gpurepair.frontend.host.formulas import names_in
from gpurepair.ir.launch import Condition, Launch
from gpurepair.ir.nodes import Kernel, Program
from gpurepair.options import Options, Source

__all__ = ["find_launches"]


def find_launches(
    source: Source, program: Program, options: Options, deadline: Deadline
) -> tuple[tuple[Launch, ...], ...]:
    """At least one launch for each of `program.kernels`. Together they cover every launch that the file makes."""
    kernels = [kernel for kernel in program.kernels if isinstance(kernel, Kernel)]
    required = _required(kernels, options, complete=len(kernels) == len(program.kernels))
    made = _made_by_host(source, program, options, deadline) or [(Launch(),)] * len(kernels)
    found = iter(
        _with_given(launches, kernel, conditions, options)
        for kernel, launches, conditions in zip(kernels, made, required, strict=True)
    )
    return tuple(next(found) if isinstance(kernel, Kernel) else (Launch(),) for kernel in program.kernels)


def _made_by_host(source: Source, program: Program, options: Options, deadline: Deadline) -> list[tuple[Launch, ...]]:
    if options.launch.block or source.language not in ("cuda", "hip"):
        return []
    if not program.dependencies and not re.search(rb"<<<|<\s+<|<<\s+<|Launch", source.content):
        return []
    from gpurepair.frontend.clang import preprocess
    from gpurepair.frontend.host.reader import read_launches

    return read_launches(source, preprocess(source, options.compile, deadline, host=True), program, options, deadline)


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


def _with_given(
    launches: tuple[Launch, ...], kernel: Kernel, required: list[Condition], options: Options
) -> tuple[Launch, ...]:
    """What the user fixes replaces what the host code says of it. What the user requires is added."""
    given = options.launch
    values = arguments.given_values(kernel, given)
    replaced = {*values, *(f"gridDim.{axis}" for axis in "xyz" if given.grid)}
    spoken_of = replaced.union(*(names_in(condition.expression) for condition in required))
    merged: list[Launch] = []
    for launch in launches:
        kept = (condition for condition in launch.conditions if replaced.isdisjoint(_subjects(condition, values)))
        launch = replace(
            launch,
            block=given.block or launch.block,
            grid=given.grid or launch.grid,
            conditions=(*kept, *values.values(), *required),
            required=(*values.values(), *required),
            test_values=tuple(test for test in launch.test_values if spoken_of.isdisjoint(names_in(test.expression))),
            array_bytes=arguments.array_sizes(kernel, given),
            global_offset=given.global_offset,
            rank=given.rank,
        )
        merged += [] if any(replace(other, origin=launch.origin) == launch for other in merged) else [launch]
    return tuple(merged)


def _subjects(condition: Condition, values: Collection[str]) -> set[str]:
    """An argument that a size is worked out from keeps that relation when it is given a value."""
    names = names_in(condition.expression)
    return names.difference(values) if any(name.startswith(("gridDim.", "blockDim.")) for name in names) else names
