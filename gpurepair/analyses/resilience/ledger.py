"""The effects that later uses have given each variable, until the prediction comes back to its definition."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from gpurepair.analyses.resilience import effects
from gpurepair.analyses.resilience.effects import Effect
from gpurepair.ir.nodes import Operand, Type, Var
from gpurepair.simulator.values import Vector

_MOST_USES = 48


def relocated(values: Vector, lanes: Vector, wanted: Vector, absent: float = 0) -> Vector:
    """From an entry for each of `lanes`, on the last axis, to one for each of `wanted`."""
    if lanes is wanted:
        return values
    places = np.minimum(lanes.searchsorted(wanted), len(lanes) - 1)
    found, present = values.take(places, axis=-1), lanes[places] == wanted
    return found if present.all() else np.where(present, found, found.dtype.type(absent))


def moved(effect: Effect, lanes: Vector, wanted: Vector) -> Effect:
    return Effect(relocated(effect.rows, lanes, wanted, effects.nothing(effect.rows.dtype)), effect.spans)


@dataclass(frozen=True)
class Choice:
    """A value that a condition's other answer would pass on, and the effect of an error where it would go."""

    lanes: Vector
    values: Vector
    type: Type
    effect: Effect


class Ledger:
    def __init__(self, defined: set[Var], everyone: Vector) -> None:
        """Only the variables in `defined` can be wrong: the others are the kernel's arguments."""
        self.defined = defined
        self._everyone = everyone
        self._uses: dict[Operand, list[tuple[Vector, Effect]]] = defaultdict(list)

    def add(self, operand: Operand, lanes: Vector, effect: Effect) -> None:
        if operand not in self.defined:
            return
        uses = self._uses[operand]
        uses.append((lanes, effect))
        if len(uses) > _MOST_USES:
            # The newest may still meet the branch that guards them.
            old = [moved(use, its_lanes, self._everyone) for its_lanes, use in uses[: _MOST_USES // 2]]
            uses[: _MOST_USES // 2] = [(self._everyone, effects.combine(old))]

    def take(self, variable: Var, lanes: Vector) -> Effect | None:
        """None if nothing that matters uses it."""
        uses = self._uses.pop(variable, None)
        return effects.combine([moved(use, its_lanes, lanes) for its_lanes, use in uses]) if uses else None
