"""What an access does for ordinary arguments. A bound is a finding only if such a sample shows the waste."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpurepair.analyses.cost.causes import Strides
from gpurepair.analyses.hardware import piece_size
from gpurepair.analyses.outline import Outline, Transfer
from gpurepair.analyses.outline.evaluation import Values
from gpurepair.simulator.values import Vector
from gpurepair.symbolic.functions import is_function
from gpurepair.symbolic.terms import Op, Term, subterms

_ORDINARY = 1024


class Samples:
    """Of the first block, in the first iteration of each loop. Any other number that all lanes share is 1024."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline

    def values(self, term: Term, access: Transfer, threads: Sequence[Vector]) -> Vector | None:
        """For threads with these indices along x, y and z. None if it depends on what a thread has loaded."""
        inputs = self._outline.inputs
        known = {
            index: np.asarray(own) for index, own in zip(inputs.thread, threads, strict=True) if not index.is_const
        }
        firsts = {*inputs.block, *(loop.counter for loop in access.loops)}
        for part in subterms(term):
            if part not in known and (part.op is Op.VAR or (part.op is Op.APPLY and not is_function(part.value))):
                if self._outline.symbols.threads_in(part):
                    return None
                known[part] = np.array([min(max(0 if part in firsts else _ORDINARY, part.lo), part.hi)], object)
        return np.broadcast_to(Values(known)(term), threads[0].shape)

    def request(self, access: Transfer, threads: Sequence[Vector], may: Vector) -> tuple[Vector, Vector] | None:
        """Its offsets, and which of the lanes that `may` be active are."""
        if (offsets := self.values(access.offset, access, threads)) is None:
            return None
        active = may
        for condition in access.conditions:
            passes = self.values(condition, access, threads)
            if passes is not None and (active & (passes != 0)).any():
                active = active & (passes != 0)
        return (offsets % (1 << 40)).astype(np.int64), active

    def strides(self, access: Transfer) -> Strides:
        found = self.values(access.offset, access, list(np.array([[0, 1, 0], [0, 0, 1], [0, 0, 0]])))
        x, y = (
            None if found is None or index.is_const else int(found[axis + 1] - found[0])
            for axis, index in enumerate(self._outline.inputs.thread[:2])
        )
        return Strides(x, y, piece_size(access.statement))
