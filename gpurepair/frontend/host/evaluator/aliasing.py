"""Whether two pointers that loops change may be in one allocation: buffers that are swapped are not."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import product

from gpurepair.frontend.host.evaluator.values import NULL, Either, Opaque, Operand


@dataclass(eq=False)
class Wandering:
    """The identity of a pointer at the start of any iteration of a loop."""

    loop: int
    """The same for the pointers of one loop, and greater for a later or an inner loop."""
    first: Operand
    following: Operand = field(default_factory=Opaque)
    """What it is at the start of the next iteration."""


def may_share(first: Hashable, second: Hashable) -> bool:
    """By induction: they are apart if they start apart, and an iteration keeps them so."""
    pending, seen = [(first, second)], set()
    while pending:
        one, other = pair = pending.pop()
        if one == other and one != NULL.identity:
            return True
        if pair not in seen:
            seen.add(pair)
            pending += _earlier(*sorted(pair, key=lambda each: -each.loop if isinstance(each, Wandering) else 1))
    return False


def _earlier(latest: Hashable, other: Hashable) -> Iterator[tuple[Hashable, Hashable]]:
    if isinstance(latest, Wandering) and isinstance(other, Wandering) and latest.loop == other.loop:
        yield from _pairs(latest.first, other.first)
        yield from _pairs(latest.following, other.following)
    elif isinstance(latest, Wandering):
        yield from product([*_identities(latest.first), *_identities(latest.following)], [other])


def _pairs(one: Operand, other: Operand) -> list[tuple[Hashable, Hashable]]:
    if isinstance(one, Either) and isinstance(other, Either) and one.test == other.test:
        return _pairs(one.then, other.then) + _pairs(one.otherwise, other.otherwise)
    return list(product(_identities(one), _identities(other)))


def _identities(pointer: Operand) -> list[Hashable]:
    if isinstance(pointer, Either):
        return _identities(pointer.then) + _identities(pointer.otherwise)
    return [pointer.identity] if isinstance(pointer, Opaque) else []
