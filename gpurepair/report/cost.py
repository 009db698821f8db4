"""Costs as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import indent
from typing import Any

from gpurepair.analyses.cost import Amount, FileCosts, KernelCost, Metric
from gpurepair.analyses.cost.layouts import Padding
from gpurepair.analyses.cost.results import Finding, Hotspot, Patch
from gpurepair.analyses.outline import Formula
from gpurepair.ir.launch import Size
from gpurepair.ir.nodes import Position
from gpurepair.report.sources import Sources
from gpurepair.report.table import render_table
from gpurepair.report.terminal import printable
from gpurepair.report.wording import plural
from gpurepair.results import Verdict

UNITS = {"global": "sectors", "shared": "bank conflicts", "divwarps": "divergent branches", "steps": "steps"}
MOST_FINDINGS = 10

_SCHEMA = 1
_WIDEST_CELL = 28


def amount_text(amount: Amount) -> str:
    return "no bound" if amount is None else str(amount)


def launch_text(kernel: KernelCost) -> str:
    def size(axes: Size) -> str:
        return "x".join(str(axis or "*") for axis in axes).removesuffix("x1").removesuffix("x1")

    return f"blockDim={size(kernel.block)}, gridDim={size(kernel.grid)}"


def headline(costs: FileCosts) -> str:
    if not (count := len(costs.findings)):
        return "no uncoalesced access, bank conflict or repeated divergence was found"
    scope = "counts for the launch" if costs.kernels[0].counted else "upper bounds for a warp"
    return f"{plural(count, 'hot spot')}{', worst first' * (count > 1)} ({scope})"


def ratio_text(spot: Hotspot) -> str:
    return f"{spot.request.cost / spot.request.ideal:.3g}x" if spot.request else ""


def advice_for(finding: Finding) -> str | None:
    spot, kernel = finding
    for (array, layouts), (_, change, before, after) in zip(kernel.cures.items(), kernel.advice, strict=True):
        if spot.metric == "shared" and array.label == spot.array:
            verb = "pad" if isinstance(next(iter(layouts)), Padding) else "swizzle"
            return f"{verb} '{array.label}': {change}. Conflicts go from {amount_text(before)} to {amount_text(after)}."
    subject = f"'{spot.array}'" if spot.array else f"line {spot.position.line}"
    return spot.remedy and f"coalesce {subject}: {spot.remedy}."


def patch_lines(patch: Patch) -> Iterator[str]:
    for kernel, array, change, before, after, verdict, assumptions in patch.edits:
        yield f"{kernel}: '{array}': {change}. Conflicts go from {amount_text(before)} to {amount_text(after)}."
        state = verdict if verdict in (Verdict.VERIFIED, Verdict.CONDITIONAL) else "not verified, nor was it before"
        yield f"  proved: every access reaches the element that it did. The edited kernel is {state}."
        yield from (f"  assuming: {assumption}" for assumption in assumptions)
    yield from (f"{kernel}: '{array}' is left as it is: {reason}" for kernel, array, reason in patch.refusals)
    if not (patch.edits or patch.refusals):
        yield "No padding or swizzle lowers the bank conflicts."


class _Cells:
    """Long formulas go underneath a table."""

    def __init__(self) -> None:
        self._long: dict[str, str] = {}

    def __call__(self, amount: Amount) -> str:
        text = amount_text(amount)
        return text if len(text) <= _WIDEST_CELL else self._long.setdefault(text, f"[{len(self._long) + 1}]")

    def under(self, table: str) -> str:
        return indent(table + "".join(f"\n{mark} {text}" for text, mark in self._long.items()), "  ")


def render(costs: FileCosts, detail: bool = False) -> str:
    """With `detail`, or where there is just one, each launch of each kernel follows, line by line."""
    sources = Sources(costs.source)

    def paragraph(lines: Iterable[str]) -> str:
        return "\n".join(printable(sources.shorten(line)) for line in dict.fromkeys(lines))

    if costs.patch:
        return "\n".join(printable(sources.shorten(line)) for line in patch_lines(costs.patch))
    shown = costs.findings[: None if detail else MOST_FINDINGS]
    parts = [printable(f"{costs.source.path}: {headline(costs)}"), _findings(shown, costs, sources)]
    parts.append(paragraph(_advice(shown, costs)))
    if detail or len(costs.kernels) == 1:
        for kernel in costs.kernels:
            what = "counts" if kernel.counted else "upper bounds"
            parts.append(
                printable(f"{sources.locate(kernel.position)}: {kernel.name}: {what} for {launch_text(kernel)}")
            )
            parts += [indent(_totals(kernel, costs), "  "), _by_line(kernel, costs, sources)]
            parts += [paragraph(remarks(kernel, sources)), _racudas_result(kernel, costs)]
    else:
        parts.append(_families(costs))
        parts.append(paragraph(line for kernel in costs.kernels for line in _stops(kernel, sources)))
        parts.append(paragraph(f"note: {note}" for kernel in costs.kernels if kernel.counted for note in kernel.notes))
        parts.append("--detail shows each line, launch and instantiation; --kernel=NAME keeps to one kernel.")
    parts.append(paragraph(f"note: {note}" for note in costs.notes))
    return "\n\n".join(filter(None, parts))


def _findings(shown: list[Finding], costs: FileCosts, sources: Sources) -> str:
    cell = _Cells()
    rows = [
        (
            sources.line(spot.position),
            kernel.family,
            cell(spot.excess),
            UNITS[spot.metric],
            ratio_text(spot),
            spot.cause,
        )
        for spot, kernel in shown
    ]
    table = render_table(("line", "kernel", "excess", "", "of ideal", "cause"), rows, "><><>")
    more = len(costs.findings) - len(shown)
    return cell.under(table + f"\n... and {more} more" * bool(more)) if rows else ""


def _advice(shown: list[Finding], costs: FileCosts) -> Iterator[str]:
    several = len(costs.families) > 1
    for finding in shown:
        if advice := advice_for(finding):
            yield f"advice: {f'in {finding.kernel.family}, ' * several}{advice}"
    if any(array.size for kernel in costs.kernels for array in kernel.cures):
        yield "--diff prints a proved patch for the shared arrays, and --in-place applies it."


def _telling(costs: FileCosts) -> Sequence[Metric]:
    """Steps earn a row or a column only if they are all that was asked for."""
    return [metric for metric in costs.metrics if metric != "steps"] or costs.metrics


def _families(costs: FileCosts) -> str:
    cell, metrics = _Cells(), _telling(costs)
    rows = [
        (name, len(members), *(cell(members[0].amounts[metric]) for metric in metrics))
        for name, members in costs.families.items()
    ]
    header = ("kernel", "cases", *(UNITS[metric] for metric in metrics))
    return cell.under(render_table(header, rows, "<>>>>>"[: len(header)]))


def _racudas_result(kernel: KernelCost, costs: FileCosts) -> str:
    if len(costs.metrics) > 1 or (amount := kernel.warp[costs.metrics[0]]) is None:
        return ""
    degree = amount.degree if isinstance(amount, Formula) else 0
    return f"Evaluation cost: {amount}" if kernel.counted else f"Bound: {amount}\nDegree: {degree}"


def _totals(kernel: KernelCost, costs: FileCosts) -> str:
    thread, block = costs.setting.thread, costs.setting.block
    warp = f"warp of thread {thread}" if thread else "worst warp" if kernel.counted else "any warp"
    whole = f"block {block}" if block else "launch"
    if kernel.counted:
        counts = ((metric, kernel.warp[metric], kernel.total[metric], UNITS[metric]) for metric in costs.metrics)
        return render_table(("", warp, whole, ""), counts, "<>>")
    rows = (
        row
        for metric in costs.metrics
        for row in ((metric, warp, amount_text(kernel.warp[metric])), ("", whole, amount_text(kernel.total[metric])))
    )
    return render_table(("metric", "for", "at most"), rows)


def _by_line(kernel: KernelCost, costs: FileCosts, sources: Sources) -> str:
    telling, cell = _telling(costs), _Cells()
    rows = [
        (sources.line(position), *(cell(amounts[m]) for m in costs.metrics), sources.quote(position))
        for position, amounts, _ in kernel.lines
        if any(amounts[metric] != 0 for metric in telling)
    ]
    header = ("line", *costs.metrics, "(for the launch)" if kernel.counted else "(for a warp)")
    return cell.under(render_table(header, rows, ">" * (len(header) - 1))) if rows else ""


def _stops(kernel: KernelCost, sources: Sources) -> Iterator[str]:
    for position, reason in kernel.unbounded:
        yield f"{sources.locate(position)}: {'the run is cut short' if kernel.counted else 'no bound here'}: {reason}"


def remarks(kernel: KernelCost, sources: Sources) -> Iterator[str]:
    yield from _stops(kernel, sources)
    for spot in kernel.guesses:
        yield f"note: {sources.locate(spot.position)}: {spot.cause}, so the bound may be loose; --eval counts it"
    yield from (f"assumed: {assumption}" for assumption in kernel.assumptions)
    yield from (f"note: {note}" for note in kernel.notes)


def document(costs: FileCosts) -> dict[str, Any]:
    """An amount is a number, the text of a formula, or null where there is no bound."""
    sources = Sources(costs.source)

    def place(position: Position) -> dict[str, Any]:
        return {"file": sources.name(position.file), "line": position.line}

    def spot_record(spot: Hotspot) -> dict[str, Any]:
        figures = {"metric": spot.metric, "amount": _amount(spot.amount), "excess": _amount(spot.excess)}
        return (
            place(spot.position) | figures | {"array": spot.array or None, "cause": spot.cause, "remedy": spot.remedy}
        )

    def record(kernel: KernelCost) -> dict[str, Any]:
        return {
            "name": kernel.name,
            **place(kernel.position),
            "counted": kernel.counted,
            "block": kernel.block,
            "grid": kernel.grid,
            "warp": _amounts(kernel.warp),
            "total": _amounts(kernel.total),
            "lines": [
                place(at) | _amounts(amounts) | {"ideal": _amounts(ideal)} for at, amounts, ideal in kernel.lines
            ],
            "hotspots": list(map(spot_record, kernel.hotspots)),
            "guesses": list(map(spot_record, kernel.guesses)),
            "advice": [
                {"array": array, "change": change, "before": _amount(before), "after": _amount(after)}
                for array, change, before, after in kernel.advice
            ],
            "unbounded": [place(position) | {"reason": reason} for position, reason in kernel.unbounded],
            "assumptions": kernel.assumptions,
            "notes": kernel.notes,
        }

    return {
        "schema": _SCHEMA,
        "exit_code": int(costs.exit_code),
        "findings": [spot_record(spot) | {"kernel": kernel.name} for spot, kernel in costs.findings],
        "kernels": [record(kernel) for kernel in costs.kernels],
        "notes": costs.notes,
    } | (_patch_record(costs.patch) if costs.patch else {})


def _patch_record(patch: Patch) -> dict[str, Any]:
    edits = [edit._asdict() | {"before": _amount(edit.before), "after": _amount(edit.after)} for edit in patch.edits]
    return {"edits": edits, "refusals": [refusal._asdict() for refusal in patch.refusals], "diff": patch.diff}


def _amount(amount: Amount) -> int | str | None:
    return str(amount) if isinstance(amount, Formula) else amount


def _amounts(amounts: Mapping[Metric, Amount]) -> dict[str, int | str | None]:
    return {metric: _amount(amount) for metric, amount in amounts.items()}
