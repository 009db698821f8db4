"""Takes a source to the IL, through the stages that its language needs."""

from __future__ import annotations

import importlib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gpurepair.deadline import Deadline
from gpurepair.errors import CompileError, GpurepairError, NoKernelError, UsageError
from gpurepair.frontend import variants
from gpurepair.frontend.clang import Compiled, compile_architectures
from gpurepair.frontend.sources import MAX_SOURCE_BYTES
from gpurepair.ir.nodes import Kernel, Program, Unmodelled
from gpurepair.options import CompileOptions, Source

if TYPE_CHECKING:
    from gpurepair.frontend.llvm.kernel import Lowered

_SIGNS_OF_ANNOTATIONS = ("__gpurepair_marker_", "__gpurepair_op_other", "__uninterpreted_function_")


def load(source: Source, options: CompileOptions, deadline: Deadline, imports: Sequence[str] = ()) -> Program:
    """Every kernel of the source, or those that `options.kernel` names.

    `imports` are modules that the caller will need, which are imported while clang runs.
    """
    if not source.content.strip():
        raise NoKernelError(f"{source.path}: the file is empty")
    if len(source.content) > MAX_SOURCE_BYTES:
        raise UsageError(f"{source.path}: the file is over the limit of {MAX_SOURCE_BYTES >> 20} MiB")
    program, symbol = _translate(source, options, deadline, imports)
    if not program.kernels:
        raise NoKernelError(f"{source.path}: the file holds no kernel")
    if options.named_kernels:
        named = {
            id(each) for name in options.named_kernels for each in _select(program, name, None, source.path).kernels
        }
        program = replace(program, kernels=tuple(kernel for kernel in program.kernels if id(kernel) in named))
    if options.kernel:
        program = _select(program, options.kernel, symbol, source.path)
    errors = [kernel.error for kernel in program.kernels if isinstance(kernel, Unmodelled)]
    if len(errors) == len(program.kernels):
        for error in errors:
            if isinstance(error, CompileError):
                raise error
    return program


def _translate(
    source: Source, options: CompileOptions, deadline: Deadline, imports: Sequence[str]
) -> tuple[Program, str | None]:
    """The program, and the symbol of the instantiation that was asked for."""
    if source.language == "il":
        from gpurepair.ir.parser import parse_program

        return parse_program(source.content.decode("utf-8-sig", errors="replace"), source.path), None
    if source.language == "llvm":
        kernels = _lower(source.content.decode("utf-8-sig", errors="replace"), source, options, deadline)
        return Program(kernels, dependencies=(source.path,)), None
    # Importing LLVM takes longer than a small file takes to compile, so the two overlap.
    modules = ("gpurepair.frontend.llvm", *imports)
    symbol: str | None = None
    builds: list[Compiled] = []
    known: Lowered = {}
    made: list[tuple[variants.Group, variants.Kernels | GpurepairError]] = []
    for each in compile_architectures(source, options, deadline, lambda: list(map(importlib.import_module, modules))):
        if isinstance(each, Compiled):
            builds.append(each if options.one_architecture else replace(each, ir=""))
            symbol = symbol or each.chosen
            lowered = _lower(each.ir, source, options, deadline, known if each.mentions_architecture else None)
            made.append((each.architectures, each.account_for(lowered)))
        else:
            made.append(each)
    kernels, notes = variants.merge(made, chosen=bool(options.architectures))
    if not kernels and (error := builds[0].own_error):
        raise error
    if (options.architectures or options.one_architecture) and builds[0].mentions_architecture:
        kernels = tuple(map(variants.with_trap_warning, kernels))
        only = ", ".join(map(str, builds[0].architectures or options.architectures))
        notes = notes or (f"the source tells architectures apart, and only {only} is read; --arch chooses others",)
    notes = tuple(dict.fromkeys((*(note for build in builds for note in build.notes), *notes)))
    dependencies = tuple(dict.fromkeys(path for build in builds for path in build.dependencies))
    return Program(kernels, notes, dependencies, builds[0].ir), symbol


def is_annotated(ir: str) -> bool:
    return any(sign in ir for sign in _SIGNS_OF_ANNOTATIONS)


def _lower(
    ir: str, source: Source, options: CompileOptions, deadline: Deadline, known: Lowered | None = None
) -> tuple[Kernel | Unmodelled, ...]:
    from gpurepair.frontend.llvm import lower_module

    if options.inline and not options.axiom_files and not is_annotated(ir):
        return lower_module(ir, source.language, options, deadline, path=source.path, known=known)
    from gpurepair.compat.annotations import lower_with_annotations

    return lower_with_annotations(ir, source.language, options, deadline, source.path)


def _select(program: Program, wanted: str, symbol: str | None, path: str) -> Program:
    def squeezed(name: str) -> str:
        return re.sub(r"\s+|^(\w*::)+", "", name)

    chosen = tuple(
        kernel
        for kernel in program.kernels
        if squeezed(wanted) in (squeezed(kernel.name), kernel.name.partition("<")[0])
        or (isinstance(kernel, Kernel) and kernel.symbol in (wanted, symbol))
    )
    if not chosen:
        if "<" in wanted and any(
            kernel.name.partition("<")[0] == squeezed(wanted).partition("<")[0] for kernel in program.kernels
        ):
            raise UsageError(
                f"{path}: '{wanted}' does not name an instantiation: the arguments do not suit the template"
            )
        names = ", ".join(kernel.name for kernel in program.kernels)
        raise UsageError(f"{path}: no kernel is named '{wanted}'; the file has {names}")
    return replace(program, kernels=chosen)
