"""The values of the IL's variables."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from gpurepair.ir.nodes import Const, Operand, Var
from gpurepair.simulator.values import Vector, constant, container
from gpurepair.simulator.wave import Wave


class Registers(dict[Operand, Vector]):
    """Maps an operand to its values in the active lanes.

    Work is in proportion to the active lanes: values are spread over the whole wave only when that set changes.
    """

    def __init__(self, wave: Wave, fixed: dict[Operand, Vector]) -> None:
        super().__init__()
        self.lanes = wave.everyone
        self._wave = wave
        self._fixed = fixed
        self._saved: dict[Operand, Vector] = {}
        self._unsaved: set[Var] = set()

    def __missing__(self, operand: Operand) -> Vector:
        values = self._fixed.get(operand)
        if values is None and isinstance(operand, Const):
            values = self._fixed[operand] = constant(operand.bits, operand.type)
        elif values is None:
            saved = self._saved[operand]
            values = saved if len(saved) == 1 else saved[self.lanes]
        self[operand] = values
        return values

    def retain(self, variables: Iterable[Var]) -> None:
        """Mark variables, just set, that must outlive a change of the active lanes."""
        self._unsaved.update(variables)

    def activate(self, lanes: Vector) -> None:
        if lanes is not self.lanes:
            for variable in self._unsaved:
                self._save(variable)
            self._unsaved.clear()
            self.clear()
            self.lanes = lanes

    def narrow(self, keep: Vector) -> None:
        """Drop some of the active lanes for good."""
        self.update({operand: values[keep] for operand, values in self.items() if len(values) == len(keep)})
        self.lanes = self.lanes[keep]
        if not len(self.lanes):
            self._unsaved.clear()
            self.clear()

    def _save(self, variable: Var) -> None:
        values = self[variable]
        if len(values) == 1 and self.lanes is self._wave.everyone:
            self._saved[variable] = values
            return
        saved = self._saved.get(variable)
        if saved is None or len(saved) == 1:
            first = 0 if saved is None else saved[0]
            saved = self._saved[variable] = np.full(self._wave.size + 1, first, container(variable.type))
        saved[self.lanes] = values
