"""A greedy search for a cheap set that meets every clause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction

Clause = frozenset[int]


def greedy_hitting_set(clauses: Collection[Clause], costs: Mapping[int, int]) -> set[int]:
    """A minimal hitting set, though perhaps not the cheapest. No clause may be empty."""
    chosen: list[int] = []
    unmet = list(clauses)
    while unmet:
        hits = Counter(element for clause in unmet for element in clause)
        chosen.append(min(hits, key=lambda element: (Fraction(costs[element], hits[element]), element)))
        unmet = [clause for clause in unmet if chosen[-1] not in clause]
    return without_spares(chosen, clauses, costs)


def without_spares(chosen: Collection[int], clauses: Collection[Clause], costs: Mapping[int, int]) -> set[int]:
    """Drop what the rest of a hitting set makes needless, dearest first."""
    kept = set(chosen)
    for element in sorted(chosen, key=lambda element: (costs[element], element), reverse=True):
        if all(len(clause & kept) > 1 for clause in clauses if element in clause):
            kept.remove(element)
    return kept


def lower_bound(clauses: Collection[Clause], costs: Mapping[int, int]) -> int:
    """No hitting set costs less: each clause in turn is charged all that its elements can still pay."""
    unspent, total = dict(costs), 0
    for clause in sorted(clauses, key=lambda clause: (len(clause), sorted(clause))):
        charge = min(unspent[element] for element in clause)
        total += charge
        for element in clause:
            unspent[element] -= charge
    return total


def without_dominated(clauses: Sequence[Clause], costs: Mapping[int, int]) -> list[Clause]:
    """A smaller problem with the same least cost. Of elements that are equally good, the lowest stays."""
    clauses = [clause for clause in dict.fromkeys(clauses) if not any(other < clause for other in clauses)]
    hits: dict[int, int] = {}
    for index, clause in enumerate(clauses):
        for element in clause:
            hits[element] = hits.get(element, 0) | 1 << index
    kept: list[int] = []
    for element in sorted(hits, key=lambda element: (costs[element], -hits[element].bit_count(), element)):
        if all(hits[element] & ~hits[better] for better in kept):
            kept.append(element)
    return [clause.intersection(kept) for clause in clauses]
