"""Watches a run for an index or a loop counter that wraps, by doing its arithmetic on wider integers as well."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from gpurepair.ir.indices import indices_of, overflow_message
from gpurepair.ir.nodes import I32, Assign, Edge, Operand, Statement
from gpurepair.simulator.observer import Observer, Step
from gpurepair.simulator.state import State
from gpurepair.simulator.values import Vector, signed
from gpurepair.simulator.wave import Wave

_WIDE: dict[str, Callable[..., Vector]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "shl": lambda value, amount: value << (amount & 31),
    "select": np.where,
    "copy": operator.pos,
    "trunc": operator.pos,
}


class OverflowCheck(Observer):
    def __init__(self, state: State) -> None:
        self._state = state
        self._uses, self._terms = indices_of(state.plan.kernel)
        self._unsigned = {each.value for each in state.plan.kernel.parameters if not each.signed}
        self._excess: dict[Operand, Vector] = {}
        """For each lane, what a value would be with no wrap, less what it is when read as signed. Absent is 0."""

    def began(self, wave: Wave) -> None:
        self._excess = {}

    def executed(self, step: Step, statement: Statement) -> None:
        if not isinstance(statement, Assign):
            return
        target = statement.target
        for use in self._uses.get(target, ()):
            if use.operand in self._excess or use.operand in self._unsigned:
                number = self._number(step, use.operand)
                wraps = (number >= 1 << 31) | (number < -1 << 31) if use.signed else number >= 1 << 32
                if wraps.any():
                    self._state.report("overflow", overflow_message(use), statement, step.lanes[wraps.argmax()])
        if target.type == I32 and target in self._terms and statement.op in _WIDE:
            wide = _WIDE[statement.op](*(self._number(step, arg) for arg in statement.args))
            self._keep(target, step.lanes, wide - signed(step.read(target), I32))

    def jumped(self, step: Step, edge: Edge, lanes: Vector) -> None:
        if self._excess:
            pairs = zip(self._state.plan.params[edge.target], edge.args, strict=True)
            none = np.zeros(len(lanes), np.int64)
            passed = [(param, self._excess[arg][lanes] if arg in self._excess else none) for param, arg in pairs]
            for param, excess in passed:
                self._keep(param, lanes, excess)

    def _number(self, step: Step, operand: Operand) -> Vector:
        bits = step.read(operand)
        number = (bits if operand in self._unsigned else signed(bits, operand.type)).astype(np.int64)
        return number + self._excess[operand][step.lanes] if operand in self._excess else number

    def _keep(self, variable: Operand, lanes: Vector, excess: Vector) -> None:
        if variable in self._excess or excess.any():
            self._excess.setdefault(variable, np.zeros(self._state.wave.size, np.int64))[lanes] = excess
