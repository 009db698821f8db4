"""The defects of a run as they are seen, and what is known against them."""

from __future__ import annotations

from dataclasses import dataclass, field

from gpurepair.ir.nodes import Array, Position, Statement
from gpurepair.results import Defect


@dataclass(frozen=True)
class Finding:
    defect: Defect
    statements: tuple[Statement, ...]
    compares_values: bool = False
    """Whether it would be tolerated if the values written were equal."""


@dataclass(frozen=True)
class Interruption:
    """Why some threads did not run to their end."""

    position: Position
    message: str

    def __str__(self) -> str:
        return f"{self.position}: {self.message}"


@dataclass
class Findings:
    seen: dict[object, Finding] = field(default_factory=dict)
    """By a key that keeps one statement, or pair of them, from being reported twice."""
    guesses: dict[int, tuple[Statement, str]] = field(default_factory=dict)
    """By id, the statements that gave a value that a GPU might not, each with a noun phrase for it."""
    doubt: str | None = None
    """An approximation that bears on every defect."""
    assumptions: dict[int, Statement] = field(default_factory=dict)
    broken_assumption: Interruption | None = None
    interruptions: dict[Interruption, None] = field(default_factory=dict)
    spans: dict[tuple[int, str], tuple[int, int]] = field(default_factory=dict)
    """By a statement's id and an array, the offsets between which it has accessed that."""

    def reach(self, statement: Statement, array: str, low: int, high: int) -> None:
        lowest, highest = self.spans.get((id(statement), array), (low, high))
        self.spans[id(statement), array] = min(low, lowest), max(high, highest)

    def guess(self, statement: Statement, what: str) -> None:
        self.guesses.setdefault(id(statement), (statement, what))

    def interrupt(self, position: Position, message: str) -> None:
        self.interruptions[Interruption(position, message)] = None


def element_name(array: Array, offset: int, width: int | None = None) -> str:
    """As in the source, and with the bytes that an access of `width` covers if not all: `tile[3][1] (bytes 4..7)`."""
    name = _subscripted(array, offset)
    if width is None or width >= array.element_size:
        return name
    first = offset % array.element_size // (width & -width) * (width & -width)
    last = min(first + width, array.element_size) - 1
    return f"{name} (byte {first})" if first == last else f"{name} (bytes {first}..{last})"


def _subscripted(array: Array, offset: int) -> str:
    index = offset // max(array.element_size, 1)
    if not array.shape and array.size == array.element_size and index == 0:
        return array.label
    subscripts = []
    for length in reversed(array.shape[1:]):
        index, inner = divmod(index, max(length, 1))
        subscripts.append(inner)
    return array.label + "".join(f"[{subscript}]" for subscript in (index, *reversed(subscripts)))
