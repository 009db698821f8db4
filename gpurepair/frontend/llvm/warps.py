"""What the lanes of a warp do together, for NVPTX's intrinsics and for inline PTX.

These instructions know 32 lanes. Under HIP's wavefront of 64, each half of it is such a warp.
"""

from __future__ import annotations

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm.builder import TRUE, Values
from gpurepair.frontend.llvm.context import Context
from gpurepair.frontend.llvm.folding import constant
from gpurepair.frontend.llvm.intrinsics import collective, lanes
from gpurepair.ir.nodes import ALL_SPACES, BOOL, I32, I64, Barrier, Const, Operand, Scope, Space, Type
from gpurepair.ir.operations import ELECT

_WARP = 32
_ALL = constant(-1, I32)
_SHUFFLES = {"idx": "index", "up": "up", "down": "down", "bfly": "xor"}
_GIVE_MASKS = ("ballot", "match.any", "activemask")


def lane(context: Context, type: Type = I32) -> Operand:
    own = context.build.op("lane", type)
    return context.build.binary("and", own, _WARP - 1) if _is_wavefront(context) else own


def _is_wavefront(context: Context) -> bool:
    if context.options.warp_size not in (_WARP, 2 * _WARP):
        raise UnsupportedError(f"an instruction for 32 lanes in a warp of {context.options.warp_size}")
    return context.options.warp_size != _WARP


def _first_lane(context: Context) -> Operand:
    return context.build.binary("and", context.build.op("lane", I64), _WARP)


def _widened(context: Context, mask: Operand) -> Operand:
    build = context.build
    return build.binary("shl", build.resize(mask, I64), _first_lane(context)) if _is_wavefront(context) else mask


def exchange(context: Context, op: str, type: Type, mask: Operand | None, *args: Operand) -> Operand:
    """With no mask, as before Volta, it is among the lanes that are there."""
    build, among = context.build, _widened(context, active_mask(context) if mask is None else mask)
    if op not in _GIVE_MASKS or not _is_wavefront(context):
        return collective(context, op, type, Scope.WARP, among, *args)
    bits = collective(context, op, I64, Scope.WARP, among, *args)
    return build.resize(build.binary("lshr", bits, _first_lane(context)), type)


def active_mask(context: Context) -> Operand:
    return exchange(context, "activemask", I32, _ALL)


def barrier(context: Context, mask: Operand, spaces: frozenset[Space] = ALL_SPACES) -> None:
    among = lanes(context, Scope.WARP, _widened(context, mask))
    context.build.emit(Barrier(Scope.WARP, spaces, among, context.build.position))


def meet(context: Context, mask: Operand = _ALL) -> None:
    """All these lanes must reach the instruction, which orders no memory."""
    barrier(context, mask, frozenset())


def elect(context: Context, mask: Operand) -> Values:
    """The leader's lane, and whether that is this one. The same lanes always elect the same leader, but any."""
    build = context.build
    meet(context, mask)
    choice = build.binary("and", build.op(ELECT, I32, mask), _WARP - 1)
    if mask != _ALL:
        is_member = build.truth(build.binary("and", build.binary("lshr", mask, choice), 1))
        choice = build.select(is_member, choice, build.op("cttz", I32, mask))
    return choice, build.compare("eq", lane(context), choice)


def shuffle(context: Context, mode: str, mask: Operand | None, value: Operand, other: Operand, c: Operand) -> Values:
    """The value, and whether its lane was in range. `c` packs the segment mask and the last lane to take from."""
    build = context.build
    segments = build.binary("and", build.binary("lshr", c, 8), 31)
    width = build.binary("sub", Const(32, I32), segments)
    other, last = build.binary("and", other, 31), build.binary("sub", width, 1)
    result = exchange(context, f"shuffle.{_SHUFFLES[mode]}", value.type, mask, value, other, width)
    clamp = build.binary("and", c, last)
    usual = build.compare("eq", clamp, 0 if mode == "up" else last)
    result = build.select(usual, result, build.havoc(value.type, "a shuffle with an unusual clamp"))
    own = lane(context)
    first = build.binary("and", own, segments)
    bound = build.binary("or", first, clamp)
    if mode == "up":
        return result, build.compare("sle", bound, build.binary("sub", own, other))
    if mode == "idx":
        source = build.binary("or", first, build.binary("and", other, last))
    else:
        source = build.binary("add" if mode == "down" else "xor", own, other)
    return result, build.compare("sle", source, bound)


def vote(context: Context, mode: str, mask: Operand | None, predicate: Operand) -> Operand:
    if mode == "ballot":
        return exchange(context, "ballot", I32, mask, predicate)
    if mode == "uni":
        return context.build.compare("eq", vote(context, "all", mask, predicate), vote(context, "any", mask, predicate))
    return exchange(context, "reduce.and" if mode == "all" else "reduce.or", BOOL, mask, predicate)


def match(context: Context, mode: str, mask: Operand, value: Operand) -> Values:
    build = context.build
    peers = exchange(context, "match.any", I32, mask, value)
    if mode == "any":
        return (peers,)
    same = build.compare("eq", peers, vote(context, "ballot", mask, TRUE))
    return build.select(same, peers, Const(0, I32)), same
