"""Arithmetic on integers of over 64 bits, which are held as limbs, the least significant first."""

from __future__ import annotations

from collections.abc import Sequence

from gpurepair.frontend.llvm.builder import FALSE, TRUE, Builder, Values
from gpurepair.frontend.llvm.folding import constant
from gpurepair.ir.nodes import I64, Const, Operand, Type


def extend(build: Builder, value: Values, types: Sequence[Type], signed: bool) -> Values:
    """Truncates too."""
    return build.regroup([*value, *[_sign(build, value)] * len(types)] if signed else value, types)


def _sign(build: Builder, value: Values) -> Operand:
    return build.binary("ashr", build.resize(value[-1], I64, signed=True), 63)


def binary(build: Builder, op: str, left: Values, right: Values) -> Values:
    types = [limb.type for limb in left]
    if op in ("and", "or", "xor"):
        return tuple(build.binary(op, a, b) for a, b in zip(left, right, strict=True))
    if op in ("shl", "lshr", "ashr"):
        return _shift(build, op, left, right[0])
    if op in ("add", "sub"):
        return _add(build, op, left, right)
    if op == "mul" and types == [I64, I64]:
        cross = build.binary("add", build.binary("mul", left[0], right[1]), build.binary("mul", left[1], right[0]))
        high = build.binary("add", build.binary("umulhi", left[0], right[0]), cross)
        return build.binary("mul", left[0], right[0]), high
    return tuple(build.op(f"function.wide_{op}.{index}", type, *left, *right) for index, type in enumerate(types))


def _add(build: Builder, op: str, left: Values, right: Values) -> Values:
    limbs: list[Operand] = []
    carry: Operand = FALSE
    for a, b in zip(left, right, strict=True):
        carried = build.resize(carry, a.type)
        partial = build.binary(op, a, b)
        limbs.append(build.binary(op, partial, carried))
        wraps = ((partial, a), (limbs[-1], partial)) if op == "add" else ((a, b), (partial, carried))
        carry = build.binary("or", *(build.compare("ult", *pair) for pair in wraps))
    return tuple(limbs)


def _shift(build: Builder, op: str, value: Values, distance: Operand) -> Values:
    if isinstance(distance, Const):
        source = [*value, *[_sign(build, value)] * len(value)] if op == "ashr" else value
        start = -distance.bits if op == "shl" else distance.bits
        return tuple(build.bits_at(source, start + 64 * index, limb.type) for index, limb in enumerate(value))
    for bit in range((64 * len(value) - 1).bit_length()):
        chosen = build.truth(build.binary("and", distance, 1 << bit))
        shifted = _shift(build, op, value, constant(1 << bit, I64))
        value = tuple(build.select(chosen, new, old) for new, old in zip(shifted, value, strict=True))
    return value


def compare(build: Builder, op: str, left: Values, right: Values) -> Operand:
    """`op` is one of the IL's comparisons."""
    result: Operand = TRUE if op in ("eq", "ule", "sle") else FALSE
    for index, (a, b) in enumerate(zip(left, right, strict=True)):
        is_signed = op[0] == "s" and index == len(left) - 1
        differing = op if op in ("eq", "ne") else "slt" if is_signed else "ult"
        result = build.select(build.compare("eq", a, b), result, build.compare(differing, a, b))
    return result
