"""A defect that the solver could not rule out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from gpurepair.engine.events import Event
from gpurepair.ir.nodes import Array, Position
from gpurepair.results import AccessKind, DefectKind
from gpurepair.solvers.smt import Answer
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Term
from gpurepair.verifier.buffers import Room


class Party(NamedTuple):
    event: Event
    action: AccessKind | Literal["barrier", "absent", "check", "wait"]
    view: Substitution
    """Turns the summary's terms into this thread's."""


@dataclass(frozen=True)
class Finding:
    kind: DefectKind
    message: str
    formula: Term
    answer: Answer
    parties: tuple[Party, ...]
    array: Array | None = None
    offset: Term | None = None
    specification: bool = False
    room: Room | None = None
    """The buffer that an access leaves, or is misaligned in."""

    @property
    def is_with_block(self) -> bool:
        """Whether it is the race of one access with the start or the exit of a block."""
        return self.kind == "race" and len(self.parties) == 1

    @property
    def positions(self) -> frozenset[Position]:
        return frozenset(party.event.position for party in self.parties)
