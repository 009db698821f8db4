"""What to tell the user of a kernel that cannot be repaired."""

from __future__ import annotations

from gpurepair.errors import ExitCode
from gpurepair.ir.nodes import Scope
from gpurepair.repairer.files import Place
from gpurepair.repairer.job import Job
from gpurepair.repairer.trial import Trial
from gpurepair.repairer.verdicts import Failure
from gpurepair.verifier.placement import Conflict


class UnrepairableError(Exception):
    """Ends an attempt. The next one leaves these kernels as they are."""

    def __init__(self, failures: dict[int, Failure]) -> None:
        self.failures = failures


def is_beyond_barriers(job: Job, conflict: Conflict) -> bool:
    """Whether no restructuring could help either."""
    return conflict.loses_update or (conflict.scope is Scope.GRID and Scope.GRID not in job.scopes)


def _is_confirmed(job: Job, kernel: int, chains: list[list[Place]]) -> bool:
    """Whether the simulator has shown a race between the same two places."""
    places = {chain[-1] for chain in chains if chain}
    confirmed = (defect for defect in job.results[kernel].defects if defect.confirmed)
    return any(set(map(job.files.place, defect.locations)) == places for defect in confirmed)


def failure_of(job: Job, trial: Trial, kernel: int, conflict: Conflict, obstacle: str = "") -> Failure:
    """`obstacle` is why the code could not be restructured."""
    chains = [trial.places(position) for position in conflict.defect.locations]
    lines = list(dict.fromkeys(job.files.position(chain[-1]).line for chain in chains if chain))
    where = f" at line{'s' * (len(lines) > 1)} {' and '.join(map(str, lines))}" if lines else ""
    race = f"the {conflict.defect.message}{where}"
    if (conflict.approximate or not conflict.decided) and not _is_confirmed(job, kernel, chains):
        reason = f"no barrier avoids {race}, which may be a false alarm: {conflict.defect.approximation}"
        return Failure(ExitCode.NOT_ALL_VERIFIED, reason)
    is_opencl = job.files.source.language == "opencl"
    atomic = "atomic_add" if is_opencl else "atomicAdd"
    actions = {occurrence.action for occurrence in conflict.defect.occurrences}
    if conflict.loses_update:
        why = f"threads update one element, and a barrier would only hide the lost updates; use an atomic ({atomic})"
    elif actions == {"write"} and chains[0] == chains[-1] and not conflict.cures:
        why = "threads write one element in one statement; give each its own, let only one write, or use an atomic"
    elif is_beyond_barriers(job, conflict):
        limit = "OpenCL has no barrier between work-groups" if is_opencl else "--disable-grid forbids a grid barrier"
        why = f"the threads are in different blocks, and {limit}; move the later access into a second kernel"
    else:
        rest = (
            "move the later access into a second kernel" if conflict.scope is Scope.GRID else "write to a second buffer"
        )
        why = f"{obstacle}; arrange that all threads pass one place between the accesses, or {rest}"
    return Failure(ExitCode.REPAIR_ERROR, f"no barrier cures {race}: {why}")
