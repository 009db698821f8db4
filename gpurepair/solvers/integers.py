"""Terms as SMT-LIB text over the integers."""

from __future__ import annotations

from gpurepair.symbolic.division import div, quot
from gpurepair.symbolic.logic import all_of, eq, ge, implies, is_table, le, lt, map_table, ne, within
from gpurepair.symbolic.terms import Op, Symbol, Term, deep_parts_first, monomial_of

_CONNECTIVES = {Op.NOT: "not", Op.ALL: "and", Op.ANY: "or", Op.ITE: "ite", Op.AND: "and", Op.OR: "or", Op.XOR: "xor"}
_WIDEST_SPELLED_OUT = 12


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def division_facts(quotient: Term) -> Term:
    """What defines a `QUOT`."""
    dividend, divisor = quotient.args
    rest = dividend - divisor * quotient
    return all_of(
        (
            implies(eq(divisor, 0), eq(quotient, 0)),
            implies(ge(divisor, 1), all_of((lt(rest, divisor), lt(-rest, divisor)))),
            implies(le(divisor, -1), all_of((lt(rest, -divisor), lt(-rest, -divisor)))),
            implies(all_of((ge(dividend, 0), ne(divisor, 0))), ge(rest, 0)),
            implies(all_of((le(dividend, 0), ne(divisor, 0))), le(rest, 0)),
        )
    )


