"""Races, deadlocks and early exits in a kernel that orders its accesses by channels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import product

from gpurepair.engine.events import Access, Event, shared_loops
from gpurepair.ir import nodes as il
from gpurepair.options import CheckOptions
from gpurepair.solvers.smt import Answer, Solver
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, eq, lt, negate, truth
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Term
from gpurepair.verifier.families import group, neighbours
from gpurepair.verifier.findings import Finding, Party
from gpurepair.verifier.ordering import Orders
from gpurepair.verifier.pairing import Case, Pairing, Pairings, Relation
from gpurepair.verifier.pipelines.actors import Actor
from gpurepair.verifier.pipelines.goals import Goals, in_async_proxy, is_asynchronous, is_signal
from gpurepair.verifier.pipelines.knowledge import hardest, seen_at
from gpurepair.verifier.pipelines.lodgers import stray_accesses
from gpurepair.verifier.pipelines.protocol import Protocol, protocols
from gpurepair.verifier.pipelines.rings import Clock
from gpurepair.verifier.pipelines.roles import Level
from gpurepair.verifier.pipelines.standstill import Standstill
from gpurepair.verifier.pipelines.steps import OutsideModelError, Point, Steps
from gpurepair.verifier.races import Race, Races, Setting, Strictness
from gpurepair.verifier.timeline import Timeline

_UNFENCED_READS = "an ordinary read needs no proxy fence before a later bulk copy overwrites it"
_SAME = Substitution({})


class _Marks:
    """It only tells which accesses have no step between them, so that they can be asked about together."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline

    def stops(self, mark: Event) -> bool:
        return False

    def separated(self, case: Case, pairing: Pairing) -> Term:
        return FALSE


