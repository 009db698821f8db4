"""The repair of one file, from the verifier's results to the edited source."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from gpurepair.errors import AnnotationError, CompileError, ExitCode, TimeLimitError, UnsupportedError
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Program, Scope
from gpurepair.options import Options, Source
from gpurepair.repairer.budget import KernelTimeError
from gpurepair.repairer.editing.sites import SourceSite
from gpurepair.repairer.editing.tree import RewriteError
from gpurepair.repairer.failures import UnrepairableError, failure_that_remains
from gpurepair.repairer.files import Place
from gpurepair.repairer.insertion import Solution, insert_barriers
from gpurepair.repairer.job import Job
from gpurepair.repairer.removal import Removal
from gpurepair.repairer.removal_rules import RemovalRules
from gpurepair.repairer.result import Repair
from gpurepair.repairer.validation import Validation
from gpurepair.repairer.verdicts import Failure, failed, left_alone, needs_repair
from gpurepair.repairer.weights import Choice, Weights
from gpurepair.repairer.writing import edits_of, write
from gpurepair.results import KernelResult, Verdict

_EDIT_ERRORS = (RewriteError, CompileError, UnsupportedError, AnnotationError)
"""What an edit of ours can bring about in source that was fine."""


def repair_file(
    source: Source,
    program: Program,
    launches: Sequence[Sequence[Launch]],
    results: Sequence[KernelResult],
    options: Options,
) -> Repair:
    started = time.monotonic()
    job = Job(source, program, launches, results, options)
    failures: dict[int, Failure] = {}
    reasons: dict[int, Failure] = {}
    broken = {index for index in job.kernels if needs_repair(results[index])}
    involved = broken | _with_removable_barriers(job, RemovalRules(job, broken))
    while True:
        try:
            repair = _attempt(job, broken - failures.keys(), involved)
            break
        except KernelTimeError as error:
            job.set_aside(error.kernel)
            if error.kernel in broken:
                failures.setdefault(error.kernel, Failure(ExitCode.TIMEOUT, f"the repair {error}"))
        except UnrepairableError as error:
            for index in (index for index in error.failures if index in broken):
                if job.assume_test_values(index):
                    continue
                failure = error.failures[index]
                if not job.takes_exits_for_granted(index):  # the reason why a return could not be put off says more
                    reasons[index] = failure
                if not job.assume_conditions(index):
                    failures[index] = reasons.get(index, failure)
    kernels = [failed(result, failures[i]) if i in failures else result for i, result in enumerate(repair.kernels)]
    metrics = {**job.counts, "changes": len(repair.changes), "seconds": round(time.monotonic() - started, 3)}
    logs = {
        "metrics": "".join(f"{name}: {value}\n" for name, value in metrics.items()),
        "clauses": "".join(f"{line}\n" for line in job.log),
    }
    return replace(repair, kernels=tuple(kernels), logs=logs)


def _attempt(job: Job, broken: set[int], involved: set[int]) -> Repair:
    """Repair all of `broken`, or raise UnrepairableError with some that cannot be."""
    unchanged = Repair(tuple(map(left_alone, job.results)))
    rules = RemovalRules(job, broken)
    inspected = _with_removable_barriers(job, rules)
    if not broken and not inspected:
        return unchanged
    try:
        solution = insert_barriers(job, broken, involved)
        lighter, advised = _remove_barriers(job, rules, solution) if inspected else (None, [])
        unchanged = Repair(tuple(_with_advice(job, unchanged.kernels, advised)))
        validation = _validate_removal(job, lighter, broken) if lighter else None
        if lighter is not None and validation is not None:
            solution = lighter
        elif edits_of(solution):
            validation = Validation(job, write(job, solution), broken)
    except KernelTimeError:
        raise
    except TimeLimitError as error:
        return _give_up(broken, Failure(ExitCode.TIMEOUT, f"the repair {error}"), unchanged)
    except _EDIT_ERRORS as error:
        return _give_up(
            broken, Failure(ExitCode.NOT_ALL_VERIFIED, f"the source could not be edited: {error}"), unchanged
        )
    if validation is None:
        if broken:
            raise UnrepairableError({index: failure_that_remains(job.program, job.results[index]) for index in broken})
        return unchanged
    if validation.failures:
        raise UnrepairableError(validation.failures)
    weights = Weights(job, solution.trial)
    job.counts["sites"] = len(solution.trial.sites)
    job.counts["weight"] = round(sum(weights.weight(Choice(*item)) for item in solution.barriers.items()))
    kernels, edited = [_after(job, index, validation) for index in range(len(job.results))], validation.edited
    changes = sorted(edited.changes.values(), key=lambda change: change.position[:3])
    return Repair(tuple(_with_advice(job, kernels, advised)), edited.source, edited.program, tuple(changes))


def _give_up(broken: Collection[int], failure: Failure, otherwise: Repair) -> Repair:
    if broken:
        raise UnrepairableError(dict.fromkeys(broken, failure))
    return otherwise


def _with_removable_barriers(job: Job, rules: RemovalRules) -> set[int]:
    """The kernels with a barrier that might be shown to be needless."""
    if not job.options.repair.inspect or job.options.check.partial:
        return set()
    sites = (site for site, kind in job.survey.barriers.items() if kind.scope is not Scope.WARP)
    return {index for site in sites if rules.may_be_needless(site) for index in job.survey.users(site)}


def _remove_barriers(job: Job, rules: RemovalRules, solution: Solution) -> tuple[Solution | None, list[SourceSite]]:
    """A lighter solution, and the needless barriers in headers. The repair stands without either."""
    removal = Removal(job, rules, solution)
    try:
        lighter = removal.lighter()
        return lighter, removal.needless_in_headers((lighter or solution).barriers)
    except TimeLimitError:
        job.log.append("the time ran out while the old barriers were inspected")
        return None, []


def _validate_removal(job: Job, solution: Solution, broken: Collection[int]) -> Validation | None:
    """A written invariant or assertion may rest on a barrier that no race needs."""
    try:
        validation = Validation(job, write(job, solution), broken)
    except (*_EDIT_ERRORS, UnrepairableError):
        return None
    return None if validation.failures else validation


def _after(job: Job, index: int, validation: Validation) -> KernelResult:
    before, now = job.results[index], validation.results.get(index)
    if now is None:
        return left_alone(before)
    changes = [change for site, change in validation.edited.changes.items() if index in job.survey.users(site)]
    listed = {(defect.kind, defect.array) for defect in before.defects}
    return replace(
        left_alone(now),
        verdict=Verdict.REPAIRED if now.verdict is Verdict.VERIFIED else now.verdict,
        position=before.position,
        defects=(*before.defects, *(defect for defect in now.defects if (defect.kind, defect.array) not in listed)),
        warnings=before.warnings,
        changes=tuple(sorted(changes, key=lambda change: change.position[:3])),
    )


def _with_advice(job: Job, results: Sequence[KernelResult], needless: Sequence[SourceSite]) -> Iterator[KernelResult]:
    advice: Mapping[SourceSite, str] = {
        site: f"the barrier at {job.files.position(Place(site.file, site.statement))} is not needed by this file's "
        "kernels; it stays, since it is in a header and other files may rely on it"
        for site in needless
    }
    for index, result in enumerate(results):
        extra = tuple(text for site, text in advice.items() if index in job.survey.users(site))
        yield replace(result, warnings=result.warnings + extra)
