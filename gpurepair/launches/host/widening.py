"""A state that stands for every visit of a loop's head.

Each cell that the loop changes gets a guess of its value in iteration `k`, and pairs of pointers are guessed to stay
apart. The body is run on the guesses, and those that it does not keep are weakened, until it keeps them all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import combinations
from typing import NamedTuple

from gpurepair.ir.graphs import reachable
from gpurepair.ir.launch import Origin
from gpurepair.launches.host.contents import Contents, Piece, Slice, Source, number, segments
from gpurepair.launches.host.memory import Memory, State
from gpurepair.launches.host.regions import POINTER_BYTES, Region, overlap
from gpurepair.launches.host.values import Unknown, convert, deciding
from gpurepair.symbolic.division import div, machine_range, mod, truncated
from gpurepair.symbolic.logic import any_of, eq, ge, ite, le, lt, ne
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ZERO, Op, Term, content, exact_quotient, factor_out, subterms

_MOST_NUMBERS = 8
"""If more change in one object, it is taken for an array of data, and they are not told apart."""


class Shape(Enum):
    ALTERNATING = auto()
    STEPPING = auto()
    WRAPPING = auto()
    GEOMETRIC = auto()
    RISING = auto()
    ANY = auto()


class Cell(NamedTuple):
    base: Unknown
    offset: int
    size: int


@dataclass
class Guess:
    shape: Shape
    first: Term
    second: Term
    regions: set[Region] = field(default_factory=set)
    is_pointer: bool = False
    values: frozenset[int] = frozenset()
    """For a geometric one."""


class Widening:
    def __init__(self, memory: Memory, entry: State, started: int, visits: Sequence[State]) -> None:
        """`visits` are the states after the first iterations, and `started` is the time before those."""
        self._memory, self._unknowns, self._entry, self._started = memory, memory.unknowns, entry, started
        self._counter = self._unknowns.new(0, 1 << 62, "iteration").term
        self._is_even = eq(mod(self._counter, 2), 0)
        self._guesses: dict[Cell, Guess] = {}
        self._cleared: set[Cell] = set()
        self._forgotten: set[Unknown] = set()
        self._tied: set[frozenset[Cell]] = set()
        """The pairs of pointers that may overlap."""
        self._free: set[Source] = set()
        self._values: dict[Cell, Term] = {}
        self._head = entry
        for visit in visits:
            self._add_changes(visit, visits)

    def head(self) -> State:
        """With new unknowns each time, since where they may point is fixed when they are made."""
        state, memory = self._entry.copy(), self._memory
        self._free = set()
        for base in self._forgotten:
            self._free.add(source := memory.arbitrary(base))
            state.objects[base] = Contents(state.objects[base].cells, source)
        self._values = {cell: self._value(cell, guess, state) for cell, guess in self._guesses.items()}
        for (base, offset, size), value in self._values.items():
            state.objects[base] = state.objects[base].written(offset, [Piece(0, size, value)])
        for base, offset, size in self._cleared:
            self._free.add(source := memory.arbitrary(base))
            state.objects[base] = state.objects[base].written(offset, [Piece(0, size, Slice(source, offset))])
        for pair in self._pairs():
            first, second = (self._unknowns.of(self._values[cell]) for cell in pair)
            first.apart.add(second)
        self._head = state.copy()
        return state

    def _pairs(self) -> list[tuple[Cell, Cell]]:
        pointers = [cell for cell, guess in self._guesses.items() if guess.shape is Shape.ANY and guess.is_pointer]
        regions = {cell: frozenset(self._guesses[cell].regions) for cell in pointers}
        pairs = (pair for pair in combinations(pointers, 2) if frozenset(pair) not in self._tied)
        return [(one, other) for one, other in pairs if overlap(regions[one], regions[other])]

    def _value(self, cell: Cell, guess: Guess, state: State) -> Term:
        if guess.shape is Shape.ALTERNATING:
            return ite(self._is_even, guess.first, guess.second)
        if guess.shape in (Shape.STEPPING, Shape.WRAPPING):
            return self._stepped(cell, guess, self._counter)
        if guess.shape is Shape.GEOMETRIC:
            unknown = self._unknowns.new(min(guess.values), max(guess.values))
            unknown.values = guess.values
            return unknown.term
        lo, hi = machine_range(8 * cell.size, signed=True)
        rises = guess.shape is Shape.RISING
        unknown = self._unknowns.new(max(lo, guess.first.lo) if rises else lo, hi, regions=guess.regions)
        unknown.is_pointer = guess.is_pointer
        if rises:
            state.assume(ge(unknown.term, guess.first))
        return unknown.term

    @staticmethod
    def _stepped(cell: Cell, guess: Guess, count: Term) -> Term:
        value = guess.first + (guess.second - guess.first) * count
        return convert(value, 8 * cell.size) if guess.shape is Shape.WRAPPING else value

    def is_kept_by(self, back: State) -> bool:
        """Whether the state after an iteration is among those of the head. If not, the guesses are weakened."""
        after = {cell: self._read(back, cell) for cell in self._guesses}
        kept = True
        for one, other in self._pairs():
            firsts = self._guesses[one].first, self._guesses[other].first
            if self._unknowns.may_overlap(*firsts) or self._unknowns.may_overlap(after[one], after[other]):
                self._tied.add(frozenset((one, other)))
                kept = False
        for cell, guess in self._guesses.items():
            kept &= self._holds(cell, guess, after[cell])
        return not self._add_changes(back, ()) and kept

    def _holds(self, cell: Cell, guess: Guess, after: Term) -> bool:
        if guess.shape is Shape.ALTERNATING:
            if [deciding(self._is_even, even)(after) for even in (True, False)] == [guess.second, guess.first]:
                return True
        elif guess.shape in (Shape.STEPPING, Shape.WRAPPING):
            if after is self._stepped(cell, guess, self._counter + 1):
                return True
        elif guess.shape is Shape.GEOMETRIC:
            lo, hi = machine_range(8 * cell.size, signed=True)
            values = self._unknowns.values_of(after)
            # A value out of range comes of a signed overflow. One that wraps ends at zero.
            new = {value for value in values or () if lo <= value <= hi} - guess.values
            if values is not None and new <= {0, lo}:
                guess.values |= {0, lo} if new else set()
                return not new
        elif guess.shape is Shape.RISING:
            if (after - self._values[cell]).lo >= 0 and self._covers(guess, after):
                return True
        elif self._covers(guess, after):
            return True
        self._weaken(cell, guess, after)
        return False

    def _covers(self, guess: Guess, value: Term) -> bool:
        return self._unknowns.regions_of(value) <= guess.regions and guess.is_pointer >= self._unknowns.has_pointer(
            value
        )

    def _weaken(self, cell: Cell, guess: Guess, after: Term) -> None:
        for value in (guess.first, guess.second, after):
            guess.regions |= self._unknowns.regions_of(value)
            guess.is_pointer |= self._unknowns.has_pointer(value)
        if guess.shape is Shape.STEPPING and after is convert(
            self._stepped(cell, guess, self._counter + 1), 8 * cell.size
        ):
            guess.shape = Shape.WRAPPING
        elif guess.shape.value < Shape.GEOMETRIC.value and (values := self._orbit(cell, guess)):
            guess.shape, guess.values = Shape.GEOMETRIC, values
        elif guess.shape.value < Shape.RISING.value and not guess.is_pointer and (guess.second - guess.first).lo >= 0:
            guess.shape = Shape.RISING
        else:
            guess.shape = Shape.ANY

    def _orbit(self, cell: Cell, guess: Guess) -> frozenset[int]:
        """The values of a cell that has been doubled or halved, if that goes on."""
        firsts, seconds = map(self._unknowns.values_of, (guess.first, guess.second))
        bits = 8 * cell.size
        steps: tuple[Callable[[int], int], ...] = (
            lambda value: 2 * value,
            lambda value: value >> 1,
            lambda value: truncated(value, 2),
            lambda value: value % (1 << bits) >> 1,
        )
        if firsts and max(firsts) > 0 and (step := next((s for s in steps if {*map(s, firsts)} == seconds), None)):
            return frozenset(
                reachable(firsts, lambda value: [after] if abs(after := step(value)) >> bits - 1 == 0 else [])
            )
        return frozenset()

    def _read(self, state: State, cell: Cell) -> Term:
        contents = state.objects.get(cell.base) or self._memory.blank(cell.base)
        return number(contents.read(cell.offset, cell.size))

    def _add_changes(self, back: State, visits: Sequence[State]) -> bool:
        """Makes a guess for each cell that changed and has none, and says whether there was one."""
        changed = False
        for base, before in self._head.objects.items():
            if (after := back.objects[base]) is before:
                continue
            if after.source is not before.source and base not in self._forgotten:
                self._forgotten.add(base)
                changed = True
            cells, has_pointer = [], False
            for offset, size in segments(before.cells.values(), after.cells.values()):
                cell, (old,), (new,) = Cell(base, offset, size), before.read(offset, size), after.read(offset, size)
                is_free = isinstance(old.value, Slice) and old.value.source in self._free
                if old.value != new.value and not is_free and cell not in self._guesses:
                    cells.append(cell)
                    has_pointer |= any(
                        isinstance(v, Term) and self._unknowns.has_pointer(v) for v in (old.value, new.value)
                    )
            if len(cells) > _MOST_NUMBERS and not has_pointer:
                cells = [Cell(base, cells[0].offset, cells[-1].offset + cells[-1].size - cells[0].offset)]
            for cell in cells:
                self._add(cell, visits or [back])
                changed = True
        return changed

    def _add(self, cell: Cell, visits: Sequence[State]) -> None:
        base, offset, size = cell
        others = (other for other in (*self._guesses, *self._cleared) if other.base is base)
        clashes = [other for other in others if other.offset < offset + size and offset < other.offset + other.size]
        if clashes or size not in (1, 2, 4, POINTER_BYTES):
            self._cleared.update((cell, *clashes))
            self._guesses = {other: guess for other, guess in self._guesses.items() if other not in clashes}
            return
        first, second, *later = (self._read(state, cell) for state in (self._entry, *visits))
        guess = self._guesses[cell] = Guess(Shape.STEPPING, first, second)
        is_old = not self._new_in(second - first)
        if is_old and later and later[0] is first:
            guess.shape = Shape.ALTERNATING
        elif (
            not is_old
            or second is first
            or self._unknowns.has_pointer(second - first)
            or (later and convert(later[0] - second * 2 + first, 8 * size) is not ZERO)
        ):
            guess.shape = Shape.ALTERNATING
            self._weaken(cell, guess, second)

    def settle(self, back: State) -> tuple[Term, ...]:
        """Facts which say that the earlier iterations went on. With none, nothing is known of how many there were.

        Otherwise their number is as well known as the limits that it is tested against.
        """
        counter, tests = self._unknowns.of(self._counter), back.guard[len(self._entry.guard) :]
        changing = {each for value in (self._counter, *self._values.values()) for each in self._new_in(value)}
        counted = [test for test in tests if changing.intersection(self._unknowns.within(test))]
        facts = [fact for test in counted if (fact := self._passed_before(test)) is not None]
        if not facts or len(facts) < len(counted):
            return ()
        limits = (each.origin for test in counted for each in self._unknowns.within(test) if each is not counter)
        counter.origin = min(limits, default=Origin.INPUT)
        return tuple(facts)

    def _new_in(self, term: Term) -> list[Unknown]:
        return [each for each in self._unknowns.within(term) if each.born > self._started]

    def _passed_before(self, test: Term) -> Term | None:
        """That each earlier iteration passed the test, if it compares the counter with a fixed limit."""
        for call in (each for each in subterms(test) if each.op is Op.APPLY):
            if test is ne(call, 0) or (call.lo == 0 and test is ge(call, 1)):
                return self._passed_before(ne(call.args[0], 0))
        compared = test.args[0] if test.op is Op.NOT else test
        if compared.op is not (Op.EQ if test.op is Op.NOT else Op.LE):
            return None
        step, rest = factor_out(gap := compared.args[0], self._counter)
        if self._new_in(step) or self._new_in(rest):
            return None
        if test.op is Op.LE:
            return any_of((eq(self._counter, 0), le(gap - step, 0))) if step.lo >= 0 else None
        if not step.is_const or step is ZERO:
            return None
        distance, stride = -rest if step.value > 0 else rest, abs(step.value)
        return any_of((lt(distance, 0), ne(mod(distance, stride), 0), le(self._counter * stride, distance)))

    def on_leaving(self, state: State) -> None:
        """Where the loop ends as a pointer reaches its limit, that gives the count, and so a container's size."""
        for test in state.guard[len(self._entry.guard) :]:
            if test.op is Op.EQ and self._counter.value in test.symbols:
                scale, rest = factor_out(test.args[0], self._counter)
                if scale.is_const and scale is not ZERO and self._counter.value not in rest.symbols:
                    divides = content(rest) % scale.value == 0
                    count = (
                        exact_quotient(-rest, scale.value)
                        if divides
                        else div(-rest * (1 if scale.value > 0 else -1), abs(scale.value))
                    )
                    self._substitute(state, Substitution({self._counter: count}))
                    return

    def _substitute(self, state: State, change: Substitution) -> None:
        for base, contents in state.objects.items():
            if contents is not self._entry.objects.get(base):
                cells = {
                    at: cell._replace(value=change(cell.value)) if isinstance(cell.value, Term) else cell
                    for at, cell in contents.cells.items()
                }
                state.objects[base] = Contents(cells, contents.source)
