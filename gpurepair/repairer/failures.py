"""What to tell the user of a kernel that cannot be repaired."""

from __future__ import annotations

from gpurepair.errors import ExitCode
from gpurepair.ir.nodes import Collective, Copy, Kernel, Program, Scope, Wait
from gpurepair.repairer.cooperative import reason_against_grid_barrier
from gpurepair.repairer.effects import statements_of
from gpurepair.repairer.job import Job
from gpurepair.repairer.oracle import Conflict
from gpurepair.repairer.trial import Subject, Trial
from gpurepair.repairer.verdicts import Failure, left_alone
from gpurepair.results import KernelResult, Verdict


class UnrepairableError(Exception):
    """Ends an attempt. The next one leaves these kernels as they are."""

    def __init__(self, failures: dict[int, Failure]) -> None:
        self.failures = failures


def is_incurable(job: Job, trial: Trial, subject: Subject, conflict: Conflict) -> bool:
    """Whether no barrier may be written for it, however the code is restructured."""
    if conflict.scope is not Scope.GRID:
        return conflict.loses_update
    # A cooperative launch limits the grid, which is too much to impose for what may be a false alarm.
    return (
        conflict.loses_update
        or job.results[subject.kernel].verdict is Verdict.CONDITIONAL
        or bool(reason_against_grid_barrier(job, subject.kernel))
        or _may_be_false_alarm(job, trial, subject, conflict)
    )


def failure_that_remains(program: Program, result: KernelResult) -> Failure:
    """That of a kernel of the program that is not verified although the search has nothing to add."""
    divergence = next(
        (defect for defect in result.unconditional_defects if defect.kind == "divergence" and defect.confirmed), None
    )
    if divergence is None:
        why = result.defects[0].message if result.defects else result.reason
        return Failure(
            left_alone(result).exit_code, f"with the barriers that it needs, it is still not verified: {why}"
        )
    bodies = (kernel for kernel in program.kernels if isinstance(kernel, Kernel))
    there = [one for body in bodies for one in statements_of(body) if one.position == divergence.locations[0]]
    if any(isinstance(one, Copy | Wait) for one in there):
        return Failure(ExitCode.ASSERTION_ERROR, "no barrier makes all threads agree on an asynchronous copy or wait")
    if any(isinstance(one, Collective) and one.scope is Scope.WARP for one in there):
        reason = "the mask of a shuffle or vote names lanes that do not call it, and a barrier could hang it"
        return Failure(ExitCode.REPAIR_ERROR, f"{reason}; have them all call it, or narrow the mask")
    reason = "a barrier that diverges cannot be lifted, since it is masked, or part of a macro or expression"
    return Failure(ExitCode.REPAIR_ERROR, f"{reason}; arrange that all its threads reach it")


def _may_be_false_alarm(job: Job, trial: Trial, subject: Subject, conflict: Conflict) -> bool:
    """Whether it rests on an approximation, and the simulator has shown no race between the same two places."""
    if conflict.decided and not conflict.approximate:
        return False
    places = {place for position in conflict.defect.locations for place in trial.places(position)[-1:]}
    confirmed = (defect for defect in job.results[subject.kernel].defects if defect.confirmed)
    locations = ({job.files.place(job.physical.get(one, one)) for one in defect.locations} for defect in confirmed)
    return not any(found == places for found in locations)


def failure_of(job: Job, trial: Trial, subject: Subject, conflict: Conflict, obstacle: str = "") -> Failure:
    """`obstacle` is why the code could not be restructured."""
    chains = [trial.places(position) for position in conflict.defect.locations]
    lines = list(dict.fromkeys(job.files.position(chain[-1]).line for chain in chains if chain))
    where = f" at line{'s' * (len(lines) > 1)} {' and '.join(map(str, lines))}" if lines else ""
    race = f"the {conflict.defect.message}{where}"
    if _may_be_false_alarm(job, trial, subject, conflict):
        reason = f"{race} was left alone, since it may be a false alarm: {conflict.defect.approximation}"
        return Failure(ExitCode.NOT_ALL_VERIFIED, reason)
    is_opencl = job.files.source.language == "opencl"
    atomic = "atomic_add" if is_opencl else "atomicAdd"
    actions = {occurrence.action for occurrence in conflict.defect.occurrences}
    if conflict.loses_update:
        why = f"threads update one element, and a barrier would only hide the lost updates; use an atomic ({atomic})"
    elif actions == {"write"} and chains[0] == chains[-1] and not conflict.cures:
        why = "threads write one element in one statement; give each its own, let only one write, or use an atomic"
    elif conflict.scope is Scope.GRID and (limit := reason_against_grid_barrier(job, subject.kernel)):
        why = f"the threads are in different blocks, and {limit}; move the later access into a second kernel"
    else:
        rest = (
            "move the later access into a second kernel" if conflict.scope is Scope.GRID else "write to a second buffer"
        )
        why = f"{obstacle}; arrange that all threads pass one place between the accesses, or {rest}"
    return Failure(ExitCode.REPAIR_ERROR, f"no barrier cures {race}: {why}")
