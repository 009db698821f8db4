"""Random integer expressions, each of which can be built as a term, computed in Python, and written for z3."""

import itertools
import operator
from collections.abc import Callable
from typing import NamedTuple

import z3

from gpurepair.symbolic import bits, division, logic
from gpurepair.symbolic.terms import Op, Symbol, apply, const, variable

NAMES = "xyz"
WIDTH = 48  # of z3's bit-vectors; an expression whose values could need more is not given to it
_RANGES = ((0, 3), (0, 7), (-4, 3), (1, 6), (-7, -2), (0, 1), (5, 12), (-1, 4), (28, 35), (124, 131), (-130, -126))
_CONSTANTS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 31, 64, 255, -1, -2, -3, -8)
_FUNCTION = Symbol("f", -2, 4)


def truncated(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


class Rule(NamedTuple):
    operands: str
    """A letter for each: a Number, a Truth value, any Constant, a Positive one, or a Width."""
    term: Callable
    python: Callable
    z3: Callable | None = None
    """None where Python's operators serve."""


def _bitwise(op, function):
    def term(a, b, width):
        return division.mod(bits.bitwise(op, a, b, width), 1 << width)

    return Rule("nnw", term, lambda a, b, width: function(a, b) % (1 << width))


def _same(operands, function):
    return Rule(operands, function, function)


NUMBERS = {
    "add": _same("nn", operator.add),
    "sub": _same("nn", operator.sub),
    "mul": _same("nn", operator.mul),
    "scale": _same("nc", operator.mul),
    "shift": _same("nc", operator.add),
    "digits": _same("nnp", lambda high, low, radix: high * radix + low),
    "div": Rule("np", division.div, operator.floordiv, lambda a, b: (a - a % b) / b),
    "mod": Rule("np", division.mod, operator.mod),
    "congruent": Rule("np", lambda a, m: division.mod(division.congruent(a, m), m), operator.mod),
    "field": Rule("nww", bits.field, lambda a, low, count: (a >> low) % (1 << count)),
    "quot": Rule("nn", division.quot, truncated, lambda a, b: z3.If(b == 0, 0, a / b)),
    "rem": Rule("nn", division.rem, lambda a, b: a - b * truncated(a, b), z3.SRem),
    "signed": Rule("nw", lambda a, w: division.wrap(a, w, True), lambda a, w: (a + 2**w // 2) % 2**w - 2**w // 2),
    "unsigned": Rule("nw", lambda a, w: division.wrap(a, w, False), lambda a, w: a % 2**w),
    "and": _bitwise(Op.AND, operator.and_),
    "or": _bitwise(Op.OR, operator.or_),
    "xor": _bitwise(Op.XOR, operator.xor),
    "power": Rule("n", lambda a: bits.power_of_two(division.mod(a, 5), 4), lambda a: 1 << a % 5),
    "min": Rule("nn", logic.minimum, min, lambda a, b: z3.If(a < b, a, b)),
    "max": Rule("nn", logic.maximum, max, lambda a, b: z3.If(a < b, b, a)),
    "abs": Rule("n", logic.absolute, abs, lambda a: z3.If(a < 0, -a, a)),
    "ite": Rule("tnn", logic.ite, lambda test, a, b: a if test else b, z3.If),
    "table": Rule(
        "tcc",
        lambda test, a, b: logic.ite(test, const(a), const(b)),
        lambda test, a, b: a if test else b,
        lambda test, a, b: z3.If(test, z3.BitVecVal(a, WIDTH), b),
    ),
    "function": Rule("n", lambda a: apply(_FUNCTION, [a]), lambda a: a * 3 % 7 - 2),
}
TRUTHS = {
    "le": Rule("nn", logic.le, operator.le),
    "lt": Rule("nn", logic.lt, operator.lt),
    "eq": Rule("nn", logic.eq, operator.eq),
    "ne": Rule("nn", logic.ne, operator.ne),
    "is": Rule("nc", logic.eq, operator.eq),
    "one bit": Rule(
        "nw",
        lambda a, width: logic.eq(NUMBERS["and"].term(a, a - 1, width), 0),
        lambda a, width: (a & a - 1) % (1 << width) == 0,
    ),
    "not": Rule("t", logic.negate, operator.not_, z3.Not),
    "all": Rule("ttt", lambda *each: logic.all_of(each), lambda *each: all(each), z3.And),
    "any": Rule("tt", lambda *each: logic.any_of(each), lambda *each: any(each), z3.Or),
    "either": Rule("ttt", lambda *each: logic.either(each), lambda *each: any(each), z3.Or),
    "implies": Rule("tt", logic.implies, lambda a, b: not a or b, z3.Implies),
    "choice": Rule("ttt", logic.ite, lambda test, a, b: a if test else b, z3.If),
}
RULES = NUMBERS | TRUTHS


class Recipe(NamedTuple):
    """A tree is a variable's name, a constant, or a rule's name followed by its operands."""

    tree: object
    ranges: tuple

    @property
    def variables(self):
        return [variable(name, *limits) for name, limits in zip(NAMES, self.ranges, strict=True)]

    def points(self):
        return itertools.product(*(range(lo, hi + 1) for lo, hi in self.ranges))

    def term(self, variables=None):
        return _fold(self.tree, variables or self.variables, const, lambda rule: rule.term)

    def value(self, point):
        return _fold(self.tree, point, int, lambda rule: rule.python)

    def for_z3(self, variables):
        return _fold(self.tree, variables, lambda n: z3.BitVecVal(n, WIDTH), lambda rule: rule.z3 or rule.python)


def _fold(tree, variables, constant, function_of):
    if not isinstance(tree, tuple):
        return variables[NAMES.index(tree)] if isinstance(tree, str) else constant(tree)
    rule = RULES[tree[0]]
    pairs = zip(rule.operands, tree[1:], strict=True)
    return function_of(rule)(*(_fold(t, variables, constant, function_of) if k in "nt" else t for k, t in pairs))


def _tree(dice, kind, depth, made):
    if kind in "cpw":
        return dice.choice({"c": _CONSTANTS, "p": (1, 2, 2, 3, 4, 4, 6, 8, 12, 16, 32), "w": (1, 2, 3, 4, 8, 13)}[kind])
    if made[kind] and dice.random() < 0.25:  # most shortcuts apply only where a piece comes twice
        return dice.choice(made[kind])
    if kind == "n" and (depth <= 0 or dice.random() < 0.15):
        return dice.choice(NAMES) if dice.random() < 0.8 else dice.choice(_CONSTANTS)
    name = dice.choice(list(NUMBERS) if kind == "n" else list(TRUTHS)[: None if depth > 1 else 6])
    made[kind].append((name, *(_tree(dice, operand, depth - 1, made) for operand in RULES[name].operands)))
    return made[kind][-1]


def random_recipe(dice, kind, depth=3):
    """`kind` is "n" for a number and "t" for a truth value."""
    return Recipe(_tree(dice, kind, depth, {"n": [], "t": []}), tuple(dice.choice(_RANGES) for _ in NAMES))


_AS_RULE = {
    Op.APPLY: "function", Op.QUOT: "quot", Op.REM: "rem", Op.ITE: "ite", Op.NOT: "not",
    Op.DIV: "div", Op.MOD: "mod", Op.AND: "and", Op.OR: "or", Op.XOR: "xor",
}  # fmt: skip


def meaning(term, variables, symbolic=False, known=None):
    """A term's value by the rules above, and not by gpurepair's own evaluator. `known` gets those of its pieces."""
    known = {} if known is None else known
    if term not in known:
        args = [meaning(arg, variables, symbolic, known) for arg in term.args]
        known[term] = _apply(term, args, variables, symbolic)
    return known[term]


def _apply(term, args, variables, symbolic):
    match term.op:
        case Op.CONST:
            return z3.BitVecVal(term.value, WIDTH) if symbolic else term.value
        case Op.TRUTH:
            return z3.BoolVal(term.value) if symbolic else term.value
        case Op.VAR:
            return variables[NAMES.index(term.value.name)]
        case Op.SUM:
            return sum(map(operator.mul, args, term.value)) + term.value[-1]
        case Op.PRODUCT:
            return list(itertools.accumulate(args, operator.mul))[-1]
        case Op.LE | Op.EQ:
            return args[0] <= 0 if term.op is Op.LE else args[0] == 0
        case Op.ALL | Op.ANY:
            return ((z3.And if symbolic else all) if term.op is Op.ALL else (z3.Or if symbolic else any))(args)
    rule = RULES[_AS_RULE[term.op]]
    return (rule.z3 if symbolic and rule.z3 else rule.python)(*args, *[term.value][: len(rule.operands) - len(args)])
