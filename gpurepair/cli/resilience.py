"""`gpurepair resilience`."""

from __future__ import annotations

import argparse
import os
import sys
from typing import TYPE_CHECKING

from gpurepair.cli import arguments, inputs, report_files
from gpurepair.options import Source
from gpurepair.report.terminal import printable

if TYPE_CHECKING:
    from gpurepair.api.bit_flips import ResilienceResult

_DESCRIPTION = """\
Predict how likely a flipped bit is to corrupt the output silently (SDC), and which lines to protect.

  gpurepair resilience kernel.cu                      the host code's launch, scaled down
  gpurepair resilience kernel.cu --blockDim=256 --gridDim=4 --arg=n=1000 --output=y --inject=3000"""
_EVERYDAY = (
    "--inject --output --tolerance --budget --detail --blockDim --gridDim --arg --array --kernel -I --html --json"
)
_EXIT_CODES = "exit codes: 0 analysed, 6 the fault-free run shows a defect or does not finish; others as for verify"


def main(argv: list[str]) -> int:
    args = parse(argv)
    from gpurepair.api import files
    from gpurepair.api.keywords import source_from
    from gpurepair.report import resilience as report

    source, options = source_from(args.file, language=args.language), inputs.options_of(args)
    report_files.clear_reports(args.html)
    results = analyse(source, args)
    stream = sys.stderr if args.json else sys.stdout
    color = arguments.use_color(args, stream)
    print(report.render(results, source, options, args.instructions, color, args.detail), file=stream)
    if args.html:
        from gpurepair.report import resilience_page

        files.write_text(args.html, resilience_page.document(results, source))
        print(printable(f"\nWrote {args.html}."), file=stream)
    if args.json:
        arguments.print_json(report.document(results, source))
    return max(result.exit_code for result in results)


def parse(argv: list[str]) -> argparse.Namespace:
    return _parser().parse_intermixed_args(argv)


def analyse(source: Source, args: argparse.Namespace) -> list[ResilienceResult]:
    from tqdm import tqdm

    from gpurepair.analyses.resilience import Settings
    from gpurepair.api.bit_flips import Campaign

    settings = Settings(args.inject, args.tolerance, args.budget / 100, args.jobs, tuple(args.output))
    with tqdm(desc="compiling", total=1, bar_format="{l_bar}{bar}| {elapsed}", leave=False, disable=None) as bar:
        campaign = Campaign(source, inputs.options_of(args), inputs.inputs_of(args), settings)
        # A prediction takes about as long as a hundred faults.
        share, results = settings.inject + 100, []
        bar.reset(share * len(campaign.names))
        for result in campaign.results(lambda name: bar.set_description(printable(name)[:40]), bar.update):
            results.append(result)
            bar.update(share * len(results) - bar.n)
    return results


def _percentage(text: str) -> float:
    try:
        return float(text.removesuffix("%"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage, such as 25") from None


def _parser() -> arguments.Parser:
    parser = arguments.Parser("resilience", _DESCRIPTION, "FILE", _EVERYDAY, _EXIT_CODES)
    add = parser.add_argument_group("the analysis").add_argument
    add("--inject", type=int, default=0, metavar="N", help="also flip N seeded bits in the simulator, one a run")
    add("--output", action="append", default=[], metavar="NAME", help="only this array's corruption counts; repeatable")
    add(
        "--tolerance",
        type=float,
        default=0.0,
        metavar="FRACTION",
        help="the relative error in a floating-point output that is benign (default 0)",
    )
    add(
        "--budget",
        type=_percentage,
        default=25,
        metavar="PERCENT",
        help="how many of the executed instructions may be duplicated (default 25)",
    )
    add("--jobs", "-j", type=int, default=min(os.cpu_count() or 1, 8), metavar="N", help="batches of faults at a time")
    add = arguments.add_report_arguments(parser).add_argument
    add("--detail", action="store_true", help="show the lines of every kernel")
    add("--instructions", action="store_true", help="a row for each instruction, not each line")
    add(
        "--html",
        type=report_files.HTML,
        metavar="FILE",
        help="write a heat map over the source, and the protection curve",
    )
    inputs.add_run_arguments(parser)
    return parser
