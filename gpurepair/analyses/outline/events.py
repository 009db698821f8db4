"""The nodes of an outline."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from gpurepair.ir import nodes as il
from gpurepair.ir.operands import targets_of
from gpurepair.results import AccessKind
from gpurepair.symbolic.logic import FALSE, conjuncts
from gpurepair.symbolic.terms import Term


@dataclass(eq=False, kw_only=True)
class Event:
    position: il.Position
    guard: Term
    """When it happens, given that the thread has begun this iteration of the innermost loop."""
    loops: tuple[CountedLoop, ...]

    @property
    def levels(self) -> Iterator[tuple[CountedLoop, Term]]:
        """Each enclosing loop, outermost first, with the guard under which an iteration gets nearer to this."""
        return zip(self.loops, (event.guard for event in (*self.loops[1:], self)), strict=False)

    @property
    def conditions(self) -> list[Term]:
        """All hold whenever it happens."""
        return [conjunct for event in (*self.loops, self) for conjunct in conjuncts(event.guard)]


@dataclass(eq=False, kw_only=True)
class CountedLoop(Event):
    counter: Term
    """The iteration that the body speaks of, from 0."""
    body: list[Event] = field(default_factory=list)
    again: Term = FALSE
    """When an iteration is followed by another."""
    variables: dict[str, Term] = field(default_factory=dict)
    """The source's variables that have a closed form."""
    trips: Term | None = None
    """A formula: at most this many iterations pass all of `tests`, and the one after them is the last."""
    tests: frozenset[Term] = frozenset()

    def visits(self, guard: Term) -> Term | None:
        """At most how often one run of the loop gets to a place with this guard."""
        if self.trips is None:
            return None
        return self.trips if self.tests and self.tests.issubset(conjuncts(guard)) else self.trips + 1


@dataclass(eq=False, kw_only=True)
class Work(Event):
    count: int


@dataclass(eq=False, kw_only=True)
class Fork(Event):
    condition: Term
    leaves: bool
    """Whether one side is the way out of the innermost loop."""


@dataclass(eq=False, kw_only=True)
class Marker(Event):
    site: int


@dataclass(eq=False, kw_only=True)
class Transfer(Event):
    statement: il.Statement
    kind: AccessKind
    array: il.Array | None
    """None where the pointer may lead to several, or anywhere. `offset` is then the address."""
    spaces: frozenset[il.Space]
    offset: Term
    length: Term


def walk(events: list[Event]) -> Iterator[Event]:
    for event in events:
        yield event
        if isinstance(event, CountedLoop):
            yield from walk(event.body)


_FREE = frozenset({"copy", "trunc", "zext", "sext", "bitcast", "offset"})


def is_step(statement: il.Statement) -> bool:
    """False for what takes no instruction of its own: casts, address formation and annotations."""
    if isinstance(statement, il.Assign):
        return statement.op not in _FREE
    return not isinstance(statement, il.Claim | il.Site | il.Havoc) and not getattr(statement, "ghost", False)


def transfers_of(statement: il.Statement | il.Terminator) -> Iterator[tuple[AccessKind, il.Operand, il.Operand]]:
    """Each with its pointer and its length."""
    if isinstance(statement, il.Load | il.Store | il.Atomic):
        moved = statement.values if isinstance(statement, il.Store) else targets_of(statement)
        length = il.Const(sum(value.type.size for value in moved), il.I64)
        if not isinstance(statement, il.Load):
            yield "write" if isinstance(statement, il.Store) else "atomic", statement.pointer, length
        elif not statement.ghost:
            yield "read", statement.pointer, length
    elif isinstance(statement, il.Touch):
        yield "write" if statement.writes else "read", statement.pointer, statement.length
    elif isinstance(statement, il.Copy | il.Fill):
        if isinstance(statement, il.Copy):
            yield "read", statement.source, statement.length
        yield "write", statement.destination, statement.length
