"""Checks an edited program from scratch. Nothing that the search has found is trusted here."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from gpurepair import diagnose
from gpurepair.errors import ExitCode
from gpurepair.ir.editing import Body
from gpurepair.ir.nodes import Barrier, Kernel, Program, Scope, Site, Statement
from gpurepair.options import CheckOptions
from gpurepair.repairer.counterparts import counterparts
from gpurepair.repairer.failures import failure_that_remains
from gpurepair.repairer.files import frames_of
from gpurepair.repairer.job import Job
from gpurepair.repairer.oracle import PlacementOracle
from gpurepair.repairer.verdicts import Failure, is_proved
from gpurepair.repairer.writing import EditedProgram
from gpurepair.results import MEMORY_DEFECTS, KernelResult, Verdict


class Validation:
    """`broken` are the kernels that the edits should cure."""

    def __init__(self, job: Job, edited: EditedProgram, broken: Collection[int]) -> None:
        self._job, self.edited, self._broken = job, edited, broken
        self._touched = {index for site in edited.changes for index in job.survey.users(site)}
        check = job.options.check
        proved = {index for index in self._touched if is_proved(job.results[index])}
        self.results = {index: self._verify(index, check) for index in sorted({*broken, *proved})}
        """Of the kernels that were repaired, and of the verified ones that the edits touch, as they are now."""
        self.failures = dict(self._failures(check))
        """The kernels whose repair does not stand."""

    def _verify(self, index: int, check: CheckOptions) -> KernelResult:
        job = self._job
        bodies = counterparts(self.edited.program, job.kernels[index])
        # An edit that adds a grid barrier makes the launches cooperative too.
        launches = [replace(launch, is_cooperative=None, as_made=None) for launch in job.launches[index]]
        with job.budgets[index].running() as deadline:
            results = [diagnose.verify_kernel(body, launches, check, deadline) for body in bodies]
        return max(results, key=lambda result: list(Verdict).index(result.verdict))

    def _failures(self, check: CheckOptions) -> Iterator[tuple[int, Failure]]:
        for index in sorted({*self._broken, *self._touched}):
            # A kernel that is not verified keeps its races, but must be shown neither to diverge nor to wait.
            result = self.results.get(index) or self._verify(index, replace(check, races=False))
            kinds = {defect.kind for defect in result.unconditional_defects}
            if kinds and kinds <= {*MEMORY_DEFECTS, "launch"} and not is_proved(self._job.results[index]):
                result = self._verify(index, replace(check, memory_checks=False))  # no barrier cures those
            if self._is_enough(index, result):
                harm = self._divergence_for_other_values(index) or self._harm_in_simulation(index)
                failure = Failure(ExitCode.REPAIR_ERROR, harm) if harm else None
            else:
                failure = failure_that_remains(self.edited.program, result)
            if failure and index in self._broken:
                yield index, failure
            elif failure:
                reason = f"its repair edits code that '{result.name}' shares, and is not shown to be safe for that"
                yield from ((other, Failure(ExitCode.NOT_ALL_VERIFIED, reason)) for other in self._to_blame(index))

    def _is_enough(self, index: int, result: KernelResult) -> bool:
        """A kernel may still need conditions, if it was not verified and the edits have done it some good."""
        before = self._job.results[index]
        if result.verdict is not Verdict.CONDITIONAL or is_proved(before):
            return is_proved(result)
        if before.verdict is not Verdict.CONDITIONAL:
            return True
        now, then = set(result.conditions), set(before.conditions)
        return now < then if index in self._broken else now <= then

    def _to_blame(self, victim: int) -> Collection[int]:
        users = (self._job.survey.users(site) for site in self.edited.changes)
        sharing = {index for each in users if victim in each for index in each}
        return sharing.intersection(self._broken) or self._broken or {victim}

    def _divergence_for_other_values(self, index: int) -> str | None:
        """Verification may fall back on the values that `main` passes. A new barrier must converge without them."""
        job, scopes = self._job, list(Scope)
        launches = [launch for launch in job.launches[index] if launch.test_values]
        for body in counterparts(self._with_physical_lines, job.kernels[index]) if launches else ():
            for launch in launches:
                oracle = PlacementOracle(
                    self._with_new_barriers_as_sites(body), launch, job.options.check, job.deadline()
                )
                if not all(oracle.converges(number, scope) for number, scope in enumerate(scopes)):
                    return "the barrier that would cure it converges only for the values that `main` passes"
        return None

    @cached_property
    def _with_physical_lines(self) -> Program:
        files = self._job.files
        if not files.has_line_directives:
            return self.edited.program
        return self._job.compile(files.source_with(self.edited.documents, physical_lines=True))

    def _with_new_barriers_as_sites(self, kernel: Kernel) -> Kernel:
        """A site's number is that of the barrier's scope."""

        def as_site(one: Statement) -> list[Statement] | None:
            if not isinstance(one, Barrier):
                return None
            is_new = any(self._job.files.is_new(frame, self.edited.documents) for frame in frames_of(one.position))
            return [Site(list(Scope).index(one.scope), one.position)] if is_new else None

        body = Body(kernel)
        body.rewrite(as_site)
        return body.as_kernel()

    def _harm_in_simulation(self, index: int) -> str | None:
        job = self._job
        if not job.results[index].defects:
            return None
        from gpurepair.repairer.simulation import harm_in_simulation  # NumPy is imported only where it is needed

        before = job.kernels[index]
        restructured = any(site.restructures and index in job.survey.users(site) for site in self.edited.changes)
        harms = (
            harm_in_simulation(before, after, job.results[index], restructured, job.deadline())
            for after in counterparts(self.edited.program, before)
        )
        return next(filter(None, harms), None)
