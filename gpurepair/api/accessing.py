"""`gpurepair.accesses`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from gpurepair.analyses.accesses import MOST_RECORDS, FileAccesses, Selection, list_accesses, trace_accesses
from gpurepair.api.annotated import index_of, load_annotated
from gpurepair.api.inputs import InputKeywords, Inputs, scenarios_of, split_keywords
from gpurepair.api.keywords import PathLike, source_from
from gpurepair.deadline import Deadline
from gpurepair.errors import UsageError
from gpurepair.options import Language, Options, Source
from gpurepair.report import accesses as report

__all__ = ["Accesses", "accesses", "accesses_of_source", "selection_of"]

USUAL_RECORDS = 100_000


class Accesses(FileAccesses):
    """`print` it for the report; a notebook shows it as HTML."""

    def to_json(self) -> dict[str, Any]:
        return report.document(self)

    def __str__(self) -> str:
        return report.render(self)

    def _repr_html_(self) -> str:
        from gpurepair.report.cells import accesses_fragment

        return accesses_fragment(self)


def accesses(
    path: PathLike | None = None,
    *,
    source: str | bytes | None = None,
    language: Language | None = None,
    trace: bool = False,
    block: int | Sequence[int] | None = None,
    warp: int | None = None,
    thread: int | Sequence[int] | None = None,
    max_records: int | None = None,
    **keywords: Unpack[InputKeywords],
) -> Accesses:
    """List each kernel's arrays, and its loads, stores and atomics under their loops and branches.

    With `trace`, or with a `block`, `warp` or `thread`, also run that block in the simulator, on inputs that are given
    as for `run`. A trace of more than `max_records` accesses is sampled.
    """
    options, inputs = split_keywords(**keywords)
    selection = selection_of(trace, block, warp, thread)
    return accesses_of_source(source_from(path, source, language), options, inputs, selection, max_records)


def selection_of(
    trace: bool, block: int | Sequence[int] | None, warp: int | None, thread: int | Sequence[int] | None
) -> Selection | None:
    if warp is not None and thread is not None:
        raise UsageError("choose a warp or a thread to trace, and not both")
    if not trace and block is None and warp is None and thread is None:
        return None
    return Selection(index_of(block, "block") or (0, 0, 0), warp, index_of(thread, "thread"))


def accesses_of_source(
    source: Source, options: Options, inputs: Inputs, selection: Selection | None, max_records: int | None
) -> Accesses:
    limit = USUAL_RECORDS if max_records is None else max_records
    if not 0 < limit <= MOST_RECORDS:
        raise UsageError(f"a trace can hold from 1 to {MOST_RECORDS:,} records, and not {limit:,}")
    loaded = load_annotated(source, options)
    kernels = [list_accesses(kernel, Deadline(options.timeout)) for kernel, _ in loaded.kernels]
    if selection is None:
        return Accesses(source, tuple(kernels), loaded.notes)
    traces = (
        trace_accesses(scenario, selection, limit, Deadline(options.timeout))
        for scenario in scenarios_of(source, *loaded, options, inputs)
    )
    return Accesses(source, tuple(replace(kernel, trace=own) for kernel, own in zip(kernels, traces, strict=True)))
