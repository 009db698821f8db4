"""One thread's summary for one launch."""

from __future__ import annotations

from collections.abc import Iterator, Set
from functools import cached_property

from gpurepair.deadline import Deadline
from gpurepair.ir import nodes as il
from gpurepair.ir.launch import Launch
from gpurepair.options import CheckOptions
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import FALSE, all_of
from gpurepair.symbolic.narrowing import choices, definitions
from gpurepair.symbolic.rewrite import Model, Substitution
from gpurepair.symbolic.terms import Op, Term, const, subterms
from gpurepair.verifier.dataflow import Dataflow
from gpurepair.verifier.events import Access, Event, walk
from gpurepair.verifier.executor import MODEST, Executor, Unrolling
from gpurepair.verifier.inputs import Inputs
from gpurepair.verifier.statements import Statements

_MOST_VARIANTS = 40


class Summary:
    def __init__(
        self,
        flow: Dataflow,
        inputs: Inputs,
        options: CheckOptions,
        unrolling: Unrolling,
        deadline: Deadline,
        doubted: Set[il.Var] = frozenset(),
    ) -> None:
        statements = Statements(flow, inputs, options, doubted)
        executor = Executor(statements, unrolling, deadline)
        executor.run(flow.region)
        self.flow, self.inputs, self.options = flow, inputs, options
        self.events = statements.recorder.events
        self.end = Event(**statements.recorder.place(flow.kernel.position))
        """For the facts that are known when a thread has finished."""
        self.unknowns, self.overflow = statements.unknowns, statements.overflow
        self.cells, self.tickets = statements.memory.cells, statements.tickets
        self.specification = statements.specification
        self.requirements = all_of((inputs.conditions, *statements.requirements))
        self.could_unroll = executor.could_unroll

    @cached_property
    def timeline(self) -> list[Event]:
        return list(walk(self.events))

    @cached_property
    def accesses(self) -> list[Access]:
        return [event for event in self.timeline if isinstance(event, Access)]


def read_inputs(flow: Dataflow, launch: Launch, deadline: Deadline) -> tuple[Inputs, Term]:
    """The launch's unknowns, narrowed by its conditions and the kernel's own, and what these require together."""
    inputs = Inputs(flow.kernel, launch).tightened()
    if (required := _required(flow, inputs, deadline)) is inputs.conditions:
        return inputs, required
    inputs = inputs.tightened(required)
    return inputs, _required(flow, inputs, deadline)


def _required(flow: Dataflow, inputs: Inputs, deadline: Deadline) -> Term:
    claims = [
        (place, statement)
        for place, item in enumerate(flow.region)
        if isinstance(item, il.Block)
        for statement in item.statements
        if isinstance(statement, il.Claim) and statement.kind == "requires"
    ]
    if not claims:
        return inputs.conditions
    statements = Statements(flow, inputs, CheckOptions(strict_overflow=True))
    place, last = claims[-1]
    Executor(statements, MODEST, deadline).run(flow.region[: place + 1], last)
    return all_of((inputs.conditions, *statements.requirements))


def variants_of(flow: Dataflow, launch: Launch, solver: Solver) -> list[Inputs]:
    """The launch, once for each value of an unknown that has few. Empty if its conditions contradict each other.

    With a block size or a power of two fixed, loops unroll exactly and products are linear.
    """
    inputs, required = read_inputs(flow, launch, solver.deadline)
    return list(_split(flow, inputs, required, solver, _MOST_VARIANTS))


def _split(flow: Dataflow, inputs: Inputs, required: Term, solver: Solver, room: int) -> Iterator[Inputs]:
    options = [(unknown, values) for unknown, values in choices(required) if unknown in inputs.unknowns]
    unknown, values = min(options, key=lambda option: len(option[1]), default=(None, []))
    if unknown is None or len(values) > room:
        if is_possible(required, solver) is not False:
            yield inputs
        return
    for value in values:
        if (rest := Substitution({unknown: const(value)})(required)) is not FALSE:
            fixed = inputs.replacing({unknown: const(value)}).tightened(rest)
            yield from _split(flow, fixed, _required(flow, fixed, solver.deadline), solver, room // len(values))


def _guess(formula: Term, size: int) -> Model:
    """Give the variables one size, but for those that an equation then fixes."""
    values = {term: min(max(size, term.lo), term.hi) for term in subterms(formula) if term.op is Op.VAR}
    equations = sorted(definitions(formula), key=lambda equation: equation[1].op is Op.VAR)
    for unknown, value in equations * 2:
        values[unknown] = min(max(Model(values)(value), unknown.lo), unknown.hi)
    return Model(values)


def is_possible(formula: Term, solver: Solver) -> bool | None:
    """None where that is not known."""
    if any(_guess(formula, size)(formula) for size in (1, 64)):
        return True
    answer = solver.solve(formula)
    return True if answer.found else False if answer.impossible else None
