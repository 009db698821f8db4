"""What a kernel's IL does that bears on barriers, in the order in which it does it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gpurepair.ir import nodes
from gpurepair.ir.flow import Loop, blocks_in, structure
from gpurepair.ir.nodes import Kernel, Position, Space, Statement, Terminator
from gpurepair.ir.operands import is_pipeline_step

WRITES = (nodes.Store, nodes.Copy, nodes.Fill, nodes.Touch, nodes.Atomic)
ACCESSES = (nodes.Load, *WRITES)


class Step(NamedTuple):
    statement: Statement | Terminator
    stage: int
    """Steps of a lower stage all run before it, and those of a higher one after. A loop is one stage."""
    in_loop: bool


def steps_of(kernel: Kernel) -> list[Step]:
    """All but pure computation, jumps, and accesses to a thread's own memory."""
    private: set[nodes.Operand] = {nodes.Address(array.name) for array in kernel.arrays if array.space is Space.PRIVATE}
    steps: list[Step] = []
    for item in structure(kernel):
        stage = len(steps)
        for block in blocks_in((item,)):
            for statement in (*block.statements, block.terminator):
                if isinstance(statement, nodes.Assign):
                    if statement.op in ("offset", "copy") and statement.args[0] in private:
                        private.add(statement.target)
                elif not isinstance(statement, nodes.Jump) and not _is_private(statement, private):
                    in_loop = isinstance(item, Loop)
                    steps.append(Step(statement, stage if in_loop else len(steps), in_loop))
    return steps


def _is_private(statement: Statement | Terminator, private: set[nodes.Operand]) -> bool:
    if isinstance(statement, nodes.Copy):
        return {statement.source, statement.destination} <= private
    if isinstance(statement, nodes.Fill):
        return statement.destination in private
    return isinstance(statement, nodes.Load | nodes.Store | nodes.Touch) and statement.pointer in private


def statements_of(kernel: Kernel) -> Iterator[Statement]:
    for block in kernel.blocks:
        yield from block.statements


def sites_between(steps: list[Step], positions: tuple[Position, ...]) -> set[int]:
    """The sites that some run may pass between the accesses at these positions."""
    accesses = [step for step in steps if isinstance(step.statement, ACCESSES)]
    stages = [step.stage for step in accesses if step.statement.position in positions]
    if not set(positions) <= {step.statement.position for step in accesses}:
        stages = [0, len(steps)]
    return {
        step.statement.number
        for step in steps
        if isinstance(step.statement, nodes.Site) and min(stages) <= step.stage <= max(stages)
    }


def has_barrier(kernel: Kernel, scope: nodes.Scope) -> bool:
    return any(isinstance(one, nodes.Barrier) and one.scope is scope for one in statements_of(kernel))


def reason_to_keep_barriers(kernel: Kernel) -> str | None:
    """Why the kernel's barriers may do more than keep apart the accesses that the verifier sees."""
    for statement in statements_of(kernel):
        if isinstance(statement, nodes.Fence | nodes.ProxyFence) or (
            isinstance(statement, nodes.Atomic) and statement.ordering is not nodes.Ordering.RELAXED
        ):
            return "the kernel has a memory fence"
        if is_pipeline_step(statement):
            return "the kernel has split barriers or bulk copies"
        if isinstance(statement, nodes.Collective) and statement.op == "activemask":
            return "the kernel asks which lanes are active"
        if isinstance(statement, nodes.Havoc) and statement.clock:
            return "the kernel reads the clock"
    return "the proof rests on assumptions about code that is not modelled" if kernel.assumptions else None
