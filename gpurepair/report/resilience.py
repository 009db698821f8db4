"""The resilience analysis as text and as JSON."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpurepair.analyses.resilience import Counts, Outcomes, Part, Protection, Resilience
from gpurepair.ir.nodes import Position
from gpurepair.options import Options, Source
from gpurepair.report import wording
from gpurepair.report.json import SCHEMA, Record, defect_record, position_record
from gpurepair.report.sources import Sources
from gpurepair.report.table import render_table
from gpurepair.report.terminal import paint, printable
from gpurepair.report.text import TextReport

_PLOT_ROWS = 10
_SCALED = "The launches are the host code's, scaled down, with values made up where it gives none.\n"


def render(
    results: Sequence[Resilience],
    source: Source,
    options: Options,
    instructions: bool = False,
    color: bool = False,
    detail: bool = False,
) -> str:
    """Several kernels get a table, and their lines only with `detail` or `instructions`."""
    report, sources = TextReport(source, options, color), Sources(source)
    paragraphs = [[render_table(*overview(results, sources), "<>>>")]] if len(results) > 1 else []
    if len(results) == 1 or detail or instructions:
        paragraphs += [part for result in results for part in _kernel(result, report, sources, instructions, color)]
    else:
        paragraphs.append(
            [printable(sources.shorten(f"{r.name}: {refusal(r, source)}")) for r in results if not r.predicted]
        )
        scaled = "" if options.launch.block and options.launch.grid else _SCALED
        paragraphs.append([f"{scaled}--detail shows each kernel's notes, defects and lines."])
    paragraphs.append([printable(sources.shorten(f"note: {note}")) for note in results[0].file_notes])
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _kernel(
    result: Resilience, report: TextReport, sources: Sources, instructions: bool, color: bool
) -> Iterator[list[str]]:
    name, source = paint(f"{result.name}:", "strong", color), sources.source
    if result.predicted is None:
        yield [f"{name} {printable(refusal(result, source))}"]
    else:
        yield [f"{name} {printable(describe_run(result, source))}", render_table(*summary(result), "<>>>")]
    yield [report.labelled(source.path, "note", note) for note in result.notes]
    yield from (list(report.defect(replace(defect, witness=None), result.name)) for defect in result.defects)
    yield [report.labelled(sources.locate(stop.position), "error", stop.message) for stop in result.interruptions]
    if result.advice:
        yield [_table(result, sources, instructions)]
        yield [printable(describe_advice(result.advice, sources)), *_plot(result.curve)]


def overview(results: Sequence[Resilience], sources: Sources) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each kernel, the most exposed first."""
    injected = any(result.injected for result in results)

    def row(result: Resilience) -> list[str]:
        figures = list(map(percent, result.predicted)) if result.predicted else ["-"] * 3
        measured = percent(result.injected.fractions.sdc) if result.injected else ""
        worst = [
            f"{percent(sdc_share(line, result))} on line {place(line.position, sources)}"
            for line in worst_lines(result)[:1]
        ]
        return [
            result.name,
            *figures,
            *[measured] * injected,
            "".join(worst),
            "" if result.obstacle else _launch(result, sources.source),
        ]

    ranked = sorted(results, key=lambda result: -result.predicted.sdc if result.predicted else 1)
    return ["kernel", "SDC", "benign", "crash", *["injected SDC"] * injected, "of all SDC", "launch"], list(
        map(row, ranked)
    )


def worst_lines(result: Resilience) -> list[Part]:
    return sorted(result.lines, key=lambda line: -line.executions * line.predicted.sdc)


def refusal(result: Resilience, source: Source) -> str:
    if result.obstacle:
        return result.obstacle
    if any(defect.kind in ("race", "divergence") for defect in result.defects):
        fault = "races" if any(defect.kind == "race" for defect in result.defects) else "diverges at a barrier"
        command = shlex.join(["gpurepair", "repair", source.path])
        return f"the kernel {fault}, so it has no single right output; mend that first, with `{command}`"
    return "the run fails with no fault at all, so there is no right output to compare with"


def describe_run(result: Resilience, source: Source) -> str:
    return f"one flipped bit, with {_launch(result, source)}; the output is {', '.join(result.outputs) or 'nothing'}"


def _launch(result: Resilience, source: Source) -> str:
    return wording.describe_launch(result.launch, source.language == "opencl")


def summary(result: Resilience) -> tuple[list[str], list[list[str]]]:
    """A header, and rows."""
    rows = [["predicted", *map(percent, result.predicted or ())]]
    if counts := result.injected:
        rows.append([f"injected ({counts.total:,} faults)", *map(percent, counts.fractions)])
        rows.append(["95% interval", *(f"{100 * a:.1f}-{100 * b:.1f}%" for a, b in map(counts.interval, counts))])
    return ["", "SDC", "benign", "crash"], rows


