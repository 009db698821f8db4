"""The nodes of the IL.

A kernel is one function, with every call inlined: a reducible graph of blocks in SSA form, where a block takes
parameters in place of phi nodes. Values are scalars; the front end takes vectors and structs apart. Memory is
bytes, little-endian. A value that a loop defines reaches code outside it only as an argument of a jump out of it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from gpurepair.errors import GpurepairError


class Position(NamedTuple):
    """A place in the user's source, never in our own headers. Lines and columns count from 1, columns in bytes."""

    file: str
    line: int
    column: int = 0
    function: str = ""
    caller: Position | None = None
    """The call that `function` was inlined at."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.column else f"{self.file}:{self.line}"


NOWHERE = Position("<unknown>", 0)


class Type(NamedTuple):
    """An integer has 1 to 64 bits and no sign; operations have one. A pointer has 64 bits."""

    kind: Literal["i", "f", "bf", "ptr"]
    bits: int

    def __str__(self) -> str:
        return "ptr" if self.kind == "ptr" else f"{self.kind}{self.bits}"

    @property
    def size(self) -> int:
        return (self.bits + 7) // 8

    @property
    def is_float(self) -> bool:
        return self.kind in ("f", "bf")


BOOL, I8, I16, I32, I64 = (Type("i", bits) for bits in (1, 8, 16, 32, 64))
F16, BF16, F32, F64 = Type("f", 16), Type("bf", 16), Type("f", 32), Type("f", 64)
PTR = Type("ptr", 64)


class Space(StrEnum):
    GLOBAL = "global"
    SHARED = "shared"
    CONSTANT = "constant"
    PRIVATE = "private"


class Scope(StrEnum):
    WARP = "warp"
    BLOCK = "block"
    CLUSTER = "cluster"
    """Only of an atomic, a fence, an arrival or a wait."""
    GRID = "grid"


class Ordering(StrEnum):
    """What an atomic, a fence, an arrival or a wait does for the thread's other accesses, as in C++."""

    RELAXED = "relaxed"
    ACQUIRE = "acquire"
    RELEASE = "release"
    BOTH = "acq_rel"

    @property
    def acquires(self) -> bool:
        return self in (Ordering.ACQUIRE, Ordering.BOTH)

    @property
    def releases(self) -> bool:
        return self in (Ordering.RELEASE, Ordering.BOTH)


ALL_SPACES = frozenset({Space.GLOBAL, Space.SHARED})
LARGEST_CLUSTER = 16
WARPGROUP = 128
WIDEST_ACCESS = 16
"""In bytes. No access needs more alignment."""


class Var(NamedTuple):
    name: str
    type: Type


class Const(NamedTuple):
    bits: int
    """The value's bit pattern, as an unsigned number, for floats too. The null pointer is 0."""
    type: Type


class Address(NamedTuple):
    """The first byte of an array. Addresses in shared memory fit in 32 bits, as on the GPU."""

    array: str

    @property
    def type(self) -> Type:
        return PTR


Operand = Var | Const | Address


@dataclass(frozen=True, slots=True)
class Assign:
    """A pure operation; `operations.py` lists them."""

    target: Var
    op: str
    args: tuple[Operand, ...]
    position: Position = NOWHERE


@dataclass(frozen=True, slots=True)
class Havoc:
    """Any value, afresh for each thread and each execution."""

    target: Var
    reason: str
    """A noun phrase for reports: "the uninitialised variable 'x'", "a texture fetch"."""
    position: Position = NOWHERE
    unset: bool = False
    """Whether the real value is arbitrary too, as an uninitialised local's is. If not, this is an approximation."""
    clock: bool = False
    """Whether it is a time, which depends on the barriers before it."""


@dataclass(frozen=True, slots=True)
class Load:
    """One access, of adjacent values."""

    targets: tuple[Var, ...]
    pointer: Operand
    position: Position = NOWHERE
    align: int = 1
    ghost: bool = False
    """Whether an annotation makes it. It then gives the values, but is no access: it neither races nor faults."""
    volatile: bool = False


