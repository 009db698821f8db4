"""The static profile, as text and as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from gpurepair.analyses.info import FileInfo, FunctionInfo
from gpurepair.ir.nodes import Position
from gpurepair.report.json import SCHEMA, Record, position_record
from gpurepair.report.table import render_table
from gpurepair.report.terminal import printable

MOST_ROWS = 20
TOTALS_HEADER = ("function", "cases", "stack bytes", "calls", "flat accesses", "shared bytes")
FLAT_HEADER = ("line", "function", "flat accesses", "memory reached")


def render(info: FileInfo, detail: bool = False) -> str:
    """The remarks follow the tables with `detail`, for IR, and where there is at most one kernel."""
    detail = detail or not info.is_compiled or sum(function.is_kernel for function in info.functions) < 2
    sections = []
    for header, rows, align in ((TOTALS_HEADER, total_rows(info), "<>>>>>"), (FLAT_HEADER, flat_rows(info), "<<>")):
        shown = rows[: None if detail else MOST_ROWS]
        more = f"\n... and {len(rows) - len(shown)} more" * (len(rows) > len(shown))
        sections.append(render_table(header, shown, align) + more if rows else "")
    hint = "--detail shows each stack variable, call and flat access; --kernel=NAME keeps to one kernel."
    sections.append("\n".join(map(printable, remark_lines(info))) if detail else hint)
    sections.append("\n".join(printable(f"note: {note}") for note in info.notes))
    return "\n\n".join(filter(None, sections))


def remark_lines(info: FileInfo) -> Iterator[str]:
    """As LLVM's kernel-info pass prints them."""
    for function in info.functions:
        subject = f"in {'artificial ' * function.artificial}function '{function.name}'"
        said = [(remark.position, remark.text) for remark in function.remarks]
        said += [(function.position, f"{name} = {value}") for name, value in function.properties.items()]
        yield from (f"remark: {at.file}:{at.line}:{at.column}: {subject}, {text}" for at, text in said)


def _family(function: FunctionInfo) -> str:
    return function.name.partition("<")[0] or function.name


def flat_rows(info: FileInfo) -> list[tuple[object, ...]]:
    """By line, the most first. Of several instantiations, the one with the most counts."""
    counts: Counter[tuple[Position, str, str]] = Counter()
    for function in info.functions:
        accesses = (remark for remark in function.remarks if remark.kind == "access")
        counts |= Counter((Position(*r.position[:2]), _family(function), " or ".join(r.spaces)) for r in accesses)
    return [(line, name, count, spaces) for (line, name, spaces), count in counts.most_common()]


def total_rows(info: FileInfo) -> list[tuple[object, ...]]:
    """Each function with its callees, the worst first. Of several instantiations, the worst stands for all."""

    def figures(function: FunctionInfo) -> tuple[int, int, int, int]:
        totals = function.totals
        calls = totals["DirectCalls"] + totals["IndirectCalls"]
        return totals["AllocasStaticSizeSum"], calls, totals["FlatAddrspaceAccesses"], function.shared_bytes

    families: dict[str, list[FunctionInfo]] = {}
    for function in sorted(info.functions, key=figures, reverse=True):
        families.setdefault(_family(function), []).append(function)

    def row(name: str, worst: FunctionInfo, cases: int) -> tuple[object, ...]:
        stack, calls, flat, shared = figures(worst)
        dynamic = " + dynamic" * bool(worst.totals["AllocasDyn"]), " + dynamic" * worst.dynamic_shared
        return (
            name + " (recursive)" * worst.recursive,
            cases,
            f"{stack}{dynamic[0]}",
            calls,
            flat,
            f"{shared}{dynamic[1]}",
        )

    return [row(name, members[0], len(members)) for name, members in families.items()]


def document(info: FileInfo) -> Record:
    functions = [_function_record(function) for function in info.functions]
    return {"schema": SCHEMA, "exit_code": 0, "file": info.path, "notes": list(info.notes), "functions": functions}


def _function_record(function: FunctionInfo) -> Record:
    return {
        "name": function.name,
        "symbol": function.symbol,
        "kernel": function.is_kernel,
        "artificial": function.artificial,
        "location": position_record(function.position),
        "properties": function.properties,
        "totals": function.totals,
        "shared_bytes": function.shared_bytes,
        "dynamic_shared": function.dynamic_shared,
        "recursive": function.recursive,
        "remarks": [
            {"kind": remark.kind, "location": position_record(remark.position), "text": remark.text}
            | ({"spaces": list(remark.spaces)} if remark.spaces else {})
            for remark in function.remarks
        ],
    }
