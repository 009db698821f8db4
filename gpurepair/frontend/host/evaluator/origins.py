"""Where pointers come from: a history of the stores to memory, which outlasts what is known of their values.

All of memory is one record, and each store, branch and loop makes a new version of it. The origin of a pointer is a
part of some version. Nothing is looked up until a launch asks whether two pointers may share an allocation.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from gpurepair.ir.launch import Expression

_MAX_ALTERNATIVES = 64
_serials = count()


@dataclass(frozen=True)
class At:
    """An index. None is any."""

    position: Expression | None
    earlier: bool = False
    """Whether its unknowns have the values of an earlier iteration or call."""


Location = tuple[Hashable, ...]
"""A variable, or the origin of a pointer, and then the names of fields and `At` indices."""


@dataclass(eq=False)
class Version:
    """Unless it is of a subclass, something new, whose parts are in no other allocation."""

    serial: int = field(default_factory=lambda: next(_serials), init=False)
    parent: Version | None = field(default=None, init=False)
    """An earlier version that differs from this one only in `changed`."""
    changed: frozenset[Hashable] = field(default=frozenset(), init=False)
    sources: dict[Location, Origin] = field(default_factory=dict, init=False, repr=False)
    """What `finally_settled` has found of its parts."""


class Origin(NamedTuple):
    version: Version
    path: Location = ()

    def part(self, *steps: Hashable) -> Origin:
        return Origin(self.version, (*self.path, *steps))


@dataclass(eq=False)
class Stored(Version):
    before: Version
    location: Location
    value: Origin

    def __post_init__(self) -> None:
        self.parent, self.changed = self.before, frozenset({region_of(self.location)})


@dataclass(eq=False)
class Choice(Version):
    arms: list[Origin]
    test: Expression | None = None
    """Where it holds, the first of two arms is the one."""


@dataclass(eq=False)
class Entry(Choice):
    """Memory as a function finds it that is called from out of sight."""


@dataclass(eq=False)
class LoopHead(Choice):
    """Memory at the start of any iteration: as it was before the loop, or as an iteration leaves it."""

    def __post_init__(self) -> None:
        self.parent = self.arms[0].version

    def close(self, end: Version) -> None:
        self.arms.append(Origin(end))
        ancestor, self.changed = _common_ancestor([self, end])
        self.parent = self.parent if ancestor is self else None


@dataclass(eq=False)
class Holder(Version):
    """An object that was made from these pointers, and may keep each in one of its fields."""

    pointers: Sequence[Origin]


BLANK = Version()
"""Memory before the program has stored anything."""
ADDRESSES = Version()
"""Its parts are the addresses of the same parts of memory."""


def fresh() -> Origin:
    return Origin(Version())


def region_of(location: Location) -> Hashable:
    """Locations in different regions are never the same."""
    return None if isinstance(location[0], Origin | At) else location[0]


def made_of(parts: Mapping[Hashable, Origin]) -> Origin:
    whole = Version()
    for step, part in parts.items():
        whole = Stored(whole, (step,), part)
    return Origin(whole)


def merged(memories: Sequence[Version], test: Expression | None = None) -> Version:
    if len(distinct := list(dict.fromkeys(memories))) == 1:
        return distinct[0]
    choice = Choice([Origin(memory) for memory in distinct], test)
    choice.parent, choice.changed = _common_ancestor(distinct)
    return choice


def _common_ancestor(versions: Sequence[Version]) -> tuple[Version | None, frozenset[Hashable]]:
    """And the regions that have changed since."""
    front, changed = set(versions), set[Hashable]()
    while len(front) > 1:
        newest = max(front, key=lambda version: version.serial)
        if newest.parent is None:
            return None, frozenset()
        front.remove(newest)
        front.add(newest.parent)
        changed |= newest.changed
    return front.pop(), frozenset(changed)


def settled(origin: Origin) -> Origin:
    """The same pointer, traced back for as long as there is only one way."""
    version, path = origin
    while path:
        region = region_of(path)
        while version.parent and region not in version.changed:
            version = version.parent
        if not isinstance(version, Stored) or not all(map(is_fixed, version.location)):
            break
        length = len(version.location)
        if path[:length] == version.location:
            version, path = version.value.part(*path[length:])
        elif any(a != b and is_fixed(a) for a, b in zip(path, version.location, strict=False)):
            version = version.before
        else:
            break
    return Origin(version, path)


def finally_settled(origin: Origin) -> Origin:
    """For when the history is whole, so that the answer can be kept."""
    sources = origin.version.sources
    if origin.path not in sources:
        sources[origin.path] = settled(origin)
    return sources[origin.path]


def is_fixed(step: Hashable) -> bool:
    """Whether it differs from every other such step, and means the same at all times."""
    return isinstance(step.position, int) if isinstance(step, At) else not isinstance(step, Origin)


def pointee(pointer: Origin, index: At) -> Location:
    version, path = settled(pointer)
    if version is not ADDRESSES:
        return pointer, index
    if index == At(0):
        return path
    return (*path[:-1], index if path[-1] == At(0) else At(None)) if isinstance(path[-1], At) else path


def alternatives(location: Location, settle: Callable[[Origin], Origin] = settled) -> list[Location]:
    """The variables that it may be, if it is reached through a pointer that may hold their addresses."""
    if not location or not isinstance(pointer := location[0], Origin) or not isinstance(index := location[1], At):
        return []
    found: dict[Origin, None] = {}
    pending = [pointer]
    while pending and len(found) < _MAX_ALTERNATIVES:
        if (origin := settle(pending.pop())) not in found:
            found[origin] = None
            if isinstance(origin.version, Choice):
                pending += (arm.part(*origin.path) for arm in origin.version.arms)
    return [(*pointee(origin, index), *location[2:]) for origin in found if origin.version is ADDRESSES]
