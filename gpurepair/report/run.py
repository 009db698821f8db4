"""What `gpurepair run` prints."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from gpurepair.errors import UsageError
from gpurepair.options import Options, Source
from gpurepair.report import wording
from gpurepair.report.json import SCHEMA, Record, defect_record, position_record
from gpurepair.report.sources import Sources
from gpurepair.report.terminal import paint, printable
from gpurepair.report.text import TextReport
from gpurepair.run_result import KernelRun

_SHOWN = 8


def render(
    results: Sequence[KernelRun], source: Source, options: Options, in_full: Sequence[str], color: bool = False
) -> str:
    """Arrays that were written are shown in part, and those of `in_full` whole."""
    report, sources = TextReport(source, options, color), Sources(source)
    paragraphs = []
    for result in results:
        paragraphs.append([report.labelled(source.path, "note", note) for note in result.notes])
        # The witness is the launch that the user has just given.
        paragraphs += [list(report.defect(replace(defect, witness=None), result.name)) for defect in result.defects]
        paragraphs.append(
            [report.labelled(sources.locate(stop.position), "error", stop.message) for stop in result.interruptions]
            + [
                report.labelled(sources.locate(guess.position), "warning", f"made up a value for {guess.message}")
                for guess in result.guesses
            ]
        )
        paragraphs.append([outcome(result, source, color), *_arrays(result, in_full)])
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def document(
    results: Sequence[KernelRun], source: Source, in_full: Sequence[str], files: Iterable[os.PathLike[str]] = ()
) -> Record:
    return {
        "schema": SCHEMA,
        "exit_code": int(max(result.exit_code for result in results)),
        "file": source.path,
        "files": [os.fspath(file) for file in files],
        "kernels": [_kernel_record(result, in_full) for result in results],
    }


def outcome(result: KernelRun, source: Source, color: bool) -> str:
    if result.defects:
        outcome = paint(wording.plural(len(result.defects), "defect"), "error", color)
    elif result.interruptions:
        outcome = paint("did not run cleanly to its end", "error", color)
    else:
        outcome = paint("no defect in this run", "good", color)
    launch = wording.describe_launch(result.launch, source.language == "opencl")
    return f"{paint(f'{result.name}:', 'strong', color)} {outcome}, with {printable(launch)}"


def _arrays(result: KernelRun, in_full: Sequence[str]) -> Iterator[str]:
    written = result.arrays.written
    for name in result.arrays:
        if name not in written and name not in in_full:
            continue
        try:
            values = result[name]
        except UsageError as error:
            yield printable(f"  {error}")
            continue
        start = printable(f"  {name}: {values.dtype}[{', '.join(map(str, values.shape))}] = ")
        if name in in_full:
            yield start + np.array2string(values, 120, threshold=sys.maxsize, prefix=start)
        else:
            yield start + np.array2string(values.ravel(), sys.maxsize, 6, threshold=_SHOWN, edgeitems=_SHOWN // 2)


def _kernel_record(result: KernelRun, in_full: Sequence[str]) -> Record:
    written = result.arrays.written
    return {
        "name": result.name,
        "exit_code": int(result.exit_code),
        "block_dim": list(result.launch.block),
        "grid_dim": list(result.launch.grid),
        "arguments": {name: _plain(value) for name, value in result.launch.arguments.items()},
        "notes": list(result.notes),
        "defects": [defect_record(defect) for defect in result.defects],
        "interruptions": [{**position_record(stop.position), "message": stop.message} for stop in result.interruptions],
        "guesses": [{**position_record(guess.position), "message": guess.message} for guess in result.guesses],
        "arrays": {
            name: {
                "bytes": result.arrays.length(name),
                "written": name in written,
                **({"values": list(map(_plain, result[name].ravel().tolist()))} if name in in_full else {}),
            }
            for name in result.arrays
        },
    }


def _plain(value: object) -> object:
    """JSON has no NaN, infinity or complex number."""
    return value if isinstance(value, int | float) and math.isfinite(value) else str(value)
