"""The three protocols that are proved, each on an array that is used for nothing else and starts at zero.

A *flag* is set once and polled. A *counter* is incremented once by each of a known set of threads, so that whoever sees
its last value has seen them all. A *lock* is taken by swapping out a zero, and given back by its holder.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import NamedTuple, Protocol

from gpurepair.engine.events import Access, Event, Exchange, Sync
from gpurepair.engine.specification import twin
from gpurepair.engine.summary import Summary
from gpurepair.ir import nodes as il
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.division import mod, wrap
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, conjuncts, eq, ge, implies, le, ne, negate
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ONE, ZERO, Term, variable
from gpurepair.verifier.handoffs.signals import Signal, Signals, Spin, View, starts_at_zero

_MOST_ARRIVALS = 1 << 31


class Side(NamedTuple):
    access: Access
    view: View


class Need(NamedTuple):
    """A spin ends once one of these writes is made, each by a thread that exists if its condition holds."""

    spin: Spin
    writes: list[tuple[Signal, View | None, Term]]
    """A view of None is every thread that makes the write."""


class Pattern(Protocol):
    needs: list[Need]
    spins: list[Spin]

    def orders(self, first: Side, second: Side, scope: il.Scope, name: str) -> Term:
        """That the first access is before the second. Its own variables, which start with `name`, may be anything."""


def patterns_in(signals: Signals) -> dict[il.Array, Pattern]:
    found = {}
    for array in list(signals.by_array):
        spins = [spin for spin in signals.spins if spin.poll.access.array is array]
        if (
            pattern := Lock.find(signals, array, spins)
            or Flags.find(signals, array, spins)
            or Counter.find(signals, array, spins)
        ):
            found[array] = pattern
    return dict(found)


def needed_zeros(summary: Summary, solver: Solver) -> list[str]:
    """The conditions that would give more arrays a pattern."""
    arrays = patterns_in(Signals(summary, solver, takes_zeros=True))
    return [
        f"each({a.label}) == 0" for a in arrays if a.space is il.Space.GLOBAL and not starts_at_zero(a, summary.inputs)
    ]


def _agents(signals: Signals, side: Side) -> list[tuple[View, Term]]:
    """The threads that may signal for an access, with whether each is its own."""
    is_first = side.view(all_of(eq(index, 0) for index in signals.inputs.thread))
    return [(side.view, TRUE), (signals.first_thread(side.view), is_first)]


def _one_copy(array: il.Array, scope: il.Scope) -> bool:
    return array.space is il.Space.GLOBAL or scope is il.Scope.BLOCK


class Flags:
    def __init__(self, signals: Signals, array: il.Array, spins: list[Spin], setters: list[Signal]) -> None:
        self._signals, self._array, self.spins, self._setters = signals, array, spins, setters
        self.needs = [Need(spin, list(self._writes_for(spin))) for spin in spins]

    @staticmethod
    def find(signals: Signals, array: il.Array, spins: list[Spin]) -> Flags | None:
        setters = [each for each in signals.by_array[array] if each.changes]
        if not spins or not setters or any(spin.loop.loops or spin.poll.changes for spin in spins):
            return None
        if any(each.statement.op != "exchange" or each.access.loops for each in setters):
            return None
        if signals.other_writes(array) != [] or not all(signals.holds(s.loop, negate(s.ends_at(ZERO))) for s in spins):
            return None
        flags = Flags(signals, array, spins, setters)
        return flags if all(signals.holds(spin.loop, flags._stays_set(spin)) for spin in spins) else None

    def _anyone(self, name: str) -> tuple[Substitution, Term]:
        inputs = self._signals.inputs
        indices = inputs.thread + (inputs.block if self._array.space is il.Space.GLOBAL else ())
        theirs = Substitution({i: variable(f"{name} {i.value.name}", 0, i.hi) for i in indices if not i.is_const})
        return theirs, theirs(inputs.in_range)

    def _stays_set(self, spin: Spin) -> Term:
        theirs, exists = self._anyone("setter")
        hits = (
            (all_of((exists, theirs(s.access.guard), eq(theirs(s.access.offset), spin.poll.access.offset))), s)
            for s in self._setters
        )
        return all_of(implies(hit, spin.ends_at(theirs(setter.args[0]))) for hit, setter in hits)

    def _writes_for(self, spin: Spin) -> Iterator[tuple[Signal, View | None, Term]]:
        for setter in self._setters:
            guesses = self._signals.writers(
                setter.access, spin.poll.access.offset, self._array.space is il.Space.GLOBAL
            )
            yield from ((setter, theirs, exists) for theirs, exists in guesses)

    def orders(self, first: Side, second: Side, scope: il.Scope, name: str) -> Term:
        """The second has waited for a flag, and whoever may have set it has released the first."""
        signals, inputs, options = self._signals, self._signals.inputs, []
        for number, (spin, (waiter, is_own)) in enumerate((s, a) for s in self.spins for a in _agents(signals, second)):
            waited = signals.acquires(spin.loop, spin.poll, waiter, second.access, second.view, is_own, scope)
            if waited is FALSE or not _one_copy(self._array, scope):
                continue
            theirs, exists = self._anyone(f"{name} {number}")
            same_block, same_thread = (
                all_of(eq(theirs(i), first.view(i)) for i in each) for each in (inputs.block, inputs.thread)
            )
            released = []
            for setter in self._setters:
                hit = all_of(
                    (
                        exists,
                        theirs(setter.access.guard),
                        eq(theirs(setter.access.offset), waiter(spin.poll.access.offset)),
                    )
                )
                chain = signals.releases(first.access, first.view, setter, theirs, same_thread, scope)
                released.append(implies(hit, all_of((same_block, chain))))
            options.append(all_of((waiter(spin.loop.guard), waited, *released)))
        return any_of(options)


class Counter:
    def __init__(self, signals: Signals, array: il.Array, spins: list[Spin], step: Signal, most: Term) -> None:
        self._signals, self._array, self.spins, self._step, self._most = signals, array, spins, step, most
        self.needs = [Need(spin, [(step, None, TRUE)]) for spin in spins]

    @staticmethod
    def find(signals: Signals, array: il.Array, spins: list[Spin]) -> Counter | None:
        changes = [each for each in signals.by_array[array] if each.changes]
        steps = [each for each in changes if each.statement.op in ("add", "inc")]
        if len(steps) != 1 or (step := steps[0]).access.loops or step.statement.target.type.bits < 32:
            return None
        if not spins and step.statement.target not in signals.summary.flow.sources(_tests(signals), False) | _stored(
            signals
        ):
            return None
        most, is_exact = _contributors(signals, array, step)
        amount = wrap(step.args[0], step.statement.target.type.bits, signed=False)
        counts_up = eq(amount, 1) if step.statement.op == "add" else ge(amount, most - int(not spins))
        if not signals.holds(
            step.access, all_of((counts_up, le(most, _MOST_ARRIVALS), _is_injective(signals, array, step)))
        ):
            return None
        if (writes := signals.other_writes(array)) is None:
            return None
        counter = Counter(signals, array, spins, step, most)
        resets = [*writes, *(each.access for each in changes if each is not step)]
        if spins and (resets or not is_exact or not all(map(counter._waits_for_all, spins))):
            return None
        return counter if all(map(counter._is_after_all, resets)) else None

    def _waits_for_all(self, spin: Spin) -> bool:
        value, poll = variable("count", 0, _MOST_ARRIVALS), spin.poll
        only_at_the_end = implies(all_of((le(value, self._most), spin.ends_at(value))), eq(value, self._most))
        claim = all_of((only_at_the_end, spin.ends_at(self._most), eq(poll.access.offset, self._step.access.offset)))
        return not spin.loop.loops and not poll.changes and self._signals.holds(spin.loop, claim)

    def _is_after_all(self, write: Access) -> bool:
        side, step = Side(write, lambda term: term), self._step.access
        options = (
            all_of((self._is_last(view), eq(view(step.offset), write.offset)))
            for view, _ in _agents(self._signals, side)
        )
        return write.index > step.index and self._signals.holds(write, any_of(options))

    def _is_last(self, view: View) -> Term:
        step = self._step
        return view(
            all_of((step.access.guard, eq(mod(step.result + 1 - self._most, 1 << step.statement.target.type.bits), 0)))
        )

    def orders(self, first: Side, second: Side, scope: il.Scope, name: str) -> Term:
        signals, step = self._signals, self._step
        if not _one_copy(self._array, scope):
            return FALSE
        options = []
        for observer, is_own in _agents(signals, second):
            seen = [
                all_of((self._is_last(observer), signals.acquires(step.access, step, observer, *second, is_own, scope)))
            ]
            seen += (
                all_of((observer(s.loop.guard), signals.acquires(s.loop, s.poll, observer, *second, is_own, scope)))
                for s in self.spins
            )
            for sender, is_mine in _agents(signals, first):
                same_cell = eq(sender(step.access.offset), observer(step.access.offset))
                released = signals.releases(*first, step, sender, is_mine, scope)
                options.append(all_of((same_cell, sender(step.access.guard), released, any_of(seen))))
                are_two = any_of(ne(sender(index), observer(index)) for index in signals.inputs.identity)
                options.append(
                    all_of((same_cell, are_two, self._is_last(sender), self._is_last(observer)))
                )  # impossible
        return any_of(options)


def _tests(signals: Signals) -> Iterator[il.Operand]:
    ends = (block.terminator for block in signals.summary.flow.blocks.values())
    return (end.condition for end in ends if isinstance(end, il.Branch))


def _stored(signals: Signals) -> set[il.Var]:
    flow = signals.summary.flow
    return flow.sources((x for each in flow.statements if isinstance(each, il.Store) for x in each.values), False)


def _contributors(signals: Signals, array: il.Array, step: Signal) -> tuple[Term, bool]:
    """At most how many threads increment one cell, and whether just so many do."""
    inputs, access = signals.inputs, step.access
    tests, sizes = set(conjuncts(access.guard)), []
    for index, size in zip(inputs.thread + inputs.block, inputs.block_dim + inputs.grid_dim, strict=True):
        fixing = {eq(index, 0), le(index, 0)} & tests
        is_split = index.symbols & access.offset.symbols or (index in inputs.block and array.space is il.Space.SHARED)
        tests -= fixing
        sizes.append(ONE if fixing or is_split else size)
    return prod(sizes, start=ONE), not tests and access.offset.symbols.isdisjoint(signals.summary.unknowns.origins)


def _is_injective(signals: Signals, array: il.Array, step: Signal) -> Term:
    """That threads which differ in an index that the offset depends on have different cells."""
    inputs, offset = signals.inputs, step.access.offset
    indices = [index for index in inputs.identity if index.symbols & offset.symbols]
    theirs = Substitution({index: twin(index) for index in indices})
    same = all_of(eq(index, twin(index)) for index in indices)
    return implies(all_of((theirs(inputs.in_range), eq(offset, theirs(offset)))), same)


class Lock:
    def __init__(self, signals: Signals, array: il.Array, sections: list[tuple[Spin, Signal]]) -> None:
        self._signals, self._array, self._sections = signals, array, sections
        self.spins = [spin for spin, _ in sections]
        self.needs: list[Need] = []

    @staticmethod
    def find(signals: Signals, array: il.Array, spins: list[Spin]) -> Lock | None:
        changes = [each for each in signals.by_array[array] if each.changes]
        if not spins or [spin.poll for spin in spins] != changes[::2] or len(changes) != 2 * len(spins):
            return None
        sections = list(zip(spins, changes[1::2], strict=True))
        if not all(_is_section(signals, *section) for section in sections) or signals.other_writes(array) != []:
            return None
        taken = {spin.poll.args[-1] for spin in spins}
        are_exact = all(
            spin.ends_at(ZERO) is TRUE and spin.ends_at(value) is FALSE for spin in spins for value in taken
        )
        return Lock(signals, array, sections) if are_exact and all(value.is_const for value in taken) else None

    def _holders(self, side: Side, scope: il.Scope) -> Iterator[tuple[View, Term, Term]]:
        """Who may hold which lock for the access, with the condition that it does."""
        signals = self._signals
        for spin, release in self._sections:
            for holder, is_own in _agents(signals, side):
                since = signals.acquires(spin.loop, spin.poll, holder, *side, is_own, scope)
                until = signals.releases(*side, release, holder, is_own, scope)
                yield holder, holder(release.access.offset), all_of((holder(spin.loop.guard), since, until))

    def orders(self, first: Side, second: Side, scope: il.Scope, name: str) -> Term:
        """One is before the other, though which is not known."""
        indices = self._signals.inputs.identity
        return any_of(
            all_of((holds, held, eq(cell, other_cell), any_of(ne(one(index), other(index)) for index in indices)))
            for one, cell, holds in self._holders(first, scope)
            for other, other_cell, held in self._holders(second, scope)
            if _one_copy(self._array, scope)
        )


def _is_section(signals: Signals, spin: Spin, release: Signal) -> bool:
    """Whether whoever takes the lock gives it back, and cannot be held up meanwhile by a thread that wants it."""
    take, loop, access = spin.poll, spin.loop, release.access
    swaps = take.statement.op == "exchange" or (take.statement.op == "cas" and take.args[0] is ZERO)
    if not swaps or release.statement.op != "exchange" or release.args[0] is not ZERO:
        return False
    if (access.loops, access.guard, access.offset) != (loop.loops, loop.guard, take.access.offset):
        return False
    inside = [event for event in signals.summary.timeline if loop.last_index < event.index < access.index]
    is_alone = all_of(eq(index, 0) for index in signals.inputs.thread)
    if any(each.loop in inside for each in signals.spins) or any(map(_is_grid_barrier, inside)):
        return False
    return not any(map(is_meeting, inside)) or signals.holds(loop, is_alone)


def is_meeting(event: Event) -> bool:
    return (isinstance(event, Sync) and isinstance(event.statement, il.Barrier)) or (
        isinstance(event, Exchange) and event.waits
    )


def _is_grid_barrier(event: Event) -> bool:
    return isinstance(event, Sync) and getattr(event.statement, "scope", None) is il.Scope.GRID
