"""The operations of the IL, each with its number of arguments.

Integers wrap. Division by zero, and a shift by the width or more, give a value that nothing may rely on.
"""

from __future__ import annotations


def _each(arity: int, names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), arity)


AXES = "xyz"

LAUNCH = {
    **{f"{name}.{axis}": 0 for name in ("thread", "block", "block_dim", "grid_dim", "global_offset") for axis in AXES},
    **_each(0, "lane work_dim"),
}
"""Of any integer type. `lane` is the thread's linear index in its block, modulo the warp size."""

INTEGER = {
    **_each(2, "add sub mul udiv sdiv urem srem and or xor shl lshr ashr smin smax umin umax umulhi smulhi"),
    **_each(1, "abs ctpop ctlz cttz bitreverse bswap"),
}
"""Arguments and result have one type. `ctlz` and `cttz` of zero give the width."""

COMPARISONS = _each(2, "eq ne ult ule slt sle")
"""Of two integers or two pointers."""

FLOAT = {**_each(2, "fadd fsub fmul fdiv frem"), "fneg": 1}

FLOAT_COMPARISONS = _each(2, "foeq folt fole funo")
"""False if either is NaN, but for `funo`, which is true just then."""

CONVERSIONS = _each(1, "copy trunc zext sext bitcast fptosi fptoui sitofp uitofp fpconvert")
"""`bitcast` keeps the bits, between integers, floats and pointers of one width. `fptosi` and `fptoui` saturate."""

GENERAL = {"select": 3, "offset": 2, "peer": 2}
"""`offset(pointer, bytes)` takes a signed i64, and stays in the pointer's array. `peer(pointer, rank)` takes an i32,
and is the same place in the shared memory of the cluster's block of that rank."""

PER_THREAD = frozenset({*(f"{name}.{axis}" for name in ("thread", "block") for axis in AXES), "lane"})
"""The launch's values that differ between threads."""

SPECIFICATION = {
    **_each(0, "enabled same_group"),
    **_each(1, "other has_read has_written read_offset write_offset pointer_base pointer_offset"),
}
"""For claims alone, which speak of two arbitrary distinct threads. `other(x)` is the second one's `x`.
`has_read(p)` picks any one of the thread's reads of p's array since the last barrier, or none, and
`read_offset(p)` is that read's offset in bytes; likewise for writes."""

OPERATIONS = LAUNCH | INTEGER | COMPARISONS | FLOAT | FLOAT_COMPARISONS | CONVERSIONS | GENERAL | SPECIFICATION

MATH_PREFIX = "math."
"""`math.NAME` is the C library's function of that name, with no `f` suffix, at its arguments' type: `math.rsqrt`."""

FUNCTION_PREFIX = "function."
"""`function.NAME` is some function of its arguments, the same for all threads. No more is known of it."""

ELECT = f"{FUNCTION_PREFIX}elect"
"""The lane that `elect.sync` picks for a mask. The hardware may pick any."""

ATOMICS = {
    "load": 0,
    **_each(1, "exchange add sub and or xor nand smin smax umin umax inc dec fadd fsub fmin fmax"),
    "cas": 2,
}
"""`inc` and `dec` wrap at their argument, as CUDA's do. `cas` takes the expected value, then the new one."""

REDUCTIONS = ("add", "and", "or", "xor", "smin", "smax", "umin", "umax", "fadd", "fmin", "fmax")

COLLECTIVES = {
    **_each(3, "shuffle.index shuffle.up shuffle.down shuffle.xor"),
    **_each(1, "ballot match.any"),
    "activemask": 0,
    **{f"reduce.{name}": 1 for name in REDUCTIONS},
    "opaque.uniform": 0,
}
"""A shuffle takes the value, the lane or distance, and the width. `ballot` takes an i1. A reduction, of a warp's
masked lanes or of a block, gives each the same result; votes are reductions of i1. `opaque.uniform` is any value that
is the same for all who take part."""
