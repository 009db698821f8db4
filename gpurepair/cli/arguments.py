"""The groups of flags that several subcommands take."""

from __future__ import annotations

import argparse
import os
import sys
from typing import Any, NoReturn, TextIO

from gpurepair.api.keywords import Keywords, options_from_keywords
from gpurepair.api.sizes import Axes, parse_size
from gpurepair.errors import UsageError
from gpurepair.options import Options

EVERYDAY = "--blockDim --gridDim --arg --requires --kernel -I -D"
"""What most commands list in their short help."""

_WIDTH = 100


class Parser(argparse.ArgumentParser):
    """Raises `UsageError` where argparse would exit with 2, the code of a file that does not compile."""

    def __init__(self, command: str | None, description: str, operand: str, everyday: str, epilog: str = "") -> None:
        """`--help` shows the flags that `everyday` names, in that order. `--help-all` shows the others too."""
        prog = f"gpurepair {command}" if command else "gpurepair"
        usage = f"%(prog)s{'' if command else ' [COMMAND]'} [flags] {operand}".rstrip()
        super().__init__(prog, usage, description, epilog or None, formatter_class=_Formatter, add_help=False)
        self._everyday = everyday.split()
        self.add_argument("-h", "--help", action=_ShortHelp, nargs=0, help="show the everyday flags")
        self.add_argument("--help-all", action="help", help="show every flag, and the exit codes")

    def format_short_help(self) -> str:
        actions = {flag: self._option_string_actions[flag] for flag in (*self._everyday, "--help-all")}
        forms = {_as_typed(flag, action): action.help for flag, action in actions.items()}
        width = max(map(len, forms))
        rows = "".join(f"  {form:{width}}  {meaning}\n" for form, meaning in forms.items())
        return f"{self.format_usage()}\n{self.description}\n\nflags:\n{rows}"

    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments: --"):
            from difflib import get_close_matches

            typed = message.split()[2].partition("=")[0]
            for close in get_close_matches(typed, self._option_string_actions, 1):
                raise UsageError(f"{message}; did you mean {close}?")
        raise UsageError(f"{message}; see {self.prog} --help")


def _as_typed(flag: str, action: argparse.Action) -> str:
    if action.nargs == 0:
        return flag
    value = action.metavar or "|".join(map(str, action.choices or ()))
    return f"{flag}{'=' if flag.startswith('--') else ' '}{value}"


