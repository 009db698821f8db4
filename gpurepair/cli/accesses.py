"""`gpurepair accesses`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from gpurepair.cli import arguments, inputs, report_files
from gpurepair.options import Source

if TYPE_CHECKING:
    from gpurepair.api.accessing import Accesses

_DESCRIPTION = """\
List each kernel's arrays and accesses with their symbolic indices, or trace them in the simulator.

  gpurepair accesses transpose.cu
  gpurepair accesses transpose.cu --blockDim=32,8 --arg=n=64 --warp=1
  gpurepair accesses transpose.cu --blockDim=32,8 --arg=n=64 --html=transpose.html"""
_EVERYDAY = "--trace --block --warp --thread --blockDim --gridDim --arg --array --kernel -I -D --html --json"


def main(argv: list[str]) -> int:
    args = parse(argv)
    from gpurepair.api.keywords import source_from
    from gpurepair.report import accesses as report

    found = analyse(source_from(args.file, language=args.language), args)
    stream = sys.stderr if args.json else sys.stdout
    print(report.render(found, with_requests=args.trace or not (args.html or args.json)), file=stream)
    if args.html:
        from gpurepair.api.files import write_whole
        from gpurepair.report.accesses_page import render_page

        write_whole(Path(args.html), render_page(found).encode())
        print(f"\nWrote {args.html}.", file=stream)
    if args.json:
        arguments.print_json(report.document(found))
    return found.exit_code


def parse(argv: list[str]) -> argparse.Namespace:
    return _parser().parse_intermixed_args(argv)


def analyse(source: Source, args: argparse.Namespace) -> Accesses:
    from gpurepair.api.accessing import accesses_of_source, selection_of

    selection = selection_of(args.trace or bool(args.html), args.traced_block, args.warp, args.thread)
    return accesses_of_source(source, inputs.options_of(args), inputs.inputs_of(args), selection, args.max_records)


def _parser() -> arguments.Parser:
    parser = arguments.Parser("accesses", _DESCRIPTION, "FILE", _EVERYDAY)
    add = parser.add_argument_group("tracing").add_argument
    add("--trace", action="store_true", help="trace a block; the next three flags imply it")
    add("--block", dest="traced_block", type=inputs.index, metavar="X[,Y[,Z]]", help="which block (default 0)")
    add("--warp", type=int, metavar="N", help="only this warp of it")
    add("--thread", type=inputs.index, metavar="X[,Y[,Z]]", help="only this thread of it")
    add("--max-records", type=int, metavar="N", help="sample a trace of more accesses than this (default 100000)")
    add = arguments.add_report_arguments(parser).add_argument
    add("--html", type=report_files.HTML, metavar="FILE", help="write a page on which to explore the trace")
    inputs.add_run_arguments(parser)
    return parser
