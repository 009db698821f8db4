"""Whether a finding rests on values that the checked code does not show.

The list of ordinary conditions is not complete. So a finding that none rules out is a defect only if it does not need
the caller's strides to be at odds with each other, or two elements of an input to happen to be equal.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from gpurepair.diagnose.candidates import Candidates
from gpurepair.diagnose.layouts import readings
from gpurepair.engine.events import Access, Check, Event, Unshared
from gpurepair.engine.summary import Summary
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import ANYWHERE, Dataflow
from gpurepair.ir.launch import Origin
from gpurepair.ir.operands import spans_of
from gpurepair.results import Defect
from gpurepair.symbolic.division import mod
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, conjuncts, eq, truth, within
from gpurepair.symbolic.pieces import divisor_of
from gpurepair.symbolic.terms import (
    ONE,
    ZERO,
    Op,
    Symbol,
    Term,
    factor_out,
    factors,
    monomial_of,
    parts,
    subterms,
    variable,
)
from gpurepair.verifier.findings import Finding
from gpurepair.verifier.strides import ranges_under

_BYTE_VALUES, _FEW_VALUES = 1 << 8, 1 << 16
_ROUND = 64
"""No ordinary condition rules out a size that is a positive multiple of this."""


def unseen_scalars(summary: Summary) -> frozenset[Symbol]:
    inputs = summary.inputs
    sizes = (size.symbols for size in inputs.block_dim + inputs.grid_dim)
    return frozenset(term.value for term in inputs.unknowns).difference(inputs.symbols_from(Origin.INPUT), *sizes)


class Reliance:
    def __init__(self, flow: Dataflow, candidates: Candidates) -> None:
        self._flow, self._candidates = flow, candidates
        outside = (il.Space.GLOBAL, il.Space.CONSTANT)
        self._inputs = {ANYWHERE, *(a.name for a in flow.kernel.arrays if a.space in outside and not a.immutable)}

    def _staged_by(self, statement: il.Statement, summary: Summary) -> set[str]:
        """The shared or private arrays that it copies an input's integers to."""
        if not isinstance(statement, il.Store):
            return set()
        flow = self._flow
        numbers = flow.sources((each for each in statement.values if not each.type.is_float), through_addresses=False)
        loads = (
            load
            for each in numbers
            if isinstance(load := flow.definitions.get(each), il.Load) and not each.type.is_float
        )
        is_input = any(self._is_unseen(summary, name) for load in loads for name in flow.targets(load.pointer))
        return flow.targets(statement.pointer) if is_input else set()

    def has_unseen(self, summary: Summary) -> bool:
        """Whether there is anything for a condition to be about."""
        inputs = summary.inputs
        is_free = None in inputs.launch.block + inputs.launch.grid or bool(inputs.unknowns)
        is_read = any(cell.array.name in self._inputs and cell.array.element for cell in summary.cells.values())
        return is_free or is_read or summary.policy.checks_memory

    def regardless(self, summary: Summary, finding: Finding) -> Term:
        """What makes the finding one for any caller. False if nothing does."""
        unseen, events = unseen_scalars(summary), [party.event for party in finding.parties]
        if finding.kind == "race" and isinstance(events[0], Access) and isinstance(events[1], Access):
            one, other = events[0].offset, finding.parties[1].view(events[1].offset)
            by_data = self._needs_contents(summary, events[0]) and self._needs_contents(summary, events[1])
            same_data = all_of(_same_elements(summary, one, other)) if by_data else TRUE
            if self._is_at_odds_with_itself(events[0]) or self._is_at_odds_with_itself(events[1]):
                return same_data
            gaps = map(Term.__sub__, readings(one), readings(other))
            return all_of((same_data, *(test for gap in gaps for test in _digit_by_digit(gap, unseen))))
        event = events[0]
        access = event.access if isinstance(event, Check) else event if isinstance(event, Access) else None
        if finding.kind == "assertion" and isinstance(event, Check) and event.claim:
            inputs = (symbol for symbol, cell in summary.cells.items() if self._is_unseen(summary, cell.array.name))
            return truth(event.condition.symbols.isdisjoint((*unseen, *inputs)))
        if access is None:
            return TRUE
        if finding.kind == "alignment":
            return all_of(eq(mod(variable(*each), _ROUND), 0) for each in unseen & access.offset.symbols)
        if finding.kind == "uninitialised" and not _is_written_before(summary, access):
            return TRUE
        is_tied = self._candidates.size_covers(finding, access.offset)
        launch = summary.inputs.launch
        has_any_block = finding.kind == "uninitialised" and launch.block_from == "unknown" and None in launch.block
        by_scalars = not (is_tied or unseen.isdisjoint(access.offset.symbols))
        if by_scalars or has_any_block or self._needs_contents(summary, access, keys_count=True):
            return FALSE
        if self._is_limited_by_contents(summary, access):
            return FALSE
        if finding.kind == "uninitialised" and _is_written_for_some_arguments(summary, access, unseen):
            return FALSE
        read = (term for term in subterms(finding.formula) if term.op is Op.APPLY and term.value in summary.cells)
        steering = (term for term in read if self._candidates.input_of(term, summary))
        unseen_elements = (each for each in steering if self._is_unseen(summary, summary.cells[each.value].array.name))
        return all_of(within(each, -_FEW_VALUES, _FEW_VALUES) for each in unseen_elements)

    def _is_limited_by_contents(self, summary: Summary, access: Access) -> bool:
        """Whether the address follows a loop that runs as far as an input's integer says."""
        counters = access.offset.symbols & summary.unknowns.counters.keys()
        limits = (term for test in access.known if test.symbols & counters for term in subterms(test))
        arrays = filter(None, (self._candidates.input_of(term, summary) for term in limits))
        return any(self._is_unseen(summary, array.name) for array in arrays)

    def _is_at_odds_with_itself(self, access: Access) -> bool:
        """Whether a digit of its address outruns the next one's step with any arguments, as an off-by-one does."""
        counterparts = (each for each in self._candidates.counterparts(access) if isinstance(each, Access))
        return any(map(self._candidates.layouts.outruns_a_step, counterparts))

    def is_plain(self, summary: Summary, defect: Defect) -> bool:
        """Whether a defect that a replay shows by the way would be one with any arguments and contents."""
        inputs = summary.inputs
        free = frozenset(term.value for term in inputs.unknowns) - inputs.symbols_from(Origin.INPUT)
        if defect.kind in ("overflow", "alignment") or (
            inputs.launch.block_from == "unknown" and None in inputs.launch.block
        ):
            return False
        if defect.witness and defect.witness.null_pointers:
            return False
        if defect.witness and (defect.kind == "deadlock" or any(each.action == "exit" for each in defect.occurrences)):
            sizes = (name for name, term in inputs.names.items() if term.symbols & free and term.hi >= _ROUND)
            values = (defect.witness.arguments.get(name) for name in sizes)
            return all(value > 0 and value % _ROUND == 0 for value in values if isinstance(value, int))
        for event in (each for each in summary.timeline if each.position in defect.locations):
            event = event.access if isinstance(event, Unshared) else event
            if isinstance(event, Access) and (
                free & event.offset.symbols or self._needs_contents(summary, event, keys_count=defect.kind != "race")
            ):
                return False
            if defect.kind != "race" and not free.isdisjoint(_symbols_of(event)):
                return False
        return defect.kind != "divergence" or inputs.kernel.language != "cuda"

    def _needs_contents(self, summary: Summary, access: Access, keys_count: bool = False) -> bool:
        """Whether the address is made from an input's integers. Unless `keys_count`, not from ones with few values."""
        pointers = (pointer for kind, pointer, _ in spans_of(access.statement) if kind == access.kind)
        loads = (self._flow.definitions.get(each) for each in self._flow.sources(pointers) if not each.type.is_float)
        arrays = (
            self._flow.targets(each.pointer)
            for each in loads
            if isinstance(each, il.Load) or (isinstance(each, il.Atomic) and self._is_one_of_many(each))
        )
        data = frozenset((*summary.cells, *summary.unknowns.origins))
        if data.isdisjoint(access.offset.symbols):
            return False
        read = (access.context.symbols | access.offset.symbols) & summary.cells.keys()
        is_steered = any(self._is_unseen(summary, summary.cells[each].array.name) for each in read)
        sources = set[str]().union(*arrays)
        is_staged = any(self._staged_by(each, summary) & sources for each in self._flow.statements)
        if not (is_steered or is_staged or any(self._is_unseen(summary, name) for name in sources)):
            return False
        plain = self._candidates.plain
        data = frozenset((*plain.cells, *plain.unknowns.origins))
        are_few = [
            _has_few_values(atom, each) and not (keys_count and atom.op is Op.APPLY)
            for each in self._candidates.counterparts(access)
            if isinstance(each, Access)
            for monomial in parts(each.offset)[0]
            for atom in factors(monomial)
            if not data.isdisjoint(atom.symbols)
        ]
        return not are_few or not all(are_few)

    def _is_one_of_many(self, atomic: il.Atomic) -> bool:
        """The counters of a table start where the input says. A single one hands out its numbers wherever it starts."""
        steps = map(self._flow.definitions.get, self._flow.sources([atomic.pointer]))
        return not all(isinstance(each, il.Assign) and each.op == "offset" for each in steps)

    def _is_unseen(self, summary: Summary, array: str) -> bool:
        passed = (each.name for each in self._flow.kernel.parameters if each.value == il.Address(array))
        buffers = summary.inputs.launch.buffers.get(next(passed, ""), ())
        return array in self._inputs and not any(each.sample for each in buffers)


