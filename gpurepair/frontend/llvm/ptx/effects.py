"""The PTX instructions that reach memory or other threads."""

from __future__ import annotations

from collections.abc import Callable

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm import clusters, memory, nvvm, signals, warps
from gpurepair.frontend.llvm.builder import Values
from gpurepair.frontend.llvm.folding import bytes_constant
from gpurepair.frontend.llvm.ptx import asynchronous
from gpurepair.frontend.llvm.ptx.machine import PACKED, Step, names_in
from gpurepair.frontend.llvm.types import Leaf
from gpurepair.ir.nodes import BOOL, I32, I64, PTR, Claim, Commit, Const, Operand, Ordering, Return, Scope, Touch, Wait
from gpurepair.ir.operations import ATOMICS, COLLECTIVES

_STRONG = ("relaxed", "acquire", "release", "acq_rel")
_MATRIX_ROW_BYTES, _MATRIX_ROWS = 16, 8
_SURFACE_AXES = {"x": (1, 1 << 22), "y": (1 << 22, 1 << 17), "z": (1 << 39, 0)}
"""The bytes from one coordinate to the next, and how many there can be."""


def _leaves(step: Step, count: int) -> list[Leaf]:
    return [Leaf(index * step.type.size, step.type, step.type.size) for index in range(count)]


