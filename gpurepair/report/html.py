"""Results as HTML, for `--html` and for notebooks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from gpurepair.file_result import FileResult, Problem
from gpurepair.ir.nodes import Position
from gpurepair.report import page, wording
from gpurepair.report.grouping import by_outcome, by_template, shared_defects
from gpurepair.report.page import escape
from gpurepair.report.sources import Sources
from gpurepair.report.timeline import draw_race
from gpurepair.results import BarrierReason, Defect, KernelResult, Occurrence, Verdict

_TONES = {
    Verdict.VERIFIED: "good",
    Verdict.REPAIRED: "good",
    Verdict.UNREFUTED: "unsure",
    Verdict.CONDITIONAL: "unsure",
    Verdict.UNKNOWN: "unsure",
    Verdict.DEFECTIVE: "bad",
}
_SHORT_SOURCE = 60
"""A source of more lines than this starts folded away."""


def document(results: Sequence[FileResult], problems: Sequence[Problem] = ()) -> str:
    paths = {*(result.source.path for result in results), *(problem.position.file for problem in problems)}
    title = min(paths) if len(paths) == 1 else wording.plural(len(paths), "file")
    parts = [
        f"<h1>{escape(each.position.file)} {_badge(each.rule, 'bad')}</h1>\n<pre>{escape(each.message)}</pre>"
        for each in problems
    ]
    parts += [part for result in results for part in _Report(result).parts()]
    return page.page(f"gpurepair: {title}", "\n".join(parts))


def fragment(result: FileResult) -> str:
    return page.fragment("\n".join(_Report(result).parts()))


class _Report:
    def __init__(self, result: FileResult) -> None:
        self._result = result
        self._sources = Sources(result.as_checked)
        self._opencl = result.source.language == "opencl"
        self._highlighted: dict[str, list[str]] = {}

    def parts(self) -> Iterator[str]:
        result = self._result
        yield f"<h1>{escape(result.source.path)} {_badge(result.verdict, _TONES[result.verdict])}</h1>"
        if len(result.kernels) > 1:
            yield _paragraph(wording.tally(result.kernels))
        yield from (_paragraph(note, "faint") for note in result.notes)
        for kernels in by_template(result.kernels):
            yield from (part for alike in by_outcome(kernels) for part in self._verdict(alike))
            yield from (_card(self._defect(*each, len(kernels) > 1)) for each in shared_defects(kernels))
            yield from (_card(self._barrier(barrier)) for kernel in kernels for barrier in kernel.barriers)
        if result.fixed:
            yield from self._repair()
        yield self._source()

    def _verdict(self, alike: Sequence[KernelResult]) -> Iterator[str]:
        kernel, names = alike[0], wording.list_names(each.name for each in alike)
        yield f"<h2>{escape(names)} {_badge(kernel.verdict, _TONES[kernel.verdict])}</h2>"
        yield _paragraph(f"{wording.describe_verdict(kernel, self._result.options).capitalize()}.")
        if kernel.reason:
            yield f"<pre>{escape(kernel.reason)}</pre>"
        yield _bullets("Conditions", wording.describe_conditions(kernel.conditions))
        excluded = (each for each in kernel.defects if each.conditional)
        yield _bullets("Otherwise", [wording.describe_excluded(each, self._sources, self._opencl) for each in excluded])
        yield _bullets("Warnings", list(dict.fromkeys(text for each in alike for text in each.warnings)))
        yield _bullets("Assuming that", list(dict.fromkeys(text for each in alike for text in each.assumptions)))
        if kernel.suggested_requires:
            yield f"<p>It is verified with <code>{escape(wording.requires_flags(kernel))}</code></p>"

    def _defect(self, defect: Defect, having: Sequence[KernelResult], is_template: bool) -> Iterator[str]:
        kernel = having[0]
        badge = _badge("confirmed", "bad") if defect.confirmed else _badge("not confirmed", "unsure")
        yield f"<h3>{escape(wording.headline(defect))} {badge}</h3>"
        if is_template:
            yield _paragraph(f"In {wording.list_names(each.name for each in having)}.")
        if interval := self._result.intervals.get(defect.occurrences):
            yield draw_race(defect, interval, self._opencl)
        yield from (part for occurrence in defect.occurrences for part in self._occurrence(occurrence, defect))
        if defect.witness:
            yield _paragraph(f"With {wording.describe_launch(defect.witness, self._opencl)}.")
        yield _paragraph(wording.certainty(defect))
        if command := wording.replay_command(defect, kernel.name, self._result.source, self._result.options):
            yield f"<pre>{escape(command)}</pre>"
        if defect.advice:
            yield f"<p><b>What would help:</b> {escape(defect.advice)}</p>"

    def _barrier(self, barrier: BarrierReason) -> Iterator[str]:
        yield f"<h3>{escape(self._sources.locate(barrier.position))}: {wording.describe_need(barrier)}</h3>"
        if barrier.defect:
            yield _paragraph(f"Without it: {wording.headline(barrier.defect)}.")
            for occurrence in barrier.defect.occurrences:
                yield from self._occurrence(occurrence, barrier.defect)
        if barrier.note:
            yield _paragraph(barrier.note)

    def _occurrence(self, occurrence: Occurrence, defect: Defect) -> Iterator[str]:
        position = occurrence.position
        who = f"{wording.describe_occurrence(occurrence, defect, self._opencl)}, at {self._sources.locate(position)}"
        yield _paragraph(", ".join((who, *wording.describe_circumstances(occurrence, self._sources))))
        if position.line:
            yield page.listing(self._lines(position.file), {position.line: "bad"}, only=[position.line])

    def _repair(self) -> Iterator[str]:
        yield "<h2>Repair</h2>"
        changes = self._result.changes
        summaries = [
            " ".join((self._sources.shorten(change.summary), *wording.describe_change(change))) for change in changes
        ]
        yield _bullets(wording.plural(len(changes), "change"), summaries)
        yield page.diff_listing(self._result.diff)

    def _source(self) -> str:
        path = self._result.source.path
        places = (place for defect in self._result.defects if not defect.conditional for place in defect.locations)
        positions = (link for place in places for link in _chain(place))
        marks = {position.line: "bad" for position in positions if self._sources.name(position.file) == path}
        lines = self._lines(path)
        state = " open" if len(lines) <= _SHORT_SOURCE and marks else ""
        return f"<details{state}><summary>Source</summary>{page.listing(lines, marks)}</details>"

    def _lines(self, file: str) -> list[str]:
        name = self._sources.name(file)
        if name not in self._highlighted:
            self._highlighted[name] = page.highlighted_lines(self._sources.text(file), self._result.source.language)
        return self._highlighted[name]


def _chain(position: Position | None) -> Iterator[Position]:
    while position:
        yield position
        position = position.caller


def _badge(text: str, tone: str) -> str:
    return f'<span class="badge {tone}">{escape(text)}</span>'


def _paragraph(text: str, tone: str = "") -> str:
    return f'<p class="{tone}">{escape(text)}</p>'


def _bullets(heading: str, items: Sequence[str]) -> str:
    return f"<p>{heading}:</p><ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>" if items else ""


def _card(parts: Iterable[str]) -> str:
    return f'<div class="card">{"".join(parts)}</div>'
