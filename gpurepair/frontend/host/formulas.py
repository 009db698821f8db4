"""Building, simplifying and printing the formulas of `ir.launch`.

There is one more operation here, which `without_wraps` spells out: `wrap(value, low, high)` is C's conversion to the
integer type of that range.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache

from gpurepair.ir.launch import Expression, Formula

Range = tuple[int, int]

COMPARISONS = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
"""Each with its negation."""
_TESTS = {*COMPARISONS, "&&", "||", "!"}
_MAX_SHIFT = 128


def _divide(left: int, right: int) -> int:
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


_BINARY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": _divide, "%": lambda a, b: a - b * _divide(a, b),
    "<<": operator.lshift, ">>": operator.rshift, "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
    "&&": lambda a, b: bool(a and b), "||": lambda a, b: bool(a or b), "min": min, "max": max,
}  # fmt: skip

_LEVELS = ["?:", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %", "!"]
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}


def make(op: str, *args: Expression) -> Expression:
    """The formula, folded where that is easy."""
    if op == "!":
        return _negate(args[0])
    if op == "?:":
        return _choose(*args)
    if op == "wrap":
        return without_wraps(Formula(op, args)) if isinstance(args[0], int) else Formula(op, args)
    left, right = args
    if isinstance(left, int) and isinstance(right, int):
        undefined = (op in ("/", "%") and right == 0) or (op in ("<<", ">>") and not 0 <= right <= _MAX_SHIFT)
        return Formula(op, args) if undefined else int(_BINARY[op](left, right))
    if op in ("&&", "||"):
        return _connect(op, truth(left), truth(right))
    if left == right and op in COMPARISONS:
        return int(_BINARY[op](0, 0))
    if isinstance(left, int) and op in ("+", "==", "!="):
        left, right = right, left
    if isinstance(right, int):
        return _with_constant(op, left, right)
    if op == "*" and left in (0, 1):
        return right if left else 0
    return Formula(op, (left, right))


def truth(expression: Expression) -> Expression:
    """1 where the expression is not zero, else 0."""
    if isinstance(expression, Formula) and expression.op in _TESTS:
        return expression
    return int(expression != 0) if isinstance(expression, int) else Formula("!=", (expression, 0))


def _negate(expression: Expression) -> Expression:
    match expression:
        case Formula(op, args) if op in COMPARISONS:
            return Formula(COMPARISONS[op], args)
        case Formula("&&" | "||" as op, (left, right)):
            return make("||" if op == "&&" else "&&", _negate(left), _negate(right))
    return make("==", expression, 0)


def _choose(test: Expression, then: Expression, otherwise: Expression) -> Expression:
    if isinstance(test, int) or then == otherwise:
        return then if test else otherwise
    if (then, otherwise) in ((1, 0), (0, 1)):
        return truth(test) if then else _negate(test)
    return Formula("?:", (test, then, otherwise))


def _connect(op: str, left: Expression, right: Expression) -> Expression:
    decisive = int(op == "||")
    if decisive in (left, right) or _are_opposite(left, right):
        return decisive
    if isinstance(left, int) or left == right:
        return right
    return left if isinstance(right, int) else Formula(op, (left, right))


def _are_opposite(left: Expression, right: Expression) -> bool:
    return isinstance(left, Formula) and left.op in COMPARISONS and right == (COMPARISONS[left.op], left.args)


def _with_constant(op: str, left: Expression, right: int) -> Expression:
    if op in ("+", "-"):
        total = right if op == "+" else -right
        match left:
            case Formula("+" | "-" as sign, (rest, int() as inner)):
                left, total = rest, total + (inner if sign == "+" else -inner)
        return Formula("+" if total > 0 else "-", (left, abs(total))) if total else left
    if (op in ("*", "/") and right == 1) or (op in ("<<", ">>", "|", "^") and right == 0):
        return left
    if (op in ("*", "&") and right == 0) or (op == "%" and right == 1):
        return 0
    if op in ("==", "!=") and right == 0 and isinstance(left, Formula) and left.op in _TESTS:
        return left if op == "!=" else _negate(left)
    return Formula(op, (left, right))


def substitute(expression: Expression, replacements: Mapping[Expression, Expression]) -> Expression:
    """Replaces names, or whole subformulas, outermost first."""
    if isinstance(expression, int):
        return expression
    if (replaced := replacements.get(expression)) is not None:
        return replaced
    if isinstance(expression, str):
        return expression
    args = tuple([substitute(arg, replacements) for arg in expression.args])
    return expression if args == expression.args else make(expression.op, *args)


def without_wraps(expression: Expression) -> Expression:
    if not isinstance(expression, Formula):
        return expression
    args = [without_wraps(arg) for arg in expression.args]
    if expression.op != "wrap":
        return make(expression.op, *args)
    value, low, high = args
    count = make("+", make("-", high, low), 1)
    return make("+", make("%", make("+", make("%", make("-", value, low), count), count), count), low)


def wrap_range(wrap: Formula) -> Range:
    _, low, high = wrap.args
    assert isinstance(low, int) and isinstance(high, int)
    return low, high


def subformulas(expression: Expression) -> Iterator[Formula]:
    """Outermost first."""
    if isinstance(expression, Formula):
        yield expression
        for arg in expression.args:
            yield from subformulas(arg)


def join(op: str, parts: Iterable[Expression]) -> Expression:
    """All of the parts, for `&&`, or any of them, for `||`."""
    result: Expression = int(op == "&&")
    for part in parts:
        result = make(op, result, part)
    return result


def evaluate(expression: Expression, values: Mapping[str, int]) -> int | None:
    """None where the values do not decide it."""
    result = substitute(expression, dict(values.items()))
    return result if isinstance(result, int) else None


@lru_cache(maxsize=4096)
def names_in(expression: Expression) -> frozenset[str]:
    if isinstance(expression, Formula):
        return frozenset().union(*map(names_in, expression.args))
    return frozenset((expression,) if isinstance(expression, str) else ())


def size_of(expression: Expression) -> int:
    return 1 + sum(map(size_of, expression.args)) if isinstance(expression, Formula) else 1


def conjuncts(expression: Expression) -> list[Expression]:
    if isinstance(expression, Formula) and expression.op == "&&":
        return [part for arg in expression.args for part in conjuncts(arg)]
    return [] if expression == 1 else [expression]


def contains(outer: Range, inner: Range) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def bounds(expression: Expression, range_of: Callable[[str], Range]) -> Range:
    """An interval that holds every value of the expression, where it has one."""
    if not isinstance(expression, Formula):
        return (expression, expression) if isinstance(expression, int) else range_of(expression)
    op = expression.op
    ranges = [bounds(arg, range_of) for arg in expression.args]
    if op == "!":
        return 0, 1
    if op == "wrap":
        return ranges[0] if contains(wrap_range(expression), ranges[0]) else wrap_range(expression)
    (a, b), (c, d) = ranges[-2:]
    if op == "?:":
        return {(1, 1): (a, b), (0, 0): (c, d)}.get(ranges[0], (min(a, c), max(b, d)))
    if op in ("==", "!="):
        return (int(op == "!="),) * 2 if b < c or d < a else (0, 1)
    if op in ("&&", "||") and not 0 <= min(a, c) <= max(b, d) <= 1:
        return 0, 1
    if op == "%":
        most = max(abs(c), abs(d), 1) - 1
        return max(min(a, 0), -most), min(max(b, 0), most)
    if op in ("&", "|", "^"):
        if op == "&" and max(a, c) >= 0:
            return 0, min(high for low, high in ranges if low >= 0)
        width = 1 << max(bound.bit_length() for bound in (a, b, c, d))
        return (0 if min(a, c) >= 0 else -width), width - 1
    if op in ("<<", ">>"):
        c, d = (min(max(amount, 0), _MAX_SHIFT) for amount in (c, d))
    seconds = [value for value in (c, d, 1, -1) if value and c <= value <= d] or [1] if op == "/" else [c, d]
    corners = [int(_BINARY[op](first, second)) for first in (a, b) for second in seconds]
    return min(corners), max(corners)


def show(expression: Expression, outer: int = 0) -> str:
    """As C, with the parentheses that it needs."""
    if not isinstance(expression, Formula):
        return str(expression)
    op, args = expression
    if op in ("min", "max"):
        return f"{op}({show(args[0])}, {show(args[1])})"
    if op == "wrap":
        low, high = wrap_range(expression)
        return f"{'' if low else 'u'}int{(high - low).bit_length()}_t({show(args[0])})"
    level = _PRECEDENCE[op]
    if op == "!":
        text = f"!{show(args[0], level)}"
    elif op == "?:":
        text = f"{show(args[0], level + 1)} ? {show(args[1], level + 1)} : {show(args[2], level)}"
    else:
        text = f"{show(args[0], level)} {op} {show(args[1], level + (op not in ('&&', '||')))}"
    return f"({text})" if level < outer else text
