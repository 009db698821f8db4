"""The PTX instructions of pipelines: mbarriers, bulk copies and the warpgroup's matrix products."""

from __future__ import annotations

import re
from functools import partial
from math import prod

from gpurepair.errors import UnsupportedError
from gpurepair.frontend.llvm import clusters, signals
from gpurepair.frontend.llvm.builder import TRUE, Values
from gpurepair.frontend.llvm.ptx.machine import Step, names_in
from gpurepair.ir.nodes import (
    I32,
    I64,
    PTR,
    Await,
    BulkCopy,
    Commit,
    Const,
    Initialise,
    MatrixRead,
    Operand,
    Ordering,
    Queue,
    Scope,
    Wait,
)

_BLOCKING = "blocking_wait"
"""Stands in place of `try_wait` in an instruction that a loop of PTX repeats until it succeeds."""

_LABEL, _JUMP = r"[\w$%:{}]*[\w$%}]", r"bra(?:\.uni)?\s+"
_WAIT_LOOP = re.compile(
    rf"(?<![\w$%])(?P<again>[\w$%]{_LABEL}|\w)\s*:\s*mbarrier\.(?:try|test)_wait(?P<rest>\S*\s+(?P<done>[\w$%]+)\s*,[^;]*;)\s*"
    rf"(?:@\s*!\s*(?P=done)\s+{_JUMP}(?P=again)\s*;"
    rf"|@\s*(?P=done)\s+{_JUMP}(?P<out>{_LABEL})\s*;\s*(?:nanosleep[^;]*;\s*)?{_JUMP}(?P=again)\s*;\s*(?P=out)\s*:)"
)
_SHAPE = re.compile(r"m64n(\d+)k\d+")


def without_wait_loops(text: str) -> str:
    return _WAIT_LOOP.sub(rf"mbarrier.{_BLOCKING}\g<rest>", text) if "_wait" in text else text


def mbarrier(step: Step) -> None:
    context, build, action = step.context, step.build, step.modifiers[0]
    scope, none = step.scope(Scope.BLOCK), Const(0, I32)
    if action == "init":
        build.emit(Initialise(step.address(0), step.source(1, I32), build.position))
    elif action == "inval":
        signals.invalidate(context, step.address(0))
    elif action == "expect_tx":
        signals.arrive(context, step.address(0), none, step.source(1, I32), Ordering.RELAXED, scope)
    elif action == "arrive":
        amount = step.source(2, I32) if len(step.operands) > 2 else Const(1, I32)
        count, expected = (Const(1, I32), amount) if "expect_tx" in step.modifiers else (amount, None)
        step.give(signals.arrive(context, step.address(1), count, expected, step.ordering(Ordering.RELEASE), scope))
    elif action in ("try_wait", "test_wait", _BLOCKING):
        by_parity, ordering = "parity" in step.modifiers, step.ordering(Ordering.ACQUIRE)
        pointer, phase = step.address(1), step.source(2, I32 if by_parity else I64)
        if action == _BLOCKING:
            build.emit(Await("mbarrier", pointer, build.position, phase, by_parity, ordering, scope))
        step.give(TRUE if action == _BLOCKING else signals.test(context, pointer, phase, by_parity, ordering, scope))
    else:
        raise step.unsupported()


def _batch(step: Step, queue: Queue) -> bool:
    """Lowers the instruction if it commits a batch or waits for some."""
    build = step.build
    if action := step.choice("commit_group", "wait_group"):
        reads_only = "read" in step.modifiers
        build.emit(
            Commit(build.position, queue)
            if action == "commit_group"
            else Wait(step.literal(0), None, build.position, queue, reads_only)
        )
    return bool(action)


def bulk(step: Step) -> None:
    """A multicast is one copy for each block of its mask."""
    if _batch(step, "bulk") or "prefetch" in step.modifiers:
        return
    if any(word.startswith(("im2col", "tile::", "cta_group", "cp_mask")) for word in step.modifiers):
        raise step.unsupported()
    context, build, is_tensor = step.context, step.build, "tensor" in step.modifiers
    (destination, here), (source, there) = _place(step, 0), _place(step, 1)
    length = Const(0, I32) if is_tensor else step.source(2, I32)  # a box's size is bound with its tensor map
    next_operand = 2 if is_tensor else 3
    barrier = step.address(next_operand) if "mbarrier::complete_tx::bytes" in step.modifiers else None

    def copy(rank: Operand | None) -> Values:
        to, signal = (
            clusters.peer(context, pointer, rank) if pointer and rank else pointer for pointer in (destination, barrier)
        )
        assert to is not None
        build.emit(BulkCopy(to, source, length, here + there, build.position, signal, "reduce" in step.modifiers))
        return ()

    if "multicast::cluster" not in step.modifiers:
        copy(None)
        return
    mask = step.source(next_operand + 1, I32)
    for rank in range(prod(clusters.shape(context))):
        build.when(build.truth(build.binary("and", mask, 1 << rank)), partial(copy, Const(rank, I32)))


def _place(step: Step, index: int) -> tuple[Operand, Values]:
    """An address, or a tensor map with coordinates."""
    if "," not in step.operand(index):
        return step.address(index), ()
    tensor_map, *coordinates = names_in(step.operand(index).strip("[] \t\n"))
    return step.machine.read(tensor_map, PTR), tuple(step.machine.read(name, I32) for name in coordinates)


def warpgroup_product(step: Step) -> None:
    if _batch(step, "matrix") or step.modifiers[0] == "fence":
        return
    shape = next(filter(None, map(_SHAPE.fullmatch, step.modifiers)), None)
    if shape is None or "sp" in step.modifiers:
        raise UnsupportedError(f"a sparse matrix product ({step.name})")
    build, in_registers = step.build, step.operand(1).startswith("{")
    # Only types of 16 bits can be transposed. The flags follow the three scales, and a matrix in registers has none.
    flags = [bool(step.literal(index)) for index in range(6, len(step.operands))] or [False, False]
    for index, rows, transposed in [(1, 64, flags[0]), (2, int(shape[1]), flags[-1])][in_registers:]:
        build.emit(MatrixRead(Const(0, PTR), step.source(index, I64), build.position, rows, transposed))
    step.context.assumptions["no register of a wgmma is used while it is in flight"] = None
    step.give_any("a matrix product")
