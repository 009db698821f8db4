"""Whether conditions are ordinary: they must leave the launches that the kernel was plainly written for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from gpurepair.diagnose.candidates import Candidate, Candidates, Kind
from gpurepair.engine.events import Check
from gpurepair.engine.inputs import Inputs, holds
from gpurepair.engine.summary import Summary
from gpurepair.ir.launch import ELEMENT, Condition, Contents, Launch, Origin, Requirement
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.division import machine_range
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, ge, negate
from gpurepair.symbolic.terms import Term, variable
from gpurepair.verifier.findings import Finding

_MOST_GUARDS = 6
_SMALLEST_SIZE, _SMALLEST_RELATED_SIZE = 3, 8
"""A small tile may well limit a size to a few. A relation between sizes that does so only hides a race."""


class Option(NamedTuple):
    candidate: Candidate
    requirement: Requirement
    term: Term
    """What it says of a finding's unknowns. False if only a new summary can tell whether it helps."""


class Ordinary:
    def __init__(self, candidates: Candidates, solver: Solver) -> None:
        self._candidates, self._solver = candidates, solver

    def _said(self, requirements: Iterable[Requirement]) -> Term:
        """In the plain summary's terms."""
        names = self._candidates.plain.inputs.names
        return all_of(holds(each.expression, names) for each in requirements if isinstance(each, Condition))

    @cached_property
    def _setting(self) -> Term:
        plain = self._candidates.plain
        return all_of((plain.requirements, plain.inputs.in_range))

    def is_possible(self, held: Launch, options: Iterable[Option]) -> bool:
        """Along with those that are held already. An input must be left two natural values, but for a counter."""
        listed = [each.requirement for each in options if each.candidate.kind is not Kind.COUNTER]
        inputs, tests = self._candidates.plain.inputs, [self._setting, self._said((*held.required, *listed))]
        new = {each.arrays for each in listed if isinstance(each, Contents) and each.kind == "each"}
        for condition in (each for each in (*held.contents, *listed) if isinstance(each, Contents)):
            if condition.kind == "each" and condition.arrays in new:
                array = inputs.arrays[condition.arrays[0]]
                element = variable(f"each({array.name})", 0, machine_range(8 * array.element_size, array.signed)[1])
                tests += (holds(condition.test, inputs.names | {ELEMENT: each}) for each in (element, element + 1))
        return not self._solver.solve_quickly(all_of(tests)).impossible

    def too_strong(self, finding: Finding, summary: Summary, cure: list[Option]) -> Option | None:
        """One that leaves out launches which the kernel was plainly written for."""
        before = all_of((self._setting, self._said(summary.inputs.launch.required)))
        suspects = [each for each in cure if isinstance(each.requirement, Condition)]
        if all(each.candidate.kind is Kind.SIGN for each in suspects):
            wanted = self._reached(finding)
        else:
            wanted = [*self._reached(finding), *self._room(finding, suspects)]
        for test in wanted if suspects else ():

            def is_ruled_out(options: Iterable[Option], test: Term = test) -> bool:
                said = self._said(each.requirement for each in options)
                return self._solver.solve_quickly(all_of((before, test, said))).impossible

            if is_ruled_out(suspects) and not is_ruled_out(()):
                return next(each for at, each in enumerate(suspects) if is_ruled_out(suspects[: at + 1]))
        return None

    def _reached(self, finding: Finding) -> list[Term]:
        """The code in question still runs. A failed assertion need not."""
        events = (event for party in finding.parties for event in self._candidates.counterparts(party.event)[:1])
        return [each.context for each in events if not (isinstance(each, Check) and each.condition is FALSE)]

    def _room(self, finding: Finding, options: list[Option]) -> Iterator[Term]:
        """Its guards still go both ways, its loops still repeat, and the launch and the sizes need not be tiny."""
        inputs = self._candidates.plain.inputs
        uniform = frozenset(term.value for term in inputs.unknowns)
        for event in (event for party in finding.parties for event in self._candidates.counterparts(party.event)[:1]):
            guards = sorted((each for each in event.known if not each.symbols <= uniform), key=lambda each: each.order)
            for_all = all_of(each for each in event.known if each.symbols <= uniform)
            yield from (all_of((for_all, negate(each))) for each in guards[:_MOST_GUARDS])
            yield from (all_of((event.context, ge(loop.counter, 1))) for loop in event.loops)
        is_tile = all(each.candidate.kind is not Kind.GUESS for each in options) or finding.kind != "race"
        is_tile |= _has_chosen_block(inputs)
        yield ge(inputs.threads_per_block, inputs.kernel.warp_size + (not is_tile))
        constrained = self._said(each.requirement for each in options if each.candidate.kind is not Kind.SIGN).symbols
        yield from (ge(size, 2) for size in inputs.grid_dim if size.symbols & constrained)
        scalars = (term for term in inputs.unknowns if term not in inputs.block_dim + inputs.grid_dim)
        is_capacity = all(len(self._said([each.requirement]).symbols) < 2 for each in options)
        least = _SMALLEST_SIZE if is_capacity or finding.kind != "race" else _SMALLEST_RELATED_SIZE
        yield all_of(ge(term, least) for term in scalars if term.value in constrained and finding.kind != "assertion")

    def always_holds(self, option: Option) -> bool:
        if not isinstance(option.requirement, Condition) or (said := self._said([option.requirement])) is TRUE:
            return False  # the plain summary takes signs for granted
        return self._solver.solve_quickly(all_of((self._setting, negate(said)))).impossible


def _has_chosen_block(inputs: Inputs) -> bool:
    """Whether the program picks one block size that is not seen, by host code or by a template's numbers."""
    if inputs.launch.origin:
        return inputs.launch.origin_of(["blockDim.x"]) is Origin.UNSEEN
    return re.search(r"[<,] ?\d", inputs.kernel.name) is not None
