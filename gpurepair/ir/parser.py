"""Reads the text that `printer.py` writes."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable
from dataclasses import fields, replace
from importlib import resources
from typing import Any, TypeVar

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken
from lark.exceptions import VisitError
from lark.visitors import Transformer, v_args

from gpurepair.errors import AnnotationError, CompileError, GpurepairError, UnsupportedError, UsageError
from gpurepair.ir import nodes
from gpurepair.ir.nodes import NOWHERE, Address, Block, Const, Edge, Kernel, Operand, Position, Scope, Space, Type, Var
from gpurepair.ir.printer import VERSION
from gpurepair.ir.validate import InvalidKernelError, validate

__all__ = ["parse_program"]

_Item = TypeVar("_Item")
_Attributes = list[tuple[Token, list[Any]]]
_Frame = tuple[str | None, int, int, str | None]

_ERRORS = {int(kind.exit_code): kind for kind in (UsageError, CompileError, UnsupportedError, AnnotationError)}
_TYPES = {str(type): type for type in (nodes.PTR, nodes.F16, nodes.BF16, nodes.F32, nodes.F64)}
_TYPES |= {f"i{bits}": Type("i", bits) for bits in range(1, 65)}
_VERSION = re.compile(r"(?:\s|//[^\n]*\n)*+version\s+(\d{1,20})\s*;")


class _MistakeError(Exception):
    def __init__(self, token: Token, message: str) -> None:
        super().__init__(f"{token.line}:{token.column}: {message}")


def parse_program(text: str, path: str) -> nodes.Program:
    """Raises CompileError unless the text is a valid program."""
    version = _VERSION.match(text)
    if version is None:
        raise CompileError(f"{path}:1:1: not gpurepair's IL, which starts with 'version {VERSION};'")
    if int(version[1]) != VERSION:
        raise CompileError(f"{path}:1:1: the IL is of version {version[1]}, and this gpurepair reads {VERSION}")
    try:
        tree = _grammar().parse(text)
    except UnexpectedInput as error:
        raise CompileError(f"{path}:{max(error.line, 1)}:{max(error.column, 1)}: {_unexpected(error)}") from None
    try:
        return _program(tree, path)
    except (VisitError, _MistakeError) as error:
        cause = error.orig_exc if isinstance(error, VisitError) else error
        if not isinstance(cause, _MistakeError):
            raise
        raise CompileError(f"{path}:{cause}") from None


@functools.cache
def _grammar() -> Lark:
    grammar = resources.files(__package__).joinpath("il.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start="program", propagate_positions=True)


def _unexpected(error: UnexpectedInput) -> str:
    if isinstance(error, UnexpectedCharacters):
        return f"unexpected {error.char!r}"
    if isinstance(error, UnexpectedToken) and error.token.type != "$END":
        return f"unexpected {str(error.token)!r}"
    return "the file ends too soon"


def _program(tree: Tree[Token], path: str) -> nodes.Program:
    texts: dict[str, list[Any]] = {"note": [], "depends": []}
    kernels: list[Kernel | nodes.Unmodelled] = []
    for item in tree.children[1:]:
        assert isinstance(item, Tree)
        result = _Reader(item).transform(item)
        if isinstance(result, Kernel):
            _validate(result, item, path)
        texts.get(item.data, kernels).append(result)
    return nodes.Program(tuple(kernels), tuple(texts["note"]), tuple(texts["depends"]))


def _validate(kernel: Kernel, tree: Tree[Token], path: str) -> None:
    try:
        validate(kernel)
    except InvalidKernelError as error:
        line = tree.meta.line
        if error.place:
            block = list(tree.find_data("block"))[error.place[0]]
            lines = [child.meta.line for child in block.children[2::2] if isinstance(child, Tree)]
            line = lines[error.place[1]]
        raise CompileError(f"{path}:{line}: {error}") from None


def _name(token: Token) -> str:
    text = token.lstrip("%@^")
    return str(json.loads(text)) if text.startswith('"') else str(text)


def _type(text: str) -> Type:
    if text not in _TYPES:
        raise ValueError(f"there is no type '{text}'")
    return _TYPES[text]


def _checked(token: Token, convert: Callable[[str], _Item], text: str | None = None) -> _Item:
    try:
        return convert(str(token) if text is None else text)
    except ValueError as error:
        raise _MistakeError(token, str(error)) from None


def _each(kinds: type | tuple[type, ...], values: list[Any], count: int | None = None) -> tuple[Any, ...]:
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    if any(type(value) not in kinds for value in values) or count not in (None, len(values)):
        raise ValueError("has a value of the wrong kind")
    return tuple(values)


def _one(kinds: type | tuple[type, ...], *allowed: str) -> Callable[[list[Any]], Any]:
    def read(values: list[Any]) -> Any:
        (value,) = _each(kinds, values, 1)
        if allowed and value not in allowed:
            raise ValueError(f"is one of {', '.join(allowed)}")
        return value

    return read


_ATTRIBUTES: dict[str, Callable[[list[Any]], Any]] = {
    **dict.fromkeys(("size", "element_size", "index", "offset", "align", "pending"), _one(int)),
    **dict.fromkeys(("warp_size", "max_threads", "rows"), _one(int)),
    **dict.fromkeys(("signed", "immutable", "unset", "everywhere", "ghost", "contract_only"), _one(bool)),
    **dict.fromkeys(("restrict", "clock", "volatile", "reduces", "transposed"), _one(bool)),
    **dict.fromkeys(("reads_only", "copies", "by_parity"), _one(bool)),
    **dict.fromkeys(("label", "annotation", "symbol", "message"), _one(str)),
    **dict.fromkeys(("mask", "event", "barrier", "bytes", "phase"), _one((Var, Const, Address))),
    **dict.fromkeys(("assumptions", "warnings", "architectures"), functools.partial(_each, str)),
    "language": _one(str, "cuda", "opencl"),
    "mode": _one(str, "now", "async", "group"),
    "shape": functools.partial(_each, int),
    **dict.fromkeys(("required_block", "cluster"), functools.partial(_each, int, count=3)),
    "queue": _one(str, "copy", "bulk", "matrix"),
    "ordering": lambda values: nodes.Ordering(_one(str)(values)),
    "scope": lambda values: Scope(_one(str)(values)),
    "element": lambda values: _type(_one(str)(values)),
    "initial": lambda values: bytes.fromhex(_one(str)(values)),
    "spaces": lambda values: frozenset(map(Space, _each(str, values))),
}


def _with(node: Any, attributes: _Attributes) -> Any:
    for name, values in attributes:
        if name not in _ATTRIBUTES or name not in (field.name for field in fields(node)):
            raise _MistakeError(name, f"'{name}' is no attribute here")
        try:
            node = replace(node, **{str(name): _ATTRIBUTES[name](values)})
        except ValueError as error:
            raise _MistakeError(name, f"the attribute '{name}': {error}") from None
    return node


def _position(frames: list[_Frame] | None, home: Position) -> Position:
    position = None
    for file, line, column, function in reversed(frames or []):
        file, function = home.file if file is None else file, home.function if function is None else function
        position = Position(file, line, column, function, position)
    return position or NOWHERE


@v_args(inline=True)
class _Reader(Transformer[Token, Any]):
    """Turns the tree of one kernel into nodes. Each method is named for a rule of il.lark."""

    def __init__(self, tree: Tree[Token]) -> None:
        super().__init__()
        declarations: list[Any] = [declared.children for declared in tree.find_data("declared")]
        self._types = {_name(name): _checked(type, _type) for name, type in declarations}

    def string(self, token: Token) -> str:
        return str(json.loads(token))

    def note(self, text: str) -> str:
        return text

    depends = note

    def integer(self, token: Token) -> int:
        return int(token)

    def boolean(self, token: Token) -> bool:
        return str(token) == "true"

    def operation(self, token: Token) -> str:
        return _name(token)

    def _sequence(self, *items: Any) -> tuple[Any, ...]:
        return items

    values = declarations = attributes = place = _sequence

    def operands(self, values: tuple[Operand, ...] | None) -> tuple[Operand, ...]:
        return values or ()

    def attribute(self, name: Token, *values: Any) -> tuple[Token, list[Any]]:
        return name, list(values)

    def frame(self, file: str | None, line: Token, column: Token, function: str | None) -> _Frame:
        return file, int(line), int(column), function

    def declared(self, name: Token, type: Token) -> Var:
        return Var(_name(name), _type(type))

    def variable(self, token: Token) -> Var:
        if _name(token) not in self._types:
            raise _MistakeError(token, f"{token} is never defined")
        return Var(_name(token), self._types[_name(token)])

    def constant(self, token: Token) -> Const:
        digits, _, name = token.partition(":")
        value, type = int(digits, 16 if "x" in digits else 10), _checked(token, _type, name)
        if not -(1 << type.bits) // 2 <= value < 1 << type.bits:
            raise _MistakeError(token, f"{digits} does not fit in {type}")
        return Const(value % (1 << type.bits), type)

    def address(self, token: Token) -> Address:
        return Address(_name(token))

    def edge(self, label: Token, args: tuple[Operand, ...] | None) -> Edge:
        return Edge(_name(label), args or ())

    def assign(self, target: Var, op: str, args: tuple[Operand, ...]) -> Any:
        return nodes.Assign(target, op, args)

    def havoc(self, target: Var, reason: str, attributes: _Attributes) -> Any:
        return _with(nodes.Havoc(target, reason), attributes)

    def load(self, targets: tuple[Var, ...], pointer: Operand, attributes: _Attributes) -> Any:
        return _with(nodes.Load(targets, pointer), attributes)

    def store(self, pointer: Operand, values: tuple[Operand, ...], attributes: _Attributes) -> Any:
        return _with(nodes.Store(pointer, values), attributes)

    def copy(self, destination: Operand, source: Operand, length: Operand, attributes: _Attributes) -> Any:
        return _with(nodes.Copy(destination, source, length), attributes)

    def fill(self, destination: Operand, byte: Operand, length: Operand, attributes: _Attributes) -> Any:
        return _with(nodes.Fill(destination, byte, length), attributes)

    def touch(self, access: Token, pointer: Operand, length: Operand, attributes: _Attributes) -> Any:
        return _with(nodes.Touch(access == "write", pointer, length), attributes)

    def atomic(self, scope: Token, target: Var, op: str, args: tuple[Operand, ...], rest: _Attributes) -> Any:
        return _with(nodes.Atomic(target, op, args[0], args[1:], _checked(scope, Scope)), rest)

    def bulk(self, destination: Operand, source: Operand, more: tuple[Operand, ...], rest: _Attributes) -> Any:
        return _with(nodes.BulkCopy(destination, source, more[0], more[1:]), rest)

    def matrix(self, base: Operand, descriptor: Operand, attributes: _Attributes) -> Any:
        return _with(nodes.MatrixRead(base, descriptor), attributes)

    def proxy_fence(self, attributes: _Attributes) -> Any:
        return _with(nodes.ProxyFence(), attributes)

    def initialise(self, pointer: Operand, count: Operand) -> Any:
        return nodes.Initialise(pointer, count)

    def arrive(self, kind: Token, token: Var | None, barrier: Operand, count: Operand, rest: _Attributes) -> Any:
        return _with(nodes.Arrive(kind.value, barrier, count, token=token), rest)

    def await_phase(self, kind: Token, outcome: Var | None, barrier: Operand, rest: _Attributes) -> Any:
        return _with(nodes.Await(kind.value, barrier, outcome=outcome), rest)

    def collective(self, scope: Token, target: Var, op: str, args: tuple[Operand, ...], rest: _Attributes) -> Any:
        return _with(nodes.Collective(target, op, _checked(scope, Scope), None, args), rest)

    def barrier(self, scope: Token, attributes: _Attributes) -> Any:
        return _with(nodes.Barrier(_checked(scope, Scope)), attributes)

    def fence(self, scope: Token, attributes: _Attributes) -> Any:
        return _with(nodes.Fence(_checked(scope, Scope)), attributes)

    def site(self, number: Token) -> Any:
        return nodes.Site(int(number))

    def commit(self, attributes: _Attributes) -> Any:
        return _with(nodes.Commit(), attributes)

    def wait(self, attributes: _Attributes) -> Any:
        return _with(nodes.Wait(), attributes)

    def claim(self, kind: Token, condition: Operand, attributes: _Attributes) -> Any:
        return _with(nodes.Claim(kind.value, condition), attributes)

    def jump(self, edge: Edge) -> Any:
        return nodes.Jump(edge)

    def branch(self, condition: Operand, then: Edge, otherwise: Edge) -> Any:
        return nodes.Branch(condition, then, otherwise)

    def end(self, word: Token) -> Any:
        return nodes.Return(word == "trap")

    def array(self, name: Token, space: Token, attributes: _Attributes) -> Any:
        return _with(nodes.Array(_name(name), _checked(space, Space), _name(name)), attributes)

    def parameter(self, name: str, value: Var | Address, attributes: _Attributes) -> Any:
        return _with(nodes.Parameter(name, value), attributes)

    def source_name(self, variable: Token, name: str) -> dict[str, str]:
        return {_name(variable): name}

    def block(self, label: Token, params: tuple[Var, ...] | None, *body: Any) -> Callable[[Position], Block]:
        def placed(home: Position) -> Block:
            pairs = zip(body[::2], body[1::2], strict=True)
            *statements, end = [replace(node, position=_position(frames, home)) for node, frames in pairs]
            return Block(_name(label), params or (), tuple(statements), end)

        return placed

    def unmodelled(self, name: str, code: Token, message: str, frames: list[_Frame] | None) -> nodes.Unmodelled:
        return nodes.Unmodelled(name, _position(frames, NOWHERE), _ERRORS.get(int(code), GpurepairError)(message))

    def kernel(self, name: str, attributes: _Attributes, frames: list[_Frame] | None, *items: Any) -> Kernel:
        home = _position(frames, NOWHERE)
        kernel = Kernel(
            name,
            tuple(item for item in items if isinstance(item, nodes.Parameter)),
            tuple(item for item in items if isinstance(item, nodes.Array)),
            tuple(item(home) for item in items if callable(item)),
            home,
            names={variable: text for item in items if isinstance(item, dict) for variable, text in item.items()},
        )
        result: Kernel = _with(kernel, attributes)
        return result
