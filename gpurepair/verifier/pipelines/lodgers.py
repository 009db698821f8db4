"""Accesses to shared memory that may fall outside the life of its block: another block's, and asynchronous ones."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from gpurepair.engine.events import Access
from gpurepair.ir.nodes import Space
from gpurepair.solvers.smt import Answer
from gpurepair.symbolic.logic import FALSE, all_of, any_of, eq, negate, within
from gpurepair.symbolic.terms import ZERO, Term
from gpurepair.verifier.pipelines.actors import Actor
from gpurepair.verifier.pipelines.channels import Strength
from gpurepair.verifier.pipelines.goals import Goals, in_async_proxy, is_asynchronous, is_signal
from gpurepair.verifier.pipelines.knowledge import EVERYWHERE, End, Goal, seen_at
from gpurepair.verifier.pipelines.protocol import Protocol
from gpurepair.verifier.pipelines.roles import Level
from gpurepair.verifier.pipelines.steps import END, Point


def stray_accesses(protocol: Protocol) -> Iterator[tuple[Access, Term, Answer, str]]:
    """Each with the question that was not refuted, and a message. The simpler questions come first."""
    for access in sorted(protocol.summary.accesses, key=is_asynchronous):
        array, peer = access.array, protocol.steps.peers.get(access.index)
        if peer is None and not (in_async_proxy(access) and (array is None or array.space is Space.SHARED)):
            continue
        questions = {"after its block has exited": _outlasts}
        if peer is not None:
            questions["in a block that is not in the cluster"] = _misses
        if peer is not None and not is_signal(access):  # the use of an mbarrier comes after its initialisation
            questions["before its block has started"] = _precedes
        for when, question in questions.items():
            places = ((actor, point) for actor in protocol.actors if (point := actor.anchor(access)))
            answers = (protocol.refute(partial(question, protocol, access, *place)) for place in places)
            if found := next(filter(None, answers), None):
                yield access, *found, f"'{array.label if array else 'shared memory'}' may be accessed {when}"


def _happens(access: Access, actor: Actor, point: Point) -> Term:
    return all_of((access.context, actor.role.member, actor.context(point)))


def _hosts(protocol: Protocol, access: Access, actor: Actor) -> Iterator[tuple[Term, list[Actor]]]:
    """The blocks that it need not be over with at once, each with the condition that it is to that one."""
    peer, own = protocol.steps.peers.get(access.index), actor.role.rank
    for rank in range(protocol.geometry.ranks):
        if (peer is not None or rank == own) and (rank != own or in_async_proxy(access)):
            is_there = eq(ZERO if peer is None else peer - rank, 0)
            yield is_there, [each for each in protocol.actors if each.role.rank == rank]


def _misses(protocol: Protocol, access: Access, actor: Actor, point: Point, length: int) -> Term:
    is_member = within(protocol.steps.peers[access.index], 0, protocol.geometry.ranks - 1)
    return all_of((_happens(access, actor, point), negate(is_member)))


def _outlasts(protocol: Protocol, access: Access, actor: Actor, point: Point, length: int) -> Term:
    """A block exits with its last thread, so it is enough that some role has seen the end of the access by its own."""
    ends = Goals(protocol, EVERYWHERE).ends(access, actor, point)
    goal = Goal(ends, Strength.CONTROL if is_signal(access) or in_async_proxy(access) else Strength.READS)
    options = []
    for is_there, hosts in _hosts(protocol, access, actor):
        unseen = []
        for number, host in enumerate(hosts if is_there is not FALSE else ()):
            unseen.append(
                protocol.knowledge.unseen(goal, host, seen_at(host, END), Level.CLUSTER, length, f"link {number} ")
            )
            unseen.append(host.context(END))
        options.append(all_of((is_there, *unseen)))
    return all_of((_happens(access, actor, point), any_of(options)))


def _precedes(protocol: Protocol, access: Access, actor: Actor, point: Point, length: int) -> Term:
    options = []
    for is_there, hosts in _hosts(protocol, access, actor):
        if actor not in hosts:
            shares = (
                (channel, host) for channel in protocol.channels for host in hosts if host in channel.contributions
            )
            goal = Goal([End(channel, ZERO, Strength.WRITES, host) for channel, host in shares], Strength.CONTROL)
            unseen = protocol.knowledge.unseen(goal, actor, seen_at(actor, point), Level.THREAD, length, "link")
            options.append(all_of((is_there, unseen)))
    return all_of((_happens(access, actor, point), any_of(options)))
