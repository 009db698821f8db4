"""The launches that a kernel is checked for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal, NamedTuple

from gpurepair.ir.nodes import Position, Space

Size = tuple[int | None, int | None, int | None]
"""None is any legal size."""

ANY_SIZE: Size = (None, None, None)
LARGEST_ALLOCATION = 1 << 38
"""In bytes: more than any device has."""


class Formula(NamedTuple):
    """An operation on unbounded integers, with C's meaning: division truncates, and truth is non-zero.

    `op` is one of `+ - * / % << >> & | ^ < <= > >= == != && || min max` with two arguments, `!` with one,
    `?:` with three. `div` and `mod` round down, and their second argument is a positive number.
    """

    op: str
    args: tuple[Expression, ...]


Expression = Formula | int | str
"""A string names a parameter, `blockDim.x` and its like, or a key of `Launch.host_variables`. A float parameter
stands for its bit pattern, and a pointer for its address, which is 0 when null."""


def names_in(expression: Expression) -> frozenset[str]:
    if isinstance(expression, Formula):
        return frozenset[str]().union(*map(names_in, expression.args))
    return frozenset([expression] if isinstance(expression, str) else ())


class Condition(NamedTuple):
    expression: Expression
    text: str
    """As the user should read it."""


ELEMENT = "each element"
"""Stands for an element's value in the test of a `Contents`."""


class Contents(NamedTuple):
    """A condition on what arrays hold when the kernel starts. It binds only the elements that the kernel reads."""

    kind: Literal["each", "ascending", "distinct"]
    arrays: tuple[str, ...]
    """`distinct` may have several. It is then about the tuples of their elements at one index."""
    text: str
    test: Expression = 1
    """What `each` element meets, or which elements `distinct` is about."""


