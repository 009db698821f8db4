"""Whether assertions, contracts, written invariants and bounds hold."""

from __future__ import annotations

from collections.abc import Iterator

from gpurepair.engine.events import Check, Event, relevant_facts
from gpurepair.engine.specification import twin
from gpurepair.ir.nodes import Address
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, eq, ge, ne, negate
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Term
from gpurepair.verifier import tickets
from gpurepair.verifier.findings import Finding, Party
from gpurepair.verifier.ordering import Orders
from gpurepair.verifier.pairing import Pairings, Relation, Timing, cases_of

NOT_NULL = "pointer arguments that are asserted on are not null"
_AS_IS = Substitution({})


class Claims:
    def __init__(self, pairings: Pairings, solver: Solver, orders: Orders, only_arrays: tuple[str, ...] | None) -> None:
        self._pairings, self._summary, self._solver, self._orders = pairings, pairings.summary, solver, orders
        self._tickets, self._only_arrays = tickets.Tickets(self._summary), only_arrays
        self.assumptions: dict[str, None] = {}

    def findings(self) -> Iterator[Finding]:
        for check in self._summary.timeline:
            if isinstance(check, Check) and check.kind != "overflow" and (finding := self.failure(check)):
                yield finding

    def failure(self, check: Check, premise: Term = TRUE) -> Finding | None:
        claim = check.claim
        everywhere = claim is not None and claim.everywhere and not check.loops
        broken = all_of((negate(check.condition), TRUE if everywhere else check.context, premise))
        for state, view in self._logged_states(check, broken):
            formula = self.in_setting(state, check, view)
            if formula is not FALSE and not (answer := self._solver.solve(formula)).impossible:
                message = check.message
                if claim and claim.kind == "invariant" and not claim.message and check.loops:
                    on_entry = not self._solver.solve(
                        all_of((formula, eq(view(check.loops[-1].counter), 0)))
                    ).impossible
                    message = "loop invariant might not " + (
                        "hold on entry" if on_entry else "be maintained by the loop"
                    )
                written = claim is not None and claim.kind != "assert"
                return Finding(
                    check.kind,
                    message,
                    formula,
                    answer,
                    (Party(check, "check", view),),
                    check.array,
                    specification=written,
                )
        return None

    def _logged_states(self, check: Check, broken: Term) -> Iterator[tuple[Term, Substitution]]:
        """A claim about logged accesses must hold with none logged, and with each one that no barrier has ended."""
        logs = self._summary.specification.logs_in(broken)
        yield all_of((broken, *(eq(log.happened, 0) for log in logs))), _AS_IS
        checked = self._only_arrays
        for log in (log for log in logs if checked is None or log.array.label in checked):
            order = self._orders(log.array.space, Relation.SAME_BLOCK)
            for access in self._summary.accesses:
                if access.array is not log.array or (access.kind == "read") != (log.kind == "read"):
                    continue
                for case in cases_of(access, check, lambda loop: True):
                    if case.first is access and (case.timing is Timing.LATER or access.index < check.index):
                        pairing = self._pairings.of(Relation.SAME_THREAD, case)
                        logged = (eq(log.happened, 1), eq(log.offset, access.offset), access.context)
                        state = all_of((pairing.second(broken), *logged, negate(order.separated(case, pairing))))
                        yield pairing.with_facts(state, access, check), pairing.second

    def in_setting(self, formula: Term, check: Event, view: Substitution = _AS_IS) -> Term:
        inputs, specification = self._summary.inputs, self._summary.specification
        formula = all_of((formula, inputs.conditions, inputs.in_range, view(relevant_facts(check, formula.symbols))))
        if not specification.second.isdisjoint(formula.symbols):
            theirs = relevant_facts(check.loops[0] if check.loops else check, formula.symbols)
            distinct = any_of(ne(index, twin(index)) for index in inputs.identity)
            formula = all_of((formula, distinct, specification.swap(all_of((inputs.in_range, theirs)))))
        passed = [inputs.addresses[p.value.array] for p in inputs.kernel.parameters if isinstance(p.value, Address)]
        tested = [address for address in passed if address.lo == 0 and not address.symbols.isdisjoint(formula.symbols)]
        if tested and isinstance(check, Check) and check.claim is not None:
            self.assumptions[NOT_NULL] = None
            formula = all_of((formula, *(ge(address, 1 << 40) for address in tested)))
        if (drawn := self._tickets.facts(formula, check)) is not TRUE:
            self.assumptions[tickets.ASSUMPTION] = None
        return all_of((formula := all_of((formula, drawn)), self._summary.contents.facts(formula)))
