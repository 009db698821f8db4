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
from gpurepair.verifier.findings import Finding
from gpurepair.verifier.inputs import Inputs
from gpurepair.verifier.proof import Proof
from gpurepair.verifier.summarising import summarise
from gpurepair.verifier.summary import Summary
from gpurepair.verifier.witnesses import Witnesses

_MOST_DOUBTS = 3  # findings that do not replay, before the search gives up

_Defects = dict[tuple[str, frozenset[Position]], Defect]


@dataclass
class Checked:
    """With no defects, a proof."""

    defects: list[Defect] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    bounds: ArgumentBounds = field(default_factory=ArgumentBounds)

    def include(self, other: Checked) -> None:
        self.assumptions += other.assumptions
        self.warnings += other.warnings
        self.bounds.include(other.bounds)
        self.defects += other.defects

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
    defects: _Defects = {}
    limit = max(most_defects or proof.summary.options.error_limit, 1)
    doubts = 0
    try:
        for finding in proof.findings():
            if (finding.kind, finding.positions) not in defects:
                if not _replay(finding, Witnesses(proof.summary, solver), proof.summary, defects):
                    doubts += 1 if finding.answer.found else most_doubts  # its neighbours would be as hard
                proof.races.settled.update(positions for kind, positions in defects if kind == "race")
            confirmed = any(defect.confirmed for defect in defects.values())
            if doubts >= (1 if confirmed else most_doubts) or len(defects) >= limit:
                break
    except TimeLimitError:
        if not any(defect.confirmed for defect in defects.values()):
            raise
    if not defects:
        return _proved(proof)
    return Checked(sorted(defects.values(), key=lambda defect: not defect.confirmed)[:limit])


def _replay(finding: Finding, witnesses: Witnesses, summary: Summary, defects: _Defects) -> bool:
    """Add the finding and whatever else its replay shows. Returns whether the finding itself is confirmed."""
    key = (finding.kind, finding.positions)
    observed, witness = ((), None) if finding.may_be_fenced(summary) else witnesses.confirm(finding)
    defects[key] = replace(finding.defect(summary), witness=witness)
    for seen in observed:
        if (seen_key := (seen.kind, frozenset(seen.locations))) == key:
            message = seen.message if seen.kind == "race" else finding.message
            defects[key] = replace(seen, specification=finding.specification, message=message)
        elif seen.confirmed and not (seen_key in defects and defects[seen_key].confirmed):
            defects[seen_key] = seen
    return defects[key].confirmed


def first_defect(flow: Dataflow, inputs: Inputs, options: CheckOptions, solver: Solver) -> Defect | None:
    """A confirmed defect, if the first finding gives one in time."""
    try:
        proof = Proof(summarise(flow, inputs, options, MODEST, solver), solver)
        return next((defect for defect in _conclude(proof, solver, 1, 1).defects if defect.confirmed), None)
    except TimeLimitError:
        return None
