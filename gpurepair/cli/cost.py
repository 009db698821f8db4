"""`gpurepair cost`."""

from __future__ import annotations

import sys

from gpurepair.cli import arguments, inputs

_DESCRIPTION = """\
Find uncoalesced accesses, bank conflicts and divergent branches, with no GPU.

  gpurepair cost transpose.cu --blockDim=32,8
  gpurepair cost transpose.cu --eval --blockDim=32,8 --gridDim=3,2 --arg=width=96 --arg=height=64"""
_EXIT_CODES = (
    "exit codes: 0 all is bounded or counted, 6 a loop has no bound or the run does not finish; else as verify"
)
_METRICS = ("global", "shared", "divwarps", "steps")


def main(argv: list[str]) -> int:
    args = _parser().parse_intermixed_args(argv)
    from gpurepair.analyses.cost import METRICS
    from gpurepair.api.costs import cost_of_source
    from gpurepair.api.keywords import source_from
    from gpurepair.report import cost as report

    source, options = source_from(args.file, language=args.language), inputs.options_of(args)
    metrics = [metric for metric in METRICS if not args.metric or metric in args.metric]
    costs = cost_of_source(source, options, inputs.inputs_of(args), args.eval, args.param_file, metrics)
    print(report.render(costs), file=sys.stderr if args.json else sys.stdout)
    if args.json:
        arguments.print_json(report.document(costs))
    return costs.exit_code


def _parser() -> arguments.Parser:
    parser = arguments.Parser("cost", _DESCRIPTION, "FILE", f"--eval --metric {arguments.EVERYDAY} --json", _EXIT_CODES)
    add = parser.add_argument_group("what to work out").add_argument
    add("--eval", "-eval", action="store_true", help="count one launch exactly, in place of bounds")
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
    arguments.add_report_arguments(parser)
    inputs.add_run_arguments(parser)
    return parser
