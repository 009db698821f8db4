"""`gpurepair info`."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from gpurepair.cli import arguments
from gpurepair.options import Source

if TYPE_CHECKING:
    from gpurepair.api.info import Info

_DESCRIPTION = """\
Count the stack variables, calls and flat accesses that are left in each kernel once it is optimised.

  gpurepair info kernel.cu
  gpurepair info offload.ll                           the remarks of LLVM's kernel-info pass"""


def main(argv: list[str]) -> int:
    args = parse(argv)
    from gpurepair.api.keywords import source_from
    from gpurepair.report import info as report

    result = analyse(source_from(args.file, language=args.language), args)
    print(report.render(result, args.detail), file=sys.stderr if args.json else sys.stdout)
    if args.json:
        arguments.print_json(result.to_json())
    return 0


def parse(argv: list[str]) -> argparse.Namespace:
    parser = arguments.Parser("info", _DESCRIPTION, "FILE", "--detail --kernel -I -D --arch --json")
    parser.add_argument("file", metavar="FILE", help="CUDA, HIP or OpenCL source, or LLVM IR for NVPTX or AMDGPU")
    arguments.add_compile_arguments(parser)
    # A profile holds for every launch. The flags are taken so that one command line serves all subcommands.
    arguments.add_launch_arguments(parser)
    add = arguments.add_report_arguments(parser).add_argument
    add("--detail", action="store_true", help="show a remark for each stack variable, call and flat access")
    add("--debug", action="store_true", help="show the traceback of an internal error")
    return parser.parse_intermixed_args(argv)


def analyse(source: Source, args: argparse.Namespace) -> Info:
    from gpurepair.api.info import info_of_source

    return info_of_source(source, arguments.options_from(args))
