"""LLVM's pure instructions, on terms. An `i1` is a truth value."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable

from gpurepair.frontend.llvm.syntax import Instruction
from gpurepair.frontend.scalars import float_bits
from gpurepair.ir.nodes import Type
from gpurepair.launches.host.values import Unknowns, convert
from gpurepair.symbolic.bits import bitwise, power_of_two
from gpurepair.symbolic.division import div, machine_range, mod, quot, rem
from gpurepair.symbolic.logic import (
    FALSE,
    all_of,
    any_of,
    as_number,
    eq,
    is_table,
    ite,
    le,
    lt,
    map_table,
    negate,
    truth,
    within,
)
from gpurepair.symbolic.terms import ONE, Op, Term, const, size_of

_BITWISE = {"and": Op.AND, "or": Op.OR, "xor": Op.XOR}
_FLOAT_FORMATS = {32: "<f", 64: "<d"}
_FLOAT_OPERATIONS: dict[str, Callable[..., float]] = {
    "fadd": operator.add, "fsub": operator.sub, "fmul": operator.mul, "fdiv": operator.truediv, "fneg": operator.neg,
    "fpext": float, "fptrunc": float, "ceil": math.ceil, "floor": math.floor, "sqrt": math.sqrt, "fabs": abs,
}  # fmt: skip
_ORDERS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
_LARGEST_PRODUCT = 32
_DEEPEST_BITS = 3
_LONGEST = 80


def float_term(value: float, bits: int) -> Term:
    return convert(const(float_bits(value, Type("f", bits))), bits)


def _float_of(term: Term, bits: int) -> float | None:
    if not term.is_const or bits not in _FLOAT_FORMATS:
        return None
    return float(struct.unpack(_FLOAT_FORMATS[bits], (term.value % (1 << bits)).to_bytes(bits // 8, "little"))[0])


class Arithmetic:
    def __init__(self, unknowns: Unknowns) -> None:
        self._unknowns = unknowns
        self._ratios: dict[Term, tuple[Term, Term]] = {}
        """The doubles that are a quotient of two integers of at most 32 bits, rounded once."""
        self._shifts: dict[Term, tuple[Term, int]] = {}
        self._smears: dict[Term, tuple[Term, int]] = {}
        """A value in which each bit of another is copied to the places below, with how many it then fills."""

    def binary(self, instruction: Instruction, left: Term, right: Term) -> Term:
        op, bits = instruction.opcode, instruction.type.bits
        if instruction.type.kind == "float":
            return self.floating(op, bits, bits, left, right)
        if bits == 1:
            both, either = all_of((left, right)), any_of((left, right))
            if op == "xor":
                return ite(left, negate(right), right)
            return both if op == "and" else either if op == "or" else self._unknowns.choice()
        if op == "or" and (smeared := self._smeared(left, right, bits)) is not None:
            return smeared
        result = self._integer(op, left, right, bits) if instruction.type.kind == "int" else None
        if result is None:
            return self._unknowns.derived(bits, (left, right))
        # Signed arithmetic does not overflow, and nor does the distance between two addresses.
        is_exact = (
            "nsw" in instruction.words
            or op in ("sdiv", "srem", "ashr")
            or (op == "sub" and bits == 64 and self._unknowns.has_pointer(right))
        )
        result = result if is_exact and not result.is_const else convert(result, bits)
        if op in ("lshr", "ashr") and right.is_const:
            self._shifts[result] = left, right.value
        if op in _BITWISE and left.symbols and right.symbols and max(left.depth, right.depth) > _DEEPEST_BITS:
            return self._unknowns.abstracted(result, bits)
        # No launch states so long a quotient, and each later step would pay for its length.
        if op[1:] in ("div", "rem") and right.symbols and not is_table(right) and size_of(left, _LONGEST) > _LONGEST:
            return self._unknowns.abstracted(result, bits)
        return self._unknowns.bounded(result, bits)

    def _smeared(self, left: Term, right: Term, bits: int) -> Term | None:
        """`x |= x >> 1; x |= x >> 2; ...` sets every bit below the highest, which is how sizes become powers of two."""
        source, count = self._shifts.get(right, (None, 0))
        origin, width = self._smears.get(left, (left, 1))
        if source is not left or count != width or not left.symbols or self._unknowns.has_pointer(left):
            return None
        if 2 * width < bits:
            self._smears[result := self._unknowns.number(bits)] = origin, 2 * width
            return result

        def ones(least: int, most: int) -> Term:
            middle = (least + most) // 2
            if least == most:
                return const((1 << least) - 1)
            return ite(lt(origin, 1 << middle), ones(least, middle), ones(middle + 1, most))

        return ite(lt(origin, 0), const(-1), ones(0, bits - 1))

    @staticmethod
    def _integer(op: str, left: Term, right: Term, bits: int) -> Term | None:
        if op in ("add", "sub"):
            return left + right if op == "add" else left - right
        if op == "mul":
            return left * right if len(left.args) * len(right.args) <= _LARGEST_PRODUCT else None
        if op in _BITWISE:
            return bitwise(_BITWISE[op], left, right, bits)
        if op[0] in "ul":
            left, right = convert(left, bits, signed=False), convert(right, bits, signed=False)
        if op[1:] in ("div", "rem"):
            return (quot if op[1:] == "div" else rem)(left, right)
        if op == "shl" and (right.is_const or is_table(right) or left.is_const):
            return left * power_of_two(mod(right, bits), bits - 1)
        if op != "shl" and (right.is_const or is_table(right)):
            return map_table(right, lambda count: div(left, 1 << count.value % bits))
        return None

    def compare(self, instruction: Instruction, left: Term, right: Term) -> Term:
        predicate, type_ = instruction.words[-1], instruction.type
        if type_.kind == "float":
            first, second = _float_of(left, type_.bits), _float_of(right, type_.bits)
            if first is None or second is None or predicate[1:] not in _ORDERS or math.isnan(first + second):
                return self._unknowns.choice()
            return truth(_ORDERS[predicate[1:]](first, second))
        left, right = as_number(left), as_number(right)
        if predicate in ("eq", "ne"):
            same = self._same_object(left, right) if type_.kind == "ptr" else None
            same = eq(left, right) if same is None else same
            return same if predicate == "eq" else negate(same)
        if predicate[0] == "u" and not (type_.kind == "ptr" and left.symbols and right.symbols):
            left, right = convert(left, type_.bits, signed=False), convert(right, type_.bits, signed=False)
        left, right = (left, right) if predicate[1] == "l" else (right, left)
        return lt(left, right) if predicate[2] == "t" else le(left, right)

    def _same_object(self, left: Term, right: Term) -> Term | None:
        """Two functions or variables have different addresses. Memory that was freed may be allocated again."""
        if left is right or left.op is not Op.VAR or right.op is not Op.VAR:
            return None
        both = [self._unknowns.of(side) for side in (left, right)]
        return FALSE if all(each.is_exact and next(iter(each.regions)).entity for each in both) else None

    def cast(self, instruction: Instruction, value: Term) -> Term:
        op, before, after = instruction.opcode, instruction.operands[0].type.bits, instruction.type.bits
        if op in ("fpext", "fptrunc"):
            return self.floating(op, before, after, value)
        if op in ("sitofp", "uitofp"):
            value = as_number(value) if before == 1 else value if op[0] == "s" else convert(value, before, False)
            if value.is_const and after in _FLOAT_FORMATS and abs(value.value) < 1 << 53:
                return float_term(value.value, after)
            return self._ratio(value, ONE, after, before <= 32 or max(-value.lo, value.hi) >> 32 == 0)
        if op in ("fptosi", "fptoui"):
            lo, hi = machine_range(after, op == "fptosi")
            if (real := _float_of(value, before)) is not None and lo <= real <= hi:
                return eq(const(int(real)), 1) if after == 1 else convert(const(int(real)), after)
            if value in self._ratios and after > 1:
                return convert(quot(*self._ratios[value]), after)
            return self._unknowns.choice() if after == 1 else self._unknowns.number(after)
        if before == 1:
            flag = value.args[0] + 1 if value.op is Op.EQ else ONE
            is_flag = flag.op is Op.VAR and (flag.lo, flag.hi) == (0, 1)
            return (flag if is_flag else as_number(value)) * (-1 if op == "sext" else 1)
        if after == 1:
            return eq(mod(value, 2), 1)
        if after < before:
            return convert(value, after)
        return value if op == "sext" or after == before else convert(value, before, signed=False)

    def floating(self, op: str, before: int, after: int, *operands: Term) -> Term:
        """Exact on constants, and for a count that is divided in double precision and then rounded."""
        reals = [_float_of(operand, before) for operand in operands]
        if None not in reals and op in _FLOAT_OPERATIONS and after in _FLOAT_FORMATS:
            try:
                return float_term(_FLOAT_OPERATIONS[op](*reals), after)
            except (ArithmeticError, ValueError):
                return self._unknowns.number(after)
        ratios = [
            (const(int(real)), ONE)
            if real is not None and real.is_integer() and abs(real) < 1 << 32
            else self._ratios.get(term)
            for term, real in zip(operands, reals, strict=True)
        ]
        match op, ratios:
            case "fdiv", [(dividend, one), (divisor, other)] if one is ONE and other is ONE and divisor.lo > 0:
                return self._ratio(dividend, divisor, after)
            case "ceil", [(dividend, divisor)] if divisor.is_const:
                return self._ratio(div(dividend + divisor - 1, divisor.value), ONE, after)
            case "floor", [(dividend, divisor)] if divisor.is_const:
                return self._ratio(div(dividend, divisor.value), ONE, after)
        return self._unknowns.number(after)

    def _ratio(self, dividend: Term, divisor: Term, bits: int, is_small: bool = True) -> Term:
        result = self._unknowns.number(bits)
        if bits == 64 and is_small:
            self._ratios[result] = dividend, divisor
        return result

    def with_overflow(self, name: str, left: Term, right: Term, bits: int) -> tuple[Term, Term]:
        """For `uadd`, `smul` and their like: the result, and whether it overflowed."""
        signed = name[0] == "s"
        operands = (left, right) if signed else (convert(left, bits, False), convert(right, bits, False))
        if (exact := self._integer(name[1:], *operands, bits)) is None:
            return self._unknowns.number(bits), self._unknowns.choice()
        return convert(exact, bits), negate(within(exact, *machine_range(bits, signed)))
