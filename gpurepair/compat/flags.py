"""GPUVerify's and GPURepair's flags, and what each of them means here."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from gpurepair.api.sizes import Axes, pad_size, parse_size
from gpurepair.errors import UsageError
from gpurepair.options import CheckOptions, CompileOptions, LaunchOptions, Options

__all__ = ["add_legacy_arguments", "apply_legacy_arguments", "with_global_offset", "with_global_size"]

_T = TypeVar("_T")
_Group = TypeVar("_Group", CompileOptions, CheckOptions, LaunchOptions)

_DEFAULT_UNWIND = 2
_CHECK_ARRAYS = re.compile(r"[/-]checkArrays:(.*)")
_HEXADECIMAL = re.compile(r"0[xX][0-9a-fA-F]+")

_IGNORED_SWITCHES = """
    --infer-info --asymmetric-asserts --keep-temps --gen-smt2 --verbose
    --stop-at-opt --stop-at-gbpl --stop-at-bpl --stop-at-cbpl --incremental --classic --version-1.0
    --verify-all-intercepted
"""
_IGNORED_VALUES = """
    --omit-infer --race-instrumenter --solver --opt-opt --bugle-opt --cruncher-opt --boogie-opt
    --cache
"""


def add_legacy_arguments(parser: argparse.ArgumentParser) -> None:
    _add_launch_arguments(parser.add_argument_group("GPUVerify's flags: the launch"))
    _add_check_arguments(parser.add_argument_group("GPUVerify's flags: what is checked"))
    _add_annotation_arguments(parser.add_argument_group("GPUVerify's flags: annotations"))
    for flag in _IGNORED_SWITCHES.split():
        parser.add_argument(flag, dest="ignored", action="store_true", help=argparse.SUPPRESS)
    for flag in _IGNORED_VALUES.split():
        parser.add_argument(flag, dest="ignored", help=argparse.SUPPRESS)


def apply_legacy_arguments(arguments: argparse.Namespace, options: Options) -> Options:
    """`options` holds the everyday flags already, the local size and its rank among them."""
    if arguments.as_gpuverify:
        check = replace(options.check, infer_conditions=False, memory_checks=bool(arguments.memory_checks))
        options = replace(options, check=check, gpuverify_wording=True)
    return replace(
        options,
        compile=_compile_options(arguments, options.compile),
        launch=_launch_options(arguments, options.launch),
        check=_check_options(arguments, options.check),
    )


def _add_launch_arguments(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--global_size", type=parse_size, metavar="X[,Y[,Z]]", help="work-items in all, in place of --num_groups")
    add("--global_offset", type=_offsets, metavar="X[,Y[,Z]]", help="OpenCL's offset of the global ids")
    add(
        "--kernel-args",
        type=_for_kernel(_hexadecimal),
        action="append",
        default=[],
        metavar="K,0x3,*",
        help="check kernel K, with these scalar arguments",
    )
    add(
        "--kernel-arrays",
        type=_for_kernel(_bytes),
        action="append",
        default=[],
        metavar="K,64,*",
        help="check kernel K, with arrays of these sizes in bytes",
    )
    add("--list-intercepted", action="store_true", help="list the launches of a .json FILE")
    add("--verify-intercepted", type=int, metavar="N", help="check only launch N of a .json FILE")
    add("--pointer-bitwidth", type=int, choices=(32, 64), help="the width of pointers and size_t")


def _add_check_arguments(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--as-gpuverify", action="store_true", help="no memory checks, no inferred conditions, and GPUVerify's words")
    add("--warp-sync", type=_count, metavar="N", help="warps of N lanes run in lock-step")
    add("--only-intra-group", action="store_true", help="check only pairs of threads of one block")
    add("--only-divergence", "--only-log", action="store_true", help="do not check for races")
    add("--no-benign-tolerance", action="store_true", help="report races that write the same value too")
    add("--check-array-bounds", action="store_true", help="check that accesses stay inside their arrays")
    add("--math-int", action="store_true", help="treat integers as unbounded")
    add("--vcgen-opt", action="append", default=[], metavar="/checkArrays:A,B", help="check only these arrays")
    add("--error-limit", type=_count, metavar="N", help="report at most N defects for a kernel")
    abstraction = group.add_mutually_exclusive_group().add_argument
    for name, meaning in (
        ("adversarial", "a read of shared or global memory gives any value"),
        ("equality", "memory holds any values after a barrier, the same for all threads"),
    ):
        abstraction(f"--{name}-abstraction", dest="abstraction", action="store_const", const=name, help=meaning)
    mode = group.add_mutually_exclusive_group().add_argument
    mode("--verify", dest="findbugs", action="store_false", default=False, help="look for a proof (the default)")
    mode("--findbugs", action="store_true", help=f"the same as --loop-unwind={_DEFAULT_UNWIND}")
    add("--loop-unwind", type=_count, metavar="N", help="look for defects in N iterations of each loop; prove nothing")


def _add_annotation_arguments(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--no-annotations", action="store_true", help="ignore contracts and invariants")
    add("--only-requires", action="store_true", help="ignore contracts and invariants, but for __requires")
    add("--invariants-as-candidates", action="store_true", help="drop an invariant that fails, and go on")
    add("--no-infer", action="store_true", help="a loop's written invariants must be inductive by themselves")
    add("--k-induction-depth", type=int, default=0, help=argparse.SUPPRESS)
    add("--no-barrier-access-checks", action="store_true", help="let barrier invariants name any element")
    add("--no-inline", action="store_true", help="check each function that has a contract by itself too")
    add("--boogie-file", action="append", default=[], metavar="FILE", help="axioms on uninterpreted functions")


def _compile_options(arguments: argparse.Namespace, options: CompileOptions) -> CompileOptions:
    return _changed(
        options,
        pointer_bits=arguments.pointer_bitwidth,
        warp_size=arguments.warp_sync,
        annotations="none" if arguments.no_annotations else "requires" if arguments.only_requires else None,
        invariants_as_candidates=arguments.invariants_as_candidates or None,
        barrier_access_checks=False if arguments.no_barrier_access_checks else None,
        inline=False if arguments.no_inline else None,
        named_kernels=tuple(name for name, _ in (*arguments.kernel_args, *arguments.kernel_arrays)) or None,
        axiom_files=tuple(arguments.boogie_file) or None,
    )


def _check_options(arguments: argparse.Namespace, options: CheckOptions) -> CheckOptions:
    lists = [match[1] for text in arguments.vcgen_opt if (match := _CHECK_ARRAYS.fullmatch(text))]
    return _changed(
        options,
        warp_sync=arguments.warp_sync,
        races=False if arguments.only_divergence else None,
        only_intra_group=arguments.only_intra_group or None,
        only_arrays=tuple(",".join(lists).split(",")) if lists else None,
        tolerate_same_value=False if arguments.no_benign_tolerance else None,
        abstraction=arguments.abstraction,
        loop_unwind=arguments.loop_unwind or (_DEFAULT_UNWIND if arguments.findbugs else None),
        array_bounds=arguments.check_array_bounds or None,
        infer=False if arguments.no_infer and arguments.k_induction_depth <= 0 else None,
        math_int=arguments.math_int or None,
        error_limit=arguments.error_limit,
    )


def _changed(options: _Group, **changes: Any) -> _Group:
    """None stands for a flag that was not given."""
    return replace(options, **{name: value for name, value in changes.items() if value is not None})


def _launch_options(arguments: argparse.Namespace, options: LaunchOptions) -> LaunchOptions:
    options = _changed(
        options,
        positional_arguments=_by_kernel("--kernel-args", arguments.kernel_args) or None,
        array_bytes=_by_kernel("--kernel-arrays", arguments.kernel_arrays) or None,
    )
    if arguments.global_size is not None:
        options = with_global_size(options, arguments.global_size)
    if arguments.global_offset is not None:
        options = with_global_offset(options, arguments.global_offset)
    return options


def with_global_size(options: LaunchOptions, sizes: Axes) -> LaunchOptions:
    """Derive the number of groups. Along an axis whose local size is open, their product is what is fixed."""
    if options.grid is not None:
        raise UsageError("argument --num_groups=: not allowed with argument --global_size=")
    if options.block is None:
        raise UsageError("--global_size needs --local_size")
    if options.rank not in (None, len(sizes)):
        raise UsageError("Dimensions of local and global size must match")
    groups: list[int | None] = []
    products: list[str] = []
    for number, (axis, local, total) in enumerate(zip("xyz", options.block, pad_size(sizes), strict=True)):
        if local and total and total % local:
            raise UsageError(f"Dimension {number} of global size does not divide by dimension {number} of local size")
        groups.append(total // local if local and total else None)
        if total and not local:
            products.append(f"blockDim.{axis} * gridDim.{axis} == {total}")
    return replace(options, grid=pad_size(tuple(groups)), requires=(*options.requires, *products))


def with_global_offset(options: LaunchOptions, offsets: tuple[int, ...]) -> LaunchOptions:
    if options.rank not in (None, len(offsets)):
        raise UsageError("Dimensions of global offset and global size must match")
    x, y, z, *_ = (*offsets, 0, 0)
    return replace(options, global_offset=(x, y, z))


def _by_kernel(flag: str, lists: list[tuple[str, tuple[_T, ...]]]) -> dict[str, tuple[_T, ...]]:
    if len(dict(lists)) < len(lists):
        raise UsageError(f"{flag} names a kernel twice")
    return dict(lists)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def _offsets(text: str) -> tuple[int, ...]:
    words = [word.strip() for word in text.removeprefix("[").removesuffix("]").split(",")]
    if len(words) > 3 or not all(map(str.isdecimal, words)):
        raise argparse.ArgumentTypeError(f"'{text}' is not one to three numbers, as in 64,0")
    return tuple(map(int, words))


def _for_kernel(parse_value: Callable[[str], _T]) -> Callable[[str], tuple[str, tuple[_T, ...]]]:
    def parse(text: str) -> tuple[str, tuple[_T, ...]]:
        kernel, *values = (word.strip() for word in text.removeprefix("[").removesuffix("]").split(","))
        if not kernel:
            raise argparse.ArgumentTypeError("the kernel's name comes first")
        return kernel, tuple(map(parse_value, values))

    return parse


def _hexadecimal(text: str) -> str:
    if text != "*" and not _HEXADECIMAL.fullmatch(text):
        raise argparse.ArgumentTypeError(f"'{text}' is neither * nor a hexadecimal number such as 0x1f")
    return text


def _bytes(text: str) -> int | None:
    if text != "*" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is neither * nor a size in bytes")
    return None if text == "*" else int(text)
