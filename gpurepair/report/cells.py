"""How a notebook shows a run, a list of accesses and a static profile: a few short tables each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from gpurepair.analyses.accesses import FileAccesses
from gpurepair.analyses.info import FileInfo
from gpurepair.options import Options, Source
from gpurepair.report import accesses, info, page, run
from gpurepair.report.page import escape
from gpurepair.report.sources import Sources
from gpurepair.report.wording import plural
from gpurepair.run_result import KernelRun

_MOST_ROWS = 20
_CSS = ".gpurepair .code td { font: 13px/1.5 var(--mono); white-space: pre; }"


def run_fragment(result: KernelRun, source: Source, options: Options) -> str:
    badge = '<span class="badge bad">failed</span>' if result.exit_code else '<span class="badge good">clean</span>'
    return page.fragment(
        f"<h2>{escape(result.name)} {badge}</h2>{page.preformatted(run.render([result], source, options, ()))}"
    )


def accesses_fragment(found: FileAccesses) -> str:
    sources = Sources(found.source)

    def parts() -> Iterator[str]:
        for kernel in found.kernels:
            yield f"<h2>Accesses of {escape(kernel.name)}</h2>"
            yield _table(accesses.SITE_HEADER, accesses.site_rows(kernel, sources))
            if trace := kernel.trace:
                title = f"Trace of {accesses.subject_of(trace)}: {plural(trace.made, 'request')}"
                rows = accesses.request_rows(trace.requests[:_MOST_ROWS], kernel, sources)
                table = _table(accesses.REQUEST_HEADER, rows, len(trace.requests))
                yield f"<details><summary>{escape(title)}</summary>{table}</details>"
                yield from _notes((*trace.interruptions, *trace.notes))

    return page.fragment("\n".join((*parts(), *_notes(found.notes))), _CSS)


def info_fragment(profile: FileInfo) -> str:
    tables = _table(info.TOTALS_HEADER, info.total_rows(profile)), _table(info.FLAT_HEADER, info.flat_rows(profile))
    title = f"<h2>Static profile of {escape(profile.path)}</h2>"
    return page.fragment("\n".join((title, *tables, *_notes(profile.notes))), _CSS)


def _table(header: Sequence[str], rows: Sequence[Sequence[object]], count: int = 0) -> str:
    """`count` is how many rows there are, if not all are given."""
    more = max(count, len(rows)) - _MOST_ROWS
    rest = f'<p class="faint">And {more:,} more, which <code>print</code> shows.</p>' if more > 0 else ""
    return f'<div class="code">{page.table(header, rows[:_MOST_ROWS])}</div>{rest}' if rows else ""


def _notes(notes: Iterable[str]) -> Iterator[str]:
    return (f'<p class="faint">Note: {escape(note)}.</p>' for note in notes)
