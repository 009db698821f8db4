"""A finding in the user's terms: which threads, which element, and why it may be a false alarm."""

from __future__ import annotations

from dataclasses import replace

from gpurepair.engine.summary import Summary
from gpurepair.ir.nodes import Array, Atomic, Fence, Space
from gpurepair.results import Defect, Index, Occurrence, Thread
from gpurepair.solvers.smt import Satisfiability
from gpurepair.symbolic.rewrite import Model, Substitution
from gpurepair.symbolic.terms import Term
from gpurepair.verifier.findings import Finding, Party


def may_be_fenced(finding: Finding, summary: Summary) -> bool:
    """Whether it is a race between blocks, in a kernel that has what a lock-free protocol is made of."""
    if finding.kind != "race" or all(finding.parties[1].view(index) is index for index in summary.inputs.block):
        return False
    return {Fence, Atomic} <= {type(statement) for statement in summary.flow.statements}


def possible_defect(finding: Finding, summary: Summary) -> Defect:
    model = finding.answer.model if finding.answer.found else None
    if finding.answer.outcome is Satisfiability.UNDECIDED:
        approximation = "the solver could not decide it within its limits"
    elif may_be_fenced(finding, summary):
        approximation = "the kernel may order the two with fences and atomics, and such protocols are not modelled"
    elif origin := summary.unknowns.approximation_in(finding.formula):
        approximation = f"it depends on {origin}"
    else:
        approximation = "it did not show when it was replayed"
    array = finding.array
    return Defect(
        finding.kind,
        finding.message,
        tuple(_occurrence(party, summary, model) for party in finding.parties),
        array=array.label if array else None,
        space=array.space if array else None,
        element=_element(array, model(finding.offset)) if array and model and finding.offset else None,
        approximation=approximation,
        specification=finding.specification,
    )


def is_same(seen: Defect, finding: Finding) -> bool:
    """An index that wraps may be seen to at an earlier use than the one that was asked about."""
    return seen.kind == finding.kind and (seen.kind == "overflow" or frozenset(seen.locations) == finding.positions)


def with_allocation(defect: Defect, finding: Finding) -> Defect:
    """Says where a buffer that is overrun gets its size."""
    room, array = finding.room, finding.array
    if finding.kind != "bounds" or room is None or array is None or room.size is None:
        return defect
    if room.position is None:
        extent = "".join(f"[{each}]" for each in array.shape)
        return replace(defect, advice=f"it is declared as {array.label}{extent}" if extent else None)
    verb = "given to the launch" if array.space is Space.SHARED else "allocated"
    place = f"{room.position.file}:{room.position.line}"
    return replace(defect, allocation=room.position, advice=f"'{array.label}' has {room.text} bytes, {verb} at {place}")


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
