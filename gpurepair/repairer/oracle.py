"""The verifier's answers to a repair: which barriers may stand at which sites, and which would cure a race."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from gpurepair.deadline import Deadline
from gpurepair.diagnose.defects import possible_defect
from gpurepair.engine.events import Access, Sync
from gpurepair.engine.policy import MODEST, THOROUGH
from gpurepair.engine.specification import twin
from gpurepair.engine.summary import Summary, read_inputs
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.flow import Loop
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Kernel, Load, Scope, Site, Space, Store
from gpurepair.ir.operands import targets_of
from gpurepair.ir.tables import with_tables
from gpurepair.options import CheckOptions
from gpurepair.repairer.strictness import Rigour, with_rigour
from gpurepair.results import Defect
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import all_of, any_of
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Op, subterms, variable
from gpurepair.verifier.models import ExecutionModel
from gpurepair.verifier.ordering import barrier_orders, own_scope
from gpurepair.verifier.pairing import Pairings, Relation
from gpurepair.verifier.premises import summarise
from gpurepair.verifier.prover import options_for
from gpurepair.verifier.races import Race, Races, Strictness

_MOST_CONFLICTS = 24


class Placement(NamedTuple):
    """A barrier at a site, for one memory space. `__syncthreads()` is two of these, one for each space."""

    site: int
    scope: Scope
    space: Space


@dataclass(frozen=True)
class Conflict:
    """A race that the barriers tried leave."""

    defect: Defect
    """Its occurrences are in lock-step order."""
    cures: frozenset[Placement]
    """Any proof needs one of these. Each wider scope of a cure is listed too. Some may diverge."""
    scope: Scope
    """The narrowest group that holds both threads."""
    decided: bool
    """False where the solver gave no answer, so that `cures` is only a guess."""
    loses_update: bool
    """Whether threads write one cell with a value computed from that cell, which no barrier cures."""
    approximate: bool = False
    """Whether it depends on a value that is not modelled exactly, so that it may be a false alarm."""


class PlacementOracle:
    """Checks one kernel, whose IL has `Site`s, for one launch, under any choice of barriers.

    Any `rigour` but the plain one gives a proof that taking a barrier away needs.
    """

    def __init__(
        self, kernel: Kernel, launch: Launch, options: CheckOptions, deadline: Deadline, rigour: Rigour = Rigour.PLAIN
    ) -> None:
        options = replace(options_for(launch, options), memory_checks=False)
        self._kernel, self._launch, self._options = with_rigour(rigour, with_tables(kernel), launch, options)
        self._strict = rigour is not Rigour.PLAIN
        self._solver = Solver(deadline)
        self._unrolling = MODEST

    @cached_property
    def _view(self) -> _View:
        flow = Dataflow(self._kernel)
        inputs, _ = read_inputs(flow, self._launch, self._solver.deadline)
        return _View(
            summarise(flow, inputs, self._options, self._unrolling, self._solver),
            self._options,
            self._solver,
            self._strict,
        )

    def refine(self) -> bool:
        """Look more closely at loops from now on, if that can help. Earlier cures may then no longer be needed."""
        if self._unrolling is THOROUGH or not self._view.summary.could_unroll:
            return False
        self._unrolling = THOROUGH
        del self._view
        return True

    def converges(self, site: int, scope: Scope) -> bool:
        """Whether all threads of the scope are proved to reach the site together."""
        view = self._view
        return not any(
            view.convergence.divergence(event, scope, view.convergence.excuses_exit) for event in view.sites[site]
        )

    def may_meet_crosswise(self, sites: Collection[int], scope: Scope) -> bool:
        """Whether, of two threads, each may pass one of the sites without the other.

        Only then can they pass equally many barriers there, and so meet at different ones.
        """
        view, inputs = self._view, self._view.summary.inputs
        events = [event for site in sites for event in view.sites[site]]
        for relation in view.convergence.pairings.relations(across_blocks=scope is Scope.GRID):
            alone = any_of(view.convergence.absence(event, relation) for event in events)
            indices = inputs.thread + (inputs.block if relation is Relation.OTHER_BLOCK else ())
            swap = {one: other for index in indices for one, other in ((index, twin(index)), (twin(index), index))}
            common = {*inputs.unknowns, *inputs.block, *subterms(*inputs.addresses.values()), *swap}
            counters = (term for term in subterms(alone) if term.op is Op.VAR and term not in common)
            renamed = {term: variable(f"{term.value.name} again", term.lo, term.hi) for term in counters}
            swap = {one: other for one, other in swap.items() if not one.is_const}
            if not self._solver.solve(all_of((alone, Substitution(swap | renamed)(alone)))).impossible:
                return True
        return False

    def loop_depth(self, site: int) -> int | None:
        """The most loops around the site, those of its callers included; None if it is never reached."""
        return self._depths.get(site) if self._view.sites[site] else None

    @cached_property
    def _depths(self) -> dict[int, int]:
        depths: dict[int, int] = {}
        pending = [(item, 0) for item in self._view.summary.flow.region]
        while pending:
            item, depth = pending.pop()
            if isinstance(item, Loop):
                pending += [(inner, depth + 1) for inner in item.body]
            else:
                depths.update(
                    {s.number: max(depth, depths.get(s.number, 0)) for s in item.statements if isinstance(s, Site)}
                )
        return depths

    def has_conflict(self, placed: Collection[Placement]) -> bool:
        """Stops at the first, whatever the rigour."""
        return next(self._view.conflicts(set(placed), False, False), None) is not None

    def conflicts(
        self, placed: Collection[Placement], most: int = _MOST_CONFLICTS, quick: bool = False
    ) -> list[Conflict]:
        """The races left with these barriers and the kernel's own; none is a proof. All must converge.

        In a plain proof, the list is cut short: it has the `most` pairs of places that lie nearest each
        other, each once, and ends at the first that the solver cannot decide. With `quick`, it soon stops trying.
        """
        if self._strict:
            return list(self._view.conflicts(set(placed), False, quick))
        found = []
        for conflict in islice(self._view.conflicts(set(placed), True, quick), most):
            found.append(conflict)
            if not conflict.decided:
                break
        return found


class _View:
    """The oracle's questions, asked of one summary."""

    def __init__(self, summary: Summary, options: CheckOptions, solver: Solver, strict: bool) -> None:
        self.summary, self._options, self._solver = summary, options, solver
        self._pairings = Pairings(summary)
        self.convergence = ExecutionModel.of(options).barriers.convergence(self._pairings, solver)
        self.sites: dict[int, list[Sync]] = defaultdict(list)
        for event in summary.timeline:
            if isinstance(event, Sync) and isinstance(event.statement, Site):
                self.sites[event.statement.number].append(event)
        self._updates: dict[Access, bool] = {}
        self._strictness = Strictness(self._tolerates, atomics_conflict=strict)
        self._everywhere = barrier_orders(summary, self.convergence, lambda event, space: Scope.GRID)

    def conflicts(self, placed: set[Placement], each_once: bool, quick: bool) -> Iterator[Conflict]:
        def scope_of(event: Sync, space: Space) -> Scope | None:
            if isinstance(site := event.statement, Site):
                return next(
                    (scope for scope in reversed(Scope) if Placement(site.number, scope, space) in placed), None
                )
            return own_scope(event, space)

        races = Races(
            self._pairings, self._solver.thrifty() if quick else self._solver, self._options, self._strictness
        )
        if self._options.races:
            for race in races.search(barrier_orders(self.summary, self.convergence, scope_of), self._everywhere):
                conflict = self._conflict(race, races)
                if each_once:
                    races.settled.add(race.finding.positions)
                yield replace(conflict, cures=conflict.cures - placed)

    def _conflict(self, race: Race, races: Races) -> Conflict:
        finding, case, pairing, space = race
        model = finding.answer.model
        scope = Scope.GRID if pairing.relation is Relation.OTHER_BLOCK else Scope.BLOCK
        if model is not None and scope is Scope.BLOCK and model(pairing.same_warp()):
            scope = Scope.WARP
        order = self._everywhere(space, pairing.relation)
        sites = {
            passage.event.statement.number
            for passage in order.timeline.between(case)
            if isinstance(passage.event, Sync) and isinstance(passage.event.statement, Site)
            if model is None or model(order.orders(passage, case, pairing))
        }
        scopes = [each for each in list(Scope)[list(Scope).index(scope) :] if each is not Scope.CLUSTER]
        cures = frozenset(Placement(site, wide, space) for site in sites for wide in scopes)
        writes = [event for event in (case.first, case.second) if isinstance(event, Access) and event.kind == "write"]
        lost = any(self._is_update(write) and races.collides_with_itself(write) for write in writes)
        approximate = bool(self.summary.unknowns.approximation_in(finding.formula))
        return Conflict(possible_defect(finding, self.summary), cures, scope, finding.answer.found, lost, approximate)

    def _tolerates(self, write: Access) -> bool:
        return self._options.tolerate_same_value and not self._is_update(write)

    def _is_update(self, write: Access) -> bool:
        """Whether it may store a value that was computed from the cell it stores to."""
        if write not in self._updates:
            flow, store = self.summary.flow, write.statement
            sources = flow.sources(store.values, through_addresses=False) if isinstance(store, Store) else set()
            reads = (r for r in self.summary.accesses if isinstance(r.statement, Load) and r.array is write.array)
            gaps = ((r.offset - write.offset, r) for r in reads if not sources.isdisjoint(targets_of(r.statement)))
            self._updates[write] = any(gap.lo < write.size.hi and -gap.hi < read.size.hi for gap, read in gaps)
        return self._updates[write]
