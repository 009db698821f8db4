"""Whether two indices into a table of pointers may be equal: `i % 2` and `(i + 1) % 2` are not."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod

from gpurepair.frontend.host.evaluator.symbols import Symbols
from gpurepair.frontend.host.formulas import evaluate, make, names_in, subformulas, substitute
from gpurepair.ir.launch import Expression

_MAX_TRIALS = 2000
_MAX_LOOPS = 3


def may_equal(one: Expression, other: Expression, facts: Sequence[Expression], symbols: Symbols) -> bool:
    return _may_hold(make("==", one, other), facts, symbols, _MAX_LOOPS)


def _may_hold(test: Expression, facts: Sequence[Expression], symbols: Symbols, loops: int) -> bool:
    """By induction, it does not if it fails when a loop starts, and an iteration keeps it so."""
    if not _has_example(test, facts, symbols):
        return False
    carried = {name: symbols.carried[name] for name in names_in(test) if name in symbols.carried}
    if not carried or not loops:
        return True
    innermost = max(each.loop for each in carried.values())
    carried = {name: each for name, each in carried.items() if each.loop == innermost}
    first = substitute(test, {name: each.first for name, each in carried.items()})
    following = substitute(test, {name: each.following for name, each in carried.items()})
    return _may_hold(first, (), symbols, loops - 1) or _has_example(following, [make("!", test)], symbols)


def _has_example(test: Expression, facts: Sequence[Expression], symbols: Symbols) -> bool:
    """Tries small numbers, and those near the constants in the test and the facts."""
    names = sorted(names_in(test))
    tests = [test, *(fact for fact in facts if names_in(fact) <= names_in(test))]
    constants = {arg for each in tests for part in subformulas(each) for arg in part.args if isinstance(arg, int)}
    near = {*range(9), *(constant + step for constant in constants for step in (-1, 0, 1))}
    candidates = [_candidates(name, near, symbols) for name in names]
    if prod(map(len, candidates)) > _MAX_TRIALS:
        return True
    trials = (dict(zip(names, values, strict=True)) for values in product(*candidates))
    return any(all(evaluate(each, trial) != 0 for each in tests) for trial in trials)


def _candidates(name: str, near: set[int], symbols: Symbols) -> Sequence[int]:
    symbol = symbols.table[name]
    if symbol.test_value is not None:
        return [symbol.test_value]
    low, high = symbol.range
    return symbol.choices or sorted({min(max(value, low, 0), high) for value in near})
