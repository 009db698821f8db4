"""Compiling a file as it is."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from gpurepair.deadline import Deadline
from gpurepair.frontend.clang.diagnostics import compile_error
from gpurepair.frontend.clang.prelude import Prelude
from gpurepair.frontend.clang.workspace import open_workspace
from gpurepair.ir.nodes import Unmodelled
from gpurepair.options import CompileOptions, Source


@dataclass(frozen=True)
class Compiled:
    ir: str
    dependencies: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unmodelled: tuple[Unmodelled, ...] = ()


def _preludes(source: Source) -> list[Prelude | None]:
    if source.language == "opencl":
        return [None]
    heavy = re.search(rb"#\s*include\s*<\w+>", source.content)
    return [
        Prelude("cuda/gpurepair_library.h" if heavy else "cuda/gpurepair_prelude.h"),
        Prelude("cuda/gpurepair_legacy.h", ("-D__GPUREPAIR_LEGACY__",)),
    ]


def compile_source(
    source: Source, options: CompileOptions, deadline: Deadline, meanwhile: Callable[[], object] | None = None
) -> Compiled:
    with open_workspace(source, options, deadline) as workspace:
        workspace.meanwhile = meanwhile
        failures = []
        for prelude in _preludes(source):
            outcome = workspace.compile(prelude)
            if outcome.succeeded:
                return Compiled(outcome.output.decode(errors="replace"), (source.path, *workspace.headers_read()[0]))
            failures.append(outcome.messages)
        raise compile_error(min(failures, key=lambda text: text.count("error:")), source.path, workspace.missing)


def preprocess(source: Source, options: CompileOptions, deadline: Deadline, *, host: bool = False) -> str:
    """The text with its macros expanded, line markers, and nothing of system headers.

    With `host`, it is as the host's compiler sees it, with no `__CUDA_ARCH__`.
    """
    with open_workspace(source, options, deadline) as workspace:
        outcome = workspace.preprocess(_preludes(source)[0], host=host)
        if not outcome.output:
            raise compile_error(outcome.messages, source.path, workspace.missing)
        return outcome.output.decode(errors="replace")
