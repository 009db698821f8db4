"""Writes another layout of a shared array into the source. `equivalence` then shows that the edit did just that."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from gpurepair.analyses.cost.layouts import Layout, Padding, Swizzle
from gpurepair.frontend.syntax import Node, children_of, descendants, parse

_SHARED = re.compile(rb"\b(__shared__|__local|local)\b")
_UNPARSED = re.compile(
    rb"\b(__(align|launch_bounds|cluster_dims)__\s*\(([^()]|\([^()]*\))*\)|(__)?(local|global|kernel|constant)(?=\s+\w))"
)
"""Qualifiers that the grammar lacks, or takes only in some places."""
_CONDITIONALS = ("preproc_if", "preproc_ifdef")
_ATOMS = ("identifier", "number_literal", "parenthesized_expression", "field_expression", "call_expression")
_EFFECTS = ("assignment_expression", "update_expression")


class NotEditableError(Exception):
    """The message says why, of "it"."""


class _Edit(NamedTuple):
    start: int
    end: int
    text: bytes


class SharedArray:
    """The declaration of an array in a file, and its uses."""

    def __init__(self, content: bytes, name: str, lines: Collection[int]) -> None:
        """Of several with that name, it is the innermost whose scope holds one of the `lines`."""
        self._content, self._name = content, name.encode()
        root = parse(_UNPARSED.sub(lambda found: re.sub(rb"\S", b" ", found[0]), content))
        named = [node for node in descendants(root, "identifier") if node.text == self._name]
        found = [
            (node, own)
            for node in named
            if (own := _declaration_of(node, content)) and _holds(_function_of(own), lines)
        ]
        if not found:
            raise NotEditableError("it is not declared here as a plain array")
        self._identifier, self._declaration = max(found, key=lambda pair: _function_of(pair[1]).start_byte)
        function = _function_of(self._declaration)
        self.lines = range(function.start_point.row + 1, function.end_point.row + 2)
        """Those of the function that declares it, or of the whole file."""
        self.is_local = function != root
        self._sizes = [each.child_by_field_name("size") for each in _wrapping(self._identifier, "array_declarator")]
        scope = self._declaration.parent or root
        self._uses = [node for node in named if self._identifier.start_byte < node.start_byte < scope.end_byte]
        self._scope = scope

    def with_layout(self, layout: Layout, is_opencl: bool) -> bytes:
        """The file's new content."""
        if (size := self._sizes[-1]) is None:
            raise NotEditableError("its size is set by the launch")
        edits = [edit for use in self._uses for edit in _subscript_edits(self._subscripts(use), layout)]
        if isinstance(layout, Padding):
            added = layout.gaps(_operand(size)) if layout.period else layout.extra
            is_sum = size.type == "binary_expression" and size.children[1].type in ("+", "-", "*", "/")
            longer = f"{_text(size) if is_sum else _operand(size)} + {added}"
            if not layout.period and re.fullmatch(r"[1-9]\d*", _text(size)):
                longer = str(int(_text(size)) + layout.extra)
            edits.append(_replacing(size, longer))
        elif size.type != "number_literal":
            if is_opencl:
                raise NotEditableError("a swizzle needs a row length that is a plain number")
            edits.append(self._assertion(size, layout))
        content, last = self._content, len(self._content)
        for start, end, text in sorted(edits, reverse=True):
            if end > last:
                raise NotEditableError("it is used in its own index")
            content, last = content[:start] + text + content[end:], start
        return content

    def _subscripts(self, use: Node) -> list[Node]:
        line, parent = use.start_point.row + 1, use.parent
        while parent and parent != self._scope:
            if parent.type in _CONDITIONALS:
                raise NotEditableError(f"line {line} uses it under an #if, and only one build can be proved")
            parent = parent.parent
        lists = (each.child_by_field_name("indices") for each in _wrapping(use, "subscript_expression"))
        indices = [index for each in lists if each for index in children_of(each)]
        if len(indices) < len(self._sizes):
            raise NotEditableError(f"line {line} uses it other than by index")
        return indices[: len(self._sizes)]

    def _assertion(self, size: Node, layout: Swizzle) -> _Edit:
        """Another instantiation or build may have other rows, which the swizzle would leave."""
        start, end = self._declaration.start_byte, self._declaration.end_byte
        margin = re.match(rb"[ \t]*", self._content[self._content.rfind(b"\n", 0, start) + 1 :])
        span = layout.unit * layout.phases
        text = f'static_assert({_operand(size)} % {span} == 0, "the swizzle of {self._name.decode()} needs this");'
        rest = re.match(rb"[ \t]*(//[^\r\n]*)?(?=(\r?\n))", self._content[end:])
        if not (rest and margin):
            return _Edit(end, end, b" " + text.encode())
        return _Edit(end + rest.end(), end + rest.end(), rest[2] + margin[0] + text.encode())


def _subscript_edits(indices: list[Node], layout: Layout) -> Iterator[_Edit]:
    last, row = indices[-1], indices[-2 if isinstance(layout, Swizzle) else -1]
    if isinstance(layout, Padding) and not layout.period:
        return
    if any(descendants(row, *_EFFECTS)):
        raise NotEditableError(f"its index on line {row.start_point.row + 1} has a side effect")
    if isinstance(layout, Padding):
        yield _replacing(last, f"{_operand(last)} + {layout.gaps(_operand(last))}")
        return
    column, mask, low = _operand(last), layout.mask(_operand(row)), layout.unit - 1
    if low and not _is_cast(last):
        # Only in this form does a compiler see that neighbours are still neighbours, and merge their accesses.
        yield _replacing(last, f"(({column} & ~{low}) ^ {mask}) + ({column} & {low})")
    else:
        yield _replacing(last, f"{column} ^ {mask}")


def _is_cast(index: Node) -> bool:
    """Whether the element seems to be the start of a vector, as in `FLOAT4(tile[r][c])` or `&tile[r][c]`."""
    user = index.parent and index.parent.parent and index.parent.parent.parent
    return user is not None and (
        user.type == "pointer_expression" or (user.type == "argument_list" and user.named_child_count == 1)
    )


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="surrogateescape")


def _operand(node: Node) -> str:
    return _text(node) if node.type in _ATOMS else f"({_text(node)})"


def _replacing(node: Node, text: str) -> _Edit:
    return _Edit(node.start_byte, node.end_byte, text.encode(errors="surrogateescape"))


def _wrapping(node: Node, kind: str) -> Iterator[Node]:
    """The nodes of that kind that start with this one, innermost first: one for each pair of brackets."""
    while node.parent and node.parent.type == kind and node.parent.start_byte == node.start_byte:
        node = node.parent
        yield node


def _declaration_of(name: Node, content: bytes) -> Node | None:
    declarators = list(_wrapping(name, "array_declarator"))
    declaration = declarators[-1].parent if declarators else None
    if declaration is None or declaration.type != "declaration":
        return None
    start = content.rfind(b"\n", 0, declaration.start_byte) + 1
    return declaration if _SHARED.search(content, start, name.start_byte) else None


def _function_of(node: Node) -> Node:
    """Or the root."""
    while node.parent and node.type != "function_definition":
        node = node.parent
    return node


def _holds(node: Node, lines: Collection[int]) -> bool:
    return any(node.start_point.row < line <= node.end_point.row + 1 for line in lines)
