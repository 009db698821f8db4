"""What it takes for an access to be over: which items end it, and how strong the chain from them must be."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from gpurepair.engine.events import Access
from gpurepair.ir import nodes as il
from gpurepair.symbolic.logic import TRUE, given
from gpurepair.symbolic.terms import Term
from gpurepair.verifier.pipelines.actors import Actor
from gpurepair.verifier.pipelines.channels import Channel, Strength
from gpurepair.verifier.pipelines.knowledge import End, Goal
from gpurepair.verifier.pipelines.protocol import Protocol
from gpurepair.verifier.pipelines.roles import Level
from gpurepair.verifier.pipelines.steps import Point


def is_signal(access: Access) -> bool:
    """Whether it is a use of an mbarrier."""
    return access.kind == "atomic" and not isinstance(access.statement, il.Atomic)


def in_async_proxy(access: Access) -> bool:
    return isinstance(access.statement, il.BulkCopy | il.MatrixRead) and not is_signal(access)


def is_asynchronous(access: Access) -> bool:
    statement = access.statement
    return (
        access.mode != "now"
        or isinstance(statement, il.BulkCopy | il.MatrixRead)
        or getattr(statement, "copies", False)
    )


class Goals:
    def __init__(self, protocol: Protocol, together: Mapping[Level, Term], strictly: bool = False) -> None:
        """If `strictly`, an ordinary read needs a proxy fence too, as a write does."""
        self.protocol, self._together, self._strictly = protocol, together, strictly

    def before(self, access: Access, actor: Actor, point: Point, later: Access) -> Iterator[Goal]:
        """Any one of these puts the access before the later one.

        An mbarrier is initialised before it is used, and nothing else is written there until its uses are over.
        """
        is_setup = isinstance(access.statement, il.Initialise)
        if isinstance(later.statement, il.Initialise) and is_signal(access):
            return
        if is_signal(later) and not is_setup:
            return
        needs_fence = in_async_proxy(later) and not in_async_proxy(access) and not is_signal(access)
        fence = None
        if needs_fence and (access.kind != "read" or self._strictly):
            array = access.array or later.array
            fence = self.protocol.fixtures.proxies[array.space if array else il.Space.GLOBAL]
        yield Goal(self.ends(access, actor, point), self._strength(access, later), self._together, fence)
        for visit in self.protocol.steps.fences if is_setup and is_signal(later) else ():
            assert isinstance(visit.node, il.Fence)
            follows = visit.index > access.index and not visit.loops and given(visit.guard, access.known) is TRUE
            if follows and visit.node.ordering.releases and (there := actor.anchor(visit)):
                yield Goal(self.protocol.knowledge.ends(actor, there), Strength.CONTROL, self._together)
                break

    @staticmethod
    def _strength(access: Access, later: Access) -> Strength:
        if is_signal(access) or (in_async_proxy(access) and (access.kind == "read" or in_async_proxy(later))):
            return Strength.CONTROL
        return Strength.READS if access.kind == "read" else Strength.WRITES

    def ends(self, access: Access, actor: Actor, point: Point) -> list[End]:
        protocol, statement = self.protocol, access.statement
        fixtures = protocol.fixtures
        if not is_asynchronous(access):
            return protocol.knowledge.ends(actor, point)
        if isinstance(statement, il.MatrixRead):
            return _batch(fixtures.matrices, actor, point)
        if isinstance(statement, il.BulkCopy) and statement.barrier is None:
            return _batch(fixtures.bulk_reads if access.kind == "read" else fixtures.bulk_writes, actor, point)
        if isinstance(statement, il.Copy):
            tracking = ((each, each.contributions.get(actor)) for each in protocol.barriers.channels)
            return _batch(fixtures.copies, actor, point) + [
                End(channel, actor.counts.before(share.copies, point), Strength.WRITES, actor)
                for channel, share in tracking
                if share and share.copies
            ]
        steps = [step for step in actor.steps if isinstance(step.event, Access) and step.event.coincides_with(access)]
        if len(steps) != 1:
            return []
        channel = protocol.barriers.of_step[actor, steps[0]]
        return [
            End(channel, actor.counts.before(channel.contributions[actor].last, steps[0].point), Strength.WRITES, None)
        ]


def _batch(queue: Channel, actor: Actor, point: Point) -> list[End]:
    commits = queue.contributions.get(actor)
    return [End(queue, actor.counts.before(commits.last, point), Strength.WRITES, actor)] if commits else []
