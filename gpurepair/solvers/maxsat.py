"""Hitting sets from python-sat. Elements are positive numbers, and no clause may be empty."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from pysat.examples.rc2 import RC2Stratified
from pysat.formula import WCNF
from pysat.solvers import Solver

from gpurepair.solvers.hitting_set import Clause, without_spares


def cheapest_hitting_set(clauses: Collection[Clause], costs: Mapping[int, int]) -> set[int]:
    """One of least cost, by weighted MaxSAT."""
    elements = sorted(frozenset().union(*clauses))
    formula = WCNF()
    for clause in clauses:
        formula.append(sorted(clause))
    for element in elements:
        if costs[element]:
            formula.append([-element], weight=costs[element])
    if not formula.soft:
        return without_spares(elements, clauses, costs)
    with RC2Stratified(formula) as solver:
        return without_spares(set(solver.compute()).intersection(elements), clauses, costs)


def any_hitting_set(clauses: Collection[Clause], costs: Mapping[int, int]) -> set[int]:
    """A minimal one, by plain SAT."""
    with Solver(bootstrap_with=[sorted(clause) for clause in clauses]) as solver:
        solver.solve()
        return without_spares(frozenset().union(*clauses).intersection(solver.get_model()), clauses, costs)
