"""`gpurepair run`."""

from __future__ import annotations

import argparse
import io
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gpurepair.cli import arguments, inputs
from gpurepair.errors import UsageError
from gpurepair.options import Source

if TYPE_CHECKING:
    from gpurepair.api.running import RunResult

_DESCRIPTION = """\
Run kernels in the simulator, with no GPU, and check the run for races, divergence and memory faults.

  gpurepair run saxpy.cu --blockDim=256 --gridDim=4 --arg=n=1000 --array=x=x.npy --output-dir=out"""
_EVERYDAY = "--blockDim --gridDim --arg --array --size --seed --kernel -I -D --print --output-dir --json"
_EXIT_CODES = "exit codes: 0 the run is clean, 6 it shows a defect or does not finish; others as for verify"


def main(argv: list[str]) -> int:
    args = parse(argv)
    from gpurepair.api.keywords import source_from
    from gpurepair.report import run as report

    source, options = source_from(args.file, language=args.language), inputs.options_of(args)
    results = analyse(source, args)
    stream = sys.stderr if args.json else sys.stdout
    print(report.render(results, source, options, args.print, arguments.use_color(args, stream)), file=stream)
    files = _save(results, Path(args.output_dir), args.array) if args.output_dir else []
    if files:
        print(f"\nWrote {', '.join(map(str, files))}.", file=stream)
    if args.json:
        arguments.print_json(report.document(results, source, args.print, files))
    return max(result.exit_code for result in results)


def parse(argv: list[str]) -> argparse.Namespace:
    return _parser().parse_intermixed_args(argv)


def analyse(source: Source, args: argparse.Namespace) -> list[RunResult]:
    from gpurepair.api.inputs import prepare
    from gpurepair.api.running import run_scenario

    options = inputs.options_of(args)
    results = [run_scenario(each, source, options) for each in prepare(source, options, inputs.inputs_of(args))]
    for name in args.print:
        if not any(name in result.arrays for result in results):
            raise UsageError(f"--print={name}: there is no such array in global or constant memory")
    return results


def _save(results: Sequence[RunResult], folder: Path, given: Sequence[tuple[str, str]]) -> list[Path]:
    import numpy as np

    from gpurepair.api.outputs import Outputs

    files: dict[str, bytes] = {}
    for result in results:
        for name in result.arrays.written:
            stem = re.sub(r"[^\w.-]+", "_", f"{result.name}.{name}" if len(results) > 1 else name)
            np.save(buffer := io.BytesIO(), result[name])
            files[f"{stem}.npy"] = buffer.getvalue()
    for path in {(folder / name).resolve() for name in files} & {Path(contents).resolve() for _, contents in given}:
        raise UsageError(f"{path} is an input, and is not overwritten; choose another --output-dir")
    return list(Outputs(folder, "arrays").write(files)) if files else []


def _parser() -> arguments.Parser:
    parser = arguments.Parser("run", _DESCRIPTION, "FILE", _EVERYDAY, _EXIT_CODES)
    add = arguments.add_report_arguments(parser).add_argument
    add("--print", action="append", default=[], metavar="NAME", help="show all of an array afterwards; repeatable")
    add("--output-dir", metavar="DIR", help="save each array that the kernel writes as DIR/NAME.npy")
    inputs.add_run_arguments(parser)
    return parser