class _ShortHelp(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        assert isinstance(parser, Parser)
        print(parser.format_short_help(), end="")
        parser.exit()


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # With a width given, argparse does not import shutil to ask the terminal for each flag that is added.
        super().__init__(prog, max_help_position=30, width=_WIDTH)


class _Define(argparse.Action):
    """As in a compiler, -D overrides an earlier -U."""

    def __call__(self, _: argparse.ArgumentParser, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        args.defines = [*(args.defines or ()), value]
        args.undefines = [name for name in args.undefines or () if name != value.partition("=")[0]]


def add_launch_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the launch (by default, as in the file's host code)").add_argument
    add(
        "--blockDim",
        "--local_size",
        dest="block",
        type=_size,
        metavar="SIZE",
        help="threads in a block, as 256 or 16x16 (default: as the host code launches)",
    )
    add("--gridDim", "--num_groups", dest="grid", type=_size, metavar="SIZE", help="blocks in the grid")
    add(
        "--requires",
        action="append",
        metavar="EXPR",
        help="a C condition on arguments, launch sizes or contents; repeatable",
    )
    add(
        "--arg",
        dest="arguments",
        action="append",
        type=_assignment,
        metavar="NAME=VALUE",
        help="an argument's value; repeatable",
    )


def add_compile_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("compiling")
    add = group.add_argument
    add("--kernel", metavar="NAME", help="only this kernel; 'sum<float, 256>' instantiates a template")
    add("-I", dest="include_dirs", action="append", metavar="DIR", help="search this folder for headers")
    add("-D", dest="defines", action=_Define, metavar="NAME[=VALUE]", help="define a macro")
    add("-U", dest="undefines", action="append", metavar="NAME", help="take a macro to be undefined")
    add("-include", dest="forced_includes", action="append", metavar="HEADER", help="read this before the source")
    add("-std", "--std", metavar="STANDARD", help="the language standard, such as c++20")
    add("--arch", "-arch", metavar="ARCH", help="check only for these GPUs, such as sm_90 or sm_80,sm_90a")
    add("--warp-size", type=int, choices=(32, 64), help="lanes in a warp or wavefront (default 32)")
    add("--clusterDim", dest="cluster_dim", metavar="SIZE", help="blocks in a cluster, where a kernel does not say")
    add("--clang", metavar="PATH", help="use this clang in place of the bundled one")
    add("--clang-opt", dest="clang_options", action="append", metavar="FLAG", help="pass this to clang; repeatable")
    languages = group.add_mutually_exclusive_group()
    for language, name in (("cuda", "CUDA"), ("hip", "HIP"), ("opencl", "OpenCL C")):
        languages.add_argument(
            f"--{language}",
            dest="language",
            action="store_const",
            const=language,
            help=f"read FILE as {name}, whatever its name",
        )
    add("--timeout", type=float, metavar="SECONDS", help="for each kernel; 0 is no limit (default 300)")


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what counts as a defect")
    for flag, meaning in (
        ("--allow-early-exit", "a thread that has exited counts as having reached a barrier"),
        ("--match-barriers-by-count", "threads may meet at different __syncthreads() calls"),
        ("--strict-overflow", "also report races that need arguments so large that an index overflows"),
    ):
        group.add_argument(flag, action="store_true", default=None, help=meaning)
    group.add_argument(
        "--memory-checks",
        action=argparse.BooleanOptionalAction,
        help="bounds, alignment, overflow and the like (checked by default)",
    )


def add_repair_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("how to repair")
    add = group.add_argument
    for search, meaning in (
        ("mhs", "choose barriers by a greedy hitting set, then MaxSAT if that fails (default)"),
        ("maxsat", "choose the barriers of least weight"),
        ("sat", "choose any barriers that suffice"),
    ):
        add(f"--{search}", dest="search", action="store_const", const=search, help=meaning)
    add("--disable-inspect", dest="inspect", action="store_false", default=None, help="keep every existing barrier")
    add("--disable-grid", dest="grid_barriers", action="store_false", default=None, help="add no grid barrier")
    add("--loop-depth-weight", type=int, metavar="N", help="a barrier weighs N to the power of its loop depth (10)")
    add("--grid-barrier-weight", type=int, metavar="N", help="a grid barrier weighs N more (12)")
    add("--barrier-call", metavar="CALL", help="write this in place of __syncthreads()")
    add("--add-atomics", action="store_true", default=None, help="let a racing += or ++ become an atomic")
    add("--use-axioms", action="store_true", default=None, help="accepted for GPURepair's scripts")
    return group


def add_report_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("reports")
    group.add_argument("--json", action="store_true", help="one JSON document on stdout, all else on stderr")
    group.add_argument(
        "--color",
        choices=("auto", "always", "never"),
        default="auto",
        help="auto is on for a terminal, unless NO_COLOR is set",
    )
    return group


def options_from(args: argparse.Namespace, base: Options | None = None) -> Options:
    """`base`, or the defaults, changed by those flags that were given. A flag's `dest` is the library's keyword."""
    given = vars(args)
    keywords: Any = {name: given[name] for name in Keywords.__optional_keys__ & given.keys()}
    keywords.update(
        options=base, block_dim=given.get("block"), grid_dim=given.get("grid"), args=dict(given.get("arguments") or ())
    )
    return options_from_keywords(**keywords)


def use_color(args: argparse.Namespace, stream: TextIO) -> bool:
    if args.color != "auto":
        return bool(args.color == "always")
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def print_json(document: object) -> None:
    import json

    json.dump(document, sys.stdout, indent=2)
    print(flush=True)


def _size(text: str) -> Axes:
    try:
        return parse_size(text)
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value
