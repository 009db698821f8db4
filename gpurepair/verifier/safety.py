"""Asks the questions of memory safety: overflow, bounds, alignment and initialisation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpurepair.engine.events import Check, Event
from gpurepair.engine.summary import Summary
from gpurepair.ir.nodes import Space
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import TRUE, all_of
from gpurepair.symbolic.terms import Term
from gpurepair.verifier.bounds import Bounds, Obligation
from gpurepair.verifier.claims import Claims
from gpurepair.verifier.findings import Finding
from gpurepair.verifier.initialisation import Initialisation


class MemorySafety:
    """A buffer's size goes with the arguments that `main` passes, so these questions take those for granted."""

    def __init__(self, summary: Summary, solver: Solver, claims: Claims, in_lock_step: bool) -> None:
        self._in_lock_step = in_lock_step
        self._summary, self._solver, self._claims, self.bounds = summary, solver, claims, Bounds(summary)
        inputs = summary.inputs
        # If this case of the launch lacks those values, the user's conditions or another case have taken their place.
        self._tested = inputs.tested if solver.is_possible(all_of((summary.requirements, inputs.tested))) else TRUE
        self._uses_tested = False

    def findings(self) -> Iterator[Finding]:
        checks = (each for each in self._summary.timeline if isinstance(each, Check) and each.kind == "overflow")
        setting = all_of((self._tested, self.bounds.buffers.fit_a_device))
        asked = set()
        for check, premise, array, offset, room in (*map(Obligation, checks), *self.bounds.obligations()):
            if (question := (check.condition, check.context)) not in asked:
                asked.add(question)
                self._uses_tested = True
                if finding := self._claims.failure(check, all_of((premise, setting))):
                    yield replace(finding, array=array, offset=offset, room=room)

        def in_setting(formula: Term, event: Event) -> Term:
            self._uses_tested = True
            return self._claims.in_setting(all_of((formula, self._tested)), event)

        if self._in_lock_step:
            yield from Initialisation(self._summary, self._solver, in_setting).findings()

    @property
    def assumptions(self) -> Iterator[str]:
        yield from self.bounds.assumptions
        if not self._in_lock_step and any(
            each.array and each.array.space is Space.SHARED for each in self._summary.accesses
        ):
            yield "shared memory is written before it is read, which is not checked where threads run out of step"
        if self._uses_tested and self._tested is not TRUE:
            values = ", ".join(each.text for each in self._summary.inputs.launch.test_values)
            yield f"memory is checked for the values that the file passes: {values}"
