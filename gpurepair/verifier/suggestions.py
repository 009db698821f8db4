"""Finds simple conditions under which a kernel that was not proved is safe, for the user to adopt or not."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import permutations

from gpurepair.errors import TimeLimitError
from gpurepair.ir.launch import Condition, Expression, Formula, Launch
from gpurepair.ir.operations import AXES
from gpurepair.options import CheckOptions
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import all_of
from gpurepair.verifier.dataflow import Dataflow
from gpurepair.verifier.executor import MODEST
from gpurepair.verifier.findings import Finding
from gpurepair.verifier.inputs import Inputs, translate
from gpurepair.verifier.proof import Proof
from gpurepair.verifier.summary import is_possible, read_inputs, summarise

_MOST_CONDITIONS = 6
_MOST_QUERIES = 60


def _compare(left: str, op: str, right: Expression, text: str | None = None) -> Condition:
    return Condition(Formula(op, (left, right)), f"{left} {op} {text or right}")


def _power_of_two(name: str, most: int) -> Condition:
    options = [Formula("==", (name, 1 << exponent)) for exponent in range(most.bit_length())]
    expression = options[0]
    for option in options[1:]:
        expression = Formula("||", (expression, option))
    return Condition(expression, f"{name} > 0 && ({name} & ({name} - 1)) == 0")


def _candidates(inputs: Inputs, involved: frozenset[object]) -> Iterator[Condition]:
    """Over the unknowns that a finding involves, the weakest and most usual first."""
    free = {name: term for name, term in inputs.names.items() if not term.symbols.isdisjoint(involved)}
    parameters = [p.name for p in inputs.kernel.parameters if p.name in free and p.value.type.kind == "i"]
    sizes = [f"{kind}.{axis}" for axis in reversed(AXES) for kind in ("blockDim", "gridDim")]
    yield from (_compare(size, "==", 1) for size in sizes[:4] if size in free)
    yield from (_compare(name, ">", 0) for name in parameters)
    for name in parameters:
        for axis in "xy":
            block, grid = f"blockDim.{axis}", f"gridDim.{axis}"
            yield _compare(name, ">=", block)
            yield _compare(name, ">=", Formula("*", (block, grid)), f"{block} * {grid}")
    yield from (_compare(a, ">=", b) for a, b in permutations(parameters[:5], 2))
    for name in [*parameters, "blockDim.x"]:
        if name in free:
            for unit in ("blockDim.x", 4, inputs.kernel.warp_size):
                yield Condition(Formula("==", (Formula("%", (name, unit)), 0)), f"{name} % {unit} == 0")
            yield _power_of_two(name, free[name].hi)
    if "blockDim.x" in free:
        yield from (_compare("blockDim.x", "<=", 1 << exponent) for exponent in range(9, 4, -1))
    if "gridDim.x" in free:
        yield _compare("gridDim.x", "==", 1)
    yield from (_compare(name, "<=", "blockDim.x") for name in parameters)


class _Search:
    def __init__(self, flow: Dataflow, launch: Launch, options: CheckOptions, solver: Solver) -> None:
        self._flow, self._launch, self._options, self._solver = flow, launch, options, solver
        self._queries = 0

    def run(self) -> tuple[str, ...]:
        chosen: list[Condition] = []
        while len(chosen) <= _MOST_CONDITIONS:
            inputs, finding = self._first_finding(chosen)
            if finding is None:
                for condition in chosen[:-1]:  # a later condition may have made an earlier one needless
                    if self._first_finding(rest := [other for other in chosen if other != condition])[1] is None:
                        chosen = rest
                return tuple(condition.text for condition in chosen)
            if (cure := self._cure(inputs, finding)) is None:
                break
            chosen.append(cure)
        return ()

    def _first_finding(self, conditions: list[Condition]) -> tuple[Inputs, Finding | None]:
        launch = replace(self._launch, conditions=(*self._launch.conditions, *conditions))
        inputs, _ = read_inputs(self._flow, launch, self._solver.deadline)
        summary = summarise(self._flow, inputs, self._options, MODEST, self._solver)
        self._requirements = summary.requirements
        return inputs, next(Proof(summary, self._solver).findings(), None)

    def _cure(self, inputs: Inputs, finding: Finding) -> Condition | None:
        """A condition that ends the finding, or else one of the plainest that rules out its example."""
        model, fallback = finding.answer.model, None
        for condition in _candidates(inputs, finding.formula.symbols):
            term = translate(condition.expression, inputs.names)
            if model is None or model(term) or self._queries >= _MOST_QUERIES:
                continue
            self._queries += 1
            if not is_possible(all_of((self._requirements, term)), self._solver):
                continue
            if self._solver.solve_quickly(all_of((finding.formula, term))).impossible:
                return fallback or condition
            if (
                fallback is None
                and isinstance(condition.expression, Formula)
                and condition.expression.args[1] in (0, 1)
                and "%" not in condition.text
            ):
                fallback = condition
        return fallback


def suggest(flow: Dataflow, launch: Launch, options: CheckOptions, solver: Solver) -> tuple[str, ...]:
    """Conditions under which, taken together, the kernel is proved; none if none were found in time."""
    with suppress(TimeLimitError):
        return _Search(flow, launch, options, solver).run()
    return ()
