"""Tells from their text which files of a project may launch another's kernels, or call its functions.

For launches this only picks the files that are worth compiling, and their symbols then decide. A repair takes its
word, and leaves alone what another file may be linked to.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from gpurepair.frontend.clang.expansion import without_comments
from gpurepair.ir.graphs import reachable

_QUOTED = re.compile(rb'#\s*include\s*"([^"\n\0]+)"')
INCLUDED_NAME = re.compile(rb'#\s*include\s*["<](?:[^">\n]*/)?([^">/\n]+)')
_PARAMETERS = rb"\(((?:[^(){};]|\((?:[^(){};]|\([^(){};]*\))*\))*)\)"
_DEFINITION = re.compile(rb"\b(\w+)\s*(?:<[^(){};]*>\s*)?" + _PARAMETERS + rb"[\w\s]*(?:\{|:\s*\w+\s*[({])")
_DECLARATION = re.compile(rb"\b(?!return|else|do\b|new\b|throw)\w+[\s*&]+\w+\s*" + _PARAMETERS + rb"[\w\s]*;")
_PROTOTYPE = re.compile(rb"\b(?!return\b|else\b)\w+(?:[\s*&]+|>[\s*&]*)(\w+)\s*" + _PARAMETERS + rb"[\w\s]*;")
_WORD = re.compile(rb"[A-Za-z_]\w*")
_NOT_FUNCTIONS = frozenset((b"if", b"for", b"while", b"switch", b"catch", b"constexpr", b"main", b"__launch_bounds__"))
_DEEPEST = 3


class _Text(NamedTuple):
    definitions: dict[bytes, set[bytes]]
    """The parameters of each function that other files may call, by its name."""
    kernels: set[bytes]
    used_in: dict[bytes, set[bytes]]
    """For each word, the functions that have it."""
    words: frozenset[bytes]
    uses: frozenset[bytes]
    """The words outside the declarations of functions."""
    prototypes: frozenset[bytes]
    includes: frozenset[bytes]
    has_main: bool


def _scanned(content: bytes) -> _Text:
    code = without_comments(content)
    definitions: dict[bytes, set[bytes]] = defaultdict(set)
    kernels, used_in = set(), defaultdict(set)
    matches = [match for match in _DEFINITION.finditer(code) if match[1] not in _NOT_FUNCTIONS]
    for match, following in zip_longest(matches, matches[1:]):
        heading = re.split(rb"[;{}]", code[max(match.start() - 200, 0) : match.start()])[-1]
        if not re.search(rb"\bstatic\b", heading):
            definitions[match[1]].add(b"".join(match[2].split()))
            kernels.update([match[1]] if b"__global__" in heading else [])
        for word in set(_WORD.findall(code, match.end(), following.start() if following else len(code))):
            used_in[word].add(match[1])
    words, uses = (frozenset(_WORD.findall(text)) for text in (code, _DECLARATION.sub(b";", code)))
    has_main = re.search(rb"\bmain\s*\([^;{]*\{", code) is not None
    prototypes, includes = frozenset(match[1] for match in _PROTOTYPE.finditer(code)), INCLUDED_NAME.findall(content)
    return _Text(definitions, kernels, used_in, words, uses, prototypes, frozenset(includes), has_main)


class Callers:
    def __init__(self, sources: Sequence[str], headers: Iterable[str], text_of: Callable[[str], bytes]) -> None:
        self._texts: dict[str, _Text] = {}
        pending = [*sources, *headers]
        while pending:
            if (path := pending.pop()) not in self._texts:
                self._texts[path] = _scanned(content := text_of(path))
                beside = (os.path.join(os.path.dirname(path), os.fsdecode(name)) for name in _QUOTED.findall(content))
                pending += filter(os.path.isfile, map(os.path.normpath, beside))
        self._by_name: dict[bytes, list[str]] = defaultdict(list)
        for path in self._texts:
            self._by_name[os.fsencode(os.path.basename(path))].append(path)
        self._declared = frozenset[bytes]().union(*(text.prototypes for text in self._texts.values()))
        self._includes: dict[str, set[str]] = {}
        self._users: dict[bytes, list[str]] = defaultdict(list)
        defined = {name for text in self._texts.values() for name in text.definitions}
        for path in sources:
            # A header's inline functions and macros count as the file's own.
            used = self._texts[path].words.union(*(self._texts[header].uses for header in self._included(path)))
            for name in used & defined:
                self._users[name].append(path)

    def _included(self, path: str) -> set[str]:
        def directly(each: str) -> Iterable[str]:
            return (found for name in self._texts[each].includes for found in self._by_name.get(name, ()))

        if path not in self._includes:
            self._includes[path] = reachable([path], directly)
        return self._includes[path]

    def of(self, path: str) -> dict[str, tuple[str, ...]]:
        """Each such file, with the names that it uses."""
        if path not in self._texts:
            return {}
        found: dict[str, set[bytes]] = defaultdict(set)
        wanted = [(path, name) for name in self._texts[path].definitions]
        wanted += [(home, name) for home in self._included(path) for name in self._texts[home].kernels]
        for _ in range(_DEEPEST):
            known = set(found)
            for home, name in wanted:
                for user in self._users_of(home, name):
                    if user != path and not (self._texts[user].has_main and self._texts[path].has_main):
                        found[user].add(name)
            wanted = [(user, name) for user in found.keys() - known for name in self._leading_to(user, found[user])]
        return {user: tuple(sorted(name.decode() for name in names)) for user, names in sorted(found.items())}

    def linked_to(self, path: str, has_unseen_headers: bool) -> tuple[str, ...]:
        """The file's functions that another uses with only a prototype, which an unseen header may hold."""
        defined = self._texts[path].definitions if path in self._texts else {}
        return tuple(
            name.decode()
            for name in sorted(defined)
            if has_unseen_headers or name in self._declared
            if any(name not in self._texts[user].definitions for user in self._users_of(path, name))
        )

    def _users_of(self, home: str, name: bytes) -> Iterable[str]:
        """One that has the same definition, as a copy or from the same header, uses its own."""
        signatures = self._texts[home].definitions[name]
        users = (user for user in self._users.get(name, ()) if home not in self._included(user))
        return (user for user in users if not self._texts[user].definitions.get(name, set()) >= signatures)

    def _leading_to(self, path: str, names: set[bytes]) -> set[bytes]:
        """The file's functions that other files may call, and that use one of the names at first or second hand."""
        text = self._texts[path]
        return reachable(names, lambda name: text.used_in.get(name, ())) & text.definitions.keys()
