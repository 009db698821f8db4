"""`gpurepair resilience`."""

from __future__ import annotations

import argparse
import os
import sys
from typing import TYPE_CHECKING

from gpurepair.cli import arguments, inputs, report_files
from gpurepair.deadline import Deadline

if TYPE_CHECKING:
    from gpurepair.analyses.resilience import Resilience, Settings
    from gpurepair.simulator import Scenario

_DESCRIPTION = """\
Predict how likely a flipped bit is to corrupt the output silently (SDC), and which lines to protect.

  gpurepair resilience kernel.cu --blockDim=256 --gridDim=4 --arg=n=1000 --inject=3000"""
_EVERYDAY = "--inject --tolerance --budget --blockDim --gridDim --arg --array --kernel -I -D --html --json"
_EXIT_CODES = "exit codes: 0 analysed, 6 the fault-free run shows a defect or does not finish; others as for verify"


def main(argv: list[str]) -> int:
    args = _parser().parse_intermixed_args(argv)
    from gpurepair.analyses.resilience import Settings
    from gpurepair.api import files
    from gpurepair.api.bit_flips import as_shipped
    from gpurepair.api.inputs import prepare
    from gpurepair.api.keywords import source_from
    from gpurepair.report import resilience as report

    settings = Settings(args.inject, args.tolerance, args.budget / 100, args.jobs)
    source, options = source_from(args.file, language=args.language), inputs.options_of(args)
    report_files.clear_reports(args.html)
    scenarios = prepare(source, as_shipped(options), inputs.inputs_of(args))
    results = [_analyse(scenario, settings, Deadline(options.timeout)) for scenario in scenarios]
    stream = sys.stderr if args.json else sys.stdout
    print(report.render(results, source, options, args.instructions, arguments.use_color(args, stream)), file=stream)
    if args.html:
        from gpurepair.report import resilience_page

        files.write_whole(args.html, resilience_page.document(results, source).encode())
    if args.json:
        arguments.print_json(report.document(results, source))
    return max(result.exit_code for result in results)


def _analyse(scenario: Scenario, settings: Settings, deadline: Deadline) -> Resilience:
    from tqdm import tqdm

    from gpurepair.analyses.resilience import analyse

    hidden = not (settings.inject and sys.stderr.isatty())
    with tqdm(total=settings.inject, unit=" faults", leave=False, disable=hidden) as bar:
        return analyse(scenario, settings, deadline, bar.update)


def _percentage(text: str) -> float:
    try:
        return float(text.removesuffix("%"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage, such as 25") from None


def _parser() -> arguments.Parser:
    parser = arguments.Parser("resilience", _DESCRIPTION, "FILE", _EVERYDAY, _EXIT_CODES)
    add = parser.add_argument_group("the analysis").add_argument
    add("--inject", type=int, default=0, metavar="N", help="also flip N seeded bits in the simulator, one a run")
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
    add("--instructions", action="store_true", help="a row for each instruction, not each line")
    add(
        "--html",
        type=report_files.HTML,
        metavar="FILE",
        help="write a heat map over the source, and the protection curve",
    )
    inputs.add_run_arguments(parser)
    return parser
