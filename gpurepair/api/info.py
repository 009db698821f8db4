"""`gpurepair.info`."""

from __future__ import annotations

from typing import Any, Unpack

from gpurepair.analyses.info import FileInfo, profile_source
from gpurepair.api.keywords import Keywords, PathLike, options_from_keywords, source_from
from gpurepair.deadline import Deadline
from gpurepair.options import Language, Options, Source
from gpurepair.report import info as report

__all__ = ["Info", "info", "info_of_source"]


class Info(FileInfo):
    """`print` it for the report; a notebook shows it as HTML."""

    def to_json(self) -> dict[str, Any]:
        return report.document(self)

    def __str__(self) -> str:
        return report.render(self)

    def _repr_html_(self) -> str:
        from gpurepair.report.cells import info_fragment

        return info_fragment(self)


def info(
    path: PathLike | None = None,
    *,
    source: str | bytes | None = None,
    language: Language | None = None,
    **keywords: Unpack[Keywords],
) -> Info:
    """Count the stack variables, calls and flat accesses of each function in a source or LLVM IR file."""
    return info_of_source(source_from(path, source, language), options_from_keywords(**keywords))


def info_of_source(source: Source, options: Options) -> Info:
    return Info(**vars(profile_source(source, options.compile, Deadline(options.timeout))))
