"""The files that a repair leaves beside its source, or in a folder of the user's choice."""

from __future__ import annotations

import os
from pathlib import Path, PurePosixPath

from gpurepair.api.files import Written
from gpurepair.api.includes import fixed_copies, fixed_name
from gpurepair.api.outputs import Outputs
from gpurepair.file_result import FileResult

_OutputDir = str | os.PathLike[str] | None

_NAMESAKES = (".cu", ".hip", ".cl", ".cuh", ".py")
"""Of several sources that differ only in their suffix, the first in this order gets the short names."""


def write_repair(result: FileResult, output_dir: _OutputDir = None) -> Written:
    """Replaces what an earlier repair of this file left; with no change, that is all it does."""
    from gpurepair.patch import make_patch

    path = result.source.path
    remove_stale(path, output_dir)
    if result.fixed is None:
        return Written()
    folder = output_folder(path, output_dir)
    stem = _stem(Path(path), folder)
    files = {
        f"{stem}.summary": os.fsencode("".join(f"{change.summary}\n" for change in result.changes)),
        **({f"{stem}.fixed.cbpl": result.fixed_il.encode(errors="surrogateescape")} if result.fixed_il else {}),
        **fixed_copies(result.fixed, result.headers, result.options.compile.include_dirs, f"{stem}.fixed.headers"),
        f"{stem}.patch": make_patch(result.edited_files),
    }
    return Written(Outputs(folder, Path(path).name).write(files), folder / fixed_name(path))


def write_logs(result: FileResult, output_dir: _OutputDir, metrics: bool, clauses: bool) -> None:
    """GPURepair's two logs of the search."""
    folder = output_folder(result.source.path, output_dir)
    satlog = f"{_stem(Path(result.source.path), folder)}.satlog"
    for wanted, name, log in ((metrics, "metrics.log", "metrics"), (clauses, satlog, "clauses")):
        if wanted:
            Outputs(folder, name).write({name: result.logs.get(log, "").encode(errors="surrogateescape")})


def remove_stale(path: str, output_dir: _OutputDir = None) -> None:
    """Removes what an earlier repair of the file at `path` wrote, unless it has been changed since."""
    source = Path(path)
    endings = ("summary", "patch", "fixed.cbpl", "fixed.headers")
    names = {fixed_name(path), *(f"{stem}.{ending}" for stem in (source.stem, source.name) for ending in endings)}
    Outputs(output_folder(path, output_dir), source.name).remove(lambda name: PurePosixPath(name).parts[0] in names)


def output_folder(path: str, output_dir: _OutputDir) -> Path:
    return Path(path).parent if output_dir is None else Path(output_dir)


def _stem(source: Path, folder: Path) -> str:
    """`k` for `k.cu`, but `k.hip` for a `k.hip` that has to share the name."""
    rank = _NAMESAKES.index(source.suffix) if source.suffix in _NAMESAKES else len(_NAMESAKES)
    others = [source.stem + suffix for suffix in _NAMESAKES if suffix != source.suffix]
    is_shared = any(os.path.exists(source.parent / name) for name in others[:rank]) or any(
        f"{source.stem}.patch" in Outputs(folder, name).unchanged() for name in others
    )
    return source.name if is_shared else source.stem
