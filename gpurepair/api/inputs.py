"""From a source and what the user says of its inputs, to kernels that are ready to run.

`run`, `cost`, `accesses` and `resilience` all start here.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal, TypeVar, Unpack

import numpy as np

from gpurepair.api.contents import read_contents, read_size
from gpurepair.api.keywords import Keywords, options_from_keywords
from gpurepair.api.launches import choose_launch
from gpurepair.api.pipeline import Launches, load_for_analysis
from gpurepair.errors import UsageError
from gpurepair.frontend.scalars import suggestion
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Kernel, Program, Space, Unmodelled
from gpurepair.options import Options, Source
from gpurepair.results import Index
from gpurepair.simulator import Limits, Scenario
from gpurepair.simulator.layout import Layout, array_names
from gpurepair.simulator.plan import Plan

__all__ = ["InputKeywords", "Inputs", "make_scenario", "prepare", "scenarios_of", "split_keywords"]

_T = TypeVar("_T")


@dataclass(frozen=True)
class Inputs:
    """What a run needs beyond `Options`, which has the launch sizes and the scalars. Arrays go by name."""

    arrays: Mapping[str, object] = field(default_factory=dict)
    """Each is array-like, a `Pattern`, a number, or text as `--array` takes it."""
    sizes: Mapping[str, int | str] = field(default_factory=dict)
    """In elements, or text as `--size` takes it."""
    leads: Mapping[str, int | str] = field(default_factory=dict)
    """How much of its allocation lies before an array, in the same way."""
    cells: Mapping[str, Mapping[int, bytes]] = field(default_factory=dict)
    aliases: Sequence[Sequence[str]] = ()
    blocks: Sequence[int | Sequence[int]] | None = None
    fill: Literal["random", "zero"] = "random"
    seed: int = 0
    max_iterations: int = Limits.iterations
    replay: bool = False
    """As for a witness: scalars that are not given are 0, and an array of unknown size has no start."""


class InputKeywords(Keywords, total=False):
    """The keywords of the library's calls that run a kernel; docs/simulator.md describes them."""

    arrays: Mapping[str, object] | None
    sizes: Mapping[str, int | str] | None
    leads: Mapping[str, int | str] | None
    cells: Mapping[str, Mapping[int, bytes]] | None
    aliases: Sequence[Sequence[str]] | None
    blocks: Sequence[int | Sequence[int]] | None
    fill: Literal["random", "zero"] | None
    seed: int | None
    max_iterations: int | None
    replay: bool | None


def split_keywords(**keywords: Unpack[InputKeywords]) -> tuple[Options, Inputs]:
    """Arrays may be given among `args` too, as in a call of the kernel."""
    others: dict[str, Any] = dict(keywords)
    ours = {name: value for name in Inputs.__annotations__ if (value := others.pop(name, None)) is not None}
    args = others.get("args") or {}
    arrays = {name: value for name, value in args.items() if np.ndim(value)}
    others["args"] = {name: "null" if value is None else value for name, value in args.items() if name not in arrays}
    ours["arrays"] = {**arrays, **ours.get("arrays", {})}
    return options_from_keywords(**others), Inputs(**ours)


def prepare(source: Source, options: Options, inputs: Inputs) -> tuple[Scenario, ...]:
    """One for each kernel that can be run, and at least one. The notes of the first say which cannot."""
    return scenarios_of(source, *load_for_analysis(source, options), options, inputs)


def scenarios_of(
    source: Source, program: Program, launches: Launches, options: Options, inputs: Inputs
) -> tuple[Scenario, ...]:
    """`prepare`, for kernels that are already loaded."""
    kernels = check_names(source, program, inputs)
    try:
        first, *rest = (
            make_scenario(kernel, its_launches, options, inputs)
            for kernel, its_launches in zip(program.kernels, launches, strict=True)
            if isinstance(kernel, Kernel)
        )
    except UsageError as error:
        raise UsageError(f"{error}{'; --kernel chooses one kernel' if len(kernels) > 1 else ''}") from None
    notes = (*program.notes, *left_out(program, "not run"), *first.notes)
    return (replace(first, notes=notes), *rest)