class FastDivisor(NamedTuple):
    """That `(umulhi(n, multiplier) + n) >> shift` is `n / divisor`, for each `n` below 2^31. They are parameters."""

    multiplier: str
    shift: str
    divisor: str
    text: str

    def numbers(self, divisor: int) -> dict[str, int]:
        """The multiplier and the shift that Granlund and Montgomery give for a positive divisor."""
        shift = (divisor - 1).bit_length()
        return {self.multiplier: ((1 << shift) - divisor << 32) // divisor + 1, self.shift: shift}


class EarlyExit(NamedTuple):
    """That a barrier counts a thread that has exited as having reached it."""

    text: str = "exited threads are not waited for"


class NoOverlap(NamedTuple):
    """That pointers are to separate memory, where host code leaves it open how far apart they are."""

    text: str = "pointer arguments do not overlap"


class Grant(NamedTuple):
    """Something about memory that a proof may take on trust, and that no formula says."""

    text: str


VALID_INDICES = {
    Space.GLOBAL: Grant("indices that are read from global memory are in range"),
    Space.PRIVATE: Grant("the data keeps the indices of local arrays in range"),
}
"""That each access to this kind of memory whose address depends on an input's contents stays in its buffer."""
ALIGNED_VARIABLES = Grant("arrays that are declared without __align__ happen to suit their vector accesses")
HOST_ACCESS = Grant("the GPU can access pageable host memory")

Requirement = Condition | Contents | FastDivisor | EarlyExit | NoOverlap | Grant
_WORDED: tuple[Requirement, ...] = (EarlyExit(), NoOverlap(), *VALID_INDICES.values(), ALIGNED_VARIABLES, HOST_ACCESS)
IN_WORDS = {each.text: each for each in _WORDED}
"""The requirements that are no formula, by their text."""


class Origin(IntEnum):
    """Where the value of an argument or a launch size comes from. Of a value made from several, the least counts."""

    UNSEEN = 0
    """Memory from outside, or a computation that was not followed."""
    CALLER = 1
    """An argument of a function that other code calls, or a tensor's size."""
    LIMITED = 2
    """The same, where the host code has set an upper limit to it."""
    INPUT = 3
    """The program itself: a constant, or what it reads from its command line."""


class Amount(NamedTuple):
    """A number, mostly of bytes, that the host code works out."""

    expression: Expression
    text: str
    unknowns: tuple[tuple[str, int, int], ...] = ()
    """Those of the host code that it mentions and no condition does, each with its least and greatest value."""


class Oversize(NamedTuple):
    """A launch that the host code may make with a size past CUDA's limit, and whose error it does not ask for."""

    position: Position
    size: Amount
    limit: int
    origin: Origin
    """Of the size."""
    conditions: tuple[Expression, ...]
    """What holds of the launch, with no regard to CUDA's limits. `size.unknowns` has the range of each name."""


Absence = Literal["null", "freed", "in host memory"]
"""Why a pointer leads to no device memory."""


class Buffer(NamedTuple):
    """An allocation that a pointer argument may point into."""

    position: Position | None = None
    """Where it is allocated, if the code that was read does that."""
    size: Amount | None = None
    offset: Amount | None = None
    """Of the pointer in it."""
    sample: bytes | None = None
    """The first bytes that the host code is seen to put there. It may refute a condition, and no proof uses it."""
    absence: Absence | None = None
    elements: Amount | None = None
    """How many it has, for a tensor whose size in bytes is not known since their type is not."""


class Lost(NamedTuple):
    """Why a kernel may be launched in ways that were not read."""

    position: Position
    reason: str

    def __str__(self) -> str:
        return f"{self.position}: the launch could not be read: {self.reason}"


@dataclass(frozen=True)
class Launch:
    """A set of launches: all those with these sizes whose arguments meet the conditions."""

    block: Size = ANY_SIZE
    grid: Size = ANY_SIZE
    conditions: tuple[Condition, ...] = ()
    required: tuple[Condition, ...] = ()
    """Those of the conditions that the user gave, or that were inferred."""
    contents: tuple[Contents, ...] = ()
    divisors: tuple[FastDivisor, ...] = field(default=(), kw_only=True)
    grants: tuple[Grant, ...] = field(default=(), kw_only=True)
    excuses_exit: bool = False
    as_made: Launch | None = field(default=None, compare=False)
    """The launch that the host code makes, where the user's conditions have narrowed it."""
    test_values: tuple[Condition, ...] = ()
    """What a `main` happens to pass. A proof is tried without them first."""
    defaults: tuple[Condition, ...] = field(default=(), compare=False)
    """What it passes when it is given no options. These serve to run the kernel, and never to prove it."""
    host_variables: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Unknowns of the host code that conditions mention, each with its least and greatest value."""
    aliases: tuple[tuple[str, ...], ...] = ()
    """Groups of pointer parameters that are passed the same pointer. The array of a variable may be among them."""
    overlaps: tuple[tuple[str, ...], ...] = ()
    """Groups of pointer parameters that point into one allocation, at a distance that only `conditions` may fix."""
    tied_tables: frozenset[str] = field(default=frozenset(), kw_only=True)
    """The parameters and variables that may hold a pointer to what another one points to, or holds a pointer to."""
    array_bytes: Mapping[str, int] = field(default_factory=dict)
    """Known sizes, by array name."""
    global_offset: tuple[int, int, int] = (0, 0, 0)
    rank: int | None = None
    origin: Position | None = None
    """The launch in the host code, if it was read from there."""
    block_from: Literal["given", "read", "unknown"] = "unknown"
    lost: Lost | None = None
    origins: Mapping[str, Origin] = field(default_factory=dict)
    """By argument, launch size and host variable. One that is absent is unseen."""
    oversizes: tuple[Oversize, ...] = ()
    buffers: Mapping[str, tuple[Buffer, ...]] = field(default_factory=dict)
    """By pointer parameter. Each launch that is made passes null, or a pointer into one of these."""
    shared_bytes: Amount | None = None
    """Of dynamic shared memory, where that is known."""
    is_cooperative: bool | None = None
    unwritten: frozenset[str] = frozenset()
    """The arrays that hold their initialiser, since nothing in the program writes them."""
    assumptions: tuple[str, ...] = ()
    """What was taken for granted about other files and about unread axes, which a proof must list."""

    def given(self, requirements: Iterable[Requirement]) -> Launch:
        """Those of the launches that meet the requirements."""
        listed = list(requirements)
        if not listed:
            return self
        conditions = tuple(each for each in listed if isinstance(each, Condition))
        return replace(
            self,
            conditions=self.conditions + conditions,
            required=self.required + conditions,
            contents=(*self.contents, *(each for each in listed if isinstance(each, Contents))),
            divisors=(*self.divisors, *(each for each in listed if isinstance(each, FastDivisor))),
            excuses_exit=self.excuses_exit or EarlyExit() in listed,
            grants=tuple(sorted({*self.grants, *(each for each in listed if isinstance(each, Grant))})),
            overlaps=tuple(filter(self.is_placed, self.overlaps)) if NoOverlap() in listed else self.overlaps,
        )

    def is_placed(self, group: tuple[str, ...]) -> bool:
        """Whether host code is seen to make one of these pointers from another."""
        return any(len(set(names_in(each.expression)).intersection(group)) > 1 for each in self.conditions)

    def origin_of(self, names: Iterable[str]) -> Origin:
        return min((self.origins.get(name, Origin.UNSEEN) for name in names), default=Origin.INPUT)
