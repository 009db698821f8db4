"""One thread's summary for one launch."""

from __future__ import annotations

from functools import cached_property

from gpurepair.deadline import Deadline
from gpurepair.engine.events import Access, Event, walk
from gpurepair.engine.executor import Executor
from gpurepair.engine.inputs import Inputs
from gpurepair.engine.policy import Policy
from gpurepair.engine.statements import Statements
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.launch import Launch
from gpurepair.symbolic.logic import all_of
from gpurepair.symbolic.terms import Term


class Summary:
    """Everything that one arbitrary thread may do, as a tree of events."""

    def __init__(self, flow: Dataflow, inputs: Inputs, policy: Policy, deadline: Deadline) -> None:
        statements = Statements(flow, inputs, policy)
        executor = Executor(statements, deadline)
        executor.run(flow.region)
        self.flow, self.inputs, self.policy = flow, inputs, policy
        self.events = statements.recorder.events
        self.end = Event(**statements.recorder.place(flow.kernel.position))
        """For the facts that are known when a thread has finished."""
        self.unknowns, self.overflow = statements.unknowns, statements.overflow
        self.cells, self.tickets = statements.memory.cells, statements.tickets
        self.contents = statements.contents
        self.reads_high_bits = statements.values.reads_high_bits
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
    if (required := requirements_of(flow, inputs, deadline)) is inputs.conditions:
        return inputs, required
    inputs = inputs.tightened(required)
    return inputs, requirements_of(flow, inputs, deadline)


def requirements_of(flow: Dataflow, inputs: Inputs, deadline: Deadline) -> Term:
    """The launch's conditions and the kernel's `requires`. The kernel is run only as far as the last of those."""
    claims = [
        (place, statement)
        for place, item in enumerate(flow.region)
        if isinstance(item, il.Block)
        for statement in item.statements
        if isinstance(statement, il.Claim) and statement.kind == "requires"
    ]
    if not claims:
        return inputs.conditions
    statements = Statements(flow, inputs, Policy())
    place, last = claims[-1]
    Executor(statements, deadline).run(flow.region[: place + 1], last)
    return all_of((inputs.conditions, *statements.requirements))
