"""Whether a function that is not followed may keep a pointer that it is given, as a loader does not."""

from __future__ import annotations

from gpurepair.frontend.host.evaluator.index import Definition, Index, declared_name, plain_name
from gpurepair.frontend.host.evaluator.library import keeps_no_pointer
from gpurepair.frontend.syntax import Node, children_of, descendants, text_of

_MAX_DEPTH = 4


def may_keep(index: Index, function: Definition, position: int, depth: int = 0) -> bool:
    """Not if all that it does with the parameter is to assign or compute with `*p`, or hand it to another such."""
    if function.body is None or function.owner or function.node.has_error or depth > _MAX_DEPTH:
        return True
    if position >= len(function.parameters) or b"&" in (function.parameters[position].text or b""):
        return True
    name = declared_name(function.parameters[position].child_by_field_name("declarator"))
    if name is None or any(descendants(function.body, "lambda_expression")):
        return True
    uses = (use for use in descendants(function.body, "identifier", "type_identifier") if use.text == name.text)
    return not all(_is_harmless(index, use, depth) for use in uses)


def _is_harmless(index: Index, use: Node, depth: int) -> bool:
    parent = use.parent
    outer = parent.parent if parent else None
    if parent is None or outer is None:
        return False
    if parent.type == "pointer_expression" and parent.children[0].type == "*":
        return outer.type in ("assignment_expression", "binary_expression")
    if parent.type == "binary_expression":
        return parent.children[1].type in ("==", "!=")
    callee = outer.child_by_field_name("function")
    if parent.type != "argument_list" or callee is None or callee.type != "identifier":
        return False
    declared = index.definitions.get(plain_name(callee), ())
    if not declared:
        return keeps_no_pointer(text_of(callee))
    return not any(may_keep(index, found, children_of(parent).index(use), depth + 1) for found in declared)
