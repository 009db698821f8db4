"""What is known of the memory around each array: how far it reaches, and how its start is aligned."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from math import gcd
from typing import NamedTuple

from gpurepair.engine.events import Access
from gpurepair.engine.inputs import translate
from gpurepair.engine.summary import Summary
from gpurepair.ir.launch import HOST_ACCESS, LARGEST_ALLOCATION, Absence, Amount, Grant
from gpurepair.ir.nodes import WIDEST_ACCESS, Address, Array, Position, Space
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
    absence: Absence | None = None
    grant: Grant | None = None
    """What would do away with a fault that is found here."""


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
        # Pointers at a known distance are into one buffer, so any of them tells where that ends.
        is_one_buffer = len({inputs.addresses[name] for name in sharing}) == 1 or (
            len(sharing) == 2 and inputs.launch.is_placed(tuple(self.passed.get(name, name) for name in sharing))
        )
        if not is_one_buffer:
            return None
        name = min(sharing)
        return inputs.arrays[name], access.offset + inputs.addresses[array.name] - inputs.addresses[name]

    def rooms(self, array: Array) -> list[Room]:
        """At least one."""
        if array not in self._rooms:
            self._rooms[array] = list(dict.fromkeys(self._find_rooms(array))) or [Room(None, None, False)]
        return self._rooms[array]

    def _find_rooms(self, array: Array) -> Iterator[Room]:
        launch = self._inputs.launch
        if (declared := launch.array_bytes.get(array.name, array.size)) is not None:
            yield Room(const(declared), ZERO, True)
        elif array.name in self.passed:
            for each in launch.buffers.get(self.passed[array.name], ()):
                text = each.size.text if each.size else ""
                if each.absence == "in host memory" and HOST_ACCESS not in launch.grants:
                    yield Room(ZERO, ZERO, True, absence=each.absence, grant=HOST_ACCESS)
                elif each.absence in ("null", "freed"):
                    yield Room(ZERO, ZERO, True, absence=each.absence)
                else:
                    size, lead = self._amount(each.size), self._amount(each.offset)
                    yield Room(size, lead, bool(each.position), each.position, text)
                # The pointer's type is only likely to be the tensor's, so the room above, of no known size, stays.
                if each.elements and array.element and 1 < array.element.size == array.element_size:
                    count, text = self._amount(each.elements), f"{array.element_size} * ({each.elements.text})"
                    yield Room(count and count * array.element_size, ZERO, True, each.position, text)
        elif array.space is Space.SHARED and launch.shared_bytes:
            yield Room(self._amount(launch.shared_bytes), ZERO, True, launch.origin, launch.shared_bytes.text)
        else:
            yield Room(None, ZERO, True)

    def sure_alignment(self, array: Array) -> int:
        """A kernel's shared variables are laid end to end, in any order. Other variables lie among unseen ones."""
        if array.space is not Space.SHARED:
            return array.align
        others = (each for each in self._inputs.kernel.arrays if each.space is Space.SHARED and each != array)
        return max(array.align, gcd(WIDEST_ACCESS, *(each.size or 0 for each in others)))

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
