"""Races in a kernel whose flags, counters and locks order its accesses, and whether its spins end."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from gpurepair.engine.events import Access, Repeat
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import ANYWHERE, Dataflow
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, eq, lt, truth
from gpurepair.symbolic.terms import Term
from gpurepair.verifier.handoffs.patterns import Need, Pattern, Side, is_meeting, patterns_in
from gpurepair.verifier.handoffs.signals import Signal, Signals, Spin, View
from gpurepair.verifier.pairing import Case, Pairing, Relation
from gpurepair.verifier.races import Races, Setting

_IN_ORDER = "a block that waits for one of a lower index does not keep that one from running"

_Rank = Callable[[Spin, Signal, View | None], Term]
"""That a thread's write comes before the spin in some well-founded order, which each thread's own run follows."""


def handed_over(flow: Dataflow) -> frozenset[str]:
    """The arrays that signals may order. Lock-step says nothing of their contents.

    Left out are the shared ones that tell a block what its atomic returned. Barriers must order those.
    """
    results = {each.target for each in flow.statements if isinstance(each, il.Atomic)}
    stores = (each for each in flow.statements if isinstance(each, il.Store))
    told = {
        name for each in stores if results & flow.sources(each.values, False) for name in flow.targets(each.pointer)
    }
    written = {name for name, _ in flow.writes(flow.statements)}
    return frozenset(
        array.name
        for array in flow.kernel.arrays
        if (array.name in written or ANYWHERE in written) and array.space in il.ALL_SPACES
        if not (array.space is il.Space.SHARED and array.name in told)
    )


class HandoffRaces(Races):
    @cached_property
    def _signals(self) -> Signals:
        return Signals(self._summary, self._solver)

    @cached_property
    def _patterns(self) -> list[Pattern]:
        return list(patterns_in(self._signals).values())

    @property
    def sees_patterns(self) -> bool:
        return bool(self._patterns)

    def _ordered(self, case: Case, pairing: Pairing, setting: Setting) -> Term:
        first, second = case.first, case.second
        assert isinstance(first, Access) and isinstance(second, Access)
        ordered = super()._ordered(case, pairing, setting)
        is_opaque = (
            first.array is second.array and first.array and first.array.name in self._summary.policy.memory.untracked
        )
        if ordered is TRUE or not is_opaque or {first.mode, second.mode} != {"now"}:
            return ordered
        scope = il.Scope.GRID if pairing.relation is Relation.OTHER_BLOCK else il.Scope.BLOCK
        one, other = Side(first, pairing.first), Side(second, pairing.second)
        directions = ((one, other, "setter"), (other, one, "other setter"))
        return any_of(
            (
                ordered,
                *(
                    p.orders(a, b, scope, f"{name} {i}")
                    for i, p in enumerate(self._patterns)
                    for a, b, name in directions
                ),
            )
        )

    def search_singly(self) -> bool:
        return True

    def ending_loops(self) -> set[Repeat]:
        """A lock is always given back. The other spins end if each waits for a write that is earlier in one order."""
        needs = [need for pattern in self._patterns for need in pattern.needs]
        ranks = [self._in_one_block, self._by_block, self._by_thread]
        ranks += [self._by_text] if self._summary.inputs.launch.is_cooperative else []
        rank = next((rank for rank in ranks if all(self._is_met(need, rank) for need in needs)), None)
        if rank in (self._by_block, self._by_thread) and any(self._crosses_blocks(need) for need in needs):
            self.assumptions[_IN_ORDER] = None
        return {spin.loop for pattern in self._patterns for spin in pattern.spins} if rank else set()

    def _is_met(self, need: Need, rank: _Rank) -> bool:
        options = (all_of((exists, rank(need.spin, write, theirs))) for write, theirs, exists in need.writes)
        return self._signals.holds(need.spin.loop, any_of(options))

    def _crosses_blocks(self, need: Need) -> bool:
        array = need.spin.poll.access.array
        return (
            array is not None
            and array.space is il.Space.GLOBAL
            and not all(i.is_const for i in self._summary.inputs.block)
        )

    def _by_text(self, spin: Spin, write: Signal, theirs: View | None) -> Term:
        return truth(write.access.index < spin.loop.index)

    def _same_block(self, write: Signal, theirs: View | None) -> Term:
        inputs, array = self._summary.inputs, write.access.array
        if theirs is not None:
            return all_of(eq(theirs(index), index) for index in inputs.block)
        return TRUE if array and array.space is il.Space.SHARED else all_of(eq(size, 1) for size in inputs.grid_dim)

    def _in_one_block(self, spin: Spin, write: Signal, theirs: View | None) -> Term:
        return all_of((self._same_block(write, theirs), self._by_text(spin, write, theirs)))

    def _in_lower_block(self, theirs: View | None) -> Term:
        """With a grid barrier, a block could not run to its end before the next."""
        inputs = self._summary.inputs
        has_grid_barrier = any(
            getattr(each.statement, "scope", None) is il.Scope.GRID for each in self._signals.barriers
        )
        number = inputs.block[0] + inputs.grid_dim[0] * (inputs.block[1] + inputs.grid_dim[1] * inputs.block[2])
        return FALSE if theirs is None or has_grid_barrier else lt(theirs(number), number)

    def _by_block(self, spin: Spin, write: Signal, theirs: View | None) -> Term:
        return any_of((self._in_lower_block(theirs), self._in_one_block(spin, write, theirs)))

    def _by_thread(self, spin: Spin, write: Signal, theirs: View | None) -> Term:
        """Between two meetings, the threads of a block can run one after the other."""
        meetings = [event.index for event in self._summary.timeline if is_meeting(event)]
        mine, its = (sum(index < at for index in meetings) for at in (spin.loop.index, write.access.index))
        thread = self._summary.inputs.linear_thread
        is_earlier = truth(its < mine) if its != mine or theirs is None else lt(theirs(thread), thread)
        return any_of((self._in_lower_block(theirs), all_of((self._same_block(write, theirs), is_earlier))))
