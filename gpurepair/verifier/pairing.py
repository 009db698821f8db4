"""Two threads at once. The first keeps the summary's variables, and the second gets its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from gpurepair.engine.events import Event, Repeat, relevant_facts, shared_loops
from gpurepair.engine.specification import twin
from gpurepair.engine.summary import Summary
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, conjuncts, eq, le, ne
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Term, variable


class Relation(Enum):
    SAME_THREAD = "the same thread"
    SAME_BLOCK = "two threads of a block"
    ANY_IN_BLOCK = "threads of a block, perhaps the same one"
    OTHER_BLOCK = "threads of two blocks"


class Timing(Enum):
    """How the two events stand in the first loop whose iteration they do not share."""

    TOGETHER = "there is no such loop, and the first event comes first in the text"
    LATER = "the second is in a later iteration"
    ANY = "they are in any iterations"


class Case(NamedTuple):
    first: Event
    second: Event
    shared: int
    """In how many loops, from the outermost in, both are in the same iteration."""
    timing: Timing


def cases_of(one: Event, other: Event, matters: Callable[[Repeat], bool]) -> Iterator[Case]:
    """Every way that two events can stand in time, told apart only as far as the loops that matter."""
    one, other = sorted((one, other), key=lambda event: event.index)
    loops = shared_loops(one, other)
    depth = next((level for level, loop in enumerate(loops) if not matters(loop)), len(loops))
    yield Case(one, other, depth, Timing.TOGETHER if depth == len(loops) else Timing.ANY)
    for level in reversed(range(depth)):
        yield Case(other, one, level, Timing.LATER)
        if one is not other:
            yield Case(one, other, level, Timing.LATER)


def gap_of(loop: Repeat) -> Term:
    """How many whole iterations lie between the two threads'."""
    return variable(f"{loop.counter.value.name} gap", 0, loop.counter.hi - 1)


class Pairing:
    def __init__(
        self,
        summary: Summary,
        relation: Relation,
        loops: tuple[Repeat, ...],
        shared: int,
        later: bool,
        own: tuple[Term, ...],
    ) -> None:
        inputs = summary.inputs
        self.summary, self.relation = summary, relation
        apart = {Relation.SAME_THREAD: (), Relation.OTHER_BLOCK: inputs.thread + inputs.block}.get(
            relation, inputs.thread
        )
        together = {twin(index): index for index in inputs.block if index not in apart}
        renamed = {index: twin(index) for index in (*apart, *own, *(loop.counter for loop in loops[shared:]))}
        self._in_range = TRUE
        if later:
            loop = loops[shared]
            renamed[loop.counter] = loop.counter + gap_of(loop) + 1
            self._in_range = le(renamed[loop.counter], loop.counter.hi)
        self.first = Substitution(together)
        self.second = Substitution({**{twin(index): index for index in apart}, **together, **renamed})
        self.differing = tuple(
            index
            for index in {Relation.SAME_BLOCK: inputs.thread, Relation.OTHER_BLOCK: inputs.block}.get(relation, ())
            if not index.is_const
        )
        """Indices of which at least one differs between the two, if they must be two."""

    @cached_property
    def _distinct(self) -> Term:
        if self.relation in (Relation.SAME_THREAD, Relation.ANY_IN_BLOCK):
            return TRUE
        return any_of(ne(index, twin(index)) for index in self.differing)

    @cached_property
    def _setting(self) -> tuple[Term, ...]:
        """That both threads belong to a permitted launch."""
        inputs = self.summary.inputs
        return conjuncts(all_of((self._in_range, inputs.conditions, inputs.in_range, self.second(inputs.in_range))))

    def same_warp(self, size: int | None = None) -> Term:
        warp = self.summary.inputs.warp(size)
        return FALSE if self.relation is Relation.OTHER_BLOCK else eq(warp, self.second(warp))

    def with_facts(self, formula: Term, first: Event, second: Event, lean: bool = False) -> Term:
        """If `lean`, without the launch's conditions that speak of anything else, which may only distract."""
        mine, theirs = (relevant_facts(event, formula.symbols) for event in (first, second))
        whole = all_of((self.first(formula), self.first(mine), self.second(theirs), self._distinct))
        whole = all_of((whole, self.summary.contents.facts(whole)))
        return all_of((whole, *(term for term in self._setting if not lean or term.symbols <= whole.symbols)))


class Pairings:
    """Keeps each pairing, and with it the terms that it has renamed."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self._made: dict[tuple[Relation, tuple[Repeat, ...], int, bool, tuple[Term, ...]], Pairing] = {}

    def get(
        self,
        relation: Relation,
        loops: tuple[Repeat, ...],
        shared: int,
        later: bool = False,
        own: tuple[Term, ...] = (),
    ) -> Pairing:
        """The second thread is in `loops`, and shares `shared` of their iterations. It has its own copy of `own`."""
        if (key := (relation, loops, shared, later, own)) not in self._made:
            self._made[key] = Pairing(self.summary, *key)
        return self._made[key]

    def of(self, relation: Relation, case: Case, own: tuple[Term, ...] = ()) -> Pairing:
        return self.get(relation, case.second.loops, case.shared, case.timing is Timing.LATER, own)

    def relations(self, across_blocks: bool) -> Iterator[Relation]:
        """The ways in which the launch can have two threads."""
        inputs = self.summary.inputs
        if not all(index.is_const for index in inputs.thread):
            yield Relation.SAME_BLOCK
        if across_blocks and not all(index.is_const for index in inputs.block):
            yield Relation.OTHER_BLOCK
