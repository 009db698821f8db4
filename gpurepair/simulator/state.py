"""What all parts of the simulator share while a wave runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gpurepair.ir.flow import Loop
from gpurepair.ir.nodes import Copy, Operand, Statement, Var
from gpurepair.options import CheckOptions
from gpurepair.results import Defect, DefectKind, Occurrence, Witness
from gpurepair.simulator import dataflow
from gpurepair.simulator.causal_races import CausalRaces
from gpurepair.simulator.causality import Causality
from gpurepair.simulator.fills import key_of
from gpurepair.simulator.findings import Finding, Findings
from gpurepair.simulator.observer import Iterations, Observer
from gpurepair.simulator.plan import Plan
from gpurepair.simulator.races import RaceCheck
from gpurepair.simulator.registers import Registers
from gpurepair.simulator.values import Vector, spread
from gpurepair.simulator.wave import Wave

MOST_CAUSAL_LANES = 1 << 14
"""A vector clock has an entry for each."""


@dataclass(frozen=True)
class Limits:
    iterations: int = 100_000
    """A loop that goes round more often than this, without leaving, is taken not to end."""
    steps: int | None = None
    """For the whole run. A statement is a step, and one more for every 512 lanes that execute it."""
    steps_after_defect: int | None = None
    """How long the run goes on once something has been found."""
    array_bytes: int = 1 << 28
    """How much of one array may be touched, beyond what the caller has passed."""


def _suits_vector_clocks(plan: Plan, launch: Witness) -> bool:
    blocks = math.prod(launch.grid) if launch.blocks is None else len(launch.blocks)
    copies = any(isinstance(each, Copy) and each.mode == "group" for each in dataflow.statements(plan.kernel))
    return blocks * math.prod(launch.block) <= MOST_CAUSAL_LANES and not (copies or plan.has_partial_barrier)


class State:
    """It is the `Step` that observers are given."""

    def __init__(
        self, plan: Plan, launch: Witness, options: CheckOptions, limits: Limits, observers: Sequence[Observer]
    ) -> None:
        self.plan = plan
        self.launch = launch
        self.options = options
        self.limits = limits
        self.observers = observers
        self.findings = Findings()
        self.is_causal = plan.is_pipeline or (plan.has_flags and _suits_vector_clocks(plan, launch))
        """Whether happens-before is kept in vector clocks, and not in the times of barriers."""
        self.causal_races = CausalRaces(options, self.findings, plan) if options.races and self.is_causal else None
        self.races = self.causal_races or (
            RaceCheck(options, self.findings, plan.has_warp_barrier) if options.races else None
        )
        self.progress = 0
        """It grows whenever something happens that a polling loop might be waiting for."""
        self.loops: tuple[Loop, ...] = ()
        self.counters: dict[Loop, int] = {}
        self.newly_halted = False
        self._positions = {loop: loop.position for loop in plan.loop_end}

    def begin(self, wave: Wave, fixed: dict[Operand, Vector]) -> None:
        self.wave = wave
        self.registers = Registers(wave, fixed)
        if self.races:
            self.races.begin(wave)
        for observer in self.observers:
            observer.began(wave)

    @property
    def causality(self) -> Causality | None:
        return self.causal_races.causality if self.causal_races else None

    @property
    def lanes(self) -> Vector:
        return self.registers.lanes

    @property
    def iterations(self) -> Iterations:
        return tuple((self._positions[loop], self.counters[loop]) for loop in self.loops)

    def read(self, operand: Operand) -> Vector:
        return spread(self.registers[operand], len(self.registers.lanes))

    def write(self, variable: Var, values: Vector) -> None:
        self.registers[variable] = values

    def halt(self, lanes: Vector) -> None:
        self.wave.halt(lanes)
        self.newly_halted = True

    def key_for(self, variable: Var) -> Vector:
        """Seeds a made-up value, differently in each iteration."""
        return key_of(f"{variable.name}{[self.counters[loop] for loop in self.loops]}", self.launch.seed)

    def fail(self, lanes: Vector, halt: bool = True) -> None:
        if halt:
            self.halt(lanes)
        for observer in self.observers:
            observer.failed(self, lanes)

    def report(self, kind: DefectKind, message: str, statement: Statement, lane: int, **details: object) -> None:
        """Note a defect of one thread. `details` are further fields of the `Defect`."""
        key = (id(statement), message)
        if key not in self.findings.seen:
            where = Occurrence(statement.position, "check", self.wave.thread(lane), self.iterations)
            defect = Defect(kind, message, (where,), **details)  # type: ignore[arg-type]
            self.findings.seen[key] = Finding(defect, (statement,))
