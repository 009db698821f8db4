"""The channels of split barriers: which barriers form a ring, and that each role goes round it in turn."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gpurepair.engine.events import Access
from gpurepair.ir import nodes as il
from gpurepair.symbolic.division import div, mod
from gpurepair.symbolic.logic import FALSE, all_of, conjuncts, eq
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ZERO, Op, Term, const, content, parts, polynomial, subterms
from gpurepair.verifier.pipelines.actors import Actor
from gpurepair.verifier.pipelines.channels import Channel, Contribution, Reception, Strength
from gpurepair.verifier.pipelines.roles import Geometry, Level
from gpurepair.verifier.pipelines.steps import Action, OutsideModelError, Point, Step

_LARGEST_RING = 64

Holds = Callable[[Actor, Point, Term], bool]
"""Whether something is so whenever a thread of the role is at the point."""


class _Home(NamedTuple):
    memory: il.Array | il.SplitKind
    rank: int


class _Use(NamedTuple):
    actor: Actor
    step: Step
    place: Term


@dataclass
class _Ring:
    home: _Home
    places: set[int]
    uses: list[_Use] = field(default_factory=list)


class SplitBarriers:
    def __init__(
        self, actors: list[Actor], initialisations: list[tuple[Access, Term]], geometry: Geometry, holds: Holds
    ) -> None:
        self._actors, self._geometry, self._holds = actors, geometry, holds
        self._bases = frozenset(base.value for base in geometry.inputs.bases)
        self._paddings: dict[object, Term] = {}
        self._counts: dict[tuple[_Home, int], list[tuple[Term, Term]]] = defaultdict(list)
        """For each mbarrier's initialisations: its count, and when it is made."""
        for access, count in initialisations:
            self._add_initialisation(access, count)
        self.of_step: dict[tuple[Actor, Step], Channel] = {}
        self.channels = [self._channel(ring) for ring in self._rings()]

    def _unpadded(self, memory: object, offset: Term, position: il.Position) -> Term:
        """Without the padding that aligns dynamic shared memory by hand, which must be the same throughout."""
        padding = polynomial({m: c for m, c in parts(offset)[0].items() if m.symbols <= self._bases})
        if self._paddings.setdefault(memory, padding) is not padding:
            raise OutsideModelError(position, "mbarriers whose places in one array are aligned in different ways")
        return offset - padding

    def _add_initialisation(self, access: Access, count: Term) -> None:
        geometry, tests = self._geometry, conjuncts(access.guard)
        if (
            access.loops
            or access.array is None
            or not all(geometry.is_personal(t) or geometry.is_uniform(t) for t in tests)
        ):
            raise OutsideModelError(access.position, "an mbarrier that is initialised in a loop, or depending on data")
        offset, who = (
            self._unpadded(access.array, access.offset, access.position),
            all_of(filter(geometry.is_personal, tests)),
        )
        outcomes = set()
        for leader in range(32 if who.symbols & geometry.leader.symbols else 1):
            threads = (thread for thread, chosen in enumerate(geometry.values(who, leader)) if chosen)
            views = [Substitution(geometry.as_thread(thread, leader)) for thread in threads]
            outcomes.add(tuple(sorted(((view(offset), view(count)) for view in views), key=repr)))
        if len(outcomes) > 1 or not all(place.is_const for outcome in outcomes for place, _ in outcome):
            raise OutsideModelError(access.position, "an mbarrier that is initialised at a place that is not constant")
        for place, number in outcomes.pop():
            for rank in range(geometry.ranks):
                view = Substitution(geometry.in_block(rank))
                when = view(all_of(test for test in tests if not geometry.is_personal(test)))
                self._counts[_Home(access.array, rank), place.value].append((view(number), when))

    def _rings(self) -> list[_Ring]:
        """Two barriers are in one ring if some step can name either."""
        rings: list[_Ring] = []
        for actor in self._actors:
            for step in (step for step in actor.steps if step.home):
                assert step.home is not None
                rank = const(actor.role.rank) if step.peer is None else actor.view(step.peer)
                place = self._unpadded(step.home, actor.view(step.place), step.event.position)
                if not rank.is_const or rank.value not in range(self._geometry.ranks):
                    raise OutsideModelError(
                        step.event.position, "an mbarrier in a block that may not be in the cluster"
                    )
                ring = _Ring(_Home(step.home, 0 if step.home == "cluster" else rank.value), _likely_values(place, step))
                for other in [other for other in rings if other.home == ring.home and other.places & ring.places]:
                    rings.remove(other)
                    ring.places, ring.uses = ring.places | other.places, ring.uses + other.uses
                ring.uses.append(_Use(actor, step, place))
                rings.append(ring)
        return rings

    def _channel(self, ring: _Ring) -> Channel:
        memory, places = ring.home.memory, sorted(ring.places)
        name = f"'{memory.label}'" if isinstance(memory, il.Array) else f"barrier {places[0]}"
        kind: il.SplitKind = "mbarrier" if isinstance(memory, il.Array) else memory
        channel = Channel(Level.CLUSTER, "the cluster's barrier" if kind == "cluster" else name, len(places), kind)
        channel.members = list(self._actors) if kind == "cluster" else []
        stride = places[1] - places[0] if len(places) > 1 else 0

        def slot(item: Term) -> Term:
            return mod(item, len(places)) * stride + places[0]

        arrivals = balance = ZERO
        from_afar = len({use.actor.role.rank for use in ring.uses if use.step.action is not Action.DELIVER}) > 1
        for actor in dict.fromkeys(use.actor for use in ring.uses):
            uses = sorted((use for use in ring.uses if use.actor is actor), key=lambda use: use.step.event.index)
            self.of_step.update({(actor, use.step): channel for use in uses})
            is_far = kind == "mbarrier" and actor.role.rank != ring.home.rank
            if bursts := list(_bursts(uses, len(places))):
                count, expected = self._contribute(channel, bursts, slot, is_far)
                arrivals, balance = (
                    arrivals + count * len(actor.role.threads),
                    balance + expected * len(actor.role.threads),
                )
            if waits := [use for use in uses if use.step.action is Action.WAIT]:
                if is_far:
                    raise OutsideModelError(waits[0].step.event.position, "a wait at another block's mbarrier")
                self._receive(channel, waits, uses, slot, from_afar)
        self._check_totals(channel, ring, arrivals, balance)
        return channel

    def _contribute(
        self, channel: Channel, bursts: list[list[_Use]], slot: Callable[[Term], Term], is_far: bool
    ) -> tuple[Term, Term]:
        """Returns what each thread adds to an item: arrivals, and bytes expected less bytes delivered."""
        actor, position = bursts[0][0].actor, bursts[0][0].step.event.position
        steps = [[use.step for use in burst] for burst in bursts]
        last = tuple(burst[-1].point for burst in steps)
        for (_, step, place), *_ in bursts:
            if not self._holds(actor, step.point, eq(place, slot(actor.counts.before(last, step.point)))):
                raise OutsideModelError(step.event.position, f"arrivals that do not go round {channel.name} in turn")
        shares = {_share(actor, burst, channel) for burst in steps}
        if len(shares) > 1:
            raise OutsideModelError(position, f"threads whose share in the phases of {channel.name} varies")
        releases = [
            max(reversed(burst), key=lambda step: (_counts(actor, step), _strength(step, is_far))) for burst in steps
        ]
        copies = [
            next((step for step in reversed(burst) if getattr(step.statement, "copies", False)), None)
            for burst in steps
        ]
        channel.contributions[actor] = Contribution(
            tuple(burst[0].point for burst in steps),
            tuple(step.point for step in releases),
            last,
            min(_strength(step, is_far) for step in releases),
            () if None in copies else tuple(step.point for step in copies if step),
        )
        return shares.pop()

    def _receive(
        self, channel: Channel, waits: list[_Use], uses: list[_Use], slot: Callable[[Term], Term], from_afar: bool
    ) -> None:
        actor, marks = waits[0].actor, tuple(use.step.point for use in waits)
        own = channel.contributions[actor].last if actor in channel.contributions else ()
        tokens = {actor.view(use.step.phase): use.step for use in uses if use.step.action is Action.ARRIVE}

        def is_for(use: _Use, item: Term) -> Term:
            step, phase = use.step, actor.view(use.step.phase)
            if isinstance(step.statement, il.Await) and step.statement.by_parity:
                right_phase = eq(phase, mod(div(item, channel.slots), 2))
            elif channel.kind != "mbarrier":
                right_phase = eq(actor.counts.before(own, step.point) - 1, item) if own else FALSE
            elif phase in tokens:
                right_phase = eq(actor.counts.before(own, tokens[phase].point), item)
            else:
                raise OutsideModelError(step.event.position, "a wait whose token is not plainly that of one arrival")
            return all_of((eq(use.place, slot(item)), right_phase))

        for start in (0, -channel.slots) if channel.kind == "mbarrier" else (0,):
            items = [actor.counts.before(marks, use.step.point) + start for use in waits]
            if all(
                self._holds(actor, use.step.point, is_for(use, item)) for use, item in zip(waits, items, strict=True)
            ):
                strength = min(_strength(use.step, from_afar) for use in waits)
                channel.receptions[actor] = Reception(tuple(use.step for use in waits), marks, strength, start)
                return
        raise OutsideModelError(
            waits[0].step.event.position, f"waits that are not for each phase of {channel.name} in turn"
        )

    def _check_totals(self, channel: Channel, ring: _Ring, arrivals: Term, balance: Term) -> None:
        position = ring.uses[0].step.event.position
        if balance is not ZERO:
            raise OutsideModelError(position, f"copies that may not bring just the bytes that {channel.name} expects")
        for count in self._required(channel, ring):
            if channel.contributions and count is not arrivals:
                raise OutsideModelError(position, f"{arrivals!r} arrivals at {channel.name}, whose count is {count!r}")

    def _required(self, channel: Channel, ring: _Ring) -> Iterator[Term]:
        if channel.kind == "named":
            warps = {actor.role.groups[Level.WARP] for actor in channel.contributions}
            if any(
                actor.role.groups[Level.WARP] in warps for actor in set(self._actors) - channel.contributions.keys()
            ):
                raise OutsideModelError(ring.uses[0].step.event.position, f"part of a warp at {channel.name}")
            counts = (use.actor.view(use.step.count) for use in ring.uses if use.step.action is Action.ARRIVE)
            yield from (const(len(self._geometry.coordinates)) if count is ZERO else count for count in counts)
        for place in ring.places if channel.kind == "mbarrier" else ():
            made = [(count, when) for count, when in self._counts[ring.home, place] if when is not FALSE]
            if len(made) != 1 or not all(self._holds(use.actor, use.step.point, made[0][1]) for use in ring.uses):
                raise OutsideModelError(
                    ring.uses[0].step.event.position,
                    f"an mbarrier of {channel.name} that may not be initialised just once",
                )
            yield made[0][0]


