"""The PTX instructions that reach memory or other threads."""

from __future__ import annotations

from collections.abc import Callable

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm import memory, nvvm
from gpurepair.frontend.llvm.builder import Values
from gpurepair.frontend.llvm.folding import bytes_constant
from gpurepair.frontend.llvm.intrinsics import collective
from gpurepair.frontend.llvm.ptx.machine import PACKED, Step
from gpurepair.frontend.llvm.types import Leaf
from gpurepair.ir.nodes import BOOL, I32, Commit, Const, Fence, Operand, Return, Scope, Touch, Wait
from gpurepair.ir.operations import ATOMICS, COLLECTIVES

_STRONG = ("relaxed", "acquire", "release", "acq_rel")
_MATRIX_ROW_BYTES, _MATRIX_ROWS = 16, 8


def _scope(step: Step) -> Scope:
    return Scope.BLOCK if "cta" in step.modifiers else Scope.GRID


def _literal(step: Step, index: int) -> int:
    value = step.source(index, I32)
    if not isinstance(value, Const):
        raise step.unsupported()
    return value.bits


def _leaves(step: Step, count: int) -> list[Leaf]:
    return [Leaf(index * step.type.size, step.type, step.type.size) for index in range(count)]


def _atomics(step: Step, op: str, pointer: Operand, count: int, *args: Values) -> Values:
    """One for each element of a vector, and for each half of a packed pair."""
    build, lane = step.build, PACKED.get(step.type_names[-1], step.type)
    lanes = [lane] * (count * step.type.bits // lane.bits)
    split = [build.regroup(arg, lanes) for arg in args]
    if step.choice("acquire", "release", "acq_rel"):
        build.emit(Fence(_scope(step), build.position))
    old = [
        memory.atomic(
            step.context, op, build.offset(pointer, i * lane.size), tuple(a[i] for a in split), lane, _scope(step)
        )
        for i in range(len(lanes))
    ]
    return build.regroup(old, [step.type] * count)


def _load(step: Step) -> None:
    count, pointer = len(step.destinations), step.address(1)
    if "param" in step.modifiers:
        raise step.unsupported()
    if step.choice(*_STRONG):
        values = _atomics(step, "load", pointer, count)
    else:
        values = memory.read(step.context, pointer, _leaves(step, count), count * step.type.size)
    step.give(*values, signed=step.signed)


def _store(step: Step) -> None:
    pointer, values = step.address(0), step.vector(1, step.type)
    if step.choice("param", "async"):
        raise step.unsupported()
    if step.choice(*_STRONG):
        _atomics(step, "exchange", pointer, len(values), values)
    else:
        memory.write(step.context, pointer, _leaves(step, len(values)), values, len(values) * step.type.size)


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
        nvvm.warp_barrier(context, step.source(0, I32))
    elif "sync" in step.modifiers:
        nvvm.block_barrier(context, step.source(0, I32), step.source(1, I32) if operands > 1 else None)
    elif (op := step.choice("popc", "and", "or")) and operands == 3:
        step.give(nvvm.reducing_barrier(context, op, step.source(1, I32), step.source(2, BOOL)))
    else:
        raise UnsupportedError("a named barrier")


def _mask(step: Step, index: int) -> Operand | None:
    return step.source(index, I32) if "sync" in step.modifiers else None


def _mode(step: Step, *modes: str) -> str:
    if not (mode := step.choice(*modes)):
        raise step.unsupported()
    return mode


def _shuffle(step: Step) -> None:
    step.give(*nvvm.shuffle(step.context, _mode(step, "up", "down", "bfly", "idx"), _mask(step, 4), *step.sources(3)))


def _vote(step: Step) -> None:
    mode = _mode(step, "all", "any", "uni", "ballot")
    step.give(nvvm.vote(step.context, mode, _mask(step, 2), step.source(1, BOOL)))


def _match(step: Step) -> None:
    step.give(*nvvm.match(step.context, _mode(step, "any", "all"), step.source(2, I32), step.source(1)))


def _reduce(step: Step) -> None:
    op = "reduce." + _operation(step, step.choice("add", "and", "or", "xor", "min", "max"))
    if op not in COLLECTIVES or "abs" in step.modifiers:
        raise step.unsupported()
    step.give(collective(step.context, op, step.type, Scope.WARP, _mask(step, 2), step.source(1)))


def _matrix_access(step: Step) -> None:
    """Each of the first lanes names one row, and is taken to be the one that reads or writes it."""
    build, writes = step.build, step.opcode == "stmatrix"
    _mode(step, "m8n8")
    pointer, rows = step.address(0 if writes else 1), _MATRIX_ROWS * int(_mode(step, "x1", "x2", "x4")[1])

    nvvm.meet_warp(build)
    step.context.assumptions[f"{step.opcode} accesses each row on behalf of the lane that gives its address"] = None

    def touch() -> Values:
        build.emit(Touch(writes, pointer, bytes_constant(_MATRIX_ROW_BYTES), build.position))
        return ()

    if rows < 32:
        build.when(build.compare("ult", build.op("lane", I32), rows), touch)
    else:
        touch()
    if not writes:
        step.give_any("a matrix fragment")


def _copy(step: Step) -> None:
    build = step.build
    action = _mode(step, "commit_group", "wait_group", "wait_all", "ca", "cg")
    if action == "commit_group":
        build.emit(Commit(build.position))
    elif action == "wait_group":
        build.emit(Wait(_literal(step, 0), None, build.position))
    elif action == "wait_all":
        nvvm.wait_all(build)
    else:
        size, read = _literal(step, 2), None
        if len(step.operands) > 3 + ("L2::cache_hint" in step.modifiers):
            is_flag = step.machine.types.get(step.operand(3).lstrip("!")) == BOOL
            read = step.source(3, BOOL if is_flag else I32)
            read = build.select(read, Const(0, I32), Const(size, I32)) if is_flag else read
        nvvm.copy_async(step.context, step.address(0), step.address(1), size, read)


def _stop(step: Step) -> None:
    step.build.end(Return(step.opcode != "exit", step.build.position))


def _matrix_product(step: Step) -> None:
    if step.opcode == "wmma":
        _mode(step, "mma")
    nvvm.meet_warp(step.build)
    step.give_any("a matrix product")


EFFECTS: dict[str, Callable[[Step], None]] = {
    **dict.fromkeys(("ld", "ldu"), _load),
    **dict.fromkeys(("atom", "red"), _atomic),
    **dict.fromkeys(("bar", "barrier"), _barrier),
    **dict.fromkeys(("ldmatrix", "stmatrix"), _matrix_access),
    **dict.fromkeys(("trap", "exit"), _stop),
    **dict.fromkeys(("membar", "fence"), lambda step: step.build.emit(Fence(_scope(step), step.build.position))),
    **dict.fromkeys(("mma", "wmma", "movmatrix"), _matrix_product),
    **dict.fromkeys(("tex", "tld4", "txq"), lambda step: step.give_any("a texture fetch")),
    "st": _store,
    "cp": _copy,
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "activemask": lambda step: step.give(collective(step.context, "activemask", I32, Scope.WARP, None)),
}
HINTS = {"griddepcontrol", "prefetch", "prefetchu", "nanosleep", "setmaxnreg", "pmevent", "applypriority", "brkpt"}
"""They change no value. The wait for an earlier grid orders nothing within this one."""
