"""The second half of a repair: remove and move barriers where that lowers the total weight.

A barrier goes only if the exacting proof finds no conflict that it kept apart. Conflicts that are there with the
barrier too, such as atomics on one counter, are no reason to keep it, unless it may lie between their accesses.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from gpurepair.ir.nodes import Scope
from gpurepair.repairer.clauses import Clauses
from gpurepair.repairer.editing.sites import Site
from gpurepair.repairer.job import Job
from gpurepair.repairer.keeping import doubt, exacting, reason_to_keep
from gpurepair.repairer.mending import Solution
from gpurepair.repairer.pricing import Choice, Pricing
from gpurepair.repairer.strictness import for_any_size
from gpurepair.repairer.trial import Barriers, Subject

_ONLY_THIS_LAUNCH = "it was shown to be needless only for this launch size; keep it if the kernel is launched otherwise"


class Inspection:
    def __init__(self, job: Job, mended: Collection[int], start: Solution) -> None:
        self._job = job
        self._mended = mended
        self._start = start
        self._trial = start.trial
        self._pricing = Pricing(job, start.trial)
        self._exacting = [exacting(job, subject) for subject in job.subjects]

    def _candidates(self) -> list[Site]:
        """The old block and grid barriers that run. One in code that never runs here may run elsewhere."""
        old = [site for site in self._start.old if site in self._start.barriers]
        running = [site for site in old if self._pricing.loop_depth(site) is not None]
        has_merged = any(site.lifted and site not in running for site in old)
        return [
            site
            for site in running
            if self._start.old[site].scope is not Scope.WARP and not (site.lifted and has_merged)
        ]

    def lighter(self) -> Solution | None:
        """The best solution, if it is better than the one that it starts from."""
        start = self._start
        free = [site for site in self._candidates() if not reason_to_keep(self._job, site, self._mended)]
        if not free:
            return None
        old = {site: fencing for site, fencing in start.old.items() if site in start.barriers}
        clauses = Clauses(self._job, self._trial, self._offers(free), old, free)
        # Taking barriers out one at a time is cheap to check, and mostly shows that nothing lighter exists.
        for site in free:
            if self._learn(clauses, {other: kind for other, kind in start.barriers.items() if other != site}) is None:
                return None
        while clauses.cost(barriers := clauses.solve()) < clauses.cost(start.barriers):
            learnt = self._learn(clauses, barriers)
            if learnt is None:
                return None
            if not learnt:
                return replace(start, barriers=barriers, notes=dict(self._notes(barriers)))
        return None

    def _offers(self, free: Collection[Site]) -> Iterator[Choice]:
        """Code is not restructured, nor a block barrier traded for warp barriers, merely to save weight."""
        start = self._start
        has_warp = any(fencing.scope is Scope.WARP for site, fencing in start.barriers.items() if site not in start.old)
        for site in self._trial.sites:
            if site in start.barriers or not (site.restructures or site.side == "instead"):
                for choice in self._pricing.offers(site, start.old.get(site)):
                    is_given = site not in free and choice.fencing == start.old.get(site)
                    is_traded = choice.fencing.scope is Scope.WARP and not (has_warp and site in start.barriers)
                    if not is_given and not is_traded:
                        yield choice

    def _weakened(self, barriers: Barriers) -> set[Site]:
        old = self._start.old
        kept = (site for site in old if site in self._start.barriers)
        return {site for site in kept if site not in barriers or not barriers[site].spaces >= old[site].spaces}

    def _learn(self, clauses: Clauses, barriers: Barriers) -> bool | None:
        """Whether anything is wrong with these barriers; None if that cannot be put in clauses."""
        trial, weakened = self._trial, self._weakened(barriers)
        held = trial.placements(self._start.barriers) - trial.placements(barriers)
        learnt: list[bool] = []
        for plain, strict in zip(self._job.subjects, self._exacting, strict=True):
            at_stake = {site for site in weakened if trial.copies(plain.kernel, site)}
            if at_stake and not self._converge(strict, barriers):
                learnt += map(clauses.keep, sorted(at_stake))
            elif at_stake:
                for conflict in trial.conflicts(strict, barriers):
                    was_cured = bool(conflict.cures & held)
                    if was_cured:
                        learnt.append(clauses.cure(conflict, barriers))
                    if not was_cured or not conflict.decided or conflict.loses_update:
                        learnt += map(clauses.keep, sorted(at_stake & trial.straddled(strict, conflict)))
            if not learnt and plain.kernel in self._mended:
                learnt += [clauses.cure(conflict, barriers) for conflict in trial.conflicts(plain, barriers)]
        return bool(learnt) if all(learnt) else None

    def _converge(self, subject: Subject, barriers: Barriers) -> bool:
        return all(self._trial.converges(subject, site, fencing.scope) for site, fencing in barriers.items())

    def _is_needless(self, site: Site, barriers: Barriers) -> bool:
        trial = self._trial
        return all(
            self._converge(subject, barriers)
            and not any(site in trial.straddled(subject, conflict) for conflict in trial.conflicts(subject, barriers))
            for subject in self._exacting
            if trial.copies(subject.kernel, site)
        )

    def _notes(self, barriers: Barriers) -> Iterator[tuple[Site, str]]:
        trial, weakened = self._trial, self._weakened(barriers)
        within = all(self._start.old[site].scope is not Scope.GRID for site in weakened)
        anywhere = [
            replace(one, launch=for_any_size(one.launch), check=replace(one.check, only_intra_group=within))
            for one in self._exacting
        ]
        for subject in anywhere:
            at_stake = {site for site in weakened if trial.copies(subject.kernel, site)}
            if at_stake and self._converge(subject, barriers):
                conflicts = trial.conflicts(subject, barriers)
                at_stake &= {trial.sites[cure.site] for conflict in conflicts for cure in conflict.cures}
            yield from ((replace(site, lifted=(), levelled=()), _ONLY_THIS_LAUNCH) for site in at_stake)

    def needless_in_headers(self, barriers: Barriers) -> list[Site]:
        """The barriers that this file could do without, but that are not its own to remove."""
        job = self._job
        return [
            site
            for site in self._candidates()
            if job.files.is_header(site.file)
            and not doubt(job, site, self._mended)
            and self._is_needless(site, {other: kind for other, kind in barriers.items() if other != site})
        ]
