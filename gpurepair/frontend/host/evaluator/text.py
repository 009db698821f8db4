"""Makes clang's macro-expanded output fit for tree-sitter, and maps places in it back to the user's files."""

from __future__ import annotations

import re
from bisect import bisect_right

from gpurepair.frontend.host.evaluator.values import NotUnderstood
from gpurepair.frontend.syntax import Node, parse
from gpurepair.ir.nodes import Position

_LITERAL_OR_DIRECTIVE = re.compile(
    rb"""^[ \t]*\#.*|R"([^(\s]{0,16})\((?s:.*?)\)\1"|"(?:[^"\\\n]|\\.)*"|'(?:"|\\.|[{}])'""", re.MULTILINE
)
_MARKER = re.compile(rb'\s*#\s*(?:line\s+)?(\d+)\s+"(.*)"')
_NOISE = re.compile(rb"\b(?:__extension__|__restrict__|__restrict|__grid_constant__|__forceinline__|__noinline__)\b")
_DOUBTFUL_CAST = re.compile(rb"\(\s*(?:\w+::)*(\w+)\s*\)(?=\s*[-+*&])")
_DECLARING = ("_declarator", "declaration", "enumerator")


class HostText:
    """`content` has no directives, and nothing inside its strings."""

    def __init__(self, expanded: str, path: str) -> None:
        self._markers = [(-1, 1, path)]
        self._row, self._counted = 0, 0
        raw = expanded.encode(errors="replace")
        self.content = _NOISE.sub(b"", _LITERAL_OR_DIRECTIVE.sub(self._blank, raw))
        self.root = parse(self.content)
        while (mended := self._with_casts_mended()) != self.content:
            self.content, self.root = mended, parse(mended)

    def _blank(self, match: re.Match[bytes]) -> bytes:
        found = match[0]
        if found.startswith(b"'"):
            return found if found[1:2] == b"\\" else b"'\\%o'" % found[1]
        if not found.lstrip().startswith(b"#"):
            return b'""' + b"\n" * found.count(b"\n")
        if marker := _MARKER.match(found):
            self._row += match.string.count(b"\n", self._counted, match.start())
            self._counted = match.start()
            name = re.sub(rb"\\([0-7]{3}|.)", _unescape, marker[2]).decode(errors="surrogateescape")
            self._markers.append((self._row, int(marker[1]), name))
        return b""

    def _with_casts_mended(self) -> bytes:
        """Macros leave `(n) * 4` and `sizeof(T) * n` about, which a parser without types may take for casts."""
        return _DOUBTFUL_CAST.sub(self._mended, self.content)

    def _mended(self, match: re.Match[bytes]) -> bytes:
        cast = self._parent_at(match.start())
        if cast.type != "cast_expression":
            return match[0]
        if cast.parent and cast.parent.type == "sizeof_expression":
            return match[0] + b" / 1 "
        uses = re.finditer(rb"\b%b\b" % match[1], self.content)
        return b" %b " % match[0][1:-1] if any(self._declares_variable(use.start()) for use in uses) else match[0]

    def _declares_variable(self, offset: int) -> bool:
        node = self.root.descendant_for_byte_range(offset, offset + 1)
        named = node is not None and node.type in ("identifier", "field_identifier")
        return named and self._parent_at(offset).type.endswith(_DECLARING)

    def _parent_at(self, offset: int) -> Node:
        node = self.root.descendant_for_byte_range(offset, offset + 1)
        return (node and node.parent) or self.root

    def position(self, node: Node) -> Position:
        row = node.start_point[0]
        marker_row, line, file = self._markers[bisect_right(self._markers, row, key=lambda marker: marker[0]) - 1]
        return Position(file, line + row - marker_row - 1)


def as_expression(node: Node, prefix: bytes = b"") -> Node:
    """Parses again what the parser took for a type or a declarator. The offsets in the result mean nothing."""
    root = parse(b"int _ = %b%b;" % (prefix, node.text or b""))
    declarator = None if root.has_error else root.named_children[0].child_by_field_name("declarator")
    value = declarator.child_by_field_name("value") if declarator else None
    if value is None:
        raise NotUnderstood
    return value


def _unescape(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 8) & 0xFF]) if len(match[1]) == 3 else match[1]
