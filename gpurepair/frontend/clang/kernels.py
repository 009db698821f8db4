"""The kernels that the text defines, whether or not clang makes code for them."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpurepair.frontend.clang.expansion import Expansion, without_comments
from gpurepair.ir.nodes import Position

_DEFINITION = re.compile(rb"\b__global__\b((?:[^;{(]|\([^;{]*)*+)\{")
_NAME = re.compile(rb"(\w+)\s*(?:<.*>\s*)?\(\)", re.DOTALL)
_ATTRIBUTE = re.compile(rb"\b(?:__launch_bounds__|__attribute__|__declspec|alignas|decltype|sizeof)\s*\(\)")
_SCOPE = re.compile(rb"\bnamespace\s+([\w:]+)\s*\{|[{}]")


class Definition(NamedTuple):
    name: str
    position: Position
    lines: range
    """Those of its heading."""
    offset: int
    """In the expanded text."""


def find_kernels(expansion: Expansion) -> list[Definition]:
    found = []
    for match in _DEFINITION.finditer(without_comments(expansion.code, strings=False)):
        heading = _ATTRIBUTE.sub(b"", _emptied_parentheses(match[1]))
        # The return type may have template arguments; the name is what the first parentheses after it follow.
        if name := _NAME.search(re.sub(rb"^.*enable_if\w*\s*<.*>(?=\s*(::\s*type)?\s+\w+\s*\()", b"", heading)):
            start, end = expansion.position(match.start()), expansion.position(match.end() - 1)
            found.append(Definition(name[1].decode(), start, range(start.line, end.line + 1), match.start()))
    return found


def namespace_of(definition: Definition, expansion: Expansion) -> str:
    """Such as `a::b::`."""
    scopes: list[bytes | None] = []
    for match in _SCOPE.finditer(without_comments(expansion.code[: definition.offset], strings=False)):
        if match[0] == b"}":
            del scopes[-1:]
        else:
            scopes.append(match[1])
    return "".join(f"{scope.decode()}::" for scope in scopes if scope)


def _emptied_parentheses(text: bytes) -> bytes:
    kept, depth = [], 0
    for piece in re.split(rb"([()])", text):
        depth -= piece == b")"
        if depth == 0:
            kept.append(piece)
        depth += piece == b"("
    return b"".join(kept)
