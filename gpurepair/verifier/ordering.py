"""When two accesses are ordered: by a barrier, by the end of an asynchronous copy, or by running in lock-step."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Protocol

from gpurepair.engine.events import Access, Event, Exchange, Repeat, Signal, Sync
from gpurepair.engine.summary import Summary
from gpurepair.engine.values import lane_in
from gpurepair.ir.nodes import Barrier, Commit, Scope, Space, Wait
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, as_number, eq, ge, given
from gpurepair.symbolic.terms import ZERO, Term
from gpurepair.verifier.pairing import Case, Pairing, Relation
from gpurepair.verifier.timeline import Passage, Timeline

_PIPELINE_STAGES, _MOST_PENDING = 5, 16

ScopeOf = Callable[[Sync, Space], Scope | None]
"""The widest barrier at an event that orders a space."""


class Order(Protocol):
    """What the barriers order in one space, among threads that stand in one relation."""

    timeline: Timeline

    def stops(self, mark: Event) -> bool: ...

    def separated(self, case: Case, pairing: Pairing) -> Term: ...


Orders = Callable[[Space, Relation], Order]


class Participation(Protocol):
    def may_be_missed(self, event: Sync) -> bool:
        """Whether some thread may not get to the barrier."""

    def all_reach(self, event: Event, scope: Scope) -> bool:
        """Whether all threads of the scope get there if one does."""


class BarrierOrder:
    """Rests on there being no divergence, but for the barriers that threads miss because they have exited."""

    def __init__(
        self, summary: Summary, space: Space, relation: Relation, scope_of: ScopeOf, participation: Participation
    ) -> None:
        self._summary, self._participation = summary, participation
        useful = (Scope.GRID,) if relation is Relation.OTHER_BLOCK else tuple(Scope)
        self._scopes = {
            event: scope
            for event in summary.timeline
            if isinstance(event, Sync) and (scope := scope_of(event, space)) in useful
        }
        self.timeline = Timeline(summary.events, lambda event: event in self._scopes or isinstance(event, Signal))
        waits = (each for each in summary.flow.statements if isinstance(each, Wait))
        self._stages = max([_PIPELINE_STAGES, *(min(wait.pending, _MOST_PENDING) + 3 for wait in waits)])

    def stops(self, mark: Event) -> bool:
        return isinstance(mark, Sync) and self._scopes[mark] is not Scope.WARP

    def separated(self, case: Case, pairing: Pairing) -> Term:
        if isinstance(case.first, Access) and case.first.mode != "now":
            return self._after_copy(case.first, case, pairing)
        options = []
        for passage in self.timeline.between(case):
            options.append(self.orders(passage, case, pairing))
            if options[-1] is TRUE:
                break
        return any_of(options)

    def orders(self, passage: Passage, case: Case, pairing: Pairing) -> Term:
        event = passage.event
        if not isinstance(event, Sync) or (not passage.by_first and self._participation.may_be_missed(event)):
            return FALSE
        happens = _happens(passage, case, pairing)
        if self._scopes[event] is not Scope.WARP:
            return happens
        lane = self._summary.inputs.lane
        mask = None if event.mask is None else passage.at(event.mask)
        mask = mask if mask is None or passage.by_first else pairing.second(mask)
        members = () if mask is None else (lane_in(mask, lane), lane_in(mask, pairing.second(lane)))
        return all_of((happens, pairing.same_warp(), *members))

    def _after_copy(self, copy: Access, case: Case, pairing: Pairing) -> Term:
        """The copy must be waited for first. After that, another thread still needs a barrier."""
        alone = pairing.relation is Relation.SAME_THREAD
        scope = Scope.GRID if pairing.relation is Relation.OTHER_BLOCK else Scope.BLOCK
        commits, done, separated = ZERO, FALSE, FALSE
        for passage in self.timeline.between(case, self._stages, once_each=True):
            event = passage.event
            if not isinstance(event, Signal):
                if done is FALSE:
                    continue
                separated = any_of((separated, all_of((done, self.orders(passage, case, pairing)))))
                if separated is TRUE:
                    break
            elif passage.by_first or alone or copy.mode == "group" or self._participation.all_reach(event, scope):
                happens, statement = _happens(passage, case, pairing), event.statement
                if isinstance(statement, Commit):
                    commits += as_number(happens)
                else:
                    done = any_of((done, all_of((happens, _covers(statement, event, passage, copy, commits, pairing)))))
        sees_result = copy.mode == "group" and copy.kind == "write" and pairing.relation is not Relation.OTHER_BLOCK
        return done if alone or sees_result else separated


def _covers(wait: Wait, event: Signal, passage: Passage, copy: Access, commits: Term, pairing: Pairing) -> Term:
    if copy.token is None or event.token is None:
        return ge(commits, wait.pending + 1) if copy.token is event.token else FALSE
    token = passage.at(event.token)
    return eq(token if passage.by_first else pairing.second(token), copy.token)


def _happens(passage: Passage, case: Case, pairing: Pairing) -> Term:
    if passage.by_first:
        return given(passage.condition, case.first.known)
    return pairing.second(given(passage.condition, case.second.known))


def own_scope(event: Sync, space: Space) -> Scope | None:
    """Of the barriers that the kernel has."""
    barrier = event.statement
    return barrier.scope if isinstance(barrier, Barrier) and space in barrier.spaces else None


def barrier_orders(
    summary: Summary, participation: Participation, scope_of: ScopeOf
) -> Callable[[Space, Relation], BarrierOrder]:
    made: dict[tuple[Space, bool], BarrierOrder] = {}

    def order(space: Space, relation: Relation) -> BarrierOrder:
        if (key := (space, relation is Relation.OTHER_BLOCK)) not in made:
            made[key] = BarrierOrder(summary, space, relation, scope_of, participation)
        return made[key]

    return order


def _is_work(event: Event) -> bool:
    return isinstance(event, Access | Sync | Repeat) or (isinstance(event, Exchange) and event.waits)


def later_events(events: list[Event], event: Event, counts: Callable[[Event], bool] = _is_work) -> Iterator[Term]:
    """Conditions of which one holds if a thread that has passed the event's place has more to do that `counts`."""
    for loop in (None, *event.loops):
        if loop is not None and counts(loop):
            yield loop.again
        for other in events if loop is None else loop.body:
            if other.index > event.index and counts(other):
                yield other.guard
