"""Integers that behave as the example's, and also know their formula in the sizes of the wrapper's inputs.

When Python needs one's value, as it does at an `assert` or an `if`, what it learns is recorded as a guard. Every call
whose sizes meet the guards takes the same path, and so makes the launch that the formulas describe.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from gpurepair.ir.launch import Expression, Formula, names_in
from gpurepair.triton.caught import formula
from gpurepair.triton.host import frames

_MOST_STEPS = 200  # in one formula
_OPERATORS = {"+": "add", "-": "sub", "*": "mul"}
_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


class Exponent(NamedTuple):
    """A symbol for the bit length of a formula. It has few values, so a launch is checked for each."""

    of: Expression
    example: int

    def guard(self, value: int) -> Expression:
        return formula("&&", formula(">=", self.of, 1 << value >> 1), formula("<", self.of, 1 << value))


class Trace:
    def __init__(self) -> None:
        self.guards: dict[Expression, object] = {}
        """Each with the call of a wrapper that it is about, or with None if it is about a tensor's shape."""
        self.exponents: dict[str, Exponent] = {}

    def size(self, value: int, expression: Expression) -> int:
        return value if isinstance(expression, int) else Size(value, expression, self)

    def require(self, condition: Expression) -> None:
        if names_in(condition):
            self.guards[condition] = None

    def observe(self, condition: Expression) -> None:
        if self.guards.get(condition, self) is not None:
            self.guards[condition] = frames.outermost_wrapper()


def plain(value: int) -> int:
    """The example's value, with no guard."""
    return int.__add__(value, 0)


def expression_of(value: int) -> Expression:
    return value.expression if isinstance(value, Size) else plain(value)


class Size(int):
    expression: Expression
    trace: Trace
    _steps: int

    def __new__(cls, value: int, expression: Expression, trace: Trace, steps: int = 1) -> Size:
        self = super().__new__(cls, value)
        self.expression, self.trace, self._steps = expression, trace, steps
        return self

    def __int__(self) -> int:
        self.trace.require(formula("==", self.expression, plain(self)))
        return plain(self)

    def __bool__(self) -> bool:
        self.trace.observe(formula("!=" if plain(self) else "==", self.expression, 0))
        return plain(self) != 0

    def __hash__(self) -> int:
        return hash(plain(self))

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)

    def __neg__(self) -> int:
        return 0 - self

    def __abs__(self) -> int:
        return self if self >= 0 else -self

    def __divmod__(self, other: int) -> tuple[int, int]:
        return self // other, self % other

    def __pow__(self, power: Any, modulus: Any = None) -> Any:
        if type(power) is int and 1 <= power <= 3 and modulus is None:
            return self if power == 1 else self * self ** (power - 1)
        return pow(int(self) if isinstance(power, int) else plain(self), power, modulus)

    def __rpow__(self, base: Any, modulus: Any = None) -> Any:
        return 1 << self if type(base) is int and base == 2 and modulus is None else pow(base, int(self), modulus)

    def __truediv__(self, other: Any) -> Any:
        return Ratio(self, other) if isinstance(other, int) else plain(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return Ratio(other, self) if isinstance(other, int) else other / plain(self)

    def bit_length(self) -> int:
        if not self >= 0:
            return int(self).bit_length()
        exponent, known = Exponent(self.expression, plain(self).bit_length()), self.trace.exponents
        name = next((name for name, other in known.items() if other == exponent), f"exponent {len(known)}")
        known[name] = exponent
        return Size(exponent.example, name, self.trace)

    def _made(self, op: str, value: int, left: int, right: int) -> int:
        """A formula that has grown too long gives way to the example's value."""
        steps = 1 + sum(each._steps for each in (left, right) if isinstance(each, Size))
        if isinstance(expression := formula(op, expression_of(left), expression_of(right)), int):
            return value
        is_truth = isinstance(value, bool) or op in ("&&", "||")
        result = (Truth if is_truth else Size)(value, expression, self.trace, steps)
        return result if steps < _MOST_STEPS else (bool if is_truth else int)(result)


class Truth(Size):
    """A comparison. It becomes a guard only once something branches on it, so it may reach a kernel as a constant."""

    def __bool__(self) -> bool:
        self.trace.observe(self.expression if plain(self) else Formula("!", (self.expression,)))
        return plain(self) != 0

    def __repr__(self) -> str:
        return repr(plain(self) != 0)


class Ratio(float):
    """The result of `/`, for `math.ceil(n / block)`."""

    _parts: tuple[int, int]

    def __new__(cls, dividend: int, divisor: int) -> Ratio:
        self = super().__new__(cls, plain(dividend) / plain(divisor))
        self._parts = dividend, divisor
        return self

    def __floor__(self) -> int:
        return self._parts[0] // self._parts[1]

    def __ceil__(self) -> int:
        dividend, divisor = self._parts
        return (dividend + divisor - 1) // divisor if divisor > 0 else -(-dividend // divisor)

    def __int__(self) -> int:
        return int(int(self._parts[0]) / int(self._parts[1]))


def next_power_of_2(size: int) -> int:
    return 1 << (size - 1).bit_length() if size > 0 else 0


def _operate(own: Size, name: str, left: int, right: int) -> int:
    value = getattr(operator, f"__{name}__")(plain(left), plain(right))
    if op := next((op for op, known in (_OPERATORS | _COMPARISONS).items() if known == name), None):
        return own._made(op, value, left, right)
    if name in ("floordiv", "mod") and plain(right) > 0:
        if isinstance(right, Size) and left >= 0:
            own.trace.require(formula(">", right.expression, 0))
            return own._made("/" if name == "floordiv" else "%", value, left, right)
        return own._made("div" if name == "floordiv" else "mod", value, left, int(right))
    if name in ("and", "or") and all(isinstance(each, Truth | bool) for each in (left, right)):
        return own._made("&&" if name == "and" else "||", value, left, right)
    if name == "and":
        return own._made("&", value, left, right)
    if name == "lshift" and names_in(expression_of(right)) <= own.trace.exponents.keys() and right >= 0:
        return own._made("<<", value, left, right)
    if name == "rshift":
        return left // (1 << int(right))
    return int(getattr(operator, f"__{name}__")(int(left), int(right)))


def _method(name: str, is_reflected: bool) -> Callable[[Size, Any], Any]:
    def method(self: Size, other: Any) -> Any:
        if isinstance(other, float) and other.is_integer() and name in _COMPARISONS.values():
            other = int(other)
        if not isinstance(other, int):
            return NotImplemented
        return _operate(self, name, other, self) if is_reflected else _operate(self, name, self, other)

    return method


for _name in (*_OPERATORS.values(), "floordiv", "mod", "and", "or", "xor", "lshift", "rshift"):
    setattr(Size, f"__{_name}__", _method(_name, is_reflected=False))
    setattr(Size, f"__r{_name}__", _method(_name, is_reflected=True))
for _name in _COMPARISONS.values():
    setattr(Size, f"__{_name}__", _method(_name, is_reflected=False))
