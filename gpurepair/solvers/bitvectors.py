"""Terms as SMT-LIB text over bit-vectors, each as wide as its interval needs, so that nothing overflows."""

from __future__ import annotations

from gpurepair.symbolic.terms import Op, Symbol, Term, deep_parts_first

_NAMES = {Op.NOT: "not", Op.ALL: "and", Op.ANY: "or", Op.AND: "bvand", Op.OR: "bvor", Op.XOR: "bvxor"}


def width_of(term: Term) -> int:
    return (
        max((~term.lo if term.lo < 0 else term.lo).bit_length(), (~term.hi if term.hi < 0 else term.hi).bit_length())
        + 1
    )


def _number(value: int, width: int) -> str:
    return f"(_ bv{value % (1 << width)} {width})"


def _resize(text: str, old: int, new: int) -> str:
    if new == old:
        return text
    return f"((_ extract {new - 1} 0) {text})" if new < old else f"((_ sign_extend {new - old}) {text})"


class BitVectorScript:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.unknowns: dict[str, Term] = {}
        self.gates = 0
        """About how many adders the products and quotients take."""
        self._names: dict[tuple[Term, int], str] = {}
        self._applications: dict[Symbol, list[tuple[Term, str]]] = {}

    def require(self, term: Term) -> None:
        for part in deep_parts_first(term):
            self._truth(part) if part.is_truth_value else self._low(part, width_of(part))
        self.lines.append(f"(assert {self._truth(term)})")

    def _define(self, key: tuple[Term, int], text: str) -> str:
        name = self._names[key] = f"d{len(self.lines)}"
        self.lines.append(f"(define-fun {name} () {f'(_ BitVec {key[1]})' if key[1] else 'Bool'} {text})")
        return name

    def _truth(self, term: Term) -> str:
        if (name := self._names.get((term, 0))) is not None:
            return name
        if term.op is Op.TRUTH:
            return str(term.value).lower()
        if term.op in _NAMES:
            return self._define((term, 0), f"({_NAMES[term.op]} {' '.join(map(self._truth, term.args))})")
        width = width_of(term.args[0])
        test = "bvsle" if term.op is Op.LE else "="
        return self._define((term, 0), f"({test} {self._low(term.args[0], width)} {_number(0, width)})")

    def _low(self, term: Term, width: int) -> str:
        """The term modulo `2**width`."""
        if term.is_const:
            return _number(term.value, width)
        if (name := self._names.get((term, width))) is not None:
            return name
        full = width_of(term)
        if width > full or (width < full and term.op not in (Op.SUM, Op.PRODUCT, Op.ITE)):
            return _resize(self._low(term, full), full, width)
        return self._define((term, width), self._encode(term, width))

    def _encode(self, term: Term, width: int) -> str:
        op = term.op
        if op is Op.VAR or op is Op.APPLY:
            return self._unknown(term, width)
        if op is Op.ITE:
            return (
                f"(ite {self._truth(term.args[0])} {self._low(term.args[1], width)} {self._low(term.args[2], width)})"
            )
        if op is Op.DIV or op is Op.MOD:
            return self._by_constant(term, width)
        if op is Op.QUOT or op is Op.REM:
            wide = max(map(width_of, term.args)) + 1
            a, b = (self._low(arg, wide) for arg in term.args)
            zero = _number(0, wide)
            self.gates += 2 * wide**2
            text = f"(ite (= {b} {zero}) {zero} (bvsdiv {a} {b}))" if op is Op.QUOT else f"(bvsrem {a} {b})"
            return _resize(text, wide, width)
        args = [self._low(arg, width) for arg in term.args]
        self.gates += (len(args) - 1) * width**2 if op is Op.PRODUCT else 0
        if op is Op.SUM:
            scaled = (f"(bvmul {_number(c, width)} {arg})" for arg, c in zip(args, term.value, strict=False))
            return f"(bvadd {' '.join(scaled)} {_number(term.value[-1], width)})"
        return f"({'bvmul' if op is Op.PRODUCT else _NAMES[op]} {' '.join(args)})"

    def _by_constant(self, term: Term, width: int) -> str:
        dividend, divisor = term.args[0], term.value
        if divisor & divisor - 1 == 0:
            shift = divisor.bit_length() - 1
            if term.op is Op.MOD:
                return f"(concat #b0 {self._low(dividend, shift)})"
            return f"((_ extract {shift + width - 1} {shift}) {self._low(dividend, shift + width)})"
        wide = max(width_of(dividend), divisor.bit_length() + 1) + 1
        a, b = self._low(dividend, wide), _number(divisor, wide)
        if dividend.lo >= 0:
            return _resize(f"({'bvurem' if term.op is Op.MOD else 'bvudiv'} {a} {b})", wide, width)
        rest = f"(bvsmod {a} {b})"
        return _resize(rest if term.op is Op.MOD else f"(bvsdiv (bvsub {a} {rest}) {b})", wide, width)

    def _unknown(self, term: Term, width: int) -> str:
        name = self._names[term, width] = f"v{len(self.lines)}"  # at once: another application's argument may hold it
        self.unknowns[name] = term
        lo, hi = _number(term.lo, width), _number(term.hi, width)
        self.lines.append(
            f"(declare-const {name} (_ BitVec {width}))(assert (and (bvsle {lo} {name}) (bvsle {name} {hi})))"
        )
        others = self._applications.setdefault(term.value, [])
        others.append((term, name))
        for other, other_name in others[:-1]:
            same = " ".join(self._equal(a, b) for a, b in zip(term.args, other.args, strict=True))
            self.lines.append(f"(assert (=> (and true {same}) (= {name} {other_name})))")
        return name

    def _equal(self, left: Term, right: Term) -> str:
        width = max(width_of(left), width_of(right))
        return f"(= {self._low(left, width)} {self._low(right, width)})"
