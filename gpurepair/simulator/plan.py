"""A kernel as a list of segments. Always running the earliest one that has lanes gives the lock-step order."""

from __future__ import annotations

from dataclasses import dataclass, field

from gpurepair.ir import nodes
from gpurepair.ir.flow import Loop, Region, blocks_in, structure
from gpurepair.ir.nodes import Block, Kernel, Operand, Scope, Statement, Var
from gpurepair.ir.operands import is_pipeline_step, operands_of, targets_of, waits_for_lanes
from gpurepair.ir.operations import SPECIFICATION
from gpurepair.simulator import dataflow

_MEETINGS = (nodes.Barrier, nodes.Collective)
_SIGNALS = (nodes.Arrive, nodes.Await)
_IDLE = (nodes.Assign, nodes.Load, nodes.Fence, nodes.Claim, nodes.Site)


@dataclass(eq=False)
class Segment:
    """Part of a block, cut wherever lanes may wait. One with no block is where a loop's lanes gather to go round."""

    block: Block | None
    statements: tuple[Statement, ...]
    loops: tuple[Loop, ...]
    starts_block: bool = False
    barrier: nodes.Barrier | None = None
    """What ends it, if not the block's terminator."""
    collective: nodes.Collective | None = None
    """Or the shuffle or vote that starts the next segment, for which its lanes gather."""
    wait: nodes.Await | nodes.Wait | None = None
    """Or the wait for a phase, or for a warpgroup's matrix products."""
    leaving: bool = True
    """Whether a lane that gets here will exit without meeting another, or trapping."""
    lasting: list[Var] = field(default_factory=list)
    """The variables that it sets for other segments."""
    temporary: list[Var] = field(default_factory=list)


