"""The `%%gpurepair` cell magic, which `%load_ext gpurepair` installs."""

from __future__ import annotations

import argparse
import shlex
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

from gpurepair import cli
from gpurepair.api.keywords import source_from
from gpurepair.cli.commands import COMMANDS
from gpurepair.errors import GpurepairError, UsageError
from gpurepair.report.terminal import printable

__all__ = ["check_cell"]

_FOR_FILES = ("in_place", "output_dir", "html", "sarif", "jsonl", "json", "baseline", "write_baseline", "config")


class Results(list[Any]):
    """One for each of a cell's kernels."""

    def _repr_html_(self) -> str:
        return "\n".join(each._repr_html_() for each in self)


def check_cell(line: str, cell: str) -> object:
    """%%gpurepair [COMMAND] [flags]

    Run a command on the CUDA in this cell, or with --opencl the OpenCL: repair (the default), verify, run, cost,
    accesses, info, resilience or test. The flags are those of the command line, such as --blockDim=32 --gridDim=1. No
    file is written. Afterwards, `_` holds the result.
    """
    try:
        return _run(line, cell)
    except GpurepairError as error:
        print(printable(str(error)), file=sys.stderr)
    except SystemExit:  # argparse, after --help
        pass
    return None


def _run(line: str, cell: str) -> object:
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise UsageError(f"cannot read the flags: {error}") from None
    command = words.pop(0) if words and words[0] in COMMANDS else "repair"
    name = "cell.cl" if "--opencl" in words else "cell.cu"
    if command == "test":
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_text(cell)
            cli.main([command, folder, *(word for word in words if word != "--opencl")])
        return None
    module = import_module(f"{cli.__name__}.{COMMANDS[command][0]}")
    args = module.parse([name, *words], command) if command in ("verify", "repair") else module.parse([name, *words])
    _refuse_files(args)
    # The empty first line stands for the magic's own, so that line numbers are the cell's.
    result = module.analyse(source_from(name, f"\n{cell}", args.language), args)
    if isinstance(result, list):
        return result[0] if len(result) == 1 else Results(result)
    return result


def _refuse_files(args: argparse.Namespace) -> None:
    for flag in _FOR_FILES:
        if getattr(args, flag, None):
            raise UsageError(f"--{flag.replace('_', '-')} has no meaning in a cell; `_` holds the result")
    for word in getattr(args, "files", ())[1:]:
        raise UsageError(f"{word}: no such command; choose from {', '.join(COMMANDS)}")
