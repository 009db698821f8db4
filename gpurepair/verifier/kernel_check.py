"""A kernel's verdict over all its launches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from gpurepair.deadline import Deadline
from gpurepair.errors import AnnotationError, ExitCode, UnsupportedError, UsageError
from gpurepair.ir import nodes as il
from gpurepair.ir.launch import Condition, Formula, Launch
from gpurepair.ir.operations import AXES
from gpurepair.options import CheckOptions
from gpurepair.results import Defect, KernelResult, Verdict
from gpurepair.solvers.smt import Solver
from gpurepair.verifier.dataflow import Dataflow
from gpurepair.verifier.inputs import Inputs
from gpurepair.verifier.launch_check import Checked, check_launch, first_defect, try_proof
from gpurepair.verifier.suggestions import suggest
from gpurepair.verifier.summary import variants_of
from gpurepair.verifier.written import check_with_invariants

_MOST_THREADS = 1 << 31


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
    try:
        return check_with_invariants(
            kernel, lambda each: _KernelCheck(each, options, deadline).run(launches), options.infer
        )
    except RecursionError:
        raise UnsupportedError(f"{kernel.position}: '{kernel.name}' is too deeply nested to check") from None


class _KernelCheck:
    def __init__(self, kernel: il.Kernel, options: CheckOptions, deadline: Deadline) -> None:
        self._kernel, self._asked = kernel, options
        claims_only = replace(options, races=False, array_bounds=False, only_arrays=None)
        self._options = claims_only if kernel.contract_only else options
        self._flow, self._solver = Dataflow(kernel), Solver(deadline)
        self._needs_test_values = False
        """Whether some launch could not be proved without them; the others are then not tried so."""

    def run(self, launches: Sequence[Launch]) -> KernelResult:
        kernel = self._kernel
        whole = Checked([], list(kernel.assumptions), [*kernel.warnings, *self._idleness()])
        culprit = launches[0]
        for launch, variants in self._possible(launches):
            checked = self._check(launch, variants)
            if checked.defects and (smaller := self._without_huge_grids(launch, checked)):
                checked = self._check(*smaller)
            whole.include(checked)
            if checked.defects:
                culprit = launch
                break
        assumptions = tuple(dict.fromkeys((*whole.assumptions, *whole.bounds.texts())))
        result = KernelResult(
            kernel.name, Verdict.VERIFIED, ExitCode.SUCCESS, kernel.position,
            assumptions=assumptions, warnings=tuple(dict.fromkeys(whole.warnings)),
        )  # fmt: skip
        if whole.defects:
            return self._failure(result, culprit, whole)
        return (
            replace(result, verdict=Verdict.UNREFUTED, reason=_limits(self._asked)) if self._asked.partial else result
        )

    def _failure(self, result: KernelResult, launch: Launch, checked: Checked) -> KernelResult:
        first = checked.defects[0]
        reason = (
            None
            if checked.confirmed
            else f"{first.locations[0]}: {first.message} is neither ruled out nor confirmed: {first.approximation}"
        )
        conditions = suggest(self._flow, launch, self._options, self._solver.thrifty()) if self._options.suggest else ()
        return replace(
            result,
            verdict=Verdict.DEFECTIVE if checked.confirmed else Verdict.UNKNOWN,
            exit_code=ExitCode.NOT_ALL_VERIFIED,
            defects=tuple(checked.defects),
            reason=reason,
            suggested_requires=conditions,
        )

    def _variants(self, launch: Launch) -> list[Inputs]:
        return variants_of(self._flow, launch, self._solver)

    def _possible(self, launches: Sequence[Launch]) -> list[tuple[Launch, list[Inputs]]]:
        possible = [(launch, variants) for launch in launches if (variants := self._variants(launch))]
        if not possible:  # the host code never gets to these launches; that must not pass for a proof
            bare = [replace(launch, conditions=launch.required, test_values=()) for launch in launches if launch.origin]
            possible = [(launch, variants) for launch in bare if (variants := self._variants(launch))]
        if not possible:
            stated = " and ".join(f"'{condition.text}'" for condition in launches[0].conditions) or "its preconditions"
            raise UsageError(
                f"{self._kernel.position}: no launch of '{self._kernel.name}' meets {stated}: "
                "the conditions contradict each other"
            )
        return possible

    def _check(self, launch: Launch, variants: list[Inputs]) -> Checked:
        flow, options = self._flow, self._options
        tested = replace(launch, conditions=launch.conditions + launch.test_values)
        narrow = self._variants(tested) if launch.test_values else []
        if not narrow:
            return _described(self._check_each(variants), self._kernel, launch)
        general, unproved = self._solver.thrifty(), None
        if not self._needs_test_values:
            whole = Checked()
            for inputs in variants:
                if (proved := try_proof(flow, inputs, options, general)) is None:
                    self._needs_test_values, unproved = True, inputs
                    break
                whole.include(proved)
            else:
                return _described(whole, self._kernel, launch)
        checked = self._check_each(narrow)
        if unproved is not None and not checked.defects:
            checked.warnings.append(_other_values(first_defect(flow, unproved, options, general), launch))
        return _described(checked, self._kernel, tested)

    def _without_huge_grids(self, launch: Launch, checked: Checked) -> tuple[Launch, list[Inputs]] | None:
        """The launches in which a thread's number fits an int, if the defect found is in none of them."""
        witness = checked.defects[0].witness
        if self._options.strict_overflow or witness is None:
            return None
        if all(
            size or blocks * threads < _MOST_THREADS
            for size, blocks, threads in zip(launch.grid, witness.grid, witness.block, strict=True)
        ):
            return None
        sizes = [
            (f"gridDim.{axis}", f"blockDim.{axis}")
            for axis, size in zip(AXES, launch.grid, strict=True)
            if size is None
        ]
        bounds = (
            Condition(Formula("<", (Formula("*", pair), _MOST_THREADS)), f"{pair[0]} * {pair[1]} < 2^31")
            for pair in sizes
        )
        smaller = replace(launch, conditions=(*launch.conditions, *bounds))
        return (smaller, variants) if (variants := self._variants(smaller)) else None

    def _check_each(self, variants: list[Inputs]) -> Checked:
        whole = Checked()
        for inputs in variants:
            whole.include(check_launch(self._flow, inputs, self._options, self._solver))
            if whole.defects:
                break
        return whole

    def _idleness(self) -> Iterator[str]:
        effects = il.Store | il.Atomic | il.Copy | il.Fill | il.Touch
        if not (self._kernel.contract_only or any(isinstance(each, effects) for each in self._flow.statements)):
            yield f"{self._kernel.position}: as compiled for this architecture, '{self._kernel.name}' writes nothing"


