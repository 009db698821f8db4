"""Atomic additions that hand out each number once."""

from __future__ import annotations

from collections import defaultdict
from itertools import combinations
from math import prod

from gpurepair.engine.events import Access, Event, relevant_facts
from gpurepair.engine.policy import Tracked
from gpurepair.engine.statements import Ticket
from gpurepair.engine.summary import Summary
from gpurepair.ir.nodes import Atomic, Space
from gpurepair.symbolic.division import mod, wrap
from gpurepair.symbolic.logic import TRUE, all_of, any_of, conjuncts, eq, ge, implies, le, maximum, ne
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ONE, ZERO, Op, Symbol, Term, subterms

ASSUMPTION = "no atomic counter wraps around"
_LARGEST_STEP = 1 << 16


class Tickets:
    """A counter qualifies if every atomic that changes its array adds to it in one direction, at one width."""

    def __init__(self, summary: Summary) -> None:
        self._inputs, self._contents = summary.inputs, summary.contents
        self._by_symbol: dict[Symbol, Ticket] = {}
        changes = [a for a in summary.accesses if isinstance(a.statement, Atomic) and a.statement.op != "load"]
        memory = summary.policy.memory
        if memory.tracked is not Tracked.ALL or memory.untracked:  # a reset may then fall between any two tickets
            changes += [access for access in summary.accesses if access.kind == "write"]
        by_array = defaultdict(list)
        for ticket in summary.tickets:
            by_array[ticket.access.array].append(ticket)
        for array, tickets in by_array.items():
            counted = {ticket.access for ticket in tickets}
            rising = all(t.step.lo >= 0 and t.step.hi <= _LARGEST_STEP for t in tickets)
            falling = all(t.step.lo >= -_LARGEST_STEP and t.step.hi <= 0 for t in tickets)
            alone = all(access in counted for access in changes if access.array in (array, None))
            if (rising or falling) and alone and len({ticket.bits for ticket in tickets}) == 1:
                self._by_symbol.update({ticket.result.value: ticket for ticket in tickets})

    def facts(self, formula: Term, event: Event | None = None) -> Term:
        """With an `event`, the formula is about one thread there, and how far its tickets can go is stated too."""
        if self._by_symbol.keys().isdisjoint(formula.symbols):
            return TRUE
        drawn = [term for term in subterms(formula) if term.op is Op.APPLY and term.value in self._by_symbol]
        ranges = all_of(self._range(each, event is not None) for each in drawn)
        known = relevant_facts(event, ranges.symbols) if event and ranges is not TRUE else TRUE
        return all_of((ranges, known, *(self._distinct(one, other) for one, other in combinations(drawn, 2))))

    def _range(self, drawn: Term, with_end: bool) -> Term:
        """A ticket lies between where its counter started and where all the additions can take it."""
        ticket = self._by_symbol[drawn.value]
        access, start = ticket.access, ticket.start
        rivals = [each for each in self._by_symbol.values() if each.epoch is ticket.epoch]
        if start is None or any(each.step.lo < 0 or each.access.array is not access.array for each in rivals):
            return TRUE
        if (known := self._contents.of_element(start)) is TRUE and not (start.is_const or with_end):
            return TRUE
        passed = ticket.result - wrap(start, ticket.bits, signed=True)
        bounds = [known, ge(passed, 0)]
        if with_end and all(len(each.access.loops) == len(ticket.epoch.counters) for each in rivals):
            added = sum((self._most_threads(each.access) * each.step.hi for each in rivals), ZERO)
            bounds.append(le(passed + ticket.step, added))
        as_drawn = Substitution(dict(zip(ticket.result.args, drawn.args, strict=True)))
        return as_drawn(implies(access.guard, all_of(bounds)))

    def _most_threads(self, access: Access) -> Term:
        """That make the access on one copy of its array."""
        inputs = self._inputs
        if access.array is not None and access.array.space is not Space.GLOBAL:
            return inputs.threads_per_block
        number = inputs.block[0] * inputs.block_dim[0] + inputs.thread[0]
        others = prod((*inputs.block_dim[1:], *inputs.grid_dim[1:]), start=ONE)
        uniform = {term.value for term in inputs.unknowns}
        limits = (number - test.args[0] + 1 for test in conjuncts(access.context) if test.op is Op.LE)
        limit = next((each for each in limits if each.symbols <= uniform), inputs.block_dim[0] * inputs.grid_dim[0])
        return maximum(limit, ZERO) * others

    def _distinct(self, one: Term, other: Term) -> Term:
        a, b = self._by_symbol[one.value], self._by_symbol[other.value]
        if a.epoch is not b.epoch or a.access.array is not b.access.array or a.access.array is None:
            return TRUE
        at_a, at_b = (
            Substitution(dict(zip(ticket.result.args, drawn.args, strict=True)))
            for ticket, drawn in ((a, one), (b, other))
        )
        copy = {Space.SHARED: self._inputs.block, Space.PRIVATE: self._inputs.identity}.get(a.access.array.space, ())
        same_counter = all_of(
            (
                at_a(a.access.guard), at_b(b.access.guard), eq(at_a(a.access.offset), at_b(b.access.offset)),
                *(eq(at_a(term), at_b(term)) for term in (*a.epoch.counters, *copy)),
            )
        )  # fmt: skip
        twice = TRUE if a is not b else any_of(map(ne, one.args, other.args))
        sign, modulus = -1 if a.step.lo < 0 or b.step.lo < 0 else 1, 1 << a.bits
        steps = at_a(a.step) * sign, at_b(b.step) * sign
        gap = (other - one) * sign
        apart = all_of((ge(mod(gap, modulus), steps[0]), ge(mod(-gap, modulus), steps[1])))
        return implies(all_of((same_counter, twice, ge(steps[0], 1), ge(steps[1], 1))), apart)
