"""What a check or a repair found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from gpurepair.errors import ExitCode
from gpurepair.ir.nodes import NOWHERE, Position, Scope, Space

Index = tuple[int, int, int]
DefectKind = Literal[
    "race", "divergence", "deadlock", "assertion", "bounds", "alignment", "overflow", "uninitialised", "launch"
]
MEMORY_DEFECTS: tuple[DefectKind, ...] = ("bounds", "alignment", "overflow", "uninitialised")
AccessKind = Literal["read", "write", "atomic"]


class Verdict(StrEnum):
    """From best to worst."""

    VERIFIED = "verified"
    """Proved, under the listed assumptions."""
    REPAIRED = "repaired"
    """The edited source is proved."""
    UNREFUTED = "unrefuted"
    """No defect was found by a check that was asked to be less than a proof."""
    CONDITIONAL = "conditional"
    """Proved, under conditions on what the checked code does not show."""
    UNKNOWN = "unknown"
    """Not proved, and no defect is confirmed. It may have possible ones."""
    DEFECTIVE = "defective"
    """The simulator has replayed a defect that no ordinary condition excludes."""


@dataclass(frozen=True)
class Thread:
    thread: Index
    block: Index
    element: tuple[int, ...] | None = None
    """In a Triton kernel, the place in its tile that the thread stands for. Empty for the program as a whole."""


@dataclass(frozen=True)
class Occurrence:
    """One thread's part in a defect."""

    position: Position
    action: AccessKind | Literal["barrier", "absent", "check", "wait", "arrive", "start", "exit"]
    """`absent` is the thread that does not reach the barrier. `start` and `exit` are of the thread's block."""
    thread: Thread | None = None
    iterations: tuple[tuple[Position, int], ...] = ()
    """The enclosing loops, outermost first, each with its iteration counted from 0."""


@dataclass(frozen=True)
class Witness:
    """A concrete launch that shows a defect."""

    block: Index
    grid: Index
    arguments: Mapping[str, int | float]
    """Scalars by parameter name."""
    cells: Mapping[str, Mapping[int, bytes]] = field(default_factory=dict)
    """What arrays must hold at the start: by array name, then byte offset."""
    blocks: tuple[Index, ...] | None = None
    """The blocks that need to run; None is all."""
    null_pointers: tuple[str, ...] = ()
    aliases: tuple[tuple[str, ...], ...] = ()
    fill: Literal["random", "zero"] = "random"
    """What all other memory holds."""
    zeroed: tuple[str, ...] = field(default=(), kw_only=True)
    """The arrays that start at zero, whatever `fill` is."""
    seed: int = 0
    global_offset: Index = (0, 0, 0)
    rank: int | None = None
    array_bytes: Mapping[str, int] = field(default_factory=dict)
    """Sizes that the kernel does not declare, by array name."""
    array_leads: Mapping[str, int] = field(default_factory=dict)
    """How many bytes of its allocation, which is aligned to every size, lie before an argument's pointer."""
    constants: Mapping[str, str] | None = None
    """For a Triton kernel, those that it was compiled with. `block` then counts elements, and not real threads."""


@dataclass(frozen=True)
class Defect:
    kind: DefectKind
    message: str
    """One line: "write-read race on 'tile'"."""
    occurrences: tuple[Occurrence, ...]
    confirmed: bool = False
    array: str | None = None
    """Its name in the source."""
    space: Space | None = None
    element: str | None = None
    """As in the source: `tile[3][1]`."""
    witness: Witness | None = None
    approximation: str | None = None
    """Why a defect that is not confirmed may be a false alarm."""
    specification: bool = False
    """Whether what fails is a written invariant or contract, and not the kernel."""
    advice: str | None = None
    architectures: tuple[str, ...] = ()
    """Those of the body that has it. Empty if all that were checked share the body."""
    conditional: bool = False
    """Whether the kernel's conditions exclude it."""
    allocation: Position | None = None
    """Where the host code sets the size of the buffer that an access leaves."""

    @property
    def locations(self) -> tuple[Position, ...]:
        return tuple(occurrence.position for occurrence in self.occurrences)


@dataclass(frozen=True)
class Change:
    action: Literal["insert", "remove", "restructure"]
    barrier: Scope | None
    """None for an edit that is not about a barrier."""
    position: Position
    """In the input. An inserted barrier goes before this line."""
    summary: str
    """Its line of the summary file."""
    note: str | None = None
    executions: int | str | None = None
    """At most how often a thread runs a new barrier, where that is known: a number, or a formula in the arguments."""


@dataclass(frozen=True)
class BarrierReason:
    """Why a barrier is needed: the defect that its removal brings. With none, it is not."""

    position: Position
    needed: bool | None
    """None where that could not be decided."""
    defect: Defect | None = None
    note: str | None = None


@dataclass(frozen=True)
class KernelResult:
    name: str
    verdict: Verdict
    exit_code: ExitCode
    position: Position = NOWHERE
    defects: tuple[Defect, ...] = ()
    """Those of the input, also when they were repaired."""
    assumptions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    reason: str | None = None
    """Why the verdict is `unknown` or `unrefuted`, or why no repair exists."""
    conditions: tuple[str, ...] = ()
    """What excludes the conditional defects, each as `--requires` takes it."""
    changes: tuple[Change, ...] = ()
    barriers: tuple[BarrierReason, ...] = ()
    seconds: float = field(default=0, compare=False)
    """How long its check took."""
    all_defects_listed: bool = False
    """Whether an exhaustive check ruled out every defect but those in `defects`."""
    architectures: tuple[str, ...] = ()
    """Those that have this body. Empty if all that were checked do."""
    launch: Literal["given", "read", "unknown"] = "unknown"
    """Where the block sizes came from: the user, or the host code at every launch."""

    @property
    def suggested_requires(self) -> tuple[str, ...]:
        """What to state for the kernel to be verified."""
        return self.conditions if self.verdict is Verdict.CONDITIONAL else ()

    @property
    def unconditional_defects(self) -> tuple[Defect, ...]:
        return tuple(defect for defect in self.defects if not defect.conditional)