@dataclass(frozen=True, slots=True)
class Store:
    """One access, of adjacent values."""

    pointer: Operand
    values: tuple[Operand, ...]
    position: Position = NOWHERE
    align: int = 1
    volatile: bool = False


@dataclass(frozen=True, slots=True)
class Copy:
    """Read `length` bytes, then write them."""

    destination: Operand
    source: Operand
    length: Operand
    position: Position = NOWHERE
    align: int = 1
    mode: Literal["now", "async", "group"] = "now"
    """An `async` copy (cp.async) happens at any time until a `Wait` covers it. A `group` copy
    (async_work_group_copy) does too, and is made once for the block, by any of its threads."""
    event: Operand | None = None
    """What a `Wait` names to end a `group` copy."""


@dataclass(frozen=True, slots=True)
class BulkCopy:
    """A copy in the async proxy (cp.async.bulk), which happens at any time until its end has been observed.

    With a `barrier`, its end takes `length` from the bytes that this mbarrier expects. With none, it joins the
    thread's current batch in the `bulk` queue. With `coordinates`, the pointer that is not to shared memory stands
    for a tensor, and they name the box that is copied.
    """

    destination: Operand
    source: Operand
    length: Operand
    coordinates: tuple[Operand, ...] = ()
    position: Position = NOWHERE
    barrier: Operand | None = None
    reduces: bool = False
    """Whether it combines the source with the destination, atomically. The result is not modelled."""


@dataclass(frozen=True, slots=True)
class MatrixRead:
    """A warpgroup reads an operand of `wgmma` in the async proxy, as part of its current batch in the `matrix` queue.

    The operand has `rows` rows of 32 bytes, and lies in the shared array at `base` as PTX's `descriptor` says.
    """

    base: Operand
    descriptor: Operand
    position: Position = NOWHERE
    rows: int = 64
    transposed: bool = False


Queue = Literal["copy", "bulk", "matrix"]
"""A thread's `async` copies, its bulk copies and its matrix reads are each batched and waited for on their own."""


@dataclass(frozen=True, slots=True)
class Commit:
    """Close the thread's current batch."""

    position: Position = NOWHERE
    queue: Queue = "copy"


@dataclass(frozen=True, slots=True)
class Wait:
    """End the `group` copies of `event`; with none, the thread's committed batches but the last `pending`."""

    pending: int = 0
    event: Operand | None = None
    position: Position = NOWHERE
    queue: Queue = "copy"
    reads_only: bool = False
    """Whether the copies may still be writing afterwards."""


@dataclass(frozen=True, slots=True)
class Fill:
    destination: Operand
    byte: Operand
    length: Operand
    position: Position = NOWHERE
    align: int = 1


@dataclass(frozen=True, slots=True)
class Touch:
    """An access to `length` bytes whose values are not modelled. A write leaves any values there."""

    writes: bool
    pointer: Operand
    length: Operand
    position: Position = NOWHERE
    any_share: bool = field(default=False, compare=False)
    """Whether the warp moves these bytes in a way that is not documented, as `wmma` does. Only costs heed this."""
    align: int = 1


@dataclass(frozen=True, slots=True)
class Atomic:
    """`target` gets the old value, and gives the width. `operations.ATOMICS` lists `op`."""

    target: Var
    op: str
    pointer: Operand
    args: tuple[Operand, ...]
    scope: Scope = Scope.GRID
    position: Position = NOWHERE
    ordering: Ordering = Ordering.RELAXED
    align: int = 1
    """More than its size, where it is the first of the atomics that one vector instruction makes."""


@dataclass(frozen=True, slots=True)
class Barrier:
    scope: Scope
    spaces: frozenset[Space] = ALL_SPACES
    """The memory that it orders."""
    mask: Operand | None = None
    """The lanes that take part in a warp barrier; None is all."""
    position: Position = NOWHERE


