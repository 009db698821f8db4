"""The unknowns of host code, and C++'s arithmetic and conversions over them."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from gpurepair.frontend.host.evaluator.values import (
    AUTO,
    BOOL,
    DIM3,
    INT,
    NULL,
    NUMBER,
    TENSOR,
    UNKNOWN,
    UNSIGNED,
    ArrayType,
    Either,
    FloatType,
    Int,
    IntType,
    Opaque,
    PointerType,
    Real,
    Record,
    RecordType,
    Type,
    Value,
    size_in_bytes,
    type_of,
)  # fmt: skip
from gpurepair.frontend.host.formulas import (
    COMPARISONS,
    Range,
    bounds,
    contains,
    evaluate,
    make,
    names_in,
    size_of,
    truth,
    wrap_range,
)  # fmt: skip
from gpurepair.ir.launch import Expression, Formula

MAX_FORMULA = 80
"""A larger formula is replaced by an unknown, so that none grows exponentially."""


@dataclass
class Symbol:
    range: Range
    label: str = ""
    """What the source calls it."""
    test_value: int | None = None
    """Its true value, which only `main` fixes."""
    choices: tuple[int, ...] = ()
    family: Hashable = None
    """The symbols of a family take their choices in step: all the first, or all the second, and so on."""


class Carried(NamedTuple):
    """What an unknown that a loop changes is in the first iteration, and in the one after any."""

    loop: int
    """Greater for a later or an inner loop."""
    first: Expression
    following: Expression


class Symbols:
    def __init__(self, *, vectors_have_operators: bool) -> None:
        self._arithmetic = UNKNOWN if vectors_have_operators else NUMBER
        self.table: dict[str, Symbol] = {}
        self.test_values: dict[str, int] = {}
        self.defaults: dict[str, int] = {}
        """What unknowns are when the program is run with no arguments. Unlike test values, they may be otherwise."""
        self.carried: dict[str, Carried] = {}
        self._remembered: dict[Hashable, Int] = {}

    def fresh(self, type_: IntType, label: str = "", range_: Range | None = None) -> Int:
        return self._add(Symbol(range_ or type_.range, label), type_)

    def flag(self) -> Expression:
        return truth(self.fresh(BOOL).expression)

    def remembered(self, key: Hashable, type_: IntType, range_: Range) -> Int:
        if (key, type_) not in self._remembered:
            self._remembered[key, type_] = self.fresh(type_, "", range_)
        return self._remembered[key, type_]

    def test_value(self, value: int, type_: IntType, label: str = "", *, narrow: bool = True) -> Int:
        """Other values are tried in its place, but with `narrow`, for one that fits an `int`, only those that do."""
        low, high = type_.range
        if narrow and INT.range[0] <= value <= INT.range[1]:
            low, high = max(low, INT.range[0]), min(high, INT.range[1])
        return self._add(Symbol((low, high), label, test_value=value), type_)

    def one_of(self, choices: Sequence[int], type_: IntType, family: Hashable = None) -> Int:
        if len(set(choices)) == 1:
            return Int(choices[0], type_)
        symbol = Symbol((min(choices), max(choices)), choices=tuple(choices), family=family or object())
        return self._add(symbol, type_)

    def _add(self, symbol: Symbol, type_: IntType) -> Int:
        name = f"${len(self.table)}"
        self.table[name] = symbol
        if symbol.test_value is not None:
            self.test_values[name] = symbol.test_value
        return Int(name, type_)

    def label(self, value: Value, name: str) -> None:
        if isinstance(value, Int) and isinstance(value.expression, str):
            symbol = self.table[value.expression]
            symbol.label = symbol.label or name

    def bounds(self, expression: Expression) -> Range:
        return bounds(expression, lambda name: self.table[name].range)

    def concrete(self, value: object) -> int | None:
        """The integer that it is when `main` runs, if that is known."""
        if not isinstance(value, Int) or not (names := names_in(value.expression)) <= self.test_values.keys():
            return None
        return evaluate(value.expression, {name: self.test_values[name] for name in names})

    def default_of(self, expression: Expression) -> int | None:
        names = names_in(expression)
        known = {name: values[name] for values in (self.defaults, self.test_values) for name in names if name in values}
        return evaluate(expression, known)

    def set_default(self, unknown: Value, default: Value | None) -> None:
        if isinstance(unknown, Record) and isinstance(default, Record):
            for name, part in unknown.parts.items():
                self.set_default(part, default.parts.get(name))
        elif isinstance(unknown, Int) and isinstance(unknown.expression, str) and isinstance(default, Int):
            value = self.default_of(default.expression)
            if value is not None and contains(unknown.type.range, (value, value)):
                self.defaults[unknown.expression] = value

    def standing_for(self, value: Int) -> Int:
        """An unknown in place of the value, with its default."""
        unknown = self.fresh(value.type)
        self.set_default(unknown, value)
        return unknown

    def unknown(self, type_: Type, label: str = "") -> Value:
        if isinstance(type_, IntType):
            return self.fresh(type_, label)
        if isinstance(type_, RecordType):
            return Record({name: self.unknown(part, name) for name, part in type_.fields.items()}, type_)
        return Record({}, type_) if isinstance(type_, ArrayType) else Opaque(type=type_)

    def test(self, value: Value) -> Expression:
        """Whether the value counts as true."""
        if isinstance(value, Int):
            return self._decided(truth(value.expression))
        return 0 if isinstance(value, Opaque) and value.identity == NULL.identity else self.flag()

    def _decided(self, test: Expression) -> Expression:
        """What only the limits that `test_value` sets would decide is true of the real value as well."""
        low, high = self.bounds(test)
        return low if low == high else test

    def convert(self, value: Value, type_: Type) -> Value:
        if type_ == AUTO:
            return value
        if isinstance(type_, IntType):
            return self.to_int(value, type_)
        if isinstance(type_, FloatType):
            return self._to_real(value, type_)
        if isinstance(value, Either):
            return self.map(value, lambda side: self.convert(side, type_))
        if isinstance(type_, RecordType | ArrayType):
            if type_ == DIM3 and is_number(type_of(value)):
                return Record({"x": self.to_int(value, UNSIGNED), "y": Int(1, UNSIGNED), "z": Int(1, UNSIGNED)}, DIM3)
            return value if isinstance(value, Record) and value.type == type_ else self.unknown(type_)
        if isinstance(type_, PointerType):
            if isinstance(value, Int) and self.concrete(value) == 0:
                return replace(NULL, type=type_)
            return replace(value, type=type_) if isinstance(value, Opaque) else Opaque(type=type_)
        # A class may be built from a null pointer and not be null, and may be built from a tensor of another shape.
        kept = isinstance(value, Opaque) and value.identity != NULL.identity and (value.type == type_ or not type_.name)
        return replace(value, type=type_) if isinstance(value, Opaque) and kept else Opaque(type=type_)

    def map(self, either: Either, function: Callable[[Value], Value]) -> Value:
        assert isinstance(either.then, Value) and isinstance(either.otherwise, Value)
        return self.choose(either.test, function(either.then), function(either.otherwise))

    def to_int(self, value: Value, type_: IntType) -> Int:
        if type_ == BOOL:
            return Int(self.test(value), BOOL)
        if isinstance(value, Real):
            value = self._truncate(value, type_)
        if not isinstance(value, Int):
            return self.fresh(type_)
        if contains(type_.range, value.type.range):
            return Int(value.expression, type_)
        return self._wrapped(value.expression, type_)

    def _wrapped(self, expression: Expression, type_: IntType) -> Int:
        if not contains(type_.range, self.bounds(expression)):
            expression = _without_inner_wraps(expression, type_.bits)
            if not contains(type_.range, self.bounds(expression)):
                expression = make("wrap", expression, *type_.range)
        return self.limited(expression, type_)

    def limited(self, expression: Expression, type_: IntType) -> Int:
        result = Int(expression, type_)
        if size_of(expression) <= MAX_FORMULA * (4 if type_ == BOOL else 1):
            return result
        value = self.concrete(result)
        return self.standing_for(result) if value is None else self.test_value(value, type_)

    def is_unwieldy(self, value: Int) -> bool:
        """Whether it had better have a name, so that what is said of it later stays within `MAX_FORMULA`."""
        if size_of(value.expression) <= MAX_FORMULA // 2 or self.concrete(value) is not None:
            return False
        return not any(self.table[name].choices for name in names_in(value.expression))

    def _truncate(self, value: Real, type_: IntType) -> Value:
        if isinstance(value.numerator, float):
            fits = math.isfinite(value.numerator) and type_.range[0] <= value.numerator <= type_.range[1]
            return Int(int(value.numerator), type_) if fits else Opaque()
        quotient = make("/", value.numerator, value.denominator)
        return self._wrapped(quotient, type_) if self.is_exact(value) else Opaque()

    def is_exact(self, value: Real) -> bool:
        """Whether rounding cannot carry the quotient to or past an integer."""
        assert not isinstance(value.numerator, float)
        limit = 1 << (24 if value.precision == 32 else 53)
        return all(contains((-limit, limit), self.bounds(part)) for part in (value.numerator, value.denominator))

    def _to_real(self, value: Value, type_: FloatType) -> Value:
        if isinstance(value, Int):
            value = Real(value.expression, 1, type_, type_.bits)
        if not isinstance(value, Real):
            return Opaque(type=type_)
        if isinstance(value.numerator, int | float) and value.denominator == 1:
            return real_constant(value.numerator, type_)
        return replace(value, type=type_, precision=min(value.precision, type_.bits))

    def choose(self, test: Expression, then: Value, otherwise: Value) -> Value:
        if isinstance(test, int) or then is otherwise or then == otherwise:
            return then if test else otherwise
        if isinstance(then, Int) and isinstance(otherwise, Int):
            type_ = then.type if then.type == otherwise.type else _common(then.type, otherwise.type)
            sides = (self.to_int(side, type_).expression for side in (then, otherwise))
            chosen = self.limited(make("?:", test, *sides), type_)
            is_option = not names_in(test).isdisjoint(self.defaults)
            overridden = is_option and any(self._is_anything(side, test) for side in (then, otherwise))
            return self.standing_for(chosen) if overridden else chosen
        if isinstance(then, Record) and isinstance(otherwise, Record) and then.type == otherwise.type:
            steps = [step for step in then.parts if step in otherwise.parts]
            return Record({s: self.choose(test, then.parts[s], otherwise.parts[s]) for s in steps}, then.type)
        if isinstance(then, Opaque) and isinstance(otherwise, Opaque):
            if any(isinstance(side.type, PointerType) for side in (then, otherwise)):
                return Either(test, then, otherwise)
            return Opaque(type=then.type if then.type == otherwise.type else UNKNOWN)
        return Opaque()

    def _is_anything(self, given: Int, test: Expression) -> bool:
        """Whether it is any number at all, as one that is read from the command line is."""
        names = names_in(given.expression)
        unrelated = len(names) == 1 and names.isdisjoint(names_in(test)) and self.default_of(given.expression) is None
        return unrelated and self.bounds(given.expression) == given.type.range

    def conditional(self, test: Expression, then: Value, otherwise: Value) -> Value:
        """As `choose`, but the side that is not taken has its say in the type, as in `?:`."""
        if isinstance(then, Int) and isinstance(otherwise, Int) and then.type != otherwise.type:
            type_ = _common(then.type, otherwise.type)
            return self.choose(test, self.to_int(then, type_), self.to_int(otherwise, type_))
        numbers = [is_number(type_of(side)) for side in (then, otherwise)]
        if any(numbers) and type_of(then) != type_of(otherwise):
            return Opaque(type=NUMBER if all(numbers) else UNKNOWN)
        return self.choose(test, then, otherwise)

    def pick(self, elements: Sequence[Value], index: Int, type_: Type) -> Value:
        """One of the elements: the same one from each array of this length that is given the same index."""
        if isinstance(type_, RecordType) and all(isinstance(element, Record) for element in elements):
            records = [element.parts for element in elements if isinstance(element, Record)]
            columns = {name: [parts.get(name, Opaque()) for parts in records] for name in type_.fields}
            return Record({name: self.pick(columns[name], index, part) for name, part in type_.fields.items()}, type_)
        values = [value for element in elements if (value := self.concrete(element)) is not None]
        if not isinstance(type_, IntType) or not values or len(values) != len(elements):
            return self.unknown(type_)
        if (position := self.concrete(index)) is not None and 0 <= position < len(values):
            return self.test_value(values[position], type_)
        return self.one_of(values, type_, (index.expression, len(values)))

    def unary(self, op: str, value: Value) -> Value:
        if op == "!":
            return Int(make("!", self.test(value)), BOOL)
        if isinstance(value, Real) and isinstance(value.numerator, float):
            return real_constant(-value.numerator if op == "-" else value.numerator, value.type)
        if not isinstance(value, Int):
            return Opaque()
        return self.binary("+" if op == "+" else "-", Int(-1 if op == "~" else 0, INT), value)

    def binary(self, op: str, left: Value, right: Value) -> Value:
        if isinstance(left, Int) and isinstance(right, Int):
            return self._integer(op, left, right)
        if isinstance(left, Int | Real) and isinstance(right, Int | Real):
            real = self._real(op, left, right)
            return real if isinstance(real, Real) else Opaque(type=NUMBER)
        if isinstance(left, Record) or isinstance(right, Record):
            return Opaque()
        if op in ("+", "-") and isinstance(left, Opaque) and left.identity != NULL.identity:
            return self._advance(left, op, right)
        if op == "+" and isinstance(right, Opaque) and right.identity != NULL.identity:
            return self._advance(right, op, left)
        if op in ("+", "-") and isinstance(left, Either):
            return self.map(left, lambda side: self.binary(op, side, right))
        return Opaque(type=self._arithmetic)

    def _advance(self, pointer: Opaque, op: str, count: Value) -> Opaque:
        if pointer.type == TENSOR:
            return Opaque(type=TENSOR)
        if not isinstance(pointer.type, PointerType):
            return replace(pointer, offset=None, type=self._arithmetic)
        if op == "-" and not isinstance(count, Int):
            return replace(pointer, offset=None, type=NUMBER)
        stride = size_in_bytes(pointer.type.pointee)
        if pointer.offset is None or stride is None or not isinstance(count, Int):
            return replace(pointer, offset=None)
        offset = make(op, pointer.offset, make("*", count.expression, stride))
        return replace(pointer, offset=offset if size_of(offset) <= MAX_FORMULA else None)

    def _integer(self, op: str, left: Int, right: Int) -> Int:
        if op in ("<<", ">>"):
            type_, second = _common(left.type, INT), right.expression
            if isinstance(second, int) and not 0 <= second < type_.bits:
                return self.fresh(type_)
        else:
            type_ = _common(left.type, right.type)
            second = self.to_int(right, type_).expression
        if op in ("/", "%") and second == 0:
            return self.fresh(type_)
        result = make(op, self.to_int(left, type_).expression, second)
        if op in COMPARISONS:
            return self.limited(self._decided(result), BOOL)
        # Signed overflow is undefined, so it is taken not to happen, unless the values at hand show that it does.
        known = self.concrete(Int(result, type_))
        overflows = known is not None and not contains(type_.range, (known, known))
        if op in ("+", "-", "*", "<<") and (not type_.signed or overflows or op == "<<"):
            return self._wrapped(result, type_)
        return self.limited(result, type_)

    def _real(self, op: str, left: Int | Real, right: Int | Real) -> Value:
        type_ = FloatType(max(side.type.bits for side in (left, right) if isinstance(side, Real)))
        first, second = self._to_real(left, type_), self._to_real(right, type_)
        if not (isinstance(first, Real) and isinstance(second, Real) and first.denominator == second.denominator == 1):
            return Opaque()
        a, b = first.numerator, second.numerator
        if isinstance(a, float) and isinstance(b, float) and op in ("+", "-", "*", "/") and b:
            return real_constant({"+": a + b, "-": a - b, "*": a * b, "/": a / b}[op], type_)
        a, b = (int(part) if isinstance(part, float) and part.is_integer() else part for part in (a, b))
        if isinstance(a, float) or isinstance(b, float):
            return Opaque()
        precision = min(first.precision, second.precision)
        if op == "*" and 1 in (a, b):
            return Real(make("*", a, b), 1, type_, precision)
        return Real(a, b, type_, precision) if op == "/" else Opaque()


def real_constant(value: float, type_: FloatType) -> Value:
    try:
        rounded = struct.unpack("f", struct.pack("f", value))[0] if type_.bits == 32 else float(value)
    except OverflowError:
        return Opaque(type=type_)
    return Real(rounded, 1, type_, type_.bits)


def is_number(type_: Type) -> bool:
    return isinstance(type_, IntType | FloatType) or type_ == NUMBER


def _common(first: IntType, second: IntType) -> IntType:
    bits = max(first.bits, second.bits, 32)
    return IntType(bits, all(side.signed or side.bits < bits for side in (first, second)))


def _without_inner_wraps(expression: Expression, bits: int) -> Expression:
    """Sums and products are the same modulo 2^bits whether or not their terms wrapped first."""
    if not isinstance(expression, Formula):
        return expression
    if expression.op == "wrap":
        low, high = wrap_range(expression)
        return _without_inner_wraps(expression.args[0], bits) if (high - low).bit_length() >= bits else expression
    if expression.op in ("+", "-", "*"):
        return make(expression.op, *(_without_inner_wraps(arg, bits) for arg in expression.args))
    return expression
