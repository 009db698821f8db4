"""`gpurepair.info`."""

from __future__ import annotations

from typing import Unpack

from gpurepair.analyses.info import Info, profile_source
from gpurepair.api.keywords import Keywords, PathLike, options_from_keywords, source_from
from gpurepair.deadline import Deadline
from gpurepair.options import Language

__all__ = ["Info", "info"]


def info(
    path: PathLike | None = None,
    *,
    source: str | bytes | None = None,
    language: Language | None = None,
    **keywords: Unpack[Keywords],
) -> Info:
    """Count the stack variables, calls and flat accesses of each function in a source or LLVM IR file."""
    options = options_from_keywords(**keywords)
    return profile_source(source_from(path, source, language), options.compile, Deadline(options.timeout))
