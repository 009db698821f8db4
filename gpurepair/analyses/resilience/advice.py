"""Which lines to duplicate: a knapsack, with executions as weight and silent corruption as worth."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpurepair.analyses.resilience.results import Part, Protection

_UNITS = 10_000


def protections(lines: Sequence[Part], budgets: Sequence[float]) -> list[Protection]:
    """The best choice for each budget, to within a ten-thousandth of the executions for each line."""
    executions = np.array([line.executions for line in lines])
    worth = executions * np.array([line.predicted.sdc for line in lines])
    weights = -(-executions * _UNITS // executions.sum())
    best = np.zeros(weights.sum() + 1)
    taken = np.zeros((len(lines), len(best)), bool)
    for index, weight in enumerate(weights):
        with_it = best[:-weight] + worth[index]
        taken[index, weight:] = with_it > best[weight:]
        best[weight:] = np.maximum(best[weight:], with_it)

    def protection(budget: float) -> Protection:
        room, chosen = len(best) - 1 if budget >= 1 else int(budget * _UNITS), []
        for index in reversed(range(len(lines))):
            if taken[index, room]:
                chosen.append(index)
                room -= weights[index]
        cost, coverage = executions[chosen].sum() / executions.sum(), worth[chosen].sum() / (worth.sum() or 1)
        seen = np.array([line.injected.sdc if line.injected else 0 for line in lines])
        measured = float(seen[chosen].sum() / seen.sum()) if seen.any() else None
        positions = tuple(lines[index].position for index in reversed(chosen))
        return Protection(budget, float(cost), float(coverage), positions, measured)

    return [protection(budget) for budget in budgets]
