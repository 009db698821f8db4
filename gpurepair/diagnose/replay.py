"""Replays the findings of a failed attempt in the simulator, and sorts them into defects, conditions and doubts."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import islice

from gpurepair.diagnose.contract import Contract, Judgement
from gpurepair.diagnose.defects import has_global_signals, is_between_blocks, is_same, possible_defect, with_allocation
from gpurepair.diagnose.witnesses import Witnesses
from gpurepair.engine.policy import MODEST
from gpurepair.engine.summary import Summary
from gpurepair.errors import TimeLimitError
from gpurepair.ir.nodes import Position
from gpurepair.results import Defect
from gpurepair.solvers.smt import Solver
from gpurepair.verifier.attempt import Attempt
from gpurepair.verifier.findings import Finding

_MOST_UNCONFIRMED = 3  # findings that do not replay, before the search gives up

_Defects = dict[tuple[str, frozenset[Position]], Defect]


class Examination:
    """Is shown the attempts that fail for one launch, and keeps what the last came to."""

    def __init__(self, solver: Solver, contract: Contract | None, limit: int) -> None:
        """With no `contract`, every finding that can be replayed is a defect."""
        self._solver, self._contract, self._limit = solver, contract, max(limit, 1)
        self._first: Attempt | None = None
        self._defects: _Defects = {}
        self.cures: list[Judgement] = []
        """Those of the conditional defects."""
        self.obstacle: str | None = None
        self._has_unknown_protocol = False
        """Whether global atomics may order accesses if they start from the right values, which no replay knows."""

    def examine(self, attempt: Attempt) -> bool:
        """Returns whether there are findings, none of which is confirmed or cured yet."""
        if is_first := attempt.summary.policy.unrolling is MODEST:
            self._first = attempt
        self._defects, self.cures = {}, []
        self._has_unknown_protocol = has_global_signals(attempt.summary) and not attempt.races.sees_patterns
        try:
            self._go_through(attempt, may_refine=is_first and attempt.summary.could_unroll)
        except TimeLimitError:
            if not self.is_confirmed:
                raise
        if self.is_confirmed or self.cures:
            return False
        self.obstacle = attempt.obstacle
        return bool(self._defects)

    @property
    def is_confirmed(self) -> bool:
        return any(defect.confirmed and not defect.conditional for defect in self._defects.values())

    def defects(self) -> list[Defect]:
        """The confirmed ones come first. If there is none, a few ordinary launches are tried as well."""
        found = sorted(self._defects.values(), key=lambda defect: (defect.conditional, not defect.confirmed))
        is_stated = not self.obstacle and all(defect.specification for defect in found)
        if self._first is None or self.is_confirmed or self.cures or is_stated:
            return found[: self._limit]
        summary = self._first.summary
        seen = Witnesses(summary, self._first.options, self._solver).search(partial(self._is_plain, summary))
        return (list(seen) or found)[: self._limit]

    def _go_through(self, attempt: Attempt, may_refine: bool) -> None:
        """The search ends at the first cure, or once a few findings have not replayed."""
        witnesses, defects = Witnesses(attempt.summary, attempt.options, self._solver), self._defects
        patience, unconfirmed = 1 if may_refine else _MOST_UNCONFIRMED, 0
        for finding in attempt.findings:
            if (finding.kind, finding.positions) not in defects:
                if not self._settle(finding, witnesses, attempt.summary, may_refine):
                    unconfirmed += 1 if finding.answer.found else patience  # its neighbours would be as hard
                attempt.races.settled.update(positions for kind, positions in defects if kind == "race")
            is_cured = bool(self.cures) and not self.is_confirmed
            if is_cured or unconfirmed >= (1 if self.is_confirmed else patience) or len(defects) >= self._limit:
                break
        if not (may_refine or self.is_confirmed or self.cures) and {kind for kind, _ in defects} == {"race"}:
            # A race that stays in doubt must not keep a plain overrun out of the report.
            for finding in (each for each in islice(attempt.memory_faults(), 1) if each.answer.found):
                self._settle(finding, witnesses, attempt.summary, may_refine)
                if not self.is_confirmed:
                    self._defects, self.cures = {key: each for key, each in defects.items() if key[0] == "race"}, []

    def _settle(self, finding: Finding, witnesses: Witnesses, summary: Summary, may_refine: bool) -> bool:
        """Returns whether it is confirmed or cured."""
        key, contract = (finding.kind, finding.positions), self._contract
        is_exact = finding.answer.found and not summary.unknowns.approximation_in(finding.formula)
        replayed = None
        if contract and (judgement := contract.at_sight(summary, finding)):
            replayed = self._replay(finding, witnesses, summary, is_brief=True)
            if not replayed.confirmed:
                return self._record(replayed, judgement)
        # A closer look at the loops may rule it out with no condition at all.
        if contract is None or (may_refine and not is_exact and not contract.is_in_use):
            self._defects[key] = replayed = self._replay(finding, witnesses, summary)
            if contract is None or not (replayed.confirmed or contract.if_grid_covers_data(summary, finding)):
                return replayed.confirmed
            del self._defects[key]
        judgement = contract.judge(summary, finding)
        if judgement.doubt:
            replayed = replace(possible_defect(finding, summary), approximation=judgement.doubt)
        elif replayed is None or judgement.finding is not finding:
            replayed = self._replay(judgement.finding, witnesses, summary, is_brief=bool(judgement.cure))
        if not (replayed.confirmed or judgement.cure):
            judgement = contract.last_resort(summary, finding) or judgement
        return self._record(replayed, judgement)

    def _record(self, defect: Defect, judgement: Judgement) -> bool:
        finding = judgement.finding
        self._defects[finding.kind, finding.positions] = replace(defect, conditional=bool(judgement.cure))
        self.cures += [judgement] if judgement.cure else []
        return defect.confirmed or bool(judgement.cure)

    def _replay(self, finding: Finding, witnesses: Witnesses, summary: Summary, is_brief: bool = False) -> Defect:
        """The finding as a defect. Whatever else its replay shows is added to the others."""
        is_doubtful = self._has_unknown_protocol and is_between_blocks(finding, summary)
        observed, witness = ((), None) if is_doubtful else witnesses.confirm(finding, is_brief)
        defect = replace(possible_defect(finding, summary, is_doubtful), witness=witness)
        for seen in observed:
            key = seen.kind, frozenset(seen.locations)
            if is_same(seen, finding):
                message = seen.message if seen.kind in ("race", "overflow", "deadlock") else finding.message
                defect = replace(
                    defect if defect.confirmed else seen, specification=finding.specification, message=message
                )
            elif (
                seen.confirmed
                and not is_brief
                and (seen.kind == finding.kind == "divergence" or self._is_plain(summary, seen))
            ):
                self._defects[key] = known if (known := self._defects.get(key)) and known.confirmed else seen
        return with_allocation(defect, finding)

    def _is_plain(self, summary: Summary, defect: Defect) -> bool:
        if (
            self._has_unknown_protocol
            and defect.kind == "race"
            and len({each.thread.block for each in defect.occurrences if each.thread}) > 1
        ):
            return False
        return self._contract is None or self._contract.reliance.is_plain(summary, defect)
