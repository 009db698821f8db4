"""Shared scalars that a loop carries, such as the ticket that one thread draws for its block in each iteration."""

from __future__ import annotations

from collections.abc import Iterator

from gpurepair.engine.memory import Memory, Version
from gpurepair.engine.recorder import Recorder
from gpurepair.ir.nodes import Array, Space, Type
from gpurepair.symbolic.division import mod
from gpurepair.symbolic.logic import TRUE, all_of, eq, ge, implies
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Op, Symbol, Term

_MOST_CELLS = 4


class CarriedCells:
    """In lock-step, memory at a loop's head is what it was before the loop, or at the end of the last iteration.

    Make one before the loop.
    """

    def __init__(self, memory: Memory, recorder: Recorder) -> None:
        self._memory, self._recorder = memory, recorder
        self._before, self._barrier = dict(memory.versions), memory.last_barrier
        self._heads: dict[str, Version] = {}
        self._cells: list[tuple[Array, Term, Type, Term]] = []
        self._found: list[tuple[Symbol, Term]] = []

    def at_head(self) -> None:
        self._heads = {name: head for name, head in self._memory.versions.items() if head is not self._before[name]}

    def at_end(self, goes_on: Term, counter: Term) -> None:
        memory, previous = self._memory, Substitution({counter: counter - 1})
        for name, head in self._heads.items():
            array = memory.array(name)
            for offset, type_ in list(head.scalars)[:_MOST_CELLS] if array.space is Space.SHARED else ():
                now = memory.load(array, offset, type_, matters=False, version=head)
                if now.op is Op.APPLY:
                    self._cells.append((array, offset, type_, now))
                    passed_on, known = self._read(goes_on, array, offset, type_, memory.versions[name])
                    same = eq(mod(now - previous(passed_on), 1 << type_.bits), 0)
                    self._found.append((now.value, implies(ge(counter, 1), all_of((same, previous(known))))))

    def definitions(self, counter: Term) -> Iterator[tuple[Symbol, Term]]:
        """For when the recorder is back outside the loop."""
        memory, barrier = self._memory, self._memory.last_barrier
        for array, offset, type_, now in self._cells:
            memory.last_barrier = self._barrier
            first, known = self._read(self._recorder.guard, array, offset, type_, self._before[array.name])
            memory.last_barrier = barrier
            yield now.value, implies(eq(counter, 0), all_of((eq(mod(now - first, 1 << type_.bits), 0), known)))
        yield from self._found

    def _read(self, guard: Term, array: Array, offset: Term, type_: Type, version: Version) -> tuple[Term, Term]:
        """The value for a thread of which the guard holds, and what is known of it."""
        recorder = self._recorder
        saved, recorder.guard, recorder.facts = (recorder.guard, recorder.facts), guard, None
        value, known = self._memory.load(array, offset, type_, matters=True, version=version), TRUE
        while fact := recorder.facts:
            known, recorder.facts = all_of((known, fact.term)), fact.earlier
        recorder.guard, recorder.facts = saved
        return value, known
