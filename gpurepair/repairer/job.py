"""All that the stages of one file's repair share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from gpurepair import loading
from gpurepair.deadline import Deadline
from gpurepair.diagnose import launches_to_check
from gpurepair.diagnose.contract import read_requirement
from gpurepair.diagnose.stated import breaks
from gpurepair.errors import ExitCode
from gpurepair.ir.launch import EarlyExit, Launch
from gpurepair.ir.nodes import Kernel, Position, Program, Scope
from gpurepair.ir.operands import is_pipeline_step
from gpurepair.options import Options, Source
from gpurepair.repairer.budget import TimeBudget
from gpurepair.repairer.counterparts import counterparts
from gpurepair.repairer.declarations import Declarations
from gpurepair.repairer.editing.sites import SourceSite
from gpurepair.repairer.effects import statements_of
from gpurepair.repairer.files import Files
from gpurepair.repairer.strictness import REMOVAL_PROOFS, check_for
from gpurepair.repairer.survey import Survey
from gpurepair.repairer.trial import Subject, Trial
from gpurepair.results import KernelResult, Verdict
from gpurepair.solvers.smt import Solver


class Job:
    """Kernels are known by their index in the program."""

    def __init__(
        self,
        source: Source,
        program: Program,
        launches: Sequence[Sequence[Launch]],
        results: Sequence[KernelResult],
        options: Options,
    ) -> None:
        self.program = program
        self.results = results
        self.options = options
        self.counts: Counter[str] = Counter()
        self.kernels = {
            index: kernel
            for index, kernel in enumerate(program.kernels)
            if isinstance(kernel, Kernel) and results[index].exit_code in (ExitCode.SUCCESS, ExitCode.NOT_ALL_VERIFIED)
            if not any(map(is_pipeline_step, statements_of(kernel)))
        }
        self.launches = {
            index: launches_to_check(kernel, launches[index], options.deadline())
            for index, kernel in self.kernels.items()
        }
        self.files = Files(source, program)
        self.physical: dict[Position, Position] = {}
        """Where a `#line` has changed positions in the input's results, what they are in the text."""
        if self.files.has_line_directives:
            self._use_physical_lines()
        self.declarations = Declarations(self.files)
        self.survey = Survey(self.files, self.kernels, options.repair.barrier_call)
        self.subjects = [
            Subject(index, launch, options.check) for index, own in self.launches.items() for launch in own
        ]
        self.accepted = self.subjects
        """The subjects without the values that `main` happens to pass. A new barrier must converge in all of these."""
        self._under_conditions: dict[int, list[str]] = {}
        self._removal_subjects: dict[Subject, list[Subject]] = {}
        self.grid_obstacles: dict[int, str | None] = {}
        """What `cooperative.reason_against_grid_barrier` has answered so far."""
        self.budgets = {index: TimeBudget(options, index, results[index].seconds) for index in self.kernels}
        """What is left of each kernel's --timeout."""
        self._first_trial: Trial | None = None
        self.log: list[str] = []
        """The clauses that the search has learnt, and the choices that it has tried."""

    def _use_physical_lines(self) -> None:
        program = self.compile(self.files.source_with({}, physical_lines=True))
        for index, kernel in self.kernels.items():
            self.kernels[index] = twin = counterparts(program, kernel)[0]
            pairs = zip(statements_of(kernel), statements_of(twin), strict=False)
            self.physical |= {old.position: new.position for old, new in pairs}

    def compile(self, source: Source) -> Program:
        self.counts["compilations"] += 1
        return loading.load(source, self.options.compile, self.deadline())

    def for_removal(self, subject: Subject) -> list[Subject]:
        """The stricter questions about the same kernel that taking a barrier away needs."""
        if subject not in self._removal_subjects:
            kernel = self.kernels[subject.kernel]
            self._removal_subjects[subject] = [
                replace(subject, check=check_for(rigour, kernel, subject.check), rigour=rigour)
                for rigour in REMOVAL_PROOFS
            ]
        return self._removal_subjects[subject]

    @property
    def scopes(self) -> list[Scope]:
        """Those of the barriers that may be added, narrowest first."""
        language = self.files.source.language
        offered = {
            Scope.WARP: language == "cuda" and self.options.check.warp_sync is None,
            Scope.BLOCK: True,
            Scope.GRID: language != "opencl" and self.options.repair.grid_barriers,
        }
        return [scope for scope, is_offered in offered.items() if is_offered]

    def deadline(self) -> Deadline:
        return self.options.deadline()

    def trial(self, sites: Iterable[SourceSite]) -> Trial:
        """Every attempt starts from the same sites, so the first trial is kept, with all that it has learnt."""
        ordered = sorted(set(sites))
        if self._first_trial is not None and self._first_trial.sites == ordered:
            return self._first_trial
        self.counts["compilations"] += 1
        trial = Trial(self.files, self.kernels, ordered, self.options, self.budgets)
        self._first_trial = self._first_trial or trial
        return trial

    def set_aside(self, kernel: int) -> None:
        """Ask no more about a kernel: it counts as one that was not checked."""
        self.subjects = [subject for subject in self.subjects if subject.kernel != kernel]
        self.accepted = [subject for subject in self.accepted if subject.kernel != kernel]

    def is_checked(self, kernel: int) -> bool:
        return any(subject.kernel == kernel for subject in self.subjects)

    def assume_test_values(self, kernel: int) -> bool:
        """From now on, take for granted the arguments that `main` passes to a kernel. False if there are none."""
        if not any(subject.kernel == kernel and subject.launch.test_values for subject in self.subjects):
            return False
        self.subjects = [_with_test_values(one) if one.kernel == kernel else one for one in self.subjects]
        return True

    def assume_conditions(self, kernel: int) -> bool:
        """From now on, take for granted the kernel's inferred conditions. False if that leaves nothing to try.

        An early return is restructured while that can be done, so the rule for exited threads is the last to go.
        """
        result, is_first = self.results[kernel], kernel not in self._under_conditions
        texts = [each for each in result.conditions if each != EarlyExit().text] if is_first else []
        texts = texts or [each for each in result.conditions if each not in self._under_conditions.get(kernel, ())]
        assumed = self._under_conditions[kernel] = [*self._under_conditions.get(kernel, ()), *texts]
        if not texts or (result.verdict is Verdict.CONDITIONAL and len(assumed) == len(result.conditions)):
            return False
        read = [each for text in texts if (each := read_requirement(self.kernels[kernel], text))]
        solver = Solver(self.deadline())

        def narrowed(one: Subject) -> Subject:
            held = (each for each in read if not breaks(self.kernels[kernel], one.launch, each, solver))
            return replace(one, launch=one.launch.given(held)) if one.kernel == kernel else one

        self.subjects, self.accepted = (list(map(narrowed, each)) for each in (self.subjects, self.accepted))
        return True

    def takes_exits_for_granted(self, kernel: int) -> bool:
        return EarlyExit().text in self._under_conditions.get(kernel, ())

    def name_of(self, site: SourceSite) -> str:
        """For the log."""
        line = self.files[site.file].line_of(site.statement)
        return f"{site.side}{'+lifted' * bool(site.lifted)} {site.file}:{line}"


def _with_test_values(subject: Subject) -> Subject:
    launch = subject.launch
    return replace(subject, launch=replace(launch, conditions=launch.conditions + launch.test_values, test_values=()))
