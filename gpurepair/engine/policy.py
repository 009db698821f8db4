"""What a client chooses about a run of the engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from gpurepair.engine.unknowns import Unknowns
from gpurepair.ir.flow import Loop
from gpurepair.ir.nodes import Statement, Terminator, Var
from gpurepair.symbolic.terms import Term


class Unrolling(NamedTuple):
    """Which loops are written out, and not summarised by a counter."""

    certain: int
    """The most iterations, for an irregular loop whose every test comes out the same in all runs."""
    possible: int
    """The same, for one that may end sooner."""
    regular: int
    """The same, for a loop whose variables all have closed forms."""
    statements: int
    """For the whole kernel."""


NEVER = Unrolling(certain=0, possible=0, regular=0, statements=0)
MODEST = Unrolling(certain=34, possible=13, regular=2, statements=12_000)
THOROUGH = Unrolling(certain=130, possible=34, regular=17, statements=60_000)


class Tracked(Enum):
    """The shared and global arrays whose contents are followed. A load from any other gives any value at all."""

    ALL = auto()
    READ_ONLY = auto()
    """For threads that may run the text in different orders, so that no point of it has one state of memory."""
    ONE_LOAD = auto()
    """Only that threads which make one load together, at one address, agree. That holds even if the kernel races."""
    NONE = auto()


@dataclass(frozen=True)
class MemoryModel:
    """What a load may take for granted about the other threads."""

    tracked: Tracked = Tracked.ALL
    untracked: frozenset[str] = frozenset()
    """The arrays that are not followed even so."""
    only_barriers_order: bool = True
    """Whether two threads' accesses with no barrier between them would race. Not so for lanes in lock-step."""
    barriers_wait_for_all: bool = True
    """Whether passing a barrier shows that every thread of the block got there, and has not exited."""


Watches = Callable[[Statement | Terminator], bool]


def watches_nothing(node: Statement | Terminator) -> bool:
    return False


@dataclass(frozen=True)
class Policy:
    unrolling: Unrolling = MODEST
    unwind: int | None = None
    """Drop every run that visits a loop's head more often than this. The summary then covers only some runs."""
    wraps: bool = True
    """Whether integers wrap as the machine's do. If not, they are unbounded."""
    assumes_bounds: bool = False
    """Whether a wrap that only huge arguments cause is left out. `Summary.overflow` says what that assumed."""
    fits: Callable[[Term, int, bool, Unknowns], bool] | None = None
    """Says which other values to leave unwrapped, given their width and whether they are signed. No proof uses it."""
    formulas: bool = False
    """Whether terms are for reading and evaluating, and not for a solver. Shifts, and variables that a loop doubles or
    halves, are then powers; and no division is by zero."""
    memory: MemoryModel = MemoryModel()
    checks_bounds: bool = False
    """Whether each access also gives a `Check` that it lies in its array."""
    checks_memory: bool = False
    """Whether to record the `Unshared` accesses, and a `Check` for each index that the program's sizes could wrap."""
    nonuniform: frozenset[Var] = frozenset()
    """The results of shuffles and votes on which no two threads may be taken to agree."""
    most_trips: Callable[[Loop], int | None] = lambda loop: None
    """For some loops, what takes the place of `unrolling.certain` and `unrolling.regular`."""
    watches: Watches = watches_nothing
    """The nodes that each give a `Visit`. Other code is run only if an access, a branch or a claim depends on it."""
