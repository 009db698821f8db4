"""Watches a run for accesses that miss their buffer, are misaligned, or read what nothing wrote."""

from __future__ import annotations

import numpy as np

from gpurepair.ir.nodes import Array, Atomic, Space
from gpurepair.ir.operands import alignment_of
from gpurepair.results import Defect, DefectKind, Occurrence
from gpurepair.simulator.dataflow import ANYWHERE
from gpurepair.simulator.findings import Finding, element_name
from gpurepair.simulator.layout import Layout
from gpurepair.simulator.observer import Access, Observer, Step
from gpurepair.simulator.state import State
from gpurepair.simulator.values import Vector
from gpurepair.simulator.wave import Wave

_LARGEST_SHARED = 1 << 18


class AccessCheck(Observer):
    def __init__(self, state: State, layout: Layout) -> None:
        self._state, self._layout = state, layout
        self._written: dict[Array, Vector] = {}
        """For each shared array, a row for each block of the wave and a flag for each byte."""
        self.unwritten: dict[Array, dict[int, Finding]] = {}
        """The reads of shared memory that nothing had written. They are defects only if their values matter."""

    def began(self, wave: Wave) -> None:
        self._written = {}

    def accessed(self, step: Step, access: Access) -> None:
        array, offsets = access.array, access.offsets
        if array.name == ANYWHERE:
            return
        lead = self._layout.leads.get(array.name, 0)
        if access.size is not None:
            outside = (offsets < -lead) | (offsets > access.size - access.width)
            self._report("bounds", f"out-of-bounds {access.kind} of '{array.label}'", access, outside)
        align = alignment_of(access.statement)
        if not isinstance(access.statement, Atomic):  # only that demands more than its own width
            align = min(align, access.width & -access.width)
        if align > 1:
            message = f"misaligned {alignment_of(access.statement)}-byte {access.kind} of '{array.label}'"
            self._report("alignment", message, access, (offsets + lead) % align != 0)
        if array.space is Space.SHARED:
            self._follow_writes(access)

    def _report(self, kind: DefectKind, message: str, access: Access, faulty: Vector) -> None:
        if faulty.any():
            array, index = access.array, faulty.argmax()
            element = element_name(array, int(access.offsets[index]))
            details = {"array": array.label, "space": array.space, "element": element}
            self._state.report(kind, message, access.statement, access.lanes[index], **details)

    def _follow_writes(self, access: Access) -> None:
        wave, array, statement = self._state.wave, access.array, access.statement
        inside = (access.offsets >= 0) & (access.offsets <= (access.size or _LARGEST_SHARED) - access.width)
        lanes, offsets = access.lanes[inside], access.offsets[inside]
        if not len(lanes):
            return
        written = self._written.get(array, np.zeros((wave.size // wave.stride, 0), bool))
        if (missing := int(offsets.max()) + access.width - written.shape[1]) > 0:
            written = self._written[array] = np.pad(written, ((0, 0), (0, max(missing, written.shape[1]))))
        cells = (lanes // wave.stride)[:, None], offsets[:, None] + np.arange(access.width)
        if access.kind != "write" and (unset := ~written[cells].all(axis=1)).any():
            index = unset.argmax()
            where = Occurrence(statement.position, "check", wave.thread(lanes[index]), self._state.iterations)
            defect = Defect(
                "uninitialised", f"uninitialised read of '{array.label}'", (where,),
                array=array.label, space=array.space, element=element_name(array, int(offsets[index])),
            )  # fmt: skip
            self.unwritten.setdefault(array, {}).setdefault(id(statement), Finding(defect, (statement,)))
        if access.kind != "read":
            written[cells] = True
