"""The statements of a summary by which threads order each other, with their operands as terms."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from gpurepair.engine.events import Access, Event, Exchange, Repeat, Signal, Sync, Visit
from gpurepair.engine.summary import Summary
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.flow import loops_in
from gpurepair.ir.operands import inputs_of, operands_of
from gpurepair.symbolic.division import mod, wrap
from gpurepair.symbolic.logic import TRUE, as_number
from gpurepair.symbolic.terms import ONE, ZERO, Term, const
from gpurepair.verifier.pipelines.rings import Clock

_WATCHED = (il.Initialise, il.Arrive, il.Await, il.BulkCopy, il.ProxyFence, il.Fence)


class OutsideModelError(Exception):
    """The kernel may be right, but it does something that this proof does not cover."""

    def __init__(self, position: il.Position, construct: str) -> None:
        super().__init__(f"{position}: cannot prove a kernel with {construct}")


class Point(NamedTuple):
    """A place in a thread's run. A barrier is two, since the thread arrives and then waits."""

    place: float
    """An event's index, or just after it."""
    loops: tuple[Repeat, ...]
    guard: Term

    @staticmethod
    def of(event: Event) -> Point:
        return Point(event.index, event.loops, event.guard)


class Action(Enum):
    ARRIVE = auto()
    DELIVER = auto()
    """A bulk copy that ends at an mbarrier is issued."""
    WAIT = auto()
    MEET = auto()
    """An aligned barrier of the block or the warp, or a shuffle."""
    COMMIT = auto()
    DRAIN = auto()
    """A wait for batches."""
    PROXY_FENCE = auto()
    TICK = auto()


@dataclass(frozen=True, eq=False)
class Step:
    action: Action
    event: Event
    statement: il.Statement
    home: il.Array | il.SplitKind | None = None
    """The array of an mbarrier, or the kind of another split barrier."""
    place: Term = ZERO
    """The offset or the number."""
    peer: Term | None = None
    count: Term = ZERO
    bytes: Term = ZERO
    """Those that the barrier is to expect, or that are delivered."""
    phase: Term = ZERO
    """A wait's operand, or an arrival's token."""

    @property
    def point(self) -> Point:
        return Point.of(self.event)

    @property
    def operands(self) -> tuple[Term, ...]:
        parity = (self.phase,) if isinstance(self.statement, il.Await) and self.statement.by_parity else ()
        return (self.place, self.peer or ZERO, self.count, self.bytes, *parity)


def is_watched(node: il.Statement | il.Terminator, clocks: Mapping[il.Var, Clock]) -> bool:
    if isinstance(node, il.Assign | il.Havoc):
        return node.target in clocks or (isinstance(node, il.Assign) and node.op == "peer")
    return isinstance(node, _WATCHED)


