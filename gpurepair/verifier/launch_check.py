"""Checks a kernel for one launch: proves it, or finds defects and replays them, refining as it goes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from gpurepair.errors import TimeLimitError
from gpurepair.ir.nodes import Position
from gpurepair.options import CheckOptions
from gpurepair.results import Defect
from gpurepair.solvers.smt import Solver
from gpurepair.verifier.argument_bounds import ArgumentBounds
from gpurepair.verifier.dataflow import Dataflow
from gpurepair.verifier.executor import MODEST, THOROUGH
from gpurepair.verifier.inputs import Inputs
from gpurepair.verifier.proof import Proof
from gpurepair.verifier.summary import summarise
from gpurepair.verifier.witnesses import Witnesses

_MOST_DOUBTS = 3  # findings that do not replay, before the search gives up


@dataclass
class Checked:
    """With no defects, a proof."""

    defects: list[Defect] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    bounds: ArgumentBounds = field(default_factory=ArgumentBounds)

    def include(self, other: Checked) -> None:
        """The defects kept are those of one launch: the first that has a confirmed one, or else any."""
        self.assumptions += other.assumptions
        self.warnings += other.warnings
        self.bounds.include(other.bounds)
        if not self.defects or (other.confirmed and not self.confirmed):
            self.defects = other.defects

    @property
    def confirmed(self) -> bool:
        return any(defect.confirmed for defect in self.defects)


def check_launch(flow: Dataflow, inputs: Inputs, options: CheckOptions, solver: Solver) -> Checked:
    proof = Proof(summarise(flow, inputs, options, MODEST, solver), solver)
    could_refine = proof.summary.could_unroll
    checked = _conclude(proof, solver, 1 if could_refine else _MOST_DOUBTS)
    if checked.defects and not checked.confirmed:
        if could_refine:
            checked = _conclude(Proof(summarise(flow, inputs, options, THOROUGH, solver), solver), solver, _MOST_DOUBTS)
        if checked.defects and not checked.confirmed and not all(defect.specification for defect in checked.defects):
            checked.defects = list(Witnesses(proof.summary, solver).search()) or checked.defects
    return checked


def try_proof(flow: Dataflow, inputs: Inputs, options: CheckOptions, solver: Solver) -> Checked | None:
    """A proof if there is one, with no time spent on defects."""
    for unrolling in (MODEST, THOROUGH):
        proof = Proof(summarise(flow, inputs, options, unrolling, solver), solver)
        if (finding := next(proof.findings(), None)) is None:
            return _proved(proof)
        if not proof.summary.could_unroll or (
            finding.answer.found and not proof.summary.unknowns.approximation_in(finding.formula)
        ):
            break
    return None


def _proved(proof: Proof) -> Checked:
    warnings = [
        f"{position}: threads write the same value to '{label}' with nothing to order them; this is tolerated"
        for label, position in proof.races.tolerated.items()
    ]
    return Checked([], proof.assumptions, warnings, proof.summary.overflow.bounds)


def _conclude(proof: Proof, solver: Solver, most_doubts: int, most_defects: int | None = None) -> Checked:
    summary, witnesses = proof.summary, Witnesses(proof.summary, solver)
    defects: dict[tuple[str, frozenset[Position]], Defect] = {}
    doubts = 0
    for finding in proof.findings():
        if (key := (finding.kind, finding.positions)) in defects:
            continue
        defects[key] = finding.defect(summary)
        for seen in witnesses.confirm(finding):
            positions = frozenset(seen.locations)
            if (seen.kind, positions) == key:
                defects[key] = replace(
                    seen,
                    specification=finding.specification,
                    message=seen.message if seen.kind == "race" else finding.message,
                )
            elif seen.confirmed:
                defects.setdefault((seen.kind, positions), seen)
        proof.races.settled.update(positions for kind, positions in defects if kind == "race")
        doubts += not defects[key].confirmed
        confirmed = sum(defect.confirmed for defect in defects.values())
        if doubts >= (1 if confirmed else most_doubts) or len(defects) >= (most_defects or summary.options.error_limit):
            break
    if not defects:
        return _proved(proof)
    ranked = sorted(defects.values(), key=lambda defect: not defect.confirmed)
    return Checked(ranked[: max(summary.options.error_limit, 1)])


def first_defect(flow: Dataflow, inputs: Inputs, options: CheckOptions, solver: Solver) -> Defect | None:
    """A confirmed defect, if the first finding gives one in time."""
    try:
        proof = Proof(summarise(flow, inputs, options, MODEST, solver), solver)
        return next((defect for defect in _conclude(proof, solver, 1, 1).defects if defect.confirmed), None)
    except TimeLimitError:
        return None
