"""The channels of a kernel for one sorting of its threads, and the questions that make their items well defined."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from gpurepair.engine.events import Exchange, Sync
from gpurepair.engine.summary import Summary
from gpurepair.ir import nodes as il
from gpurepair.solvers.smt import Answer, Solver
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, ge, negate
from gpurepair.symbolic.terms import Term
from gpurepair.verifier.pipelines.actors import Actor
from gpurepair.verifier.pipelines.barriers import SplitBarriers
from gpurepair.verifier.pipelines.channels import Channel, Fixtures, Strength
from gpurepair.verifier.pipelines.counts import Sums
from gpurepair.verifier.pipelines.knowledge import End, Goal, Knowledge, hardest, seen_at
from gpurepair.verifier.pipelines.roles import Geometry, Level, Role, casts, conditions_of
from gpurepair.verifier.pipelines.steps import Action, OutsideModelError, Point, Step, Steps


def protocols(summary: Summary, steps: Steps, solver: Solver) -> Iterator[Protocol]:
    geometry, opaque = Geometry(summary), frozenset(visit.results[0] for visit, _ in steps.times)
    loops = {loop for step in steps.all if not _is_of_warp(step) or _orders(step) for loop in step.event.loops}

    def is_countable(step: Step) -> bool:
        """A meeting of a warp that is not counted orders nothing."""
        assert isinstance(step.event, Sync | Exchange)
        terms, mask = conditions_of(step), step.event.mask
        return (
            (mask is None or (mask.is_const and not (mask.value + 1) % (1 << summary.inputs.kernel.warp_size)))
            and loops.issuperset(step.event.loops)
            and not any(geometry.data_in(term, opaque) for term in terms)
            and all(feature.is_truth_value for term in terms for feature in geometry.features(term, opaque))
        )

    counted = [step for step in steps.all if not _is_of_warp(step) or is_countable(step)]
    for roles in casts(geometry, counted, opaque):
        protocol = Protocol(summary, steps, counted, geometry, roles, solver)
        for step in (step for step in steps.all if step not in counted):
            protocol.check_uncounted(step)
        yield protocol


def _is_of_warp(step: Step) -> bool:
    return step.action is Action.MEET and getattr(step.statement, "scope", None) is il.Scope.WARP


def _orders(step: Step) -> bool:
    return bool(getattr(step.statement, "spaces", None))


class Protocol:
    def __init__(
        self, summary: Summary, steps: Steps, counted: list[Step], geometry: Geometry, roles: list[Role], solver: Solver
    ) -> None:
        self.summary, self.steps, self.geometry, self._solver, self._sums = summary, steps, geometry, solver, Sums()
        self.actors = [Actor(role, steps, counted, geometry, self._sums, summary) for role in roles]
        for actor in self.actors:
            actor.bound_totals(solver)
        reads = [Point.of(access) for access in summary.accesses if isinstance(access.statement, il.MatrixRead)]
        self.fixtures = Fixtures(self.actors, reads)
        self.barriers = SplitBarriers(self.actors, steps.initialisations, geometry, self._holds)
        self.channels = [*self.barriers.channels, *self.fixtures.all]
        self.knowledge = Knowledge(self.channels, self.fixtures)
        for (actor, step), channel in self.barriers.of_step.items():
            if channel.kind == "named" and actor.view(step.place).lo <= 0 and self.fixtures.blocks[0].contributions:
                raise OutsideModelError(step.event.position, "a count at barrier 0, which __syncthreads() uses too")

    def complete(self, formula: Term) -> Term:
        return all_of((formula, self.facts(formula), self.summary.requirements, self.summary.inputs.in_range))

    def facts(self, formula: Term) -> Term:
        return self._sums.facts(formula)

    def _holds(self, actor: Actor, point: Point, claim: Term) -> bool:
        return (
            claim is TRUE or self._solver.solve(self.complete(all_of((actor.context(point), negate(claim))))).impossible
        )

    def refute(self, question: Callable[[int], Term]) -> tuple[Term, Answer] | None:
        """None if some length of chain makes the question impossible."""
        formula = hardest(
            question, lambda formula: self._solver.solve_quickly(self.complete(formula)), self.summary.inputs
        )
        answer = self._solver.solve(formula := self.complete(formula))
        return None if answer.impossible else (formula, answer)

    def check_uncounted(self, step: Step) -> None:
        """A warp's meeting holds up nobody if the lanes that come to it have waited for the same things."""
        waits: dict[object, set[object]] = {}
        for actor in (actor for actor in self.actors if actor.counts.reaches(step.point)):
            blocking = (each for each in actor.steps if each.action is Action.WAIT)
            script = tuple((each, *map(actor.view, (*conditions_of(each), *each.operands))) for each in blocking)
            waits.setdefault(actor.role.groups[Level.WARP], set()).add(script)
        if any(len(scripts) > 1 for scripts in waits.values()):
            raise OutsideModelError(step.event.position, "lanes that wait for different things, and meet irregularly")

    def check_phases(self) -> None:
        """That each step belongs to the same phase in every schedule, given that all earlier ones do."""
        for channel in self.barriers.channels:
            for actor, contribution in channel.contributions.items():
                for point in contribution.first:
                    if self.refute(partial(self._early, channel, actor, point)):
                        construct = f"an arrival at {channel.name} that may come before the last phase is complete"
                        raise OutsideModelError(self._position(actor, point), construct)
            for actor, reception in channel.receptions.items() if channel.kind == "mbarrier" else ():
                for step in reception.waits:
                    if self.refute(partial(self._lapped, channel, actor, step.point)):
                        raise OutsideModelError(
                            step.event.position, f"a wait at {channel.name} that may miss its phase"
                        )

    @staticmethod
    def _position(actor: Actor, point: Point) -> il.Position:
        return next(step.event.position for step in actor.steps if step.point == point)

    def _early(self, channel: Channel, actor: Actor, point: Point, length: int) -> Term:
        previous = actor.counts.before(channel.contributions[actor].last, point) - channel.slots
        if previous.hi < 0:
            return FALSE
        goal = Goal([End(channel, previous, Strength.WRITES, None)], Strength.CONTROL)
        unseen = self.knowledge.unseen(goal, actor, seen_at(actor, point), Level.THREAD, length, "link")
        return all_of((actor.context(point), ge(previous, 0), unseen))

    def _lapped(self, channel: Channel, actor: Actor, point: Point, length: int) -> Term:
        """The barrier's next phase is complete, and the wait may not be over."""
        item = channel.known(actor, point)
        assert item is not None
        if not channel.contributions:
            return FALSE
        goal = Goal(self.knowledge.ends(actor, point), Strength.CONTROL)
        return all_of(
            (actor.context(point), self.knowledge.unseen_on_completion(goal, channel, item + channel.slots, length))
        )