def _atomics(step: Step, op: str, pointer: Operand, count: int, *args: Values) -> Values:
    """One for each element of a vector, and for each half of a packed pair."""
    build, lane = step.build, PACKED.get(step.type_names[-1], step.type)
    lanes = [lane] * (count * step.type.bits // lane.bits)
    split = [build.regroup(arg, lanes) for arg in args]
    scope, ordering = step.scope(Scope.GRID), step.ordering(Ordering.RELAXED)
    if step.opcode == "red":  # its read forms no acquire pattern
        ordering = Ordering.RELEASE if ordering.releases else Ordering.RELAXED
    old = []
    for i in range(len(lanes)):
        at, own = build.offset(pointer, i * lane.size), tuple(a[i] for a in split)
        align = len(lanes) * lane.size if i == 0 and len(lanes) > 1 else 1
        old.append(memory.atomic(step.context, op, at, own, lane, scope, ordering, align))
    return build.regroup(old, [step.type] * count)


def _load(step: Step) -> None:
    count, pointer = len(step.destinations), step.address(1)
    if "param" in step.modifiers:
        raise step.unsupported()
    if step.choice(*_STRONG):
        values = _atomics(step, "load", pointer, count)
    else:
        values = memory.read(
            step.context, pointer, _leaves(step, count), count * step.type.size, "volatile" in step.modifiers
        )
    step.give(*values, signed=step.signed)


def _store(step: Step) -> None:
    pointer, values = step.address(0), step.vector(1, step.type)
    if step.choice("param", "async"):
        raise step.unsupported()
    if step.choice(*_STRONG):
        _atomics(step, "exchange", pointer, len(values), values)
    else:
        leaves, volatile = _leaves(step, len(values)), "volatile" in step.modifiers
        memory.write(step.context, pointer, leaves, values, len(values) * step.type.size, volatile)


def _operation(step: Step, name: str) -> str:
    if step.type.is_float or step.type_names[-1] in PACKED:
        return f"f{name}"
    return ("s" if step.signed else "u") + name if name in ("min", "max") else name.replace("exch", "exchange")


def _atomic(step: Step) -> None:
    first = int(step.opcode == "atom")
    op = _operation(step, step.choice("add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas"))
    if op not in ATOMICS or "async" in step.modifiers:
        raise step.unsupported()
    args = [step.vector(first + 1 + index, step.type) for index in range(ATOMICS[op])]
    old = _atomics(step, op, step.address(first), len(args[0]), *args)
    if first:
        step.give(*old)


def _barrier(step: Step) -> None:
    context, operands = step.context, len(step.operands)
    if "warp" in step.modifiers:
        warps.barrier(context, step.source(0, I32))
    elif "cluster" in step.modifiers:
        clusters.barrier(context, "wait" in step.modifiers, "relaxed" in step.modifiers)
    elif "arrive" in step.modifiers:
        signals.named_barrier(context, step.source(0, I32), step.source(1, I32), waits=False)
    elif "sync" in step.modifiers:
        nvvm.block_barrier(context, step.source(0, I32), step.source(1, I32) if operands > 1 else None)
    elif (op := step.choice("popc", "and", "or")) and operands == 3:
        step.give(nvvm.reducing_barrier(context, op, step.source(1, I32), step.source(2, BOOL)))
    else:
        raise UnsupportedError("a reduction at a named barrier")


def _mask(step: Step, index: int) -> Operand | None:
    return step.source(index, I32) if "sync" in step.modifiers else None


def _mode(step: Step, *modes: str) -> str:
    if not (mode := step.choice(*modes)):
        raise step.unsupported()
    return mode


def _shuffle(step: Step) -> None:
    step.give(*warps.shuffle(step.context, _mode(step, "up", "down", "bfly", "idx"), _mask(step, 4), *step.sources(3)))


def _vote(step: Step) -> None:
    mode = _mode(step, "all", "any", "uni", "ballot")
    step.give(warps.vote(step.context, mode, _mask(step, 2), step.source(1, BOOL)))


def _match(step: Step) -> None:
    step.give(*warps.match(step.context, _mode(step, "any", "all"), step.source(2, I32), step.source(1)))


def _reduce(step: Step) -> None:
    op = "reduce." + _operation(step, step.choice("add", "and", "or", "xor", "min", "max"))
    if op not in COLLECTIVES or "abs" in step.modifiers:
        raise step.unsupported()
    step.give(warps.exchange(step.context, op, step.type, _mask(step, 2), step.source(1)))


def _matrix_access(step: Step) -> None:
    """Each of the first lanes names one row, and is taken to be the one that reads or writes it."""
    build, writes = step.build, step.opcode == "stmatrix"
    _mode(step, "m8n8")
    pointer, rows = step.address(0 if writes else 1), _MATRIX_ROWS * int(_mode(step, "x1", "x2", "x4")[1])

    warps.meet(step.context)
    step.context.assumptions[f"{step.opcode} accesses each row on behalf of the lane that gives its address"] = None

    def touch() -> Values:
        build.emit(Touch(writes, pointer, bytes_constant(_MATRIX_ROW_BYTES), build.position, align=_MATRIX_ROW_BYTES))
        return ()

    if rows < 32:
        build.when(build.compare("ult", warps.lane(step.context), rows), touch)
    else:
        touch()
    if not writes:
        step.give_any("a matrix fragment")


def _copy(step: Step) -> None:
    build = step.build
    action = _mode(step, "bulk", "mbarrier", "commit_group", "wait_group", "wait_all", "ca", "cg")
    if action == "bulk":
        asynchronous.bulk(step)
    elif action == "mbarrier":
        signals.arrive_after_copies(step.context, step.address(0), counts="noinc" in step.modifiers)
    elif action == "commit_group":
        build.emit(Commit(build.position))
    elif action == "wait_group":
        build.emit(Wait(step.literal(0), None, build.position))
    elif action == "wait_all":
        nvvm.wait_all(build)
    else:
        size, read = step.literal(2), None
        if len(step.operands) > 3 + ("L2::cache_hint" in step.modifiers):
            is_flag = step.machine.types.get(step.operand(3).lstrip("!")) == BOOL
            read = step.source(3, BOOL if is_flag else I32)
            read = build.select(read, Const(0, I32), Const(size, I32)) if is_flag else read
        nvvm.copy_async(step.context, step.address(0), step.address(1), size, read)


def _surface_access(step: Step) -> None:
    """A surface is an array whose rows and layers lie further apart than in the largest that CUDA allows."""
    build, writes = step.build, step.opcode == "sust"
    geometry = _mode(step, "1d", "2d", "3d", "a1d", "a2d")
    if "clamp" in step.modifiers:
        raise UnsupportedError("a surface access that is clamped to the edge")
    _mode(step, "b")
    handle, *names = names_in(step.operand(0 if writes else 1).strip("[]"))
    axes = {"1d": "x", "2d": "xy", "3d": "xyz", "a1d": "zx", "a2d": "zxy"}[geometry]
    step.context.assumptions["surface coordinates are in range"] = None
    pointer = step.machine.read(handle, PTR)
    for axis, name in zip(axes, names, strict=False):
        coordinate, (stride, extent) = step.machine.read(name, I32), _SURFACE_AXES[axis]
        if extent and "trap" in step.modifiers:
            build.emit(Claim("assume", build.compare("ult", coordinate, extent), "", build.position))
        pointer = build.offset(pointer, build.binary("mul", build.resize(coordinate, I64, signed=True), stride))
    if writes:
        values = step.vector(1, step.type)
        memory.write(step.context, pointer, _leaves(step, len(values)), values, step.type.size)
    else:
        step.give(*memory.read(step.context, pointer, _leaves(step, len(step.destinations)), step.type.size))


def _stop(step: Step) -> None:
    step.build.end(Return(step.opcode != "exit", step.build.position))


def _matrix_product(step: Step) -> None:
    if step.opcode == "wmma":
        _mode(step, "mma")
    warps.meet(step.context)
    step.give_any("a matrix product")


EFFECTS: dict[str, Callable[[Step], None]] = {
    **dict.fromkeys(("ld", "ldu"), _load),
    **dict.fromkeys(("atom", "red"), _atomic),
    **dict.fromkeys(("bar", "barrier"), _barrier),
    **dict.fromkeys(("ldmatrix", "stmatrix"), _matrix_access),
    **dict.fromkeys(("trap", "exit"), _stop),
    **dict.fromkeys(("membar", "fence"), lambda step: signals.fence(step.context, step.modifiers)),
    **dict.fromkeys(("mma", "wmma", "movmatrix"), _matrix_product),
    **dict.fromkeys(("tex", "tld4", "txq"), lambda step: step.give_any("a texture fetch")),
    **dict.fromkeys(("suld", "sust"), _surface_access),
    "st": _store,
    "cp": _copy,
    "mbarrier": asynchronous.mbarrier,
    "wgmma": asynchronous.warpgroup_product,
    "mapa": lambda step: step.give(clusters.peer(step.context, step.source(1, PTR), step.source(2, I32))),
    "createpolicy": lambda step: step.give_any("a cache policy"),
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "activemask": lambda step: step.give(warps.active_mask(step.context)),
    "elect": lambda step: step.give(*warps.elect(step.context, step.source(1, I32))),
}
HINTS = {"griddepcontrol", "prefetch", "prefetchu", "nanosleep", "setmaxnreg", "pmevent", "applypriority", "brkpt"}
"""They change no value. The wait for an earlier grid orders nothing within this one."""
