"""The flags of the subcommands that run a kernel."""

from __future__ import annotations

import argparse
import re
from typing import TYPE_CHECKING

from gpurepair.cli import arguments
from gpurepair.compat import flags as legacy_flags
from gpurepair.options import Options

if TYPE_CHECKING:
    from gpurepair.api.inputs import Inputs


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """FILE, and every flag that says what to compile, launch and check."""
    parser.add_argument("file", metavar="FILE", help="a .cu, .cuh, .cl, .ll or .cbpl file")
    parser.add_argument("--debug", action="store_true", help="show the traceback of an internal error")
    arguments.add_launch_arguments(parser)
    add_input_arguments(parser)
    arguments.add_compile_arguments(parser)
    arguments.add_check_arguments(parser)
    legacy_flags.add_legacy_arguments(parser)


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("memory (by default random, and as long as the accesses need)").add_argument
    add(
        "--array",
        action="append",
        default=[],
        type=_named,
        metavar="NAME=CONTENTS",
        help="FILE.npy, zero, iota, random, random:LOW:HIGH, a number, or a list 1,2,3",
    )
    add(
        "--size",
        action="append",
        default=[],
        type=_named,
        metavar="NAME=COUNT",
        help="an array's elements (4096, 64x64) or bytes (256B); repeatable",
    )
    add(
        "--bytes",
        action="append",
        default=[],
        type=_cell,
        metavar="NAME@OFFSET=HEX",
        help="set bytes of an array, from a byte offset on; repeatable",
    )
    add(
        "--lead",
        action="append",
        default=[],
        type=_named,
        metavar="NAME=COUNT",
        help="how much of its allocation lies before an array, as for --size; repeatable",
    )
    add("--alias", action="append", default=[], metavar="A,B", help="pass these the same pointer; repeatable")
    add("--fill", choices=("random", "zero"), default="random", help="what all other memory holds")
    add("--seed", type=int, default=0, metavar="N", help="of all random choices (default 0)")
    add = parser.add_argument_group("the run").add_argument
    add("--only-block", action="append", type=index, metavar="X[,Y[,Z]]", help="run only this block; repeatable")
    add("--max-iterations", type=int, metavar="N", help="call a loop endless after N iterations (default 100000)")
    add(
        "--replay", action="store_true", help="as for a witness: scalars default to 0, and only known sizes are checked"
    )


def options_of(args: argparse.Namespace) -> Options:
    return legacy_flags.apply_legacy_arguments(args, arguments.options_from(args))


def inputs_of(args: argparse.Namespace) -> Inputs:
    from gpurepair.api.inputs import Inputs

    cells: dict[str, dict[int, bytes]] = {}
    for name, offset, content in args.bytes:
        cells.setdefault(name, {})[offset] = content
    return Inputs(
        arrays=dict(args.array),
        sizes=dict(args.size),
        leads=dict(args.lead),
        cells=cells,
        aliases=[[name.strip() for name in group.split(",")] for group in args.alias],
        blocks=args.only_block,
        fill=args.fill,
        seed=args.seed,
        max_iterations=Inputs.max_iterations if args.max_iterations is None else args.max_iterations,
        replay=args.replay,
    )


def _named(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name.strip(), value


def _cell(text: str) -> tuple[str, int, bytes]:
    match = re.fullmatch(r"(.+)@(-?\d{1,19})=((?:[0-9a-fA-F]{2})+)", text)
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME@OFFSET=HEX, as in A@8=01000000")
    return match[1], int(match[2]), bytes.fromhex(match[3])


def index(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+(,\d+){0,2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a block's index, as in 3 or 3,1")
    return tuple(map(int, text.split(",")))
