"""The IL's pure operations, on terms. An i1 is a truth value; any other value is a term congruent to its bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

from gpurepair.engine.fractions import Fractions
from gpurepair.engine.inputs import Inputs
from gpurepair.engine.overflow import Overflow
from gpurepair.engine.pointers import as_pointer
from gpurepair.engine.unknowns import Unknowns, range_of
from gpurepair.ir.nodes import BOOL, I64, PTR, Assign, Position, Type, Var
from gpurepair.ir.operations import AXES, COMPARISONS, FUNCTION_PREFIX, INTEGER, LAUNCH
from gpurepair.symbolic import functions, logic
from gpurepair.symbolic.bits import bitwise, field, power_of_two
from gpurepair.symbolic.division import congruent, div, mod, quot, rem, wrap
from gpurepair.symbolic.logic import all_of, any_of, as_number, eq, ite, le, lt, map_table, negate, tabulate
from gpurepair.symbolic.pieces import with_remainders
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ZERO, Op, Symbol, Term, apply, const, factors, parts, total, variable

_LARGEST_PRODUCT = 48  # monomials; beyond this and the next, a product is a hash, and not an index
_HIGHEST_DEGREE = 7
_WIDEST_ALIGNMENT = 1 << 24
_BITWISE = {"and": Op.AND, "or": Op.OR, "xor": Op.XOR}


class Test(NamedTuple):
    """`left < right`, or `<=`, on operands that are not yet wrapped."""

    left: Term
    right: Term
    bits: int
    signed: bool
    strict: bool


def typed(number: Term, type: Type) -> Term:
    return eq(mod(number, 2), 1) if type == BOOL else number


class Values:
    def __init__(
        self,
        inputs: Inputs,
        overflow: Overflow,
        unknowns: Unknowns,
        assume: Callable[[Term], None],
        formulas: bool,
        rounded: Set[Var],
    ) -> None:
        """`rounded` are the variables that an integer which matters is made from by way of a float."""
        self._formulas, self._rounded, self._fractions = formulas, rounded, Fractions(overflow)
        self._inputs, self._overflow, self._unknowns, self._assume = inputs, overflow, unknowns, assume
        self.tests: dict[Term, Test] = {}
        """The comparison behind each truth value, from which loops learn their bounds."""
        self.reads_high_bits: Position | None = None
        """Where a result first depends on where in memory an array lies, and not just on its alignment."""

    def compute(self, statement: Assign, args: Sequence[Term]) -> Term:
        op, result = statement.op, statement.target.type
        if op in LAUNCH:
            return self._launch_value(op)
        if op == "select":
            return ite(*args)
        if op == "offset":
            return args[0] + self._overflow.number(args[1], 64, signed=True)
        if op == "bitcast" and result == PTR:
            return as_pointer(args[0], self._inputs)
        if op in ("copy", "bitcast", "peer"):  # whose memory a pointer is into is not part of its term
            return args[0]
        if result == BOOL and op in _BITWISE:
            return _on_truths(_BITWISE[op], *args)
        args = [as_number(arg) for arg in args]
        if self.reads_high_bits is None and self._reads_high_bits(op, args):
            self.reads_high_bits = statement.position
        if op in COMPARISONS:
            return self._compare(op, args[0], args[1], statement.args[0].type)
        if op == "trunc":
            return typed(congruent(args[0], 1 << result.bits), result)
        if op in ("zext", "sext"):
            return self._overflow.number(args[0], statement.args[0].type.bits, op == "sext", widened=True)
        exact = self._integer(statement, args) if op in INTEGER else None
        if exact is None and statement.target in self._rounded:
            exact = self._fractions.refine(statement, args, self._function(statement, args))
        return typed(self._function(statement, args) if exact is None else exact, result)

    def _reads_high_bits(self, op: str, args: Sequence[Term]) -> bool:
        if op not in (*COMPARISONS, "and", "lshr", "ashr", "udiv", "sdiv"):
            return False
        numbers = [arg for arg in args if self._unknowns.pointers.isdisjoint(arg.symbols)]
        if not numbers or all(self._inputs.bases.keys().isdisjoint(parts(arg)[0]) for arg in args):
            return False
        if op == "and":  # a mask that keeps only low bits, or clears only those, is about alignment
            return numbers[0].is_const and abs(numbers[0].value) > _WIDEST_ALIGNMENT
        return numbers[0] is not ZERO

    def _launch_value(self, op: str) -> Term:
        inputs, launch = self._inputs, self._inputs.launch
        if op == "lane":
            return inputs.lane
        if op == "work_dim":
            return const(launch.rank) if launch.rank else apply(Symbol("work_dim", 1, 3), ())
        name, axis = op.split(".")
        if name == "global_offset":
            return const(launch.global_offset[AXES.index(axis)])
        values = {
            "thread": inputs.thread,
            "block": inputs.block,
            "block_dim": inputs.block_dim,
            "grid_dim": inputs.grid_dim,
        }
        return values[name][AXES.index(axis)]

    def _compare(self, op: str, left: Term, right: Term, type: Type) -> Term:
        if type == PTR and op not in ("eq", "ne") and any(side.is_const and side.value < 0 for side in (left, right)):
            type = I64  # a test for an error code, at the top of the address space
        argument = right if left.is_const else left if right.is_const else ZERO
        if type != PTR and argument.op is Op.VAR and argument.lo >= 0 and self._overflow.of_arguments(argument):
            # A test for a sentinel such as -1, or for the top bit, is no overflow to be assumed away.
            left, right = (wrap(side, type.bits, signed=op[0] == "s") for side in (left, right))
        if op in ("eq", "ne"):
            gap = left - right
            if type != PTR and max(-gap.lo, gap.hi) >> type.bits:
                gap = self._overflow.number(gap, type.bits, signed=True)
            return eq(gap, 0) if op == "eq" else negate(eq(gap, 0))
        signed, strict = op[0] == "s" or type == PTR, op.endswith("lt")
        a, b = (left, right) if type == PTR else (self._overflow.number(x, type.bits, signed) for x in (left, right))
        result = lt(a, b) if strict else le(a, b)
        self.tests[result] = Test(left, right, type.bits, signed, strict)
        self.tests[negate(result)] = Test(right, left, type.bits, signed, not strict)
        return result

    def _integer(self, statement: Assign, args: list[Term]) -> Term | None:
        op, bits = statement.op, statement.target.type.bits
        if op == "add":
            return args[0] + args[1]
        if op == "sub":
            return args[0] - args[1]
        if op == "mul":
            return _product(args[0], args[1], bits)
        if op in _BITWISE:
            return bitwise(_BITWISE[op], args[0], args[1], bits)
        if op in ("shl", "lshr", "ashr"):
            return self._shift(statement, args[0], args[1])
        numbers = [self._overflow.number(arg, bits, op[0] == "s" or op == "abs") for arg in args]
        if op[1:] in ("div", "rem"):
            return self._divide(statement, numbers[0], numbers[1] if op[0] == "s" else self._size(args[1], bits))
        if op[1:] in ("min", "max"):
            return (logic.minimum if op[1:] == "min" else logic.maximum)(*numbers)
        if op[1:] == "mulhi":
            return None if _too_large(*numbers) else div(numbers[0] * numbers[1], 1 << bits)
        if op == "abs":
            return logic.absolute(numbers[0])
        if self._formulas and not numbers[0].is_const:
            return None
        value = wrap(numbers[0], bits, False)
        return (self._count_by_lane(value) if op == "ctpop" else None) or _count_bits(op, value, bits)

    def _count_by_lane(self, value: Term) -> Term | None:
        """For a value that the lane decides. A thread's rank in a tile is such a count."""
        x, size = self._inputs.thread[0], self._inputs.kernel.warp_size
        if x.is_const or x.value not in value.symbols or not value.symbols.isdisjoint(self._unknowns.origins):
            return None
        first = variable("warp#", 0, x.hi // size) * size
        counts = []
        for lane in range(min(size, x.hi + 1)):
            if not (own := Substitution({x: first + lane})(value)).is_const:
                return None
            counts.append(own.value.bit_count())
        period = max(counts) + 1
        if counts == [lane % period for lane in range(len(counts))] and size % period == 0:
            return mod(x, period)
        return tabulate(mod(x, size), lambda lane: const(counts[lane]), 0, len(counts) - 1)

    def _shift(self, statement: Assign, value: Term, amount: Term) -> Term | None:
        op, bits = statement.op, statement.target.type.bits
        if self._formulas and not amount.is_const:
            amount = self._overflow.number(amount, bits, signed=False)
            if op == "shl":
                return value * functions.power(2, amount)
            return functions.scaled_down(self._overflow.number(value, bits, op == "ashr"), 2, amount, False)
        amount = wrap(amount, bits, signed=True)
        power = power_of_two(amount, bits - 1)
        if op == "shl":
            shifted = _product(value, power, bits)
        else:
            number = self._overflow.number(value, bits, op == "ashr")
            shifted = map_table(power, lambda leaf: div(number, leaf.value))
        if shifted is None or (legal := logic.within(amount, 0, bits - 1)) is logic.TRUE:
            return shifted
        return ite(legal, shifted, self._function(statement, [value, amount]))

    def _size(self, divisor: Term, bits: int) -> Term:
        """An unsigned divisor. A signed argument there would be huge if it were negative."""
        if divisor.op is Op.VAR and divisor.lo < 0 and bits >= 32 and self._overflow.assume_not_negative(divisor):
            self._assume(logic.ge(divisor, 0))
            return self._overflow.number(divisor, bits, signed=True)
        return self._overflow.number(divisor, bits, signed=False)

    def _divide(self, statement: Assign, dividend: Term, divisor: Term) -> Term:
        dividend = dividend if divisor.is_const else with_remainders(dividend)
        result = (quot if statement.op.endswith("div") else rem)(dividend, divisor)
        if self._formulas and divisor is not ZERO:
            return result
        if self._overflow.assume_not_zero(divisor):
            self._assume(logic.ne(divisor, 0))
            return result
        return ite(eq(divisor, 0), self._function(statement, [dividend, divisor]), result)

    def fast_quotient(self, statement: Assign, args: Sequence[Term], dividend: Term, divisor: Term) -> Term:
        """The last step of a division by a multiplier and a shift, which a condition ties to the divisor."""
        dividend, divisor = self._overflow.number(dividend, 32, signed=True), self._size(divisor, 32)
        if self._overflow.assume_not_zero(divisor):
            self._assume(logic.ne(divisor, 0))
            is_exact = logic.ge(dividend, 0)
        else:
            is_exact = all_of((logic.ge(dividend, 0), logic.ne(divisor, 0)))
        return ite(is_exact, quot(dividend, divisor), self._function(statement, args))

    def _function(self, statement: Assign, args: Sequence[Term]) -> Term:
        """An operation of which we keep only that equal arguments give equal results."""
        op, result = statement.op, statement.target.type
        types = [arg.type for arg in statement.args]
        limits = (0, result.bits) if op in ("ctpop", "cttz") else range_of(result)
        symbol = Symbol(f"{op}:{','.join(map(str, types))}:{result}", *limits)
        floating = result.is_float or any(type.is_float for type in types)
        self._unknowns.origins[symbol] = (
            "floating-point arithmetic"
            if floating and not op.startswith(FUNCTION_PREFIX)
            else f"the result of '{op.split('.')[-1]}'"
        )
        self._unknowns.operations[symbol] = statement
        if result == PTR:
            self._unknowns.pointers.add(symbol)
        canonical = (
            wrap(arg, type.bits, True) if type.kind == "i" and not self._formulas else arg
            for arg, type in zip(args, types, strict=True)
        )
        return apply(symbol, canonical)


def _on_truths(op: Op, left: Term, right: Term) -> Term:
    if op is Op.XOR:
        return ite(left, negate(right), right)
    return (all_of if op is Op.AND else any_of)((left, right))


def _too_large(left: Term, right: Term) -> bool:
    if left.is_const or right.is_const:
        return False
    lefts, rights = parts(left)[0], parts(right)[0]
    degree = sum(max(len(factors(monomial)) for monomial in side) for side in (lefts, rights))
    return len(lefts) * len(rights) > _LARGEST_PRODUCT or degree > _HIGHEST_DEGREE


def _product(left: Term, right: Term, bits: int) -> Term | None:
    if _too_large(left, right):
        return None
    product = left * right
    overgrown = product.op in (Op.SUM, Op.CONST) and any(
        abs(c) >> bits for c in (*parts(product)[0].values(), parts(product)[1])
    )
    return congruent(product, 1 << bits) if overgrown else product


def _count_bits(op: str, value: Term, bits: int) -> Term | None:
    """Exact where the value has few bits that can be set."""
    length = value.hi.bit_length()
    if op == "ctlz":
        result = ZERO + (bits - length)
        for shorter in reversed(range(length)):
            result = ite(lt(value, 1 << shorter), const(bits - shorter), result)
        return result
    if logic.is_table(value):
        return map_table(value, lambda leaf: _count_bits(op, leaf, bits) or ZERO)
    if length > 12 and not value.is_const:
        return None
    if op == "ctpop":
        return total((field(value, place, 1), 1) for place in range(length))
    if op == "bitreverse":
        return total((field(value, place, 1), 1 << bits - 1 - place) for place in range(length))
    if op == "bswap":
        return total((field(value, place, 8), 1 << bits - 8 - place) for place in range(0, bits, 8))
    result = const(bits)
    for place in reversed(range(length)):
        result = ite(eq(field(value, place, 1), 1), const(place), result)
    return result


def lane_in(mask: Term, lane: Term) -> Term:
    """Whether the mask has the lane's bit."""
    if mask.is_const or logic.is_table(mask):
        return map_table(mask, lambda leaf: _lane_in_constant(leaf.value, lane))
    # Choices, complements and bitwise operations are taken apart: solvers are slow to follow one bit through them.
    modulus = 2 << lane.hi
    mask = congruent(mask, modulus, shrink=False)
    if mask.op is Op.ITE:
        return ite(mask.args[0], lane_in(mask.args[1], lane), lane_in(mask.args[2], lane))
    if mask.op is Op.SUM and (inverse := congruent(-1 - mask, modulus, shrink=False)).op is not Op.SUM:
        return negate(lane_in(inverse, lane))
    if mask.op in _BITWISE.values() and mask.value > lane.hi:
        return _on_truths(mask.op, *(lane_in(arg, lane) for arg in mask.args))
    return tabulate(lane, lambda place: eq(field(mask, place, 1), 1), lane.lo, lane.hi)


def _lane_in_constant(mask: int, lane: Term) -> Term:
    places = [place for place in range(lane.lo, lane.hi + 1) if mask >> place & 1]
    starts = [place for place in places if place - 1 not in places]
    ends = [place for place in places if place + 1 not in places]
    return any_of(logic.within(lane, start, end) for start, end in zip(starts, ends, strict=True))
