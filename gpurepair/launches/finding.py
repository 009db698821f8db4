"""Puts what the user says of the launch together with what the host code says."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpurepair.deadline import Deadline
from gpurepair.errors import CompileError, GpurepairError, TimeLimitError
from gpurepair.frontend.clang import Compiled, compile_host
from gpurepair.ir.launch import Condition, Launch, Requirement, names_in
from gpurepair.ir.nodes import Address, Kernel, Program, Space, Unmodelled
from gpurepair.launches import given as arguments
from gpurepair.loading import load
from gpurepair.options import LaunchOptions, Options, Source

Launches = tuple[tuple[Launch, ...], ...]

_MAY_LAUNCH = re.compile(rb"<\s*<\s*<|Launch|KernelNode")


def load_with_launches(
    source: Source, options: Options, deadline: Deadline, imports: Sequence[str] = ()
) -> tuple[Program, Launches]:
    """Compiles the device's code and the host's at the same time. `imports` are loaded meanwhile."""
    if not (_has_host_code(source) and _MAY_LAUNCH.search(source.content)):
        program = load(source, options.compile, deadline, imports)
        return program, find_launches(source, program, options, deadline)
    loaded: list[Program] = []
    began, for_host = False, deadline.afresh()

    def load_device() -> None:
        nonlocal began
        began = True
        start = time.monotonic()
        # Heavy headers may have been precompiled for the host by now.
        loaded.append(load(source, options.compile, deadline.afresh(), ("gpurepair.launches.reading", *imports)))
        for_host.postpone(time.monotonic() - start)

    host: Compiled | GpurepairError
    try:
        host = compile_host(source, options.compile, for_host, load_device)
    except (CompileError, TimeLimitError) as error:
        if began and not loaded:
            raise
        host = error
    if not began:
        load_device()
    return loaded[0], find_launches(source, loaded[0], options, deadline, host)


def find_launches(
    source: Source,
    program: Program,
    options: Options,
    deadline: Deadline,
    host: Compiled | GpurepairError | None = None,
) -> Launches:
    """At least one launch for each of `program.kernels`. Together they cover every launch that the code makes."""
    kernels = [kernel for kernel in program.kernels if isinstance(kernel, Kernel)]
    shared, defines = options.launch, options.compile.defines
    # A name that no kernel here has may be that of one that could not be modelled.
    must_apply = len(kernels) == len(program.kernels) and not shared.for_many_files
    required = iter(_required(kernels, shared, defines, must_apply))
    made: Sequence[tuple[Launch, ...]] = [(Launch(),)] * len(program.kernels)
    if any(not shared.block or _may_alias(each) for each in program.kernels) and _may_launch(source, program, options):
        from gpurepair.launches.reading import read_launches

        made = read_launches(source, host, program, options, deadline)
    found: list[tuple[Launch, ...]] = []
    for kernel, by_host in zip(program.kernels, made, strict=True):
        if isinstance(kernel, Unmodelled):
            found.append((Launch(block_from="given"),) if shared.block else by_host)
            continue
        found.append(())
        conditions = next(required)
        for own in arguments.for_kernel(kernel, shared.by_kernel) or (LaunchOptions(),):
            given = replace(
                shared,
                block=own.block or shared.block,
                grid=own.grid or shared.grid,
                rank=own.rank or shared.rank,
                arguments={**shared.arguments, **own.arguments},
            )
            (more,) = _required([kernel], own, defines, must_apply=True)
            launches = [_aliasing_of(each, kernel) for each in by_host] if given.block else by_host
            found[-1] += _with_given(launches, kernel, [*conditions, *more], given)
    return tuple(found)


def _has_host_code(source: Source) -> bool:
    return source.language in ("cuda", "hip")


def _may_launch(source: Source, program: Program, options: Options) -> bool:
    texts = [source.content, *source.headers.values(), " ".join(options.compile.defines).encode()]
    for path in program.dependencies[1:]:
        with suppress(OSError):
            texts.append(Path(path).read_bytes())
    return _has_host_code(source) and (bool(options.launch.other_files) or any(map(_MAY_LAUNCH.search, texts)))


def _may_alias(kernel: Kernel | Unmodelled) -> bool:
    arrays = kernel.arrays if isinstance(kernel, Kernel) else ()
    return sum(array.space in (Space.GLOBAL, Space.CONSTANT) for array in arrays) > 1


def _aliasing_of(launch: Launch, kernel: Kernel) -> Launch:
    """Without its sizes and scalars, but for those that say how far apart two pointers are."""
    shared = {name for group in launch.overlaps for name in group}
    pointers = shared | {each.name for each in kernel.parameters if isinstance(each.value, Address)}
    distances = () if launch.lost else tuple(c for c in launch.conditions if len(names_in(c.expression) & shared) > 1)
    mentioned = frozenset[str]().union(*(names_in(condition.expression) for condition in distances))
    return Launch(
        conditions=distances,
        test_values=tuple(t for t in launch.test_values if distances and pointers.isdisjoint(names_in(t.expression))),
        host_variables={name: limits for name, limits in launch.host_variables.items() if name in mentioned},
        aliases=launch.aliases,
        overlaps=() if launch.lost else launch.overlaps,
        unwritten=launch.unwritten,
    )


def _required(
    kernels: list[Kernel], given: LaunchOptions, defines: tuple[str, ...], must_apply: bool
) -> list[list[Requirement]]:
    required: list[list[Requirement]] = [[] for _ in kernels]
    if kernels and must_apply:
        arguments.check_names(given, kernels)
    for text in (text for text in given.requires if not arguments.ABOUT_A_TYPE.fullmatch(text)):
        from gpurepair.launches.conditions import read_condition

        read = read_condition(text, kernels, defines, must_apply=must_apply)
        for conditions, condition in zip(required, read, strict=True):
            conditions += condition or ()
    return required


def _with_given(
    launches: Sequence[Launch], kernel: Kernel, requirements: list[Requirement], given: LaunchOptions
) -> tuple[Launch, ...]:
    """What the user fixes replaces what the host code says of it. What the user requires is added."""
    values = arguments.given_values(kernel, given)
    replaced = {*values, *(f"gridDim.{axis}" for axis in "xyz" if given.grid)}
    required = [each for each in requirements if isinstance(each, Condition)]
    spoken_of = frozenset[str]().union(*(names_in(condition.expression) for condition in required))
    merged: list[Launch] = []
    for launch in launches:
        kept = (condition for condition in launch.conditions if replaced.isdisjoint(_subjects(condition, values)))
        made = replace(
            launch,
            block=given.block or launch.block,
            grid=given.grid or launch.grid,
            block_from="given" if given.block else launch.block_from,
            conditions=(*kept, *values.values()),
            required=tuple(values.values()),
            test_values=_sparing(launch.test_values, replaced),
            array_bytes=arguments.array_sizes(kernel, given),
            global_offset=given.global_offset,
            rank=given.rank,
        )
        if replaced:  # the host would allocate otherwise for other sizes
            made = replace(made, buffers={}, shared_bytes=None, oversizes=())
        launch = replace(
            made.given(requirements),
            test_values=_sparing(made.test_values, spoken_of),
            as_made=made if requirements and launch.origin else None,
        )
        merged += [] if any(replace(other, origin=launch.origin) == launch for other in merged) else [launch]
    return tuple(merged)


def _sparing(tests: Sequence[Condition], names: Set[str]) -> tuple[Condition, ...]:
    return tuple(test for test in tests if names.isdisjoint(names_in(test.expression)))


def _subjects(condition: Condition, values: Collection[str]) -> frozenset[str]:
    """An argument that a size is worked out from keeps that relation when it is given a value."""
    names = names_in(condition.expression)
    return names.difference(values) if any(name.startswith(("gridDim.", "blockDim.")) for name in names) else names
