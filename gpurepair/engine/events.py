"""What one arbitrary thread does: a tree of events, in the order in which all threads would run in lock-step."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from gpurepair.ir import nodes
from gpurepair.ir.flow import Loop
from gpurepair.ir.nodes import Array, Position, Scope
from gpurepair.ir.operands import waits_for_lanes
from gpurepair.results import AccessKind, DefectKind
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, conjuncts
from gpurepair.symbolic.terms import ZERO, Symbol, Term


class Fact(NamedTuple):
    """Something known from here on, and a link to what was known before.

    An event may use only earlier facts: a thread that races and then spins for ever has still raced.
    """

    term: Term
    about: Symbol | None
    """The unknown that it describes, without which it is of no use. None for an assumption."""
    earlier: Fact | None


@dataclass(eq=False, kw_only=True)
class Event:
    index: int
    guard: Term
    """Exactly when it happens, given that the thread has begun this iteration of the innermost loop."""
    loops: tuple[Repeat, ...]
    facts: Fact | None
    position: Position

    @cached_property
    def context(self) -> Term:
        """Holds whenever it happens."""
        outer = (self.loops[-1].context, self.loops[-1].reached) if self.loops else ()
        return all_of((*outer, self.guard))

    @cached_property
    def known(self) -> frozenset[Term]:
        return frozenset(conjuncts(self.context))


class LoopVariable(NamedTuple):
    var: nodes.Var
    first: Term
    now: Term
    """At the head of the iteration `counter`."""
    next: Term
    """What that iteration passes on."""


@dataclass(eq=False, kw_only=True)
class Repeat(Event):
    """A loop. Its events speak of the iteration `counter`."""

    loop: Loop
    counter: Term
    body: list[Event] = field(default_factory=list)
    again: Term = FALSE
    """Exactly when an iteration is followed by another."""
    reached: Term = TRUE
    """Holds of every iteration that begins."""
    definitions: list[tuple[Symbol, Term]] = field(default_factory=list)
    """Facts about the unknowns that stand for the loop's variables."""
    final: Term = ZERO
    """The iteration in which it is left."""
    variables: list[LoopVariable] = field(default_factory=list)
    """Those that matter."""
    bounded: bool = False
    """Whether a counter is known to end it."""
    end: Event | None = None
    """The end of an iteration, for the facts that are known there."""

    @property
    def last_index(self) -> int:
        return (self.end or self).index


class Lineage(NamedTuple):
    """For lock-step order: a bit for the basic block that holds an event, and for each that its warp has finished."""

    block: int
    ancestors: int


@dataclass(eq=False, kw_only=True)
class Access(Event):
    kind: AccessKind
    array: Array | None
    """None for a pointer that may point anywhere; `offset` is then the address."""
    offset: Term
    size: Term
    statement: nodes.Statement
    lineage: Lineage
    values: tuple[tuple[Term, int], ...] | None = None
    """What is read or written, each with its width in bits."""
    unchanged: Term = FALSE
    """For a write, that the cell already held the value. For a read, that the thread itself has put it there."""
    scope: Scope = Scope.GRID
    mode: Literal["now", "async", "group"] = "now"
    token: Term | None = None
    """The event of a group copy."""

    def coincides_with(self, other: Access) -> bool:
        """Whether one execution of a statement makes both, as it does if its pointer has several targets."""
        return self.statement is other.statement and self.lineage is other.lineage


@dataclass(eq=False, kw_only=True)
class Unshared(Event):
    """An access to private or constant memory. It cannot race, but it can miss its array."""

    access: Access


@dataclass(eq=False, kw_only=True)
class Sync(Event):
    statement: nodes.Barrier | nodes.Site
    mask: Term | None = None


@dataclass(eq=False, kw_only=True)
class Signal(Event):
    statement: nodes.Commit | nodes.Wait
    token: Term | None = None


@dataclass(eq=False, kw_only=True)
class Uniform(Event):
    """All threads of a block must get here together, with equal `values`."""

    values: tuple[Term, ...]


@dataclass(eq=False, kw_only=True)
class Exchange(Event):
    """A shuffle, vote or reduction."""

    statement: nodes.Collective
    of_active_lanes: bool
    """Whether its mask is that of the lanes which are there. `mask` is then None."""
    mask: Term | None
    relied_on: bool
    """Whether those who take part are taken to agree on its result."""
    source: Term | None
    """For a shuffle, the linear index of the thread that it reads from."""
    args: tuple[Term, ...]
    result: Term | None = None
    """None, and no `args`, where nothing depends on it."""

    @property
    def waits(self) -> bool:
        """Whether a lane can be held here by another lane of its warp."""
        return waits_for_lanes(self.statement) and not self.of_active_lanes


@dataclass(eq=False, kw_only=True)
class Check(Event):
    condition: Term
    kind: DefectKind
    message: str
    claim: nodes.Claim | None = None
    array: Array | None = None
    access: Access | None = None
    """The one whose address is checked."""


@dataclass(eq=False, kw_only=True)
class Visit(Event):
    """The thread comes to a node that the policy watches."""

    node: nodes.Statement | nodes.Terminator
    values: tuple[Term, ...]
    """Of the node's operands, or of a branch's condition. `Overflow.number` reads one as signed or unsigned."""
    results: tuple[Term, ...]


def walk(events: list[Event]) -> Iterator[Event]:
    for event in events:
        yield event
        if isinstance(event, Repeat):
            yield from walk(event.body)


def shared_loops(one: Event, other: Event) -> tuple[Repeat, ...]:
    count = sum(a is b for a, b in zip(one.loops, other.loops, strict=False))
    return one.loops[:count]


def relevant_facts(event: Event, symbols: frozenset[Symbol]) -> Term:
    """What is known at the event that may bear on these unknowns."""
    wanted = set(symbols)
    candidates = [entry for loop in reversed(event.loops) for entry in loop.definitions]
    found: list[Term] = []
    fact = event.facts
    while fact is not None:
        if fact.about is None:
            found.append(fact.term)
            wanted |= fact.term.symbols
        else:
            candidates.append((fact.about, fact.term))
        fact = fact.earlier
    while picked := [term for about, term in candidates if about in wanted]:
        candidates = [(about, term) for about, term in candidates if about not in wanted]
        found += picked
        wanted.update(*(term.symbols for term in picked))
    return all_of(found)
