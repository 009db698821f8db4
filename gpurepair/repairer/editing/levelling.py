"""Makes all of a block's threads take a strided loop equally often, so that it can hold a barrier.

`for (int i = tid; i < n; i += blockDim.x) B` becomes
`for (int base = 0; base < n; base += blockDim.x) { int i = base + threadIdx.x; if (i < n) B }`.
Each thread runs B for the same values of `i`, because the thread's offset is not negative and the stride is positive.
"""

from __future__ import annotations

import re

from gpurepair.frontend.syntax import Node, children_of, descendants
from gpurepair.repairer.editing.document import Document
from gpurepair.repairer.editing.names import fresh_name, is_integer, is_stable, resolve, variables_of
from gpurepair.repairer.editing.text import Edit, Text
from gpurepair.repairer.editing.tree import LOOPS, RewriteError, enclosing, part, unwrapped

_SIZE = re.compile(
    r"(?:blockDim|gridDim)\.[xyz]|get_(?:local_size|global_size|num_groups)\(\d\)|warpSize|[1-9]\d*[uU]?"
)
_INDEX = re.compile(r"(?:threadIdx|blockIdx)\.[xyz]|get_(?:local|global|group)_id\(\d\)|0")


def level(document: Document, loop: Node, origin: int) -> Edit:
    """The loop's body must be in braces. The new `if` counts as coming from the offset `origin` of the user's file."""
    name, first, stride = _counter(document, loop)
    body, condition, declaration = part(loop, "body"), part(loop, "condition"), part(loop, "initializer")
    thread = "get_local_id(0)" if document.opencl else "threadIdx.x"
    base = fresh_name(document, loop, "base")
    spelled = document.read(part(declaration, "type"))
    start = re.sub(rf"^{re.escape(thread)}\s*\+\s*|\s*\+\s*{re.escape(thread)}$", "", document.read(first))
    if start == document.read(first):
        start = "0" if _definition(document, first) == thread else f"{start} - {thread}"
    bound = document.chars[part(condition, "left").end_byte : condition.end_byte]
    header = f"for ({spelled} {base} = {start}; {base}{bound}; {base} += {document.read(stride)})"
    indent = document.indent_at(loop.start_byte)
    inner = indent + document.step
    rest = document.text[part(loop, "update").end_byte : body.end_byte]
    guarded = Text.join(Text.new("if (", origin), document.read(condition), rest.reindented(indent, inner))
    lines = document.lines([f"const {spelled} {name} = {base} + {thread};", guarded], inner)
    return Edit(loop.start_byte, loop.end_byte, Text.join(Text.new(header, origin - 1), document.braced(lines, indent)))


def _counter(document: Document, loop: Node) -> tuple[str, Node, Node]:
    """The name, first value and stride of the loop's counter."""
    refusal = RewriteError("threads take its loop different numbers of times")
    parts = [loop.child_by_field_name(field) for field in ("initializer", "condition", "update", "body")]
    declaration, condition, update, body = parts
    if loop.type != "for_statement" or loop.has_error or not (declaration and condition and update and body):
        raise refusal
    variables = list(variables_of(document, declaration))
    if len(variables) != 1 or variables[0].value is None or variables[0].layers:
        raise refusal
    name, first = variables[0].name, variables[0].value
    for node, operators in ((condition, ("<", "<=")), (update, ("+=",))):
        operator = node.child_by_field_name("operator")
        if operator is None or operator.type not in operators or document.read(part(node, "left")) != name:
            raise refusal
    stride = part(update, "right")
    leaves = any(enclosing(jump, *LOOPS, "switch_statement") == loop for jump in descendants(body, "break_statement"))
    is_wide = not re.search(r"char|short|int(?:8|16)_t", document.read(part(declaration, "type")))
    if leaves or not is_wide or not is_integer(document, part(update, "left")):
        raise refusal
    if name in re.findall(r"\w+", document.code(part(condition, "right"))):
        raise refusal
    steady = all(is_stable(document, node, body.start_byte, body.end_byte) for node in (condition, stride))
    if not (steady and _is_built_from(document, stride, _SIZE) and _is_built_from(document, first, _SIZE, _INDEX)):
        raise refusal
    return name, first, stride


def _value_of(document: Document, node: Node) -> Node | None:
    """The initialiser of a variable that is never changed."""
    variable = resolve(document, document.read(node), node) if node.type == "identifier" else None
    if variable is None or not is_stable(document, node, variable.declaration.end_byte, len(document.chars)):
        return None
    return variable.value


def _definition(document: Document, node: Node) -> str:
    value = _value_of(document, node)
    return document.read(node) if value is None else _definition(document, value)


def _is_built_from(document: Document, node: Node, *leaves: re.Pattern[str]) -> bool:
    """Whether it is a sum of products of such leaves."""
    node = unwrapped(node)
    if node.type == "binary_expression" and part(node, "operator").type in ("+", "*"):
        return all(_is_built_from(document, side, *leaves) for side in children_of(node))
    if (value := _value_of(document, node)) is not None:
        return _is_built_from(document, value, *leaves)
    text = document.macros.get(document.read(node), document.read(node))
    return any(leaf.fullmatch(text) for leaf in leaves)
