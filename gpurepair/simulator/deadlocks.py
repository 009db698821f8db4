"""Reports of waits that can never end: who waits for whom, and what the barrier lacks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpurepair.ir.nodes import Statement
from gpurepair.results import Defect, Occurrence
from gpurepair.simulator.findings import Finding
from gpurepair.simulator.observer import Iterations
from gpurepair.simulator.phases import SplitBarrier, Waiter
from gpurepair.simulator.state import State
from gpurepair.simulator.values import Vector

_MOST_PARTIES = 5


class Blocked(NamedTuple):
    statement: Statement
    lanes: Vector
    iterations: Iterations


def report_stuck_phase(state: State, waiters: Sequence[Waiter], others: Iterable[Blocked]) -> None:
    """The barrier to blame is one that has had part of what it needs, if there is one."""
    first = max(waiters, key=lambda waiter: (waiter.barrier.count is None, _is_begun(waiter.barrier)))
    barrier = first.barrier
    lack, advice = _lack(barrier)
    blocked = [*(Blocked(each.statement, each.lanes, each.iterations) for each in (first, *waiters)), *others]
    arrival = (barrier.last_arrival,) if barrier.last_arrival else ()
    report(state, f"deadlock: a wait at {barrier.name} never ends, since {lack}", blocked, advice, arrival)


def report(
    state: State, message: str, blocked: Sequence[Blocked], advice: str, more: tuple[Occurrence, ...] = ()
) -> None:
    """It names one thread for each place at which the first one's cluster waits."""
    wave = state.wave
    span = wave.stride * wave.geometry.cluster_blocks
    home = blocked[0].lanes[0] // span
    parties: dict[int, tuple[Statement, Occurrence]] = {}
    for statement, lanes, iterations in blocked:
        for lane in lanes[lanes // span == home][:1]:
            occurrence = Occurrence(statement.position, "wait", wave.thread(lane), iterations)
            parties.setdefault(id(statement), (statement, occurrence))
    statements, occurrences = zip(*list(parties.values())[:_MOST_PARTIES], strict=True)
    defect = Defect("deadlock", message, (*occurrences, *more), advice=advice)
    state.findings.seen.setdefault("deadlock", Finding(defect, statements))


def _is_begun(barrier: SplitBarrier) -> bool:
    return bool(barrier.arrived or barrier.expected_bytes or barrier.delivered_bytes)


def _lack(barrier: SplitBarrier) -> tuple[str, str]:
    phase, count, arrived = f"phase {barrier.phase}", barrier.count, barrier.arrived
    if count is None:
        return "it is not initialised", "initialise it with a count of at least 1, before a barrier of the block"
    if count == 0:
        return "some threads never arrive", "every thread must arrive, or exit"
    if 0 < arrived < count:
        return (
            f"{phase} gets {arrived} of its {count} arrivals",
            f"unless an arrival is skipped, the count would have to be {arrived}",
        )
    if arrived > count:
        return (
            f"{phase} gets {arrived} arrivals where it takes {count}",
            f"unless some are meant for the next phase, the count would have to be {arrived}",
        )
    if arrived:
        return (
            f"{phase} expects {barrier.expected_bytes} bytes and gets {barrier.delivered_bytes}",
            f"unless a copy is missing, the expected bytes would have to be {barrier.delivered_bytes}",
        )
    return (
        f"nobody arrives for {phase}",
        f"unless an arrival is skipped, the wait is for the phase before, and its parity would have to be "
        f"{1 - barrier.phase % 2}",
    )
