"""`gpurepair test`."""

from __future__ import annotations

import argparse
import contextlib
import os
import random
import re
import shutil
import sys
import textwrap
from fnmatch import fnmatchcase
from pathlib import Path

from gpurepair import cli
from gpurepair.api.files import write_whole
from gpurepair.cli import report_files
from gpurepair.cli.arguments import Parser
from gpurepair.compat.tester import baselines, formats
from gpurepair.compat.tester.cases import Case, find_cases
from gpurepair.compat.tester.outcomes import Outcome
from gpurepair.compat.tester.runner import Settings, run_cases
from gpurepair.errors import ExitCode, UsageError
from gpurepair.report.terminal import printable

_DESCRIPTION = """\
Run regression tests. A test is a kernel file that starts with what to expect:

  //xfail:NOT_ALL_VERIFIED             or //pass
  //verify --blockDim=32 --gridDim=1   the flags, after an optional `verify` or `repair`
  //write-write race on 'A'            any number of regular expressions to find in the output

Exits with 1 if a test fails or, with --compare-run, if the results are worse than the baseline.

  gpurepair test testsuite --only='cuda/*'"""
_EVERYDAY = "--only --jobs --verify --gvopt --stop-on-fail --junit-xml --write-baseline --compare-run"
_FAILED = 1


def main(argv: list[str]) -> int:
    args = _parser().parse_intermixed_args(argv)
    if args.list_xfail_codes:
        print("\n".join(code.name for code in ExitCode if code))
        return 0
    if args.read_baseline:
        outcomes = baselines.read_baseline(args.read_baseline)
        for outcome in outcomes:
            _say_outcome(outcome, args)
        _say_totals(outcomes)
        return 0
    if args.compare:
        old, new = map(baselines.read_baseline, args.compare)
        return _compare(old, new, args)
    baseline = baselines.read_baseline(args.compare_run) if args.compare_run else None
    outcomes = _run(_chosen_cases(args), args)
    _say_totals(outcomes)
    _write_files(outcomes, args)
    if baseline is not None:
        return _compare(baseline, outcomes, args)
    return 0 if all(outcome.passed for outcome in outcomes) else _FAILED


def _chosen_cases(args: argparse.Namespace) -> list[Case]:
    if not args.paths:
        raise UsageError("no folder of tests given; see gpurepair test --help")
    cases = find_cases(map(Path, args.paths), args.test_filename_regex)
    for list_file, wanted in ((args.from_file, True), (args.ignore_file, False)):
        if list_file:
            listed = _listed_paths(list_file, args.paths)
            cases = [case for case in cases if (case.path.resolve() in listed) == wanted]
    if args.only:
        cases = [case for case in cases if any(fnmatchcase(case.name, pattern) for pattern in args.only)]
    if args.run_only_pass or args.run_only_xfail:
        cases = [case for case in cases if (case.expected == ExitCode.SUCCESS) == args.run_only_pass]
    if not cases:
        raise UsageError(f"no test to run in {', '.join(args.paths)}")
    if args.shuffle:
        random.shuffle(cases)
    return cases


def _listed_paths(list_file: str, roots: list[str]) -> set[Path]:
    try:
        lines = [line.strip() for line in Path(list_file).read_text("utf-8-sig", errors="replace").splitlines()]
    except OSError as error:
        raise UsageError(f"{list_file}: {error.strerror}") from None
    return {Path(root, line).resolve() for line in lines if line and not line.startswith("#") for root in (*roots, ".")}


def _run(cases: list[Case], args: argparse.Namespace) -> list[Outcome]:
    from tqdm import tqdm

    program = args.program and shutil.which(args.program)
    if args.program and not program:
        raise UsageError(f"{args.program}: no such program")
    settings = Settings(
        cli.main, args.command, tuple(args.flags), args.expressions, program and os.path.abspath(program)
    )
    outcomes = []
    with (
        tqdm(total=len(cases), unit="test", leave=False, disable=None) as progress,
        contextlib.closing(run_cases(cases, settings, args.threads)) as running,
    ):
        for outcome in running:
            outcomes.append(outcome)
            with progress.external_write_mode():
                _say_outcome(outcome, args)
            progress.update()
            if args.stop_on_fail and not outcome.passed:
                break
    return sorted(outcomes, key=lambda outcome: outcome.name)


