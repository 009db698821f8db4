"""What loads return.

A launch that has a race has one when its threads run in lock-step, and up to that first race memory is, at each
point of the program, one function of the address. So each write starts a new version of its array, all threads that
read a version at one address agree, and none of this depends on where the barriers are. The argument is
in docs/architecture.md.
"""

from __future__ import annotations

from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from gpurepair.engine.events import Repeat, Sync
from gpurepair.engine.inputs import Inputs
from gpurepair.engine.pointers import as_pointer
from gpurepair.engine.policy import MemoryModel, Tracked
from gpurepair.engine.recorder import Recorder
from gpurepair.engine.unknowns import Unknowns, range_of
from gpurepair.ir.nodes import PTR, Array, Space, Type
from gpurepair.symbolic.division import div, machine_range, mod, wrap
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, conjuncts, eq, implies, ite, negate, tabulate, within
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ZERO, Op, Symbol, Term, apply, const, content, parts

_LARGEST_TABLE = 64
_FURTHEST_STORE, _NEAR_STORE = 128, 4
_MOST_CANDIDATES = 8


class Stored(NamedTuple):
    guard: Term
    offset: Term
    type: Type
    value: Term
    loops: tuple[Repeat, ...]
    interval: int
    """How many barriers, and places for one, come before it in the program."""
    last_barrier: Sync | None
    after_trap: bool
    """Whether a thread that would make it may have trapped instead."""


@dataclass(eq=False)
class Version:
    counters: tuple[Term, ...]
    store: Stored | None = None
    """How it differs from `previous`, where that is known."""
    previous: Version | None = None
    symbols: dict[tuple[int, bool], Symbol] = field(default_factory=dict)
    scalars: dict[tuple[Term, Type], None] = field(default_factory=dict)
    """The constant offsets at which values that matter were read from it."""


class Cell(NamedTuple):
    """What an unknown function of the offset stands for."""

    array: Array
    size: int
    initial: bool


