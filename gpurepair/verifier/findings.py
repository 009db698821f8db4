"""A defect that the solver could not rule out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from gpurepair.ir.nodes import Array, Atomic, Fence, Position
from gpurepair.results import AccessKind, Defect, DefectKind, Index, Occurrence, Thread
from gpurepair.solvers.smt import Answer, Outcome
from gpurepair.symbolic.rewrite import Model, Substitution
from gpurepair.symbolic.terms import Term
from gpurepair.verifier.events import Event
from gpurepair.verifier.summary import Summary


class Party(NamedTuple):
    event: Event
    action: AccessKind | Literal["barrier", "absent", "check"]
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

    @property
    def positions(self) -> frozenset[Position]:
        return frozenset(party.event.position for party in self.parties)

    def may_be_fenced(self, summary: Summary) -> bool:
        """Whether it is a race between blocks, in a kernel that has what a lock-free protocol is made of."""
        if self.kind != "race" or all(self.parties[1].view(index) is index for index in summary.inputs.block):
            return False
        return {Fence, Atomic} <= {type(statement) for statement in summary.flow.statements}

    def defect(self, summary: Summary) -> Defect:
        """As a possible defect."""
        model = self.answer.model if self.answer.found else None
        if self.answer.outcome is Outcome.UNDECIDED:
            approximation = "the solver could not decide it within its limits"
        elif self.may_be_fenced(summary):
            approximation = "the kernel may order the two with fences and atomics, and such protocols are not modelled"
        elif origin := summary.unknowns.approximation_in(self.formula):
            approximation = f"it depends on {origin}"
        else:
            approximation = "it did not show when it was replayed"
        array = self.array
        return Defect(
            self.kind,
            self.message,
            tuple(_occurrence(party, summary, model) for party in self.parties),
            array=array.label if array else None,
            space=array.space if array else None,
            element=_element(array, model(self.offset)) if array and model and self.offset else None,
            approximation=approximation,
            specification=self.specification,
        )


def index_in(model: Model, terms: tuple[Term, ...], view: Substitution | None = None) -> Index:
    x, y, z = (model(view(term) if view else term) for term in terms)
    return x, y, z


def _occurrence(party: Party, summary: Summary, model: Model | None) -> Occurrence:
    event, action, view = party
    if model is None:
        return Occurrence(event.position, action)
    thread = Thread(index_in(model, summary.inputs.thread, view), index_in(model, summary.inputs.block, view))
    iterations = tuple((loop.position, model(view(loop.counter))) for loop in event.loops)
    return Occurrence(event.position, action, thread, iterations)


def _element(array: Array, offset: int) -> str:
    index, inner = offset // array.element_size, ""
    for extent in reversed(array.shape[1:]):
        index, inner = index // extent, f"[{index % extent}]{inner}"
    is_scalar = not array.shape and array.size == array.element_size and not index
    return array.label if is_scalar else f"{array.label}[{index}]{inner}"
