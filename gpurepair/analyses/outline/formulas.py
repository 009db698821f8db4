"""Terms as text, and the formulas that bounds are given as."""

from __future__ import annotations

import struct
import sys
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gpurepair.analyses.outline import functions
from gpurepair.analyses.outline.ranges import extreme_of
from gpurepair.errors import UsageError
from gpurepair.symbolic.division import div
from gpurepair.symbolic.terms import Op, Symbol, Term, factors, parts, polynomial, subterms

_CHOICE, _OR, _AND, _BITS, _COMPARISON, _SUM, _PRODUCT, _ATOM = range(8)
_OPERATORS = {Op.QUOT: ("/", _PRODUCT), Op.REM: ("%", _PRODUCT), Op.AND: (" & ", _BITS), Op.OR: (" | ", _BITS)}
_OPERATORS[Op.XOR] = (" ^ ", _BITS)
_UNSIGNED = {1 << 32: "unsigned", 1 << 64: "size_t"}
_FLOATING = {"fadd": " + ", "fsub": " - ", "fmul": "*", "fdiv": "/", "foeq": " == ", "folt": " < ", "fole": " <= "}
_LONGEST_PART = 400


class Printer:
    """Writes C, but that a division by a constant rounds down and a logarithm up."""

    def __init__(self, labels: Mapping[Symbol, str] | None = None, cells: Mapping[Symbol, int] | None = None) -> None:
        self._labels, self._cells = labels or {}, cells or {}
        self._done: dict[Term, tuple[str, int]] = {}

    def __call__(self, term: Term) -> str:
        return self._written(term)[0]

    def _within(self, term: Term, level: int) -> str:
        text, own = self._written(term)
        return "..." if len(text) > _LONGEST_PART else text if own >= level else f"({text})"

    def _written(self, term: Term) -> tuple[str, int]:
        if term not in self._done:
            self._done[term] = self._test(term) if term.is_truth_value else self._number(term)
        return self._done[term]

    def _number(self, term: Term) -> tuple[str, int]:
        args = term.args
        if term.op is Op.CONST:
            return str(term.value), _ATOM if term.value >= 0 else _SUM
        if term.op is Op.SUM:
            return self._sum(term)
        if term.op is Op.PRODUCT:
            return "*".join(sorted((self._within(arg, _ATOM) for arg in args), key=_alphabetical)), _PRODUCT
        if term.op is Op.MOD and term.value in _UNSIGNED:
            return f"{_UNSIGNED[term.value]}({self._within(args[0], _CHOICE)})", _ATOM
        if term.op in (Op.DIV, Op.MOD):
            return f"{self._within(args[0], _PRODUCT)}{'/' if term.op is Op.DIV else '%'}{term.value}", _PRODUCT
        if term.op in _OPERATORS:
            sign, level = _OPERATORS[term.op]
            return f"{self._within(args[0], _PRODUCT)}{sign}{self._within(args[1], _ATOM)}", level
        if term.op is Op.ITE:
            if extreme := extreme_of(term):
                return self._call(extreme, *args[1:])
            return "{} ? {} : {}".format(*(self._within(arg, _OR) for arg in args)), _CHOICE
        return self._symbol(term)

    def _symbol(self, term: Term) -> tuple[str, int]:
        symbol, args = term.value, term.args
        if symbol in self._cells:
            return f"{self._labels[symbol]}[{self._within(div(args[0], self._cells[symbol]), _CHOICE)}]", _ATOM
        if symbol in self._labels or not args:
            return self._labels.get(symbol, symbol.name), _ATOM
        if symbol.name == functions.LOG:
            return self._call(f"log{args[0].value}", args[1])
        if symbol.name in (functions.SHIFTED, functions.DIVIDED):
            return f"{self._within(args[0], _PRODUCT)}/{self._call('pow', *args[1:])[0]}", _PRODUCT
        name = "pow" if symbol.name == functions.POWER else symbol.name.strip("@").partition("#")[0]
        if name in _FLOATING:
            operands = (self._float(arg, symbol) for arg in args)
            return _FLOATING[name].join(operands), _COMPARISON if symbol.hi == 1 else _SUM
        return self._call("int" if name in ("fptosi", "fptoui") else "float" if name.endswith("tofp") else name, *args)

    def _float(self, operand: Term, operation: Symbol) -> str:
        """A constant is a bit pattern, of the type that ends the operation's name."""
        code = {"f32": "f", "f64": "d"}.get(operation.name[-3:])
        if not operand.is_const or code is None:
            return self._within(operand, _PRODUCT)
        size = struct.calcsize(code)
        return f"{struct.unpack(code, (operand.value % 256**size).to_bytes(size, sys.byteorder))[0]:g}"

    def _call(self, name: str, *args: Term) -> tuple[str, int]:
        return f"{name}({', '.join(self._within(arg, _CHOICE) for arg in args)})", _ATOM

    def _sum(self, term: Term) -> tuple[str, int]:
        monomials, constant = parts(term)
        if len(monomials) == 1 and (atom := term.args[0]).op is Op.MOD and (half := atom.value // 2) >= 1 << 31:
            scale = monomials[atom]
            if constant == -half * scale:
                text = self._call("int" if half == 1 << 31 else "long", atom.args[0] - half)[0]
                return (text, _ATOM) if scale == 1 else (f"{scale}*{text}", _PRODUCT if scale > 0 else _SUM)
        items = []
        for monomial, scale in monomials.items():
            text = self._within(monomial, _PRODUCT if abs(scale) == 1 or monomial.op is Op.PRODUCT else _ATOM)
            order = (scale < 0, -len(factors(monomial)), -abs(scale), text)
            items.append((order, scale, text if abs(scale) == 1 else f"{abs(scale)}*{text}"))
        signed = [(scale, text) for _, scale, text in sorted(items)]
        if constant:
            signed.insert(0 if signed[0][0] < 0 < constant else len(signed), (constant, str(abs(constant))))
        text = "".join(f" {'-' if scale < 0 else '+'} {text}" for scale, text in signed)
        return text[3:] if signed[0][0] > 0 else f"-{text[3:]}", _PRODUCT if len(signed) == 1 else _SUM

    def _test(self, term: Term) -> tuple[str, int]:
        if term.op is Op.TRUTH:
            return str(term.value).lower(), _ATOM
        if term.op in (Op.ALL, Op.ANY):
            sign, level = (" && ", _AND) if term.op is Op.ALL else (" || ", _OR)
            return sign.join(sorted(self._within(arg, _COMPARISON) for arg in term.args)), level
        if term.op is Op.NOT and term.args[0].op is not Op.EQ:
            return f"!{self._within(term.args[0], _ATOM)}", _ATOM
        gap, sign = (term.args[0].args[0], "!=") if term.op is Op.NOT else (term.args[0], "==")
        if term.op is not Op.LE and (functions.name_of(gap) or "").partition("#")[0] in _FLOATING and gap.hi == 1:
            return self._written(gap) if sign == "!=" else (f"!{self._within(gap, _ATOM)}", _ATOM)
        monomials, constant = parts(gap)
        if term.op is Op.LE:
            strict = constant == 1 or (constant < 0 and min(monomials.values()) > 0)
            sign, constant = ("<", constant - 1) if strict else ("<=", constant)
        left = polynomial({m: c for m, c in monomials.items() if c > 0})
        right = polynomial({m: -c for m, c in monomials.items() if c < 0})
        if left.is_const:
            left, right, sign = right, left + constant, sign.replace("<", ">")
        else:
            left, right = (left + constant, right) if constant > 0 and not right.is_const else (left, right - constant)
        return f"{self._within(left, _SUM)} {sign} {self._within(right, _SUM)}", _COMPARISON


def _alphabetical(text: str) -> tuple[bool, str]:
    return "(" in text, text


def _degree(term: Term) -> int:
    degrees = [_degree(arg) for arg in term.args]
    if term.op is Op.VAR or term.op is Op.PRODUCT:
        return sum(degrees) if degrees else 1
    if term.op is Op.QUOT:
        return max(degrees[0] - degrees[1], 0)
    return 0 if functions.name_of(term) == functions.LOG else max(degrees, default=0)


@dataclass(frozen=True, repr=False)
class Formula:
    """A number in terms of a kernel's arguments and launch sizes. `str` gives its text."""

    term: Term

    @classmethod
    def of(cls, term: Term | None) -> Formula | int | None:
        """A plain number where the term is one."""
        return None if term is None else int(term.value) if term.is_const else cls(term)

    def __repr__(self) -> str:
        return Printer()(self.term)

    @property
    def degree(self) -> int:
        """As a polynomial; a logarithm has none."""
        return _degree(self.term)

    @property
    def names(self) -> list[str]:
        """The arguments and sizes that it speaks of."""
        return sorted(term.value.name for term in subterms(self.term) if term.op is Op.VAR)

    def at(self, values: Mapping[str, int]) -> int:
        """Its value for these arguments and sizes: `{"n": 1000, "gridDim.x": 4}`."""
        if missing := [name for name in self.names if name not in values]:
            raise UsageError(f"the formula {self} needs a value for {', '.join(missing)}")
        variables = (term for term in subterms(self.term) if term.op is Op.VAR)
        known = {term: np.array([values[term.value.name]], object) for term in variables}
        return int(functions.Values(known)(self.term)[0])
