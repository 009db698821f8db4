"""Finds, by their text, the functions that copy a pointer to where their callers can see it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property

from gpurepair.frontend.host.evaluator.index import Definition, Index, declarator_chain, plain_name
from gpurepair.frontend.syntax import Node, children_of, descendants, text_of

_DECLARATIONS = ("declaration", "parameter_declaration", "optional_parameter_declaration")
_USES = ("assignment_expression", "field_initializer", "call_expression")


class Copying:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._answers: dict[Definition, bool] = {}

    @cached_property
    def _outer(self) -> dict[str, int]:
        """The levels of indirection of globals and fields, and of what functions return."""
        return {
            name: max(_levels(found.declarator) for found in definitions)
            for name, definitions in self._index.definitions.items()
            if definitions
        }

    def copies(self, function: Definition) -> bool:
        if function not in self._answers:
            self._answers[function] = False
            self._answers[function] = not function.on_device_only and self._copies(function)
        return self._answers[function]

    def _copies(self, function: Definition) -> bool:
        local, private = {}, set()
        for declaration in descendants(function.node, *_DECLARATIONS):
            for declarator in declaration.children_by_field_name("declarator"):
                chain = declarator_chain(declarator)
                local[text_of(chain[-1])] = _levels(declarator)
                if not any(piece.type == "reference_declarator" for piece in chain):
                    private.add(text_of(chain[-1]))
        if any(self._lets_out(use, local, private) for use in descendants(function.node, *_USES)):
            return True
        results = [value for node in descendants(function.node, "return_statement") for value in children_of(node)]
        pointers = [result for result in results if self._depth(result, local) > 0]
        return any(self._depth(pointer, self._without_new(function, local)) > 0 for pointer in pointers)

    def _without_new(self, function: Definition, local: Mapping[str, int]) -> dict[str, int]:
        """A local that is never given another pointer holds a new allocation."""
        given = {text_of(name) for each in function.parameters for name in descendants(each, "identifier")}
        for store in descendants(function.node, "init_declarator", "assignment_expression"):
            parts = children_of(store)
            if self._depth(parts[-1], local) > 0:
                given.add(text_of(declarator_chain(parts[0])[-1]))
        lasting = b"static" in (function.node.text or b"")[len(function.header) :]
        return {name: levels if name in given or lasting else 0 for name, levels in local.items()}

    def _lets_out(self, use: Node, local: Mapping[str, int], private: set[str]) -> bool:
        parts = children_of(use)
        if use.type == "call_expression":
            callees = self._index.definitions.get(plain_name(parts[0]), ())
            return any(found.kind == "function" and not found.owner and self.copies(found) for found in callees)
        if not parts or (use.type == "assignment_expression" and text_of(parts[0]) in private):
            return False
        return self._depth(parts[-1], local) > 0

    def _depth(self, node: Node, local: Mapping[str, int]) -> int:
        """The levels of indirection of an expression, unless it is a new allocation."""
        parts = children_of(node)
        match node.type:
            case "identifier":
                return local.get(text_of(node), self._outer.get(text_of(node), 0))
            case "field_expression":
                return self._outer.get(text_of(parts[-1]), 0)
            case "pointer_expression" | "subscript_expression":
                return self._depth(parts[0], local) + (1 if node.children[0].type == "&" else -1)
            case "call_expression":
                is_cast = re.match(rb"\w+_cast\b", node.text or b"")
                return self._depth(parts[-1] if is_cast else parts[0], local)
            case "binary_expression" if node.children[1].type not in ("+", "-", "&"):
                return 0
            case "conditional_expression" | "cast_expression":
                parts = parts[1:]
        return max((self._depth(part, local) for part in parts), default=0)


def _levels(declarator: Node | None) -> int:
    return sum(piece.type in ("pointer_declarator", "array_declarator") for piece in declarator_chain(declarator))
