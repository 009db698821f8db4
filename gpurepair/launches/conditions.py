"""Reads the C conditions that users type after `--requires`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from pycparser import c_ast, c_generator, c_parser

from gpurepair.errors import UsageError
from gpurepair.frontend.scalars import float_bits, suggestion
from gpurepair.ir.launch import ELEMENT, IN_WORDS, Condition, Contents, Expression, FastDivisor, Formula, Requirement
from gpurepair.ir.nodes import I32, PTR, Address, Kernel, Type

__all__ = ["read_condition", "read_expression"]

MAX_LENGTH = 10_000
_MAX_DEPTH = 100
_MAX_SHIFT = 128

_SIZES = [f"{name}.{axis}" for name in ("blockDim", "gridDim") for axis in "xyz"]
_OPENCL_SIZES = {
    "get_local_size": ("blockDim",),
    "get_num_groups": ("gridDim",),
    "get_global_size": ("blockDim", "gridDim"),
}
_CONSTANTS = {"true": 1, "false": 0, "NULL": 0, "nullptr": 0, "INT_MAX": 2**31 - 1, "INT_MIN": -(2**31)}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_WHOLE_ARRAYS: dict[str, tuple[Literal["ascending", "distinct"], Expression]] = {
    "ascending": ("ascending", 1),
    "distinct": ("distinct", 1),
    "distinct_nonnegative": ("distinct", Formula(">=", (ELEMENT, 0))),
}
_FLOATS_ONLY_COMPARE = "a floating-point argument can only be compared with a number, or with another of its type"


class _Refused(Exception):
    """The condition makes no sense for any kernel."""


class _NoSuchName(Exception):
    """The condition is not about this kernel."""


class _FloatParameter(NamedTuple):
    name: str
    type: Type


_Term = Expression | float | _FloatParameter


def read_condition(
    text: str, kernels: Sequence[Kernel], defines: Sequence[str] = (), *, must_apply: bool = True
) -> list[tuple[Requirement, ...] | None]:
    """What it requires of each kernel, or None for one that lacks a name in it. With `must_apply`, not all may."""
    tidy = " ".join(text.split())
    if tidy in IN_WORDS:
        return [(IN_WORDS[tidy],)] * len(kernels)
    conditions: list[tuple[Requirement, ...] | None] = []
    missing: list[str] = []
    with _refusing(text):
        tree = _parse(text)
        for kernel in kernels:
            try:
                conditions.append(_Translator(kernel, _numeric_macros(defines)).requirements(tree, tidy))
            except _NoSuchName as error:
                missing.append(str(error))
                conditions.append(None)
        if must_apply and missing and not any(conditions):
            raise _Refused(_explain_missing(missing, kernels))
    return conditions


def read_expression(text: str, defines: Sequence[str] = ()) -> Expression:
    """One on integers that are not a kernel's, such as the fields of a host type. Any name is taken for one."""
    with _refusing(text):
        return _Translator(None, _numeric_macros(defines)).integer(_parse(text), 0)


@contextmanager
def _refusing(text: str) -> Iterator[None]:
    try:
        yield
    except _Refused as error:
        shown = text if len(text) <= 200 else text[:200] + "..."
        raise UsageError(f"--requires={shown!r}: {error}") from None


def _parse(text: str) -> Any:
    if len(text) > MAX_LENGTH:
        raise _Refused(f"a condition may be at most {MAX_LENGTH} characters long")
    try:
        unit = None if re.search(r"[;{}#\\]", text) else c_parser.CParser().parse(f"int condition = {text};")
    except (c_parser.ParseError, RecursionError, ValueError, AssertionError):
        unit = None
    if unit is None or len(unit.ext) != 1:
        raise _Refused("not a C expression; write, say, 'n > 0 && n % 32 == 0'")
    return unit.ext[0].init


