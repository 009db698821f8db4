"""Happens-before, as short chains of signals.

A thread that has seen item n of a channel complete knows that each contributor has made its n-th contribution. Each was
then at some point of its own run, and had seen some items of other channels, and so on. An event is *before* a point
if such a chain from the point comes to an item that the event is before.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from gpurepair.engine.inputs import Inputs
from gpurepair.solvers.smt import IMPOSSIBLE, Answer
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, eq, le, negate
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Op, Term, const, subterms, variable
from gpurepair.verifier.pipelines.actors import Actor
from gpurepair.verifier.pipelines.channels import Channel, Fixtures, Strength
from gpurepair.verifier.pipelines.roles import Level
from gpurepair.verifier.pipelines.steps import Point

LONGEST_CHAIN = 3
LINK = "link "
_LARGEST_RETRY = 2000
EVERYWHERE: Mapping[Level, Term] = dict.fromkeys(Level, TRUE)

Seen = Callable[[Channel], Term | None]
"""How many items of each channel some threads have seen complete."""


class End(NamedTuple):
    """An event is over once this item is complete."""

    channel: Channel
    item: Term
    strength: Strength
    actor: Actor | None
    """The contributor, if the event is that of one thread of it."""


class Goal(NamedTuple):
    ends: Sequence[End]
    strength: Strength
    together: Mapping[Level, Term] = EVERYWHERE
    """That the event's thread is in the same set of each level as the thread at the chain's start."""
    fence: Channel | None = None
    """The proxy fences, if the chain must pass one."""


class _Link(NamedTuple):
    """The threads of a role in one set around the chain's first thread."""

    actor: Actor
    level: Level
    fence: Channel | None
    """What the rest of the chain must still pass."""
    used: frozenset[tuple[Channel, Level]] = frozenset()
    """To come to a channel again would only find an earlier item of it."""


class Knowledge:
    def __init__(self, channels: Sequence[Channel], fixtures: Fixtures) -> None:
        self._channels, self._proxies = channels, set(fixtures.proxies.values())
        self._fixtures = fixtures

    def ends(self, actor: Actor, point: Point) -> list[End]:
        """Of something that a thread does at once, at the point."""
        return [
            End(channel, actor.counts.before(each.arrival, point), each.strength, actor)
            for channel in self._channels
            if (each := channel.contributions.get(actor))
            and (not channel.drains or (channel is self._fixtures.matrices and self._fixtures.products_gather))
        ]

    def unseen(self, goal: Goal, actor: Actor, seen: Seen, level: Level, length: int, name: str) -> Term:
        """Holds if no chain of this length leads to the goal. Its new variables, which start with `name`, are free."""
        return _Search(self._channels, self._proxies, goal, name).unseen(_Link(actor, level, goal.fence), seen, length)

    def unseen_on_completion(self, goal: Goal, channel: Channel, item: Term, length: int) -> Term:
        """The same, for the moment at which an item is complete."""
        search = _Search(self._channels, self._proxies, goal, "link")
        terms = [le(item + 1, end.item) for end in goal.ends if end.channel is channel]
        for actor in channel.contributions if length else ():
            terms.append(search.through(_Link(actor, Level.CLUSTER, None), channel, item, length - 1))
        return all_of(terms)


def hardest(
    question: Callable[[int], Term], solve: Callable[[Term], Answer], inputs: Inputs, wanted: Term = TRUE
) -> Term:
    """The question for the longest chains that are worth asking about. It is false if some length refutes it.

    Short chains are far cheaper to ask about. Often they refute it, or give a run that no long chain orders either.
    The question is then narrowed to its threads and iterations, if such a run is one that the caller `wanted`.
    The arguments stay free, or any condition on them would seem to be a cure.
    """
    formula, answer = FALSE, IMPOSSIBLE
    for length in range(LONGEST_CHAIN + 1):
        if (longer := question(length)) is formula:
            continue
        if not (answer.found or answer.impossible) and sum(1 for _ in subterms(longer)) > _LARGEST_RETRY:
            break
        if (answer := solve(formula := longer)).impossible:
            return FALSE
        if sum(1 for _ in subterms(formula)) > _LARGEST_RETRY:
            break
        if answer.found and (model := answer.model) and 0 < length < LONGEST_CHAIN:
            own = (term for term in subterms(formula) if term.op is Op.VAR and not term.value.name.startswith(LINK))
            run = {term: const(model(term)) for term in own if term not in inputs.unknowns}
            pinned = all_of((Substitution(run)(question(LONGEST_CHAIN)), *map(eq, run, run.values())))
            if solve(all_of((pinned, wanted))).found:
                return pinned
    return formula


