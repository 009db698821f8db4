"""Checks conditions against what the host code is seen to do. One that it breaks is not taken for granted."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from gpurepair.engine.inputs import Inputs, evaluate, holds
from gpurepair.ir.launch import (
    ELEMENT,
    Condition,
    Contents,
    FastDivisor,
    Launch,
    Origin,
    Requirement,
    names_in,
)
from gpurepair.ir.nodes import PTR, Address, Kernel
from gpurepair.ir.tables import entries_of
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import all_of, negate


def breaks(kernel: Kernel, launch: Launch, requirement: Requirement, solver: Solver) -> bool:
    """Whether the launch never meets it, or fails to for an input that the program accepts."""
    if isinstance(requirement, FastDivisor):
        known = _fixed_values(kernel, launch)
        numbers = requirement.numbers(max(known.get(requirement.divisor, 1), 1))
        is_fixed = requirement.divisor in known
        return any(
            not is_fixed or (known[name] - value) % (1 << 32) for name, value in numbers.items() if name in known
        )
    if not isinstance(requirement, Condition | Contents):
        return False
    inputs = Inputs(kernel, launch)
    if isinstance(requirement, Contents):
        return _breaks_contents(kernel, inputs, requirement)
    made, meets = all_of((inputs.conditions, inputs.tested)), holds(requirement.expression, inputs.names)
    if launch.origin and launch.origin_of(names_in(requirement.expression)) is Origin.INPUT:
        return not solver.solve_modestly(all_of((made, negate(meets)))).impossible
    return solver.is_possible(all_of((made, meets))) is False and solver.is_possible(made) is not False


def _fixed_values(kernel: Kernel, launch: Launch) -> dict[str, int]:
    fixed = Inputs(kernel, replace(launch, conditions=launch.conditions + launch.test_values)).tightened().names
    return {each: term.value for each, term in fixed.items() if term.is_const}


def _breaks_contents(kernel: Kernel, inputs: Inputs, condition: Contents) -> bool:
    launch, name = inputs.launch, condition.arrays[0]
    parameter = next((each.name for each in kernel.parameters if each.value == Address(name)), "")
    if condition.kind == "distinct":
        entries = set(entries_of(kernel, name))
        is_tied = (parameter or name) in launch.tied_tables and inputs.arrays[name].element == PTR
        if is_tied or any(map(entries.intersection, launch.aliases)):
            return True
    samples = [each.sample for each in launch.buffers.get(parameter, ()) if each.sample]
    if not samples or len(condition.arrays) > 1:
        return False
    known = _fixed_values(kernel, launch)
    size, signed = inputs.arrays[name].element_size, inputs.arrays[name].signed
    for sample in samples:
        starts = range(0, len(sample) - size + 1, size)
        values = [int.from_bytes(sample[at : at + size], "little", signed=signed) for at in starts]
        tests = {value: evaluate(condition.test, known | {ELEMENT: value}) for value in {*values}}
        counted = [value for value in values if tests[value]]
        is_broken = {
            "each": 0 in tests.values(),
            "ascending": any(one > other for one, other in pairwise(values)),
            "distinct": len({*counted}) < len(counted),
        }
        if is_broken[condition.kind]:
            return True
    return False


def as_really_made(kernel: Kernel, launch: Launch, solver: Solver) -> tuple[Launch, str] | None:
    """The launch without the user's conditions that it breaks, if there are any, and a warning that names them."""
    if (made := launch.as_made) is None:
        return None
    stated: list[Requirement] = [*launch.required[len(made.required) :], *launch.contents, *launch.divisors]
    broken = [each for each in stated if breaks(kernel, made, each, solver)]
    if not broken:
        return None
    rest = replace(
        made.given(each for each in stated if each not in broken),
        excuses_exit=launch.excuses_exit,
        grants=launch.grants,
    )
    texts = " and ".join(f"'{each.text}'" for each in broken)
    return rest, f"{launch.origin}: this launch can break the stated {texts}, so it was also checked without that"
