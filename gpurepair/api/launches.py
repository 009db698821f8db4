"""One concrete launch, from the user's values and what the file's host code says."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from gpurepair.engine.inputs import evaluate
from gpurepair.errors import UsageError
from gpurepair.frontend.scalars import from_bits
from gpurepair.ir.launch import Condition, Expression, Formula, Launch
from gpurepair.ir.nodes import Address, Kernel, Parameter, Var
from gpurepair.ir.operations import AXES
from gpurepair.launches.given import given_values
from gpurepair.options import LaunchOptions
from gpurepair.results import Index, Witness
from gpurepair.simulator.dataflow import used_operands
from gpurepair.simulator.values import constant, floats

__all__ = ["choose_launch", "equations_in", "solve"]


def choose_launch(
    kernel: Kernel, launches: Sequence[Launch], given: LaunchOptions, zero_if_open: bool
) -> tuple[Witness, list[str]]:
    """The first of `launches` that leaves nothing open, and notes on it for the user."""
    errors = []
    for launch in launches:
        try:
            return _concrete(kernel, launch, given, zero_if_open)
        except UsageError as error:
            errors.append(error)
    raise errors[0]


def _concrete(kernel: Kernel, launch: Launch, given: LaunchOptions, zero_if_open: bool) -> tuple[Witness, list[str]]:
    sizes = {"blockDim": kernel.required_block or launch.block, "gridDim": launch.grid}
    sizes["blockDim"] = given.block or sizes["blockDim"]
    values = {f"{name}.{axis}": n for name, size in sizes.items() for axis, n in zip(AXES, size, strict=True) if n}
    # What the user says goes before the host code's conditions, and those before the values that its `main` tries.
    conditions = list(given_values(kernel, given).values())
    for more in ((), launch.conditions, launch.test_values, launch.defaults):
        conditions += more
        solve(conditions, values)
    notes = [f"the launch is read from {launch.origin}"] if launch.origin else []
    if "gridDim.x" not in values:
        notes.append("one block is run; --gridDim gives more")
    used = used_operands(kernel)
    open_ = [p for p in kernel.parameters if isinstance(p.value, Var) and p.name not in values and p.value in used]
    missing = [] if zero_if_open else [f"--arg={p.name}=VALUE" for p in open_ if not p.value.type.is_float]
    if "blockDim.x" not in values:
        missing.insert(0, "--blockDim=SIZE")
    if missing:
        raise UsageError(f"{kernel.position}: to run '{kernel.name}', give {' '.join(missing)}")
    scalars = [p for p in kernel.parameters if isinstance(p.value, Var) and p.name in values]
    arguments = {p.name: _number(p, values[p.name]) for p in scalars}
    if open_ and not zero_if_open:
        arguments |= {p.name: 1.0 for p in open_}
        notes.append(f"{', '.join(p.name for p in open_)} taken as 1; --arg gives other values")
    notes += [f"this launch does not meet {c.text}" for c in launch.conditions if evaluate(c.expression, values) == 0]
    witness = Witness(
        _size("blockDim", values),
        _size("gridDim", values),
        arguments,
        null_pointers=tuple(
            p.name for p in kernel.parameters if isinstance(p.value, Address) and values.get(p.name) == 0
        ),
        aliases=launch.aliases,
        global_offset=launch.global_offset,
        rank=launch.rank,
        array_bytes=launch.array_bytes,
    )
    if kernel.max_threads and math.prod(witness.block) > kernel.max_threads:
        notes.append(f"a GPU would refuse more than the {kernel.max_threads} threads of __launch_bounds__")
    return witness, notes


def solve(conditions: Sequence[Condition], values: dict[str, int]) -> None:
    """Add the values that equations give. A name keeps the first that it gets."""
    equations, known = equations_in(conditions), -1
    while known < len(values):
        known = len(values)
        for name, other in equations:
            if name not in values and (value := evaluate(other, values)) is not None:
                values[name] = value


def equations_in(conditions: Sequence[Condition]) -> list[tuple[str, Expression]]:
    """Each name that stands alone on one side of an equation, with the other side."""
    parts = (part for condition in conditions for part in _conjuncts(condition.expression))
    sides = (part.args for part in parts if isinstance(part, Formula) and part.op == "==")
    return [
        (name, other)
        for left, right in sides
        for name, other in ((left, right), (right, left))
        if isinstance(name, str)
    ]


def _conjuncts(expression: Expression) -> list[Expression]:
    if isinstance(expression, Formula) and expression.op == "&&":
        return [part for side in expression.args for part in _conjuncts(side)]
    return [expression]


def _number(parameter: Parameter, value: int) -> int | float:
    type_ = parameter.value.type
    if not type_.is_float:
        return from_bits(value, parameter)
    # The shortest decimal that has these bits, so that reports say 0.1 and not 0.10000000149011612.
    return float(np.format_float_scientific(floats(constant(value, type_), type_)[0]))


def _size(name: str, values: dict[str, int]) -> Index:
    x, y, z = (values.get(f"{name}.{axis}", 1) for axis in AXES)
    return x, y, z
