"""A kernel's verdict over all its launches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from gpurepair.deadline import Deadline
from gpurepair.diagnose.enumeration import with_all_defects
from gpurepair.diagnose.invariants import check_with_invariants
from gpurepair.diagnose.launch_check import Failure, LaunchCheck
from gpurepair.diagnose.stated import as_really_made
from gpurepair.diagnose.usage import as_used
from gpurepair.errors import AnnotationError, ExitCode, UnsupportedError
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.launch import Launch
from gpurepair.options import CheckOptions
from gpurepair.results import Defect, KernelResult, Verdict
from gpurepair.solvers.smt import Solver
from gpurepair.verifier.attempt import Proof
from gpurepair.verifier.prover import Prover, launch_assumptions


def verify_kernel(
    kernel: il.Kernel, launches: Sequence[Launch], options: CheckOptions, deadline: Deadline
) -> KernelResult:
    """Raises TimeLimitError if the deadline passes with nothing confirmed, and UsageError if no launch is possible."""
    labels = {array.label for array in kernel.arrays}
    unknown = [name for name in options.only_arrays or () if name not in labels]
    if unknown and not kernel.contract_only:
        raise AnnotationError(
            f"{kernel.position}: Array name '{unknown[0]}' specified for restricted checking is not found"
        )
    statements = (statement for block in kernel.blocks for statement in block.statements)
    if options.abstraction == "equality" and any(isinstance(statement, il.Atomic) for statement in statements):
        raise AnnotationError(f"{kernel.position}: --equality-abstraction cannot be used with atomics.")

    def check(variant: il.Kernel) -> KernelResult:
        prover = Prover(variant, options, Solver(deadline))
        result = _KernelCheck(prover, options).run(launches)
        if result.verdict is Verdict.CONDITIONAL:
            return replace(result, all_defects_listed=options.exhaustive)
        if options.exhaustive and result.defects:
            return with_all_defects(result, prover, lambda besides: _KernelCheck(besides, options).run(launches))
        return result

    try:
        return check_with_invariants(kernel, check, options.infer)
    except RecursionError:
        raise UnsupportedError(f"{kernel.position}: '{kernel.name}' is too deeply nested to check") from None


def launches_to_check(kernel: il.Kernel, launches: Sequence[Launch], deadline: Deadline) -> list[Launch]:
    """As `verify_kernel` takes them, for a caller that asks the verifier itself."""
    flow, solver = Dataflow(kernel), Solver(deadline)
    breaking = (found[0] for each in launches if (found := as_really_made(kernel, each, solver)))
    return [as_used(flow, each) for each in (*launches, *breaking)]


class _KernelCheck:
    def __init__(self, prover: Prover, options: CheckOptions) -> None:
        self._kernel, self._asked, self._prover = prover.kernel, options, prover
        self._launches = LaunchCheck(prover, options)

    def run(self, launches: Sequence[Launch]) -> KernelResult:
        """It is `verified` or `conditional` only if the prover gave a proof for every launch that can happen."""
        kernel, prover, check = self._kernel, self._prover, self._launches
        whole = Proof(list(kernel.assumptions), [*kernel.warnings, *self._idleness()])
        result = KernelResult(kernel.name, Verdict.VERIFIED, ExitCode.SUCCESS, kernel.position)
        if self._asked.partial:
            result = replace(result, verdict=Verdict.UNREFUTED, reason=_limits(self._asked))
        breaking = [found for each in launches if (found := as_really_made(kernel, each, prover.solver))]
        whole.warnings += (warning for _, warning in breaking)
        narrow = partial(as_used, prover.flow)
        possible = prover.possible(list(map(narrow, launches)))
        for launch in (*possible, *filter(prover.cases, (narrow(each) for each, _ in breaking))):
            if isinstance(outcome := check.of(launch), Failure):
                whole.assumptions += launch_assumptions(kernel, launch)
                result = _failed(result, launch, outcome)
                break
            whole.include(outcome)
            whole.warnings += [f"{launch.lost}; it is proved for any"] if launch.lost and not check.conditions else []
        refusals = [defect for launch in launches for defect in check.refusals(launch)]
        if refusals:
            is_sure = result.verdict is Verdict.DEFECTIVE or any(each.confirmed for each in refusals)
            verdict, reason = (Verdict.DEFECTIVE, None) if is_sure else (Verdict.UNKNOWN, _reason(refusals[0]))
            result = replace(result, verdict=verdict, reason=reason, defects=(*result.defects, *refusals))
        held = [each.text for each in check.conditions]
        conditions = tuple(each for each in held if not (each.endswith(" >= 0") and f"{each[:-5]} > 0" in held))
        if conditions and result.verdict in (Verdict.VERIFIED, Verdict.UNREFUTED):
            result = replace(result, verdict=Verdict.CONDITIONAL)
        assumptions = (*whole.assumptions, *whole.bounds.texts(), *whole.sizes.texts())
        return replace(
            result,
            exit_code=ExitCode.NOT_ALL_VERIFIED if conditions or refusals else result.exit_code,
            defects=(*result.defects, *check.excluded_besides(result.defects)),
            conditions=conditions,
            assumptions=tuple(each for each in dict.fromkeys(assumptions) if each not in held),
            warnings=tuple(dict.fromkeys(whole.warnings)),
        )

    def _idleness(self) -> Iterator[str]:
        effects = il.Store | il.Atomic | il.Copy | il.Fill | il.Touch
        if not (self._kernel.contract_only or any(isinstance(each, effects) for each in self._prover.flow.statements)):
            yield f"{self._kernel.position}: as compiled for this architecture, '{self._kernel.name}' writes nothing"


def _failed(result: KernelResult, launch: Launch, failure: Failure) -> KernelResult:
    defects, verdict = tuple(failure.defects), Verdict.UNKNOWN
    if launch.lost:  # nothing shows that the program makes the witness's launch
        doubt, reason = "it needs a launch that may never be made", str(launch.lost)
        defects = tuple(replace(each, confirmed=False, approximation=doubt) for each in defects)
    elif any(defect.confirmed for defect in defects):
        verdict, reason = Verdict.DEFECTIVE, ""
    elif failure.obstacle:
        reason = failure.obstacle
    else:
        reason = _reason(defects[0]) if defects else "no proof was found, and no defect either"
    return replace(result, verdict=verdict, exit_code=ExitCode.NOT_ALL_VERIFIED, defects=defects, reason=reason or None)


def _reason(defect: Defect) -> str:
    return f"{defect.locations[0]}: {defect.message} is neither ruled out nor confirmed: {defect.approximation}"


def _limits(options: CheckOptions) -> str:
    limits = {
        "races were not checked": not options.races,
        "races between blocks were not checked": options.only_intra_group,
        f"races were checked only on {', '.join(options.only_arrays or ())}": options.only_arrays is not None,
        f"loops were followed for at most {options.loop_unwind} visits of their heads": options.loop_unwind is not None,
    }
    return "; ".join(text for text, applies in limits.items() if applies)
