"""Loading kernels for `cost` and `accesses`, which read Kerma's attributes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gpurepair.api.inputs import left_out
from gpurepair.api.pipeline import Launches, load_for_analysis
from gpurepair.errors import UnsupportedError, UsageError
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Kernel, Program, Unmodelled
from gpurepair.loading import is_annotated
from gpurepair.options import Options, Source
from gpurepair.results import Index


class Loaded(NamedTuple):
    program: Program
    launches: Launches

    @property
    def kernels(self) -> list[tuple[Kernel, tuple[Launch, ...]]]:
        pairs = zip(self.program.kernels, self.launches, strict=True)
        return [(kernel, launches) for kernel, launches in pairs if isinstance(kernel, Kernel)]

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.program.notes, *left_out(self.program, "left out"))


def load_annotated(source: Source, options: Options) -> Loaded:
    """At least one of the kernels can be analysed."""
    from gpurepair.compat.kerma import annotated, with_shapes

    program, launches = load_for_analysis(source, options)
    if not any(isinstance(kernel, Kernel) for kernel in program.kernels):
        raise next(kernel.error for kernel in program.kernels if isinstance(kernel, Unmodelled))
    program = replace(program, kernels=tuple(with_shapes(k) if isinstance(k, Kernel) else k for k in program.kernels))
    return Loaded(
        program,
        tuple(
            tuple(annotated(kernel, launch, options.launch) for launch in own) if isinstance(kernel, Kernel) else own
            for kernel, own in zip(program.kernels, launches, strict=True)
        ),
    )


def as_compiled(loaded: Loaded, source: Source, options: Options, plain_loops: bool = False) -> Loaded:
    """With each kernel as a release build has it. One that cannot be had so stays as written, and a note says why."""
    from gpurepair.frontend.optimiser import optimised_kernels

    program, written = loaded.program, [kernel for kernel, _ in loaded.kernels]
    # Annotations are lowered by rules of their own, which an optimiser would upset.
    if not program.llvm_ir or is_annotated(program.llvm_ir):
        return loaded
    try:
        symbols = {kernel.symbol for kernel in written}
        found = optimised_kernels(
            program.llvm_ir, symbols, source.language, options.compile, options.deadline(), plain_loops
        )
    except UnsupportedError as error:
        return loaded._replace(program=replace(program, notes=(*program.notes, f"counted as written: {error}")))
    kernels, notes = list(program.kernels), list(program.notes)
    for index, kernel in enumerate(kernels):
        if not isinstance(kernel, Kernel):
            continue
        if isinstance(own := found[kernel.symbol], Kernel):
            kernels[index] = _with_code(kernel, own)
        else:
            notes.append(f"'{kernel.name}' is counted as written, since once it is optimised: {own.error}")
    return loaded._replace(program=replace(program, kernels=tuple(kernels), notes=tuple(notes)))


def _with_code(written: Kernel, optimised: Kernel) -> Kernel:
    """The launches and the user's inputs name its parameters and arrays, also those that are no longer used."""
    kept = {array.name for array in optimised.arrays}
    arrays = (*optimised.arrays, *(array for array in written.arrays if array.name not in kept))
    parameters = {each.name: each for each in (*written.parameters, *optimised.parameters)}
    return replace(
        written, parameters=tuple(parameters.values()), arrays=arrays, blocks=optimised.blocks, names=optimised.names
    )


def index_of(given: int | Sequence[int] | None, what: str) -> Index | None:
    """A thread's or a block's, with x first."""
    if given is None:
        return None
    axes = list(given) if isinstance(given, Sequence) else [given]
    if not 0 < len(axes) <= 3 or not all(isinstance(axis, int) and axis >= 0 for axis in axes):
        raise UsageError(f"{given!r} is not the index of a {what}")
    x, y, z = (*axes, 0, 0)[:3]
    return x, y, z
