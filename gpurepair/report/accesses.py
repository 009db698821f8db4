"""Accesses and their traces as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from textwrap import indent
from typing import Any

from gpurepair.analyses.accesses import FileAccesses, KernelAccesses, ListedAccess, Nest, Request, Trace
from gpurepair.ir.nodes import Position, Space
from gpurepair.report.sources import Sources
from gpurepair.report.table import render_table
from gpurepair.report.terminal import printable
from gpurepair.report.wording import plural

SITE_HEADER = ("line", "data", "bytes", "access")
REQUEST_HEADER = ("line", "iteration", "warp", "threads", "access", "cost", "elements")

_SCHEMA = 1
_MOST_ROWS = 2000
_LISTED_ELEMENTS = 4


def render(found: FileAccesses, with_requests: bool = True) -> str:
    sources = Sources(found.source)
    parts = [part for kernel in found.kernels for part in _kernel(kernel, sources, with_requests) if part]
    return "\n\n".join([*parts, *(f"note: {printable(sources.shorten(note))}" for note in found.notes)])


def _kernel(kernel: KernelAccesses, sources: Sources, with_requests: bool) -> Iterator[str]:
    yield printable(f"{sources.locate(kernel.position)}: {kernel.name}")
    arrays = [(a.name, a.space, a.element_size, "".join(f"[{n}]" for n in a.shape)) for a in kernel.arrays]
    yield indent(render_table(("array", "space", "element bytes", "shape"), arrays, "<<>"), "  ") if arrays else ""
    rows = site_rows(kernel, sources)
    yield indent(render_table(SITE_HEADER, rows, "<<>") if rows else "no accesses", "  ")
    if trace := kernel.trace:
        if with_requests:
            yield f"trace of {subject_of(trace)}: {plural(trace.made, 'request')}"
            yield indent(_requests(trace.requests, kernel, sources), "  ")
        remarks = (
            *(f"the run is cut short: {why}" for why in trace.interruptions),
            *(f"note: {n}" for n in trace.notes),
        )
        yield "\n".join(printable(sources.shorten(remark)) for remark in remarks)


def site_rows(kernel: KernelAccesses, sources: Sources) -> list[tuple[str, ...]]:
    return [(_place(position, kernel, sources), *rest) for position, *rest in _rows(kernel.body, "")]


def _place(position: Position, kernel: KernelAccesses, sources: Sources) -> str:
    return f"{position.line}:{position.column}" if position.file == kernel.position.file else sources.locate(position)


def _rows(body: Sequence[ListedAccess | Nest], margin: str) -> Iterator[tuple[Position, str, str, str]]:
    for item in body:
        if isinstance(item, ListedAccess):
            mark = "index" if item.index_depends_on_data else ""
            yield item.position, mark, item.size, f"{margin}{item.kind} {item.element}"
        else:
            yield item.position, "test" if item.depends_on_data else "", "", f"{margin}{item.kind} {item.text}"
            yield from _rows(item.body, margin + "  ")


def subject_of(trace: Trace) -> str:
    block, warp, thread = trace.selection
    part = f"thread {thread} of " if thread else "" if warp is None else f"warp {warp} of "
    return f"{part}block {block}"


def request_rows(requests: Sequence[Request], kernel: KernelAccesses, sources: Sources) -> list[tuple[object, ...]]:
    return [
        (
            _place(request.position, kernel, sources),
            ",".join(map(str, request.iterations)),
            request.warp,
            _progression(request.threads, [str(thread) for thread in request.threads]),
            request.kind,
            _cost(request),
            _progression(request.offsets, [request.array.element(offset) for offset in request.offsets])
            + ("  OUT OF BOUNDS" if request.outside else ""),
        )
        for request in requests
    ]


def _requests(requests: Sequence[Request], kernel: KernelAccesses, sources: Sources) -> str:
    rows = request_rows(requests[:_MOST_ROWS], kernel, sources)
    table = render_table(REQUEST_HEADER, rows, "<>>")
    more = len(requests) - len(rows)
    return f"{table}\n... and {more:,} more, which --json and --html hold" if more else table if rows else ""


def _cost(request: Request) -> str:
    noun = "sector" if request.array.space is Space.GLOBAL else "conflict"
    return "" if request.cost is None else plural(request.cost, noun)


def _progression(numbers: Sequence[int], names: Sequence[str]) -> str:
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    if steps <= {0}:
        return names[0]
    if len(names) <= _LISTED_ELEMENTS:
        return ", ".join(names)
    if len(steps) == 1:
        return f"{names[0]}, {names[1]} .. {names[-1]}"
    return f"{', '.join(names[:_LISTED_ELEMENTS])} and {len(names) - _LISTED_ELEMENTS} more"


def document(found: FileAccesses) -> dict[str, Any]:
    sources = Sources(found.source)

    def record(item: ListedAccess | Nest | Request) -> dict[str, Any]:
        fields = item._asdict()
        file, line, column = fields.pop("position")[:3]
        if isinstance(item, Nest):
            fields["body"] = list(map(record, item.body))
        elif isinstance(item, Request):
            fields["array"] = item.array.name
        return {"file": sources.name(file), "line": line, "column": column, **fields}

    def traced(trace: Trace) -> dict[str, Any]:
        return {**vars(trace), "selection": trace.selection._asdict(), "requests": list(map(record, trace.requests))}

    kernels = [
        {
            "name": kernel.name,
            "file": sources.name(kernel.position.file),
            "line": kernel.position.line,
            "arrays": [array._asdict() for array in kernel.arrays],
            "body": list(map(record, kernel.body)),
            "trace": kernel.trace and traced(kernel.trace),
        }
        for kernel in found.kernels
    ]
    return {"schema": _SCHEMA, "exit_code": int(found.exit_code), "kernels": kernels, "notes": found.notes}
