"""A finding in the user's terms: which threads, which element, and why it may be a false alarm."""

from __future__ import annotations

from dataclasses import replace

from gpurepair.engine.summary import Summary
from gpurepair.ir.nodes import Array, Atomic, Fence, Ordering, Space
from gpurepair.results import Defect, Index, Occurrence, Thread
from gpurepair.solvers.smt import Satisfiability
from gpurepair.symbolic.rewrite import Model, Substitution
from gpurepair.symbolic.terms import Term
from gpurepair.verifier.findings import Finding, Party


def has_global_signals(summary: Summary) -> bool:
    """Whether the kernel has what a protocol between blocks is made of."""
    is_fenced = any(isinstance(statement, Fence) for statement in summary.flow.statements)
    outside = (each.statement for each in summary.accesses if not each.array or each.array.space is Space.GLOBAL)
    return any(isinstance(each, Atomic) and (is_fenced or each.ordering is not Ordering.RELAXED) for each in outside)


def is_between_blocks(finding: Finding, summary: Summary) -> bool:
    return finding.kind == "race" and any(finding.parties[-1].view(each) is not each for each in summary.inputs.block)


def possible_defect(finding: Finding, summary: Summary, may_be_fenced: bool = False) -> Defect:
    model = finding.answer.model if finding.answer.found else None
    if finding.answer.outcome is Satisfiability.UNDECIDED:
        approximation = "the solver could not decide it within its limits"
    elif may_be_fenced:
        approximation = "fences and atomics may order the two, in a way that is no plain flag, counter or lock"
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
    """An index may be seen to wrap at an earlier use than the one that was asked about, and a deadlock spreads."""
    places = {each.position for each in seen.occurrences if each.action not in ("start", "exit")}
    return seen.kind == finding.kind and (seen.kind in ("overflow", "deadlock") or places == finding.positions)


def with_allocation(defect: Defect, finding: Finding) -> Defect:
    """Says where a buffer that is overrun gets its size."""
    room, array = finding.room, finding.array
    if room and room.absence and array:
        return replace(defect, advice=f"the pointer that the launch passes for '{array.label}' is {room.absence}")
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