def describe_advice(advice: Protection, sources: Sources) -> str:
    start = f"With a budget of {100 * advice.budget:g}% of the instructions"
    if not advice.lines:
        return f"{start}, no line that can corrupt the output fits."
    lines = ", ".join(place(line, sources) for line in advice.lines)
    seen = "" if advice.injected_coverage is None else f" ({percent(advice.injected_coverage)} of that injected)"
    return (
        f"{start}, duplicate line{'s' * (len(advice.lines) > 1)} {lines}: "
        f"{percent(advice.cost)} more instructions catch {percent(advice.coverage)} of the SDC{seen}."
    )


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}%"


def place(position: Position, sources: Sources) -> str:
    column = f":{position.column}" if position.column else ""
    return sources.line(position) + column if position.line else "(none)"


def sdc_share(part: Part, result: Resilience) -> float:
    """How much of the kernel's silent corruption arises there."""
    return (
        part.executions * part.predicted.sdc / (sum(line.executions * line.predicted.sdc for line in result.lines) or 1)
    )


def injected_sdc(part: Part) -> str:
    return f"{part.injected.sdc}/{part.injected.total}" if part.injected and part.injected.total else ""


def _table(result: Resilience, sources: Sources, instructions: bool) -> str:
    def row(part: Part) -> list[str]:
        figures = map(percent, (*part.predicted, sdc_share(part, result)))
        measured = [injected_sdc(part)] if result.injected else []
        return [
            place(part.position, sources),
            f"{part.executions:,}",
            *figures,
            *measured,
            part.operation or sources.quote(part.position),
        ]

    header = [
        "line",
        "executed",
        "SDC",
        "benign",
        "crash",
        "of all SDC",
        *(["injected SDC"] if result.injected else []),
    ]
    parts = result.instructions if instructions else result.lines
    return render_table([*header, ""], map(row, parts), ">" * len(header))


def _plot(curve: Sequence[Protection]) -> Iterator[str]:
    for row in range(_PLOT_ROWS, 0, -1):
        label = {_PLOT_ROWS: "SDC caught 100%", _PLOT_ROWS // 2: "50%"}.get(row, "")
        yield f"{label:>15} |{''.join('#' if p.coverage * _PLOT_ROWS >= row - 0.5 else ' ' for p in curve)}".rstrip()
    yield f"{'':>15} +{'-' * len(curve)}"
    yield f"{'budget':>15}  0{'50%':^{len(curve) - 3}}100%"


def document(results: Sequence[Resilience], source: Source) -> Record:
    return {
        "schema": SCHEMA,
        "exit_code": int(max(result.exit_code for result in results)),
        "file": source.path,
        "kernels": [_kernel_record(result, source) for result in results],
    }


def _kernel_record(result: Resilience, source: Source) -> Record:
    return {
        "name": result.name,
        "block_dim": list(result.launch.block),
        "grid_dim": list(result.launch.grid),
        "arguments": {name: n if math.isfinite(n) else str(n) for name, n in result.launch.arguments.items()},
        "notes": [*result.file_notes, *result.notes],
        "reason": None if result.predicted else refusal(result, source),
        "defects": [defect_record(defect) for defect in result.defects],
        "interruptions": [{**position_record(stop.position), "message": stop.message} for stop in result.interruptions],
        "outputs": list(result.outputs),
        "profiled_blocks": result.profiled_blocks,
        **_figures(result.predicted, result.injected),
        "lines": list(map(_part_record, result.lines)),
        "instructions": list(map(_part_record, result.instructions)),
        "advice": result.advice and _protection_record(result.advice),
        "curve": list(map(_protection_record, result.curve)),
    }


def _figures(predicted: Outcomes | None, counts: Counts | None) -> Record:
    record: Record = {"predicted": predicted and predicted._asdict()}
    if counts:
        record["injected"] = counts.fractions._asdict() if counts.total else None
        record["faults"] = counts.total
        record["intervals"] = {name: list(counts.interval(count)) for name, count in counts._asdict().items()}
    return record


def _part_record(part: Part) -> Record:
    named = {"operation": part.operation} if part.operation else {}
    figures = _figures(part.predicted, part.injected)
    return {**position_record(part.position), **named, "executions": part.executions, **figures}


def _protection_record(protection: Protection) -> Record:
    return {
        "budget": protection.budget,
        "cost": protection.cost,
        "coverage": protection.coverage,
        "injected_coverage": protection.injected_coverage,
        "lines": [{"file": line.file, "line": line.line} for line in protection.lines],
    }
