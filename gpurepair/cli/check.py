"""`gpurepair verify` and `gpurepair repair`."""

from __future__ import annotations

import argparse
import contextlib
import sys
import time
from dataclasses import replace
from pathlib import Path

from gpurepair import __version__
from gpurepair.cli import arguments, batch, report_files
from gpurepair.cli.commands import COMMANDS
from gpurepair.compat import flags as legacy_flags
from gpurepair.errors import GpurepairError, UsageError
from gpurepair.file_result import FileResult, Problem, overall_exit_code
from gpurepair.ir.nodes import Position
from gpurepair.options import Options, Source
from gpurepair.report.terminal import printable

_DESCRIPTIONS = {
    "verify": """\
Prove kernels free of data races, barrier divergence and memory faults, or show a defect. Edits nothing.

  gpurepair verify kernel.cu                          for the launches in its host code
  gpurepair verify kernel.cu --blockDim=256 --requires='n > 0'
  gpurepair verify build/compile_commands.json        a whole project, with its own flags""",
    "repair": """\
Verify kernels, repair those that need it, and prove the edited source.

  gpurepair repair kernel.cu                          writes kernel.fixed.cu and kernel.patch
  gpurepair repair kernel.cu --blockDim=256 --in-place""",
    None: """\
Prove GPU kernels free of data races, barrier divergence and memory faults; repair those that are not.

  gpurepair kernel.cu                                 for the launches in its host code
  gpurepair kernel.cu --blockDim=256 --gridDim=64

commands (each takes --help):
"""
    + "\n".join(f"  {name:12}{meaning}" for name, (_, meaning) in COMMANDS.items()),
}
_EVERYDAY = {
    "verify": f"{arguments.EVERYDAY} --arch --no-memory-checks --write-conditions --baseline"
    " --jobs --timeout --json --sarif --html",
    "repair": f"{arguments.EVERYDAY} --arch --diff --in-place --output-dir --jobs --timeout --json --sarif --html",
    None: f"{arguments.EVERYDAY} --diff --in-place --json --html --version",
}
_EXIT_CODES = """\
exit codes: 0 verified or repaired, 1 bad arguments, 2 does not compile, 4 cannot be modelled,
5 misplaced annotation, 6 a defect (verify), conditional or undecided, 7 timeout, 8 interrupted,
11 our bug, 201 an assertion, memory or launch defect stays (repair), 202 no barrier edit helps (repair)"""


def main(argv: list[str], command: str | None) -> int:
    args = parse(argv, command)
    command = command or _take_command(args.files)
    repairing = command != "verify"
    if not args.files:
        raise UsageError("no kernel file given; see gpurepair --help")
    if not repairing and (args.diff or args.in_place):
        raise UsageError(f"verify makes no repair; say `gpurepair repair {'--diff' if args.diff else '--in-place'}`")
    if args.execute and (others := [each for each in args.files if not each.endswith(".py") or Path(each).is_dir()]):
        raise UsageError(f"{others[0]}: --execute runs only the .py files that it is given by name")
    started = time.monotonic()
    report_files.clear_reports(args.sarif, args.html)
    try:
        code = _check(args, repairing)
    except GpurepairError as error:
        if args.sarif or args.html:
            _report_failure(error, args)
        raise
    _say_time(time.monotonic() - started, code, args)
    return code


def parse(argv: list[str], command: str | None) -> argparse.Namespace:
    return _parser(command).parse_intermixed_args(argv, argparse.Namespace(command=command))


def analyse(source: Source, args: argparse.Namespace) -> FileResult:
    """For a notebook's cell."""
    from gpurepair.api.pipeline import repair_source, verify_source

    return (verify_source if args.command == "verify" else repair_source)(source, options_of(args))


def options_of(args: argparse.Namespace, base: Options | None = None) -> Options:
    options = legacy_flags.apply_legacy_arguments(args, arguments.options_from(args, base))
    return replace(options, debug=bool(args.debug))


def _check(args: argparse.Namespace, repairing: bool) -> int:
    if batch.wanted(args):
        from gpurepair.cli import project

        return project.run(args, repairing, options_of)
    if args.files[0].lower().endswith(".json"):
        return _check_launch_file(args)
    return _check_file(args, options_of(args), repairing)


def _report_failure(error: GpurepairError, args: argparse.Namespace) -> None:
    with contextlib.suppress(GpurepairError):  # The error at hand may be that the reports cannot be written.
        report_files.write_reports(args, [], [Problem("error", Position(args.files[0], 0), str(error))])


def _take_command(files: list[str]) -> str | None:
    """`verify` or `repair` where it follows a flag, and so was read as the first file."""
    if len(files) < 2 or Path(files[0]).exists():
        return None
    if files[0] in ("verify", "repair"):
        return files.pop(0)
    from difflib import get_close_matches

    for command in get_close_matches(files[0], COMMANDS, 1):
        raise UsageError(f"{files[0]}: no such file or command; did you mean `gpurepair {command} ...`?")
    return None


