"""Lowers NVPTX's intrinsics, and the operations that inline PTX shares with them."""

from __future__ import annotations

import re
from collections.abc import Callable

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm import clusters, memory, signals, warps
from gpurepair.frontend.llvm.builder import Builder, Values
from gpurepair.frontend.llvm.builtins import trap
from gpurepair.frontend.llvm.context import Context
from gpurepair.frontend.llvm.folding import bytes_constant, constant
from gpurepair.frontend.llvm.integers import multiply_24
from gpurepair.frontend.llvm.intrinsics import Call, collective
from gpurepair.ir.nodes import (
    BOOL,
    I32,
    Barrier,
    Commit,
    Const,
    Copy,
    Initialise,
    Operand,
    Return,
    Scope,
    Space,
    Touch,
    Type,
    Wait,
)

_LAUNCH = {"tid": "thread", "ntid": "block_dim", "ctaid": "block", "nctaid": "grid_dim"}
_SPACES = {"global": Space.GLOBAL, "shared": Space.SHARED, "const": Space.CONSTANT, "local": Space.PRIVATE}
_OUT_OF_REACH = {
    r"tcgen05": "an operation on tensor memory",
    r"tensormap\.(replace|cp_fenceproxy)": "a change to a tensor map",
    r"clusterlaunchcontrol": "the cancelling of a cluster's launch",
}
_PURE = (
    r"(add|sub|mul|div|rcp|sqrt|rsqrt|fma|fmin|fmax|fabs|abs|neg|ex2|lg2|sin|cos|tanh|floor|ceil|round|trunc|saturate"
    r"|prmt|sad|fns|bmsk|idp[24]a|lohi|u?(ll|[dfi]|ff|bf16|f16|e\dm\d)(x2)?(2\w+|\.to))\b"
)


def refuse_out_of_reach(name: str) -> None:
    for pattern, construct in _OUT_OF_REACH.items():
        if re.search(pattern, name):
            raise UnsupportedError(f"{construct} ({name})")


def special_register(context: Context, name: str, type: Type) -> Operand:
    build = context.build
    register, _, axis = name.partition(".")
    if "cluster" in name:
        return clusters.special_register(context, name, type)
    if register in _LAUNCH:
        return build.op(f"{_LAUNCH[register]}.{axis}", type) if axis != "w" else Const(0, type)
    if register == "laneid":
        return warps.lane(context, type)
    if register == "warpsize":
        return constant(32, type)
    if name.startswith("lanemask"):
        own = build.binary("shl", Const(1, type), warps.lane(context, type))
        below = build.binary("sub", own, 1)
        masks = {"eq": own, "lt": below, "le": build.binary("or", below, own)}
        relation = name[-2:]
        return masks.get(relation) or build.binary("xor", masks["lt" if relation == "ge" else "le"], -1)
    if register in ("dynamic_smem_size", "total_smem_size", "nsmid", "nwarpid", "gridid"):
        return build.op(f"function.{register}", type)
    return build.havoc(type, f"the special register %{name}", clock=name.startswith(("clock", "globaltimer")))


def block_barrier(context: Context, number: Operand, count: Operand | None = None) -> None:
    if count is None and number == Const(0, number.type):
        context.build.emit(Barrier(Scope.BLOCK, position=context.build.position))
    else:
        signals.named_barrier(context, number, count, waits=True)


def _matrix_product(call: Call) -> Values:
    warps.meet(call.context)
    return call.havoc("a matrix product")