class Plan:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.segments: list[Segment] = []
        self.start: dict[str, int] = {}
        """By label, the first segment of a block."""
        self.loop_end: dict[Loop, int] = {}
        self.loop_at: dict[str, Loop] = {}
        """By the label of its head."""
        self.params = {block.label: block.params for block in kernel.blocks}
        self._add(structure(kernel), ())
        self._find_lasting()
        self._find_leaving()
        self.origins = dataflow.pointer_origins(kernel)
        self.speculative = self._find_speculative()
        """Variables that speak of two threads at once, and so have no value in one."""
        self.has_grid_barrier = any(
            isinstance(statement, _MEETINGS) and statement.scope == Scope.GRID
            for statement in dataflow.statements(kernel)
        )
        self.has_warp_barrier = any(each.barrier and each.barrier.scope == Scope.WARP for each in self.segments)
        self.polling = {loop for loop in self.loop_end if _polls(loop)}
        self.retrying = {loop for loop in self.loop_end if any(map(_may_see_a_signal, _body(loop)))}
        body = list(dataflow.statements(kernel))
        self.has_peers = any(isinstance(each, nodes.Assign) and each.op == "peer" for each in body)
        self.is_pipeline = any(map(is_pipeline_step, body))
        self.is_asynchronous = any(map(_is_asynchronous, body))
        orderings = [each.ordering for each in body if isinstance(each, nodes.Atomic)]
        self.has_flags = bool(orderings) and (
            set(orderings) != {nodes.Ordering.RELAXED} or any(isinstance(each, nodes.Fence) for each in body)
        )
        """Whether its atomics can order its other accesses."""
        self.acts_as_a_block = any(map(_needs_whole_block, body))
        self.has_partial_barrier = any(isinstance(each, nodes.Barrier) and len(each.spaces) == 1 for each in body)

    def _add(self, region: Region, loops: tuple[Loop, ...]) -> None:
        for item in region:
            if isinstance(item, Loop):
                self.loop_at[item.head.label] = item
                self._add(item.body, (*loops, item))
                self.loop_end[item] = len(self.segments)
                self.segments.append(Segment(None, (), (*loops, item)))
                continue
            self.start[item.label] = len(self.segments)
            first, begin = len(self.segments), 0
            for index, statement in enumerate(item.statements):
                if isinstance(statement, nodes.Barrier):
                    self.segments.append(Segment(item, item.statements[begin:index], loops, barrier=statement))
                    begin = index + 1
                elif isinstance(statement, nodes.Collective) and waits_for_lanes(statement):
                    self.segments.append(Segment(item, item.statements[begin:index], loops, collective=statement))
                    begin = index
                elif isinstance(statement, nodes.Await | nodes.Wait) and _blocks(statement):
                    self.segments.append(Segment(item, item.statements[begin:index], loops, wait=statement))
                    begin = index + 1
            self.segments.append(Segment(item, item.statements[begin:], loops))
            self.segments[first].starts_block = True

    def _find_lasting(self) -> None:
        lasting: set[Operand] = set()
        defined = []
        for segment in self.segments:
            here = [target for statement in segment.statements for target in targets_of(statement)]
            used = {operand for statement in segment.statements for operand in operands_of(statement)}
            lasting |= used.difference(here)
            if end := segment.barrier or segment.wait:
                lasting.update(operands_of(end))
            elif segment.block and not segment.collective:
                lasting.update(operands_of(segment.block.terminator))
            defined.append(here)
        for segment, here in zip(self.segments, defined, strict=True):
            for variable in here:
                (segment.lasting if variable in lasting else segment.temporary).append(variable)

    def _find_leaving(self) -> None:
        changed = True
        while changed:
            changed = False
            for segment in reversed(self.segments):
                if segment.leaving and self._stays(segment):
                    segment.leaving, changed = False, True

    def _stays(self, segment: Segment) -> bool:
        if segment.block is None:
            return not self.segments[self.start[segment.loops[-1].head.label]].leaving
        end = segment.block.terminator
        return (
            (segment.barrier or segment.collective or segment.wait) is not None
            or (isinstance(end, nodes.Return) and end.trap)
            or any(not self.segments[self.start[edge.target]].leaving for edge in segment.block.edges)
            or any(isinstance(statement, _MEETINGS + _SIGNALS) for statement in segment.statements)
        )

    def _find_speculative(self) -> set[Operand]:
        found: set[Operand] = set()
        body = [statement for segment in self.segments for statement in segment.statements]
        for statement in body:
            if isinstance(statement, nodes.Assign) and statement.op in SPECIFICATION and statement.op != "enabled":
                found.add(statement.target)
        known = 0
        while len(found) > known:
            known = len(found)
            found.update(param for param, value in dataflow.passed_values(self.kernel) if value in found)
            for statement in body:
                if not found.isdisjoint(operands_of(statement)):
                    found.update(targets_of(statement))
        return found


def _body(loop: Loop) -> list[Statement]:
    return [statement for block in blocks_in(loop.body) for statement in block.statements]


def _polls(loop: Loop) -> bool:
    """Whether the loop can do nothing but wait for another thread to change memory."""
    body = _body(loop)
    return (
        not loop.head.params
        and any(isinstance(statement, nodes.Load) or _may_see_a_signal(statement) for statement in body)
        and all(isinstance(each, _IDLE) or _may_see_a_signal(each) or getattr(each, "unset", False) for each in body)
    )


def _may_see_a_signal(statement: Statement) -> bool:
    return isinstance(statement, nodes.Atomic) or (isinstance(statement, nodes.Await) and not _blocks(statement))


def _blocks(statement: nodes.Await | nodes.Wait) -> bool:
    return statement.outcome is None if isinstance(statement, nodes.Await) else statement.queue == "matrix"


def _is_asynchronous(statement: Statement) -> bool:
    if isinstance(statement, nodes.Copy):
        return statement.mode == "async"
    return isinstance(statement, nodes.BulkCopy | nodes.MatrixRead) or getattr(statement, "copies", False)


def _needs_whole_block(statement: Statement) -> bool:
    """Whether it is simulated only for all the threads of a block at once."""
    if isinstance(statement, nodes.Copy):
        return statement.mode == "group"
    return isinstance(statement, nodes.Collective) and statement.scope is not Scope.WARP
