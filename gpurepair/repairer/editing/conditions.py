"""The condition of an `if` that is about to be tested twice."""

from __future__ import annotations

from typing import NamedTuple

from gpurepair.frontend.syntax import Node, children_of
from gpurepair.repairer.editing.document import Document
from gpurepair.repairer.editing.names import fresh_name, has_effects, is_integer, is_stable, words_in
from gpurepair.repairer.editing.text import Edit, Text
from gpurepair.repairer.editing.tree import RewriteError, part, unwrapped

_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


class Test(NamedTuple):
    setup: Text
    """A declaration that evaluates the condition once, or nothing where it can be repeated."""
    holds: Text
    """The header of an `if`."""
    fails: Text


def condition_of(statement: Node) -> Node:
    clause = part(statement, "condition")
    value = part(clause, "value")
    if clause.has_error or value.type == "declaration" or clause.child_by_field_name("initializer") is not None:
        raise RewriteError("its `if` declares a variable")
    return value


def repeatable_test(document: Document, statement: Node, until: int | None) -> Test:
    """Headers that test what `statement` tested, anywhere up to the offset `until`; with None, only once."""
    condition = condition_of(statement)
    opening = document.text[statement.start_byte : condition.start_byte]
    closing = document.text[condition.end_byte : part(statement, "condition").end_byte]
    if until is None or "constexpr" in opening.chars or is_stable(document, condition, statement.start_byte, until):
        setup, holds, fails = Text.new(""), document.copy(condition), _negated(document, condition)
    else:
        name = fresh_name(document, statement, "taken")
        value = document.copy(condition)
        if condition.type in ("comma_expression", "assignment_expression"):
            value = Text.join("(", value, ")")
        setup, holds, fails = Text.join(f"const bool {name} = ", value, ";"), Text.new(name), Text.new(f"!{name}")
    return Test(setup, Text.join(opening, holds, closing), Text.join(opening, fails, closing))


def is_idle(document: Document, statement: Node) -> bool:
    """Whether nothing is lost if its condition is never evaluated."""
    return not has_effects(document, condition_of(statement))


def _negated(document: Document, condition: Node) -> Text:
    node = unwrapped(condition)
    operator = node.child_by_field_name("operator")
    # A macro may hold an operator that binds less tightly than its neighbours.
    macros = words_in(document, document.code(node)) & document.macros.keys()
    if operator is not None and all(document.macros[name].isalnum() for name in macros):
        if node.type == "unary_expression" and operator.type == "!":
            return document.copy(unwrapped(children_of(node)[0]))
        # With a NaN, `a >= b` is not the opposite of `a < b`.
        if operator.type in ("==", "!=") or (operator.type in _OPPOSITES and is_integer(document, node)):
            start = operator.start_byte - node.start_byte
            return document.copy(node).edited([Edit(start, start + len(operator.type), _OPPOSITES[operator.type])])
    if node.type == "identifier" and document.read(node) not in document.macros:
        return Text.join("!", document.copy(node))
    return Text.join("!(", document.copy(node), ")")
