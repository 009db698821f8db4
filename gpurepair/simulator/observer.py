"""How an analysis watches a run, or disturbs it.

Subclass `Observer`, override what you need, and pass instances to `simulate`. Calls are made for many threads at
once. `step.lanes` is the sorted array of the active lanes of `step.wave`, and each warp that has a lane in it
executes the statement once. To count per warp, group by `lanes // step.wave.warp_size`:

    class Splits(Observer):
        count = 0

        def branched(self, step, branch, taken):
            warps = step.lanes // step.wave.warp_size
            self.count += len(np.intersect1d(warps[taken], warps[~taken]))

A large launch runs as several waves of whole blocks, one after the other; `Wave` says how lanes map to threads.
Statements compare by value, so use `id(statement)` or its position as a key. The arrays handed to an observer may be
kept, and must not be changed. For speed, turn the race check off with `CheckOptions(races=False)`.

To disturb a run, call `step.write` or `step.halt` from `executed`. With `simulate(copies=N)`, N independent copies of
the launch, each with its own memory, run as one wave, so that each can be disturbed in its own way.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from gpurepair.ir.nodes import Array, Block, Branch, Edge, Operand, Position, Statement, Var
from gpurepair.results import AccessKind
from gpurepair.simulator.values import Vector
from gpurepair.simulator.wave import Wave

Iterations = tuple[tuple[Position, int], ...]


class Step(Protocol):
    """The state of the run during a call. Values are bit patterns; `values.decode` gives numbers."""

    @property
    def wave(self) -> Wave: ...

    @property
    def lanes(self) -> Vector: ...

    @property
    def iterations(self) -> Iterations:
        """The enclosing loops, outermost first, each with its iteration counted from 0."""

    def read(self, operand: Operand) -> Vector:
        """A value that is in scope, such as an operand or target of the statement, for each active lane."""

    def write(self, variable: Var, values: Vector) -> None:
        """Replace what the current statement gave one of its targets."""

    def halt(self, lanes: Vector) -> None:
        """Stop any lanes of the wave for good, after the current statement."""


@dataclass(frozen=True, slots=True)
class Access:
    """What one execution of a statement does to one array. Its pointer may lead other lanes to other arrays.

    A copy is a read and then a write. If a copy, fill or touch is longer than 64 bytes, or its length varies between
    lanes, it is cut into pieces of `width` bytes, and `lanes` repeats a lane for each of its pieces.
    """

    statement: Statement
    kind: AccessKind
    array: Array
    lanes: Vector
    offsets: Vector
    """In bytes from the array's start, which is aligned to every size; one for each of `lanes`."""
    width: int
    size: int | None
    """The array's size in this run, in bytes, if it has one."""


class MemoryView(Protocol):
    """Looks at memory without accessing it."""

    def resolve(self, pointer: Operand, addresses: Vector) -> Iterator[tuple[str | None, Vector | slice, Vector]]:
        """For each array that values of `pointer` lead to: its name, which of the values, and their byte offsets.

        The name is None for a null pointer.
        """

    def peek(self, name: str, lanes: Vector, offsets: Vector, unit: int) -> Vector:
        """What lanes would read at these offsets, rounded down to a multiple of `unit` bytes: 1, 2, 4 or 8."""


class Observer:
    def started(self, memory: MemoryView) -> None:
        """The run is about to start."""

    def began(self, wave: Wave) -> None:
        """A wave is about to start."""

    def entered(self, step: Step, block: Block) -> None:
        """Lanes are about to run a block's first statement."""

    def accessed(self, step: Step, access: Access) -> None:
        """Memory of any space, private too, is about to be accessed."""

    def executed(self, step: Step, statement: Statement) -> None:
        """A statement has run. For a barrier: lanes have arrived."""

    def branched(self, step: Step, branch: Branch, taken: Vector) -> None:
        """`taken` has a Boolean for each active lane, true for the `then` side."""

    def jumped(self, step: Step, edge: Edge, lanes: Vector) -> None:
        """Some of the active lanes are about to take an edge to another block."""

    def failed(self, step: Step, lanes: Vector) -> None:
        """Lanes have trapped, used a bad pointer, failed an assertion, deadlocked, or looped past the limit."""