class Memory:
    def __init__(
        self, inputs: Inputs, unknowns: Unknowns, recorder: Recorder, model: MemoryModel, written: Set[str]
    ) -> None:
        self._inputs, self._unknowns, self._recorder, self._model = inputs, unknowns, recorder, model
        self._written = written
        self._initial = {name: Version(()) for name in inputs.arrays}
        self.versions = dict(self._initial)
        self.epochs = dict(self._initial)
        """For each array, its version after the last write that was not atomic."""
        self.cells: dict[Symbol, Cell] = {}
        self.last_barrier: Sync | None = None
        """The last barrier that the whole block must reach."""
        self.interval = 0

    def array(self, name: str) -> Array:
        return self._inputs.arrays[name]

    def forget(self, arrays: Iterable[str], atomically: bool = False) -> None:
        for name in (name for name in arrays if self._inputs.arrays[name].space is not Space.CONSTANT):
            self.versions[name] = Version(self._recorder.counters)
            if not atomically:
                self.epochs[name] = self.versions[name]

    def store(self, array: Array, guard: Term, offset: Term, type: Type, value: Term) -> None:
        if not self._model.only_barriers_order:  # another thread may then overwrite it at once, with no race
            self.interval += 1
        recorder = self._recorder
        stored = Stored(
            guard, offset, type, value, recorder.loops, self.interval, self.last_barrier, recorder.may_have_trapped
        )
        version = Version(self._recorder.counters, stored, self.versions[array.name])
        self.versions[array.name] = self.epochs[array.name] = version

    def load(self, array: Array, offset: Term, type: Type, matters: bool, version: Version | None = None) -> Term:
        """More is found out about a value that `matters`."""
        if self._model.tracked is Tracked.ONE_LOAD:
            return self._unknown_value(array, Version(self._recorder.counters), offset, type)
        is_fixed = array.immutable or array.name in self._inputs.launch.unwritten
        if is_fixed and array.initial is not None and (entry := _entry(array.initial, offset, type, matters)):
            return entry
        if self._is_arbitrary(array):
            args = self._inputs.identity + self._recorder.counters
            return self._unknowns.value(array.label, type, args, f"a value read from '{array.label}'")
        version = version or self.versions[array.name]
        reach = _FURTHEST_STORE if matters or array.space is Space.PRIVATE else _NEAR_STORE
        for _ in range(reach):
            if not (version.store and version.previous and _apart(version.store, offset, type)):
                break
            version = version.previous
        own = self._own_stores(array, version, offset, type, reach)
        if own and own[0][0] is TRUE:
            return own[0][1]
        value = self._unknown_value(array, version, offset, type)
        if array.space is Space.PRIVATE:
            for condition, stored in reversed(own):
                value = ite(condition, stored, value)
        elif matters and value.op is Op.APPLY:
            if offset.is_const:
                version.scalars[offset, type] = None
            neighbour = self._neighbours_store(version.store, offset, type) if version.store else None
            if neighbour and neighbour[0] is TRUE:
                return neighbour[1]
            self._describe(value, own, type)
            self._describe(value, [neighbour] if neighbour else [], type)
        return value

    def is_own(self, array: Array, offset: Term, type: Type) -> Term:
        """That a load would give what this thread has stored."""
        if self._model.tracked is not Tracked.ALL:
            return FALSE
        return any_of(when for when, _ in self._own_stores(array, self.versions[array.name], offset, type, _NEAR_STORE))

    def relate_to_interval_start(self, array: Array, offset: Term, type: Type, value: Term) -> None:
        """A cell that a thread reads, and has not written, holds what it did after the last barrier.

        Another thread's write since then would race with the read. So this is not true of an annotation's read.
        """
        version, untouched = self.versions[array.name], []
        while (store := version.store) and version.previous and store.interval == self.interval:
            overlaps = within(store.offset - offset, 1 - store.type.size, type.size - 1)
            untouched.append(negate(all_of((store.guard, overlaps))))
            version = version.previous
        is_unknown = value.op is Op.APPLY and value.value in self.cells and self._model.only_barriers_order
        if is_unknown and array.space is not Space.PRIVATE and 0 < len(untouched) <= _MOST_CANDIDATES:
            before = self.load(array, offset, type, matters=True, version=version)
            self._describe(value, [(all_of(untouched), before)], type)

    def whole(self, array: Array, offset: Term) -> tuple[Term, ...] | None:
        """What the bytes from an offset on are a function of, at this point of the program."""
        if self._is_arbitrary(array):
            return None
        block = self._inputs.block if array.space is Space.SHARED else ()
        return (*self.versions[array.name].counters, *block, offset)

    def _is_arbitrary(self, array: Array) -> bool:
        if array.space in (Space.PRIVATE, Space.CONSTANT):
            return False
        tracked = Tracked.NONE if array.name in self._model.untracked else self._model.tracked
        return tracked is Tracked.NONE or (tracked is Tracked.READ_ONLY and array.name in self._written)

    def _unknown_value(self, array: Array, version: Version, offset: Term, type: Type) -> Term:
        key = (type.size, type == PTR)
        if key not in version.symbols:
            initial = version is self._initial[array.name]
            origin = None if initial and array.space is not Space.PRIVATE else f"a value read back from '{array.label}'"
            limits = range_of(PTR) if type == PTR else machine_range(8 * type.size, array.signed)
            symbol = version.symbols[key] = self._unknowns.symbol(array.label, *limits, origin)
            self.cells[symbol] = Cell(array, type.size, initial)
            if type == PTR:
                self._unknowns.pointers.add(symbol)
        copies = {Space.SHARED: self._inputs.block, Space.PRIVATE: self._inputs.identity}.get(array.space, ())
        return apply(version.symbols[key], (*version.counters, *(c for c in copies if not c.is_const), offset))

    def _own_stores(
        self, array: Array, version: Version, offset: Term, type: Type, reach: int
    ) -> list[tuple[Term, Term]]:
        """This thread's stores that may give the value, latest first, each with its condition.

        No barrier lies between them and the latest write, so another thread that overwrote one would race with it.
        """
        found: list[tuple[Term, Term]] = []
        interval = version.store.interval if version.store else None
        for _ in range(reach):
            store = version.store
            if not store or not version.previous or (store.interval != interval and array.space is not Space.PRIVATE):
                break
            version, gap = version.previous, store.offset - offset
            if gap.lo >= type.size or gap.hi <= -store.type.size:
                continue
            if gap.is_const and 0 <= -gap.value <= store.type.size - type.size:
                hit, value = TRUE, div(store.value, 1 << -8 * gap.value)
            elif reach > _NEAR_STORE and store.type.size == type.size and content(gap) % type.size == 0:
                hit, value = eq(gap, 0), store.value
            else:
                break
            if (condition := self._recorder.beyond_guards(all_of((store.guard, hit)))) is not FALSE:
                found.append((condition, self._as_read(value, store.type, type)))
            if condition is TRUE or len(found) == _MOST_CANDIDATES:
                break
        return found

    def _describe(self, value: Term, candidates: list[tuple[Term, Term]], type: Type) -> None:
        earlier: list[Term] = []
        for condition, stored in candidates:
            same = eq(value, stored if type == PTR else wrap(stored, 8 * type.size, value.lo < 0))
            self._recorder.learn(implies(all_of((condition, *earlier)), same), value.value)
            earlier.append(negate(condition))

    def _neighbours_store(self, store: Stored, offset: Term, type: Type) -> tuple[Term, Term] | None:
        """When some thread of the block made this store to the cell, and what it stored. Any guess of it is sound."""
        if store.type.size != type.size or (store.loops and not self._block_is_in(store.loops[-1])):
            return None
        if store.after_trap and not (self.last_barrier is not store.last_barrier and self._has_passed_barrier()):
            return None  # until a barrier stops them, the others run on without a thread that traps
        named = {term.value for term in (*self._inputs.identity, *(loop.counter for loop in store.loops))}
        if not (store.guard.symbols | store.offset.symbols | store.value.symbols) & self._unknowns.varying <= named:
            return None  # a loop's placeholder stands for this thread's variable, and cannot be made the neighbour's
        writer = guess_writer(self._inputs.thread, store.guard, store.offset, offset)
        theirs = Substitution(writer)
        legal = (
            within(theirs(index), 0, size - 1)
            for index, size in zip(self._inputs.thread, self._inputs.block_dim, strict=True)
            if index in writer
        )
        condition = all_of((*legal, theirs(store.guard), eq(theirs(store.offset), offset)))
        condition = self._recorder.beyond_guards(condition)
        if not writer or condition is FALSE:
            return None
        return condition, self._as_read(theirs(store.value), store.type, type)

    def _as_read(self, value: Term, stored: Type, read: Type) -> Term:
        return as_pointer(value, self._inputs) if read == PTR and stored != PTR else value

    def _block_is_in(self, loop: Repeat) -> bool:
        """Whether all threads of the block are known to make this iteration."""
        last_barrier = self.last_barrier
        return (
            last_barrier is not None
            and self._model.barriers_wait_for_all
            and loop in last_barrier.loops
            and self._has_passed_barrier()
        )

    def _has_passed_barrier(self) -> bool:
        """Whether a thread that gets here has surely passed the last of the block's barriers."""
        last_barrier = self.last_barrier
        return (
            last_barrier is not None
            and self._recorder.loops[: len(last_barrier.loops)] == last_barrier.loops
            and self._recorder.beyond_guards(last_barrier.guard) is TRUE
        )