@dataclass(frozen=True, slots=True)
class Fence:
    """Gives its `ordering` to the relaxed atomics around it. It waits for no other thread."""

    scope: Scope
    position: Position = NOWHERE
    ordering: Ordering = Ordering.BOTH


@dataclass(frozen=True, slots=True)
class ProxyFence:
    """Ordinary accesses that happen before it also happen before those in the async proxy that follow it."""

    spaces: frozenset[Space] = ALL_SPACES
    position: Position = NOWHERE


@dataclass(frozen=True, slots=True)
class Initialise:
    """Makes an mbarrier of eight bytes of shared memory. Each of its phases takes `count` arrivals."""

    pointer: Operand
    count: Operand
    position: Position = NOWHERE


SplitKind = Literal["mbarrier", "named", "cluster"]
"""The barriers at which arriving and waiting are two steps. `barrier` is a pointer, a number, and zero in turn."""


@dataclass(frozen=True, slots=True)
class Arrive:
    """Counts towards the barrier's current phase, and does not wait.

    At an mbarrier it makes `count` arrivals, which may be none, after adding to the `bytes` that the phase expects.
    At a named barrier `count` is how many threads a phase takes, and zero is the whole block.
    """

    kind: SplitKind
    barrier: Operand
    count: Operand
    position: Position = NOWHERE
    token: Var | None = None
    """Gets a name for the phase."""
    bytes: Operand | None = None
    ordering: Ordering = Ordering.RELEASE
    scope: Scope = Scope.BLOCK
    copies: bool = False
    """Whether the phase also lasts until the thread's `async` copies so far have ended."""


@dataclass(frozen=True, slots=True)
class Await:
    """Waits until a phase is complete: that of the thread's last arrival, unless the barrier is an mbarrier.

    There `phase` is an arrival's token or, `by_parity`, the lowest bit of the phase's number. Either way, the wait
    lasts as long as the current phase has that parity.
    """

    kind: SplitKind
    barrier: Operand
    position: Position = NOWHERE
    phase: Operand | None = None
    by_parity: bool = False
    ordering: Ordering = Ordering.ACQUIRE
    scope: Scope = Scope.BLOCK
    outcome: Var | None = None
    """If there is one, the thread does not wait, and this gets whether the phase is complete."""


@dataclass(frozen=True, slots=True)
class Site:
    """A place where a repair may put a barrier: `__gpurepair_site(number)` in the source. Does nothing."""

    number: int
    position: Position = NOWHERE


@dataclass(frozen=True, slots=True)
class Collective:
    """An exchange of values between threads, which orders no memory. `operations.COLLECTIVES` lists `op`."""

    target: Var
    op: str
    scope: Scope
    mask: Operand | None
    args: tuple[Operand, ...]
    position: Position = NOWHERE


ClaimKind = Literal["assert", "assume", "requires", "precondition", "postcondition", "invariant", "candidate"]


@dataclass(frozen=True, slots=True)
class Claim:
    """`assume` and `requires` (the kernel's own precondition) are taken as true. A `candidate` is a loop invariant
    that may be false. The others are checked; `precondition` is a callee's. An invariant stands at its loop's head.
    """

    kind: ClaimKind
    condition: Operand
    message: str = ""
    """For an `assert`, what is asserted. For the other kinds, a whole headline for its failure."""
    position: Position = NOWHERE
    everywhere: bool = False
    """Whether it binds threads that do not get here, too."""


Statement = (
    Assign | Havoc | Load | Store | Copy | Commit | Wait | Fill | Touch | Atomic
    | Barrier | Fence | Site | Collective | Claim
    | BulkCopy | MatrixRead | ProxyFence | Initialise | Arrive | Await
)  # fmt: skip


class Edge(NamedTuple):
    target: str
    args: tuple[Operand, ...] = ()


@dataclass(frozen=True, slots=True)
class Jump:
    edge: Edge
    position: Position = NOWHERE


@dataclass(frozen=True, slots=True)
class Branch:
    condition: Operand
    then: Edge
    otherwise: Edge
    position: Position = NOWHERE


