"""What a piece of host code may call that clang compiles only when it is used, and so drops with the piece."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from gpurepair.frontend.clang.expansion import without_comments
from gpurepair.frontend.clang.salvage import outline
from gpurepair.frontend.syntax import Node, descendants
from gpurepair.ir.graphs import reachable

_VARIABLES = ("declaration", "parameter_declaration", "optional_parameter_declaration")
_JUMPS = frozenset(("return", "break", "continue", "goto", "throw", "case", "default"))


class Callees:
    def __init__(self, root: Node) -> None:
        self._functions: dict[str, list[Node]] = defaultdict(list)
        """An operator or a destructor goes by the name of its class."""
        self._call_operators: dict[str, list[Node]] = defaultdict(list)
        self._variables: dict[str, list[Node]] = defaultdict(list)
        self._arguments: dict[str, list[Node]] = defaultdict(list)
        """By the name of the function that is given them."""
        self._words: dict[Node, frozenset[str]] = {}
        self._behind = cache(lambda node: frozenset(self._hidden_behind(node)))
        self._function_around = cache(outline.function_around)
        for node in descendants(root, "function_definition", "call_expression", *_VARIABLES):
            if node.type == "call_expression":
                self._arguments[outline.last_name(node.named_children[0])].append(node.named_children[-1])
            elif node.type == "function_definition":
                self._add_function(node)
            elif not outline.is_host_function(node) or outline.function_around(node):
                for name in outline.declared_names(node):
                    self._variables[name].append(node)

    def _add_function(self, function: Node) -> None:
        for name in () if outline.runs_on_device(function) else outline.declared_names(function):
            is_special = re.match(r"~|operator\b", name)
            self._functions[outline.class_of(function) if is_special else name].append(function)
            if re.match(r"operator\s*\(", name):
                self._call_operators[outline.class_of(function)].append(function)

    def words(self, piece: Node) -> frozenset[str]:
        """Its own, and those of the templates and closures that it may call. Only a use can compile those."""
        if piece not in self._words:
            hidden = reachable(self._hidden_behind(piece, is_code=True), self._behind)
            inner = (_words_of(each) - outline.local_names(each) - _JUMPS for each in hidden if _is_code(each))
            self._words[piece] = _words_of(piece).union(*inner)
        return self._words[piece]

    def to_keep(self, piece: Node) -> Iterator[Node]:
        """The static and inline functions that it may call. An attribute makes clang compile them."""
        for function in (each for word in self.words(piece) for each in self._functions.get(word, ())):
            is_plain = function.parent is not None and function.parent.type == "translation_unit"
            is_lazy = not is_plain or re.search(rb"static|inline", outline.heading(function))
            if is_lazy and function.child_by_field_name("body") and not _is_generic(function):
                yield function

    def _hidden_behind(self, node: Node, is_code: bool = False) -> Iterator[Node]:
        """Code leads to the templates that it names. A variable or an argument leads to what it may hold."""
        words, function = _words_of(node), outline.function_around(node)
        if not (is_code := is_code or _is_code(node)):
            yield from descendants(node, "lambda_expression")
        for word in words:
            yield from self._call_operators.get(word, ())
            yield from (each for each in self._functions.get(word, ()) if is_code and _is_generic(each))
            for variable in self._variables.get(word, ()):
                if self._function_around(variable) in (None, function) and _may_be_callable(variable):
                    yield from self._sources_of(variable)

    def _sources_of(self, variable: Node) -> Iterator[Node]:
        function = self._function_around(variable)
        if function and variable.type != "declaration" and _is_generic(function):
            yield from (each for name in outline.declared_names(function) for each in self._arguments.get(name, ()))
        yield variable


def _words_of(node: Node) -> frozenset[str]:
    """Not those in strings, where `__FILE__` may spell a function's name."""
    code = without_comments(node.text or b"", strings=False).decode(errors="replace")
    return frozenset(re.findall(r"\b[A-Za-z_]\w*", code, re.ASCII))


def _is_code(node: Node) -> bool:
    return node.type not in (*_VARIABLES, "argument_list")


def _is_generic(function: Node) -> bool:
    return any(each.type == "template_declaration" for each in outline.ancestors(function))


def _may_be_callable(variable: Node) -> bool:
    kind = variable.child_by_field_name("type")
    return kind is not None and kind.type not in ("primitive_type", "sized_type_specifier")
