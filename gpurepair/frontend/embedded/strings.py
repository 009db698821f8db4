"""The value of a Python expression that builds a string, with the place in the file of each of its characters.

Nothing is run: only literals, names that are bound once, and the usual ways of filling in a template are followed.
"""

from __future__ import annotations

import ast
import codecs
import operator
import re
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

_LITERAL = re.compile(
    r"""\#[^\r\n]*|(?P<prefix>[A-Za-z]*)(?P<quote>\"{3}|'{3}|["'])(?P<body>(?:\\.|[^\\])*?)(?P=quote)""", re.DOTALL
)
_ESCAPED = re.compile(r"\\(?:\r\n|[0-7]{1,3}|x..|u.{4}|U.{8}|N\{.*?\}|[\r\n\\'\"abfnrtv])|\r\n?|.", re.DOTALL)
_RAW = re.compile(r"\r\n?|.", re.DOTALL)
_BRACES = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")
_PERCENT = re.compile(r"%%|%(?:\((\w+)\))?[sdi]|%")
_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv,
}  # fmt: skip
_SCOPES = (ast.Module, ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
MAX_CHARACTERS = 4 << 20
_MOST_BUILT = 4 * MAX_CHARACTERS
"""For all the strings of a file, with their parts. A few lines can double a string forty times."""


class NotConstant(Exception):
    """The value is known only when the program runs."""


class Character(NamedTuple):
    value: str
    start: int
    end: int
    """Where it is spelled in the file's text."""
    quote: str = ""
    """That of its literal, or none where an edit cannot go."""
    raw: bool = False
    doubled: str = ""
    """The characters that must be written twice there."""


Text = list[Character]


def plain(text: Text) -> str:
    return "".join(character.value for character in text)


def fixed_text(value: str, at: int) -> Text:
    return [Character(each, at, at) for each in value]


class Strings:
    def __init__(self, text: str, tree: ast.Module, readers: Collection[ast.Call] = ()) -> None:
        """`readers` are calls that leave their arguments as they are."""
        self._text = text
        self._lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|$)", text)
        self.line_starts = [0, *accumulate(map(len, self._lines))]
        self._parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self._bindings: dict[tuple[ast.AST, str], list[ast.AST]] = {}
        for node in ast.walk(tree):
            for name in _names_bound(node):
                for scope in self._scopes_bound_in(node, tree):
                    self._bindings.setdefault((scope, name), []).append(node)
        self._texts: dict[ast.expr, Text] = {}
        self._numbers: dict[ast.expr, int | float] = {}
        self._room = _MOST_BUILT
        self._exposed = {
            node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and self._may_change(node, readers)
        }

    def _scopes_bound_in(self, node: ast.AST, tree: ast.Module) -> Iterator[ast.AST]:
        scope = tree if isinstance(node, ast.Global) else self._scope_of(node)
        yield scope
        while isinstance(node, ast.Nonlocal) and scope is not tree and (scope := self._scope_of(scope)) is not tree:
            yield scope

    def _may_change(self, name: ast.Name, readers: Collection[ast.Call]) -> bool:
        """Whether this use may change a list or dictionary, or give it a second name."""
        user = self._parents[name]
        user = self._parents[user] if isinstance(user, ast.keyword) else user
        match user:
            case ast.BinOp() | ast.Starred() | ast.FormattedValue() | ast.Call(ast.Name("print" | "len")):
                return False
            case ast.Assign(targets):
                return name not in targets or len(targets) > 1
        return isinstance(name.ctx, ast.Load) and user not in readers

    def offset(self, line: int, column: int) -> int:
        return self.line_starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())

    def start_of(self, node: ast.expr) -> int:
        return self.offset(node.lineno, node.col_offset)

    def _scope_of(self, node: ast.AST) -> ast.AST:
        node = self._parents[node]
        return node if isinstance(node, _SCOPES) else self._scope_of(node)

    def resolved(self, node: ast.expr, use: ast.expr | None = None) -> ast.expr:
        """The expression that a name stands for: its last assignment before the use, in straight-line code."""
        if not isinstance(node, ast.Name):
            return node
        use = use or node
        scope = own = self._scope_of(use)
        while (scope, node.id) not in self._bindings and scope in self._parents:
            scope = self._scope_of(scope)
            # What is nested in a class does not see the class's names.
            while isinstance(scope, ast.ClassDef):
                scope = self._scope_of(scope)
        statements = [self._parents.get(binding) for binding in self._bindings.get((scope, node.id), ())]
        assignments = [each for each in statements if isinstance(each, ast.Assign | ast.AnnAssign)]
        straight = scope is own and all(self._parents[each] is scope for each in assignments)
        if straight:
            assignments = [each for each in assignments if _end_of(each) <= (use.lineno, use.col_offset)]
        if not all(isinstance(each, ast.Assign | ast.AnnAssign) for each in statements):
            raise NotConstant
        if not assignments or (len(assignments) > 1 and not straight):
            raise NotConstant
        last = max(assignments, key=_end_of)
        if last.value is None or any(_end_of(star) > _end_of(last) for star in self._bindings.get((scope, "*"), ())):
            raise NotConstant
        value = self.resolved(last.value)
        if isinstance(value, ast.List | ast.Dict) and node.id in self._exposed:
            raise NotConstant
        return value

    def texts(self, node: ast.expr) -> list[Text]:
        """Of a string, or of a list of them."""
        node = self.resolved(node)
        return [self.text(item) for item in node.elts] if isinstance(node, ast.List | ast.Tuple) else [self.text(node)]

    def text(self, node: ast.expr) -> Text:
        if (node := self.resolved(node)) not in self._texts:
            self._texts[node] = self._built(node)
        self._room -= len(self._texts[node])
        if self._room < 0:
            raise NotConstant
        return self._texts[node]

    def _built(self, node: ast.expr) -> Text:
        match node:
            case (ast.Constant(str()) | ast.JoinedStr()) as literal:
                result = self._literal(literal)
            case ast.BinOp(left, ast.Add(), right):
                result = self.text(left) + self.text(right)
            case ast.BinOp(left, ast.Mod(), right):
                result = self._percent(self.text(left), self.resolved(right))
            case ast.Call(ast.Attribute(template, "format"), [], keywords):
                values = {keyword.arg: keyword.value for keyword in keywords}
                result = self._braces(self.text(template), lambda field: self._filling(values.get(field)))
            case ast.Call(ast.Attribute(inner, "strip" | "lstrip" | "rstrip"), []):
                result = self.text(inner)
            case ast.Call(ast.Name("dedent") | ast.Attribute(_, "dedent"), [inner]):
                result = self.text(inner)
            case _:
                raise NotConstant
        if len(result) > MAX_CHARACTERS:
            raise NotConstant
        return result

    def _literal(self, node: ast.expr) -> Text:
        assert node.end_lineno is not None and node.end_col_offset is not None
        result: Text = []
        end = self.offset(node.end_lineno, node.end_col_offset)
        for token in _LITERAL.finditer(self._text, self.start_of(node), end):
            if token["quote"]:
                prefix = token["prefix"].lower()
                piece = list(self._characters(token, "r" in prefix))
                result += self._braces(piece, lambda field: self._field(field, node)) if "f" in prefix else piece
        if isinstance(node, ast.Constant) and plain(result) != node.value:
            raise NotConstant
        return result

    def _characters(self, token: re.Match[str], raw: bool) -> Iterator[Character]:
        for unit in (_RAW if raw else _ESCAPED).finditer(self._text, *token.span("body")):
            value = unit[0].replace("\r\n", "\n").replace("\r", "\n")
            if len(value) > 1:
                value = codecs.decode(value, "unicode_escape")
            if value:
                yield Character(value, *unit.span(), token["quote"], raw)

    def _field(self, field: str, use: ast.expr) -> Text:
        try:
            return self._filling(ast.parse(field.strip(), mode="eval").body, use)
        except SyntaxError:
            raise NotConstant from None

    def _filling(self, node: ast.expr | None, use: ast.expr | None = None) -> Text:
        if node is None:
            raise NotConstant
        try:
            return fixed_text(str(self._number(node, use)), -1)
        except NotConstant:
            value = self.resolved(node, use)
        if isinstance(value, ast.Constant) and value not in self._parents:
            return fixed_text(str(value.value), -1)
        if value not in self._parents:
            raise NotConstant
        return self.text(value)

    def _number(self, node: ast.expr, use: ast.expr | None) -> Any:
        resolved = self.resolved(node, use)
        use = use if resolved is node else None
        if resolved in self._numbers:
            return self._numbers[resolved]
        match resolved:
            case ast.Constant(int() | float() as value):
                return value
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                first, second = self._number(left, use), self._number(right, use)
                if (second or not isinstance(op, ast.FloorDiv)) and max(abs(first), abs(second)) < 2**64:
                    return self._numbers.setdefault(resolved, _ARITHMETIC[type(op)](first, second))
        raise NotConstant

    def _braces(self, template: Text, fill: Callable[[str], Text]) -> Text:
        return _filled(template, _BRACES, "{}", lambda field: fill(field[1]))

    def _percent(self, template: Text, values: ast.expr) -> Text:
        in_order = iter(values.elts if isinstance(values, ast.Tuple) else [values])
        pairs = zip(values.keys, values.values, strict=True) if isinstance(values, ast.Dict) else ()
        named = {key.value: value for key, value in pairs if isinstance(key, ast.Constant)}

        def fill(field: re.Match[str]) -> Text:
            filling = self._filling(named.get(field[1]) if field[1] else next(in_order, None))
            if field[0] == "%" or (field[0][-1] != "s" and not plain(filling).isdecimal()):
                raise NotConstant
            return filling

        return _filled(template, _PERCENT, "%", fill)


def _filled(template: Text, fields: re.Pattern[str], special: str, fill: Callable[[re.Match[str]], Text]) -> Text:
    template = [character._replace(doubled=character.doubled + special) for character in template]
    result, done = [], 0
    for field in fields.finditer(plain(template)):
        first, last = template[field.start()], template[field.end() - 1]
        result += template[done : field.start()]
        if field[0] in ("{{", "}}", "%%"):
            result.append(first._replace(end=last.end))
        else:
            result += [
                each if each.start >= 0 else each._replace(start=first.start, end=last.end) for each in fill(field)
            ]
        done = field.end()
    return result + template[done:]


def _end_of(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def _names_bound(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.MatchAs(_, str(name)) | ast.MatchStar(str(name)) | ast.ExceptHandler(_, str(name)):
            return [name]
        case ast.alias(name, alias):
            return [alias or name]
        case ast.Global(names) | ast.Nonlocal(names):
            return names
    return []