def _matrix_access(call: Call, found: re.Match[str]) -> Values:
    """Which lane handles which element of a wmma tile is not specified.

    So each takes one 32nd of it, and nothing is known of which, except that fragments of one type share it out alike.
    """
    context, build = call.context, call.build
    sizes = dict(zip("mnk", map(int, found.group(1, 2, 3)), strict=True))
    action, operand, order, bits = found[4], found[5], found[6], int(found[7])
    rows, columns = (sizes[axis] for axis in {"a": "mk", "b": "kn"}.get(operand, "mn"))
    length = rows * columns // 32
    in_line = (rows if order == "col" else columns) // length
    warps.meet(context)
    context.assumptions["the lanes of a warp give wmma the same address and stride"] = None
    use = "c" if operand == "d" else operand
    turn = build.binary("urem", build.op(f"function.{use}.{order}.{rows}.{columns}.{bits}.wmma_layout", I32), 32)
    piece = build.binary("urem", build.binary("add", warps.lane(context), turn), 32)
    line, within = (build.length(build.binary(op, piece, in_line)) for op in ("udiv", "urem"))
    first = build.binary(
        "add", build.binary("mul", line, build.length(call.args[-1])), build.binary("mul", within, length)
    )
    start = (
        build.binary("udiv", build.binary("mul", first, bits), 8) if bits < 8 else build.binary("mul", first, bits // 8)
    )
    build.emit(
        Touch(
            action == "store",
            build.offset(call.args[0], start),
            bytes_constant(length * bits // 8),
            build.position,
            any_share=True,
            align=length * bits // 8,
        )
    )
    return call.havoc("a matrix fragment")


def is_in_space(context: Context, pointer: Operand, space: str) -> Operand:
    """`space` is PTX's name. A constant that the front end made is in global memory on the GPU."""
    array = context.array_of(pointer)
    if array is None or array.immutable or space.startswith("param"):
        return context.build.op(f"function.isspacep.{space}", BOOL, pointer)
    return Const(int(array.space == _SPACES.get(space.partition("::")[0])), BOOL)


def reducing_barrier(context: Context, op: str, number: Operand, predicate: Operand) -> Operand:
    if number != Const(0, number.type):
        raise UnsupportedError("a reduction at a named barrier")
    block_barrier(context, number)
    if op == "popc":
        return collective(context, "reduce.add", I32, Scope.BLOCK, None, context.build.resize(predicate, I32))
    return collective(context, f"reduce.{op}", BOOL, Scope.BLOCK, None, predicate)


def copy_async(context: Context, destination: Operand, source: Operand, size: int, read: Operand | None) -> None:
    """`read` is how many of the bytes come from the source; the rest are zeros."""
    build = context.build
    if read is None or read == Const(size, read.type):
        build.emit(Copy(destination, source, bytes_constant(size), build.position, size, "async"))
        return
    count = build.length(read)
    rest = build.binary("sub", bytes_constant(size), count)

    def part(to: Operand, start: Operand, length: Operand, align: int) -> None:
        def emit() -> Values:
            build.emit(Copy(to, start, length, build.position, align, "async"))
            return ()

        build.when(build.truth(length), emit)

    part(destination, source, count, size)
    part(build.offset(destination, count), context.zeros(), rest, 1)


def wait_all(build: Builder) -> None:
    build.emit(Commit(build.position))
    build.emit(Wait(0, None, build.position))


def _barrier(call: Call, found: re.Match[str]) -> Values:
    block_barrier(call.context, call.args[0], call.args[1] if found[1] == "count" else None)
    return ()


def _named_arrival(call: Call, found: re.Match[str]) -> Values:
    signals.named_barrier(call.context, call.args[0], call.args[1], waits=False)
    return ()


def _cluster_barrier(call: Call, found: re.Match[str]) -> Values:
    clusters.barrier(call.context, waits=found[1] == "wait", relaxed=bool(found[2]))
    return ()


def _mbarrier(call: Call, found: re.Match[str]) -> Values:
    """Those of `cuda_awbarrier_primitives.h`. The other headers write PTX."""
    context, pointer = call.context, call.args[0]
    if found[1] == "init":
        call.build.emit(Initialise(pointer, call.args[1], call.build.position))
    elif found[1] == "inval":
        signals.invalidate(context, pointer)
    elif found[1] == "test.wait":
        return (signals.test(context, pointer, call.args[1], by_parity=False),)
    else:
        return (signals.arrive(context, pointer, call.args[1] if len(call.args) > 1 else Const(1, I32)),)
    return ()


def _copies_arrive(call: Call, found: re.Match[str]) -> Values:
    signals.arrive_after_copies(call.context, call.args[0], counts=bool(found[1]))
    return ()


def _warp_barrier(call: Call, found: re.Match[str]) -> Values:
    warps.barrier(call.context, call.args[0])
    return ()


def _shuffle(call: Call, found: re.Match[str]) -> Values:
    mask, args = (call.args[0], call.args[1:]) if found[1] else (None, call.args)
    return warps.shuffle(call.context, found[2], mask, *args)[: len(call.types)]


def _fence(call: Call, found: re.Match[str]) -> Values:
    signals.fence(call.context, call.name.split("."))
    return ()


def _atomic(call: Call, found: re.Match[str]) -> Values:
    names = {"exch": "exchange", "min": "smin", "max": "smax"}
    op = "fadd" if found[2] == "f" and found[1] == "add" else names.get(found[1], found[1])
    scope = Scope.BLOCK if found[3] == "cta" else Scope.GRID
    return (memory.atomic(call.context, op, call.args[0], call.args[1:], call.types[0], scope),)


def _copy(call: Call, found: re.Match[str]) -> Values:
    copy_async(call.context, call.args[0], call.args[1], int(found[1]), call.args[2] if len(call.args) > 2 else None)
    return ()


def _batch(call: Call, found: re.Match[str]) -> Values:
    build = call.build
    if found[1] == "wait.all":
        wait_all(build)
    else:
        build.emit(
            Commit(build.position) if found[1] == "commit.group" else Wait(call.literal(0), None, build.position)
        )
    return ()


def _exit(call: Call, found: re.Match[str]) -> Values:
    call.build.end(Return(False, call.build.position))
    return ()


def _multiply_24(call: Call, found: re.Match[str]) -> Values:
    return (call.build.resize(multiply_24(call.build, call.args[0], call.args[1], not found[1]), I32),)


def _reduction(call: Call, found: re.Match[str]) -> Values:
    op = {"min": "smin", "max": "smax"}.get(found[1], found[1])
    return (warps.exchange(call.context, f"reduce.{op}", I32, call.args[1], call.args[0]),)


_RULES: dict[str, Callable[[Call, re.Match[str]], Values]] = {
    r"read\.ptx\.sreg\.(.*)": lambda c, m: (special_register(c.context, m[1], c.types[0]),),
    r"barrier\.cta\.sync(?:\.aligned)?\.(all|count)": _barrier,
    r"barrier\.cta\.red\.(\w+)(?:\.aligned)?\.all": lambda c, m: (reducing_barrier(c.context, m[1], *c.args),),
    r"barrier\.cta\.arrive": _named_arrival,
    r"barrier\.cluster\.(arrive|wait)(\.relaxed)?": _cluster_barrier,
    r"mbarrier\.(init|inval|test\.wait|arrive|arrive\.noComplete)(\.shared)?$": _mbarrier,
    r"cp\.async\.mbarrier\.arrive(\.noinc)?": _copies_arrive,
    r"mapa": lambda c, m: (clusters.peer(c.context, *c.args),),
    r"bar\.warp\.sync": _warp_barrier,
    r"shfl\.(sync\.)?(\w+)": _shuffle,
    r"vote\.(\w+)\.sync": lambda c, m: (warps.vote(c.context, m[1], c.args[0], c.args[1]),),
    r"vote\.(\w+)": lambda c, m: (warps.vote(c.context, m[1], None, c.args[0]),),
    r"match\.(any|all)": lambda c, m: warps.match(c.context, m[1], *c.args),
    r"redux\.sync\.(add|and|or|xor|u?min|u?max)$": _reduction,
    r"activemask": lambda c, m: (warps.active_mask(c.context),),
    r"elect\.sync": lambda c, m: warps.elect(c.context, c.args[0]),
    r"membar|fence": _fence,
    r"atomic\.(\w+)\.gen\.([if])\.(cta|sys)": _atomic,
    r"ld[gu]\.global": lambda c, m: memory.read(c.context, c.args[0], c.instruction.type.leaves, c.literal(1)),
    r"cp\.async\.c[ag]\.shared\.global\.(\d+)": _copy,
    r"cp\.async\.(commit\.group|wait\.group|wait\.all)": _batch,
    r"mulhi\.(u?)": lambda c, m: c.each("umulhi" if m[1] else "smulhi"),
    r"mul24\.(u?)": _multiply_24,
    r"isspacep\.([a-z]+)": lambda c, m: (is_in_space(c.context, c.args[0], m[1]),),
    r"wmma\.m(\d+)n(\d+)k(\d+)\.(load|store)\.([abcd])\.(row|col)\.stride\.[a-z]+(\d+)": _matrix_access,
    r"reflect|texsurf\.handle": lambda c, m: c.opaque(c.name),
    r"mma\.|wmma\..*\.mma\.|movmatrix": lambda c, m: _matrix_product(c),
    r"tex\.|tld4\.|txq\.": lambda c, m: c.havoc("a texture fetch"),
    r"nanosleep|griddepcontrol|prefetch|setmaxnreg|pm\.event": lambda c, m: (),
    r"exit": _exit,
    r"trap": lambda c, m: trap(c),
}


def lower_nvvm(call: Call) -> Values:
    """The call's name comes without `llvm.nvvm.`."""
    refuse_out_of_reach(call.name)
    for pattern, rule in _RULES.items():
        if found := re.match(pattern, call.name):
            return rule(call, found)
    if re.match(_PURE, call.name):
        return call.opaque(call.name)
    raise UnsupportedError(f"the intrinsic 'llvm.nvvm.{call.name}'")
