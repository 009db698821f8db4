"""Running a whole launch, and replaying a witness."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gpurepair.deadline import Deadline
from gpurepair.errors import TimeLimitError, UsageError
from gpurepair.ir.nodes import BF16, Array, Kernel, Space
from gpurepair.options import CheckOptions
from gpurepair.results import Defect, Witness
from gpurepair.simulator.approximation import judge
from gpurepair.simulator.dataflow import NULL
from gpurepair.simulator.fills import Pattern
from gpurepair.simulator.findings import Interruption
from gpurepair.simulator.layout import Contents, Layout, array_names
from gpurepair.simulator.memory import Memory
from gpurepair.simulator.observer import Observer
from gpurepair.simulator.overflow import OverflowCheck
from gpurepair.simulator.plan import Plan
from gpurepair.simulator.safety import AccessCheck
from gpurepair.simulator.scheduler import Scheduler, StoppedError
from gpurepair.simulator.state import MOST_CAUSAL_LANES, Limits, State
from gpurepair.simulator.storage import OutOfRoomError, Storage
from gpurepair.simulator.values import Vector, container, decode
from gpurepair.simulator.wave import WAVE_LANES, Geometry

REPLAY_LIMITS = Limits(iterations=20_000, steps=200_000, array_bytes=1 << 23)
"""About a second or two."""

_GARBAGE = (Pattern(130, 250), Pattern(math.nan, math.nan))
_MOST_LANES = 1 << 22
_MOST_LANES_REPLAYED = 1 << 16
_PIPELINE_LANES = 1 << 11


class Arrays(Mapping[str, Vector]):
    """Global and constant memory after a run, by the names in the source. An array is built when it is asked for.

    It has the type and shape of the one that was passed in. Otherwise it is flat, and reaches as far as its size or
    the furthest access. With several copies of the launch, the first axis is the copy.
    """

    def __init__(self, kernel: Kernel, layout: Layout, memory: Memory, given: Mapping[str, Contents]) -> None:
        self._layout, self._memory = layout, memory
        self._every_name = array_names(kernel)
        self._given = {self._every_name[name]: value for name, value in given.items()}
        self._names = {
            array.label if self._every_name[array.label] == array.name else array.name: array.name
            for array in kernel.arrays
            if array.space in (Space.GLOBAL, Space.CONSTANT) and layout.actual[array.name] != NULL
        }

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, name: str) -> Vector:
        rows, storage = self.raw(name), self.storage(name)
        copies = rows.shape[:1] if len(rows) > 1 else ()
        given = self._given.get(self._every_name[name])
        if isinstance(given, np.ndarray) and given.nbytes == rows.shape[1]:
            values = rows.view(given.dtype).reshape(copies + given.shape)
            return decode(values, BF16) if storage.element == BF16 and given.dtype == np.uint16 else values
        if rows.shape[1] % storage.element.size == 0:
            rows = decode(rows.view(container(storage.element)), storage.element, storage.array.signed)
        return rows if copies else rows[0]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def length(self, name: str) -> int:
        """In bytes."""
        return self.storage(name).length

    def raw(self, name: str) -> Vector:
        """A row of bytes for each copy of the launch."""
        try:
            return self.storage(name).contents().copy()
        except OutOfRoomError:
            raise UsageError(f"the kernel's accesses make '{name}' too large to hold; give it a size") from None

    def storage(self, name: str) -> Storage:
        actual = self._layout.actual[self._every_name[name]]
        if actual == NULL:
            raise KeyError(name)
        return self._memory.storage(actual)

    @property
    def written(self) -> tuple[str, ...]:
        return tuple(name for name in self if self.storage(name).written)


@dataclass(frozen=True)
class Run:
    defects: tuple[Defect, ...]
    """None, if the launch breaks one of the kernel's assumptions."""
    arrays: Arrays = field(repr=False)
    interruptions: tuple[Interruption, ...] = ()
    """Why some threads did not finish: an endless loop, a trap, a limit; also a broken assumption."""
    guesses: tuple[Interruption, ...] = ()
    """The values that the simulator had to make up."""
    steps: int = 0
    stopped: bool = False
    """Whether a limit on steps or memory ended the run for all threads."""