def _other_values(defect: Defect | None, launch: Launch) -> str:
    values = ", ".join(condition.text for condition in launch.test_values)
    if defect is None or defect.witness is None:
        return f"proved only for the values that the file passes ({values})"
    arguments = ", ".join(f"{name} = {value}" for name, value in defect.witness.arguments.items())
    safe = f"safe for the values that the file passes ({values})"
    return f"{defect.locations[0]}: {safe}, but not for {arguments or 'other launches'}: {defect.message}"


def _described(checked: Checked, kernel: il.Kernel, launch: Launch) -> Checked:
    checked.assumptions[:0] = _launch_assumptions(kernel, launch)
    return checked


def _launch_assumptions(kernel: il.Kernel, launch: Launch) -> Iterable[str]:
    pointers = [p for p in kernel.parameters if isinstance(p.value, il.Address)]
    if len(pointers) > 1:
        shared = "; ".join(" and ".join(group) for group in launch.aliases + launch.overlaps)
        yield "pointer arguments do not overlap" + (f", but for {shared}" if shared else "")
    sizes = [
        f"{name}.{axis} == {size}"
        for name, sizes in (("blockDim", launch.block), ("gridDim", launch.grid))
        for axis, size in zip(AXES, sizes, strict=True)
        if size is not None and (size != 1 or axis == "x")
    ]
    stated = [*sizes, *(condition.text for condition in launch.conditions)]
    if launch.origin is not None:
        yield f"as launched at {launch.origin.file}:{launch.origin.line}" + (": " + ", ".join(stated) if stated else "")
    else:
        yield from (condition.text for condition in launch.conditions)


def _limits(options: CheckOptions) -> str:
    limits = {
        "races were not checked": not options.races,
        "races between blocks were not checked": options.only_intra_group,
        f"races were checked only on {', '.join(options.only_arrays or ())}": options.only_arrays is not None,
        f"loops were followed for at most {options.loop_unwind} visits of their heads": options.loop_unwind is not None,
    }
    return "; ".join(text for text, applies in limits.items() if applies)
