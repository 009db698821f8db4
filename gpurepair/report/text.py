"""Reports for a terminal, in the manner of a compiler's."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpurepair.file_result import FileResult
from gpurepair.ir.nodes import Position
from gpurepair.options import Options, Source
from gpurepair.report import wording
from gpurepair.report.grouping import Shared, by_outcome, by_template, lines_of, shared_defects
from gpurepair.report.sources import Sources
from gpurepair.report.terminal import Tone, paint, printable
from gpurepair.results import BarrierReason, Defect, KernelResult, Occurrence, Verdict

_TONES: dict[Verdict, Tone] = {
    Verdict.VERIFIED: "good",
    Verdict.REPAIRED: "good",
    Verdict.UNREFUTED: "warning",
    Verdict.CONDITIONAL: "note",
    Verdict.UNKNOWN: "warning",
    Verdict.DEFECTIVE: "error",
}
_REPAIRED_DEFECTS_SHOWN = _EXCLUDED_SHOWN = 3
_QUOTED_WIDTH = 120
"""The most characters quoted on either side of the caret."""


def render(result: FileResult, color: bool = False, with_diff: bool = True) -> str:
    report = TextReport(result.as_checked, result.options, color)
    paragraphs = [[report.labelled(result.source.path, "note", note) for note in result.notes]]
    as_gpuverify = result.options.gpuverify_wording
    for kernels in [[each] for each in result.kernels] if as_gpuverify else by_template(result.kernels):
        defects = [Shared(d, (kernels[0],)) for d in kernels[0].defects] if as_gpuverify else shared_defects(kernels)
        is_repaired = all(each.verdict == Verdict.REPAIRED for each in kernels if each.defects)
        shown = defects[:_REPAIRED_DEFECTS_SHOWN] if is_repaired else defects
        for defect, having in shown:
            names = [printable(f"In {wording.list_names(each.name for each in having)}.")] if kernels[1:] else []
            paragraphs.append([*report.defect(defect, having[0].name), *names])
        if more := len(defects) - len(shown):
            note = f"the repair mends {more} more, which `gpurepair verify` shows"
            paragraphs.append([report.labelled(result.source.path, "note", note)])
        paragraphs += [list(report.barrier(barrier)) for kernel in kernels for barrier in kernel.barriers]
        paragraphs += [list(report.verdict(alike)) for alike in by_outcome(kernels)]
    if any(kernel.verdict == Verdict.CONDITIONAL for kernel in result.kernels):
        advice = (
            "if the conditions hold, `gpurepair verify --write-conditions` states them; --print-checks gives asserts"
        )
        if result.options.compile.execute:
            advice = "if the conditions hold, assert them in the function that launches the kernel"
        paragraphs.append([f"{paint('help:', 'note', color)} {advice}"])
    if result.repairing and (result.changes or not result.exit_code):
        paragraphs.append(list(report.changes(result)))
    if result.fixed and with_diff:
        paragraphs.append([render_diff(result.diff, color)])
    if len(result.kernels) > 1:
        paragraphs.append([paint(wording.tally(result.kernels), "strong", color)])
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def render_diff(diff: str, color: bool) -> str:
    def tone(line: str) -> Tone | None:
        tones: dict[str, Tone] = {"+++ ": "strong", "--- ": "strong", "@@": "note", "+": "added", "-": "removed"}
        return next((tone for start, tone in tones.items() if line.startswith(start)), None)

    lines = printable(diff).removesuffix("\n").split("\n")
    return "\n".join(paint(line, shade, color) if (shade := tone(line)) else line for line in lines)


class TextReport:
    """The parts of a report on one source, each as lines."""

    def __init__(self, source: Source, options: Options, color: bool = False) -> None:
        self._sources = Sources(source)
        self._options = options
        self._color = color
        self._opencl = source.language == "opencl"

    def labelled(self, place: str, label: Tone, message: str) -> str:
        return " ".join(
            (self._paint(f"{place}:", "strong"), self._paint(f"{label}:", label), self._paint(message, "strong"))
        )

    def defect(self, defect: Defect, kernel_name: str) -> Iterator[str]:
        yield from self._race(defect) if defect.kind == "race" else self._failed_check(defect)
        if defect.witness:
            yield printable(f"With {wording.describe_launch(defect.witness, self._opencl)}.")
        yield printable(wording.certainty(defect))
        if command := wording.replay_command(defect, kernel_name, self._sources.source, self._options):
            yield printable(f"  {command}")
        if defect.advice:
            yield f"{self._paint('help:', 'note')} {printable(defect.advice)}"

    def barrier(self, barrier: BarrierReason) -> Iterator[str]:
        yield self.labelled(self._sources.locate(barrier.position), "note", wording.describe_need(barrier))
        yield from self._excerpt(barrier.position)
        if barrier.defect:
            yield printable(f"Without it: {wording.headline(barrier.defect)}.")
            for occurrence in barrier.defect.occurrences:
                yield from self._occurrence(occurrence, barrier.defect)
        if barrier.note:
            yield printable(barrier.note)

    def verdict(self, alike: Sequence[KernelResult]) -> Iterator[str]:
        """Of instantiations with one outcome."""
        kernel, names = alike[0], wording.list_names(each.name for each in alike)
        place = self._sources.locate(kernel.position) if kernel.position.line else self._sources.source.path
        verdict = self._paint(f"{kernel.verdict}:", _TONES[kernel.verdict])
        outcome = wording.describe_verdict(kernel, self._options)
        yield f"{self._paint(f'{place}: {names}:', 'strong')} {verdict} {outcome}"
        if kernel.reason:
            is_failure = kernel.exit_code and not kernel.defects
            yield self._item("error", kernel.reason) if is_failure else self._item("note", kernel.reason, "reason")
        yield from (self._item("note", each, "condition") for each in wording.describe_conditions(kernel.conditions))
        excluded = {lines_of(each): each for each in kernel.defects if each.conditional}
        for defect in list(excluded.values())[:_EXCLUDED_SHOWN]:
            yield self._item("faint", wording.describe_excluded(defect, self._sources, self._opencl), "otherwise")
        for warning in dict.fromkeys(warning for each in alike for warning in each.warnings):
            yield self._item("warning", warning)
        if kernel.verdict != Verdict.UNKNOWN or kernel.defects:
            assumptions = dict.fromkeys(assumption for each in alike for assumption in each.assumptions)
            yield from (self._item("faint", assumption, "assuming") for assumption in assumptions)

    def changes(self, result: FileResult) -> Iterator[str]:
        yield self._paint(f"Number of changes required: {len(result.changes)}.", "strong")
        for change in result.changes:
            yield printable(self._sources.shorten(change.summary))
            yield from (printable(f"  {line}") for line in wording.describe_change(change))

    def _race(self, defect: Defect) -> Iterator[str]:
        file = defect.locations[0].file if defect.locations else self._sources.source.path
        headline = wording.headline(defect, self._options.gpuverify_wording)
        yield self.labelled(self._sources.name(file), "error", f"{headline}:")
        for occurrence in defect.occurrences:
            yield from self._occurrence(occurrence, defect)

    def _failed_check(self, defect: Defect) -> Iterator[str]:
        if not defect.occurrences:
            yield self.labelled(self._sources.source.path, "error", defect.message)
            return
        first, *others = defect.occurrences
        plain = replace(defect, architectures=())
        message, colon, detail = wording.headline(plain, self._options.gpuverify_wording).partition(": ")
        if first.action == "check" and first.thread:
            message += f" for {wording.describe_thread(first.thread, defect, self._opencl)}"
        yield self.labelled(
            self._sources.locate(first.position), "error", message + colon + detail + wording.on_architectures(defect)
        )
        yield from self._excerpt(first.position)
        yield from self._circumstances(first)
        if first.action != "check" and first.thread:
            yield printable(f"{wording.describe_occurrence(first, defect, self._opencl)}.")
        for occurrence in others:
            if occurrence.position == first.position or not occurrence.position.line:
                yield printable(f"{wording.describe_occurrence(occurrence, defect, self._opencl)}.")
            else:
                yield from self._occurrence(occurrence, defect)

    def _occurrence(self, occurrence: Occurrence, defect: Defect) -> Iterator[str]:
        who = printable(wording.describe_occurrence(occurrence, defect, self._opencl))
        yield f"{who}, at {self._paint(f'{self._sources.locate(occurrence.position)}:', 'strong')}"
        yield from self._excerpt(occurrence.position)
        yield from self._circumstances(occurrence)

    def _circumstances(self, occurrence: Occurrence) -> Iterator[str]:
        return (printable(f"  {line}") for line in wording.describe_circumstances(occurrence, self._sources))

    def _excerpt(self, position: Position) -> Iterator[str]:
        parts = self._sources.split_at(position)
        if parts is None:
            return
        before, after = (printable(part).replace("\t", " ") for part in parts)
        before, after = before.lstrip(), after.rstrip() if before.strip() else after.strip()
        if len(before) > _QUOTED_WIDTH:
            before = "..." + before[-_QUOTED_WIDTH:]
        if len(after) > _QUOTED_WIDTH:
            after = after[:_QUOTED_WIDTH] + "..."
        yield f"    {before}{after}"
        if position.column:
            yield " " * (4 + _width(before)) + self._paint("^", "good")

    def _item(self, tone: Tone, text: str, label: str | None = None) -> str:
        return f"  {self._paint(f'{label or tone}:', tone)} {printable(text)}"

    def _paint(self, text: str, tone: Tone) -> str:
        return paint(text, tone, self._color)


def _width(text: str) -> int:
    """In a terminal's cells."""
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text if not unicodedata.combining(each))
