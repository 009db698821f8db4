"""The launches that each kernel is checked for: those that the user gives, or those that the host code makes."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from importlib import import_module
from itertools import zip_longest

from gpurepair.deadline import Deadline
from gpurepair.frontend.host import arguments
from gpurepair.frontend.host.formulas import names_in
from gpurepair.ir.launch import Condition, Launch
from gpurepair.ir.nodes import Kernel, Program
from gpurepair.options import LaunchOptions, Options, Source

__all__ = ["find_launches"]


def find_launches(
    source: Source, program: Program, options: Options, deadline: Deadline
) -> tuple[tuple[Launch, ...], ...]:
    """At least one launch for each of `program.kernels`. Together they cover every launch that the file makes."""
    kernels = [kernel for kernel in program.kernels if isinstance(kernel, Kernel)]
    shared, defines = options.launch, options.compile.defines
    # A name that no kernel here has may be that of one that could not be modelled.
    required = _required(kernels, shared, defines, len(kernels) == len(program.kernels) and not shared.for_many_files)
    variants = [arguments.for_kernel(kernel, shared.by_kernel) or (LaunchOptions(),) for kernel in kernels]
    needs_host = not shared.block and any(not own.block for owns in variants for own in owns)
    made = _made_by_host(source, program, options, deadline) if needs_host else []
    found: list[tuple[Launch, ...]] = []
    for kernel, conditions, owns, by_host in zip_longest(kernels, required, variants, made):
        found.append(())
        for own in owns:
            given = replace(
                shared,
                block=own.block or shared.block,
                grid=own.grid or shared.grid,
                rank=own.rank or shared.rank,
                arguments={**shared.arguments, **own.arguments},
            )
            (more,) = _required([kernel], own, defines, must_apply=True)
            launches = by_host if by_host and not given.block else (Launch(),)
            found[-1] += _with_given(launches, kernel, [*conditions, *more], given)
    return tuple(found.pop(0) if isinstance(kernel, Kernel) else (Launch(),) for kernel in program.kernels)


def _made_by_host(source: Source, program: Program, options: Options, deadline: Deadline) -> list[tuple[Launch, ...]]:
    if source.language not in ("cuda", "hip"):
        return []
    if set(program.dependencies) <= {source.path} and not re.search(rb"<<<|<\s+<|<<\s+<|Launch", source.content):
        return []
    from gpurepair.frontend.clang import preprocess

    # Importing the reader takes longer than clang does, so the two overlap.
    expanded = preprocess(
        source, options.compile, deadline, host=True, meanwhile=lambda: import_module(f"{__name__}.reader")
    )
    from gpurepair.frontend.host.reader import read_launches

    return read_launches(source, expanded, program, options, deadline)


def _required(
    kernels: list[Kernel], given: LaunchOptions, defines: tuple[str, ...], must_apply: bool
) -> list[list[Condition]]:
    required: list[list[Condition]] = [[] for _ in kernels]
    if kernels and must_apply:
        arguments.check_names(given, kernels)
    for text in given.requires:
        from gpurepair.frontend.conditions import read_condition

        read = read_condition(text, kernels, defines, must_apply=must_apply)
        for conditions, condition in zip(required, read, strict=True):
            conditions += [condition] if condition else []
    return required


def _with_given(
    launches: tuple[Launch, ...], kernel: Kernel, required: list[Condition], given: LaunchOptions
) -> tuple[Launch, ...]:
    """What the user fixes replaces what the host code says of it. What the user requires is added."""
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


def _subjects(condition: Condition, values: Collection[str]) -> frozenset[str]:
    """An argument that a size is worked out from keeps that relation when it is given a value."""
    names = names_in(condition.expression)
    return names.difference(values) if any(name.startswith(("gridDim.", "blockDim.")) for name in names) else names
