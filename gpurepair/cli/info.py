"""`gpurepair info`."""

from __future__ import annotations

import sys

from gpurepair.cli import arguments

_DESCRIPTION = """\
Count each function's stack variables, calls and flat accesses, in the words of LLVM's kernel-info pass.

  gpurepair info kernel.cu
  gpurepair info offload.ll --json"""


def main(argv: list[str]) -> int:
    parser = arguments.Parser("info", _DESCRIPTION, "FILE", "--kernel -I -D --arch --json")
    parser.add_argument("file", metavar="FILE", help="CUDA, HIP or OpenCL source, or LLVM IR for NVPTX or AMDGPU")
    arguments.add_compile_arguments(parser)
    # A profile holds for every launch. The flags are taken so that one command line serves all subcommands.
    arguments.add_launch_arguments(parser)
    arguments.add_report_arguments(parser)
    parser.add_argument("--debug", action="store_true", help="show the traceback of an internal error")
    args = parser.parse_intermixed_args(argv)
    from gpurepair.api.info import info
    from gpurepair.report import info as report

    result = info(args.file, language=args.language, options=arguments.options_from(args))
    print(report.render(result), file=sys.stderr if args.json else sys.stdout)
    if args.json:
        arguments.print_json(report.document(result))
    return 0
