"""Syntax trees of CUDA, HIP and OpenCL source. They give structure and byte spans; meaning is clang's business."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

__all__ = ["Node", "children_of", "descendants", "parse", "text_of"]


@cache
def _language() -> Language:
    return Language(tree_sitter_cuda.language())


def parse(content: bytes) -> Node:
    """The root of the tree. It never fails: what cannot be parsed is in nodes of type `ERROR`."""
    return Parser(_language()).parse(content).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def children_of(node: Node) -> list[Node]:
    """The named children, without comments."""
    return [child for child in node.named_children if child.type != "comment"]


def descendants(node: Node, *types: str) -> Iterator[Node]:
    """The nodes of these types at or below `node`, in source order."""
    pending = [node]
    while pending:
        current = pending.pop()
        if current.type in types:
            yield current
        pending += reversed(current.named_children)
