"""Drops the launches that another covers, so that each is proved once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from gpurepair.ir.launch import Buffer, Condition, Formula, Launch, Size, names_in

_MOST_LAUNCHES = 48
"""More for one kernel are replaced by one for each block size, or one for all."""


def merged(launches: Iterable[Launch]) -> list[Launch]:
    kept: list[Launch] = []
    for launch in launches:
        if (at := next((at for at, other in enumerate(kept) if _covers(other, launch)), None)) is not None:
            kept[at] = _including(kept[at], launch)
            continue
        for other in [other for other in kept if _covers(launch, other)]:
            kept.remove(other)
            launch = _including(launch, other)
        kept.append(launch)
    if len(kept) <= _MOST_LAUNCHES:
        return kept
    blocks = list(dict.fromkeys(launch.block for launch in kept))
    if len(blocks) > _MOST_LAUNCHES:
        return [_generalised(kept)]
    return [_generalised([launch for launch in kept if launch.block == block]) for block in blocks]


def without_sizes(launch: Launch) -> Launch:
    """For a check that reads no buffer's size, so that launches which differ only there are one."""
    samples = {
        name: tuple(dict.fromkeys(Buffer(sample=each.sample) for each in found))
        for name, found in launch.buffers.items()
    }
    return replace(launch, buffers=samples, shared_bytes=None)


def _covers(wide: Launch, narrow: Launch) -> bool:
    sizes = zip((*wide.block, *wide.grid), (*narrow.block, *narrow.grid), strict=True)
    return (
        all(first in (None, second) for first, second in sizes)
        and {*wide.conditions} <= {*narrow.conditions}
        and {*wide.test_values} <= {*narrow.test_values, *narrow.conditions}
        and wide.host_variables.items() <= narrow.host_variables.items()
        and (wide.aliases, wide.overlaps, wide.is_cooperative)
        == (narrow.aliases, narrow.overlaps, narrow.is_cooperative)
        and (_amounts(wide), wide.shared_bytes) == (_amounts(narrow), narrow.shared_bytes)
        # Memory is checked with the test values, and under the conditions that its sizes go with.
        and (not _amounts(wide) or _setting(wide) == _setting(narrow))
    )


def _amounts(launch: Launch) -> set[object]:
    buffers = ((name, each) for name, found in launch.buffers.items() for each in found)
    known = ((name, each) for name, each in buffers if each.size or each.absence or each.elements)
    sizes = {(name, each.size, each.offset, each.absence, each.elements) for name, each in known}
    return {*sizes, *(each for each in [launch.shared_bytes] if each and each.expression)}


def _setting(launch: Launch) -> object:
    return launch.block, launch.grid, {*launch.conditions}, {*launch.test_values}


def _including(wide: Launch, narrow: Launch) -> Launch:
    buffers = {name: tuple(dict.fromkeys((*found, *narrow.buffers[name]))) for name, found in wide.buffers.items()}
    return replace(wide, defaults=wide.defaults or narrow.defaults, buffers=buffers)


def power_of_two(name: str) -> Condition:
    """Or zero."""
    return Condition(Formula("==", (Formula("&", (name, Formula("-", (name, 1)))), 0)), f"({name} & ({name} - 1)) == 0")


def _powers_in(launch: Launch) -> dict[str, Condition]:
    found = {}
    for condition in (*launch.conditions, *launch.test_values):
        match condition.expression:
            case Formula("==", (str(name), int(value))) if value & (value - 1) == 0:
                found[name] = condition
            case Formula("==", (Formula("&", (str(name), _)), 0)) if condition == power_of_two(name):
                found[name] = condition
    return {name: condition for name, condition in found.items() if name not in launch.host_variables}


def _generalised(launches: Sequence[Launch]) -> Launch:
    def common(sizes: list[Size]) -> Size:
        x, y, z = (axis[0] if len(set(axis)) == 1 else None for axis in zip(*sizes, strict=True))
        return x, y, z

    first = launches[0]
    shared = sorted({name for launch in launches for group in (*launch.aliases, *launch.overlaps) for name in group})
    are_plain = (c for c in first.conditions if first.host_variables.keys().isdisjoint(names_in(c.expression)))
    conditions = [each for each in are_plain if all(each in launch.conditions for launch in launches)]
    powers = list(map(_powers_in, launches))
    for name in powers[0]:
        if all(name in each for each in powers) and any(each[name] != powers[0][name] for each in powers):
            conditions.append(power_of_two(name))
    kinds = {launch.is_cooperative for launch in launches}
    return Launch(
        common([launch.block for launch in launches]),
        common([launch.grid for launch in launches]),
        conditions=tuple(conditions),
        overlaps=(tuple(shared),) if shared else (),
        origin=first.origin,
        block_from="read"
        if all(each.block_from == "read" and each.block == first.block for each in launches)
        else "unknown",
        is_cooperative=False if False in kinds else None if None in kinds else True,
    )
