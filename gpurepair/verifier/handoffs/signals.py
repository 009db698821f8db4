"""A summary's atomics, fences and spin loops, and when a fence stands between an access and an atomic."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from gpurepair.engine.events import Access, Event, Repeat, Sync, Visit, relevant_facts
from gpurepair.engine.inputs import Inputs, holds
from gpurepair.engine.memory import guess_writer
from gpurepair.engine.summary import Summary
from gpurepair.ir import nodes as il
from gpurepair.ir.launch import ELEMENT
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.division import wrap
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, eq, given, negate, within
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ZERO, Term, variable

View = Callable[[Term], Term]
"""Turns the summary's terms into those of some thread."""


class Signal(NamedTuple):
    access: Access
    statement: il.Atomic
    args: tuple[Term, ...]
    result: Term

    @property
    def changes(self) -> bool:
        return self.statement.op != "load" and not (self.statement.op in ("add", "or") and self.args[0] is ZERO)


class Spin(NamedTuple):
    """A loop that does nothing but repeat one atomic, until its result passes a test."""

    loop: Repeat
    poll: Signal

    def ends_at(self, value: Term) -> Term:
        bits = self.poll.statement.target.type.bits
        return negate(Substitution({self.poll.result: wrap(value, bits, signed=True)})(self.loop.again))


def starts_at_zero(array: il.Array, inputs: Inputs) -> bool:
    value = variable("element", -1 << 64, 1 << 64)
    own = (each for each in inputs.launch.contents if (each.kind, each.arrays) == ("each", (array.name,)))
    return any(holds(each.test, inputs.names | {ELEMENT: value}) is eq(value, 0) for each in own)


