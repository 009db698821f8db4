"""Whether two threads can touch the same bytes, one of them writing, with nothing to order them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpurepair.engine.events import Access, Repeat
from gpurepair.ir.nodes import Array, Fill, Position, Scope, Space
from gpurepair.options import CheckOptions
from gpurepair.solvers.smt import IMPOSSIBLE, Answer, Solver
from gpurepair.symbolic.division import mod
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, conjuncts, eq, lt, negate
from gpurepair.symbolic.terms import Op, Term, content, subterms
from gpurepair.verifier import tickets
from gpurepair.verifier.families import Family, group, neighbours
from gpurepair.verifier.findings import Finding, Party
from gpurepair.verifier.models import ExecutionModel
from gpurepair.verifier.ordering import Order, Orders
from gpurepair.verifier.pairing import Case, Pairing, Pairings, Relation, Timing, cases_of
from gpurepair.verifier.strides import can_collide


class Race(NamedTuple):
    finding: Finding
    case: Case
    pairing: Pairing
    space: Space


class Strictness(NamedTuple):
    tolerates: Callable[[Access], bool]
    """Whether a write may race with others of the same value."""
    atomics_conflict: bool = False


class Setting(NamedTuple):
    space: Space
    relation: Relation
    order: Order
    matters: Callable[[Repeat], bool]


class Races:
    def __init__(self, pairings: Pairings, solver: Solver, options: CheckOptions, strictness: Strictness) -> None:
        self._pairings, self._summary, self._solver, self._strictness = pairings, pairings.summary, solver, strictness
        self._options, self._model = options, ExecutionModel.of(options)
        self._tickets = tickets.Tickets(self._summary)
        self._data = frozenset((*self._summary.cells, *self._summary.unknowns.origins))
        self._copies = any(access.mode != "now" for access in self._summary.accesses)
        self.settled: set[frozenset[Position]] = set()
        """Pairs of positions that the caller has heard enough about."""
        self.tolerated: dict[str, Position] = {}
        self.assumptions: dict[str, None] = {}
        self.obstacle: str | None = None
        """What the searches so far have found to be outside the model. There is then no proof."""

    def hangs(self) -> Iterator[Finding]:
        """The waits that may not end, of those that order accesses here and are no aligned barrier."""
        return iter(())

    def strays(self) -> Iterator[Finding]:
        """The accesses to shared memory that may race with the start or the exit of its block."""
        return iter(())

    def ending_loops(self) -> set[Repeat]:
        """The loops that wait for another thread's write, and are shown to get it."""
        return set()

    @property
    def sees_patterns(self) -> bool:
        """Whether a flag, a counter or a lock is recognised."""
        return False

    def search_singly(self) -> bool:
        return self._copies or not self._model.orders_by_barrier_alone

    def search(self, orders: Orders, finest: Orders | None = None) -> Iterator[Race]:
        """`finest` has every barrier that a caller may ask about, so that cases are told apart for those too."""
        for space, accesses in self._by_array():
            across = space is Space.GLOBAL and not self._options.only_intra_group
            relations = list(self._pairings.relations(across))
            if self._copies:
                relations += [Relation.SAME_THREAD, Relation.ANY_IN_BLOCK]
            for relation in relations:
                order = orders(space, relation)
                detailed = (finest or orders)(space, relation)
                setting = Setting(
                    space, relation, order, (lambda loop: True) if self._copies else detailed.timeline.has_marks
                )
                for one, other in neighbours(group(accesses, order, self.search_singly()), order):
                    yield from self._between(one, other, setting)

    def collides_with_itself(self, write: Access) -> bool:
        """Whether two threads are found to write one cell in one execution of the statement."""
        across = write.array is None or write.array.space is Space.GLOBAL
        case = Case(write, write, len(write.loops), Timing.TOGETHER)
        for relation in self._pairings.relations(across and not self._options.only_intra_group):
            pairing = self._pairings.of(relation, case)
            if self._solver.solve_modestly(self._complete(self._collision(write, write, pairing), case, pairing)).found:
                return True
        return False

    def _by_array(self) -> Iterator[tuple[Space, list[Access]]]:
        by_array: dict[Array | None, list[Access]] = defaultdict(list)
        only = self._options.only_arrays
        for access in self._summary.accesses:
            if only is None or access.array is None or access.array.label in only:
                by_array[access.array].append(access)
        anywhere = by_array.pop(None, [])
        for array, accesses in by_array.items():
            if array is not None:
                yield array.space, sorted(accesses + anywhere, key=lambda access: access.index)
        if anywhere:
            yield from ((space, anywhere) for space in (Space.GLOBAL, Space.SHARED))

    def _between(self, one: Family, other: Family, setting: Setting) -> Iterator[Race]:
        self._solver.deadline.check()
        if not self._can_conflict(one.proxy, other.proxy, setting.relation):
            return
        if len(one.members) == len(other.members) == 1:
            for case in cases_of(one.proxy, other.proxy, setting.matters):
                if frozenset((one.proxy.position, other.proxy.position)) not in self.settled:
                    yield from self._decide(case, setting)
        elif not all(
            self._is_clear(case, setting, one, other)
            for case in cases_of(one.proxy, other.proxy, setting.order.timeline.has_marks)
        ):
            if one is other:
                low, high = one.halves
                pairs = [(low, low), (low, high), (high, high)]
            elif len(one.members) > len(other.members):
                pairs = [(half, other) for half in one.halves]
            else:
                pairs = [(one, half) for half in other.halves]
            for pair in pairs:
                yield from self._between(*pair, setting)

    def _can_conflict(self, one: Access, other: Access, relation: Relation) -> bool:
        if relation is not Relation.OTHER_BLOCK and (relation is Relation.ANY_IN_BLOCK) != (
            "group" in (one.mode, other.mode)
        ):
            return False
        if one.kind == other.kind == "atomic" and not self._strictness.atomics_conflict:
            too_narrow = (Scope.WARP, Scope.BLOCK, Scope.CLUSTER) if relation is Relation.OTHER_BLOCK else (Scope.WARP,)
            return one.scope in too_narrow or other.scope in too_narrow
        return True

    def _is_clear(self, case: Case, setting: Setting, one: Family, other: Family) -> bool:
        pairing = self._pairings.of(setting.relation, case, (other if case.second is other.proxy else one).own)
        collision, unordered = self._question(case, pairing, setting)
        if collision is FALSE:
            return True
        question = all_of((self._without_data(collision, case), unordered))
        return (
            self._is_plainly_clear(question, case, pairing)
            or self._solver.solve_quickly(self._complete(question, case, pairing, lean=True)).impossible
        )

    def _is_plainly_clear(self, question: Term, case: Case, pairing: Pairing) -> bool:
        is_strided = any(term.op is Op.PRODUCT for term in subterms(_accesses(case)[0].offset))
        return is_strided and self._solver.is_plainly_impossible(self._complete(question, case, pairing))

    def _question(self, case: Case, pairing: Pairing, setting: Setting) -> tuple[Term, Term]:
        """That both accesses happen and overlap, and that nothing orders them. The first is false if either is."""
        first, second = _accesses(case)
        if setting.relation is Relation.SAME_THREAD and first.mode == "now":
            return FALSE, FALSE
        if (
            setting.relation in (Relation.SAME_THREAD, Relation.ANY_IN_BLOCK)
            and case.timing is Timing.TOGETHER
            and first.coincides_with(second)
        ):
            return FALSE, FALSE  # one execution of one copy
        if first.mode != "now" and self._collision(first, second, pairing) is FALSE:
            return FALSE, FALSE  # following a copy to its end takes longer than this test
        if (unordered := negate(self._ordered(case, pairing, setting))) is FALSE:
            return FALSE, FALSE
        return self._collision(first, second, pairing), unordered

    def _collision(self, first: Access, second: Access, pairing: Pairing) -> Term:
        gap, size, their_size = self._gap(first, second, pairing), first.size, pairing.second(second.size)
        if size is their_size and size.is_const and content(gap) % size.value == 0:
            overlap = eq(gap, 0)
        else:
            overlap = all_of((lt(gap, their_size), lt(-gap, size)))
        if overlap is FALSE:
            return FALSE
        both = all_of((first.context, pairing.second(second.context)))
        if not can_collide(gap, 1 - size.hi, their_size.hi - 1, conjuncts(both), pairing.second, pairing.differing):
            return FALSE
        return all_of((both, overlap))

    def _gap(self, first: Access, second: Access, pairing: Pairing) -> Term:
        gap = first.offset - pairing.second(second.offset)
        for access, sign in ((first, 1), (second, -1)):
            if access.array is not None and first.array is not second.array:
                gap += self._summary.inputs.addresses[access.array.name] * sign
        return gap

    def _ordered(self, case: Case, pairing: Pairing, setting: Setting) -> Term:
        first, second = _accesses(case)
        separated = setting.order.separated(case, pairing)
        if first.kind == second.kind == "atomic" and not self._strictness.atomics_conflict:
            separated = any_of((separated, pairing.same_warp()))  # within a warp, every scope is wide enough
        return any_of((separated, self._model.warps.ordered(first, second, pairing)))

    def _complete(self, formula: Term, case: Case, pairing: Pairing, lean: bool = False) -> Term:
        formula = pairing.with_facts(formula, case.first, case.second, lean)
        if (unique := self._tickets.facts(formula)) is not TRUE:
            self.assumptions[tickets.ASSUMPTION] = None
        return all_of((formula, unique))

    def _decide(self, case: Case, setting: Setting) -> Iterator[Race]:
        pairing = self._pairings.of(setting.relation, case)
        collision, unordered = self._question(case, pairing, setting)
        if collision is FALSE or self._is_plainly_clear(self._without_data(collision, case), case, pairing):
            return
        first, second = _accesses(case)
        array = first.array or second.array
        label = array.label if array else "memory reached through an unknown pointer"
        concurrent = all_of((collision, unordered))
        formula, answer = FALSE, IMPOSSIBLE
        # Each step only narrows the question, and the earlier ones recur from pair to pair and from round to round.
        for step, lean in ((self._without_data(collision, case), True), (concurrent, True), (concurrent, False)):
            formula = self._complete(step, case, pairing, lean)
            if (answer := self._answer(formula, answer, self._solver.solve_quickly)).impossible:
                return
        if not answer.found and (answer := self._solver.solve(formula)).impossible:
            return
        collides = answer.found
        solve = self._solver.solve if collides else self._solver.solve_quickly
        harmless = self._harmless(first, second, pairing)
        formula = self._complete(all_of((concurrent, negate(harmless))), case, pairing)
        if (answer := self._answer(formula, answer, solve)).impossible:
            if collides or harmless is not FALSE:
                self.tolerated.setdefault(label, first.position)
            return
        parties = Party(first, first.kind, pairing.first), Party(second, second.kind, pairing.second)
        offset = first.offset if first.array else pairing.second(second.offset)
        finding = Finding(
            "race", f"{first.kind}-{second.kind} race on '{label}'", formula, answer, parties, array, offset
        )
        yield Race(finding, case, pairing, setting.space)

    def _without_data(self, collision: Term, case: Case) -> Term:
        """With no guard that tests data which the addresses do not depend on."""
        first, second = _accesses(case)
        data = (collision.symbols - first.offset.symbols - second.offset.symbols) & self._data
        return all_of(term for term in conjuncts(collision) if data.isdisjoint(term.symbols))

    def _answer(self, formula: Term, earlier: Answer, solve: Callable[[Term], Answer]) -> Answer:
        """The threads that met in a wider question often meet in this one too, and then only data is left to find."""
        if earlier.found and (model := earlier.model) is not None:
            if model(formula):
                return earlier
            if not self._data.isdisjoint(formula.symbols):
                pinned = (eq(term, model(term)) for term in subterms(formula) if term.op is Op.VAR)
                if (answer := self._solver.solve_quickly(all_of((formula, *pinned)))).found:
                    return answer
        return solve(formula)

    def _harmless(self, first: Access, second: Access, pairing: Pairing) -> Term:
        """That the order of the two makes no difference: both write one value, or the write changes nothing."""
        if first.values is None or second.values is None or first.array is not second.array:
            return FALSE
        if not all(self._strictness.tolerates(access) for access in (first, second) if access.kind == "write"):
            return FALSE
        if [bits for _, bits in first.values] != [bits for _, bits in second.values]:
            return FALSE
        theirs = pairing.second
        same = [
            eq(mod(a - theirs(b), 1 << bits), 0) for (a, bits), (b, _) in zip(first.values, second.values, strict=True)
        ]
        if not (isinstance(first.statement, Fill) and isinstance(second.statement, Fill)):
            same += [eq(first.offset, theirs(second.offset)), eq(first.size, theirs(second.size))]
        if "read" in (first.kind, second.kind):
            same.append(any_of((first.unchanged, theirs(second.unchanged))))
        return all_of(same)


def _accesses(case: Case) -> tuple[Access, Access]:
    assert isinstance(case.first, Access) and isinstance(case.second, Access)
    return case.first, case.second