def _has_few_values(atom: Term, access: Access) -> bool:
    """An element of 16 bits may well be an index. One that is cut down to as many, or tested to be small, is a key."""
    lo, hi = ranges_under(access.known).get(atom, (atom.lo, atom.hi))
    return atom.op is Op.REM or hi - lo < (_BYTE_VALUES if atom.op is Op.APPLY else _FEW_VALUES)


def _symbols_of(event: Event) -> frozenset[Symbol]:
    return event.context.symbols | (event.condition.symbols if isinstance(event, Check) else frozenset())


def _is_written_before(summary: Summary, read: Access) -> bool:
    writes = (each for each in summary.accesses if each.array is read.array and each.kind == "write")
    return any(each.index < read.index or (each.loops and each.loops[0] in read.loops) for each in writes)


def _is_written_for_some_arguments(summary: Summary, read: Access, unseen: frozenset[Symbol]) -> bool:
    """Whether a write to the array is guarded by a caller's argument that has no part in the launch's sizes."""
    inputs = summary.inputs
    sizes = frozenset[Symbol]().union(*(each.symbols for each in inputs.block_dim + inputs.grid_dim))
    tied = (test.symbols for test in conjuncts(inputs.conditions) if test.symbols & sizes)
    free = unseen.difference(read.context.symbols, *tied)
    return any(each.context.symbols & free for each in summary.accesses if each.array is read.array and each != read)