class PipelineRaces(Races):
    def __init__(
        self,
        clocks: Mapping[il.Var, Clock],
        pairings: Pairings,
        solver: Solver,
        options: CheckOptions,
        strictness: Strictness,
    ) -> None:
        super().__init__(pairings, solver, options, strictness)
        self._clocks = clocks

    @cached_property
    def _steps(self) -> Steps:
        return Steps(self._summary, self._clocks)

    @cached_property
    def _protocols(self) -> list[Protocol]:
        try:
            return list(protocols(self._summary, self._steps, self._solver))
        except OutsideModelError as error:
            self.obstacle = str(error)
            return []

    def hangs(self) -> Iterator[Finding]:
        for protocol in self._protocols:
            if finding := Standstill(protocol).finding(self._solver):
                yield finding
                continue
            try:
                protocol.check_phases()
            except OutsideModelError as error:
                self.obstacle = str(error)

    def search(self, orders: Orders, finest: Orders | None = None) -> Iterator[Race]:
        if not self._protocols:
            return
        marked = {*(step.event for step in self._steps.all), *self._steps.fences}
        marks = _Marks(Timeline(self._summary.events, marked.__contains__))
        tensors: dict[object, list[Access]] = defaultdict(list)
        for box in self._steps.boxes:
            tensors[box.array].append(box)
        for space, accesses in (*self._by_array(), *((il.Space.GLOBAL, boxes) for boxes in tensors.values())):
            kinds: dict[object, list[Access]] = defaultdict(list)
            for each in accesses:
                is_alone = (is_asynchronous(each) and each.kind != "read") or is_signal(each)
                kinds[
                    each if is_alone else (type(each.statement), each.mode, self._steps.peers.get(each.index))
                ].append(each)
            families = sorted(
                (f for kind in kinds.values() for f in group(kind, marks, False)), key=lambda f: f.proxy.index
            )
            is_shared_out = space is il.Space.GLOBAL or any(each.index in self._steps.peers for each in accesses)
            relations = self._pairings.relations(is_shared_out and not self._options.only_intra_group)
            for relation in (*relations, Relation.SAME_THREAD):
                for one, other in neighbours(families, marks):
                    yield from self._between(one, other, Setting(space, relation, marks, lambda loop: False))

    def strays(self) -> Iterator[Finding]:
        for protocol in self._protocols:
            for access, formula, answer, message in stray_accesses(protocol):
                yield Finding(
                    "race", message, formula, answer, (Party(access, access.kind, _SAME),), access.array, access.offset
                )

    def _can_conflict(self, one: Access, other: Access, relation: Relation) -> bool:
        if relation is Relation.SAME_THREAD and not any(is_asynchronous(x) or is_signal(x) for x in (one, other)):
            return False
        if all(getattr(each.statement, "reduces", False) and each.kind == "write" for each in (one, other)):
            return False
        return is_signal(one) != is_signal(other) or super()._can_conflict(one, other, relation)

    def _question(self, case: Case, pairing: Pairing, setting: Setting) -> tuple[Term, Term]:
        first, second = case.first, case.second
        assert isinstance(first, Access) and isinstance(second, Access)
        collision = self._collision(first, second, pairing)
        if collision is not FALSE:
            collision = all_of((collision, self._coincide(first, second, pairing, setting.space)))

        def solve(unordered: Term) -> Answer:
            return self._solver.solve_quickly(self._complete(all_of((collision, unordered)), case, pairing))

        if collision is FALSE or solve(TRUE).impossible:
            return FALSE, FALSE
        ask = partial(self._unordered, first, second, pairing)
        harmful = negate(self._harmless(first, second, pairing))
        if (unordered := hardest(partial(ask, strictly=False), solve, self._summary.inputs, harmful)) is not FALSE:
            return collision, unordered
        may_need_leniency = _UNFENCED_READS not in self.assumptions and _overwrites_a_read(first, second)
        if may_need_leniency and hardest(partial(ask, strictly=True), solve, self._summary.inputs) is not FALSE:
            self.assumptions[_UNFENCED_READS] = None
        return FALSE, FALSE

    def _coincide(self, first: Access, second: Access, pairing: Pairing, space: il.Space) -> Term:
        """That they are two accesses, and to one copy of the array."""
        geometry, theirs = self._protocols[0].geometry, pairing.second
        terms = []
        if pairing.relation is Relation.SAME_THREAD and first.coincides_with(second):
            terms.append(negate(all_of(eq(loop.counter, theirs(loop.counter)) for loop in first.loops)))
        if space is il.Space.SHARED:
            mine, other = (self._steps.peers.get(each.index, geometry.rank) for each in (first, second))
            terms += (eq(mine, theirs(other)), self._in_one_cluster(pairing))
        return all_of(terms)

    def _in_one_cluster(self, pairing: Pairing) -> Term:
        geometry = self._protocols[0].geometry
        if pairing.relation is Relation.OTHER_BLOCK and geometry.ranks == 1:
            return FALSE
        return all_of(eq(index, pairing.second(index)) for index in geometry.cluster)

    def _unordered(self, first: Access, second: Access, pairing: Pairing, length: int, strictly: bool) -> Term:
        if (near := self._in_one_cluster(pairing)) is FALSE:
            return TRUE
        theirs, is_one = pairing.second, pairing.relation is Relation.SAME_THREAD
        together = {
            Level.THREAD: truth(is_one),
            Level.WARP: pairing.same_warp(),
            Level.WARPGROUP: pairing.same_warp(il.WARPGROUP),
            Level.CLUSTER: TRUE,
        }
        options = [negate(near)]
        for protocol in self._protocols:
            goals = Goals(protocol, together, strictly)
            places = ([(a, p) for a in protocol.actors if (p := a.anchor(each))] for each in (first, second))
            for (one, here), (other, there) in product(*places):
                are_apart = one.role.rank != other.role.rank
                if (is_one and one is not other) or are_apart != (pairing.relation is Relation.OTHER_BLOCK):
                    continue
                mine, yours = (first, one, here, _SAME), (second, other, there, theirs)
                unseen = FALSE
                if (forwards := _unseen(goals, mine, yours, length, "link")) is not FALSE:
                    unseen = all_of((forwards, _unseen(goals, yours, mine, length, "back")))
                if unseen is not FALSE:
                    formula = all_of((unseen, _stands(first, one, here), theirs(_stands(second, other, there))))
                    options.append(all_of((formula, protocol.facts(formula))))
        return any_of(options)


_Side = tuple[Access, Actor, Point, Substitution]


def _stands(access: Access, actor: Actor, point: Point) -> Term:
    return all_of((actor.role.member, actor.context(point), actor.ties(access.offset, access.context)))


def _unseen(goals: Goals, earlier: _Side, later: _Side, length: int, name: str) -> Term:
    """That the one is not known to be over before the other begins."""
    (access, actor, point, view), (following, other, there, theirs) = earlier, later
    terms = []
    for number, goal in enumerate(goals.before(access, actor, point, following)):
        if goal.fence is None and not is_asynchronous(access) and goal.together[Level.THREAD] is TRUE:
            terms.append(negate(_precedes(access, view, following, theirs)))
        goal = goal._replace(ends=[end._replace(item=view(end.item)) for end in goal.ends])
        seen = seen_at(other, there, theirs)
        terms.append(goals.protocol.knowledge.unseen(goal, other, seen, Level.THREAD, length, f"{name} {number} "))
    return all_of(terms)


def _precedes(one: Access, view: Substitution, other: Access, theirs: Substitution) -> Term:
    """In one thread's run."""
    before = truth(one.index < other.index)
    for loop in reversed(shared_loops(one, other)):
        mine, yours = view(loop.counter), theirs(loop.counter)
        before = any_of((lt(mine, yours), all_of((eq(mine, yours), before))))
    return before


def _overwrites_a_read(one: Access, other: Access) -> bool:
    reads, writes = ([each for each in (one, other) if each.kind == kind] for kind in ("read", "write"))
    return bool(reads and writes) and in_async_proxy(writes[0]) and not in_async_proxy(reads[0])
