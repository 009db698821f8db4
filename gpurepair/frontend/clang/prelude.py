"""The headers that are read before the user's file, precompiled once for each user."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from gpurepair.deadline import Deadline
from gpurepair.frontend.clang.command import CODE, PRECOMPILING
from gpurepair.frontend.clang.libraries import TORCH
from gpurepair.frontend.clang.process import run
from gpurepair.frontend.clang.toolchain import HEADERS
from gpurepair.ir.architectures import EVERY, USUAL, Architecture

_CACHE_BYTES = 2 << 30
_BUILD_SECONDS = 240
"""A short --timeout would otherwise stop every run before a heavy header was ever precompiled."""

_FAILED: set[Path] = set()
"""What this process could not build. Each try takes seconds, and a file may be compiled many times."""

_ALWAYS = "cuda/gpurepair_prelude.h"
_TORCH = "bundles/torch.h"
_AS_TORCH_BUILDS = "bundles/torch_flags.h"
_LEGACY = "legacy/prelude.h"

# Headers that take long to parse, by the includes that call for them. A file gets a whole bundle, so that few
# precompiled headers serve all files.
_BUNDLES = {
    r"(?!(cuda|\S*_runtime\w*|cooperative_groups\S*|device_\w+|std\w+|math|assert|float)\.h)": "bundles/library.h",
    r"(hip/hip_)?cooperative_groups": "bundles/groups.h",
    r"(hip)?cub/": "bundles/cub.h",
    r"thrust/": "bundles/thrust.h",
    TORCH: _TORCH,
}


@dataclass(frozen=True)
class Prelude:
    headers: tuple[str, ...] = (_ALWAYS,)
    architecture: Architecture = USUAL
    """The one that NVIDIA's headers are read for. The user's file may then be read for another."""

    @classmethod
    def for_includes(cls, includes: Sequence[str]) -> Prelude:
        wanted = [bundle for pattern, bundle in _BUNDLES.items() if any(re.match(pattern, name) for name in includes)]
        return cls((_ALWAYS, *wanted))

    def alternatives(self, architecture: Architecture, source: bytes, messages: str) -> list[Prelude]:
        """What to try next for a file that gave `messages` with this one."""
        others = []
        if re.search("ambiguous|redefinition|conflicts with|cannot overload", messages):
            # The file may define what NVIDIA's headers lack on its architecture, or a name that a bundle has too.
            others += [replace(self, architecture=architecture), Prelude(architecture=architecture)]
        if _TORCH in self.headers and "ambiguous" in messages:
            others.insert(0, replace(self, headers=(_AS_TORCH_BUILDS, *self.headers)))
        if re.search(rb"\b(texture|surface)\s*<", source) or b"<<<" not in source:
            others.append(Prelude((_ALWAYS, _LEGACY), self.architecture))
        return [other for other in dict.fromkeys(others) if other != self]

    def for_compiling(self, command: Sequence[str], deadline: Deadline) -> list[str]:
        """The flags that give a compilation by `command` this prelude."""

        def build(source: Path, output: Path) -> bool:
            started = time.monotonic()
            words = [*command, *PRECOMPILING, *self._includes(), str(source), "-o", str(output)]
            outcome = run(words, Deadline(max(deadline.remaining, _BUILD_SECONDS)))
            deadline.postpone(time.monotonic() - started)
            return outcome.succeeded

        built = self._cached(command, ".pch", build)
        return ["-include-pch", str(built)] if built else self._includes()

    def for_preprocessing(self, command: Sequence[str], deadline: Deadline) -> list[str]:
        """The preprocessor cannot load a precompiled header, and needs only its macros, include guards among them.

        A header with `#pragma once` has no guard, so an overlay empties it.
        """

        def dump_macros(source: Path, output: Path) -> bool:
            action = ["-E", "-dM", *self._includes(), str(source), "-o", str(output)]
            return run([*command, *action], deadline).succeeded

        def empty_read_once(source: Path, output: Path) -> bool:
            listing = ["-Xclang", "-header-include-file", "-Xclang", str(output), "-Xclang", "-sys-header-deps"]
            if not run([*command, "-E", "-dM", *listing, *self._includes(), str(source)], deadline).succeeded:
                return False
            read = {os.path.abspath(path) for path in os.fsdecode(output.read_bytes()).splitlines()}
            once = [path for path in sorted(read) if b"#pragma once" in Path(path).read_bytes()]
            output.write_bytes(overlay(dict.fromkeys(once, str(source))))
            return True

        macros = self._cached(command, ".h", dump_macros)
        emptied = self._cached(command, ".json", empty_read_once) if len(self.headers) > 1 else None
        if macros is None:
            return self._includes("-imacros")
        return [*(["-vfsoverlay", str(emptied)] if emptied else []), "-imacros", str(macros)]

    def varying_macros(self, command_for: Callable[[Prelude], Sequence[str]], deadline: Deadline) -> set[str]:
        """Those that these headers define otherwise for another architecture."""

        def compare(source: Path, output: Path) -> bool:
            dumps = []
            for prelude in (replace(self, architecture=each) for each in (EVERY[0], USUAL, EVERY[-1])):
                outcome = run([*command_for(prelude), "-E", "-dM", *self._includes(), str(source)], deadline)
                dumps.append(set(outcome.output.splitlines()))
            lines = set.union(*dumps) - set.intersection(*dumps)
            output.write_bytes(b" ".join(sorted({re.split(rb"\W+", line)[2] for line in lines})))
            return all(dumps)

        listed = self._cached(command_for(self), ".txt", compare)
        if listed:
            return set(listed.read_text().split())
        with tempfile.TemporaryDirectory() as folder:
            compare(HEADERS / "bundles/empty.h", draft := Path(folder, "macros"))
            return set(draft.read_text().split())

    def discard(self, command: Sequence[str]) -> None:
        with contextlib.suppress(OSError):
            self._path(command, ".pch").unlink()

    def _includes(self, flag: str = "-include") -> list[str]:
        return [word for header in self.headers for word in (flag, str(HEADERS / header))]

    def _path(self, command: Sequence[str], suffix: str) -> Path:
        digest = hashlib.sha256(repr((self, command, CODE, _versions(tuple(command)))).encode())
        return cache_folder() / (digest.hexdigest()[:32] + suffix)

    def _cached(self, command: Sequence[str], suffix: str, build: Callable[[Path, Path], bool]) -> Path | None:
        """None where the cache cannot be written, or the headers do not compile."""
        path = self._path(command, suffix)
        if os.access(path, os.R_OK):
            with contextlib.suppress(OSError):
                os.utime(path)
            return path
        if path in _FAILED:
            return None
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Others may be building the same file: each renames a whole one into place.
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                if not build(HEADERS / "bundles/empty.h", draft):
                    _FAILED.add(path)
                    return None
                draft.replace(path)
            _evict(path.parent)
        except OSError:
            return None
        return path


def cache_folder() -> Path:
    return platformdirs.user_cache_path("gpurepair") / "preludes"


def overlay(files: dict[str, str]) -> bytes:
    """For `-vfsoverlay`: each path gets the contents of another file, and keeps its name."""
    roots = [{"type": "file", "name": path, "external-contents": other} for path, other in files.items()]
    return os.fsencode(json.dumps({"version": 0, "use-external-names": False, "roots": roots}, ensure_ascii=False))


@functools.cache
def _versions(command: tuple[str, ...]) -> bytes:
    """Changes with the compiler, with our headers, and when a library is installed again."""
    folders = [Path(word.removeprefix("-isystem")) for word in command if word.startswith("-isystem")]
    installed = [Path(command[0]), *(path for path in folders if not path.is_relative_to(HEADERS) and path.exists())]
    digest = hashlib.sha256(repr([path.stat().st_mtime_ns for path in installed]).encode())
    for header in sorted(HEADERS.rglob("*.*h")):
        digest.update(header.read_bytes())
    return digest.digest()


def _evict(folder: Path) -> None:
    """The files that were used longest ago go first."""
    with contextlib.suppress(OSError):
        room = _CACHE_BYTES
        for path in sorted(filter(Path.is_file, folder.iterdir()), key=lambda path: -path.stat().st_mtime):
            room -= path.stat().st_size
            if room < 0:
                path.unlink()
