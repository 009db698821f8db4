"""The verdict on a Triton kernel, over all the launches that were caught and all that they stand for.

Each launch is checked for the example's sizes, and then for every size that keeps its *ties*: what is true of the
example's inputs and may be taken for granted, such as their being contiguous. The ties that the proof turns out to need
are conditions. If only the examples are proved, that is the condition.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gpurepair.deadline import Deadline
from gpurepair.diagnose.replay import Examination
from gpurepair.errors import ExitCode, GpurepairError, TimeLimitError, UnsupportedError, UsageError
from gpurepair.ir.launch import Launch
from gpurepair.options import Options
from gpurepair.results import Defect, KernelResult, Verdict
from gpurepair.solvers.smt import Solver
from gpurepair.triton.caught import Caught, Neighbour
from gpurepair.triton.describing import AS_CALLED, AS_FILLED, Coverage, alternatives, in_tiles
from gpurepair.triton.launching import Call, Instance, Tie
from gpurepair.triton.proving import Questions
from gpurepair.verifier.attempt import Proof

_MOST_DROPS = 8  # attempts to do without a tie
_MOST_DEFECTS = 4  # of a neighbour
_SHARE_OF_TIME = 0.5  # of what is left of a kernel's, for sizes that are not the example's
_PROVED = (Verdict.VERIFIED, Verdict.UNREFUTED, Verdict.CONDITIONAL)


class Checked(NamedTuple):
    result: KernelResult
    faulty: Sequence[tuple[Instance, Defect]] = ()
    """Each defect that a repair might mend, with the code that has it."""


@dataclass
class _Evidence:
    """All that a set of proofs rests on."""

    proof: Proof = field(default_factory=Proof)
    coverage: Coverage = field(default_factory=Coverage)
    conditions: dict[str, None] = field(default_factory=dict)
    ties: dict[str, None] = field(default_factory=dict)

    def include(self, result: KernelResult) -> None:
        self.proof.include(Proof(list(result.assumptions), list(result.warnings)))
        self.conditions.update(dict.fromkeys(result.conditions))


def check_kernel(launches: Sequence[Caught], options: Options) -> Checked:
    """The launches are those of one kernel."""
    start, check = time.monotonic(), _KernelCheck(launches[0], options)
    result = check.run(launches)
    return Checked(replace(result, seconds=time.monotonic() - start, launch="read"), check.faulty)


class _KernelCheck:
    def __init__(self, first: Caught, options: Options) -> None:
        self._options, self._deadline = options, options.deadline()
        self._stated = {part.strip() for text in options.launch.requires for part in text.split(" or ")}
        self._blank = KernelResult(first.name, Verdict.VERIFIED, ExitCode.SUCCESS, first.position)
        self._failure: KernelResult | None = None
        self._examples, self._general = _Evidence(), _Evidence()
        self._excluded: list[Defect] = []
        self._proved: list[tuple[object, Launch]] = []
        self.faulty: list[tuple[Instance, Defect]] = []

    def run(self, launches: Sequence[Caught]) -> KernelResult:
        examples = []
        for caught in [each for each in launches if each.variants or each.error] or launches[:1]:
            try:
                examples.append(self._check_example(caught))
            except UsageError:
                raise
            except GpurepairError as error:
                unknown = replace(self._blank, verdict=Verdict.UNKNOWN, exit_code=error.exit_code, reason=str(error))
                self._failure = self._failure or unknown
            if self._failure and self._failure.verdict is Verdict.DEFECTIVE:
                break
        if self._failure:
            return self._result(self._examples)
        if AS_CALLED not in self._stated and AS_FILLED not in self._examples.conditions:
            self._deadline = Deadline(max(self._deadline.remaining * _SHARE_OF_TIME, 1e-3))
            is_general = False
            with suppress(GpurepairError):
                is_general = all(self._generalise(each) for each in examples if each.call.caught.has_wrapper)
            for caught in (each.call.caught for each in examples if not self._failure):
                for neighbour in caught.neighbours:
                    with suppress(GpurepairError):
                        self._try_neighbour(caught, neighbour)
            if is_general or self._failure:
                return self._result(self._general)
        if any(each.call.caught.has_wrapper for each in examples):
            self._examples.conditions[AS_CALLED] = None
        return self._result(self._examples)

    def _result(self, evidence: _Evidence) -> KernelResult:
        proof, result = evidence.proof, self._failure or self._blank
        needed = alternatives(each for each in evidence.ties if each not in self._stated)
        conditions = (*needed, *(each for each in evidence.conditions if each not in self._stated))
        if conditions and not self._failure:
            defects = tuple({(each.kind, frozenset(each.locations)): each for each in self._excluded}.values())
            result = replace(result, verdict=Verdict.CONDITIONAL, conditions=conditions, defects=defects)
            result = replace(result, exit_code=ExitCode.NOT_ALL_VERIFIED)
        stated = (each for each in (*evidence.ties, *evidence.conditions) if each in self._stated)
        assumed = (*evidence.coverage.texts(), *stated, *proof.assumptions, *proof.bounds.texts(), *proof.sizes.texts())
        assumptions = tuple(each for each in dict.fromkeys(assumed) if each and each not in conditions)
        return replace(result, assumptions=assumptions, warnings=tuple(dict.fromkeys(proof.warnings)))

    def _check_example(self, caught: Caught) -> Instance:
        if caught.error:
            raise caught.error
        if not caught.variants:
            raise UnsupportedError(f"{caught.origin}: the grid is empty, perhaps for lack of the data that sets it")
        call = Call(caught, Solver(self._deadline))
        instance = Instance(call, caught.variants[0])
        questions = Questions(instance, self._options, self._deadline)
        result = questions.verdict([call.example])
        if result.exit_code and (filled := instance.as_filled()):
            result = _with_contents(result, questions.verdict_as_filled(filled), instance)
        if result.verdict is Verdict.DEFECTIVE:
            result = _doubting_computed_indices(result, instance)
        if result.verdict is Verdict.UNREFUTED:
            self._blank = replace(self._blank, verdict=result.verdict, reason=result.reason)
        for evidence in (self._examples, self._general)[: 1 if caught.has_wrapper else 2]:
            evidence.coverage.add(call, caught.variants[:1], is_general=False)
            evidence.include(result)
        if result.verdict in _PROVED:
            self._exclude(instance, result.defects)
        else:
            self._fail(instance, result)
        return instance

    def _generalise(self, example: Instance) -> bool:
        """Returns whether it is proved for other sizes than the example's."""
        call = example.call
        self._general.coverage.add(call, call.caught.variants, is_general=True)
        return self._prove(example) and all(self._prove(Instance(call, each)) for each in call.caught.variants[1:])

    def _try_neighbour(self, caught: Caught, neighbour: Neighbour) -> None:
        """The proof is for the example's value of a constant. If another value has a defect, that is a condition."""
        text = f"{neighbour.symbol} == {caught.example[neighbour.symbol]}"
        if text in self._stated:
            return
        solver = Solver(self._deadline)
        call = Call(replace(caught, variants=(neighbour.variant,), inputs=(), guards=()), solver)
        instance, examination = Instance(call, neighbour.variant), Examination(solver.thrifty(), None, _MOST_DEFECTS)
        Questions(instance, self._options, self._deadline).proof([], examination)
        found = examination.defects() if examination.is_confirmed else []
        if defects := [each for each in found if each.confirmed and not instance.rests_on_data(each)]:
            self._general.ties[text] = None
            self._exclude(instance, defects)

    def _prove(self, instance: Instance) -> bool:
        ties, evidence = instance.call.ties, self._general
        kept = [each for each in ties if each.text in self._stated or each.text in evidence.ties]
        evidence.ties.update((each.text, None) for each in kept)
        if (key := (instance.kernel.blocks, instance.launch(kept))) in self._proved:
            return True
        questions = Questions(instance, self._options, self._deadline)
        if (self._proved or kept == ties) and (proof := questions.proof(kept)):
            evidence.proof.include(proof)
            self._proved.append(key)
            return True
        result = questions.verdict(ties) if questions.can_happen(ties) else self._blank
        if result.verdict is Verdict.DEFECTIVE and not _may_be_misuse(instance, result):
            self._fail(instance, result)
            return False
        self._exclude(instance, (each for each in result.defects if each.confirmed or result.verdict in _PROVED))
        if result.verdict not in _PROVED or any("gridDim." in each for each in result.conditions):
            return False  # A condition on the grid, which the wrapper chooses, may leave out the example itself.
        if not result.exit_code and kept != ties:
            ties = self._fewest(instance, questions, kept)
        evidence.include(result)
        evidence.ties.update((each.text, None) for each in ties)
        self._proved.append((instance.kernel.blocks, instance.launch(ties)))
        return True

    def _fewest(self, instance: Instance, questions: Questions, kept: list[Tie]) -> list[Tie]:
        """Ties that are enough for a proof, given that all of them are."""
        examination = Examination(Solver(self._deadline).thrifty(), None, limit=1)
        ties, best = instance.call.ties, None
        with suppress(TimeLimitError):
            if not self._proved and (best := questions.proof(kept, examination)):
                ties = kept
            droppable = [each for each in reversed(ties) if each not in kept]
            for tie in droppable[:_MOST_DROPS] if droppable[1:] else ():
                if proof := questions.proof(rest := [each for each in ties if each != tie]):
                    ties, best = rest, proof
        if best:
            self._general.proof.include(best)
        if examination.is_confirmed:
            self._excluded.append(replace(in_tiles(examination.defects()[0], instance), conditional=True))
        return ties

    def _exclude(self, instance: Instance, defects: Iterable[Defect]) -> None:
        told = [replace(in_tiles(each, instance), conditional=True) for each in defects]
        self._excluded += told
        self.faulty += [(instance, each) for each in told if each.confirmed]

    def _fail(self, instance: Instance, result: KernelResult) -> None:
        if self._failure is None or result.verdict is Verdict.DEFECTIVE:
            self._failure = replace(result, defects=tuple(in_tiles(each, instance) for each in result.defects))
            self.faulty[:0] = [(instance, each) for each in self._failure.defects if each.confirmed]


