"""`gpurepair.resilience`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

from gpurepair.analyses.resilience import Resilience, Settings, analyse
from gpurepair.analyses.resilience.injection import Progress
from gpurepair.api.annotated import Loaded
from gpurepair.api.inputs import InputKeywords, Inputs, check_names, make_scenario, split_keywords
from gpurepair.api.keywords import PathLike, source_from
from gpurepair.api.pipeline import load_for_analysis
from gpurepair.api.running import several_kernels
from gpurepair.api.scaling import small_scenario
from gpurepair.errors import TimeLimitError, UnsupportedError, UsageError
from gpurepair.frontend.scalars import suggestion
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Kernel, Space
from gpurepair.options import Language, Options, Source
from gpurepair.report import resilience as report
from gpurepair.results import Witness

__all__ = ["Campaign", "ResilienceResult", "resilience"]


@dataclass(frozen=True, repr=False)
class ResilienceResult(Resilience):
    """`print` it for the report; a notebook shows it as HTML."""

    source: Source = field(kw_only=True)
    options: Options = field(kw_only=True)

    def to_json(self) -> dict[str, Any]:
        return report.document([self], self.source)

    def __str__(self) -> str:
        return report.render([self], self.source, self.options)

    def _repr_html_(self) -> str:
        from gpurepair.report.resilience_page import fragment

        return fragment(self, self.source)


def resilience(
    path: PathLike | None = None,
    *,
    source: str | bytes | None = None,
    language: Language | None = None,
    inject: int = 0,
    tolerance: float = 0.0,
    budget: float = Settings.budget,
    outputs: Sequence[str] = (),
    jobs: int = 1,
    progress: Progress | None = None,
    **keywords: Unpack[InputKeywords],
) -> ResilienceResult:
    """Predict how one kernel takes a flipped bit, and with `inject` measure it too. Inputs are as for `run`.

    `outputs` names the arrays that count; by default all do. `tolerance` is relative, for floating-point outputs.
    `budget` is the fraction of the executed instructions that may be duplicated. `progress` is called with the number
    of faults done since the last call. A kernel whose fault-free run shows a defect gets no figures: the result's
    `predicted` is None, and its `defects` say why.
    """
    names = (outputs,) if isinstance(outputs, str) else tuple(outputs)
    settings, read = Settings(inject, tolerance, budget, jobs, names), source_from(path, source, language)
    campaign = Campaign(read, *split_keywords(**keywords), settings)
    if len(campaign.names) > 1:
        raise several_kernels(read, campaign.names)
    return next(campaign.results(faults_done=progress))


class Campaign:
    """The analysis of a file's kernels, one after the other."""

    def __init__(self, source: Source, options: Options, inputs: Inputs, settings: Settings) -> None:
        # Contracts and invariants are not run on a GPU, so no fault can hit them.
        options = replace(options, compile=replace(options.compile, annotations="none"))
        self._source, self._options, self._inputs, self._settings = source, options, inputs, settings
        loaded = Loaded(*load_for_analysis(source, options))
        check_names(source, loaded.program, inputs)
        self._notes = list(loaded.notes)
        self._kernels = self._with_outputs(loaded.kernels)
        if not (options.compile.kernel or options.launch.block):
            self._kernels = self._one_of_each(self._kernels)

    @property
    def names(self) -> list[str]:
        return [kernel.name for kernel, _ in self._kernels]

    def _with_outputs(
        self, kernels: list[tuple[Kernel, tuple[Launch, ...]]]
    ) -> list[tuple[Kernel, tuple[Launch, ...]]]:
        labels = [{array.label for array in kernel.arrays if array.space is Space.GLOBAL} for kernel, _ in kernels]
        wanted, known = self._settings.outputs, sorted(set[str]().union(*labels))
        for name in wanted:
            if name not in known:
                raise UsageError(f"{self._source.path}: there is no global array '{name}'{suggestion(name, known)}")
        return [pair for pair, own in zip(kernels, labels, strict=True) if not (wanted and own.isdisjoint(wanted))]

    def _one_of_each(self, kernels: list[tuple[Kernel, tuple[Launch, ...]]]) -> list[tuple[Kernel, tuple[Launch, ...]]]:
        firsts: dict[object, tuple[Kernel, tuple[Launch, ...]]] = {}
        for kernel, launches in kernels:
            firsts.setdefault((kernel.name.partition("<")[0], kernel.position[:2]), (kernel, launches))
        if len(firsts) < len(kernels):
            self._notes.append("one instantiation of each template is analysed; --kernel chooses others")
        return list(firsts.values())

    def results(
        self, began: Callable[[str], object] | None = None, faults_done: Progress | None = None
    ) -> Iterator[ResilienceResult]:
        """`began` is told each kernel's name."""
        for kernel, launches in self._kernels:
            if began:
                began(kernel.name)
            try:
                found = self._analyse(kernel, launches, faults_done)
            except (UsageError, UnsupportedError, TimeLimitError) as error:
                if len(self._kernels) == 1:
                    raise
                found = Resilience(kernel.name, kernel.position, Witness((1, 1, 1), (1, 1, 1), {}), obstacle=str(error))
            found = replace(found, file_notes=tuple(self._notes))
            yield ResilienceResult(**vars(found), source=self._source, options=self._options)

    def _analyse(self, kernel: Kernel, launches: Sequence[Launch], progress: Progress | None) -> Resilience:
        options = self._options
        choose = make_scenario if options.launch.block and options.launch.grid else small_scenario
        scenario = choose(kernel, launches, options, self._inputs)
        return analyse(scenario, self._settings, options.deadline(), progress)
