"""The static profile, as text and as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from gpurepair.analyses.info import FunctionInfo, Info
from gpurepair.ir.nodes import Position
from gpurepair.report.json import SCHEMA, Record, position_record
from gpurepair.report.table import render_table
from gpurepair.report.terminal import printable


def render(info: Info) -> str:
    sections = ["\n".join(map(printable, remark_lines(info))), _flat_accesses(info), _totals(info)]
    sections.append("\n".join(printable(f"note: {note}") for note in info.notes))
    return "\n\n".join(filter(None, sections))


def remark_lines(info: Info) -> Iterator[str]:
    """As LLVM's kernel-info pass prints them."""
    for function in info.functions:
        subject = f"in {'artificial ' * function.artificial}function '{function.name}'"
        said = [(remark.position, remark.text) for remark in function.remarks]
        said += [(function.position, f"{name} = {value}") for name, value in function.properties.items()]
        yield from (f"remark: {at.file}:{at.line}:{at.column}: {subject}, {text}" for at, text in said)


def _flat_accesses(info: Info) -> str:
    counts = Counter(
        (Position(remark.position.file, remark.position.line), function.name, " or ".join(remark.spaces))
        for function in info.functions
        for remark in function.remarks
        if remark.kind == "access"
    )
    rows = [(line, name, count, spaces) for (line, name, spaces), count in counts.items()]
    return render_table(("line", "function", "flat accesses", "memory reached"), rows, "<<>") if rows else ""


def _totals(info: Info) -> str:
    header = ("with its callees", "shared bytes", "allocas", "alloca bytes", "calls", "flat accesses")
    rows = [
        (
            function.name + " (recursive)" * function.recursive,
            f"{function.shared_bytes}{' + dynamic' * function.dynamic_shared}",
            function.totals["Allocas"],
            f"{function.totals['AllocasStaticSizeSum']}{' + dynamic' * bool(function.totals['AllocasDyn'])}",
            function.totals["DirectCalls"] + function.totals["IndirectCalls"],
            function.totals["FlatAddrspaceAccesses"],
        )
        for function in info.functions
    ]
    return render_table(header, rows, "<>>>>>")


def document(info: Info) -> Record:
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
