"""The state of memory on a set of paths, and loads, stores and joins on it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from gpurepair.launches.host.contents import (
    ZEROS,
    Arbitrary,
    Choice,
    Contents,
    Piece,
    Slice,
    Source,
    Span,
    Value,
    as_contents,
    number,
    place_of,
    segments,
    span,
)
from gpurepair.launches.host.regions import ANYWHERE, POINTER_BYTES, Kind, Place, Region, Regions, Sharing, overlap
from gpurepair.launches.host.samples import sample_of_loop
from gpurepair.launches.host.values import Target, Unknown, Unknowns
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, conjuncts, either, eq, ite, negate, within
from gpurepair.symbolic.terms import Term

_LARGEST_TABLE = 32
_LARGEST_STRUCT = 1024


class State:
    __slots__ = ("freed", "guard", "not_null", "objects")

    def __init__(
        self,
        guard: tuple[Term, ...],
        objects: dict[Unknown, Contents],
        not_null: frozenset[Term] = frozenset(),
        freed: frozenset[Unknown] = frozenset(),
    ) -> None:
        self.freed = freed
        """The device allocations that each of these paths has freed."""
        self.not_null = not_null
        """The tests for null that fail, as the pointer has been followed."""
        self.guard = guard
        """What holds on these paths and on no other, in the order in which it was learnt."""
        self.objects = objects
        """One that is absent holds anything that its regions can."""

    def copy(self) -> State:
        return State(self.guard, dict(self.objects), self.not_null, self.freed)

    def decided(self, test: Term) -> Term:
        """What is left to find out of the test."""
        if not test.symbols:
            return test
        if test in self.not_null or negate(test) in self.not_null:
            return FALSE if test in self.not_null else TRUE
        if negate(test) in self.guard or any(negate(part) in self.guard for part in conjuncts(test)):
            return FALSE
        return all_of(part for part in conjuncts(test) if part not in self.guard)

    def assume(self, test: Term) -> None:
        self.guard += conjuncts(self.decided(test))


class Memory:
    def __init__(self) -> None:
        self.regions = Regions()
        self.unknowns = Unknowns(self.regions)
        self.initial: dict[Unknown, Callable[[], Contents]] = {}
        """For the objects that never change, and so are in no state."""
        self.first_seen: list[tuple[Unknown, Contents]] = []
        """A log of the objects that were read while absent, with what they were then taken to hold."""
        self._unsettled: dict[Term, Term] = {}

    def arbitrary(self, base: Unknown) -> Source:
        return Arbitrary(self.unknowns, self.regions, base.regions, not base.is_start)

    def _bytes_of(self, region: Region, size: int) -> Span:
        return (Piece(0, size, Slice(Arbitrary(self.unknowns, self.regions, frozenset([region]), False), 0)),)

    def blank(self, base: Unknown) -> Contents:
        return Contents({}, self.arbitrary(base))

    def contents(self, state: State, base: Unknown) -> Contents:
        if any(region.is_volatile for region in base.regions):
            return self.blank(base)
        if (found := state.objects.get(base)) is None:
            if base in self.initial:
                return self.initial[base]()
            found = state.objects[base] = self.blank(base)
            if not base.is_exact:
                self.first_seen.append((base, found))
        return found

    def live_targets(self, state: State, address: Term) -> list[Target]:
        """An access through the null pointer ends the program, so it is not among them."""
        targets = self.unknowns.targets(address)
        if len(targets) == 1:
            if (base := targets[0].base) and not base.is_exact and (test := eq(base.term, 0)) not in state.not_null:
                state.not_null |= {test}
            return targets if base else []
        return [target for target in targets if target.base and state.decided(target.condition) is not FALSE]

    def load(self, state: State, address: Term, size: int) -> Span:
        value: Span | None = None
        for condition, base, offset in reversed(self.live_targets(state, address)):
            assert base is not None
            own = self._read(state, base, offset, size, condition)
            value = own if value is None else self._choose_span(condition, own, value)
        return value or self.outside_bytes(size)

    def outside_bytes(self, size: int, site: object = None, pointees: Collection[Region] = ()) -> Span:
        """Any bytes. A pointer among them is a new one from outside, or points into `pointees`."""
        holder = self.regions.at((site, "bytes"), Kind.LOCAL)
        holder.is_open = holder.is_from_foreign = True
        self.regions.hold([holder], ANYWHERE, pointees)
        return self._bytes_of(holder, size)

    def scalar(self, state: State, address: Term, size: int = POINTER_BYTES) -> Term:
        return number(self.load(state, address, size))

    def _read(self, state: State, base: Unknown, offset: Term, size: int, condition: Term) -> Span:
        contents = self.contents(state, base)
        if offset.is_const:
            return contents.read(offset.value, size)
        if contents.cells and (places := self._places(base, offset, size)):
            # Any other index is undefined behaviour.
            state.assume(either((negate(condition), within(offset, places[0], places[-1]))))
            value = contents.read(places[-1], size)
            for place in reversed(places[:-1]):
                value = self._choose_span(eq(offset, place), contents.read(place, size), value)
            return value
        at = place_of(offset)
        if size > POINTER_BYTES:
            pieces = range(0, size, POINTER_BYTES) if size <= _LARGEST_STRUCT else ()
            words = [self._read(state, base, offset + k, min(POINTER_BYTES, size - k), condition) for k in pieces]
            joined = (p._replace(offset=p.offset + k) for k, word in zip(pieces, words, strict=True) for p in word)
            return tuple(joined) or self.any_bytes(size, self.regions.pointees(base.regions, ANYWHERE))
        stored = any(at.meets(size, Place(0, cell.offset), cell.size) for cell in contents.cells.values())
        return span((self.blank(base) if stored else contents).source.read(offset, size), size)

    def any_bytes(self, size: int, pointees: Iterable[Region]) -> Span:
        holder = Region(Kind.LOCAL)
        self.regions.hold([holder], ANYWHERE, list(pointees))
        return self._bytes_of(holder, size)

    @staticmethod
    def _places(base: Unknown, offset: Term, size: int) -> range | None:
        """The offsets in a small table that the term can be."""
        stride, start = place_of(offset)
        if base.size is None or not base.size.is_const:
            return None
        lowest = start + max(0, -((start - offset.lo) // stride)) * stride
        places = range(lowest, min(offset.hi, base.size.value - size) + 1, stride)
        return places if 0 < len(places) <= _LARGEST_TABLE else None

    def store(self, state: State, address: Term, value: Span) -> None:
        targets, size = self.live_targets(state, address), sum(piece.size for piece in value)
        held = [pair for piece in value for pair in self._pointers_in(piece)]
        if not targets:
            self.regions.give(region for _, regions in held for region in regions)
        for condition, base, offset in targets:
            assert base is not None
            stride, start = at = place_of(offset)
            for within_value, regions in held:
                spot = Place(stride, start + within_value)
                self.regions.store(base.regions, spot, regions, not base.is_start)
            self._disturb_aliases(state, base, {region for _, regions in held for region in regions})
            base.sample = None if offset.is_const else sample_of_loop(offset, value)
            contents, sure = self.contents(state, base), TRUE if len(targets) == 1 else condition
            if places := [offset.value] if offset.is_const else self._places(base, offset, size):
                for place in places:
                    if (hit := all_of((sure, eq(offset, place)))) is not FALSE:
                        new = value if hit is TRUE else self._choose_span(hit, value, contents.read(place, size))
                        contents = contents.written(place, new)
            else:
                kept = {k: cell for k, cell in contents.cells.items() if not at.meets(size, Place(0, k), cell.size)}
                contents = Contents(kept, self.arbitrary(base))
            state.objects[base] = contents

    def _pointers_in(self, piece: Piece) -> Iterator[tuple[int, set[Region]]]:
        offset, size, value = piece
        if isinstance(value, Term):
            if self.unknowns.carried(value):
                yield offset, self.unknowns.regions_of(value)
            return
        for at in range(0, size, POINTER_BYTES) if size >= POINTER_BYTES and value.source is not ZEROS else ():
            if regions := value.source.pointees(value.offset + at):
                yield offset + at, regions

    def regions_in(self, value: Value) -> set[Region]:
        return {r for piece in span(value, POINTER_BYTES) for _, regions in self._pointers_in(piece) for r in regions}

    def _disturb_aliases(self, state: State, base: Unknown, stored: set[Region]) -> None:
        """Another name for the object no longer knows what it holds."""
        if base.is_exact and not any(region.is_viewed or region.sharing for region in base.regions):
            return
        from_outside, is_shared = _is_outside(base), any(region.sharing for region in base.regions)
        kin = {each for region in base.regions for each in region.kin()}
        for other in list(state.objects):
            if other is base or (other.is_exact and base.is_exact):
                continue
            if not kin.isdisjoint(other.regions):
                state.objects[other] = self.blank(other)
            elif from_outside and other.is_exact and any(region.given_at for region in other.regions):
                self.regions.hold(other.regions, ANYWHERE, stored)
                state.objects[other] = self.blank(other)
            elif (from_outside and any(r.sharing for r in other.regions)) or (is_shared and _is_outside(other)):
                self.unsettle(state, other)

    def overwrite(self, state: State, address: Term, stored: Collection[Region] = ()) -> None:
        """With any bytes, from the address on. A pointer among them is one that was there, or points into `stored`."""
        for _, base, offset in self.live_targets(state, address):
            if base is not None and base not in self.initial:
                self.regions.store(base.regions, ANYWHERE, stored)
                self._disturb_aliases(state, base, set(stored))
                base.sample = None
                cells = self.contents(state, base).cells
                before = {at: cell for at, cell in cells.items() if at + cell.size <= offset.lo}
                state.objects[base] = Contents(before, self.arbitrary(base))

    def forget(self, state: State, regions: set[Region]) -> None:
        changed = frozenset(regions)
        for base in [base for base in state.objects if overlap(base.regions, changed)]:
            state.objects[base], base.sample = self.blank(base), None

    def unsettle(self, state: State, base: Unknown) -> None:
        """Unseen code may have written the object. A pointer there stays, or is replaced by one from outside."""
        cells = {}
        for at, cell in state.objects[base].cells.items():
            if cell.size != POINTER_BYTES or not isinstance(old := cell.value, Term):
                continue
            outside = {region.child(Place(0, at)) for region in base.regions}
            if self.unknowns.has_pointer(old):
                # It may stay what it was before the last such call, or what that call made it.
                new = self.unknowns.pointer(outside)
                self.unknowns.of(new).is_new = old not in self._unsettled
                old = self._unsettled.get(old, old)
                value = ite(self.unknowns.choice(), new, old)
                self._unsettled[value] = old
            else:
                value = self.unknowns.number(64, regions=outside | self.unknowns.regions_of(old))
            cells[at] = cell._replace(value=value)
        state.objects[base] = Contents(cells, self.arbitrary(base))

    def unsettle_shared(self, state: State) -> None:
        for base in [base for base in state.objects if any(r.sharing > Sharing.PRIVATE for r in base.regions)]:
            self.unsettle(state, base)

    def choose(self, condition: Term, then: Value, otherwise: Value) -> Value:
        if isinstance(then, Term) and isinstance(otherwise, Term):
            return ite(condition, then, otherwise)
        size = max(sum(piece.size for piece in span(side, 0)) for side in (then, otherwise))
        return self._choose_span(condition, span(then, size), span(otherwise, size))

    def _choose_span(self, condition: Term, then: Span, otherwise: Span) -> Span:
        if then == otherwise:
            return then
        return tuple(self._choose_cells(condition, as_contents(then), as_contents(otherwise)))

    def _choose_cells(self, condition: Term, then: Contents, otherwise: Contents) -> Iterator[Piece]:
        for offset, size in segments(then.cells.values(), otherwise.cells.values()):
            (one,), (other,) = then.read(offset, size), otherwise.read(offset, size)
            value = one.value
            if isinstance(value, Slice) and isinstance(other.value, Slice) and value != other.value:
                if (choice := Choice(condition, value, other.value)).is_too_deep:
                    value = self.any_bytes(size, self.regions_in((one,)) | self.regions_in((other,)))[0].value
                else:
                    value = Slice(choice, 0)
            elif value != other.value:
                value = self.unknowns.bounded(ite(condition, one.term, other.term), 8 * size)
            yield Piece(offset, size, value)

    def join(self, states: Sequence[State]) -> State:
        """Takes the states over. Those that parted last are joined first, so that their tests cancel."""
        pending = list(states)
        while len(pending) > 1:
            shared = [_shared_length(a.guard, b.guard) for a, b in pairwise(pending)]
            at = max(range(len(shared)), key=shared.__getitem__)
            pending[at : at + 2] = [self._join(pending[at], pending[at + 1], shared[at])]
        return pending[0]

    def _join(self, first: State, second: State, shared: int) -> State:
        rests = all_of(first.guard[shared:]), all_of(second.guard[shared:])
        tests = first.guard[shared : shared + 1] + second.guard[shared : shared + 1]
        condition = tests[0] if len(tests) == 2 and tests[0] is negate(tests[1]) else rests[0]
        objects = first.objects
        for base, other in second.objects.items():
            if (one := objects.get(base)) is not other:
                objects[base] = self._join_contents(condition, base, one, other)
        if len(objects) > len(second.objects):
            for base in [base for base in objects if base not in second.objects]:
                objects[base] = self._join_contents(condition, base, objects[base], None)
        guard = first.guard[:shared] + conjuncts(either(rests))
        return State(guard, objects, first.not_null & second.not_null, first.freed & second.freed)

    def _join_contents(self, condition: Term, base: Unknown, one: Contents | None, other: Contents | None) -> Contents:
        if one is None or other is None:
            present = one or other
            assert present is not None
            # What was allocated on one path only is never read on the other.
            if base.is_exact and next(iter(base.regions)).kind in (Kind.HEAP, Kind.DEVICE):
                return present
            # Nor has the other path read it, so it may as well see the same unknowns.
            is_current = isinstance(present.source, Arbitrary) and present.source.growth == self.regions.growth
            unread = Contents({}, present.source) if is_current else self.blank(base)
            one, other = one or unread, other or unread
        source = one.source
        if source is not other.source:
            is_unknown = isinstance(source, Arbitrary) and isinstance(other.source, Arbitrary)
            choice = Choice(condition, Slice(source, 0), Slice(other.source, 0))
            source = self.arbitrary(base) if choice.is_too_deep or is_unknown else choice
        if one.cells is other.cells:
            return Contents(one.cells, source)
        same = {at: cell for at, cell in one.cells.items() if other.cells.get(at) is cell}
        sides = (Contents({at: cell for at, cell in s.cells.items() if at not in same}, s.source) for s in (one, other))
        cells = same | {piece.offset: piece for piece in self._choose_cells(condition, *sides)}
        return Contents(dict(sorted(cells.items())), source)


def _shared_length(first: tuple[Term, ...], second: tuple[Term, ...]) -> int:
    return next(
        (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a is not b), min(len(first), len(second))
    )


def _is_outside(base: Unknown) -> bool:
    return any(region.kind is Kind.OUTSIDE for region in base.regions)