def seen_at(actor: Actor, point: Point, view: Callable[[Term], Term] = lambda term: term) -> Seen:
    return lambda channel: None if (known := channel.known(actor, point)) is None else view(known)


class _Search:
    def __init__(self, channels: Sequence[Channel], proxies: set[Channel], goal: Goal, name: str) -> None:
        self._channels, self._goal, self._name = channels, goal, name
        self._passable = {channel for channel in channels if channel.receptions and channel not in proxies}
        self._numbers = count()
        self._leads: dict[tuple[_Link, int], bool] = {}

    def _reached(self, link: _Link, channel: Channel) -> list[tuple[End, Term]]:
        """The ends on this channel that count for the link, each with the condition for that."""
        goal, found = self._goal, []
        if link.fence not in (None, channel) or channel.strength_for(link.actor) < goal.strength:
            return []
        for end in (end for end in goal.ends if end.channel is channel and end.strength >= goal.strength):
            if end.actor is None:
                found.append((end, TRUE))
            elif end.actor in channel.beside(link.actor):
                found.append((end, goal.together[max(link.level, channel.level)]))
        return [(end, condition) for end, condition in found if condition is not FALSE]

    def _next(self, link: _Link, channel: Channel) -> list[_Link]:
        needed = self._goal.strength
        if not (channel is link.fence or channel in self._passable) or channel.strength_for(link.actor) < needed:
            return []
        fence, level = None if channel is link.fence else link.fence, max(link.level, channel.level)
        used = link.used | {(channel, level)} if fence is link.fence else frozenset()
        others = (other for other, each in channel.beside(link.actor).items() if each.strength >= needed)
        return [] if (channel, level) in link.used else [_Link(other, level, fence, used) for other in others]

    def _waited_at(self, link: _Link) -> list[Channel]:
        return [each for each in self._channels if link.actor in each.receptions or each.drains.get(link.actor)]

    def _may_lead(self, link: _Link, length: int) -> bool:
        if (link, length) not in self._leads:
            self._leads[link, length] = any(
                self._reached(link, channel)
                or (length and any(self._may_lead(other, length - 1) for other in self._next(link, channel)))
                for channel in self._waited_at(link)
            )
        return self._leads[link, length]

    def unseen(self, link: _Link, seen: Seen, length: int) -> Term:
        terms = []
        for channel in self._waited_at(link):
            reached = self._reached(link, channel)
            others = [each for each in self._next(link, channel) if length and self._may_lead(each, length - 1)]
            if (reached or others) and (known := seen(channel)) is not None and known.hi > 0:
                terms += [any_of((negate(condition), le(known, end.item))) for end, condition in reached]
                if FALSE in terms:
                    return FALSE
                terms += [any_of((le(known, 0), self.through(each, channel, known - 1, length - 1))) for each in others]
        return all_of(terms)

    def through(self, link: _Link, channel: Channel, item: Term, length: int) -> Term:
        """That the link's threads have contributed to the item, at a point from which no chain leads to the goal."""
        actor, options = link.actor, []
        marks, number = channel.contributions[actor].arrival, next(self._numbers)
        for point in marks:
            copy = Substitution(
                {
                    loop.counter: variable(f"{LINK}{self._name}{number} {loop.counter.value.name}", 0, loop.counter.hi)
                    for loop in point.loops
                }
            )
            if (is_it := eq(copy(actor.counts.before(marks, point)), item)) is not FALSE:
                rest = self.unseen(link, seen_at(actor, point, copy), length)
                options.append(all_of((is_it, copy(actor.context(point)), rest)))
        return any_of(options)