def _numeric_macros(defines: Sequence[str]) -> dict[str, int]:
    latest = {define.partition("=")[0]: define for define in defines}
    matches = (re.fullmatch(r"(\w+)=(-?[1-9][0-9]{0,19}|0)", define) for define in latest.values())
    return {match[1]: int(match[2]) for match in matches if match}


def _explain_missing(missing: list[str], kernels: Sequence[Kernel]) -> str:
    known = [parameter.name for kernel in kernels for parameter in kernel.parameters]
    name = next((name for name in missing if name not in known), None)
    if name is None:
        return "no one kernel has all of these arguments; give each kernel's conditions apart"
    if name.startswith(("threadIdx", "blockIdx")):
        return f"'{name}' differs between threads; a condition speaks of arguments and launch sizes"
    owner = f"'{kernels[0].name}' has no" if len(kernels) == 1 else "no kernel has an"
    return f"{owner} argument '{name}'{suggestion(name, known + _SIZES)}"


class _Translator:
    def __init__(self, kernel: Kernel | None, macros: Mapping[str, int]) -> None:
        self._kernel = kernel
        self._types = {parameter.name: parameter.value.type for parameter in (kernel.parameters if kernel else ())}
        self._constants = {**_CONSTANTS, "warpSize": kernel.warp_size if kernel else 32, **macros}
        self._each: set[str] = set()
        """The arrays whose elements the part in hand speaks of."""

    def requirements(self, tree: Any, text: str) -> tuple[Requirement, ...]:
        """A conjunction is taken apart if it speaks of what an array holds."""
        parts = list(_conjuncts(tree))
        found = [self._requirement(part, text if len(parts) == 1 else _text_of(part)) for part in parts]
        return (Condition(self.integer(tree, 0), text),) if all(type(p) is Condition for p in found) else tuple(found)

    def _requirement(self, node: Any, text: str) -> Requirement:
        if isinstance(node, c_ast.FuncCall) and getattr(node.name, "name", None) in _WHOLE_ARRAYS:
            kind, test = _WHOLE_ARRAYS[node.name.name]
            arrays = tuple(self._array(each, kind == "distinct") for each in (node.args.exprs if node.args else ()))
            if not arrays or (len(arrays) > 1 and node.name.name != "distinct"):
                raise _Refused(f"{node.name.name} takes the name of an array")
            return Contents(kind, arrays, text, test)
        if isinstance(node, c_ast.FuncCall) and getattr(node.name, "name", None) == "divides":
            names = [self._named(_path(each)) for each in (node.args.exprs if node.args else ())]
            if [self._types.get(str(name)) for name in names] != [I32] * 3:
                raise _Refused("divides takes three arguments of 32 bits: a multiplier, a shift and their divisor")
            multiplier, shift, divisor = map(str, names)
            return FastDivisor(multiplier, shift, divisor, text)
        self._each.clear()
        expression = self.integer(node, 0)
        if len(self._each) > 1:
            raise _Refused("a comparison can speak of each element of only one array")
        return Contents("each", tuple(self._each), text, expression) if self._each else Condition(expression, text)

    def _array(self, node: Any, may_hold_pointers: bool = False) -> str:
        """Its name in the IL. An array inside an argument that is passed by value keeps its own."""
        name, kernel = _path(node), self._kernel
        if kernel is None:
            raise _Refused("only a kernel's condition can speak of what an array holds")
        passed = {p.name: p.value.array for p in kernel.parameters if isinstance(p.value, Address)}
        found = (each for each in kernel.arrays if each.name == passed.get(name) or each.label == name)
        if (first := f"{name}[0]") in self._types or (first := f"{name}[0][0]") in self._types:
            element: Type | None = self._types[first]
        elif array := min(found, key=lambda each: each.name != passed.get(name), default=None):
            name, element = array.name, array.element
        else:
            raise _Refused(f"'{name}' is not an array") if name in self._types else _NoSuchName(name)
        if element is None or not (element.kind == "i" or (element == PTR and may_hold_pointers)):
            raise _Refused(f"'{_path(node)}' is not declared to hold integers")
        return name

    def integer(self, node: Any, depth: int) -> Expression:
        return _as_integer(self._term(node, depth))

    def _term(self, node: Any, depth: int) -> _Term:
        if depth > _MAX_DEPTH:
            raise _Refused(f"nested more than {_MAX_DEPTH} deep; split it into several conditions")
        match node:
            case c_ast.Constant():
                return _literal(node)
            case c_ast.ID() | c_ast.StructRef() | c_ast.ArrayRef():
                return self._named(_path(node))
            case c_ast.UnaryOp(op="+" | "-" | "!" | "~"):
                return _unary(node.op, self._term(node.expr, depth + 1))
            case c_ast.BinaryOp():
                return _binary(node.op, self._term(node.left, depth + 1), self._term(node.right, depth + 1))
            case c_ast.TernaryOp():
                parts = (node.cond, node.iftrue, node.iffalse)
                return Formula("?:", tuple(self.integer(part, depth + 1) for part in parts))
            case c_ast.FuncCall(name=c_ast.ID(name="each"), args=c_ast.ExprList(exprs=[array])):
                self._each.add(self._array(array))
                return ELEMENT
            case c_ast.FuncCall(name=c_ast.ID(name=name)) if name in (*_WHOLE_ARRAYS, "divides"):
                raise _Refused(f"{name}(...) must be a whole condition, or one side of a '&&'")
            case c_ast.FuncCall(name=c_ast.ID()):
                args = node.args.exprs if node.args else []
                return _call(node.name.name, [self.integer(arg, depth + 1) for arg in args])
            case c_ast.Assignment():
                raise _Refused("a condition cannot assign; did you mean '=='?")
            case c_ast.Cast():
                raise _Refused("leave out the cast: the arithmetic here is exact, and never overflows")
        raise _Refused("a condition is made of arguments, launch sizes, numbers and C's operators on them")

    def _named(self, name: str) -> _Term:
        if name in self._types:
            return _FloatParameter(name, self._types[name]) if self._types[name].is_float else name
        if name in _SIZES:
            return name
        if name in self._constants:
            return self._constants[name]
        if self._kernel is None:
            return name
        if (pointer := name.partition("[")[0]) in self._types:
            raise _Refused(f"a condition cannot pick one element of '{pointer}'; each({pointer}) stands for all")
        raise _NoSuchName(name)