def _apart(store: Stored, offset: Term, type: Type) -> bool:
    """Whether no thread's store can touch any thread's load."""
    return store.offset.lo >= offset.hi + type.size or store.offset.hi + store.type.size <= offset.lo


def _entry(table: bytes, offset: Term, type: Type, matters: bool) -> Term | None:
    size = type.size
    if type == PTR or offset.lo < 0 or offset.hi + size > len(table) or content(offset) % size:
        return None
    if not offset.is_const and (not matters or offset.hi - offset.lo > _LARGEST_TABLE * size):
        return None

    def entry(index: int) -> Term:
        return const(int.from_bytes(table[index * size : (index + 1) * size], "little", signed=True))

    return tabulate(div(offset, size), entry, offset.lo // size, offset.hi // size)


def guess_writer(thread: tuple[Term, ...], guard: Term, written: Term, offset: Term) -> dict[Term, Term]:
    """Thread indices for which a store's guard and address come out right, as far as is easily seen."""
    indices = {index.value for index in thread if not index.is_const}
    writer: dict[Term, Term] = {}
    equations = [test.args[0] for test in conjuncts(guard) if test.op is Op.EQ]
    for mine, wanted in [(written, offset), *((equation, ZERO) for equation in equations)]:
        digits = [(m, c) for m, c in parts(mine)[0].items() if not indices.isdisjoint(m.symbols)]
        rest = wanted - mine + sum((m * c for m, c in digits), ZERO)
        for monomial, scale in sorted(digits, key=lambda digit: -abs(digit[1])):
            digit, rest = div(rest if scale > 0 else -rest, abs(scale)), mod(rest, abs(scale))
            if monomial.op is Op.DIV and monomial.args[0] in thread:
                writer.setdefault(monomial.args[0], digit * int(monomial.value))
            elif monomial in thread:
                writer.setdefault(monomial, digit)
    return writer