@dataclass(frozen=True, slots=True)
class Return:
    """The thread exits. With `trap`, the whole launch is aborted."""

    trap: bool = False
    position: Position = NOWHERE


Terminator = Jump | Branch | Return


@dataclass(frozen=True, slots=True)
class Block:
    label: str
    params: tuple[Var, ...]
    statements: tuple[Statement, ...]
    terminator: Terminator

    @property
    def edges(self) -> tuple[Edge, ...]:
        end = self.terminator
        if isinstance(end, Jump):
            return (end.edge,)
        return (end.then, end.otherwise) if isinstance(end, Branch) else ()


@dataclass(frozen=True, slots=True)
class Array:
    """A piece of memory that overlaps no other: a variable, or what a pointer argument points into.

    Shared arrays exist once for each block and private ones once for each thread. All `extern __shared__` arrays
    are one. An argument's pointer may be null, or point into the middle of its allocation.
    """

    name: str
    """Unique in the kernel."""
    space: Space
    label: str
    """Its name in the source."""
    size: int | None = None
    """In bytes, where known."""
    element_size: int = 1
    element: Type | None = None
    """The type of all the scalars in it, where they have one type."""
    signed: bool = True
    shape: tuple[int, ...] = ()
    """In elements, for a declared array."""
    initial: bytes | None = None
    immutable: bool = False
    """Whether `initial` holds in every launch. The host can overwrite a `__constant__` or `__device__` variable."""
    annotation: str | None = None
    """The text of an `annotate` attribute."""
    align: int = WIDEST_ACCESS
    """In bytes, of a variable that the linker places."""


@dataclass(frozen=True, slots=True)
class Parameter:
    """A scalar or pointer that the host passes. A struct passed by value gives one for each field: `p.size.x`."""

    name: str
    value: Var | Address
    signed: bool = True
    index: int = 0
    """Which of the kernel's arguments it is, or is part of."""
    annotation: str | None = None
    restrict: bool = False
    """Whether the argument is declared `__restrict__`."""
    offset: int = 0
    """Of its first byte within the argument."""


@dataclass(frozen=True)
class Kernel:
    name: str
    """As in the source, with its template arguments and without its namespaces."""
    parameters: tuple[Parameter, ...]
    arrays: tuple[Array, ...]
    blocks: tuple[Block, ...]
    """The entry comes first."""
    position: Position = NOWHERE
    symbol: str = ""
    """Its mangled name."""
    language: Literal["cuda", "opencl"] = "cuda"
    warp_size: int = 32
    max_threads: int | None = None
    """From `__launch_bounds__`."""
    required_block: tuple[int, int, int] | None = None
    annotation: str | None = None
    assumptions: tuple[str, ...] = ()
    """What the front end took for granted, which a proof must list."""
    warnings: tuple[str, ...] = ()
    names: dict[str, str] = field(default_factory=dict, compare=False)
    """The source's names of IL variables, where known."""
    launched_by_device: bool = False
    """Whether device code may launch it, so that the host's launches are not all that it has."""
    contract_only: bool = False
    """Whether this is an ordinary function, to be checked against its contract: only its claims count."""
    architectures: tuple[str, ...] = ()
    """Those for which the kernel has this body. Empty where it has the same for all that are checked."""
    cluster: tuple[int, int, int] = (1, 1, 1)
    """The blocks of a cluster. The grid is a whole number of these."""


@dataclass(frozen=True)
class Unmodelled:
    """A kernel that has no IL, and why. An uninstantiated template is one."""

    name: str
    position: Position
    error: GpurepairError
    architectures: tuple[str, ...] = ()


@dataclass(frozen=True)
class Program:
    kernels: tuple[Kernel | Unmodelled, ...]
    notes: tuple[str, ...] = ()
    """For the user: what was stood in for, what was left out."""
    dependencies: tuple[str, ...] = ()
    """The user's files that were read."""
    llvm_ir: str = field(default="", compare=False, repr=False)
    """What a source was compiled to. It is kept only for an analysis, which may optimise it."""
