"""Preprocessed text, and the way back from it to the user's files."""

from __future__ import annotations

import bisect
import codecs
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache

from gpurepair.ir.nodes import Position

_MARKER = re.compile(rb'# (\d+) "(.*)"[ \d]*\r?')
_LEXEME = re.compile(
    rb"""(?P<comment>//(?:\\\r?\n|[^\n])*|/\*.*?\*/)|R"(?P<end>\w*)\(.*?\)(?P=end)"|"(?:\\.|[^"\\\n])*"|"""
    rb"""(?<![\w'])'(?:\\.|[^'\\\n])*'""",
    re.DOTALL,
)
_DIRECTIVE = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*#(?:\\\r?\n|[^\n])*")
_BLANKS = bytes(byte if byte in b"\r\n" else ord(" ") for byte in range(256))


def blank(text: bytes) -> bytes:
    return text.translate(_BLANKS)


@lru_cache(maxsize=64)
def without_comments(text: bytes, *, strings: bool = True) -> bytes:
    """Every other byte keeps its line and column. Unless `strings`, literals are emptied too."""

    def replacement(match: re.Match[bytes]) -> bytes:
        if match["comment"]:
            return blank(match[0])
        return match[0] if strings else b'"' + blank(match[0][1:-1]) + b'"'

    return _LEXEME.sub(replacement, text)


def directives(text: bytes) -> Iterator[tuple[range, bytes]]:
    """The lines and the text of each directive."""
    line, offset = 1, 0
    for match in _DIRECTIVE.finditer(text):
        line += text.count(b"\n", offset, match.start())
        offset = match.start()
        yield range(line, line + match[0].count(b"\n") + 1), match[0].removeprefix(codecs.BOM_UTF8).strip()


class Expansion:
    def __init__(self, output: bytes) -> None:
        self._lines: list[bytes] = []
        self._origins: list[Position] = []
        file, number = "", 1
        for line in output.split(b"\n"):
            if marker := _MARKER.fullmatch(line):
                file, number = os.fsdecode(codecs.escape_decode(marker[2])[0]), int(marker[1])
                continue
            if line.strip() and not line.lstrip().startswith(b"#pragma"):
                self._lines.append(line)
                self._origins.append(Position(file, number))
            number += 1
        self.text = b"\n".join(self._lines)
        """No directive is left in it but the system includes."""
        self.code = re.sub(rb"(?m)^#include.*", lambda match: blank(match[0]), self.text)
        """The same, with those blanked."""
        self._starts = list(itertools.accumulate((len(line) + 1 for line in self._lines), initial=0))

    def position(self, offset: int) -> Position:
        return self._origins[min(bisect.bisect_right(self._starts, offset), len(self._origins)) - 1]

    def offset_before(self, position: Position) -> int:
        """The end of the last text that comes from above this line of its file."""
        above = (
            at for at, each in enumerate(self._origins) if each.file == position.file and each.line < position.line
        )
        at = max(above, default=0)
        return self._starts[at] + max(len(self._lines[at].rstrip()) - 1, 0)

    def shows(self, file: str, lines: range) -> bool:
        """Whether any text comes from these lines."""
        return any(origin.line in lines and origin.file == file for origin in self._origins)

    def project(self, edited: bytes, content_of: Callable[[str], bytes]) -> dict[str, bytes]:
        """The user's files, with the changed lines of `edited` written in. The other lines keep their columns."""
        pieces: dict[Position, list[bytes]] = defaultdict(list)
        changed: dict[str, set[int]] = defaultdict(set)
        for origin, before, after in zip(self._origins, self._lines, edited.split(b"\n"), strict=True):
            if not before.startswith(b"#include"):
                pieces[origin].append(after)
            if before != after:
                changed[origin.file].add(origin.line)
        return {
            file: _overwrite(
                content_of(file),
                {origin.line: b" ".join(parts) for origin, parts in pieces.items() if origin.file == file},
                lines,
            )
            for file, lines in changed.items()
        }


def _overwrite(content: bytes, expanded: dict[int, bytes], changed: set[int]) -> bytes:
    """An expanded line stands for all the source lines up to the next one: a macro's arguments may span several."""
    content = without_comments(content)
    kept = {line for lines, _ in directives(content) for line in lines}
    lines = content.split(b"\n")
    overwriting = False
    for number in range(1, len(lines) + 1):
        if number in expanded:
            overwriting = number in changed
        if overwriting and number not in kept:
            lines[number - 1] = expanded.get(number, b"")
    return b"\n".join(lines)