def _digit_by_digit(gap: Term, unseen: frozenset[Symbol]) -> Iterator[Term]:
    """That two addresses meet whatever the strides are, and where all the sizes that they are divided by are equal."""
    digits: dict[Term, Term] = defaultdict(lambda: ZERO)
    for monomial, scale in parts(gap)[0].items():
        if (stride := monomial_of(atom for atom in factors(monomial) if atom.symbols <= unseen)) is not ONE:
            digits[stride] += factor_out(monomial, stride)[0] * scale
    yield from (eq(digit, 0) for digit in digits.values() if not digit.is_const)
    for divided in (term for term in parts(gap)[0] if term.op in (Op.DIV, Op.QUOT) and divisor_of(term).is_const):
        yield from _digit_by_digit(divided.args[0], unseen)  # its strides cannot be told apart, so they must not matter
    divisors = (term.args[1] for term in subterms(gap) if term.op in (Op.QUOT, Op.REM))
    sizes = [term for term in subterms(*divisors) if term.op is Op.VAR and term.value in unseen]
    yield from (eq(one, other) for one, other in pairwise(sizes))


def _same_elements(summary: Summary, one: Term, other: Term) -> Iterator[Term]:
    """That two addresses are made from the very same data."""
    data = frozenset((*summary.cells, *summary.unknowns.origins))
    ones, others = ([t for t in subterms(side) if t.op is Op.APPLY and t.value in data] for side in (one, other))
    if sorted(each.value for each in ones) != sorted(each.value for each in others):
        yield FALSE
    for mine in ones:
        alike = (each for each in others if each.value == mine.value)
        yield any_of(all_of(map(eq, mine.args, each.args)) for each in alike)
