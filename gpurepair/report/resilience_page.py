"""The resilience analysis as a page: a heat map over the source, and the protection curve."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from gpurepair.analyses.resilience import Part, Protection, Resilience
from gpurepair.options import Source
from gpurepair.report import page as pages
from gpurepair.report import resilience as words
from gpurepair.report.page import escape, highlighted_lines, page, table
from gpurepair.report.resilience import percent
from gpurepair.report.sources import Sources

_CONTEXT = 3
_CSS = """
.gpurepair .figures td, .gpurepair .figures th { text-align: right; }
.gpurepair .heat { width: 100%; font: 13px/1.5 var(--mono); }
.gpurepair .heat td { padding: 0 0.6rem; border: none; white-space: pre; tab-size: 4; }
.gpurepair .heat th { white-space: nowrap; }
.gpurepair .heat td:last-child, .gpurepair .heat th:last-child { width: 100%; text-align: left; }
.gpurepair .heat .hot { background: color-mix(in srgb, var(--bad) var(--heat), transparent); }
.gpurepair .heat .protected td:first-child { box-shadow: inset 4px 0 var(--accent); }
.gpurepair .curve { display: block; width: 100%; max-width: 520px; }
.gpurepair .curve text { fill: var(--faint); font-size: 12px; text-anchor: middle; }
.gpurepair .curve path { fill: none; stroke: var(--rule); }
.gpurepair .curve .predicted { stroke: var(--accent); stroke-width: 2; }
.gpurepair .curve .injected { stroke: var(--unsure); stroke-width: 2; stroke-dasharray: 5 3; }
.gpurepair .curve circle { fill: var(--accent); }
"""


def document(results: Sequence[Resilience], source: Source) -> str:
    sources = Sources(source)
    parts = [f"<h1>Resilience of <code>{escape(source.path)}</code></h1>"]
    parts += [table(*words.overview(results, sources))] if len(results) > 1 else []
    parts += [part for result in results for part in _kernel(result, sources)]
    parts += [f'<p class="faint">Note: {escape(sources.shorten(note))}.</p>' for note in results[0].file_notes]
    return page(f"gpurepair: resilience of {source.path}", "\n".join(parts), _CSS)


def fragment(result: Resilience, source: Source) -> str:
    """For a notebook: the figures and the advice, with the lines folded away."""
    return pages.fragment("\n".join(_kernel(result, Sources(source), folded=True)), _CSS)


def _kernel(result: Resilience, sources: Sources, folded: bool = False) -> Iterator[str]:
    yield f"<h2>{escape(result.name)}</h2>"
    yield from (f'<p class="faint">Note: {escape(sources.shorten(note))}.</p>' for note in result.notes)
    if result.predicted is None:
        yield f"<p>Not analysed: {escape(words.refusal(result, sources.source))}.</p><ul>"
        yield from (f"<li>{escape(sources.locate(d.locations[0]))}: {escape(d.message)}</li>" for d in result.defects)
        yield from (f"<li>{escape(stop)}</li>" for stop in result.interruptions)
        yield "</ul>"
        return
    header, rows = words.summary(result)
    yield f"<p>For {escape(words.describe_run(result, sources.source))}.</p>"
    yield f'<table class="figures"><tr>{_cells(header, "th")}</tr>'
    yield from (f"<tr>{_cells(row)}</tr>" for row in rows)
    yield "</table>"
    if result.advice is None:
        return
    yield f"<p>{escape(words.describe_advice(result.advice, sources))}</p>"
    yield f"<details{' open' * (not folded)}><summary>By line, and by budget</summary>"
    yield '<p class="faint">The redder a line, the more of the silent data corruption (SDC) arises in it. '
    yield "A blue bar marks the lines to duplicate. Point at a line to see its instructions.</p>"
    for file in dict.fromkeys(line.position.file for line in result.lines if line.position.line):
        yield from _heat_map(result, file, sources)
    yield f"{_curve(result.curve, result.advice)}</details>"


def _heat_map(result: Resilience, file: str, sources: Sources) -> Iterator[str]:
    code = highlighted_lines(sources.text(file), sources.source.language)
    parts = {line.position.line: line for line in result.lines if line.position.file == file}
    header = ["Line", "SDC", "Benign", "Crash", "Of all SDC", *(["Injected SDC"] if result.injected else [])]
    yield f'<div class="scroll"><table class="figures heat"><tr>{_cells([*header, sources.name(file)], "th")}</tr>'
    shown = sorted({near for line in parts for near in range(max(line - _CONTEXT, 1), line + _CONTEXT + 1)})
    for previous, number in zip([0, *shown], shown, strict=False):
        if previous and number > previous + 1:
            yield f'<tr class="faint">{_cells(["..."])}</tr>'
        text = f"<td>{code[number - 1] if number <= len(code) else ''}</td>"
        if part := parts.get(number):
            figures = [number, *map(percent, (*part.predicted, words.sdc_share(part, result)))]
            figures += [words.injected_sdc(part)] if result.injected else []
            yield f"<tr {_attributes(part, result)}>{_cells(figures)}{text}</tr>"
        elif number <= len(code):
            yield f"<tr>{_cells([number, *[''] * (len(header) - 1)])}{text}</tr>"
    yield "</table></div>"


def _attributes(line: Part, result: Resilience) -> str:
    hottest = max(other.executions * other.predicted.sdc for other in result.lines) or 1
    heat = 45 * line.executions * line.predicted.sdc / hottest
    protected = " protected" if result.advice and line.position in result.advice.lines else ""
    details = "\n".join(
        f"column {each.position.column}, {each.operation}: SDC {percent(each.predicted.sdc)}"
        for each in result.instructions
        if each.position[:2] == line.position[:2]
    )
    return f'class="hot{protected}" style="--heat: {heat:.0f}%" title="{escape(details)}"'


def _cells(values: Iterable[object], tag: str = "td") -> str:
    return "".join(f"<{tag}>{escape(value)}</{tag}>" for value in values)


def _curve(curve: Sequence[Protection], advice: Protection) -> str:
    def x(budget: float) -> str:
        return f"{60 + 440 * budget:.1f}"

    def y(coverage: float) -> str:
        return f"{230 - 220 * coverage:.1f}"

    def stairs(kind: str, coverages: Iterable[float | None]) -> str:
        moves = (f"H{x(point.budget)}V{y(value or 0)}" for point, value in zip(curve, coverages, strict=True))
        return f'<path class="{kind}" d="M{x(0)} {y(0)}{"".join(moves)}"/>'

    marks = [
        f'<path d="M{x(0)} {y(tick)}H{x(1)}M{x(tick)} {y(0)}V{y(1)}"/>'
        f'<text x="{x(tick)}" y="248">{tick:.0%}</text><text x="40" y="{y(tick - 0.02)}">{tick:.0%}</text>'
        for tick in (0, 0.25, 0.5, 0.75, 1)
    ]
    marks.append(stairs("predicted", (point.coverage for point in curve)))
    measured = advice.injected_coverage is not None
    if measured:
        marks.append(stairs("injected", (point.injected_coverage for point in curve)))
    return (
        f'<svg class="curve" viewBox="0 0 520 274" role="img" aria-label="SDC caught against budget">{"".join(marks)}'
        f'<circle cx="{x(advice.budget)}" cy="{y(advice.coverage)}" r="4"/>'
        f'<text x="280" y="268">budget of duplicated instructions{" (dashed: as injected)" * measured}</text>'
        '<text transform="translate(12 120) rotate(-90)">SDC caught</text></svg>'
    )