class IntegerScript:
    """Unless `exact`, products of unknowns and wide bitwise operations are left loose, which only adds models."""

    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.loosened = False
        self.lines: list[str] = []
        self.unknowns: dict[str, Term] = {}
        self._names: dict[Term, str] = {}
        self._functions: dict[tuple[Symbol | tuple[Op, int], int], str] = {}
        self._digits: dict[tuple[Term, int], list[str]] = {}

    def require(self, term: Term) -> None:
        for part in deep_parts_first(term):
            self._name(part)
        self._assert(self._name(term))

    def relate(self, left: Term, right: Term) -> None:
        """State that a product is zero with either factor, and is otherwise at least as far from zero as each."""
        whole, names = self._name(left * right), (self._name(left), self._name(right))
        for (one, other), (a, b) in (((left, right), names), ((right, left), names[::-1])):
            if other.lo <= 0 <= other.hi:
                self._assert(f"(=> (= {b} 0) (= {whole} 0))")
            if other is right:
                self._assert(f"(=> (= {b} 1) (= {whole} {a}))")
            for a_sign, a_test, a_can in ((1, f"(>= {a} 0)", one.hi > 0), (-1, f"(<= {a} 0)", one.lo < 0)):
                for b_sign, b_test, b_can in ((1, f"(>= {b} 1)", other.hi > 0), (-1, f"(<= {b} (- 1))", other.lo < 0)):
                    if a_can and b_can:
                        beyond = f"({'>=' if a_sign == b_sign else '<='} {whole} {a if b_sign > 0 else f'(- {a})'})"
                        self._assert(f"(=> (and {a_test} {b_test}) {beyond})")

    def _assert(self, text: str) -> None:
        self.lines.append(f"(assert {text})")

    def _declare(self, term: Term) -> str:
        name = self._names[term] = f"v{len(self.lines)}"
        self.lines.append(f"(declare-const {name} Int)(assert (<= {_number(term.lo)} {name} {_number(term.hi)}))")
        return name

    def _name(self, term: Term) -> str:
        if (name := self._names.get(term)) is None:
            name = self._encode(term)
            if len(name) > 40:
                text, name = name, f"d{len(self.lines)}"
                self.lines.append(f"(define-fun {name} () {'Bool' if term.is_truth_value else 'Int'} {text})")
            self._names[term] = name
        return name

    def _encode(self, term: Term) -> str:
        op = term.op
        if op is Op.CONST or op is Op.TRUTH:
            return _number(term.value) if op is Op.CONST else str(term.value).lower()
        if op is Op.PRODUCT:
            return self._product(term)
        if op in (Op.DIV, Op.MOD, Op.QUOT, Op.REM):
            return self._division(term)
        if op in (Op.AND, Op.OR, Op.XOR):
            return self._bitwise(term)
        if op is Op.VAR or op is Op.APPLY:
            name = self._application(term, term.value)
            self.unknowns[name] = term
            return name
        args = [self._name(arg) for arg in term.args]
        if op is Op.SUM:
            scaled = (arg if c == 1 else f"(* {_number(c)} {arg})" for arg, c in zip(args, term.value, strict=False))
            return f"(+ {' '.join(scaled)} {_number(term.value[-1])})"
        if op is Op.LE or op is Op.EQ:
            return f"({'<=' if op is Op.LE else '='} {args[0]} 0)"
        return f"({_CONNECTIVES[op]} {' '.join(args)})"

    def _application(self, term: Term, function: Symbol | tuple[Op, int]) -> str:
        args = [self._name(arg) for arg in term.args]
        name = self._declare(term)
        if args:
            if (key := (function, len(args))) not in self._functions:
                self._functions[key] = f"f{len(self._functions)}"
                self.lines.append(f"(declare-fun {self._functions[key]} ({'Int ' * len(args)}) Int)")
            self._assert(f"(= {name} ({self._functions[key]} {' '.join(args)}))")
        return name

    def _product(self, term: Term) -> str:
        for index, atom in enumerate(term.args):
            if is_table(atom):
                return self._name(map_table(atom, monomial_of(term.args[:index] + term.args[index + 1 :]).__mul__))
        args = [self._name(arg) for arg in term.args]
        name = self._declare(term)
        if self.exact:
            self._assert(f"(= {name} (* {' '.join(args)}))")
        else:
            self.loosened = True
        return name

    def _division(self, term: Term) -> str:
        dividend = term.args[0]
        if term.op is Op.MOD:
            rest = dividend - div(dividend, term.value) * term.value
        elif term.op is Op.REM:
            rest = dividend - quot(*term.args) * term.args[1]
        else:
            name = self._declare(term)
            is_floor = term.op is Op.DIV
            self.require(within(dividend - term * term.value, 0, term.value - 1) if is_floor else division_facts(term))
            return name
        name = self._declare(term)
        self._assert(f"(= {name} {self._name(rest)})")
        return name

    def _bitwise(self, term: Term) -> str:
        left, right = (self._name(arg) for arg in term.args)
        name = self._application(term, (term.op, term.value))
        if term.op is Op.AND:
            self._assert(f"(and (<= {name} {left}) (<= {name} {right}))")
        else:
            self._assert(f"(<= {name} (+ {left} {right}))")
            self._assert(f"(and (<= {left} {name}) (<= {right} {name}))" if term.op is Op.OR else
                         f"(= (= {name} 0) (= {left} {right}))")  # fmt: skip
        if self.exact or term.value <= _WIDEST_SPELLED_OUT:
            pairs = zip(*(self._binary(arg, term.value) for arg in term.args), strict=True)
            self._assert(f"(= {name} {_weighted([f'({_CONNECTIVES[term.op]} {a} {b})' for a, b in pairs])})")
        else:
            self.loosened = True
        return name

    def _binary(self, term: Term, count: int) -> list[str]:
        """The digits of a term that lies in `0 .. 2**count - 1`."""
        if (term, count) not in self._digits:
            name = self._name(term)
            digits = self._digits[term, count] = [f"b{len(self.lines)}_{place}" for place in range(count)]
            self.lines.append("".join(f"(declare-const {digit} Bool)" for digit in digits))
            self._assert(f"(= {name} {_weighted(digits)})")
        return self._digits[term, count]


def _weighted(digits: list[str]) -> str:
    return f"(+ 0 {' '.join(f'(ite {digit} {1 << place} 0)' for place, digit in enumerate(digits))})"