class Steps:
    def __init__(self, summary: Summary, clocks: Mapping[il.Var, Clock]) -> None:
        self._summary, self._clocks = summary, clocks
        self.all: list[Step] = []
        self.initialisations: list[tuple[Access, Term]] = []
        """Each with its count."""
        self.fences: list[Visit] = []
        self.times: list[tuple[Visit, Clock]] = []
        self.peers: dict[int, Term] = {}
        """By an access's index, the rank of the block whose memory it is to, if it goes through `peer`."""
        self.boxes: list[Access] = []
        """The accesses to tensors. The offset is made of the coordinates."""
        self._sources = _peer_sources(summary.flow)
        self._ranks: dict[il.Operand, Term] = {}
        self._accesses: dict[int, list[Access]] = defaultdict(list)
        ticks = {id(tick) for clock in clocks.values() for tick in clock.ticks}
        for event in summary.timeline:
            if isinstance(event, Access):
                self._access(event)
            elif isinstance(event, Visit):
                self._visit(event)
            elif isinstance(event, Sync) and id(event.statement) in ticks:
                self.all.append(Step(Action.TICK, event, event.statement))
            elif isinstance(event, Sync | Exchange):
                self._meeting(event)
            elif isinstance(event, Signal):
                action = Action.COMMIT if isinstance(event.statement, il.Commit) else Action.DRAIN
                self.all.append(Step(action, event, event.statement))

    def _meeting(self, event: Sync | Exchange) -> None:
        statement = event.statement
        if isinstance(statement, il.Site) or (isinstance(event, Exchange) and not event.waits):
            return
        if statement.scope is il.Scope.GRID:
            raise OutsideModelError(event.position, "a grid barrier beside split barriers or bulk copies")
        self.all.append(Step(Action.MEET, event, statement))

    def _access(self, access: Access) -> None:
        if access.mode == "group":
            raise OutsideModelError(access.position, "a group's copy beside split barriers or bulk copies")
        self._accesses[id(access.statement)].append(access)
        if (source := self._sources.get(_pointer_of(access))) is not None:
            self.peers[access.index] = self._ranks[source]

    def _visit(self, visit: Visit) -> None:
        node = visit.node
        value = dict(zip(inputs_of(node), map(as_number, visit.values), strict=True))

        def number(operand: il.Operand | None) -> Term:
            return ZERO if operand is None else wrap(value[operand], 32, signed=True)

        if isinstance(node, il.Assign) and node.op == "peer":
            self._ranks[node.target] = number(node.args[1])
        elif isinstance(node, il.Havoc) and node.target in self._clocks:
            self.times.append((visit, self._clocks[node.target]))
        elif isinstance(node, il.Fence):
            self.fences.append(visit)
        elif isinstance(node, il.ProxyFence):
            self.all.append(Step(Action.PROXY_FENCE, visit, node))
        elif isinstance(node, il.Initialise):
            self.initialisations += [(each, number(node.count)) for each in self._barriers(visit, "write")]
        elif isinstance(node, il.Arrive):
            token = visit.results[0] if visit.results else ZERO
            step = Step(Action.ARRIVE, visit, node, count=number(node.count), bytes=number(node.bytes), phase=token)
            self._add(step, node.kind, value[node.barrier])
        elif isinstance(node, il.Await):
            if node.outcome is not None:
                raise OutsideModelError(node.position, "a test of an mbarrier that is not repeated until it succeeds")
            phase = ZERO if node.phase is None else mod(value[node.phase], 2) if node.by_parity else value[node.phase]
            self._add(Step(Action.WAIT, visit, node, phase=phase), node.kind, value[node.barrier])
        elif isinstance(node, il.BulkCopy):
            if node.barrier is not None:
                self._add(Step(Action.DELIVER, visit, node, bytes=number(node.length)), "mbarrier", ZERO)
            elif node.coordinates:
                self._add_box(visit, node, [number(coordinate) for coordinate in node.coordinates])
            self._accesses.pop(id(node), None)

    def _barriers(self, visit: Visit, kind: str) -> list[Access]:
        """The mbarriers that the statement has just accessed."""
        accesses = [each for each in self._accesses.pop(id(visit.node), ()) if each.kind == kind]
        if not accesses or any(each.array is None or each.array.space is not il.Space.SHARED for each in accesses):
            raise OutsideModelError(visit.position, "an mbarrier that is not plainly in one shared array")
        return accesses

    def _add(self, step: Step, kind: il.SplitKind, number: Term) -> None:
        if kind != "mbarrier":
            self.all.append(replace(step, home=kind, place=wrap(number, 32, signed=True)))
            return
        assert isinstance(step.event, Visit)
        for each in self._barriers(step.event, "atomic"):
            self.all.append(
                replace(step, event=each, home=each.array, place=each.offset, peer=self.peers.get(each.index))
            )

    def _add_box(self, visit: Visit, copy: il.BulkCopy, coordinates: list[Term]) -> None:
        (read, *_), flow = self._accesses[id(copy)], self._summary.flow
        offset = sum((coordinate * const(1 << 33 * axis) for axis, coordinate in enumerate(coordinates)), ZERO)
        array = self._summary.inputs.arrays[min(flow.targets(copy.destination))]
        self.boxes.append(
            replace(read, index=visit.index, guard=visit.guard, kind="write", array=array, offset=offset, size=ONE)
        )


def _pointer_of(access: Access) -> il.Operand | None:
    statement = access.statement
    if isinstance(statement, il.BulkCopy | il.Copy | il.Fill):
        if access.kind == "atomic":
            return getattr(statement, "barrier", None)
        return statement.destination if access.kind == "write" else getattr(statement, "source", None)
    return statement.barrier if isinstance(statement, il.Arrive | il.Await) else getattr(statement, "pointer", None)


def _peer_sources(flow: Dataflow) -> dict[il.Operand | None, il.Var]:
    """For each value that comes from a `peer`, the result of that one. The engine's terms leave the block out."""
    peers = [each for each in flow.statements if isinstance(each, il.Assign) and each.op == "peer"]
    sources: dict[il.Operand | None, il.Var] = {each.target: each.target for each in peers}
    before = 0
    while before < (before := len(sources)):
        for var, statement in flow.definitions.items():
            if isinstance(statement, il.Assign) and var not in sources:
                sources.update((var, sources[arg]) for arg in statement.args if arg in sources)
        for var, args in flow.incoming.items():
            sources.update((var, sources[arg]) for arg in args if arg in sources)
    for peer in peers:
        _check_plain(flow, peer, sources)
    return sources


def _check_plain(flow: Dataflow, peer: il.Assign, sources: Mapping[il.Operand | None, il.Var]) -> None:
    """What is made from it must be into that block on every path, and stay out of memory and in its loops."""
    mine = {var for var, source in sources.items() if source == peer.target}
    label = next(b.label for b in flow.blocks.values() if any(each is peer for each in b.statements))
    loops = [loop for loop in loops_in(flow.region) if label in loop.labels]
    is_plain = True
    for block in flow.blocks.values():
        for param in (each for each in block.params if each in mine):
            inside = all(block.label in loop.labels and block is not loop.head for loop in loops)
            is_plain &= inside and mine.issuperset(flow.incoming[param])
        for statement in block.statements:
            if isinstance(statement, il.Assign) and statement.target in mine and statement.op != "peer":
                others = statement.args[1:] if statement.op == "select" else [x for x in statement.args if x in sources]
                is_plain &= mine.issuperset(others)
            elif isinstance(statement, il.Store | il.Atomic | il.Collective):
                is_plain &= mine.isdisjoint(operands_of(statement)[not isinstance(statement, il.Collective) :])
    if not is_plain:
        raise OutsideModelError(peer.position, "a pointer that may be into one block's shared memory or another's")


START = Point(-1, (), TRUE)
END = Point(float("inf"), (), TRUE)