def _likely_values(place: Term, step: Step) -> set[int]:
    """A guess, since each use is checked against the ring that comes of it."""
    remainders = (term for term in subterms(place) if term.op is Op.REM and term.args[1].is_const)
    place = Substitution({term: mod(term.args[0], abs(term.args[1].value) or 1) for term in remainders})(place)
    values = range(place.lo, place.hi + 1, content(place - place.lo) or 1)
    if place.hi - place.lo > _LARGEST_RING * values.step:
        raise OutsideModelError(step.event.position, "a barrier that is not one of a small ring")
    return set(values)


def _bursts(uses: list[_Use], slots: int) -> Iterator[list[_Use]]:
    """The runs of steps that a role takes at one barrier with no cause to think that its phase has changed."""
    actor, burst = uses[0].actor, list[_Use]()
    waits = [step.event.index for step in actor.steps if step.action in (Action.WAIT, Action.MEET) and _blocks(step)]
    for use in (use for use in uses if use.step.action is not Action.WAIT):
        if burst:
            now, before = use.step.event, burst[-1].step.event
            alike = use.place is burst[-1].place and now.loops == before.loops and isinstance(use.step.home, il.Array)
            has_waited = slots == 1 and any(before.index < index < now.index for index in waits)
            if not alike or has_waited or actor.view(now.guard) is not actor.view(before.guard):
                yield burst
                burst = []
        burst.append(use)
    yield from [burst] if burst else ()