class Signals:
    def __init__(self, summary: Summary, solver: Solver, takes_zeros: bool = False) -> None:
        """With `takes_zeros`, global arrays are taken to start at zero. That is no basis for a proof."""
        self._takes_zeros = takes_zeros
        self.summary, self.inputs, self._solver = summary, summary.inputs, solver
        self.by_array: dict[il.Array, list[Signal]] = defaultdict(list)
        self._fences: list[Visit] = []
        self.barriers = [
            event
            for event in summary.timeline
            if isinstance(event, Sync) and isinstance(event.statement, il.Barrier)
            and event.statement.scope is not il.Scope.WARP and event.statement.spaces == il.ALL_SPACES
        ]  # fmt: skip
        accesses: dict[int, list[Access]] = defaultdict(list)
        for event in summary.timeline:
            if isinstance(event, Access):
                accesses[id(event.statement)].append(event)
            elif isinstance(event, Visit) and isinstance(event.node, il.Fence):
                self._fences.append(event)
            elif isinstance(event, Visit) and isinstance(event.node, il.Atomic):
                for access in (each for each in accesses.pop(id(event.node), ()) if each.array):
                    assert access.array is not None
                    self.by_array[access.array].append(Signal(access, event.node, event.values[1:], event.results[0]))

    @cached_property
    def spins(self) -> list[Spin]:
        signals = {each.access: each for signals in self.by_array.values() for each in signals}
        found = []
        for loop in (event for event in self.summary.timeline if isinstance(event, Repeat)):
            effects = [event for event in loop.body if not isinstance(event, Visit)]
            if len(effects) == 1 and isinstance(effects[0], Access) and (poll := signals.get(effects[0])):
                fixed = (Substitution({poll.result: ZERO})(loop.again), poll.access.offset, *poll.args)
                if poll.access.guard is TRUE and all(loop.counter.value not in term.symbols for term in fixed):
                    found.append(Spin(loop, poll))
        return found

    def holds(self, event: Event, claim: Term) -> bool:
        """Whenever a thread is at the event."""
        if claim is TRUE:
            return True
        formula = all_of((event.context, negate(claim), self.summary.requirements, self.inputs.in_range))
        return self._solver.solve(all_of((formula, relevant_facts(event, formula.symbols)))).impossible

    def other_writes(self, array: il.Array) -> list[Access] | None:
        """Those that are no atomic, and do not clear it before a barrier. None if its first contents are not known."""
        signals, accesses = self.by_array[array], self.summary.accesses
        first, size = signals[0].access, signals[0].access.size
        if any(each.array is None and each.kind != "read" for each in accesses) or any(
            s.access.size is not size for s in signals
        ):
            return None
        writes = [each for each in accesses if each.array is array and each.kind == "write"]
        last_barrier = max(
            (
                b.index
                for b in self.barriers
                if b.index < (first.loops or (first,))[0].index and not b.loops and b.guard is TRUE
            ),
            default=-1,
        )
        clearing = [each for each in writes if each.index < last_barrier and each.values == ((ZERO, 8 * size.value),)]
        if array.space is il.Space.SHARED:
            is_cleared = all(any(self._covers(write, each.access) for write in clearing) for each in signals)
            return [each for each in writes if each not in clearing] if is_cleared else None
        names = {name for name, owner in self.inputs.owner.items() if owner == array.name}
        return writes if len(names) == 1 and (self._takes_zeros or starts_at_zero(array, self.inputs)) else None

    def _covers(self, write: Access, use: Access) -> bool:
        return not write.loops and any(self.holds(use, exists) for _, exists in self.writers(write, use.offset, False))

    def writers(self, write: Access, offset: Term, in_any_block: bool) -> Iterator[tuple[Substitution, Term]]:
        """Guesses at a thread that makes the write at this offset, each with the condition that it does."""
        inputs = self.inputs
        count = 6 if in_any_block else 3
        indices, sizes = (inputs.thread + inputs.block)[:count], (inputs.block_dim + inputs.grid_dim)[:count]
        solved = guess_writer(indices, write.guard, write.offset, offset)
        for others in ({}, dict.fromkeys(indices, ZERO)):
            theirs = Substitution(others | solved)
            legal = (within(theirs(index), 0, size - 1) for index, size in zip(indices, sizes, strict=True))
            yield theirs, all_of((*legal, theirs(write.guard), eq(theirs(write.offset), offset)))

    def first_thread(self, view: View) -> View:
        """Of the block of that one."""
        first = Substitution(dict.fromkeys(self.inputs.thread, ZERO))
        return lambda term: view(first(term))

    def releases(self, access: Access, mine: View, signal: Signal, theirs: View, is_own: Term, scope: il.Scope) -> Term:
        """That the signal, by a thread of the same block, releases the access. `is_own` is that it is one thread."""
        if not _is_wide(signal.statement.scope, scope):
            return FALSE
        if access.index == signal.access.index:
            return is_own
        return self._chain(
            (access, mine), (signal.access, theirs), is_own, scope, signal.statement.ordering.releases, False
        )

    def acquires(
        self, after: Event, signal: Signal, theirs: View, access: Access, mine: View, is_own: Term, scope: il.Scope
    ) -> Term:
        """That the access follows what the signal has acquired, which its thread has done by `after`."""
        if not _is_wide(signal.statement.scope, scope):
            return FALSE
        inside = (
            each for each in self._fences if each.loops == signal.access.loops != after.loops and each.guard is TRUE
        )
        is_fenced = any(each.index > signal.access.index and self._fits(each, scope, True) for each in inside)
        return self._chain(
            (after, theirs), (access, mine), is_own, scope, is_fenced or signal.statement.ordering.acquires, True
        )

    def _chain(
        self,
        start: tuple[Event, View],
        end: tuple[Event, View],
        is_one: Term,
        scope: il.Scope,
        is_fenced: bool,
        acquiring: bool,
    ) -> Term:
        """The two are in the order of the text, with a fence between, and a barrier unless one thread has both."""
        (one, mine), (other, theirs) = start, end
        loops = (one if acquiring else other).loops
        if one.loops[: len(loops)] != loops or other.loops[: len(loops)] != loops:
            return FALSE
        low = one.last_index if isinstance(one, Repeat) else one.index
        fences = [
            f
            for f in self._fences
            if low < f.index < other.index and f.loops == loops and self._fits(f, scope, acquiring)
        ]

        def fenced(view: View, since: int, until: int, known: frozenset[Term]) -> Term:
            return TRUE if is_fenced else any_of(view(given(f.guard, known)) for f in fences if since < f.index < until)

        options = [all_of((is_one, fenced(mine, low, other.index, one.known)))] if low < other.index else []
        for barrier in (each for each in self.barriers if low < each.index < other.index and each.loops == loops):
            sides = fenced(mine, low, barrier.index, one.known), fenced(theirs, barrier.index, other.index, frozenset())
            options.append(all_of((mine(barrier.guard), theirs(barrier.guard), any_of(sides))))
        return any_of(options)

    @staticmethod
    def _fits(visit: Visit, scope: il.Scope, acquiring: bool) -> bool:
        fence = visit.node
        assert isinstance(fence, il.Fence)
        return _is_wide(fence.scope, scope) and (fence.ordering.acquires if acquiring else fence.ordering.releases)


def _is_wide(scope: il.Scope, needed: il.Scope) -> bool:
    return list(il.Scope).index(scope) >= list(il.Scope).index(needed)
