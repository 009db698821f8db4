"""Asks all the questions of one summary: claims, divergence, races, and whether a loop waits."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from gpurepair.engine.argument_bounds import ArgumentBounds
from gpurepair.engine.summary import Summary
from gpurepair.ir.nodes import Position
from gpurepair.options import CheckOptions
from gpurepair.results import DefectKind
from gpurepair.solvers.smt import Solver
from gpurepair.verifier.claims import Claims
from gpurepair.verifier.collectives import trusted_agreement
from gpurepair.verifier.findings import Finding
from gpurepair.verifier.methods import Barriers
from gpurepair.verifier.models import ExecutionModel
from gpurepair.verifier.ordering import barrier_orders, own_scope
from gpurepair.verifier.pairing import Pairings
from gpurepair.verifier.races import Strictness
from gpurepair.verifier.safety import MemorySafety
from gpurepair.verifier.sizes import NeededSizes

DefectKey = tuple[DefectKind, frozenset[Position]]


@dataclass
class Proof:
    """That no defect is possible, with all that this rests on."""

    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    bounds: ArgumentBounds = field(default_factory=ArgumentBounds)
    sizes: NeededSizes = field(default_factory=NeededSizes)

    def include(self, other: Proof) -> None:
        self.assumptions += other.assumptions
        self.warnings += other.warnings
        self.bounds.include(other.bounds)
        self.sizes.include(other.sizes)


class Attempt:
    """Runs as far as its first finding when it is made."""

    def __init__(
        self, summary: Summary, options: CheckOptions, solver: Solver, method: Barriers, excused: Set[DefectKey]
    ) -> None:
        self.summary, self.options, self._solver, self._method, self._excused = (
            summary,
            options,
            solver,
            method,
            excused,
        )
        pairings = Pairings(summary)
        self._barriers = ExecutionModel.of(options).barriers
        self._convergence = self._barriers.convergence(pairings, solver)
        self._orders = barrier_orders(summary, self._convergence, own_scope)
        self._claims = Claims(pairings, solver, self._orders, options.only_arrays)
        self.races = method.races(pairings, solver, options, Strictness(lambda access: options.tolerate_same_value))
        self.races.settled.update(positions for kind, positions in excused if kind == "race")
        rest = (finding for finding in self._search() if (finding.kind, finding.positions) not in excused)
        self.first = next(rest, None)
        self.findings: Iterator[Finding] = chain((self.first,) if self.first else (), rest)
        """Each after the first is searched for only when it is asked for."""

    def _search(self) -> Iterator[Finding]:
        yield from self._claims.findings()
        if self.summary.inputs.kernel.contract_only:
            return
        divergences, orders = self._barriers.check(self._convergence, self._orders)
        yield from divergences
        yield from self._convergence.stuck_collectives()
        yield from self.races.strays() if self.options.races else ()
        yield from self.races.hangs()
        if self.options.races:
            yield from (race.finding for race in self.races.search(orders))
        yield from self.memory_faults()

    def memory_faults(self) -> Iterator[Finding]:
        if self.options.checks_memory:
            yield from (each for each in self._safety.findings() if (each.kind, each.positions) not in self._excused)

    @cached_property
    def _safety(self) -> MemorySafety:
        in_lock_step = self._method.keeps_order_of_text and self._barriers.keeps_aligned(self._convergence)
        return MemorySafety(self.summary, self._solver, self._claims, in_lock_step)

    @cached_property
    def obstacle(self) -> str | None:
        """What is outside the model, such as a loop that may wait: the rest of the proof takes every loop to end."""
        if self.summary.inputs.kernel.contract_only or self.races.obstacle:
            return self.races.obstacle
        loop = self._method.waits.first(self.summary, self._solver, self.races.ending_loops())
        return loop and f"{loop}: this loop may wait for another thread's write, and is not shown to end"

    @cached_property
    def proof(self) -> Proof | None:
        if self.first or self.obstacle:
            return None
        assumptions = [*self._claims.assumptions, *self.races.assumptions, *trusted_agreement(self.summary)]
        if place := self.summary.reads_high_bits:
            assumptions.append(f"it makes no difference where arrays lie, though {place} reads an address's high bits")
        if self._excused:
            assumptions.append("the defects that are already known are set aside")
        warnings = [
            f"{position}: threads write the same value to '{label}' with nothing to order them; this is tolerated"
            for label, position in self.races.tolerated.items()
        ]
        proof = Proof(assumptions, warnings, self.summary.overflow.bounds)
        if self.options.checks_memory:
            proof.assumptions += self._safety.assumptions
            proof.sizes = self._safety.bounds.needed_sizes()
        return proof
