"""Whether all the threads that must meet at a barrier do."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from gpurepair.engine.events import Event, Exchange, Repeat, Sync, Uniform, relevant_facts, walk
from gpurepair.engine.values import lane_in
from gpurepair.ir.nodes import Barrier, Scope
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.division import mod
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, eq, implies, lt, ne, negate
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Term, variable
from gpurepair.verifier.findings import Finding, Party
from gpurepair.verifier.ordering import later_events
from gpurepair.verifier.pairing import Pairing, Pairings, Relation

DIVERGENT_BARRIER = "barrier may be reached by non-uniform control flow"
_OUTSIDE_MASK = "a shuffle or vote whose mask leaves out a lane that calls it"
_MESSAGES: dict[type[Event], str] = {
    Sync: DIVERGENT_BARRIER,
    Exchange: "a shuffle or vote whose mask names a lane that waits elsewhere",
    Uniform: "the threads of a group may differ on this copy or wait",
}


class _Split(NamedTuple):
    """A way for the second thread to leave the first one's path, on its way to the barrier."""

    pairing: Pairing
    formula: Term
    place: Event
    """The event that the second thread passes by."""
    link: Term | None
    """Ties the split to what the second thread does afterwards. None if exiting is no excuse for it."""


class Convergence:
    def __init__(self, pairings: Pairings, solver: Solver, excuses_exit: bool) -> None:
        """With `excuses_exit`, a block's or a grid's barrier does not wait for a thread that has exited."""
        self.pairings, self._summary, self.solver = pairings, pairings.summary, solver
        self.excuses_exit = excuses_exit
        self._mask_makers = [
            event
            for event in self._summary.timeline
            if isinstance(event, Exchange) and event.statement.target in self._summary.flow.in_masks
        ]
        self._found: dict[tuple[Event, Scope, bool], Finding | None] = {}

    def findings(self) -> Iterator[Finding]:
        """At barriers, and at the copies and waits that a whole group must make together."""
        for event in self._summary.timeline:
            if isinstance(event, Sync) and isinstance(event.statement, Barrier):
                scope = event.statement.scope
                finding = self.divergence(event, scope, scope is Scope.WARP or self.excuses_exit)
                others = (each for each in self._summary.timeline if isinstance(each, Sync) and each is not event)
                finding = finding or (self._outsider(event, DIVERGENT_BARRIER) if any(others) else None)
            elif isinstance(event, Exchange):
                finding = self._outsider(event, _OUTSIDE_MASK) if event.waits else None
            else:
                finding = self.divergence(event, Scope.BLOCK) if isinstance(event, Uniform) else None
            if finding:
                yield finding

    def _outsider(self, event: Sync | Exchange, message: str) -> Finding | None:
        """A lane that a fixed mask leaves out waits for those in it. They do not wait for it, but perhaps elsewhere."""
        if event.mask is None or not event.mask.is_const:
            return None
        pairing = self.pairings.get(Relation.SAME_BLOCK, event.loops, len(event.loops))
        is_outside = negate(lane_in(event.mask, self._summary.inputs.lane))
        formula = all_of((event.context, is_outside, self.must_come(event, Scope.WARP, pairing)))
        formula = pairing.with_facts(formula, event, event)
        if (answer := self.solver.solve(formula)).impossible:
            return None
        parties = Party(event, "barrier", pairing.first), Party(event, "absent", pairing.second)
        return Finding("divergence", message, formula, answer, parties)

    def stuck_collectives(self) -> Iterator[Finding]:
        """Shuffles and votes whose mask names a lane that goes on to wait somewhere else, so that neither gets further.

        CUDA asks only that each named lane make such a call or exit. A lane beyond the block counts as having exited.
        """
        for event in self._summary.timeline:
            if isinstance(event, Exchange) and event.waits:
                yield from islice(self._search(event, Scope.WARP, may_exit=True), 1)

    def may_be_missed(self, event: Sync) -> bool:
        """Whether some thread may not get to one of the kernel's own barriers."""
        if isinstance(event.statement, Barrier):
            return self.divergence(event, event.statement.scope) is not None
        return self.excuses_exit

    def all_reach(self, event: Event, scope: Scope) -> bool:
        return self.divergence(event, scope) is None

    def divergence(self, event: Event, scope: Scope, may_exit: bool = False) -> Finding | None:
        if (key := (event, scope, may_exit)) not in self._found:
            converges = may_exit and self.divergence(event, scope) is None
            self._found[key] = None if converges else next(self._search(event, scope, may_exit), None)
        return self._found[key]

    def may_miss(self, event: Event, awaited: Callable[[Pairing], Term], then: Callable[[Event], Term]) -> bool:
        """Whether an `awaited` thread of the block may pass the event by, at a place of which `then` holds."""
        for relation in self.pairings.relations(across_blocks=False):
            for pairing, split, place, link in self._splits(event, relation):
                afterwards = () if link is None else (link, pairing.second(then(place)))
                formula = all_of((split, event.context, awaited(pairing), *afterwards))
                questions = (pairing.with_facts(formula, event, place, lean) for lean in (True, False))
                if formula is not FALSE and not any(self.solver.solve_quickly(each).impossible for each in questions):
                    return True
        return False

    def absence(self, event: Event, relation: Relation) -> Term:
        """That the first of two threads gets to the event, and the second is not there with it."""
        return any_of(
            pairing.with_facts(all_of((split, event.context)), event, place)
            for pairing, split, place, _ in self._splits(event, relation)
        )

    def _search(self, event: Event, scope: Scope, may_exit: bool) -> Iterator[Finding]:
        events = self._summary.events
        for relation in self.pairings.relations(across_blocks=scope is Scope.GRID):
            for pairing, split, place, link in self._splits(event, relation):
                formula = all_of((split, event.context, self.must_come(event, scope, pairing)))
                if isinstance(event, Exchange) and link is not None:
                    blocked = any_of(later_events(events, place, partial(_blocks_instead_of, event)))
                    formula = all_of((formula, link, pairing.second(blocked)))
                elif may_exit and link is not None:
                    formula = all_of((formula, link, pairing.second(any_of(later_events(events, place)))))
                if formula is not FALSE:
                    formula = all_of((formula, *self._membership(event, place, formula)))
                    if self.solver.solve_quickly(pairing.with_facts(formula, event, place, lean=True)).impossible:
                        continue
                    formula = pairing.with_facts(formula, event, place)
                    if not (answer := self.solver.solve(formula)).impossible:
                        parties = Party(event, "barrier", pairing.first), Party(event, "absent", pairing.second)
                        yield Finding("divergence", _MESSAGES[type(event)], formula, answer, parties)

    def _membership(self, event: Event, place: Event, formula: Term) -> Iterator[Term]:
        """A lane that is in the result of `__activemask`, a ballot or a match made that call, and got that result.

        The last two may have met it in another call. That lane then exits with no other wait, or is reported there,
        so it holds up no shuffle. But it would miss a `__syncwarp`, which must order its accesses as well.
        """
        ops = ("activemask", "ballot", "match.any") if isinstance(event, Exchange) else ("activemask",)
        wanted = set(formula.symbols)
        for maker in reversed(self._mask_makers):
            result, depth = maker.result, len(maker.loops)
            if result is None or result.value not in wanted or maker.statement.op not in ops:
                continue
            if maker.index < event.index and maker.loops == event.loops[:depth]:
                theirs = self.pairings.get(Relation.SAME_BLOCK, maker.loops, depth)
                lane = theirs.second(self._summary.inputs.lane)
                voted = maker.args[0] if maker.statement.op == "ballot" else TRUE
                named = TRUE if maker.mask is None else lane_in(maker.mask, lane)
                came = all_of((theirs.second(all_of((maker.context, voted))), named, eq(theirs.second(result), result)))
                member = all_of((maker.context, theirs.same_warp(), lane_in(result, lane)))
                wanted |= came.symbols
                yield implies(member, FALSE if place in maker.loops else came)

    def must_come(self, event: Event, scope: Scope, pairing: Pairing) -> Term:
        if scope is not Scope.WARP:
            return TRUE
        mask = event.mask if isinstance(event, Sync | Exchange) else None
        named = TRUE if mask is None else lane_in(mask, pairing.second(self._summary.inputs.lane))
        return all_of((pairing.same_warp(), named))

    def _splits(self, event: Event, relation: Relation) -> Iterator[_Split]:
        for level, step in enumerate((*event.loops, event)):
            pairing = self.pairings.get(relation, event.loops[:level], level)
            theirs = pairing.second
            there = theirs(all_of((step.loops[-1].context, step.loops[-1].reached))) if level else TRUE
            if theirs(step.guard) is not step.guard:
                yield _Split(pairing, all_of((there, negate(theirs(step.guard)))), step, TRUE)
            if isinstance(step, Repeat) and theirs(step.again) is not step.again:
                yield self._leaving(step, pairing)
        operands = (
            event.values
            if isinstance(event, Uniform)
            else (event.mask,)
            if isinstance(event, Sync | Exchange) and event.mask
            else ()
        )
        modulus = 1 << (64 if isinstance(event, Uniform) else self._summary.inputs.kernel.warp_size)
        if (differ := any_of(ne(mod(value - theirs(value), modulus), 0) for value in operands)) is not FALSE:
            yield _Split(pairing, all_of((theirs(event.context), differ)), event, None)

    def _leaving(self, loop: Repeat, pairing: Pairing) -> _Split:
        """The second thread leaves the loop in an earlier iteration, which the first goes on from."""
        last = variable(f"{loop.counter.value.name} left", 0, loop.counter.hi)
        then, theirs = Substitution({loop.counter: last}), pairing.second
        both = all_of((loop.reached, relevant_facts(loop.end or loop, loop.again.symbols | loop.reached.symbols)))
        goes_on, stops = then(all_of((both, loop.again))), theirs(then(all_of((both, negate(loop.again)))))
        formula = all_of((theirs(loop.context), lt(last, loop.counter), goes_on, stops))
        return _Split(pairing, formula, loop, eq(theirs(loop.final), last))


def _blocks_instead_of(call: Exchange, other: Event) -> bool:
    """Whether a lane may wait at the other event, which does not meet the call."""
    if isinstance(other, Repeat):
        return any(_blocks_instead_of(call, inner) for inner in walk(other.body))
    if isinstance(other, Exchange):
        same_mask = other.mask is call.mask and (call.mask is None or call.mask.is_const)
        return other.waits and not (other.statement.op == call.statement.op and same_mask)
    return isinstance(other, Sync) and isinstance(other.statement, Barrier)
