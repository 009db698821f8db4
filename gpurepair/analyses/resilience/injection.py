"""The ground truth: single bits flipped in the simulator, many copies of the launch at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from gpurepair.analyses.resilience.census import Census, margin_of
from gpurepair.deadline import Deadline
from gpurepair.ir.nodes import Block, Statement, Var
from gpurepair.simulator import Access, Arrays, Observer, Scenario, Step, Wave
from gpurepair.simulator.values import Vector, container, floats

SDC, BENIGN, CRASH = range(3)

_BATCH_LANES = 1 << 17
_BATCH_BYTES = 1 << 27

Progress = Callable[[int], object]
"""Is told how many more faults are done."""


@dataclass(frozen=True)
class Goal:
    """What makes a run right."""

    outputs: tuple[str, ...]
    """With none, every array counts."""
    tolerance: float

    def counts(self, name: str) -> bool:
        return not self.outputs or name in self.outputs


@dataclass(frozen=True)
class Faults:
    """Each vector has an entry for each fault."""

    sites: Vector
    """Indices into `Census.sites`."""
    threads: Vector
    turns: Vector
    """Which of the thread's executions of the site, from 0."""
    bits: Vector

    def __getitem__(self, part: slice) -> Faults:
        return Faults(self.sites[part], self.threads[part], self.turns[part], self.bits[part])


def draw_faults(census: Census, count: int, seed: int) -> Faults:
    """Every result that any thread computes is as likely to be hit as any other, and then each of its bits."""
    random, sites = np.random.default_rng(seed % 2**64), census.sites
    weights = np.array([site.executions for site in sites], np.float64)
    chosen = np.sort(random.choice(len(sites), count, p=weights / weights.sum()))
    threads, turns, bits = np.zeros((3, count), np.int64)
    for index in np.unique(chosen):
        site, these = sites[index], np.flatnonzero(chosen == index)
        ends = census.visits[site.label].cumsum()
        executions = random.integers(0, site.executions, len(these))
        threads[these] = ends.searchsorted(executions, side="right")
        turns[these] = ends[threads[these]] - executions - 1
        bits[these] = random.integers(0, site.bits, len(these))
    return Faults(chosen, threads, turns, bits)


def inject(
    scenario: Scenario,
    census: Census,
    faults: Faults,
    goal: Goal,
    deadline: Deadline,
    jobs: int = 1,
    progress: Progress | None = None,
) -> Vector:
    """The outcome of each fault. `scenario` is the one that `census.sized` gives."""
    lanes = len(next(iter(census.visits.values())))
    size = max(min(_BATCH_LANES // lanes, _BATCH_BYTES // max(sum(census.sizes.values()), 1)) - 1, 1)
    batches = [faults[start : start + size] for start in range(0, len(faults.sites), size)]
    outcomes = []
    # NumPy lets go of the interpreter's lock, so threads are enough.
    pool = ThreadPoolExecutor(jobs)
    try:
        for done in pool.map(lambda batch: _run_batch(scenario, census, batch, goal, deadline), batches):
            outcomes.append(done)
            if progress:
                progress(len(done))
    finally:
        pool.shutdown(cancel_futures=True)
    return np.concatenate(outcomes)


def _run_batch(scenario: Scenario, census: Census, faults: Faults, goal: Goal, deadline: Deadline) -> Vector:
    injector = _Injector(census, faults)
    run = scenario.run(deadline, [injector], copies=len(faults.sites) + 1)
    if run.stopped:
        # Some fault has used up the memory of all the copies: find out which.
        half = len(faults.sites) // 2
        if not half:
            return np.array([CRASH])
        parts = (faults[:half], faults[half:])
        return np.concatenate([_run_batch(scenario, census, part, goal, deadline) for part in parts])
    corrupted = np.zeros(len(faults.sites), bool)
    for name in filter(goal.counts, run.arrays.written):
        corrupted |= _differs(run.arrays, name, goal.tolerance)
    return np.where(injector.crashed[:-1], CRASH, np.where(corrupted, SDC, BENIGN))


def _differs(arrays: Arrays, name: str, tolerance: float) -> Vector:
    """For each copy of the launch but the last, which has no fault, whether its array is wrong."""
    rows, element = arrays.raw(name), arrays.storage(name).element
    if not element.is_float or rows.shape[1] % element.size:
        return np.asarray((rows[:-1] != rows[-1]).any(axis=1))
    bits = rows.view(container(element))
    copies, places = np.nonzero(bits[:-1] != bits[-1])
    found, right = (floats(part, element) for part in (bits[copies, places], bits[-1, places]))
    with np.errstate(all="ignore"):
        close = np.isclose(found.astype(np.float64), right.astype(np.float64), tolerance, 0, equal_nan=True)
    return np.bincount(copies[~close], minlength=len(rows) - 1) > 0


@dataclass
class _Pending:
    """The faults of one site, in the order of their lanes."""

    target: Var
    lanes: Vector
    turns_left: Vector
    flips: Vector


class _Injector(Observer):
    """Fault N goes into copy N. A copy crashes as a whole."""

    def __init__(self, census: Census, faults: Faults) -> None:
        self._census, self._faults = census, faults
        self._pending: dict[int, list[_Pending]] = defaultdict(list)
        self.crashed = np.zeros(len(faults.sites) + 1, bool)

    def began(self, wave: Wave) -> None:
        faults = self._faults
        for index in np.unique(faults.sites):
            site, copies = self._census.sites[index], np.flatnonzero(faults.sites == index)
            flips = (np.uint64(1) << faults.bits[copies].view(np.uint64)).astype(container(site.target.type))
            lanes = copies * wave.copy_size + faults.threads[copies]
            self._pending[id(site.statement)].append(_Pending(site.target, lanes, faults.turns[copies], flips))

    def executed(self, step: Step, statement: Statement) -> None:
        pendings: Sequence[_Pending] = self._pending.get(id(statement), ())
        for pending in pendings:
            places = np.minimum(step.lanes.searchsorted(pending.lanes), len(step.lanes) - 1)
            active = step.lanes[places] == pending.lanes
            due = active & (pending.turns_left == 0)
            pending.turns_left -= active
            if due.any():
                values = step.read(pending.target).copy()
                values[places[due]] ^= pending.flips[due]
                step.write(pending.target, values)

    def accessed(self, step: Step, access: Access) -> None:
        last = self._census.sizes.get(access.array.name, 0) if access.size is None else access.size
        margin = margin_of(access.array)
        bad = (access.offsets + margin).view(np.uint64) >= max(last - access.width + 1, 0) + 2 * margin
        if (alignment := alignment_of(access)) > 1:
            bad |= access.offsets & (alignment - 1) != 0
        if bad.any():
            self.failed(step, access.lanes[bad])

    def entered(self, step: Step, block: Block) -> None:
        for loop, iteration in step.iterations[-1:]:
            if iteration > self._census.hang_limit(loop):
                self.failed(step, step.lanes)

    def failed(self, step: Step, lanes: Vector) -> None:
        size = step.wave.copy_size
        copies = np.unique(lanes // size)
        self.crashed[copies] = True
        step.halt((copies[:, None] * size + np.arange(size)).ravel())


def alignment_of(access: Access) -> int:
    """What the GPU insists on."""
    declared: int = getattr(access.statement, "align", access.width)
    return min(declared, access.width & -access.width, 16)
