"""The headers that are read before the user's file, precompiled once for each user."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from gpurepair.deadline import Deadline
from gpurepair.frontend.clang.flags import CODE, HEADERS
from gpurepair.frontend.clang.process import run
from gpurepair.options import Source

_FILES_KEPT = 24

_SLOW_INCLUDE = re.compile(
    rb"""#\s*include\s*[<"](?!(cuda|\S*_runtime\w*|cooperative_groups\S*|device_\w+|std\w+|math|assert|float)\.h)"""
)


@dataclass(frozen=True)
class Prelude:
    header: str
    """Below our include folder."""
    flags: tuple[str, ...] = ()

    def may_cure(self, source: Source, messages: str) -> bool:
        """Whether a file that failed with the first of its preludes is worth trying with this one."""
        if self != _LEGACY:
            return re.search("ambiguous|redefinition|conflicts with", messages) is not None
        return re.search(rb"\b(texture|surface)\s*<", source.content) is not None or b"<<<" not in source.content

    def for_compiling(self, command: Sequence[str], deadline: Deadline) -> list[str]:
        """The flags that give a compilation by `command` this prelude."""
        action = [*CODE, "-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp", "-fpch-instantiate-templates"]
        built = self._cached(command, action, ".pch", deadline)
        return [*self.flags, *(["-include-pch", str(built)] if built else ["-include", str(HEADERS / self.header)])]

    def for_preprocessing(self, command: Sequence[str], deadline: Deadline) -> list[str]:
        """The preprocessor cannot load a precompiled header, and needs only its macros, include guards among them."""
        built = self._cached(command, ["-E", "-dM"], ".h", deadline)
        return [*self.flags, "-imacros", str(built or HEADERS / self.header)]

    def discard(self, command: Sequence[str]) -> None:
        with contextlib.suppress(OSError):
            self._path(command, ".pch").unlink()

    def _path(self, command: Sequence[str], suffix: str) -> Path:
        compiler = os.stat(command[0])
        digest = hashlib.sha256(repr((self, command, CODE, compiler.st_size, compiler.st_mtime_ns)).encode())
        for pattern in ("common/*.h", "cuda/*.h", "cuda/prelude/*.h", "cuda/detail/*.h", "legacy/*.h"):
            for header in sorted(HEADERS.glob(pattern)):
                digest.update(header.read_bytes())
        return platformdirs.user_cache_path("gpurepair") / "preludes" / (digest.hexdigest()[:32] + suffix)

    def _cached(self, command: Sequence[str], action: list[str], suffix: str, deadline: Deadline) -> Path | None:
        """None where the cache cannot be written."""
        path = self._path(command, suffix)
        if os.access(path, os.R_OK):
            with contextlib.suppress(OSError):
                os.utime(path)
            return path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Others may be building the same file: each renames a whole one into place.
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                outcome = run([*command, *self.flags, *action, str(HEADERS / self.header), "-o", str(draft)], deadline)
                if not outcome.succeeded:
                    return None
                draft.replace(path)
            _evict(path.parent)
        except OSError:
            return None
        return path


_PLAIN = Prelude("cuda/gpurepair_prelude.h")
_WITH_LIBRARY = Prelude("cuda/gpurepair_library.h")
_LEGACY = Prelude("cuda/gpurepair_legacy.h", ("-D__GPUREPAIR_LEGACY__",))


def preludes_for(source: Source) -> list[Prelude | None]:
    """In the order to try them. The later ones serve files whose own names clash with the first's, and old kernels."""
    if source.language == "opencl":
        return [None]
    return [_WITH_LIBRARY, _PLAIN, _LEGACY] if _SLOW_INCLUDE.search(source.content) else [_PLAIN, _LEGACY]


def _evict(folder: Path) -> None:
    with contextlib.suppress(OSError):
        files = sorted((path for path in folder.iterdir() if path.is_file()), key=lambda path: -path.stat().st_mtime)
        for path in files[_FILES_KEPT:]:
            path.unlink()
