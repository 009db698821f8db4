"""`gpurepair.verify` and `gpurepair.repair`."""

from __future__ import annotations

from typing import Unpack

from gpurepair.api.keywords import Keywords, PathLike, options_from_keywords, source_from
from gpurepair.api.pipeline import repair_source, verify_source
from gpurepair.api.result import Result
from gpurepair.options import Language


def verify(
    path: PathLike | None = None,
    *,
    source: str | bytes | None = None,
    language: Language | None = None,
    **keywords: Unpack[Keywords],
) -> Result:
    """Check the kernels of the file at `path`, or of the text `source`, for races, divergence and failed assertions.

    The usual keywords are `block_dim`, `grid_dim`, `requires`, `args`, `kernel`, `defines`, `include_dirs` and
    `timeout`. A defect is a result, not an exception. Input that cannot be checked at all raises a `GpurepairError`.
    """
    return verify_source(source_from(path, source, language), options_from_keywords(**keywords))


def repair(
    path: PathLike | None = None,
    *,
    source: str | bytes | None = None,
    language: Language | None = None,
    **keywords: Unpack[Keywords],
) -> Result:
    """As `verify`, then edit barriers where needed and prove the edited source.

    No file is written: the edits are in the result's `fixed_source` and `diff`, and its `write` method saves them.
    """
    return repair_source(source_from(path, source, language), options_from_keywords(**keywords))
