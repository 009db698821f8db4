"""Asks the verifier about one instance of a Triton kernel, with what the user requires of its arguments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpurepair.deadline import Deadline
from gpurepair.diagnose import verify_kernel
from gpurepair.diagnose.replay import Examination
from gpurepair.diagnose.witnesses import replay_briefly
from gpurepair.ir.launch import Condition, Formula, Launch
from gpurepair.ir.nodes import I64, Kernel, Parameter, Var
from gpurepair.launches.conditions import read_condition
from gpurepair.launches.given import given_values
from gpurepair.options import Options
from gpurepair.results import KernelResult, Verdict
from gpurepair.solvers.smt import Solver
from gpurepair.triton.caught import LARGEST_SIZE
from gpurepair.triton.describing import is_about_inputs
from gpurepair.triton.launching import Instance, Tie
from gpurepair.triton.overwrites import with_overwrites_confirmed
from gpurepair.verifier.attempt import Attempt, Proof
from gpurepair.verifier.prover import Prover


class Questions:
    def __init__(self, instance: Instance, options: Options, deadline: Deadline) -> None:
        self._instance, self._options, self._deadline = instance, options, deadline
        self._prover = Prover(instance.kernel, options.check, Solver(deadline))

    def can_happen(self, ties: Sequence[Tie]) -> bool:
        """A tie may fix a size, and so rule a variant out. The example's variant is never ruled out."""
        instance = self._instance
        return instance.variant is instance.call.caught.variants[0] or bool(self._prover.cases(instance.launch(ties)))

    def verdict(self, ties: Sequence[Tie], kernel: Kernel | None = None) -> KernelResult:
        """`kernel` stands in for the instance's own."""
        kernel, launch = _with_sizes_as_parameters(kernel or self._instance.kernel, self._instance.launch(ties))
        launches, check = [self._required(kernel, launch)], self._options.check
        result = verify_kernel(kernel, launches, check, self._deadline)
        if any(each.startswith("gridDim.") for each in result.conditions):  # The wrapper has chosen the grid.
            plain = verify_kernel(kernel, launches, replace(check, infer_conditions=False), self._deadline)
            result = plain if plain.verdict is Verdict.DEFECTIVE else result
        return with_overwrites_confirmed(result, kernel, self._instance, check, self._deadline)

    def verdict_as_filled(self, kernel: Kernel) -> KernelResult:
        """For the example's sizes and indices. The solver follows only small tables, so the example is also run."""
        instance, result = self._instance, self.verdict([self._instance.call.example], kernel)
        if result.verdict not in (Verdict.UNKNOWN, Verdict.CONDITIONAL):
            return result
        known = {each.name for each in kernel.arrays if each.immutable}
        seen = replay_briefly(kernel, instance.example_run(), self._options.check, self._deadline)
        defects = tuple(each for each in seen if each.confirmed and not instance.rests_on_data(each, known))
        return (
            replace(result, verdict=Verdict.DEFECTIVE, reason=None, defects=defects, conditions=())
            if defects
            else result
        )

    def proof(self, ties: Sequence[Tie], examination: Examination | None = None) -> Proof | None:
        """With little effort, and no search for conditions. The `examination` is shown why there is none."""

        def on_failure(attempt: Attempt) -> bool:
            if examination and attempt.first and attempt.first.answer.found:
                examination.examine(attempt)
            return False

        if not self.can_happen(ties):
            return Proof()
        launch = self._required(self._instance.kernel, self._instance.launch(ties))
        proof = self._prover.prove(launch, on_failure, self._prover.solver.thrifty())
        if proof:
            proof.assumptions += self._instance.kernel.assumptions
        return proof

    def _required(self, kernel: Kernel, launch: Launch) -> Launch:
        """A launch that the script makes is checked even if it breaks what the user requires."""
        given = self._options.launch
        texts = [each for each in given.requires if not is_about_inputs(each)]
        stated = [each for text in texts for each in read_condition(text, [kernel], must_apply=False)[0] or ()]
        if (narrower := launch.given([*stated, *given_values(kernel, given).values()])) is launch:
            return launch
        return narrower if Prover(kernel, self._options.check, self._prover.solver).cases(narrower) else launch


def _with_sizes_as_parameters(kernel: Kernel, launch: Launch) -> tuple[Kernel, Launch]:
    """A condition or a witness may then name a size that the kernel is not passed: `each(rows) < out.shape[0]`."""
    sizes = {name: limits for name, limits in launch.host_variables.items() if limits[1] == LARGEST_SIZE}
    parameters = (Parameter(name, Var(name, I64), index=len(kernel.parameters) + n) for n, name in enumerate(sizes))
    ranges = (
        Formula(op, (name, end)) for name, ends in sizes.items() for op, end in zip((">=", "<="), ends, strict=True)
    )
    return replace(kernel, parameters=(*kernel.parameters, *parameters)), replace(
        launch,
        conditions=(*launch.conditions, *(Condition(each, "") for each in ranges)),
        host_variables={name: limits for name, limits in launch.host_variables.items() if name not in sizes},
    )
