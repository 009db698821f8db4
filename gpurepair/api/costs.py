"""`gpurepair.cost`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from gpurepair.analyses.cost import METRICS, FileCosts, KernelCost, Metric, Setting, bound_cost, count_cost
from gpurepair.api.annotated import Loaded, as_compiled, load_annotated
from gpurepair.api.inputs import InputKeywords, Inputs, scenarios_of, split_keywords
from gpurepair.api.keywords import PathLike, source_from
from gpurepair.compat.racuda import Parameters, read_parameters
from gpurepair.deadline import Deadline
from gpurepair.errors import UsageError
from gpurepair.options import Language, Options, Source
from gpurepair.report import cost as report

__all__ = ["Costs", "cost", "cost_of_source"]

_PARAMETER_FILE_BLOCK = (32, 1, 1)


class Costs(FileCosts):
    """`print` it for the report; a notebook shows it as HTML."""

    def to_json(self) -> dict[str, Any]:
        return report.document(self)

    def __str__(self) -> str:
        return report.render(self)

    def _repr_html_(self) -> str:
        from gpurepair.report.cost_page import fragment

        return fragment(self)


def cost(
    path: PathLike | None = None,
    *,
    source: str | bytes | None = None,
    language: Language | None = None,
    evaluate: bool = False,
    as_written: bool = False,
    patch: bool = False,
    param_file: PathLike | None = None,
    **keywords: Unpack[InputKeywords],
) -> Costs:
    """Bound each kernel's sectors, bank conflicts, divergent branches and steps, for a warp and for the launch.

    With `evaluate`, count them in the simulator, on inputs that are given as for `run`. The code is optimised
    first, unless `as_written`. With `patch`, the result's `patch` has proved edits that lower the bank conflicts; no
    file is written. `param_file` is RaCUDA's.
    """
    options, inputs = split_keywords(**keywords)
    return cost_of_source(source_from(path, source, language), options, inputs, evaluate, as_written, patch, param_file)


def cost_of_source(
    source: Source,
    options: Options,
    inputs: Inputs,
    evaluate: bool,
    as_written: bool = False,
    patch: bool = False,
    param_file: PathLike | None = None,
    metrics: Sequence[Metric] = METRICS,
) -> Costs:
    setting = Setting()
    if param_file is not None:
        parameters = read_parameters(os.fspath(param_file))
        options, inputs, setting = _with_parameters(parameters, options, inputs, evaluate)
    measure = partial(
        _measure, inputs=inputs, setting=setting, evaluate=evaluate, as_written=as_written or bool(param_file)
    )
    kernels, notes = measure(load_annotated(source, options), source, options)
    costs = Costs(source, kernels, setting, tuple(metrics), notes)
    if not patch:
        return costs
    from gpurepair.api.relayout import patch_layouts

    return replace(costs, patch=patch_layouts(costs, options, lambda *arguments: measure(*arguments)[0]))


def _measure(
    loaded: Loaded, source: Source, options: Options, inputs: Inputs, setting: Setting, evaluate: bool, as_written: bool
) -> tuple[tuple[KernelCost, ...], tuple[str, ...]]:
    """With notes on the file."""
    loaded = loaded if as_written else as_compiled(loaded, source, options, plain_loops=not evaluate)
    if not evaluate:
        return _bound_all(loaded, setting, options), loaded.notes
    scenarios = scenarios_of(source, *loaded, options, inputs)
    return tuple(count_cost(scenario, setting, Deadline(options.timeout)) for scenario in scenarios), ()


def _bound_all(loaded: Loaded, setting: Setting, options: Options) -> tuple[KernelCost, ...]:
    found: list[KernelCost] = []
    for kernel, launches in loaded.kernels:
        deadline = Deadline(options.timeout)
        for launch in launches:
            bounds = bound_cost(kernel, launch, setting, deadline)
            if all(replace(other, notes=bounds.notes) != bounds for other in found):
                found.append(bounds)
    return tuple(found)


def _with_parameters(
    parameters: Parameters, options: Options, inputs: Inputs, evaluate: bool
) -> tuple[Options, Inputs, Setting]:
    """Flags go before the file. As in RaCUDA, a bound is a formula in the arguments, whatever values it gives them."""
    triples, given = parameters.triples, options.launch
    block = triples.get("blockIdx")
    x, y, z = (index + 1 for index in block or (0, 0, 0))
    launch = replace(
        given,
        block=given.block or triples.get("blockDim", _PARAMETER_FILE_BLOCK),
        grid=given.grid or triples.get("gridDim", (x, y, z)),
        arguments={**(parameters.scalars if evaluate else {}), **given.arguments},
    )
    if block and any(size and index >= size for index, size in zip(block, launch.grid or (), strict=True)):
        raise UsageError(f"block {block} lies outside the grid of {launch.grid}")
    warp_size = parameters.sizes.get("warpSize", options.compile.warp_size)
    arrays = {**parameters.arrays, **{name: ",".join(values) + "," for name, values in parameters.prefixes.items()}}
    return (
        replace(options, launch=launch, compile=replace(options.compile, warp_size=warp_size)),
        replace(inputs, arrays={**arrays, **inputs.arrays}),
        Setting(parameters.hardware, block, triples.get("initThread", (0, 0, 0))),
    )
