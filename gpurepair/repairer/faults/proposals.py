"""What a rule for one kind of defect is given, and what it proposes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from gpurepair.deadline import Deadline
from gpurepair.frontend.syntax import Node
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.launch import Launch
from gpurepair.ir.nodes import Kernel, Position
from gpurepair.repairer.editing.document import Document
from gpurepair.repairer.editing.text import Edit
from gpurepair.repairer.editing.tree import RewriteError, enclosing, part
from gpurepair.repairer.files import Files, frames_of
from gpurepair.results import Defect, DefectKind, KernelResult


class Step(NamedTuple):
    """One change to a file."""

    file: str
    offset: int
    """Of the line that the summary names."""
    edits: tuple[Edit, ...]
    what: str
    """The summary's sentence, up to the location."""
    action: Literal["insert", "restructure"] = "insert"


class Spot(NamedTuple):
    file: str
    document: Document
    node: Node


@dataclass
class Fault:
    """A kernel with defects. A rule raises RewriteError where the source is not as it expects."""

    files: Files
    kernel: Kernel
    launches: Sequence[Launch]
    result: KernelResult
    deadline: Deadline

    @cached_property
    def flow(self) -> Dataflow:
        return Dataflow(self.kernel)

    def defects(self, kind: DefectKind) -> list[Defect]:
        return [each for each in self.result.defects if each.kind == kind and each.confirmed]

    def spot(self, position: Position) -> Spot:
        """The smallest node there. Code that a macro writes has no place of its own to edit."""
        if (place := self.files.place(position)) is None or self.files.has_line_directives:
            raise RewriteError("the code is not in the user's files")
        document = self.files[place.file]
        node = document.node_at(place.offset)
        if node.type == "identifier" and document.read(node) in document.macros:
            raise RewriteError("the code is in a macro")
        return Spot(place.file, document, node)

    @cached_property
    def body(self) -> Spot:
        """The kernel's own braces."""
        positions = ([*frames_of(each.position)][-1] for each in self.flow.statements if each.position.column)
        for place in filter(None, map(self.files.place, positions)):
            document = self.files[place.file]
            if function := enclosing(document.node_at(place.offset), "function_definition"):
                if document.cuts_statements(function.start_byte, function.end_byte):
                    break
                return Spot(place.file, document, part(function, "body"))
        raise RewriteError("the kernel could not be parsed")


Rule = Callable[[Fault], Iterator[list[Step]]]
"""Gives proposals, the one that changes least first. None is trusted: the edited source is verified."""
