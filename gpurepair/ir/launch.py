"""The launches that a kernel is checked for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gpurepair.ir.nodes import Position

Size = tuple[int | None, int | None, int | None]
"""None is any legal size."""

ANY_SIZE: Size = (None, None, None)


class Formula(NamedTuple):
    """An operation on unbounded integers, with C's meaning: division truncates, and truth is non-zero.

    `op` is one of `+ - * / % << >> & | ^ < <= > >= == != && || min max` with two arguments, `!` with one,
    `?:` with three.
    """

    op: str
    args: tuple[Expression, ...]


Expression = Formula | int | str
"""A string names a parameter, `blockDim.x` and its like, or a key of `Launch.host_variables`. A float parameter
stands for its bit pattern, and a pointer for its address, which is 0 when null."""


class Condition(NamedTuple):
    expression: Expression
    text: str
    """As the user should read it."""


@dataclass(frozen=True)
class Launch:
    """A set of launches: all those with these sizes whose arguments meet the conditions."""

    block: Size = ANY_SIZE
    grid: Size = ANY_SIZE
    conditions: tuple[Condition, ...] = ()
    required: tuple[Condition, ...] = ()
    """Those of the conditions that the user gave."""
    test_values: tuple[Condition, ...] = ()
    """What a `main` happens to pass. A proof is tried without them first."""
    host_variables: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Unknowns of the host code that conditions mention, each with its least and greatest value."""
    aliases: tuple[tuple[str, ...], ...] = ()
    """Groups of pointer parameters that are passed the same pointer."""
    overlaps: tuple[tuple[str, ...], ...] = ()
    """Groups of pointer parameters that point into one allocation, at a distance that only `conditions` may fix."""
    array_bytes: Mapping[str, int] = field(default_factory=dict)
    """Known sizes, by array name."""
    global_offset: tuple[int, int, int] = (0, 0, 0)
    rank: int | None = None
    origin: Position | None = None
    """The launch in the host code, if it was read from there."""