def _with_contents(general: KernelResult, filled: KernelResult, instance: Instance) -> KernelResult:
    """From the verdicts for any indices and for the example's. A defect that needs other indices may be no defect."""
    confirmed = [each for each in general.unconditional_defects if each.confirmed]
    if filled.verdict is Verdict.DEFECTIVE:
        return filled
    if general.verdict in _PROVED or not all(map(instance.rests_on_data, confirmed)):
        return general
    if filled.verdict not in _PROVED:
        return filled
    conditions, defects = (AS_FILLED, *filled.conditions), (*confirmed, *filled.defects)
    return replace(filled, verdict=Verdict.CONDITIONAL, conditions=conditions, defects=defects)


def _doubting_computed_indices(result: KernelResult, instance: Instance) -> KernelResult:
    """The simulator has confirmed such a defect only for indices of the solver's choosing."""
    confirmed = [each for each in result.unconditional_defects if each.confirmed]
    if not confirmed or not all(map(instance.rests_on_computed_indices, confirmed)):
        return result
    doubt = "it depends on indices that earlier code works out, and their values are not known"
    defects = (
        replace(each, confirmed=False, approximation=doubt) if each in confirmed else each for each in result.defects
    )
    reason = f"{confirmed[0].locations[0]}: {confirmed[0].message} is neither ruled out nor confirmed: {doubt}"
    return replace(result, verdict=Verdict.UNKNOWN, defects=tuple(defects), reason=reason)


def _may_be_misuse(instance: Instance, result: KernelResult) -> bool:
    """Whether the defects may need inputs that do not go together, in a way that the example does not show."""
    call = instance.call
    has_literals = any(literal > 1 for literal in call.caught.literals)
    return all(
        instance.rests_on_data(each)
        or (has_literals and each.kind != "overflow")
        or (bool(call.ties) and each.kind in ("bounds", "assertion"))
        for each in result.unconditional_defects
        if each.confirmed
    )
