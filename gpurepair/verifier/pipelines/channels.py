"""Every way of signalling as a *channel*: a sequence of items, each complete once all have contributed to it.

A ring of S barriers is one channel. Its item n is phase n / S of barrier n % S, and is made of the n-th contribution of
every contributor. A block's barrier, a warp's, a thread's batches of copies and its proxy fences are channels too.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum

from gpurepair.ir import nodes as il
from gpurepair.symbolic.terms import Term
from gpurepair.verifier.pipelines.actors import Actor
from gpurepair.verifier.pipelines.roles import Level
from gpurepair.verifier.pipelines.steps import Action, Point, Step

Marks = tuple[Point, ...]


class Strength(IntEnum):
    """What a signal orders."""

    CONTROL = 0
    """Only the order in time, which is enough for an asynchronous read that has ended."""
    READS = 1
    """A release and an acquire whose scope is too narrow for the two threads."""
    WRITES = 2


@dataclass(frozen=True)
class Contribution:
    """What the threads of one role add to each item. Each field has one point for each place at which they do."""

    first: Marks
    arrival: Marks
    """What comes before this is released."""
    last: Marks
    strength: Strength
    copies: Marks = ()
    """The item also waits for the `async` copies before this."""


@dataclass(frozen=True)
class Reception:
    """How the threads of one role wait: for each item in turn, from `start`, which may be one from before the first."""

    waits: tuple[Step, ...]
    marks: Marks
    strength: Strength
    start: int = 0


@dataclass(eq=False)
class Channel:
    level: Level
    """Each set of threads at this level has a channel of its own."""
    name: str = ""
    slots: int = 0
    """The barriers of its ring. None, where the hardware or the language keeps the items apart."""
    kind: il.SplitKind | None = None
    contributions: dict[Actor, Contribution] = field(default_factory=dict)
    receptions: dict[Actor, Reception] = field(default_factory=dict)
    members: list[Actor] = field(default_factory=list)
    """Those that it waits for until they exit, even if they never arrive."""
    drains: dict[Actor, dict[Point, Term]] = field(default_factory=dict)
    """For a queue of batches: how many each wait ends."""

    def known(self, actor: Actor, point: Point) -> Term | None:
        """How many items a thread there has seen complete."""
        if reception := self.receptions.get(actor):
            return actor.counts.before(reception.marks, point) + reception.start
        return actor.counts.latest(self.drains[actor], point) if self.drains.get(actor) else None

    def strength_for(self, actor: Actor) -> Strength:
        return self.receptions[actor].strength if actor in self.receptions else Strength.WRITES

    def beside(self, actor: Actor) -> dict[Actor, Contribution]:
        """The contributors to the channel that a thread of this role waits at."""
        group = actor.role.groups[self.level]
        return {other: each for other, each in self.contributions.items() if other.role.groups[self.level] == group}

    def add_meetings(self, actor: Actor, steps: list[Step], strength: Strength) -> None:
        """Each is an arrival, and then a wait."""
        if steps:
            arrivals = tuple(step.point for step in steps)
            self.contributions[actor] = Contribution(arrivals, arrivals, arrivals, strength)
            waits = tuple(point._replace(place=point.place + 0.5) for point in arrivals)
            self.receptions[actor] = Reception(tuple(steps), waits, strength)


class Fixtures:
    """The channels that need no setting up."""

    def __init__(self, actors: list[Actor], matrix_reads: list[Point]) -> None:
        ranks = sorted({actor.role.rank for actor in actors})
        self.blocks = [Channel(Level.CLUSTER, members=[a for a in actors if a.role.rank == rank]) for rank in ranks]
        self.warps = {orders: Channel(Level.WARP, members=actors) for orders in (True, False)}
        self.proxies = {space: Channel(Level.THREAD) for space in sorted(il.ALL_SPACES)}
        self.copies, self.bulk_reads, self.bulk_writes = (Channel(Level.THREAD) for _ in range(3))
        self.matrices = Channel(Level.WARPGROUP, members=actors)
        self.products_gather = True
        """Whether each batch of products has one that all of the warpgroup must have reached."""
        for actor in actors:
            self._add_meetings(actor)
            for channel, queue in zip(self._queues, ("copy", "bulk", "bulk", "matrix"), strict=True):
                self._add_queue(actor, channel, queue)
            self.products_gather &= all(_follows_product(actor, step, matrix_reads) for step in actor.steps)

    @property
    def _queues(self) -> list[Channel]:
        return [self.copies, self.bulk_reads, self.bulk_writes, self.matrices]

    @property
    def all(self) -> list[Channel]:
        return [*self.blocks, *self.warps.values(), *self.proxies.values(), *self._queues]

    def _add_meetings(self, actor: Actor) -> None:
        meetings = [step for step in actor.steps if step.action is Action.MEET]
        whole = [step for step in meetings if getattr(step.statement, "scope", None) is il.Scope.BLOCK]
        ordering = [step for step in meetings if getattr(step.statement, "spaces", None) == il.ALL_SPACES]
        strength = Strength.WRITES if all(step in ordering for step in whole) else Strength.CONTROL
        self.blocks[actor.role.rank].add_meetings(actor, whole, strength)
        for orders, channel in self.warps.items():
            steps = [step for step in meetings if step not in whole and (step in ordering) == orders]
            channel.add_meetings(actor, steps, Strength.WRITES if orders else Strength.CONTROL)
        for space, channel in self.proxies.items():
            fences = [s for s in actor.steps if isinstance(s.statement, il.ProxyFence) and space in s.statement.spaces]
            channel.add_meetings(actor, fences, Strength.WRITES)

    def _add_queue(self, actor: Actor, channel: Channel, queue: str) -> None:
        steps = [step for step in actor.steps if getattr(step.statement, "queue", None) == queue]
        if not (commits := tuple(step.point for step in steps if step.action is Action.COMMIT)):
            return
        channel.contributions[actor] = Contribution(commits, commits, commits, Strength.CONTROL)
        channel.drains[actor] = {
            step.point: actor.counts.before(commits, step.point) - step.statement.pending
            for step in steps
            if isinstance(step.statement, il.Wait) and not (channel is self.bulk_writes and step.statement.reads_only)
        }


def _follows_product(actor: Actor, step: Step, reads: list[Point]) -> bool:
    """True but for a commit of products that may come with no product since the thread's last wait."""
    if not isinstance(step.statement, il.Commit) or step.statement.queue != "matrix":
        return True
    waits = (other for other in actor.steps if other.action is Action.WAIT and other.event.index < step.event.index)
    since = max((other.event.index for other in waits), default=-1)
    return any(
        since < read.place < step.event.index and read.loops == step.event.loops
        and actor.view(read.guard) is actor.view(step.event.guard)
        for read in reads
    )  # fmt: skip