def check_names(source: Source, program: Program, inputs: Inputs) -> list[Kernel]:
    """The kernels that can be run, if there are any and every array that `inputs` names is one of theirs."""
    kernels = [kernel for kernel in program.kernels if isinstance(kernel, Kernel)]
    skipped = [kernel for kernel in program.kernels if isinstance(kernel, Unmodelled)]
    if not kernels:
        raise skipped[0].error
    known = [name for kernel in kernels for name in array_names(kernel)]
    for name in chain(inputs.arrays, inputs.sizes, inputs.leads, inputs.cells, *inputs.aliases):
        if name not in known:
            labels = (array.label for kernel in kernels for array in kernel.arrays if array.space != Space.PRIVATE)
            raise UsageError(f"{source.path}: there is no array '{name}'{suggestion(name, labels)}")
    return kernels


def left_out(program: Program, how: str) -> Iterator[str]:
    """A note for each kernel that has no IL. Instantiations that share a reason share a note."""
    names: dict[str, list[str]] = {}
    for kernel in program.kernels:
        if isinstance(kernel, Unmodelled):
            names.setdefault(str(kernel.error), []).append(kernel.name)
    for reason, (first, *rest) in names.items():
        yield f"'{first}' {f'and {len(rest)} more are' if rest else 'is'} {how}: {reason}"


def make_scenario(kernel: Kernel, launches: Sequence[Launch], options: Options, inputs: Inputs) -> Scenario:
    """Names in `inputs` that this kernel lacks are passed over."""
    if inputs.fill not in ("random", "zero"):
        raise UsageError(f"unknown fill {inputs.fill!r}; choose from random, zero")
    if inputs.max_iterations < 1:
        raise UsageError("the most iterations of a loop must be at least 1")
    names = array_names(kernel)
    by_name = {array.name: array for array in kernel.arrays}

    def own(given: Mapping[str, _T]) -> dict[str, _T]:
        return {names[name]: value for name, value in given.items() if name in names}

    launch, notes = choose_launch(kernel, launches, options.launch, zero_if_open=inputs.replay)
    groups = (tuple(name for name in group if name in names) for group in (*inputs.aliases, *_same_objects(inputs)))
    launch = replace(
        launch,
        cells=own(inputs.cells),
        aliases=(*launch.aliases, *(group for group in groups if len(group) > 1)),
        blocks=None if inputs.blocks is None else tuple(map(_block_index, inputs.blocks)),
        fill=inputs.fill,
        seed=inputs.seed,
        array_bytes={
            **launch.array_bytes,
            **{name: read_size(size, by_name[name]) for name, size in own(inputs.sizes).items()},
        },
        array_leads={name: read_size(lead, by_name[name]) for name, lead in own(inputs.leads).items()},
    )
    layout = Layout(Plan(kernel), launch, {}, 0)
    arrays = {
        name: read_contents(given, by_name[name], layout.element(name)) for name, given in own(inputs.arrays).items()
    }
    check = replace(options.check, array_bounds=options.check.array_bounds or not inputs.replay)
    return Scenario(kernel, launch, arrays, check, Limits(iterations=inputs.max_iterations), tuple(notes))


def _same_objects(inputs: Inputs) -> Iterable[list[str]]:
    """One NumPy array that is passed twice is one piece of memory, as it would be on a GPU."""
    groups: dict[int, list[str]] = {}
    for name, value in inputs.arrays.items():
        if isinstance(value, np.ndarray):
            groups.setdefault(id(value), []).append(name)
    return groups.values()


def _block_index(block: int | Sequence[int]) -> Index:
    x, y, z = (*np.atleast_1d(block).tolist(), 0, 0)[:3]
    return x, y, z