def _say_outcome(outcome: Outcome, args: argparse.Namespace) -> None:
    talkative = args.log_level in ("debug", "info")
    if not outcome.passed:
        print(printable(f"FAIL {outcome.name}: {outcome.reason or outcome.actual}"), flush=True)
    elif talkative:
        print(printable(f"pass {outcome.name}"), flush=True)
    if outcome.output and (args.log_level == "debug" or (not outcome.passed and args.log_level in ("info", "warning"))):
        print(printable(textwrap.indent(outcome.output.rstrip(), "    ")))


def _say_totals(outcomes: list[Outcome]) -> None:
    passed = sum(outcome.passed for outcome in outcomes)
    print(f"{passed} passed, {len(outcomes) - passed} failed")


def _write_files(outcomes: list[Outcome], args: argparse.Namespace) -> None:
    for path, encode in (
        (args.csv_file, formats.as_csv),
        (args.junit_xml, formats.as_junit),
        (args.write_baseline, baselines.encode_baseline),
    ):
        if path:
            write_whole(path, encode(outcomes))
    if args.time_as_csv and not args.csv_file:
        sys.stdout.write(formats.as_csv(outcomes).decode())


def _compare(old: list[Outcome], new: list[Outcome], args: argparse.Namespace) -> int:
    comparison = baselines.compare(old, new, args.canonical_path_prefix)
    for change, outcomes in comparison._asdict().items():
        for outcome in outcomes:
            print(printable(f"{change} {outcome.name}"))
    print(", ".join(f"{len(outcomes)} {change}" for change, outcomes in comparison._asdict().items()))
    return _FAILED if comparison.is_worse else 0


def _parser() -> Parser:
    parser = Parser("test", _DESCRIPTION, "DIR...", _EVERYDAY)
    parser.add_argument("paths", nargs="*", metavar="DIR", help="a folder to search for tests, or one test")
    _add_running(parser.add_argument_group("running"))
    _add_choosing(parser.add_argument_group("choosing tests"))
    _add_results(parser.add_argument_group("results"))
    return parser


def _add_running(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("-j", "--threads", "--jobs", type=_count, default=os.cpu_count() or 1, metavar="N", help="tests at a time")
    add(
        "--verify",
        dest="command",
        action="store_const",
        const="verify",
        default="repair",
        help="verify, and do not repair, where a test names no command",
    )
    add("--gvopt", "--gropt", dest="flags", action="append", default=[], metavar="FLAG", help="pass this to each test")
    add("--no-regex", dest="expressions", action="store_false", help="judge by the exit code alone")
    add("--stop-on-fail", action="store_true", help="stop at the first test that fails")
    add("--shuffle", action="store_true", help="run the tests in a random order")
    add("--force-gpuverify-script", dest="program", metavar="PROGRAM", help="run this in place of gpurepair")


def _add_choosing(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--only", action="append", metavar="GLOB", help="tests whose path below DIR matches; repeatable")
    add("--test-filename-regex", "--kernel-regex", type=_expression, metavar="REGEX", help="files whose name matches")
    add("--from-file", metavar="FILE", help="the tests that FILE lists, one a line")
    add("--ignore-file", metavar="FILE", help="not the tests that FILE lists")
    either = group.add_mutually_exclusive_group().add_argument
    either("--run-only-pass", action="store_true", help="tests that expect success")
    either("--run-only-xfail", action="store_true", help="tests that expect another exit code")


def _add_results(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add(
        "-l",
        "--log-level",
        type=str.lower,
        choices=("debug", "info", "warning", "error", "critical"),
        default="warning",
        metavar="LEVEL",
        help="error: failed tests; warning (default): their output too; info: passed tests; debug: all output",
    )
    add("--csv-file", type=report_files.CSV, metavar="FILE", help="write a row for each test")
    add("--time-as-csv", action="store_true", help="print those rows")
    add("--junit-xml", type=report_files.JUNIT, metavar="FILE", help="write JUnit XML")
    add(
        "-w",
        "--write-baseline",
        "--write-pickle",
        type=report_files.TESTER_BASELINE,
        metavar="FILE",
        help="save the results, as JSON",
    )
    add("--read-baseline", "--read-pickle", metavar="FILE", help="show saved results, and run nothing")
    add("--compare-run", metavar="FILE", help="compare this run with saved results")
    add("-c", "--compare", "--compare-pickles", nargs=2, metavar=("OLD", "NEW"), help="compare two saved results")
    add("-p", "--canonical-path-prefix", default="", metavar="TEXT", help="compare paths from this text onwards")
    add("--list-xfail-codes", action="store_true", help="list the names that may follow xfail:")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _expression(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None
