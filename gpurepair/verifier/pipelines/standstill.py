"""Deadlock, as one question: can each role have ended, or wait for an item that some contributor has not reached?"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import TRUE, all_of, any_of, eq, ge, le, negate, within
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Term, variable
from gpurepair.verifier.findings import Finding, Party
from gpurepair.verifier.pipelines.actors import Actor
from gpurepair.verifier.pipelines.channels import Channel
from gpurepair.verifier.pipelines.protocol import Protocol
from gpurepair.verifier.pipelines.roles import Level
from gpurepair.verifier.pipelines.steps import END, Point

_HUGE = 1 << 200


class _Wait(NamedTuple):
    actor: Actor
    channel: Channel
    point: Point
    item: Term
    own: Substitution
    """Gives the role loop counters of its own."""


class Standstill:
    def __init__(self, protocol: Protocol) -> None:
        self._protocol, actors = protocol, protocol.actors
        self._channels = [channel for channel in protocol.channels if channel.level is not Level.THREAD]
        self._made = {
            (channel, actor): variable(f"made {i} {j}", 0, _HUGE)
            for i, channel in enumerate(self._channels)
            for j, actor in enumerate(actors)
            if actor in channel.contributions
        }
        self._ended = {actor: eq(variable(f"ended {j}", 0, 1), 1) for j, actor in enumerate(actors)}
        self._waits = [wait for number, actor in enumerate(actors) for wait in self._waits_of(actor, number)]

    def finding(self, solver: Solver) -> Finding | None:
        if solver.solve_quickly(self._question(self._roughly_at)).impossible:
            return None
        if (answer := solver.solve(formula := self._question(self._at))).impossible:
            return None
        model, geometry = answer.model if answer.found else None, self._protocol.geometry
        parties = {}
        for actor, _, point, _, own in [w for w in self._waits if model and model(self._at(w))] or self._waits[-1:]:
            event = next(step.event for step in actor.steps if step.event.index == int(point.place))
            place = {**geometry.as_thread(actor.role.threads[0], 0), **geometry.in_block(actor.role.rank)}
            parties[event] = Party(
                event, "wait", Substitution(place | {x.counter: own(x.counter) for x in point.loops})
            )
        return Finding("deadlock", "deadlock: a wait may never end", formula, answer, tuple(parties.values()))

    def _waits_of(self, actor: Actor, number: int) -> Iterator[_Wait]:
        for channel in self._channels:
            items = {point: batches - 1 for point, batches in channel.drains.get(actor, {}).items()}
            if reception := channel.receptions.get(actor):
                items = {
                    point: actor.counts.before(reception.marks, point) + reception.start for point in reception.marks
                }
            for point, item in items.items():
                counters = (loop.counter for loop in point.loops)
                own = Substitution({k: variable(f"role {number} {k.value.name}", 0, k.hi) for k in counters})
                yield _Wait(actor, channel, point, item, own)

    def _question(self, at: Callable[[_Wait], Term]) -> Term:
        states = [negate(all_of(self._ended.values()))]
        for actor, ended in self._ended.items():
            at_end = all_of((ended, actor.context(END), *(eq(*each) for each in self._counts(actor, END))))
            states.append(any_of((at_end, *(at(wait) for wait in self._waits if wait.actor is actor))))
        return self._protocol.complete(all_of(states))

    def _counts(self, actor: Actor, point: Point) -> list[tuple[Term, Term]]:
        """For each channel, the unknown for how many contributions the role has made, and what that is at the point."""
        own = ((made, channel.contributions[actor]) for (channel, other), made in self._made.items() if other is actor)
        return [(made, actor.counts.before(each.last, point)) for made, each in own]

    def _at(self, wait: _Wait) -> Term:
        counts = (eq(*each) for each in self._counts(wait.actor, wait.point))
        return wait.own(all_of((wait.actor.context(wait.point), self._lacks(wait, wait.item), *counts)))

    def _roughly_at(self, wait: _Wait) -> Term:
        """Weaker, and far easier: of the loops, it knows only that no count is past its last value."""
        actor, channel, point, item, own = wait

        now = variable(f"item {self._protocol.actors.index(actor)}", -_HUGE, _HUGE)
        terms = [self._lacks(wait, now), actor.context(END)]
        for (made, count), (_, total) in zip(self._counts(actor, point), self._counts(actor, END), strict=True):
            exact = (now + gap for gap in (count - item,) if own(gap) is gap)
            terms += (eq(made, count if own(count) is count else next(exact, made)), le(made, total))
        if reception := channel.receptions.get(actor):
            terms.append(within(now - reception.start, 0, actor.counts.before(reception.marks, END) - 1))
        return all_of((*terms, eq(now, item) if own(item) is item else TRUE))

    def _lacks(self, wait: _Wait, item: Term) -> Term:
        channel, groups = wait.channel, wait.actor.role.groups
        beside = channel.beside(wait.actor)
        members = (each for each in channel.members if each.role.groups[channel.level] == groups[channel.level])
        causes = [le(self._made[channel, each], item) for each in beside]
        causes += (negate(self._ended[each]) for each in members if each not in beside)
        return all_of((negate(self._ended[wait.actor]), ge(item, 0), any_of(causes) if beside else TRUE))
