"""The flags of `verify` and `repair` for many files, and when a run is one of a project rather than of a file."""

from __future__ import annotations

import argparse
import math
import os
from pathlib import Path

from gpurepair.batch.config import find_config
from gpurepair.cli import report_files

_FLAGS = (
    "config", "exclude", "undecided", "baseline", "write_baseline", "jsonl", "resume", "cache_dir", "scheduler",
    "file_timeout", "memory_limit", "write_conditions", "print_checks",
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("projects, and many files").add_argument
    add("--config", metavar="FILE", help="the settings (default: the nearest gpurepair.toml or pyproject.toml)")
    add("--no-config", action="store_true", help="read no settings")
    add("--exclude", action="append", metavar="PATTERN", help="leave out these files or folders; repeatable")
    add("--undecided", choices=("fail", "warn"), help="whether a conditional or undecided kernel fails (default fail)")
    add("--write-conditions", action="store_true", default=None, help="add the inferred conditions to the settings")
    add("--print-checks", action="store_true", default=None, help="print them as asserts for the host code")
    add("--baseline", metavar="FILE", help="findings listed here do not fail the run")
    add("--write-baseline", type=report_files.BASELINE, metavar="FILE", help="list this run's findings here")
    add(
        "--jsonl",
        type=report_files.JSON_LINES,
        metavar="FILE",
        help="write a JSON record for each file as it finishes; - is stdout",
    )
    add("--resume", action="store_true", default=None, help="skip the unchanged files that --jsonl's file has")
    add("--cache-dir", metavar="DIR", help="keep results here (default: the user's cache folder)")
    add("--no-cache", action="store_true", help="check every file anew, and keep nothing")
    add("--scheduler", metavar="ADDRESS", help="run on a Dask cluster; needs gpurepair[dask]")
    add("--file-timeout", type=_limit, metavar="SECONDS", help="for each file; 0 is no limit (default 1800)")
    add("--memory-limit", type=_limit, metavar="MB", help="for each process; 0 is no limit (default 4096)")


def config_path(args: argparse.Namespace) -> Path | None:
    if args.no_config or args.config:
        return None if args.no_config else Path(args.config)
    return find_config(os.path.commonpath(list(map(os.path.abspath, args.files))))


def is_one_file(args: argparse.Namespace) -> bool:
    first = args.files[0]
    return len(args.files) == 1 and not os.path.isdir(first) and os.path.basename(first) != "compile_commands.json"


def wanted(args: argparse.Namespace) -> bool:
    """One file is checked without a batch's processes and cache, unless flags or settings ask for more."""
    if not is_one_file(args) or any(getattr(args, flag) is not None for flag in _FLAGS):
        return True
    path = args.files[0]
    return os.path.isfile(path) and not path.lower().endswith(".json") and config_path(args) is not None


def _limit(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < 1e6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 999999")
    return value
