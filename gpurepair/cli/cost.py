"""`gpurepair cost`."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from gpurepair.cli import arguments, inputs, report_files
from gpurepair.options import Source
from gpurepair.report.terminal import printable

if TYPE_CHECKING:
    from gpurepair.api.costs import Costs

_DESCRIPTION = """\
Find uncoalesced accesses, bank conflicts and divergent branches, with no GPU.

  gpurepair cost transpose.cu                         upper bounds, for all inputs
  gpurepair cost transpose.cu --eval --blockDim=32,8 --gridDim=2,2 --arg=n=64 --html=cost.html
  gpurepair cost transpose.cu --in-place              pad or swizzle shared arrays, with a proof"""
_EVERYDAY = "--eval --detail --diff --in-place --html --metric --blockDim --gridDim --arg --kernel -I -D --json"
_RACUDAS_FLAGS = ("-eval", "-metric", "-param-file", "-func", "-degree", "-m")
_EXIT_CODES = (
    "exit codes: 0 all is bounded or counted, 6 a loop has no bound or the run does not finish; else as verify"
)
_METRICS = ("global", "shared", "divwarps", "steps")


def main(argv: list[str]) -> int:
    args = parse(argv)
    from gpurepair.api import files
    from gpurepair.api.keywords import source_from
    from gpurepair.report import cost as report

    source = source_from(args.file, language=args.language)
    report_files.clear_reports(args.html)
    costs = analyse(source, args)
    stream = sys.stderr if args.json or args.diff else sys.stdout
    print(report.render(costs, args.detail), file=stream)
    if args.html:
        from gpurepair.report import cost_page

        files.write_text(args.html, cost_page.document(costs))
        print(printable(f"\nWrote {args.html}."), file=stream)
    if args.in_place and costs.patch and costs.patch.edited_files:
        files.replace_unchanged(costs.patch.edited_files)
        print(printable(f"\nEdited {', '.join(file.path for file in costs.patch.edited_files)}."), file=stream)
    if args.json:
        arguments.print_json(costs.to_json())
    elif args.diff and costs.patch:
        sys.stdout.buffer.write(costs.patch.diff.encode(errors="surrogateescape"))
    return costs.exit_code


def parse(argv: list[str]) -> argparse.Namespace:
    args = _parser().parse_intermixed_args(argv)
    if args.param_file or any(word.partition("=")[0] in _RACUDAS_FLAGS for word in argv):
        args.as_written = args.detail = True
    return args


def analyse(source: Source, args: argparse.Namespace) -> Costs:
    from gpurepair.analyses.cost import METRICS
    from gpurepair.api.costs import cost_of_source

    metrics = [metric for metric in METRICS if not args.metric or metric in args.metric]
    options, given, patch = inputs.options_of(args), inputs.inputs_of(args), args.diff or args.in_place
    return cost_of_source(source, options, given, args.eval, args.as_written, patch, args.param_file, metrics)


def _parser() -> arguments.Parser:
    parser = arguments.Parser("cost", _DESCRIPTION, "FILE", _EVERYDAY, _EXIT_CODES)
    add = parser.add_argument_group("what to work out").add_argument
    add("--eval", "-eval", action="store_true", help="count one launch exactly, in place of bounds")
    add("--as-written", action="store_true", help="count the source's accesses, and not those of optimised code")
    add(
        "--metric",
        "-metric",
        action="append",
        choices=_METRICS,
        metavar="NAME",
        help="only global, shared, divwarps or steps; repeatable",
    )
    add("--param-file", "-param-file", metavar="FILE", help="the launch, a warp and values, in RaCUDA's format")
    add("-func", dest="kernel", metavar="NAME", help="RaCUDA's name for --kernel")
    add("-degree", type=int, metavar="N", help="accepted for RaCUDA's scripts; a bound may have any degree")
    add("-m", action="store_true", help="accepted for RaCUDA's scripts; all kernels are analysed anyway")
    add = parser.add_argument_group("curing bank conflicts").add_mutually_exclusive_group().add_argument
    add("--diff", action="store_true", help="print proved paddings and swizzles as a patch")
    add("--in-place", action="store_true", help="apply them")
    add = arguments.add_report_arguments(parser).add_argument
    add("--detail", action="store_true", help="show every line, launch and instantiation")
    add("--html", type=report_files.HTML, metavar="FILE", help="write a page with the counts beside the source")
    inputs.add_run_arguments(parser)
    return parser
