"""`gpurepair.resilience`."""

from __future__ import annotations

from typing import Unpack

from gpurepair.analyses.resilience import Resilience, Settings, analyse
from gpurepair.analyses.resilience.injection import Progress
from gpurepair.api.inputs import InputKeywords, prepare, split_keywords
from gpurepair.api.keywords import PathLike, source_from
from gpurepair.api.running import only_scenario
from gpurepair.deadline import Deadline
from gpurepair.options import Language

__all__ = ["resilience"]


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
    return analyse(only_scenario(read, prepare(read, options, inputs)), settings, Deadline(options.timeout), progress)
