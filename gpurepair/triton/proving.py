"""Asks the verifier about one instance of a Triton kernel, with what the user requires of its arguments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpurepair.deadline import Deadline
from gpurepair.diagnose import verify_kernel
from gpurepair.diagnose.replay import Examination
from gpurepair.diagnose.witnesses import replay_briefly
from gpurepair.errors import GpurepairError, UsageError
from gpurepair.frontend.scalars import suggestion
from gpurepair.ir.launch import Condition, Formula, Launch
from gpurepair.ir.nodes import I64, Kernel, Parameter, Var
from gpurepair.launches.conditions import read_condition
from gpurepair.launches.given import check_names, given_values
from gpurepair.options import Options
from gpurepair.results import KernelResult, Verdict
from gpurepair.solvers.smt import Solver
from gpurepair.triton.caught import LARGEST_SIZE, Caught
from gpurepair.triton.describing import is_about_inputs, tensors_in
from gpurepair.triton.launching import Call, Instance, Tie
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


def check_given_names(launches: Sequence[Caught], options: Options) -> None:
    """Refuses a `--requires` or an `--arg` that is about none of these launches."""
    given = options.launch
    if given.for_many_files or not (given.requires or given.arguments):
        return
    tensors = list(dict.fromkeys(each.name for caught in launches for each in caught.inputs))
    kernels = _kernels_of(launches, options)
    if not kernels or not all(each.variants for each in launches):
        return  # The name may be one of a kernel that could not be read.
    check_names(given, kernels)
    for text in given.requires:
        if not is_about_inputs(text):
            read_condition(text, kernels)
        elif name := next((each for each in tensors_in(text) if each not in tensors), None):
            raise UsageError(f"--requires={text!r}: no wrapper has a tensor '{name}'{suggestion(name, tensors)}")


def _kernels_of(launches: Sequence[Caught], options: Options) -> list[Kernel]:
    """One for each set of names, with the sizes of the wrapper's tensors. None at all, if one is not modelled."""
    kernels = {}
    for caught in launches:
        for variant in caught.variants:
            if (key := (caught.name, *variant.arguments, *caught.ranges)) not in kernels:
                try:
                    kernel = Instance(Call(caught, Solver(options.deadline())), variant).kernel
                except GpurepairError:
                    return []
                kernels[key] = _with_sizes_as_parameters(kernel, Launch(host_variables=caught.ranges))[0]
    return list(kernels.values())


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
