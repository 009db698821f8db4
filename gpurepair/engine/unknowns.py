"""Fresh unknown functions, for the values that a summary does not spell out.

Every such value is a function of what it may depend on: loop counters, and as much of the thread's identity as is
needed. That two threads agree on it then follows from their agreeing on its arguments.
"""

from __future__ import annotations

from collections.abc import Iterable, Set

from gpurepair.engine.inputs import Inputs
from gpurepair.ir.nodes import PTR, Assign, Position, Type, Var
from gpurepair.symbolic.division import machine_range
from gpurepair.symbolic.logic import as_number
from gpurepair.symbolic.terms import Op, Symbol, Term, apply, by_order, subterms, variable

_MOST_ARGUMENTS = 10


def range_of(type: Type, signed: bool = True) -> tuple[int, int]:
    return machine_range(type.bits, signed and type.bits > 1)


class Unknowns:
    def __init__(self, inputs: Inputs) -> None:
        self._count = 0
        self.varying: set[Symbol] = {index.value for index in inputs.identity}
        """The variables that may differ between two threads."""
        self.origins: dict[Symbol, str] = {}
        """What each approximation stands for."""
        self.variables: dict[Symbol, Var] = {}
        """The IL variable whose value each is, where there is one."""
        self.operations: dict[Symbol, Assign] = {}
        """For the functions that stand for operations, a statement that computes each."""
        self.counters: dict[Symbol, Position] = {}
        self.limits: dict[Symbol, frozenset[Symbol]] = {}
        """For each counter that a test bounds, the unknowns that the bound depends on."""
        self.trip_counts: dict[Symbol, Position] = {}
        """With the loop of each. A loop inside another is run more than once, and so has several."""
        self.pointers: set[Symbol] = {base.value for base in inputs.bases}

    def symbol(self, hint: str, lo: int, hi: int, origin: str | None = None) -> Symbol:
        self._count += 1
        symbol = Symbol(f"{hint}#{self._count}", lo, hi)
        if origin:
            self.origins[symbol] = origin
        return symbol

    def variable(self, hint: str, lo: int, hi: int) -> Term:
        symbol = self.symbol(hint, lo, hi)
        self.varying.add(symbol)
        return variable(*symbol)

    def value(self, hint: str, type: Type, args: Iterable[Term], origin: str | None) -> Term:
        symbol = self.symbol(hint, *range_of(type), origin)
        if type == PTR:
            self.pointers.add(symbol)
        return apply(symbol, args)

    def standing_for(self, var: Var, args: Iterable[Term], origin: str | None) -> Term:
        value = self.value(var.name, var.type, args, origin)
        self.variables[value.value] = var
        return value

    def variables_in(self, terms: Iterable[Term]) -> list[Term]:
        symbols = frozenset[Symbol]().union(*(term.symbols for term in terms))
        return sorted((variable(*symbol) for symbol in symbols & self.varying), key=by_order)

    def dependencies(self, terms: Iterable[Term], local: Set[Symbol]) -> list[Term]:
        """The largest pieces of the terms that may differ between threads and that have no `local` unknown."""
        pending = list(terms)
        seen, found = set(pending), []
        while pending:
            term = pending.pop()
            if self.varying.isdisjoint(term.symbols):
                continue
            if term.op not in (Op.SUM, Op.PRODUCT) and local.isdisjoint(term.symbols):
                found.append(as_number(term))
            else:
                pending += (fresh := [arg for arg in term.args if arg not in seen])
                seen.update(fresh)
        found = sorted(set(found), key=by_order)
        return found if len(found) <= _MOST_ARGUMENTS else self.variables_in(found)

    def is_approximate(self, term: Term) -> bool:
        return not self.origins.keys().isdisjoint(term.symbols)

    def approximation_in(self, formula: Term) -> str | None:
        origins = (self.origins.get(term.value) for term in subterms(formula) if term.op is Op.APPLY)
        return next((origin for origin in origins if origin), None)
