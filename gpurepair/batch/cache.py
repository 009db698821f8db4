"""Outcomes kept on disk, under a digest of everything that can change them."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import io
import os
import pickle
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import is_dataclass, replace
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import gpurepair
from gpurepair.api.files import write_whole
from gpurepair.batch.tasks import Outcome, Task
from gpurepair.errors import ExitCode, UsageError
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Kernel
from gpurepair.ir.records import flattened
from gpurepair.options import Options, OtherFile, Source
from gpurepair.results import KernelResult

KEEP_DAYS = 30
_INCLUDE = re.compile(rb'(?:\binclude|\bembed|\bimport|__has_include)(?:_next)?[\s(]*(?:"([^"\n]+)"|<([^>\n]+)>)')
_COMPUTED_INCLUDE = re.compile(rb'#\s*include(?:_next)?(?:\s+[^"<\s]|\\)|__has_include\s*\(\s*\w')
_PYTHON_NAMES_FOLDERS = re.compile(rb"-I|-isystem|include_paths|include_dirs|-include")
_LIBRARIES = ("ziglang", "llvmlite", "z3", "pysat", "tree_sitter_cuda", "numpy", "nvidia", "clangd", "torch")
_SUFFIX = ".outcome"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_RECORD_HOMES = tuple(
    f"gpurepair.{name}"
    for name in ("ir.", "results", "options", "errors", "file_result", "api.result", "batch.tasks", "batch.comments")
)


class Key(NamedTuple):
    digest: str
    headers: frozenset[str]
    """The real paths of the files that the source may include."""
    is_complete: bool
    """False where the text does not show all of them."""


class _Header(NamedTuple):
    digest: bytes
    includes: tuple[str, ...]
    computes_includes: bool


class Keys:
    """Follows every `#include` in the text, whatever `#if` it is under, into every folder where it may be looked for.

    A header that newly appears, or that comes to hide another, therefore changes the digest too.
    """

    def __init__(self) -> None:
        self._headers: dict[tuple[str, int, int, int], _Header] = {}

    def of(self, task: Task) -> Key:
        source, compile_options = task.source, task.options.compile
        digest = hashlib.sha256(_tool_digest())
        clang = compile_options.clang and shutil.which(compile_options.clang)
        anchored = all(map(os.path.isabs, (source.path, *compile_options.include_dirs)))
        facts = (source.path, source.language, source.headers, task.options, task.repairing, anchored or task.folder)
        digest.update(ascii((*facts, clang and _stamp(clang), len(source.content))).encode() + source.content)
        folders = [*compile_options.include_dirs, os.path.dirname(source.path)]
        # These may hide a header that only the system's own include.
        digest.update(ascii([_header_names(folder) for folder in compile_options.include_dirs]).encode())
        forced = compile_options.forced_includes
        main = _scanned(source.content)
        complete = not compile_options.clang_options and not (
            source.language == "python" and (compile_options.execute or _PYTHON_NAMES_FOLDERS.search(source.content))
        )
        pending = [(source.path, main), ("", _Header(b"", (*forced, *compile_options.axiom_files), False))]
        for other in task.options.launch.other_files:
            own = replace(task, source=_source_of(other), options=Options(compile=other.compile))
            digest.update((key := self.of(own)).digest.encode())
            complete &= key.is_complete
        found: set[str] = set()
        while pending:
            includer, header = pending.pop()
            complete &= not header.computes_includes
            for folder in dict.fromkeys([os.path.dirname(includer), *folders]):
                for path in filter(os.path.isfile, (os.path.join(folder, name) for name in header.includes)):
                    included = self._header(path)
                    digest.update(os.fsencode(path) + included.digest)
                    # A link is looked in from where it stands, so its folder is part of what is visited.
                    visit = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
                    pending += [] if visit in found else [(visit, included)]
                    found.add(visit)
        return Key(digest.hexdigest(), frozenset(map(os.path.realpath, found)), complete)

    def _header(self, path: str) -> _Header:
        try:
            stamp = _stamp(path)
            if stamp not in self._headers:
                self._headers[stamp] = _scanned(Path(path).read_bytes())
        except OSError:
            return _Header(b"unreadable", (), False)
        return self._headers[stamp]


def _source_of(file: OtherFile) -> Source:
    with contextlib.suppress(OSError):
        return Source(file.path, Path(file.path).read_bytes(), file.language)
    return Source(file.path, b"", file.language)


def _scanned(content: bytes) -> _Header:
    names = (os.fsdecode(quoted or angled) for quoted, angled in _INCLUDE.findall(content))
    includes = tuple(name for name in dict.fromkeys(names) if "\0" not in name)
    return _Header(hashlib.sha256(content).digest(), includes, bool(_COMPUTED_INCLUDE.search(content)))


def _stamp(path: str) -> tuple[str, int, int, int]:
    status = os.stat(path)
    return path, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _header_names(folder: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if name.endswith((".h", ".hpp", ".cuh")))
    except OSError:
        return []


@cache
def _tool_digest() -> bytes:
    """Of contents and versions, not of times, so that a cache serves a fresh installation in CI."""
    digest = hashlib.sha256()
    for path in sorted(_own_files(gpurepair.__path__[0])):
        digest.update(Path(path).read_bytes())
    specs = filter(None, map(importlib.util.find_spec, _LIBRARIES))
    homes = {os.path.dirname(folder) for spec in specs for folder in spec.submodule_search_locations or ()}
    installed = (name for home in homes for name in os.listdir(home) if name.endswith(".dist-info"))
    digest.update(ascii(sorted(name for name in installed if name.startswith((*_LIBRARIES, "python_sat")))).encode())
    # These say where a toolkit's headers are.
    digest.update(ascii([os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")]).encode())
    return digest.digest()


def _own_files(top: str) -> Iterator[str]:
    for folder, _, names in os.walk(top):
        if not folder.endswith("__pycache__"):
            yield from (os.path.join(folder, name) for name in names)


class _DataUnpickler(pickle.Unpickler):
    """A cache may be restored from elsewhere, so it may build our plain records and call nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if name.isidentifier() and module.startswith(_RECORD_HOMES):
            found = super().find_class(module, name)
            is_record = isinstance(found, type) and (is_dataclass(found) or issubclass(found, tuple | Enum))
            if is_record and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"{module}.{name}")


