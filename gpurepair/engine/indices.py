"""The checks that an index does not wrap at a size which the program itself admits."""

from __future__ import annotations

from collections.abc import Callable

from gpurepair.engine.events import Check
from gpurepair.engine.inputs import Inputs
from gpurepair.engine.recorder import Recorder
from gpurepair.engine.unknowns import Unknowns
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.indices import indices_of, overflow_message
from gpurepair.ir.launch import Origin
from gpurepair.ir.nodes import Assign, Operand
from gpurepair.symbolic.division import machine_range
from gpurepair.symbolic.logic import TRUE, le, within
from gpurepair.symbolic.terms import Term

_ENDLESS = 1 << 64


class IndexChecks:
    """Any other wrap is assumed away with the sizes of an outside caller, or is followed exactly."""

    def __init__(self, flow: Dataflow, inputs: Inputs, unknowns: Unknowns, recorder: Recorder) -> None:
        self._uses, self._unknowns, self._recorder = indices_of(flow.kernel).uses, unknowns, recorder
        admitted = inputs.symbols_from(Origin.LIMITED)
        sizes = inputs.block_dim + inputs.grid_dim
        indices = zip(inputs.thread + inputs.block, sizes, strict=True)
        self._admitted = admitted.union(*(index.symbols for index, size in indices if size.symbols <= admitted))

    def check(self, statement: Assign, value_of: Callable[[Operand], Term]) -> None:
        for use in self._uses.get(statement.target, ()):
            value, (lo, hi) = value_of(use.operand), machine_range(32, use.signed)
            # An unsigned index below zero is out of bounds, and is reported as that.
            fits = within(value, lo, hi) if use.signed else le(value, hi)
            counters = value.symbols - self._admitted
            are_bounded = all(each in self._unknowns.counters and each.hi < _ENDLESS for each in counters)
            if fits is not TRUE and not value.is_const and are_bounded and self._loops_are_admitted(value):
                place = self._recorder.place(statement.position)
                check = Check(**place, condition=fits, kind="overflow", message=overflow_message(use))
                self._recorder.events.append(check)

    def _loops_are_admitted(self, value: Term) -> bool:
        """A counter is as large as its loop's limit lets it be."""
        limits = (self._unknowns.limits.get(each) for each in value.symbols - self._admitted)
        return all(each is not None and each - self._unknowns.counters.keys() <= self._admitted for each in limits)
