"""`gpurepair.run`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack

from gpurepair.api.inputs import InputKeywords, prepare, split_keywords
from gpurepair.api.keywords import PathLike, source_from
from gpurepair.deadline import Deadline
from gpurepair.errors import UsageError
from gpurepair.options import Language, Options, Source
from gpurepair.report import run as report
from gpurepair.run_result import KernelRun
from gpurepair.simulator import Scenario

__all__ = ["RunResult", "run", "run_scenario", "several_kernels"]


@dataclass(frozen=True, repr=False)
class RunResult(KernelRun):
    """`print` it for the report; a notebook shows it as HTML."""

    source: Source = field(kw_only=True)
    options: Options = field(kw_only=True)

    def to_json(self) -> dict[str, Any]:
        return report.document([self], self.source, ())

    def __str__(self) -> str:
        return report.render([self], self.source, self.options, ())

    def _repr_html_(self) -> str:
        from gpurepair.report.cells import run_fragment

        return run_fragment(self, self.source, self.options)


def run(
    path: PathLike | None = None,
    *,
    source: str | bytes | None = None,
    language: Language | None = None,
    **keywords: Unpack[InputKeywords],
) -> RunResult:
    """Run one kernel in the simulator, checking for races, divergence and accesses out of bounds.

    `args` gives scalars and NumPy arrays by name. The arrays are not changed: the result has new ones. An array that
    is not given is filled with seeded random numbers, and is as long as the kernel's accesses make it.
    """
    options, inputs = split_keywords(**keywords)
    read = source_from(path, source, language)
    first, *others = scenarios = prepare(read, options, inputs)
    if others:
        raise several_kernels(read, [scenario.kernel.name for scenario in scenarios])
    return run_scenario(first, read, options)


def several_kernels(source: Source, names: Sequence[str]) -> UsageError:
    return UsageError(f"{source.path}: the file has several kernels; choose one of {', '.join(names)} with kernel=")


def run_scenario(scenario: Scenario, source: Source, options: Options) -> RunResult:
    done = scenario.run(Deadline(options.timeout))
    name, launch = scenario.kernel.name, scenario.launch
    return RunResult(
        name,
        launch,
        done.arrays,
        done.defects,
        done.interruptions,
        done.guesses,
        scenario.notes,
        source=source,
        options=options,
    )