def _check_file(args: argparse.Namespace, options: Options, repairing: bool) -> int:
    from gpurepair.api.files import Written
    from gpurepair.api.keywords import source_from
    from gpurepair.api.scheduling import Schedule
    from gpurepair.batch.checking import check_source
    from gpurepair.cli.delivery import Delivery
    from gpurepair.cli.progress import kernel_progress

    source, delivery = source_from(args.files[0], language=args.language), Delivery(args, repairing)
    delivery.clear(source.path)
    with kernel_progress(sys.stderr.isatty() and not args.silent) as on_result:
        outcome = check_source(source, options, repairing, Schedule(lambda: args.jobs or 1, None, on_result))
    if outcome.comments:
        from gpurepair.cli import project

        return project.conclude_one(outcome, args, delivery)
    result = outcome.result
    assert result is not None
    written, failure = Written(), None
    try:
        written = delivery.save(result)
    except GpurepairError as error:
        failure = error
    # A repair that cannot be saved is shown even under --silent, so that it is not lost.
    _say_result(result, args, insist=failure is not None)
    problems = [Problem("error", Position(source.path, 0), str(failure))] if failure else []
    report_files.write_reports(args, [result], problems)
    code = failure.exit_code if failure else result.exit_code
    if failure:
        print(printable(f"gpurepair: error: {failure}"), file=sys.stderr)
    if written.files:
        _say(f"\n{'Edited' if args.in_place else 'Wrote'} {', '.join(map(str, written.files))}.", args)
    if args.json:
        from gpurepair.report.json import document

        unsaved = {"exit_code": int(code), "error": str(failure)} if failure else {}
        arguments.print_json(document(result, written.fixed_source, written.files) | unsaved)
    elif args.diff:
        _print_diff(result, args)
    return code


def _check_launch_file(args: argparse.Namespace) -> int:
    from gpurepair.cli import launch_files

    results = launch_files.run(args, options_of(args), lambda result: _say_result(result, args))
    report_files.write_reports(args, results)
    return overall_exit_code(kernel for result in results for kernel in result.kernels)


def _say_result(result: FileResult, args: argparse.Namespace, insist: bool = False) -> None:
    if insist or result.exit_code or not args.silent:
        from gpurepair.report.text import render

        stream = sys.stderr if args.json or args.diff else sys.stdout
        print(render(result, arguments.use_color(args, stream), with_diff=not args.diff), file=stream)


def _say(message: str, args: argparse.Namespace) -> None:
    if not args.silent:
        print(printable(message), file=sys.stderr if args.json else sys.stdout)


def _say_time(seconds: float, exit_code: int, args: argparse.Namespace) -> None:
    stream = sys.stderr if args.json or args.diff else sys.stdout
    if args.time_as_csv is not None:
        import csv

        status = f"FAIL({exit_code:d})" if exit_code else "PASS"
        csv.writer(stream, lineterminator="\n").writerow([args.time_as_csv, status, f"{seconds:.3f}"])
    elif args.time:
        print(f"Took {seconds:.2f} s.", file=stream)


def _print_diff(result: FileResult, args: argparse.Namespace) -> None:
    from gpurepair.report.text import render_diff

    if result.fixed and (sys.stdout.isatty() or args.color == "always"):
        print(render_diff(result.diff, arguments.use_color(args, sys.stdout)))
    else:
        sys.stdout.buffer.write(result.diff.encode(errors="surrogateescape"))


def _parser(command: str | None) -> arguments.Parser:
    parser = arguments.Parser(command, _DESCRIPTIONS[command], "FILE...", _EVERYDAY[command], _EXIT_CODES)
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="a .cu, .cuh, .cl, .ll, .cbpl or .py file, a folder, or compile_commands.json",
    )
    parser.add_argument(
        "--version", "-V", action="version", version=f"gpurepair {__version__}", help="show the version"
    )
    parser.add_argument("--jobs", "-j", type=_count, metavar="N", help="check N kernels or files at a time")
    parser.add_argument(
        "--execute", action="store_true", default=None, help="run a .py file with no GPU, and check its Triton kernels"
    )
    arguments.add_launch_arguments(parser)
    arguments.add_compile_arguments(parser)
    _add_output_arguments(parser, hidden=command == "verify")
    add = arguments.add_report_arguments(parser).add_argument
    add("--sarif", type=report_files.SARIF, metavar="FILE", help="write SARIF 2.1.0, with repairs as fixes")
    add(
        "--html",
        type=report_files.HTML,
        metavar="FILE",
        help="write a page with the source, the defects and the repair",
    )
    add(
        "--explain-barriers",
        action="store_true",
        default=None,
        help="say why each barrier is needed, or that it is not",
    )
    add("--silent", action="store_true", help="print nothing on success")
    add("--time", action="store_true", help="say how long the run took")
    add("--time-as-csv", metavar="LABEL", help="the same, as a row: LABEL, PASS or FAIL(code), seconds")
    add("--debug", action="store_true", help="show the traceback of an internal error")
    arguments.add_check_arguments(parser)
    _add_repair_arguments(parser, hidden=command == "verify")
    batch.add_arguments(parser)
    legacy_flags.add_legacy_arguments(parser)
    return parser


def _add_output_arguments(parser: arguments.Parser, hidden: bool) -> None:
    group = parser.add_argument_group("where a repair goes")
    group.add_argument("--output-dir", metavar="DIR", help="write files here (default: beside the kernel)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--in-place", action="store_true", help="edit the input and its headers")
    add("--diff", action="store_true", help="print the patch on stdout, and write nothing")
    if hidden:
        _hide(group)


def _add_repair_arguments(parser: arguments.Parser, hidden: bool) -> None:
    group = arguments.add_repair_arguments(parser)
    group.add_argument("--detailed-logging", action="store_true", help="write metrics.log")
    group.add_argument("--log-clauses", action="store_true", help="write the search's clauses to KERNEL.satlog")
    if hidden:
        _hide(group)


def _hide(group: argparse._ArgumentGroup) -> None:
    """`verify` accepts a repair's flags, so that one list of flags serves both commands."""
    for action in group._group_actions:
        action.help = argparse.SUPPRESS


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)
