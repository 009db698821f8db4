"""A launch that is small enough to profile: the host code's if that is, and else one like it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from gpurepair.api.inputs import Inputs, make_scenario
from gpurepair.api.launches import equations_in, solve
from gpurepair.engine.inputs import evaluate
from gpurepair.ir.launch import Condition, Formula, Launch
from gpurepair.ir.nodes import Assign, Barrier, Kernel, Scope, Space, Var
from gpurepair.ir.operations import AXES
from gpurepair.launches.given import given_values
from gpurepair.options import Options
from gpurepair.results import Index, Witness
from gpurepair.simulator import Access, Observer, Scenario, Step

_SIZES = (None, 256, 64, 32, 8, 4)
"""The most that a size may be, in each attempt. The first keeps the host code's."""
_MOST_THREADS, _MOST_STEPS, _MOST_BYTES = 2048, 30_000, 1 << 22
_MOST_FAILURES = 3
_ADVICE = "--blockDim, --gridDim and --arg choose another launch"


class _Attempt(NamedTuple):
    scenario: Scenario
    smaller: list[str]
    made_up: list[str]

    def explained(self, blocks: tuple[Index, ...] | None) -> Scenario:
        """With these blocks, and a note on all that was chosen."""
        scenario, everything = self.scenario, math.prod(self.scenario.launch.grid)
        lists = ("scaled down", self.smaller), ("made up", self.made_up)
        said = [f"{what}: {', '.join(own)}" for what, own in lists if own]
        if blocks and len(blocks) < everything:
            said.append(f"only {len(blocks)} of {everything:,} blocks run")
        notes = (*scenario.notes, "; ".join([*said, _ADVICE])) if said else scenario.notes
        return replace(scenario, launch=replace(scenario.launch, blocks=blocks), notes=notes)


class _BusyBlocks(Observer):
    def __init__(self) -> None:
        self.found: set[Index] = set()

    def accessed(self, step: Step, access: Access) -> None:
        if access.array.space is Space.GLOBAL:
            numbers = np.unique((step.wave.first + access.lanes) // step.wave.stride)
            self.found |= {(x, y, z) for x, y, z in step.wave.geometry.block_indices(numbers).T.tolist()}


def small_scenario(kernel: Kernel, launches: Sequence[Launch], options: Options, inputs: Inputs) -> Scenario:
    """Its notes say what was scaled down or made up. What the user gave is kept."""
    statements = (statement for block in kernel.blocks for statement in block.statements)
    needs_all = any(isinstance(each, Barrier) and each.scope is Scope.GRID for each in statements)
    failed, last = [], None
    for attempt in _attempts(kernel, launches[0], options, inputs):
        launch, busy = attempt.scenario.launch, _BusyBlocks()
        last = scenario = attempt.explained(launch.blocks or (None if needs_all else _first_blocks(launch)))
        trial = replace(scenario, limits=replace(scenario.limits, steps=_MOST_STEPS))
        run = trial.run(options.deadline(), [busy], replace(scenario.options, allow_early_exit=True))
        if run.stopped or any(run.arrays.length(name) > _MOST_BYTES for name in run.arrays):
            continue
        if not (run.defects or run.interruptions):
            # A grid that was made for the full size has blocks with nothing to do.
            has_idle = attempt.smaller and busy.found and not (launch.blocks or needs_all)
            return attempt.explained(tuple(sorted(busy.found))) if has_idle else scenario
        # A size that was made up may be the cause.
        failed.append(scenario)
        if len(failed) == _MOST_FAILURES:
            break
    return failed[0] if failed else last or make_scenario(kernel, launches, options, inputs)


def _attempts(kernel: Kernel, launch: Launch, options: Options, inputs: Inputs) -> Iterator[_Attempt]:
    sizes = {"blockDim": options.launch.block or kernel.required_block or launch.block, "gridDim": launch.grid}
    fixed = {f"{name}.{axis}": n for name, size in sizes.items() for axis, n in zip(AXES, size, strict=True) if n}
    conditions = [*given_values(kernel, options.launch).values(), *launch.conditions]
    solve(conditions, fixed)
    hosts = dict(fixed)
    for more in (launch.test_values, (*launch.test_values, *launch.defaults)):
        solve([*conditions, *more], hosts)
    shown = [*(f"{name}.{axis}" for name in sizes for axis in AXES), *_integers(kernel)]
    tried = []
    for most in _SIZES:
        values = _completed(kernel, launch, conditions, fixed, hosts, most)
        if values is None or values in tried:
            continue
        tried.append(values)
        chosen = tuple(Condition(Formula("==", (name, value)), "") for name, value in values.items())
        scenario = make_scenario(kernel, [replace(launch, test_values=(*chosen, *launch.test_values))], options, inputs)
        smaller = [
            f"{name} = {values[name]} for {hosts[name]}"
            for name in shown
            if hosts.get(name, values[name]) != values[name]
        ]
        made_up = [f"{name} = {values[name]}" for name in shown if name not in hosts and values[name] != 1]
        yield _Attempt(scenario, smaller, made_up)


def _integers(kernel: Kernel) -> list[str]:
    return [each.name for each in kernel.parameters if isinstance(each.value, Var) and each.value.type.kind == "i"]


def _completed(
    kernel: Kernel,
    launch: Launch,
    conditions: Sequence[Condition],
    fixed: dict[str, int],
    hosts: dict[str, int],
    most: int | None,
) -> dict[str, int] | None:
    """A value for every size and integer, if these meet the conditions."""
    read = {s.op for block in kernel.blocks for s in block.statements if isinstance(s, Assign)}
    axes = [axis for axis in AXES if f"thread.{axis}" in read]
    usual = {f"blockDim.{axis}": (128, 16, 4)[len(axes) - 1] if axis in axes else 1 for axis in AXES}
    usual |= {f"gridDim.{axis}": 2 if f"block.{axis}" in read else 1 for axis in AXES}
    usual |= {p.name: 1 for p in kernel.parameters if isinstance(p.value, Var) and p.value.type.bits <= 8}
    derived = {name for name, other in equations_in(conditions) if isinstance(other, Formula)}
    values = dict(fixed)
    for name in sorted([*launch.host_variables, *usual, *_integers(kernel)], key=derived.__contains__):
        if name in values:
            continue
        if name in hosts:
            value = hosts[name] if most is None or name.startswith("blockDim") else min(hosts[name], most)
        elif (value := usual.get(name, most or 0)) == 0:
            return None
        low, high = launch.host_variables.get(name, (value, value))
        values[name] = min(max(value, low), high)
        solve(conditions, values)
    is_legal = all(values[name] > 0 for name in usual if "Dim." in name)
    return values if is_legal and all(evaluate(each.expression, values) != 0 for each in conditions) else None


def _first_blocks(launch: Witness) -> tuple[Index, ...]:
    count = max(_MOST_THREADS // math.prod(launch.block), 1)
    indices = product(*(range(min(size, count)) for size in reversed(launch.grid)))
    return tuple((x, y, z) for z, y, x in islice(indices, count))