class Cache:
    """It only ever saves time: an entry that is damaged, or cannot be read or written, is a miss."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._pruned = False

    def load(self, key: Key) -> Outcome | None:
        outcome = self._read(key.digest)
        return outcome if isinstance(outcome, Outcome) and outcome.key == key.digest else None

    def store(self, outcome: Outcome) -> None:
        self._prune()
        self._write(outcome.key, outcome)

    def checked(
        self, kernel: Kernel, launches: Sequence[Launch], options: Options, check: Callable[[], KernelResult]
    ) -> KernelResult:
        """One kernel's result, so that an edit to a file costs only the kernels whose IL or launches it changes."""
        facts = flattened((kernel, launches, replace(options, file_end=0)))
        digest = hashlib.sha256(_tool_digest() + ascii(facts).encode()).hexdigest()
        match self._read(digest):
            case (str(key), KernelResult() as known) if key == digest:
                return known
        made = check()
        if made.exit_code != ExitCode.BOOGIE_INTERNAL_ERROR and time.monotonic() < options.file_end:
            self._write(digest, (digest, made))
        return made

    def _read(self, digest: str) -> object:
        path = self.folder / (digest + _SUFFIX)
        try:
            entry = io.BytesIO(path.read_bytes())
            if entry.read(_CHECKSUM_BYTES) != hashlib.sha256(entry.getbuffer()[_CHECKSUM_BYTES:]).digest():
                return None
            record = _DataUnpickler(entry).load()
        except Exception:  # A pickle that we did not write can raise nearly anything.
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return record

    def _write(self, digest: str, record: object) -> None:
        path, content = self.folder / (digest + _SUFFIX), pickle.dumps(record)
        with contextlib.suppress(UsageError, OSError):
            path.unlink(missing_ok=True)  # It may be a link.
            write_whole(path, hashlib.sha256(content).digest() + content)

    def _prune(self) -> None:
        if not self._pruned:
            self._pruned = True
            with contextlib.suppress(OSError):
                for path in self.folder.glob("[0-9a-f]" * 2 * _CHECKSUM_BYTES + _SUFFIX):
                    if path.stat().st_mtime < time.time() - KEEP_DAYS * 86400:
                        path.unlink()


def is_reusable(outcome: Outcome, key: Key) -> bool:
    """Whether the same key would give the same outcome again.

    A failure may be the machine's fault, and a header that the key lacks may change unseen.
    """
    if outcome.result is None:
        return key.is_complete and outcome.error is None
    read = set(map(os.path.realpath, outcome.result.dependencies)) - {os.path.realpath(outcome.path)}
    crashed = any(kernel.exit_code == ExitCode.BOOGIE_INTERNAL_ERROR for kernel in outcome.result.kernels)
    return key.is_complete and read <= key.headers and not crashed and not outcome.ran_out
