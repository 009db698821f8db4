"""The `%%gpurepair` cell magic, which `%load_ext gpurepair` installs."""

from __future__ import annotations

import shlex
import sys

from gpurepair.api import pipeline
from gpurepair.api.keywords import source_from
from gpurepair.api.result import Result
from gpurepair.cli import arguments
from gpurepair.compat import flags as legacy_flags
from gpurepair.errors import GpurepairError, UsageError
from gpurepair.report.terminal import printable

__all__ = ["check_cell"]


def check_cell(line: str, cell: str) -> Result | None:
    """%%gpurepair [verify | repair] [flags]

    Check the CUDA in this cell, or with --opencl the OpenCL, and by default repair it. No file is written. The flags
    are those of the command line, such as --blockDim=32 --gridDim=1. Afterwards, `_` holds the result.
    """
    try:
        return _check(line, cell)
    except GpurepairError as error:
        print(printable(str(error)), file=sys.stderr)
    except SystemExit:  # argparse, after --help
        pass
    return None


def _check(line: str, cell: str) -> Result:
    parser = arguments.Parser(None, "Check the kernels in a cell.", "", arguments.EVERYDAY)
    parser.add_argument("command", nargs="?", choices=("verify", "repair"), default="repair")
    arguments.add_launch_arguments(parser)
    arguments.add_compile_arguments(parser)
    arguments.add_check_arguments(parser)
    arguments.add_repair_arguments(parser)
    parser.add_argument("--explain-barriers", action="store_true", help="say why each barrier is needed")
    legacy_flags.add_legacy_arguments(parser)
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise UsageError(f"cannot read the flags: {error}") from None
    args = parser.parse_args(words)
    options = legacy_flags.apply_legacy_arguments(args, arguments.options_from(args))
    # The empty first line stands for the magic's own, so that line numbers are the cell's.
    source = source_from("cell.cl" if args.language == "opencl" else "cell.cu", f"\n{cell}", args.language)
    return (pipeline.verify_source if args.command == "verify" else pipeline.repair_source)(source, options)
