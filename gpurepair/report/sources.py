"""The lines of source that a report quotes."""

from __future__ import annotations

import os
from pathlib import Path

from gpurepair.ir.nodes import Position
from gpurepair.options import Source

_BOM = b"\xef\xbb\xbf"
_WIDEST_QUOTE = 56


class Sources:
    """Reads the checked source from memory, and its headers from disk."""

    def __init__(self, source: Source) -> None:
        self.source = source
        held = {**source.headers, source.path: source.content}
        self._lines = {os.path.abspath(path): content.splitlines() for path, content in held.items()}

    def lines(self, file: str) -> list[bytes]:
        path = os.path.abspath(file)
        if path not in self._lines:
            self._lines[path] = Path(path).read_bytes().splitlines() if os.path.isfile(path) else []
        return self._lines[path]

    def text(self, file: str) -> str:
        return _decoded(b"\n".join(self.lines(file)))

    def split_at(self, position: Position) -> tuple[str, str] | None:
        """The position's line, in two parts that meet at its column. None where there is no such line."""
        lines = self.lines(position.file)
        if not 0 < position.line <= len(lines):
            return None
        line, offset = lines[position.line - 1], max(position.column - 1, 0)
        return _decoded(line[:offset]), _decoded(line[offset:])

    def name(self, file: str) -> str:
        """The input as the user named it, and a header relative to the working directory if it lies under that."""
        if os.path.abspath(file) == os.path.abspath(self.source.path):
            return self.source.path
        return file.removeprefix(os.path.join(os.getcwd(), ""))

    def shorten(self, sentence: str) -> str:
        """With the absolute paths in it made relative to the working directory."""
        return sentence.replace(" " + os.path.join(os.getcwd(), ""), " ")

    def locate(self, position: Position) -> str:
        return str(position._replace(file=self.name(position.file)))

    def line(self, position: Position) -> str:
        """Short enough for a table: just the number if it is in the input, and else with its header's name."""
        is_own = self.name(position.file) == self.source.path
        return str(position.line) if is_own else f"{os.path.basename(position.file)}:{position.line}"

    def quote(self, position: Position) -> str:
        """Its line, short enough for a table."""
        text = " ".join("".join(self.split_at(position) or ()).split())
        return text if len(text) <= _WIDEST_QUOTE else text[: _WIDEST_QUOTE - 3] + "..."


def _decoded(content: bytes) -> str:
    return content.removeprefix(_BOM).decode(errors="replace")
