"""What is known of the memory around each array: how far it reaches, and how its start is aligned."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from gpurepair.engine.events import Access
from gpurepair.engine.inputs import translate
from gpurepair.engine.summary import Summary
from gpurepair.ir.launch import LARGEST_ALLOCATION, Amount
from gpurepair.ir.nodes import Address, Array, Position, Space
from gpurepair.ir.operands import spans_of
from gpurepair.symbolic.logic import all_of, as_number, le
from gpurepair.symbolic.terms import ZERO, Term, const, variable


class Room(NamedTuple):
    """A buffer that an array may lie in."""

    size: Term | None
    lead: Term | None
    """How many of its bytes lie before the array."""
    is_allocation: bool
    """Whether its start is aligned to every size, as that of an allocation or a variable is."""
    position: Position | None = None
    text: str = ""
    """Its size, as the host code works it out."""


class Buffers:
    def __init__(self, summary: Summary) -> None:
        self._flow, self._inputs = summary.flow, summary.inputs
        parameters = self._inputs.kernel.parameters
        self.passed = {each.value.array: each.name for each in parameters if isinstance(each.value, Address)}
        """The parameter of each array that is one's."""
        self._rooms: dict[Array, list[Room]] = {}

    def locate(self, access: Access) -> tuple[Array, Term] | None:
        """The array that the pointer came from, even if it overlaps others, and the offset from its start."""
        inputs, array = self._inputs, access.array
        if array is None or array in inputs.pointees.values():
            return None
        sharing = {name for name, owner in inputs.owner.items() if owner == array.name}
        if len(sharing) > 1:
            pointers = (pointer for kind, pointer, _ in spans_of(access.statement) if kind == access.kind)
            sharing &= set[str]().union(*map(self._flow.targets, pointers))
        if len(sharing) != 1:
            return None
        name = sharing.pop()
        return inputs.arrays[name], access.offset + inputs.addresses[array.name] - inputs.addresses[name]

    def rooms(self, array: Array) -> list[Room]:
        """At least one."""
        if array not in self._rooms:
            self._rooms[array] = list(dict.fromkeys(self._find_rooms(array))) or [Room(None, None, False)]
        return self._rooms[array]

    def _find_rooms(self, array: Array) -> Iterator[Room]:
        launch = self._inputs.launch
        if (size := launch.array_bytes.get(array.name, array.size)) is not None:
            yield Room(const(size), ZERO, True)
        elif array.name in self.passed:
            for each in launch.buffers.get(self.passed[array.name], ()):
                text = each.size.text if each.size else ""
                yield Room(self._amount(each.size), self._amount(each.offset), bool(each.position), each.position, text)
        elif array.space is Space.SHARED and launch.shared_bytes:
            yield Room(self._amount(launch.shared_bytes), ZERO, True, launch.origin, launch.shared_bytes.text)
        else:
            yield Room(None, ZERO, True)

    def _amount(self, amount: Amount | None) -> Term | None:
        if amount is None:
            return None
        own = {name: variable(f"host {name}", lo, hi) for name, lo, hi in amount.unknowns}
        return as_number(translate(amount.expression, self._inputs.names | own))

    @cached_property
    def fit_a_device(self) -> Term:
        """That each allocation can be made. A launch that follows a failed one is another fault."""
        rooms = (room for array in self._inputs.kernel.arrays for room in self.rooms(array))
        return all_of(le(room.size, LARGEST_ALLOCATION) for room in rooms if room.size and room.position)
