"""`gpurepair.resilience`."""

from __future__ import annotations

from dataclasses import replace
from typing import Unpack

from gpurepair.analyses.resilience import Resilience, Settings, analyse
from gpurepair.analyses.resilience.injection import Progress
from gpurepair.api.inputs import InputKeywords, prepare, split_keywords
from gpurepair.api.keywords import PathLike, source_from
from gpurepair.api.running import only_scenario
from gpurepair.deadline import Deadline
from gpurepair.options import Language, Options

__all__ = ["as_shipped", "resilience"]


def resilience(
    path: PathLike | None = None,
    *,
    source: str | bytes | None = None,
    language: Language | None = None,
    inject: int = 0,
    tolerance: float = 0.0,
    budget: float = Settings.budget,
    jobs: int = 1,
    progress: Progress | None = None,
    **keywords: Unpack[InputKeywords],
) -> Resilience:
    """Predict how one kernel takes a flipped bit, and with `inject` measure it too. Inputs are as for `run`.

    `tolerance` is relative, for floating-point outputs. `budget` is the fraction of the executed instructions that
    may be duplicated. `progress` is called with the number of faults done since the last call. A kernel whose
    fault-free run shows a defect gets no figures: the result's `predicted` is None, and its `defects` say why.
    """
    settings = Settings(inject, tolerance, budget, jobs)
    options, inputs = split_keywords(**keywords)
    read = source_from(path, source, language)
    scenario = only_scenario(read, prepare(read, as_shipped(options), inputs))
    return analyse(scenario, settings, Deadline(options.timeout), progress)


def as_shipped(options: Options) -> Options:
    """Contracts and invariants are not run on a GPU, so no fault can hit them."""
    return replace(options, compile=replace(options.compile, annotations="none"))
