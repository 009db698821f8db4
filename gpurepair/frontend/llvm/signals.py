"""Split barriers and fences, for NVPTX's intrinsics and for inline PTX."""

from __future__ import annotations

from collections.abc import Sequence

from gpurepair.frontend.llvm import warps
from gpurepair.frontend.llvm.context import Context
from gpurepair.ir.nodes import (
    ALL_SPACES,
    BOOL,
    I32,
    I64,
    Arrive,
    Await,
    Const,
    Fence,
    Operand,
    Ordering,
    ProxyFence,
    Scope,
    Space,
    Store,
)

_SCOPES = {"cta": Scope.BLOCK, "cluster": Scope.CLUSTER, **dict.fromkeys(("gpu", "gl", "sys"), Scope.GRID)}
_MBARRIER_BYTES = 8


def scope_in(modifiers: Sequence[str], default: Scope) -> Scope:
    return next((_SCOPES[word] for word in modifiers if word in _SCOPES), default)


def ordering_in(modifiers: Sequence[str], default: Ordering) -> Ordering:
    return next((ordering for ordering in Ordering if ordering in modifiers), default)


def fence(context: Context, modifiers: Sequence[str]) -> None:
    build = context.build
    if "proxy" in modifiers:
        if any(word.startswith("async") for word in modifiers):  # the other proxies carry no access that is modelled
            named = {space for space in ALL_SPACES if any(space in word for word in modifiers)}
            build.emit(ProxyFence(frozenset[Space](named or ALL_SPACES), build.position))
    elif not any(word.startswith(("mbarrier_init", "sync_restrict")) for word in modifiers):
        build.emit(Fence(scope_in(modifiers, Scope.GRID), build.position, ordering_in(modifiers, Ordering.BOTH)))
    elif "mbarrier_init" in modifiers:
        build.emit(Fence(Scope.WARP, build.position, Ordering.RELEASE))  # too narrow to release other writes


def named_barrier(context: Context, number: Operand, count: Operand | None, waits: bool) -> None:
    """The hardware counts warps, so the lanes of each meet first."""
    build = context.build
    warps.meet(context)
    build.emit(Arrive("named", number, count or Const(0, I32), build.position))
    if waits:
        build.emit(Await("named", number, build.position))


def arrive(
    context: Context,
    pointer: Operand,
    count: Operand,
    expected: Operand | None = None,
    ordering: Ordering = Ordering.RELEASE,
    scope: Scope = Scope.BLOCK,
) -> Operand:
    """Gives the token."""
    build = context.build
    token = build.variable(I64)
    build.emit(Arrive("mbarrier", pointer, count, build.position, token, expected, ordering, scope))
    return token


def arrive_after_copies(context: Context, pointer: Operand, counts: bool) -> None:
    build = context.build
    count = Const(int(counts), I32)
    build.emit(Arrive("mbarrier", pointer, count, build.position, ordering=Ordering.RELAXED, copies=True))


def test(
    context: Context,
    pointer: Operand,
    phase: Operand,
    by_parity: bool,
    ordering: Ordering = Ordering.ACQUIRE,
    scope: Scope = Scope.BLOCK,
) -> Operand:
    build = context.build
    outcome = build.variable(BOOL)
    build.emit(Await("mbarrier", pointer, build.position, phase, by_parity, ordering, scope, outcome))
    return outcome


def invalidate(context: Context, pointer: Operand) -> None:
    """Like any write, it must come after every use of the barrier."""
    context.build.emit(Store(pointer, (Const(0, I64),), context.build.position, _MBARRIER_BYTES))
