"""What a witness needs where signals order the threads: flags at zero, other schedules, and a run that ends."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpurepair.engine.inputs import Inputs, evaluate
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.launch import names_in
from gpurepair.ir.operands import is_pipeline_step
from gpurepair.ir.operations import AXES
from gpurepair.results import Witness
from gpurepair.verifier.handoffs.signals import starts_at_zero

_SEEDS = (1, 2, 3)
_LONG, _SHORT = 1024, 64


def with_zeros(witness: Witness, inputs: Inputs) -> Witness:
    zeroed = tuple(array.name for array in inputs.kernel.arrays if starts_at_zero(array, inputs))
    return replace(
        witness, zeroed=zeroed, cells={name: own for name, own in witness.cells.items() if name not in zeroed}
    )


def other_schedules(witness: Witness, flow: Dataflow) -> Iterator[Witness]:
    """With barriers alone, every schedule shows the same races."""
    if any(is_pipeline_step(each) or isinstance(each, il.Fence) for each in flow.statements) or witness.zeroed:
        yield from (replace(witness, seed=seed) for seed in _SEEDS)


def shorter_runs(witness: Witness, inputs: Inputs) -> Iterator[Witness]:
    """Each has a small value for one argument that `main` makes large, and is still one of the host code's launches."""
    launch = inputs.launch
    sizes = {"blockDim": witness.block, "gridDim": witness.grid}
    values = {f"{name}.{axis}": n for name, size in sizes.items() for axis, n in zip(AXES, size, strict=True)}
    values |= {name: value for name, value in witness.arguments.items() if isinstance(value, int)}
    for name in reversed([name for each in launch.test_values for name in sorted(names_in(each.expression))]):
        if name in witness.arguments and values.get(name, 0) >= _LONG:
            rest = (each.expression for each in launch.conditions if each not in launch.test_values)
            if all(evaluate(each, values | {name: _SHORT}) for each in rest if name in names_in(each)):
                yield replace(witness, arguments={**witness.arguments, name: _SHORT})
