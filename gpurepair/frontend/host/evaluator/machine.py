"""The state of the evaluator: variables, the path taken, and what has escaped its sight."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from gpurepair.deadline import Deadline
from gpurepair.frontend.host.evaluator.index import Definition
from gpurepair.frontend.host.evaluator.origins import BLANK, Location, Origin, Stored, Version, merged
from gpurepair.frontend.host.evaluator.survey import Survey
from gpurepair.frontend.host.evaluator.symbols import MAX_FORMULA, Symbols
from gpurepair.frontend.host.evaluator.tracing import (
    as_read,
    location_of,
    may_hold_pointer,
    origin_of,
    with_origin,
)
from gpurepair.frontend.host.evaluator.values import (
    AUTO,
    GRAPH_NODE,
    Address,
    ArrayType,
    Cell,
    Either,
    Function,
    Int,
    IntType,
    Lambda,
    NotUnderstood,
    Opaque,
    Operand,
    OtherType,
    Pack,
    Path,
    Place,
    Record,
    RecordType,
    Scope,
    Type,
    Value,
    is_handle,
    part_type,
    type_at,
    type_of,
)  # fmt: skip
from gpurepair.frontend.host.formulas import conjuncts, join, make, size_of
from gpurepair.frontend.syntax import Node
from gpurepair.ir.launch import Expression

MAX_STEPS = 150_000


class TooLong(Exception):
    """The host code needs more steps than it is worth."""


@dataclass
class State:
    store: dict[Cell, Value] = field(default_factory=dict)
    """A variable that is missing may hold anything."""
    facts: tuple[Expression, ...] = ()
    live: bool = True
    memory: Version = BLANK

    def copy(self) -> State:
        return State(dict(self.store), self.facts, self.live, self.memory)


@dataclass
class Frame:
    """One activation of a function or lambda."""

    function: Definition | Lambda | None = None
    result_type: Type = AUTO
    returns: list[tuple[State, Value]] = field(default_factory=list)
    breaks: list[State] = field(default_factory=list)
    continues: list[State] = field(default_factory=list)
    gotos: list[Version] = field(default_factory=list)
    is_main: bool = False
    has_destructors: bool = False
    returns_reference: bool = False
    unrolls: bool = False
    """Whether loops are run one iteration at a time while their conditions are constants."""


@dataclass(frozen=True)
class Site:
    """One way in which a launch is reached."""

    kernel: Function
    grid: Value
    block: Value
    arguments: tuple[Value, ...]
    facts: tuple[Expression, ...]
    node: Node
    in_main: bool


class Machine(ABC):
    def __init__(self, survey: Survey, deadline: Deadline) -> None:
        self.survey = survey
        self.index = survey.index
        self.symbols = Symbols(vectors_have_operators=survey.vectors_have_operators)
        self.state = State()
        self.scope = Scope(None, ())
        self.frames = [Frame()]
        self.sites: list[Site] = []
        self.escaped_names: set[str] = set()
        """Functions and kernels that may be called with anything."""
        self.escaped_cells: set[Cell] = set()
        """Variables that unknown code may change."""
        self.handle_holders: dict[Cell, Operand] = {}
        self.node_kernels: list[tuple[Cell, Function]] = []
        """Kernels that were put in a variable that describes a graph's node. They escape if it does."""
        self.copied_nodes: set[Cell] = set()
        self.seen: set[int] = set()
        """The offsets of the names that have been accounted for."""
        self.epoch = 0
        """Changes whenever memory that is not followed may have."""
        self.throws: list[Version] = []
        """Memory wherever an exception may have been thrown."""
        self._writes: list[set[Place]] = []
        self._deadline = deadline
        self._steps = 0

    @abstractmethod
    def operand(self, node: Node) -> Operand: ...

    @abstractmethod
    def call(self, node: Node) -> Operand: ...

    @abstractmethod
    def execute(self, node: Node) -> None: ...

    @abstractmethod
    def initial_value(self, type_: Type, initializer: Node | None) -> Operand: ...

    @abstractmethod
    def run_unseen(self, closure: Lambda) -> None: ...

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def step(self) -> None:
        self._steps += 1
        if self._steps % 1024 == 0:
            self._deadline.check()
            if self._steps > MAX_STEPS:
                raise TooLong

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[Scope]:
        outer, self.scope = self.scope, scope
        try:
            yield scope
        finally:
            self.scope = outer
            for cell in scope.cells:
                self.state.store.pop(cell, None)

    @contextmanager
    def aside(self, state: State) -> Iterator[None]:
        """For code that does not run here and now."""
        current, self.state = self.state, state
        try:
            yield
        finally:
            self.state = current

    @contextmanager
    def watching_writes(self) -> Iterator[set[Place]]:
        written: set[Place] = set()
        self._writes.append(written)
        try:
            yield written
        finally:
            self._writes.pop()
            if self._writes:
                self._writes[-1] |= written

    # Paths

    def assume(self, test: Expression) -> None:
        for fact in conjuncts(test):
            if fact == 0 or make("!", fact) in self.state.facts:
                self.state.live = False
            elif fact not in self.state.facts:
                self.state.facts += (fact,)

    def fork(self, test: Expression) -> State:
        """Goes on where the test holds, and returns the state where it does not."""
        holds = self.state.copy()
        self.assume(make("!", test))
        fails, self.state = self.state, holds
        self.assume(test)
        return fails

    def leave(self) -> State:
        """Ends this path here, and returns its state."""
        state, self.state = self.state, State(live=False)
        return state

    def rejoin(self, other: State, test: Expression | None = None) -> Expression:
        """Merges `other` into the current state, and returns the condition under which it was the current one.

        A `test` must be true in the current state and false in the other.
        """
        mine = self.state
        if not (mine.live and other.live):
            self.state = mine if mine.live else other
            return int(mine.live)
        common = set(mine.facts).intersection(other.facts)
        here, there = ([fact for fact in state.facts if fact not in common] for state in (mine, other))
        if test is None:
            test = next((fact for fact in here if make("!", fact) in there), None)
        if test is None:
            test = self.symbols.flag()
        failed = make("!", test)
        facts = [fact for fact in mine.facts if fact in common]
        for excuse, own, taken in ((failed, here, test), (test, there, failed)):
            implied = make("||", excuse, join("&&", (fact for fact in own if fact not in conjuncts(taken))))
            facts += [implied] if implied != 1 and size_of(implied) <= MAX_FORMULA else []
        store, choose = other.store, self.symbols.choose
        chosen = {cell: choose(test, value, store[cell]) for cell, value in mine.store.items() if cell in store}
        self.state = State(chosen, tuple(facts), memory=merged([mine.memory, other.memory], test))
        return test

    def rejoin_results(self, outcomes: Sequence[tuple[State, Value]]) -> Value:
        self.state, result = outcomes[-1]
        for state, value in reversed(outcomes[:-1]):
            test = self.rejoin(state)
            result = _chosen(self.symbols.choose(test, result, value), test, result, value)
        return result

    # Variables

    def value(self, node: Node) -> Value:
        return self.load(self.operand(node))

    def follow(self, operand: Operand) -> Operand:
        """The handle that a variable holds or that an array decays to, or else the operand itself."""
        if isinstance(operand, Place):
            if not operand.path and operand.cell.fixed is not None and is_handle(operand.cell.fixed):
                return operand.cell.fixed
            if isinstance(type_at(operand), ArrayType):
                return Address(operand, punned=True)
        return operand

    def load(self, operand: Operand) -> Value:
        if isinstance(operand, Place) and isinstance(operand.cell.fixed, Pack):
            self.escape(operand)  # its items may be replaced
        operand = self.follow(operand)
        if isinstance(operand, Place):
            if isinstance(type_ := type_at(operand), OtherType) and type_.operates:
                self.clobber()
            return self.read(operand)
        if isinstance(operand, Either):
            sides = self.load(operand.then), self.load(operand.otherwise)
            return _chosen(self.symbols.conditional(operand.test, *sides), operand.test, *sides)
        if isinstance(operand, Opaque):
            return self._typed(operand)
        if isinstance(operand, Value):
            return operand
        self.escape(operand)
        return with_origin(Opaque(operand.place) if isinstance(operand, Address) else Opaque(), origin_of(operand))

    def _typed(self, value: Opaque) -> Value:
        """Memory that is not followed holds the same number until something may have changed it."""
        type_ = value.type
        if isinstance(type_, IntType):
            return self.symbols.remembered(value.identity, type_, type_.range)
        if isinstance(type_, RecordType):
            return Record({name: self._typed(self.field_of(value, name)) for name in type_.fields}, type_, value.origin)
        return value

    def field_of(self, whole: Opaque, name: str) -> Opaque:
        origin = whole.origin.part(name) if whole.origin else None
        return Opaque((whole.identity, name, self.epoch), type=part_type(whole.type, name), origin=origin)

    def read(self, place: Place) -> Value:
        cell = place.cell
        if cell.type is GRAPH_NODE and place.path in ((), ("func",)):
            self.copied_nodes.add(cell)
        if isinstance(cell.fixed, Pack):
            self.escape(place)
        value = (
            cell.fixed if isinstance(cell.fixed, Value) and not is_handle(cell.fixed) else self.state.store.get(cell)
        )
        if value is None or cell.volatile:
            value = self.state.store[cell] = self.symbols.unknown(cell.type, cell.name)
            self.symbols.set_default(value, cell.default)
        found = self._part_of(value, place, 0)
        if isinstance(found, Int) or not may_hold_pointer(type_at(place)):
            return found
        if cell.constant and isinstance(cell.fixed, Value) and place.path:
            return with_origin(found, origin_of(cell.fixed).part(*location_of(Place(cell, place.path))[1:]))
        return found if cell.constant else as_read(found, self.now(location_of(place)))

    def now(self, location: Location) -> Origin:
        return Origin(self.state.memory, location)

    def location(self, operand: Operand) -> Location | None:
        """Where the operand is, if it is a variable or has just been found in memory."""
        if isinstance(operand, Place):
            return location_of(operand)
        origin = operand.origin if isinstance(operand, Opaque) else None
        return origin.path if origin and origin.version is self.state.memory else None

    def record(self, location: Location | None, origin: Origin) -> None:
        """Notes a store of what may hold a pointer."""
        if location:
            self.state.memory = Stored(self.state.memory, location, origin)

    def _part_of(self, value: Value | None, place: Place, depth: int) -> Value:
        if value is not None and depth == len(place.path):
            return value
        if isinstance(value, Record):
            step = place.path[depth]
            if not isinstance(step, Int):
                return self._part_of(value.parts.get(step), place, depth + 1)
            if isinstance(value.type, ArrayType) and len(value.parts) == value.type.length:
                elements = [self._part_of(value.parts.get(at), place, depth + 1) for at in range(len(value.parts))]
                return self.symbols.pick(elements, step, type_at(place))
        unknown = self.symbols.unknown(type_at(place))
        return Opaque((place, self.epoch), type=unknown.type) if isinstance(unknown, Opaque) else unknown

    def write(self, place: Place, value: Value) -> None:
        self._put(place, self.traced(place, value))

    def traced(self, place: Place, value: Value) -> Value:
        """Records that the value is put there, and returns it with its origin."""
        if not (may_hold_pointer(type_of(value)) and may_hold_pointer(type_at(place))):
            return value
        origin = origin_of(value)
        self.record(location_of(place), origin)
        return with_origin(value, origin)

    def _put(self, place: Place, value: Value) -> None:
        cell = place.cell
        if cell.constant:
            return
        if (depth := next((at for at, step in enumerate(place.path) if isinstance(step, Int)), None)) is not None:
            self.forget(Place(cell, place.path[:depth]))
            return
        self._release(cell)
        if cell in self.escaped_cells:
            for other in self.escaped_cells:
                if other is not cell and (cell.borrowed or other.borrowed):
                    self._drop(other)
        self.epoch += bool(place.path) or cell in self.escaped_cells
        self.state.store[cell] = _with_part(self.state.store.get(cell), cell.type, place.path, value)
        if self._writes:
            self._writes[-1].add(place)

    def forget(self, place: Place) -> None:
        """A pointer there keeps its origin, as it may not have changed."""
        self._put(place, self.symbols.unknown(type_at(place), place.cell.name))

    def _drop(self, cell: Cell) -> None:
        self.state.store.pop(cell, None)
        if self._writes:
            self._writes[-1].add(Place(cell))

    def _release(self, cell: Cell) -> None:
        if (handle := cell.fixed) is not None and is_handle(handle):
            if not cell.constant:
                cell.fixed = None
                if isinstance(handle, Function | Either):
                    self.escaped_cells.add(cell)  # so that it does not start to collect functions anew
                self.handle_holders.pop(cell, None)
            self.escape(handle)

    def clobber(self) -> None:
        """Unknown code runs, or there is a store through an unknown pointer."""
        self.epoch += 1
        self.throws.append(self.state.memory)
        for cell in self.escaped_cells.intersection(self.state.store):
            self._drop(cell)

    def escape(self, operand: Operand | Type) -> None:
        """Unknown code gets hold of the operand: of a variable, by reference."""
        match operand:
            case Place(cell) | Address(Place(cell)):
                if not cell.constant:
                    self.escaped_cells.add(cell)
                self._release(cell)
            case Function(name, arguments):
                self.escaped_names.add(name)
                for argument in arguments:
                    self.escape(argument)
            case Lambda():
                self.run_unseen(operand)
            case Pack(items):
                for item in items:
                    self.escape(item)
            case Either(_, then, otherwise):
                self.escape(then)
                self.escape(otherwise)

    def give_up(self, node: Node) -> Opaque:
        """Takes it that the code does the worst with all that it names."""
        for name in set(re.findall(r"[A-Za-z_]\w*", (node.text or b"").decode(errors="replace"))):
            if (found := self.scope.find(name)) is not None:
                self.escape(found)
            if name in self.survey.watched:
                self.escaped_names.add(name)
        self.clobber()
        return Opaque()

    def attempt(self, action: Callable[[], object]) -> bool:
        """Whether the action understood its code. If not, nothing that it learned or wrote is relied on."""
        facts, live = self.state.facts, self.state.live
        with self.watching_writes() as written:
            try:
                action()
            except NotUnderstood:
                self.state.facts, self.state.live = facts, live
                for place in list(written):
                    self.forget(place)
                return False
        return True

    def account_for(self, node: Node) -> None:
        """Notes that the names in the code have been dealt with, or that it cannot run on this path."""
        if (mentions := self.survey.mentions_within(node)) and self.survey.holds(node):
            self.seen.update(mentions)


def _chosen(result: Value, test: Expression, then: Value, otherwise: Value) -> Value:
    if result is then or result is otherwise or not may_hold_pointer(type_of(result)):
        return result
    return with_origin(result, origin_of(Either(test, then, otherwise)))


def _with_part(whole: Value | None, type_: Type, path: Path, part: Value) -> Value:
    if not path:
        return part
    step = path[0]
    if isinstance(step, Int) or not isinstance(type_, RecordType | ArrayType):
        return Opaque(type=type_)
    parts = dict(whole.parts) if isinstance(whole, Record) else {}
    parts[step] = _with_part(parts.get(step), part_type(type_, step), path[1:], part)
    return Record(parts, type_)