def _conjuncts(node: Any) -> Iterator[Any]:
    pending = [node]
    while pending:
        if isinstance(node := pending.pop(), c_ast.BinaryOp) and node.op == "&&":
            pending += (node.right, node.left)
        else:
            yield node


def _text_of(node: Any) -> str:
    try:
        return str(c_generator.CGenerator(reduce_parentheses=True).visit(node))
    except RecursionError:
        raise _Refused(f"nested more than {_MAX_DEPTH} deep; split it into several conditions") from None


def _path(node: Any) -> str:
    steps = []
    while not isinstance(node, c_ast.ID):
        if isinstance(node, c_ast.StructRef) and node.type == ".":
            steps.append(f".{node.field.name}")
        elif isinstance(node, c_ast.ArrayRef) and isinstance(node.subscript, c_ast.Constant):
            steps.append(f"[{_literal(node.subscript)}]")
        else:
            raise _Refused("a condition cannot read memory, only arguments and the fields of those passed by value")
        node = node.name
    return str(node.name) + "".join(reversed(steps))


def _literal(node: Any) -> int | float:
    text: str = node.value
    try:
        if node.type in ("float", "double", "long double"):
            digits = text[:-1] if text[-1] in "fFlL" else text
            return float.fromhex(digits) if digits[:2] in ("0x", "0X") else float(digits)
        if re.fullmatch("'.'", text):
            return ord(text[1])
        digits = text.rstrip("uUlL")
        value = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
    except (ValueError, OverflowError):
        raise _Refused(f"{text[:40]} is not a number") from None
    if value >> 128:
        raise _Refused(f"{text[:40]} is too large")
    return value


