"""What a launch's conditions say of the values that a kernel reads from its input."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from gpurepair.engine.inputs import Inputs, holds
from gpurepair.engine.overflow import Overflow
from gpurepair.engine.recorder import Recorder
from gpurepair.ir.launch import ELEMENT, Contents
from gpurepair.ir.nodes import Array
from gpurepair.symbolic.division import div
from gpurepair.symbolic.logic import TRUE, all_of, any_of, eq, implies, le, ne
from gpurepair.symbolic.terms import Op, Symbol, Term, apply, subterms, variable


def largest(array: Array) -> Term:
    """Stands for the elements of an input in a bound."""
    return variable(f"each({array.label})", -1 if array.signed else 0, 1 << 8)


class InputContents:
    def __init__(self, inputs: Inputs, recorder: Recorder, overflow: Overflow) -> None:
        self._inputs, self._recorder, self._overflow = inputs, recorder, overflow
        self._symbols: dict[str, Symbol] = {}
        """The unknown function for what each array with a condition holds at the start."""
        self._tests: dict[Term, Term] = {}

    def on_read(self, array: Array, value: Term) -> None:
        """The thread has read an element of the array, which nothing has written yet."""
        conditions = [each for each in self._inputs.launch.contents if array.name in each.arrays]
        if not conditions:
            return
        self._symbols[array.name] = value.value
        self._overflow.limit(value.value, {largest(array): 1})
        tests = self._tests[value] = all_of(self._test(each, value) for each in conditions if each.kind == "each")
        self._recorder.learn(all_of((_was_read(array.name, value), tests)), value.value)

    def of_element(self, value: Term) -> Term:
        """What holds of a value that `on_read` was given, for a thread that reads it."""
        return self._tests.get(value, TRUE)

    def facts(self, formula: Term) -> Term:
        """About each two elements in the formula. It may mention elements that no thread reads, which are free."""
        if formula.symbols.isdisjoint(self._symbols.values()):
            return TRUE
        conditions = (each for each in self._inputs.launch.contents if each.kind != "each")
        return all_of(fact for each in conditions for fact in self._of_pairs(each, formula))

    def _of_pairs(self, condition: Contents, formula: Term) -> Iterator[Term]:
        if not self._symbols.keys() >= set(condition.arrays):
            return
        first, *others = (self._inputs.arrays[name] for name in condition.arrays)
        if others and any(self._inputs.owner[name] != name for name in condition.arrays):
            return
        for one, other in combinations(elements_in(formula, self._symbols[first.name]), 2):
            pairs = {first.name: (one, other)}
            for array in others:
                places = (div(each.args[-1], first.element_size) * array.element_size for each in (one, other))
                a, b = (apply(self._symbols[array.name], (place,)) for place in places)
                pairs[array.name] = a, b
            read = all_of(_was_read(name, each) for name, pair in pairs.items() for each in pair)
            yield implies(read, relation(condition, list(pairs.values()), self._test(condition, one)))

    def _test(self, condition: Contents, value: Term) -> Term:
        return holds(condition.test, self._inputs.names | {ELEMENT: value})


def elements_in(formula: Term, contents: Symbol) -> list[Term]:
    return [term for term in subterms(formula) if term.op is Op.APPLY and term.value == contents]


def relation(condition: Contents, pairs: list[tuple[Term, Term]], counts: Term) -> Term:
    """What it says of two elements of each of its arrays. `counts` is its test of the first."""
    one, other = pairs[0]
    here, there = one.args[-1], other.args[-1]
    if condition.kind == "ascending":
        return all_of((implies(le(here, there), le(one, other)), implies(le(there, here), le(other, one))))
    return implies(all_of((ne(here, there), counts)), any_of(ne(a, b) for a, b in pairs))


def _was_read(array: str, element: Term) -> Term:
    return eq(apply(Symbol(f"{array} was read", 0, 1), element.args), 1)
