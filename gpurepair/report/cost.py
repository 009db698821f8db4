"""Costs as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from textwrap import indent
from typing import Any

from gpurepair.analyses.cost import Amount, Costs, KernelCost, Metric
from gpurepair.analyses.outline import Formula
from gpurepair.ir.launch import Size
from gpurepair.ir.nodes import Position
from gpurepair.report.sources import Sources
from gpurepair.report.table import render_table
from gpurepair.report.terminal import printable

_SCHEMA = 1
_UNITS = {"global": "sectors", "shared": "bank conflicts", "divwarps": "divergent branches", "steps": "steps"}
_WIDEST_SOURCE = 56
_WIDEST_CELL = 28


def _text(amount: Amount) -> str:
    return "no bound" if amount is None else str(amount)


def _size(size: Size) -> str:
    return "x".join(str(axis or "*") for axis in size).removesuffix("x1").removesuffix("x1")


def render(costs: Costs) -> str:
    sources = Sources(costs.source)
    parts = [part for kernel in costs.kernels for part in _kernel(kernel, costs, sources) if part]
    parts += [f"note: {printable(sources.shorten(note))}" for note in costs.notes]
    return "\n\n".join(parts)


def _kernel(kernel: KernelCost, costs: Costs, sources: Sources) -> Iterator[str]:
    what = "counts" if kernel.counted else "upper bounds"
    launch = f"blockDim={_size(kernel.block)}, gridDim={_size(kernel.grid)}"
    yield printable(f"{sources.locate(kernel.position)}: {kernel.name}: {what} for {launch}")
    yield indent(_totals(kernel, costs), "  ")
    yield indent(_by_line(kernel, costs, sources), "  ")
    yield "\n".join(printable(sources.shorten(remark)) for remark in _remarks(kernel, costs, sources))
    if len(costs.metrics) == 1 and (amount := kernel.warp[costs.metrics[0]]) is not None:
        degree = amount.degree if isinstance(amount, Formula) else 0
        yield f"Evaluation cost: {amount}" if kernel.counted else f"Bound: {amount}\nDegree: {degree}"


def _totals(kernel: KernelCost, costs: Costs) -> str:
    thread, block = costs.setting.thread, costs.setting.block
    warp = f"warp of thread {thread}" if thread else "worst warp" if kernel.counted else "any warp"
    whole = f"block {block}" if block else "launch"
    if kernel.counted:
        counts = ((metric, kernel.warp[metric], kernel.total[metric], _UNITS[metric]) for metric in costs.metrics)
        return render_table(("", warp, whole, ""), counts, "<>>")
    rows = (
        row
        for metric in costs.metrics
        for row in ((metric, warp, _text(kernel.warp[metric])), ("", whole, _text(kernel.total[metric])))
    )
    return render_table(("metric", "for", "at most"), rows)


def _by_line(kernel: KernelCost, costs: Costs, sources: Sources) -> str:
    """Lines that only take steps are left out, unless steps are what was asked for. Long formulas go underneath."""
    telling = [metric for metric in costs.metrics if metric != "steps"] or costs.metrics
    long: dict[str, str] = {}

    def cell(amount: Amount) -> str:
        text = _text(amount)
        return text if len(text) <= _WIDEST_CELL else long.setdefault(text, f"[{len(long) + 1}]")

    rows = [
        (_line(position, kernel, sources), *(cell(amounts[m]) for m in costs.metrics), _quote(position, sources))
        for position, amounts in kernel.lines
        if any(amounts[metric] != 0 for metric in telling)
    ]
    header = ("line", *costs.metrics, "(for the launch)" if kernel.counted else "(for a warp)")
    table = render_table(header, rows, ">" * (len(header) - 1)) if rows else ""
    return table + "".join(f"\n{mark} {text}" for text, mark in long.items())


def _line(position: Position, kernel: KernelCost, sources: Sources) -> str:
    return str(position.line) if position.file == kernel.position.file else sources.locate(position)


def _quote(position: Position, sources: Sources) -> str:
    text = " ".join("".join(sources.split_at(position) or ()).split())
    return text if len(text) <= _WIDEST_SOURCE else text[: _WIDEST_SOURCE - 3] + "..."


def _remarks(kernel: KernelCost, costs: Costs, sources: Sources) -> Iterator[str]:
    for position, reason in kernel.unbounded:
        yield f"{sources.locate(position)}: {'the run is cut short' if kernel.counted else 'no bound here'}: {reason}"
    for position, metric, _, cause in kernel.hotspots:
        if metric in costs.metrics or "steps" in costs.metrics:
            yield f"{sources.locate(position)}: {metric}: {cause}"
    for array, change, before, after in kernel.advice if "shared" in costs.metrics else ():
        yield f"advice: pad '{array}': {change}. Conflicts go from {_text(before)} to {_text(after)}."
    yield from (f"assumed: {assumption}" for assumption in kernel.assumptions)
    yield from (f"note: {note}" for note in kernel.notes)


def document(costs: Costs) -> dict[str, Any]:
    """An amount is a number, the text of a formula, or null where there is no bound."""
    sources = Sources(costs.source)

    def place(position: Position) -> dict[str, Any]:
        return {"file": sources.name(position.file), "line": position.line}

    def record(kernel: KernelCost) -> dict[str, Any]:
        return {
            "name": kernel.name,
            **place(kernel.position),
            "counted": kernel.counted,
            "block": kernel.block,
            "grid": kernel.grid,
            "warp": _amounts(kernel.warp),
            "total": _amounts(kernel.total),
            "lines": [place(position) | _amounts(amounts) for position, amounts in kernel.lines],
            "hotspots": [
                place(position) | {"metric": metric, "amount": _amount(amount), "cause": cause}
                for position, metric, amount, cause in kernel.hotspots
            ],
            "advice": [
                {"array": array, "change": change, "before": _amount(before), "after": _amount(after)}
                for array, change, before, after in kernel.advice
            ],
            "unbounded": [place(position) | {"reason": reason} for position, reason in kernel.unbounded],
            "assumptions": kernel.assumptions,
            "notes": kernel.notes,
        }

    kernels = [record(kernel) for kernel in costs.kernels]
    return {"schema": _SCHEMA, "exit_code": int(costs.exit_code), "kernels": kernels, "notes": costs.notes}


def _amount(amount: Amount) -> int | str | None:
    return str(amount) if isinstance(amount, Formula) else amount


def _amounts(amounts: Mapping[Metric, Amount]) -> dict[str, int | str | None]:
    return {metric: _amount(amount) for metric, amount in amounts.items()}