def _as_integer(term: _Term) -> Expression:
    if isinstance(term, _FloatParameter):
        raise _Refused(_FLOATS_ONLY_COMPARE)
    if isinstance(term, float):
        if not term.is_integer():
            raise _Refused(f"{term} is not an integer")
        return int(term)
    return term


def _unary(op: str, term: _Term) -> _Term:
    if op == "+":
        return term
    if op == "-":
        return -term if isinstance(term, int | float) else Formula("-", (0, _as_integer(term)))
    return Formula("!", (_as_integer(term),)) if op == "!" else Formula("-", (-1, _as_integer(term)))


def _binary(op: str, left: _Term, right: _Term) -> Expression:
    parameter = next((term for term in (left, right) if isinstance(term, _FloatParameter)), None)
    if parameter and op in _COMPARISONS:
        return _compare_floats(op, left, right, parameter.type)
    if op not in _COMPARISONS and float in (type(left), type(right)):
        raise _Refused("arithmetic in a condition is on integers")
    first, second = _as_integer(left), _as_integer(right)
    if op in ("/", "%") and second == 0:
        raise _Refused("division by zero")
    if op in ("<<", ">>") and isinstance(second, int) and not 0 <= second <= _MAX_SHIFT:
        raise _Refused(f"cannot shift by {second}")
    return Formula(op, (first, second))


def _compare_floats(op: str, left: _Term, right: _Term, type_: Type) -> Expression:
    """Apart from NaNs, floats are ordered as their patterns are when read as sign and magnitude."""
    if op == "!=":
        return Formula("!", (_compare_floats("==", left, right, type_),))
    sign = 1 << type_.bits - 1
    keys: list[Expression] = []
    not_nan: list[Expression] = []
    for term in (left, right):
        if isinstance(term, int | float):
            bits = float_bits(float(term), type_)
            keys.append(bits if bits < sign else sign - bits)
        elif isinstance(term, _FloatParameter) and term.type == type_:
            positive = Formula("<", (term.name, sign))
            keys.append(Formula("?:", (positive, term.name, Formula("-", (sign, term.name)))))
            not_nan.append(Formula("<=", (Formula("%", (term.name, sign)), float_bits(math.inf, type_))))
        else:
            raise _Refused(_FLOATS_ONLY_COMPARE)
    if op == "==" and isinstance(left, _FloatParameter) and isinstance(right, int | float) and keys[1] != 0:
        return Formula("==", (left.name, float_bits(float(right), type_)))
    result = Formula(op, tuple(keys))
    for condition in not_nan:
        result = Formula("&&", (condition, result))
    return result


def _call(name: str, args: list[Expression]) -> Expression:
    match name, args:
        case "min" | "max", [first, second]:
            return Formula(name, (first, second))
        case "abs", [value]:
            return Formula("max", (value, Formula("-", (0, value))))
        case "is_pow2" | "__is_pow2", [value]:
            one_bit = Formula("==", (Formula("&", (value, Formula("-", (value, 1)))), 0))
            return Formula("&&", (Formula(">", (value, 0)), one_bit))
        case "aligned", [pointer, int() as size] if size > 0:
            return Formula("==", (Formula("%", (pointer, size)), 0))
        case _, [int() as axis] if name in _OPENCL_SIZES and 0 <= axis < 3:
            sizes = tuple(f"{size}.{'xyz'[axis]}" for size in _OPENCL_SIZES[name])
            return sizes[0] if len(sizes) == 1 else Formula("*", sizes)
    raise _Refused(
        f"cannot call '{name}' so; there are min(a, b), max(a, b), abs(a), is_pow2(a), aligned(p, 16), each(p), "
        "ascending(p), distinct(p), distinct_nonnegative(p), divides(m, s, d), get_local_size(0), "
        "get_num_groups(0) and get_global_size(0)"
    )
