"""Takes each CUDA string of a Python file through the stages, and moves what is found to the Python file's lines."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum
from typing import Any, TypeVar

from gpurepair.api.result import Result
from gpurepair.errors import GpurepairError, NoKernelError, UnsupportedError, UsageError
from gpurepair.frontend.embedded import Embedded, PythonFile
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Position, Program, Unmodelled
from gpurepair.ir.records import rebuilt
from gpurepair.options import Options, Source
from gpurepair.results import KernelResult, Verdict

_T = TypeVar("_T")
_Loaded = tuple[Program, tuple[tuple[Launch, ...], ...]]
_LEFT_OUT = "this string defines a kernel, but none is compiled: it may need a -D flag"
_AS_WRITTEN = "the Python string is compiled as it is written, with no flags"
_CANNOT_EDIT = "a repair exists, but the Python string cannot be edited to hold it, since it is built from parts"


def load_embedded(source: Source, options: Options, load: Callable[[Source, Options], _Loaded]) -> _Loaded:
    file = PythonFile(source)
    program = Program(())
    launches: tuple[tuple[Launch, ...], ...] = ()
    for piece, outcome in _each(file, source, options, load):
        loaded: _Loaded = (Program((outcome,)), ((Launch(),),)) if isinstance(outcome, Unmodelled) else outcome
        part, more = _moved(loaded, file, piece)
        dependencies = (*program.dependencies, *part.dependencies)
        program = Program((*program.kernels, *part.kernels), (*program.notes, *part.notes), dependencies)
        launches += more
    return program, launches


def check_embedded(source: Source, options: Options, check: Callable[[Source, Options], Result]) -> Result:
    file = PythonFile(source)
    whole = Result(source, options, ())
    fixed: dict[int, bytes] = {}
    headers: dict[str, bytes] = {}
    for piece, outcome in _each(file, source, options, check):
        if isinstance(outcome, Unmodelled):
            error = outcome.error
            unknown = KernelResult(outcome.name, Verdict.UNKNOWN, error.exit_code, outcome.position, reason=str(error))
            whole = replace(whole, kernels=(*whole.kernels, unknown))
            continue
        if piece and outcome.fixed:
            edited = fixed | {file.pieces.index(piece): outcome.fixed.content}
            agree = all(headers.get(path, content) == content for path, content in outcome.fixed.headers.items())
            if agree and file.with_edits(edited) is not None:
                fixed, headers = edited, headers | dict(outcome.fixed.headers)
            else:
                outcome = outcome.without_repair(_CANNOT_EDIT)
        kernels, notes, changes = _moved((outcome.kernels, outcome.notes, outcome.changes), file, piece)
        if piece and piece.loose:
            kernels = tuple(replace(kernel, assumptions=(*kernel.assumptions, _AS_WRITTEN)) for kernel in kernels)
        whole = replace(
            whole,
            kernels=(*whole.kernels, *kernels),
            notes=tuple(dict.fromkeys((*whole.notes, *notes))),
            dependencies=(*whole.dependencies, *(path for path in outcome.dependencies if path != outcome.source.path)),
            repairing=outcome.repairing,
            headers={**whole.headers, **outcome.headers},
            changes=(*whole.changes, *changes),
            fixed_il=whole.fixed_il or outcome.fixed_il,
            intervals={**whole.intervals, **_moved(dict(outcome.intervals), file, piece)},
        )
    content = file.with_edits(fixed) if fixed else None
    return replace(whole, fixed=Source(source.path, content, "python", headers)) if content else whole


def _each(
    file: PythonFile, source: Source, options: Options, stage: Callable[[Source, Options], _T]
) -> Iterator[tuple[Embedded | None, _T | Unmodelled]]:
    """A string that fails leaves the others checked; if it is alone, its failure is the file's."""
    wanted = re.match(r"(?:\w*::)*(\w*)", options.compile.kernel or "")
    pieces = [piece for piece in file.pieces if wanted is None or wanted[1].encode() in piece.source.content]
    unread = [] if options.compile.kernel else file.unread
    launch = replace(options.launch, for_many_files=options.launch.for_many_files or len(pieces) > 1)
    found = bool(unread)
    for piece in pieces:
        try:
            yield (
                piece,
                stage(piece.source, replace(options, compile=piece.compile_options(options.compile), launch=launch)),
            )
        except NoKernelError:
            if options.compile.kernel or not piece.defines_kernel:
                continue
            start = file.start_of(piece)
            yield piece, Unmodelled("<string>", start, UnsupportedError(f"{start}: {_LEFT_OUT}"))
        except GpurepairError as error:
            moved = type(error)(_moved(str(error), file, piece))
            if len(pieces) + len(unread) == 1:
                raise moved from None
            if isinstance(error, UsageError) and options.compile.kernel:
                continue
            yield piece, Unmodelled("<string>", file.start_of(piece), moved)
        found = True
    yield from ((None, each) for each in unread)
    if not found and options.compile.kernel:
        raise UsageError(f"{source.path}: no kernel is named '{options.compile.kernel}'")
    if not found:
        hint = " in a string; --execute runs it, and checks its Triton kernels" * (b"triton" in source.content)
        raise NoKernelError(f"{source.path}: the file holds no kernel{hint}")


def _moved(value: _T, file: PythonFile, piece: Embedded | None) -> _T:
    """A copy in which every place in the piece, also in a message, is the place in the Python file."""
    if piece is None:
        return value
    path = piece.source.path
    name = re.compile(rf"{re.escape(os.path.basename(path))}(?:([: ])(\d+)(?::(\d+))?)?")

    def in_message(match: re.Match[str]) -> str:
        position = file.position(piece, int(match[2] or 0), int(match[3] or 0))
        place = f"{match[1]}{position.line}" + (f":{position.column}" if match[3] else "") if match[2] else ""
        return os.path.basename(position.file) + place

    def move(item: Any) -> Any:
        if isinstance(item, Position):
            there = file.position(piece, item.line, item.column) if item.file.endswith(path) else item
            return Position(there.file, there.line, there.column, item.function, rebuilt(item.caller, move))
        if isinstance(item, GpurepairError):
            return type(item)(move(str(item)))
        if isinstance(item, str) and not isinstance(item, Enum):
            return name.sub(in_message, item) if ".string" in item else item
        return None

    return rebuilt(value, move)
