"""The header that a project's files all start with, precompiled once for each process that compiles several of them.

Only a header that is the very first thing that a file reads can be read beforehand with the same meaning.
"""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from gpurepair.frontend.clang.expansion import directives, without_comments

_MOST_KEPT = 24
_GUARD = re.compile(rb"(#\s*pragma\s+once)\s++|#\s*ifndef\s+(\w+)\s++#\s*define\s+\2[ \t]*1?\s++")
_FIRST_INCLUDE = re.compile(rb'(?:%b)?#\s*include\s*(?:"([^"\n\0]+)"|<([^>\n\0]+)>)' % _GUARD.pattern)


class Link(NamedTuple):
    path: str
    """As clang spells it."""
    guard: bytes | None
    """The macro that the file before it defines first."""


class Precompiled(NamedTuple):
    folder: tempfile.TemporaryDirectory[str]
    headers: tuple[str, ...]
    """The user's files in it. None are listed if it could not be built."""
    stamps: dict[str, tuple[int, int] | None]

    @property
    def file(self) -> str:
        return os.path.join(self.folder.name, "common.pch")


Build = Callable[[str, Path], Sequence[str]]
"""Precompiles a header into a file, and gives the user's files that it read, or none if it fails."""

_sources: dict[str, set[str]] = defaultdict(set)
"""For each header, the files that have been seen to start with it."""
_kept: dict[Hashable, Precompiled] = {}


def common_header(
    path: str, content_of: Callable[[str], bytes], search: Sequence[str], flags: Hashable, build: Build
) -> Precompiled | None:
    """Its `headers` start with those that lead to it. `flags` are all else that its meaning depends on."""
    chain = _first_includes(path, content_of, search)
    users = [_sources[os.path.abspath(link.path)] for link in chain]
    for each in users:
        each.add(os.path.abspath(path))
    # The outermost one that is widely shared.
    shared = (at for at, each in enumerate(users) if len(each) >= max(2, len(users[-1]) / 2))
    if (at := next((at for at in shared if _is_read_once(content_of(chain[at].path))), None)) is None:
        return None
    made = _precompiled(chain[at].path, search, flags, build)
    before = [link.path for link in chain[:at]]
    if not made.headers or not {*map(os.path.realpath, made.headers)}.isdisjoint(
        map(os.path.realpath, [path, *before])
    ):
        return None
    guards = [link.guard for link in chain[: at + 1] if link.guard]
    for header in made.headers:
        content = content_of(header)
        if content != Path(header).read_bytes() or any(guard in content for guard in guards):
            return None
    return made._replace(headers=(*before, *made.headers))


def _first_includes(path: str, content_of: Callable[[str], bytes], search: Sequence[str]) -> list[Link]:
    """The user's header that the file starts by including, the one that this starts by including, and so on."""
    chain: list[Link] = []
    while match := _FIRST_INCLUDE.match(_code(content_of(path))):
        folders = [os.path.dirname(path) or ".", *search] if match[3] else search
        candidates = (os.path.join(folder, os.fsdecode(match[3] or match[4])) for folder in folders)
        found = next(filter(os.path.isfile, candidates), None)
        if found is None or any(os.path.samefile(found, link.path) for link in chain):
            break
        chain.append(Link(path := found, match[2]))
    return chain


def _code(content: bytes) -> bytes:
    return without_comments(content).removeprefix(codecs.BOM_UTF8).strip()


def _is_read_once(content: bytes) -> bool:
    code = _code(content)
    if (guard := _GUARD.match(code)) is None or guard[1]:
        return guard is not None
    kinds = [re.sub(rb"^#\s*", b"", text) for _, text in directives(code)]
    depths = list(accumulate(kind.startswith(b"if") - kind.startswith(b"endif") for kind in kinds))
    has_else = any(kind.startswith(b"el") and depth == 1 for kind, depth in zip(kinds, depths, strict=True))
    return all(depths[:-1]) and not has_else and code.endswith(b"endif") and code.count(guard[2]) == 2


def _precompiled(header: str, search: Sequence[str], flags: Hashable, build: Build) -> Precompiled:
    key = (os.getcwd(), header, tuple(search), flags)
    made = _kept.pop(key, None)
    if made is None or any(_stamp(path) != stamp for path, stamp in made.stamps.items()):
        made = Precompiled(tempfile.TemporaryDirectory(prefix="gpurepair-"), (), {})
        headers = tuple(build(header, Path(made.file)))
        # A folder's stamp changes when a header appears in it, which may hide another.
        watched = [header, *headers, *search, *(os.path.dirname(each) or "." for each in headers)]
        made = made._replace(headers=headers, stamps={path: _stamp(path) for path in watched})
    _kept[key] = made
    for oldest in list(_kept)[:-_MOST_KEPT]:
        _kept.pop(oldest, None)
    return made


def _stamp(path: str) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_ctime_ns
    return None
