"""Rewrites `kernel<<<...>>>(...)` as the cooperative launch that a grid barrier needs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from gpurepair.frontend.syntax import Node, children_of, descendants
from gpurepair.repairer.editing.document import Document
from gpurepair.repairer.editing.names import Variable, fresh_name, resolve, specifiers_of, variables_of
from gpurepair.repairer.editing.text import Edit
from gpurepair.repairer.editing.tree import RewriteError, parent_of, part


def launch_count(document: Document, name: str) -> int:
    """How many `<<<>>>` launches of the kernel the text holds, those in macros included."""
    return len(re.findall(rf"\b{re.escape(name)}\s*(?:<[^;{{}}]*?>\s*)?<<<", document.code(document.root)))


def cooperative_launches(document: Document, name: str, home: Document, kernel: Node, api: str) -> Iterator[Edit]:
    """An edit for each launch that can become a call of `api`. `kernel` is its definition, in the document `home`."""
    for chevrons in descendants(document.root, "kernel_call_syntax"):
        call = parent_of(chevrons)
        callee = document.read(part(call, "function"))
        if callee.partition("<")[0].rpartition("::")[2].strip() == name and not call.has_error:
            try:
                yield _rewrite(document, call, chevrons, _parameters(document, call, home, kernel), api)
            except RewriteError:
                continue  # the caller sees it in `launch_count`, and tells the user


def _type_of(document: Document, variable: Variable) -> str:
    if set(variable.layers) - {"pointer", "array"} or "array" in variable.layers[1:]:
        raise RewriteError("the type cannot be spelled")
    declarator = document.read(variable.declarator)
    stars = declarator[: declarator.index(variable.name)] + "*" * ("array" in variable.layers)
    spelled = re.sub(r"\b__(?:restrict|grid_constant)(?:__)?\b", "", specifiers_of(document, variable) + stars)
    return re.sub(r"\s+(?=\*)", "", " ".join(spelled.split()))


def _parameters(document: Document, call: Node, home: Document, kernel: Node) -> Mapping[str, str]:
    """The kernel's parameters and their types at this launch."""
    declared = children_of(next(descendants(part(kernel, "declarator"), "parameter_list")))
    variables = [variable for node in declared for variable in variables_of(home, node)]
    if len(variables) != len(children_of(part(call, "arguments"))):
        raise RewriteError("the arguments do not match the parameters one for one")
    types = {variable.name: _type_of(home, variable) for variable in variables}
    if parent_of(kernel).type != "template_declaration":
        return types
    formals = [re.findall(r"\w+", home.read(node).partition("=")[0])[-1] for node in _template_parameters(kernel)]
    lists = list(descendants(part(call, "function"), "template_argument_list"))
    actuals = [document.read(node) for node in children_of(lists[0])] if lists else []
    if len(actuals) != len(formals) or any("*" in actual for actual in actuals):
        raise RewriteError("its template arguments are deduced")
    values = dict(zip(formals, actuals, strict=True))
    return {name: re.sub(r"\w+", lambda word: values.get(word[0], word[0]), type_) for name, type_ in types.items()}


def _template_parameters(kernel: Node) -> list[Node]:
    return children_of(part(parent_of(kernel), "parameters"))


def _rewrite(document: Document, call: Node, chevrons: Node, parameters: Mapping[str, str], api: str) -> Edit:
    statement = parent_of(call)
    if statement.type != "expression_statement":
        raise RewriteError("the launch is part of an expression")
    lines, addresses = [], []
    for (name, type_), argument in zip(parameters.items(), children_of(part(call, "arguments")), strict=True):
        # The launch copies raw bytes, so each argument must first have its parameter's own type.
        holder = document.read(argument)
        if not _has_type(document, argument, type_):
            holder = fresh_name(document, call, f"{name}_arg")
            lines.append(f"{type_} {holder} = {document.read(argument)};")
        is_constant = bool(re.search(r"\bconst\b", type_.rpartition("*")[2]))
        addresses.append(f"{'(void*)' * is_constant}&{holder}")
    array = fresh_name(document, call, "args") if addresses else "nullptr"
    if addresses:
        lines.append(f"void* {array}[] = {{{', '.join(addresses)}}};")
    grid, block, *rest = (document.read(node) for node in children_of(chevrons))
    callee = document.read(part(call, "function"))
    if api.startswith("hip"):  # which has no default arguments
        rest += ["0"] * (2 - len(rest))
    lines.append(f"{api}({', '.join([f'(void*){callee}', grid, block, array, *rest])});")
    indent = document.indent_at(statement.start_byte)
    comments = [document.read(node) for node in descendants(statement, "comment")]
    block_text = document.braced(document.lines([*comments, *lines], indent + document.step), indent)
    return Edit(statement.start_byte, statement.end_byte, block_text.stripped())


def _has_type(document: Document, argument: Node, type_: str) -> bool:
    variable = resolve(document, document.read(argument), argument) if argument.type == "identifier" else None
    return variable is not None and set(variable.layers) <= {"pointer"} and _type_of(document, variable) == type_