def _blocks(step: Step) -> bool:
    return getattr(step.statement, "scope", None) is not il.Scope.WARP


def _counts(actor: Actor, step: Step) -> bool:
    return step.action is Action.ARRIVE and (not isinstance(step.home, il.Array) or actor.view(step.count).lo > 0)


def _share(actor: Actor, burst: list[Step], channel: Channel) -> tuple[Term, Term]:
    """The phase must stay open until all that it has to wait for is announced, so an arrival comes after that."""
    if channel.kind != "mbarrier":
        return const(1), ZERO
    announcements = [step for step in burst if step.action is Action.ARRIVE]
    count = sum((actor.view(step.count) for step in announcements), ZERO)
    if not count.is_const or (announcements and not _counts(actor, announcements[-1])):
        raise OutsideModelError(burst[0].event.position, "bytes or copies that are announced with no arrival to follow")
    sizes = [(actor.view(step.bytes), 1 if step.action is Action.ARRIVE else -1) for step in burst]
    if any(size.lo < (sign < 0) for size, sign in sizes):
        raise OutsideModelError(burst[0].event.position, "a bulk copy whose size may not be positive")
    return count, sum((size * sign for size, sign in sizes), ZERO)


def _strength(step: Step, is_far: bool) -> Strength:
    statement = step.statement
    if not isinstance(statement, il.Arrive | il.Await) or statement.ordering is il.Ordering.RELAXED:
        return Strength.CONTROL
    return Strength.READS if is_far and statement.scope is il.Scope.BLOCK else Strength.WRITES
