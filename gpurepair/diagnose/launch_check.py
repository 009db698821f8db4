"""Gets a proof for one launch after another, under the conditions that those before have needed and any new ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from gpurepair.diagnose.contract import Contract, Judgement, read_requirement
from gpurepair.diagnose.refusals import oversized, refused_grid_barrier
from gpurepair.diagnose.replay import Examination
from gpurepair.diagnose.stated import breaks
from gpurepair.engine.inputs import Inputs
from gpurepair.errors import TimeLimitError
from gpurepair.ir.launch import Condition, Formula, Launch, Origin, Requirement
from gpurepair.ir.operations import AXES
from gpurepair.options import CheckOptions
from gpurepair.results import MEMORY_DEFECTS, Defect
from gpurepair.solvers.smt import Solver
from gpurepair.verifier.attempt import Attempt, Proof
from gpurepair.verifier.prover import Prover

_MOST_THREADS = 1 << 31
_MOST_ROUNDS = 12
_MOST_RETRIES = 8


class Failure(NamedTuple):
    defects: list[Defect]
    """The confirmed ones come first."""
    obstacle: str | None = None
    cures: Sequence[Judgement] = ()
    excluded: Sequence[Defect] = ()
    """The defects that those cure."""


class LaunchCheck:
    def __init__(self, prover: Prover, options: CheckOptions) -> None:
        self._prover, self._asked = prover, options
        self.conditions: list[Requirement] = []
        self._excluded: list[Defect] = []
        self._needs_test_values = False
        """Whether some launch could not be proved without them; the others are then not tried so."""

    def of(self, launch: Launch) -> Proof | Failure:
        prover = self._prover
        if refusal := refused_grid_barrier(prover, launch):
            return Failure([refusal])
        infers = self._asked.infer_conditions and not prover.kernel.contract_only
        held = [each for each in self.conditions if not breaks(prover.kernel, launch, each, prover.solver)]
        held = held if prover.cases(narrower := launch.given(held)) else []
        narrower, inherited, doubtful = narrower if held else launch, len(held), list[Requirement]()
        if infers and (doubtful := self._premises(narrower)):
            narrower = launch.given(held := held + doubtful)
        contract = Contract(prover, replace(launch, divisors=narrower.divisors)) if infers else None
        for _ in range(_MOST_ROUNDS):
            if contract:
                contract.is_in_use = bool(held)
            outcome = self._check(narrower, contract)
            if isinstance(outcome, Failure) and (smaller := self._without_huge_grids(launch, outcome)):
                launch, narrower = smaller, smaller.given(held)
                continue
            if isinstance(outcome, Proof):
                held, outcome = self._without_needless(launch, held, doubtful, outcome)
                break
            new = dict.fromkeys(each for cure in outcome.cures for each in cure.cure if each not in held)
            if not new or not prover.cases(narrower := launch.given([*held, *new])):
                break
            held += new
            doubtful += [each for cure in outcome.cures if not cure.is_needed for each in cure.cure]
            self._excluded += outcome.excluded
            if any(defect.confirmed for defect in outcome.defects):
                break
        self.conditions += [each for each in held[inherited:] if each not in self.conditions]
        if isinstance(outcome, Failure) and not (outcome.defects or outcome.obstacle):
            doubt = "no short list of ordinary conditions was found that rules out all of its kind"
            unproved = (replace(d, confirmed=False, conditional=False, approximation=doubt) for d in outcome.excluded)
            return Failure(list(unproved))
        return outcome

    def _premises(self, launch: Launch) -> list[Requirement]:
        """Without these, signals order nothing and quotients mean nothing, and no finding would point to them."""
        prover = self._prover
        tested = replace(launch, conditions=launch.conditions + launch.test_values)
        read = (read_requirement(prover.kernel, text) for text in prover.premises(tested))
        premises = [each for each in read if each and not breaks(prover.kernel, launch, each, prover.solver)]
        return premises if premises and prover.cases(launch.given(premises)) else []

    def refusals(self, launch: Launch) -> Iterator[Defect]:
        """The sizes past CUDA's limits that no condition on a caller's arguments rules out."""
        prover, seen = self._prover, set()
        for oversize in launch.oversizes if self._asked.checks_memory else ():
            stated = (*launch.required, *(each for each in self.conditions if isinstance(each, Condition)))
            is_callers = oversize.origin is not Origin.INPUT and self._asked.infer_conditions
            if (oversize.position, oversize.size.text) in seen:
                continue
            if (defect := oversized(oversize, stated if is_callers else (), prover.solver)) is None:
                continue
            seen.add((oversize.position, oversize.size.text))
            text = f"{oversize.size.text} <= {oversize.limit}"
            if not is_callers:
                yield defect
            elif cure := read_requirement(prover.kernel, text):
                self.conditions += [cure] if cure not in self.conditions else []
                self._excluded.append(replace(defect, conditional=True))
            else:
                yield replace(defect, confirmed=False, approximation="a caller may keep to the limit")

    def excluded_besides(self, defects: Sequence[Defect]) -> list[Defect]:
        """The defects that the conditions rule out, one for each place."""
        found = {
            (each.kind, frozenset(each.locations)): each for each in sorted(self._excluded, key=lambda d: d.confirmed)
        }
        listed = {(each.kind, frozenset(each.locations)) for each in defects}
        return [each for key, each in found.items() if key not in listed and self.conditions]

    def _without_needless(
        self, launch: Launch, held: list[Requirement], doubtful: list[Requirement], proof: Proof
    ) -> tuple[list[Requirement], Proof]:
        """A condition may have been taken on trust, or a later one may imply it."""
        prover = self._prover
        new = [each for each in held if each not in self.conditions]
        implied = [each for each in new if each not in doubtful and self._is_implied(launch, each, held)]
        with suppress(TimeLimitError):
            for condition in [*implied, *reversed([each for each in new if each in doubtful])][:_MOST_RETRIES]:
                rest = [each for each in held if each != condition]
                if weaker := prover.prove(launch.given(rest), lambda attempt: False, prover.solver.thrifty()):
                    held, proof = rest, weaker
        return held, proof

    def _is_implied(self, launch: Launch, condition: Requirement, held: list[Requirement]) -> bool:
        if not isinstance(condition, Condition):
            return False
        opposite = Condition(Formula("!", (condition.expression,)), "")
        inputs = Inputs(self._prover.kernel, launch.given([opposite, *(each for each in held if each != condition)]))
        return self._prover.solver.solve_quickly(inputs.conditions).impossible

    def _check(self, launch: Launch, contract: Contract | None) -> Proof | Failure:
        """For all values if that is easily proved, and otherwise for those that the file's `main` passes."""
        prover = self._prover
        tested = replace(launch, conditions=launch.conditions + launch.test_values)
        if not launch.test_values or not prover.cases(tested):
            return self._prove_or_examine(launch, contract)
        thrifty = prover.solver.thrifty()
        unproved: list[Attempt] = []

        def may_be_false_alarm(attempt: Attempt) -> bool:
            if (finding := attempt.first) is None or finding.kind in MEMORY_DEFECTS:
                return False
            unproved.append(attempt)
            return not finding.answer.found or bool(attempt.summary.unknowns.approximation_in(finding.formula))

        if not self._needs_test_values and (proof := prover.prove(launch, may_be_false_alarm, thrifty)):
            return proof
        self._needs_test_values = True
        outcome = self._prove_or_examine(tested, contract)
        if unproved and isinstance(outcome, Proof):
            outcome.warnings.append(_other_values(self._first_defect(unproved[-1].summary.inputs, thrifty), launch))
        return outcome

    def _prove_or_examine(self, launch: Launch, contract: Contract | None) -> Proof | Failure:
        examination = Examination(self._prover.solver, contract, self._prover.options.error_limit)
        solver = self._prover.solver.leaving_signs_to_caller(contract.unchecked if contract else frozenset())
        if proof := self._prover.prove(launch, examination.examine, solver):
            return proof
        defects = examination.defects()
        real, excluded = ([each for each in defects if each.conditional is side] for side in (False, True))
        return Failure(real, examination.obstacle, examination.cures, excluded)

    def _first_defect(self, inputs: Inputs, solver: Solver) -> Defect | None:
        """A confirmed defect, if the first finding gives one in time."""
        examination = Examination(solver, None, limit=1)
        with suppress(TimeLimitError):
            examination.examine(self._prover.attempt(inputs, solver=solver))
        return examination.defects()[0] if examination.is_confirmed else None

    def _without_huge_grids(self, launch: Launch, failure: Failure) -> Launch | None:
        """The launches in which a thread's number fits an int, if the defect found is in none of them."""
        found = [*failure.defects, *failure.excluded]
        witness = found[0].witness if found else None
        if self._asked.strict_overflow or witness is None:
            return None
        free = [f"gridDim.{axis}" for axis, size in zip(AXES, launch.grid, strict=True) if size is None]
        if self._asked.checks_memory:  # a grid that the program itself admits is no overflow to be assumed away
            free = [name for name in free if launch.origin_of([name]) < Origin.LIMITED]
        threads = dict(zip(AXES, map(int.__mul__, witness.grid, witness.block), strict=True))
        if all(threads[name[-1]] < _MOST_THREADS for name in free):
            return None
        pairs = ((name, f"blockDim.{name[-1]}") for name in free)
        bounds = (Condition(Formula("<", (Formula("*", p), _MOST_THREADS)), f"{p[0]} * {p[1]} < 2^31") for p in pairs)
        smaller = replace(launch, conditions=(*launch.conditions, *bounds))
        return smaller if self._prover.cases(smaller) else None


def _other_values(defect: Defect | None, launch: Launch) -> str:
    values = ", ".join(condition.text for condition in launch.test_values)
    if defect is None or defect.witness is None:
        return f"proved only for the values that the file passes ({values})"
    arguments = ", ".join(f"{name} = {value}" for name, value in defect.witness.arguments.items())
    safe = f"safe for the values that the file passes ({values})"
    return f"{defect.locations[0]}: {safe}, but not for {arguments or 'other launches'}: {defect.message}"