class _Simulation:
    def __init__(
        self,
        plan: Plan,
        launch: Witness,
        arrays: Mapping[str, Contents],
        options: CheckOptions,
        limits: Limits,
        observers: Sequence[Observer],
        deadline: Deadline,
    ) -> None:
        _check_shape(launch, plan.kernel)
        self.state = State(plan, launch, options, limits, observers)
        self._steps_after_defect = 0
        self.layout = Layout(plan, launch, arrays, limits.array_bytes)
        self.memory = Memory(self.state, self.layout)
        self._arrays, self._accesses = arrays, AccessCheck(self.state, self.layout)
        if options.checks_memory:
            self.state.observers = (*observers, self._accesses, OverflowCheck(self.state))
        self.steps = 0
        self.stopped = False
        self._deadline = deadline

    def run(self, copies: int = 1) -> None:
        state, kernel = self.state, self.state.plan.kernel
        geometry = Geometry(state.launch, kernel.warp_size, state.options.warp_sync, copies, kernel.cluster)
        together = state.plan.has_grid_barrier
        if geometry.stride * (geometry.blocks * copies if together or copies > 1 else 1) > _MOST_LANES:
            raise UsageError(f"cannot simulate more than {_MOST_LANES:,} threads that must run together")
        if together and geometry.blocks < math.prod(state.launch.grid):
            state.findings.doubt = "a grid barrier that only some of the blocks were run up to"
        together |= state.plan.has_flags and geometry.stride * geometry.blocks <= 2 * MOST_CAUSAL_LANES
        for observer in state.observers:
            observer.started(self.memory)
        with np.errstate(all="ignore"):
            fixed = self.layout.fixed_values()
            try:
                for wave in geometry.waves(together, _PIPELINE_LANES if state.is_causal else WAVE_LANES):
                    state.begin(wave, fixed)
                    self.memory.begin()
                    scheduler = Scheduler(state, self.memory, self._spend)
                    scheduler.run()
                    if scheduler.endless:
                        break
            except StoppedError:
                self.stopped = True

    def defects(self, witness: Witness) -> tuple[Defect, ...]:
        state = self.state
        for array, reads in self._accesses.unwritten.items():
            if self._depends_on_start_of(array):
                state.findings.seen.update({(key, "uninitialised"): each for key, each in reads.items()})
        return judge(state.findings, state.plan, self.layout, witness)[: state.options.error_limit or None]

    def _depends_on_start_of(self, array: Array) -> bool:
        """Whether the run comes out otherwise when a shared array starts with other garbage."""
        state, launch = self.state, self.state.launch
        launch = replace(launch, cells={name: cells for name, cells in launch.cells.items() if name != array.name})
        limits = replace(state.limits, steps=self.steps - 1 if self.stopped else None, steps_after_defect=None)
        options = replace(state.options, races=False)
        for garbage in _GARBAGE[: 1 + self.layout.element(array.name).is_float]:
            arrays = {**self._arrays, array.name: garbage}
            other = _Simulation(state.plan, launch, arrays, options, limits, (), self._deadline)
            try:
                other.run()
            except (TimeLimitError, UsageError, OverflowError):
                return False
            if other.memory.results != self.memory.results:
                return True
        return False

    def _spend(self, steps: int) -> None:
        state = self.state
        self.steps += steps
        self._deadline.check()
        if state.findings.seen and state.limits.steps_after_defect is not None:
            self._steps_after_defect += steps
            if self._steps_after_defect > state.limits.steps_after_defect:
                raise StoppedError
        if state.limits.steps is not None and self.steps > state.limits.steps:
            position = state.loops[-1].position if state.loops else state.plan.kernel.position
            state.findings.interrupt(position, f"the run has not ended after {state.limits.steps:,} steps")
            raise StoppedError


def _check_shape(launch: Witness, kernel: Kernel) -> None:
    if any(size % part for size, part in zip(launch.grid, kernel.cluster, strict=True)):
        raise UsageError(f"a grid of {launch.grid} blocks is no whole number of clusters of {kernel.cluster}")
    if min(*launch.block, *launch.grid) < 1 or math.prod(launch.grid) >= 1 << 63:
        raise UsageError(f"cannot launch a grid of {launch.grid} blocks of {launch.block} threads")
    if launch.blocks is not None and not launch.blocks:
        raise UsageError("no block is chosen to run")
    for block in launch.blocks or ():
        if not all(0 <= index < size for index, size in zip(block, launch.grid, strict=True)):
            raise UsageError(f"block {block} lies outside the grid of {launch.grid}")


def simulate(
    kernel: Kernel,
    launch: Witness,
    arrays: Mapping[str, Contents] | None = None,
    options: CheckOptions | None = None,
    deadline: Deadline | None = None,
    *,
    limits: Limits | None = None,
    observers: Sequence[Observer] = (),
    copies: int = 1,
) -> Run:
    """Run a launch. `arrays` gives memory its contents, and is not changed; the rest is filled as `launch` says.

    Several `copies` of the launch run side by side, with no race check; `observer.py` says what for. Raises
    UsageError for a launch that does not suit the kernel, and TimeLimitError.
    """
    options = options or CheckOptions()
    if copies > 1:
        options = replace(options, races=False)
    arrays = arrays or {}
    simulation = _Simulation(
        Plan(kernel), launch, arrays, options, limits or Limits(), observers, deadline or Deadline()
    )
    simulation.run(copies)
    findings = simulation.state.findings
    return Run(
        simulation.defects(launch),
        Arrays(kernel, simulation.layout, simulation.memory, arrays),
        tuple(filter(None, (findings.broken_assumption, *findings.interruptions))),
        tuple(dict.fromkeys(Interruption(s.position, what) for s, what in findings.guesses.values())),
        simulation.steps,
        simulation.stopped,
    )


def replay(
    kernel: Kernel,
    witness: Witness,
    options: CheckOptions,
    deadline: Deadline,
    limits: Limits = REPLAY_LIMITS,
) -> tuple[Defect, ...]:
    """The defects that a witness shows before it ends, or the limits or the deadline do. A bad witness shows none.

    A defect that may rest on a guessed value is not `confirmed`, and names the guess as its `approximation`.
    """
    plan = Plan(kernel)
    if (plan.has_grid_barrier or plan.has_flags) and math.prod((*witness.grid, *witness.block)) <= _MOST_LANES_REPLAYED:
        witness = replace(witness, blocks=None)
    try:
        simulation = _Simulation(plan, witness, {}, options, limits, (), deadline)
    except UsageError:
        return ()
    try:
        simulation.run()
    except TimeLimitError:
        pass
    except (UsageError, OverflowError):
        return ()
    return simulation.defects(witness)
