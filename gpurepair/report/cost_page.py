"""Costs as a page like a profiler's source view, and in short for a notebook."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpurepair.analyses.cost import Amount, FileCosts, KernelCost
from gpurepair.analyses.cost.results import Finding, LineCost, weight
from gpurepair.ir.nodes import Position
from gpurepair.report import cost as words
from gpurepair.report import page
from gpurepair.report.lanes import banks_picture, sectors_picture
from gpurepair.report.page import escape
from gpurepair.report.sources import Sources

_COLUMNS = ("Sectors", "Ideal sectors", "Bank conflicts", "Ideal wavefronts", "Divergent branches", "Steps")
_LONGEST_GAP = 6


def document(costs: FileCosts) -> str:
    view = _View(costs)
    parts = [*view.summary(costs.findings, linked=True), *view.patch()]
    families = sorted(costs.families.values(), key=lambda members: view.rank(members[0]))
    parts += [part for members in families for part in view.kernel(members)]
    return page.page(
        f"gpurepair: costs of {costs.source.path}", "\n".join(parts), page.asset("cost.css"), page.asset("sorting.js")
    )


def fragment(costs: FileCosts) -> str:
    view, shown = _View(costs), costs.findings[: words.MOST_FINDINGS]
    parts = [*view.summary(shown, linked=False), *map(view.card, shown[:1]), *view.patch(), view.totals()]
    return page.fragment("\n".join(parts), page.asset("cost.css"))


class _View:
    def __init__(self, costs: FileCosts) -> None:
        self._costs, self._sources, self._findings = costs, Sources(costs.source), costs.findings
        self._numbers = {id(finding.spot): number for number, finding in enumerate(self._findings)}
        self._code: dict[str, list[str]] = {}

    def rank(self, kernel: KernelCost) -> int:
        families = [finding.kernel.family for finding in self._findings]
        return families.index(kernel.family) if kernel.family in families else len(families)

    def summary(self, shown: Sequence[Finding], linked: bool) -> Iterator[str]:
        costs = self._costs
        yield f"<h1>Costs of <code>{escape(costs.source.path)}</code></h1>"
        yield f"<p>{escape(words.headline(costs).capitalize())}.</p>"
        if shown:
            yield f'<div class="scroll"><table class="findings{" sortable" * linked}">'
            yield page.table_head(("Line", "Kernel", "Excess", "Of ideal", "Cause and advice"))
            yield from (self._finding_row(finding, linked) for finding in shown)
            yield "</table></div>"
        if more := len(self._findings) - len(shown):
            yield f'<p class="faint">And {more} more, in <code>findings</code>.</p>'
        yield from (f'<p class="faint">Note: {escape(self._sources.shorten(note))}.</p>' for note in costs.notes)

    def _finding_row(self, finding: Finding, linked: bool) -> str:
        spot, line = finding.spot, escape(self._sources.line(finding.spot.position))
        line = f'<a href="#finding{self._numbers[id(spot)]}">{line}</a>' if linked else line
        ratio = spot.request.cost / spot.request.ideal if spot.request else 0
        advice, excess = words.advice_for(finding), f"{words.amount_text(spot.excess)} {words.UNITS[spot.metric]}"
        return (
            f'<tr><td data-key="{spot.position.line}">{line}</td><td>{escape(finding.kernel.family)}</td>'
            f'<td data-key="{_key(spot.excess)}">{escape(excess)}</td>'
            f'<td data-key="{ratio}">{words.ratio_text(spot)}</td>'
            f"<td>{escape(spot.cause)}{f'<br><b>{escape(advice)}</b>' if advice else ''}</td></tr>"
        )

    def card(self, finding: Finding) -> str:
        spot, advice = finding.spot, words.advice_for(finding)
        draw = banks_picture if spot.metric == "shared" else sectors_picture
        return (
            f'<div class="card" id="finding{self._numbers[id(spot)]}">'
            f"<h3>Line {escape(self._sources.line(spot.position))}: {escape(spot.cause)}</h3>"
            f"{page.listing(self._lines(spot.position.file), only=[spot.position.line])}"
            f"{draw(spot.request, self._costs.setting.hardware) if spot.request else ''}"
            f"{f'<p>Advice: {escape(advice)}</p>' if advice else ''}</div>"
        )

    def patch(self) -> Iterator[str]:
        if patch := self._costs.patch:
            yield "<h2>The patch</h2>"
            yield page.preformatted("\n".join(words.patch_lines(patch)))
            yield page.diff_listing(patch.diff)

    def totals(self) -> str:
        costs = self._costs
        rows = [
            (name, *(words.amount_text(members[0].amounts[metric]) for metric in costs.metrics))
            for name, members in costs.families.items()
        ]
        return page.table(("Kernel", *(words.UNITS[metric].capitalize() for metric in costs.metrics)), rows)

    def kernel(self, members: Sequence[KernelCost]) -> Iterator[str]:
        kernel = members[0]
        scope = "Counts for the launch" if kernel.counted else "Upper bounds for a warp"
        among = f", the most wasteful of {len(members)} launches and instantiations" * (len(members) > 1)
        yield f'<h2>{escape(kernel.name)}</h2><p class="faint">{scope}, with {words.launch_text(kernel)}{among}.</p>'
        yield f'<div class="scroll"><table class="source sortable">{page.table_head(("Line", *_COLUMNS, "Source"))}'
        lines = {line.position: line for line in kernel.lines if line.position.line}
        heaviest = max((weight(spot.excess) for spot in kernel.hotspots), default=1)
        for number, position in enumerate(_with_gaps_filled(kernel, lines)):
            yield self._source_row(number, position, lines.get(position), kernel, heaviest)
        yield "</table></div>"
        yield from (self.card(finding) for finding in self._findings if finding.kernel.family == kernel.family)
        remarks = (self._sources.shorten(remark) for remark in words.remarks(kernel, self._sources))
        yield f'<ul class="faint">{"".join(f"<li>{escape(remark)}</li>" for remark in remarks)}</ul>'

    def _source_row(self, number: int, at: Position, line: LineCost | None, kernel: KernelCost, heaviest: float) -> str:
        cells = ['<td data-key="0"></td>'] * len(_COLUMNS)
        if line:
            own = [spot for spot in kernel.hotspots if spot.position == at]
            cells = []
            for metric, amount in line.amounts.items():
                waste = sum(weight(spot.excess) for spot in own if spot.metric == metric)
                share = 1 if waste >= heaviest else waste / heaviest
                heat = f' class="hot" style="--heat: {15 + 35 * share:.0f}%"' if waste else ""
                cells += [
                    _cell(amount, heat),
                    *([_cell(line.ideal[metric], ' class="faint"')] if metric in line.ideal else []),
                ]
        code = "".join(self._lines(at.file)[at.line - 1 : at.line])
        label = f'<td data-key="{number}" class="faint">{escape(self._sources.line(at))}</td>'
        return f"<tr>{label}{''.join(cells)}<td>{code}</td></tr>"

    def _lines(self, file: str) -> list[str]:
        if file not in self._code:
            self._code[file] = page.highlighted_lines(self._sources.text(file), self._costs.source.language)
        return self._code[file]


def _with_gaps_filled(kernel: KernelCost, lines: dict[Position, LineCost]) -> Iterator[Position]:
    shown = sorted({Position(*kernel.position[:2]), *lines})
    for position, following in zip(shown, [*shown[1:], None], strict=True):
        is_near = following and following.file == position.file and following.line - position.line <= _LONGEST_GAP
        end = following.line if following and is_near else position.line + 1
        yield from (position._replace(line=line) for line in range(position.line, end))


def _key(amount: Amount) -> float:
    return min(weight(amount), 1e300)


def _cell(amount: Amount, attributes: str) -> str:
    text = "" if amount == 0 else f"{amount:,}" if isinstance(amount, int) else words.amount_text(amount)
    return f'<td data-key="{_key(amount)}"{attributes}>{escape(text)}</td>'
