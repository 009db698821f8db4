"""Works out the operations whose result is plain without running the kernel."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping

from gpurepair.ir.nodes import BOOL, I64, Address, Assign, Const, Operand, Type, Var

Definitions = Mapping[Var, Assign]

_UNSIGNED: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "umin": min,
    "umax": max,
    "eq": operator.eq,
    "ne": operator.ne,
    "ult": operator.lt,
    "ule": operator.le,
}
_SIGNED: dict[str, Callable[[int, int], int]] = {
    "sdiv": lambda a, b: abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1),
    "srem": lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1),
    "ashr": operator.rshift,
    "smin": min,
    "smax": max,
    "slt": operator.lt,
    "sle": operator.le,
}
_RIGHT_IDENTITY = dict.fromkeys(("add", "sub", "or", "xor", "shl", "lshr", "ashr", "offset"), 0)
_RIGHT_IDENTITY |= dict.fromkeys(("mul", "udiv", "sdiv"), 1)
_KNOWN_BITS_DEPTH = 64
_LEFT_IDENTITY = {"add": 0, "or": 0, "xor": 0, "mul": 1}


def constant(value: int, type: Type) -> Const:
    return Const(value & ((1 << type.bits) - 1), type)


def signed(value: Const) -> int:
    return value.bits - (value.bits >> (value.type.bits - 1) << value.type.bits)


def split_offset(pointer: Operand, definitions: Definitions) -> tuple[Operand, int]:
    """The pointer as another and a constant number of bytes."""
    total = 0
    while (step := _made_by(pointer, "offset", definitions)) and isinstance(step.args[1], Const):
        pointer, total = step.args[0], total + signed(step.args[1])
    return pointer, total


def root_of(pointer: Operand, definitions: Definitions) -> Operand:
    """The pointer without all that was added to it."""
    while step := _made_by(pointer, "offset", definitions):
        pointer = step.args[0]
    return pointer


def _made_by(value: Operand, op: str, definitions: Definitions) -> Assign | None:
    definition = definitions.get(value) if isinstance(value, Var) else None
    return definition if definition and definition.op == op else None


def fold(op: str, type: Type, args: tuple[Operand, ...], definitions: Definitions) -> Operand | None:
    """A constant or an earlier value that equals the operation's result, if there is one."""
    if len(args) == 2:
        return _fold_binary(op, type, args[0], args[1], definitions)
    if len(args) == 1:
        return _fold_conversion(op, type, args[0], definitions)
    if op == "select":
        condition, then, otherwise = args
        if isinstance(condition, Const):
            return then if condition.bits else otherwise
        return then if then == otherwise else None
    return None


def _fold_binary(op: str, type: Type, left: Operand, right: Operand, definitions: Definitions) -> Operand | None:
    if not isinstance(right, Const):
        if isinstance(left, Const) and op in ("and", "mul") and not left.bits:
            return left
        return right if isinstance(left, Const) and _LEFT_IDENTITY.get(op) == left.bits else None
    if isinstance(left, Const) and (op in _UNSIGNED or op in _SIGNED):
        return _evaluate(op, type, left, right)
    if _RIGHT_IDENTITY.get(op) == right.bits or (op == "and" and right == constant(-1, type)):
        return left
    if op in ("and", "mul") and not right.bits:
        return right
    if op in ("and", "lshr") and (value := _of_known_bits(op, type, left, right, definitions)):
        return value
    widened = _made_by(left, "zext", definitions)
    if op == "ne" and not right.bits and widened and widened.args[0].type == BOOL:
        return widened.args[0]
    return None


def _of_known_bits(op: str, type: Type, left: Operand, right: Const, definitions: Definitions) -> Const | None:
    """A bit-field that was set to a constant is read back as one, whatever the rest of its word holds."""
    known, bits = _known_bits(Assign(Var("", type), op, (left, right)), definitions, _KNOWN_BITS_DEPTH, {})
    return Const(bits, type) if known == (1 << type.bits) - 1 else None


def _known_bits(
    step: Assign, definitions: Definitions, depth: int, seen: dict[Var, tuple[int, int]]
) -> tuple[int, int]:
    """A mask of the result's bits that are the same in every run, and their values."""

    def of(value: Operand) -> tuple[int, int]:
        if isinstance(value, Const):
            return (1 << value.type.bits) - 1, value.bits
        inner = definitions.get(value) if isinstance(value, Var) and depth else None
        if inner and inner.target not in seen:
            seen[inner.target] = _known_bits(inner, definitions, depth - 1, seen)
        return seen[inner.target] if inner else (0, 0)

    if step.op not in ("and", "or", "shl", "lshr", "trunc", "zext"):
        return 0, 0
    every, (known, bits) = (1 << step.target.type.bits) - 1, of(step.args[0])
    if step.op in ("trunc", "zext"):
        return (known | -1 << step.args[0].type.bits) & every, bits & every
    other, values = of(step.args[1])
    if step.op == "and":
        return known & other | known & ~bits | other & ~values, bits & values
    if step.op == "or":
        return known & other | bits | values, bits | values
    if other != every or values >= step.target.type.bits:
        return 0, 0
    if step.op == "shl":
        return ~(~known << values) & every, bits << values & every
    return (known | ~every) >> values & every, bits >> values


def _evaluate(op: str, type: Type, left: Const, right: Const) -> Const | None:
    if (op.endswith(("div", "rem")) and not right.bits) or (op in ("shl", "lshr", "ashr") and right.bits >= type.bits):
        return None
    if op in _UNSIGNED:
        return constant(int(_UNSIGNED[op](left.bits, right.bits)), type)
    return constant(int(_SIGNED[op](signed(left), right.bits if op == "ashr" else signed(right))), type)


def _fold_conversion(op: str, type: Type, value: Operand, definitions: Definitions) -> Operand | None:
    if op not in ("copy", "trunc", "zext", "sext", "bitcast"):
        return None
    if value.type == type:
        return value
    if isinstance(value, Const):
        return constant(signed(value) if op == "sext" else value.bits, type)
    inner = None if isinstance(value, Address) else definitions.get(value)
    if inner is None:
        return None
    undone = {"trunc": ("zext", "sext"), "bitcast": ("bitcast",)}.get(op, ())
    return inner.args[0] if inner.op in undone and inner.args[0].type == type else None


def bytes_constant(count: int) -> Const:
    return constant(count, I64)
