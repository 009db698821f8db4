"""A compiled copy of the source with a marker at every site, about which the verifier answers questions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

from gpurepair import loading
from gpurepair.deadline import Deadline
from gpurepair.ir import nodes
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Kernel, Position, Scope
from gpurepair.options import CheckOptions, Options
from gpurepair.repairer.budget import TimeBudget
from gpurepair.repairer.counterparts import counterparts
from gpurepair.repairer.editing.rendering import marked
from gpurepair.repairer.editing.sites import SourceSite
from gpurepair.repairer.editing.spelling import BarrierKind
from gpurepair.repairer.effects import sites_between, steps_of
from gpurepair.repairer.files import Files, Place, frames_of
from gpurepair.repairer.oracle import Conflict, Placement, PlacementOracle
from gpurepair.repairer.strictness import Rigour

Barriers = Mapping[SourceSite, BarrierKind]


@dataclass(frozen=True, eq=False)
class Subject:
    """One kernel under one launch."""

    kernel: int
    launch: Launch
    check: CheckOptions
    rigour: Rigour = Rigour.PLAIN


class Trial:
    def __init__(
        self,
        files: Files,
        kernels: Mapping[int, Kernel],
        sites: Iterable[SourceSite],
        options: Options,
        budgets: Mapping[int, TimeBudget],
    ) -> None:
        self.sites: Sequence[SourceSite] = sorted(set(sites))
        self._budgets = budgets
        self._files = files
        self._numbers = {site: number for number, site in enumerate(self.sites)}
        self._documents = {
            file: marked(files[file], {site: self._numbers[site] for site in group})
            for file, group in groupby(self.sites, key=lambda site: site.file)
        }
        source = files.source_with(self._documents, physical_lines=True)
        program = loading.load(source, options.compile, options.deadline())
        self._bodies = {index: counterparts(program, kernel) for index, kernel in kernels.items()}
        self._steps = {index: list(map(steps_of, bodies)) for index, bodies in self._bodies.items()}
        self._copies: dict[int, Counter[SourceSite]] = {index: Counter() for index in kernels}
        for index, steps in ((index, steps) for index, each in self._steps.items() for steps in each):
            markers = (step.statement for step in steps if isinstance(step.statement, nodes.Site))
            self._copies[index] |= Counter(self.sites[marker.number] for marker in markers)
        self._oracles: dict[Subject, list[PlacementOracle]] = {}

    def __contains__(self, site: SourceSite) -> bool:
        return site in self._numbers

    @contextmanager
    def _asking(self, subject: Subject) -> Iterator[list[PlacementOracle]]:
        """An oracle for each body that the kernel has in the trial."""
        budget = self._budgets[subject.kernel]
        with budget.running():
            if subject not in self._oracles:
                self._oracles[subject] = [
                    PlacementOracle(body, subject.launch, subject.check, budget, subject.rigour)
                    for body in self._bodies[subject.kernel]
                ]
            yield self._oracles[subject]

    def copies(self, kernel: int, site: SourceSite) -> int:
        """How many times the site stands in the kernel, once its calls are inlined."""
        return self._copies[kernel][site]

    def executions(self, subjects: Iterable[Subject], site: SourceSite, deadline: Deadline) -> int | str | None:
        """At most how often a thread passes the site, in any of these launches."""
        from gpurepair.analyses.outline.passes import most_passes

        runs = [
            (body, one.launch) for one in subjects if self.copies(one.kernel, site) for body in self._bodies[one.kernel]
        ]
        return most_passes(runs, self._numbers[site], deadline)

    def converges(self, subject: Subject, site: SourceSite, scope: Scope) -> bool:
        if not self.copies(subject.kernel, site):
            return True
        with self._asking(subject) as oracles:
            return all(oracle.converges(self._numbers[site], scope) for oracle in oracles)

    def may_meet_crosswise(self, subject: Subject, sites: Collection[SourceSite], scope: Scope) -> bool:
        with self._asking(subject) as oracles:
            return any(oracle.may_meet_crosswise([self._numbers[site] for site in sites], scope) for oracle in oracles)

    def loop_depth(self, subject: Subject, site: SourceSite) -> int | None:
        with self._asking(subject) as oracles:
            depths = (oracle.loop_depth(self._numbers[site]) for oracle in oracles)
            return max((depth for depth in depths if depth is not None), default=None)

    def placements(self, barriers: Barriers) -> set[Placement]:
        return {
            Placement(self._numbers[site], kind.scope, space)
            for site, kind in barriers.items()
            for space in kind.spaces
        }

    def conflicts(self, subject: Subject, barriers: Barriers, quick: bool = False) -> list[Conflict]:
        with self._asking(subject) as oracles:
            return [one for oracle in oracles for one in oracle.conflicts(self.placements(barriers), quick=quick)]

    def has_conflict(self, subject: Subject, barriers: Barriers) -> bool:
        with self._asking(subject) as oracles:
            return any(oracle.has_conflict(self.placements(barriers)) for oracle in oracles)

    def nearest_conflict(self, subject: Subject, barriers: Barriers, quick: bool = False) -> Conflict | None:
        """Far cheaper than all: most pairs that are hard to clear now will have a barrier between them later."""
        with self._asking(subject) as oracles:
            return next(
                (one for oracle in oracles for one in oracle.conflicts(self.placements(barriers), 1, quick)), None
            )

    def refine(self, subject: Subject) -> bool:
        """Have the verifier look more closely at loops. False if that cannot help."""
        with self._asking(subject) as oracles:
            refined = [oracle.refine() for oracle in oracles]
        return any(refined)

    def sites_between(self, subject: Subject, conflict: Conflict) -> set[SourceSite]:
        """The sites that some run may pass between the conflict's two accesses."""
        bodies = self._steps[subject.kernel]
        return {self.sites[number] for steps in bodies for number in sites_between(steps, conflict.defect.locations)}

    def places(self, position: Position) -> list[Place]:
        """Where a position of the trial lies in the user's files, from the kernel's own line inwards."""
        places = (self._files.place(frame, self._documents) for frame in frames_of(position))
        return [place for place in places if place is not None][::-1]
