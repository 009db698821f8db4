"""Decides which of a run's defects are real, whatever the values that the simulator had to guess."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from gpurepair.ir import nodes
from gpurepair.ir.nodes import PTR, Block, Operand, Position, Statement
from gpurepair.ir.operands import operands_of, targets_of
from gpurepair.results import Defect, Witness
from gpurepair.simulator import dataflow
from gpurepair.simulator.dataflow import ANYWHERE
from gpurepair.simulator.findings import Finding, Findings
from gpurepair.simulator.layout import Layout
from gpurepair.simulator.plan import Plan

_EVERYWHERE = (-1 << 64, 1 << 64)
_FLAGS = (nodes.Fence, nodes.Atomic)
_ORDERING = (
    nodes.Barrier, nodes.Wait, nodes.Commit, nodes.Initialise, nodes.Arrive, nodes.Await, nodes.ProxyFence,
    nodes.BulkCopy,
)  # fmt: skip


def judge(findings: Findings, plan: Plan, layout: Layout, witness: Witness) -> tuple[Defect, ...]:
    """One defect for each set of positions, those that are confirmed first."""
    if not findings.seen or findings.broken_assumption:
        return ()
    influence = _Influence(plan, layout, findings)
    general = findings.doubt or _first(map(influence.on_occurrence, findings.assumptions.values()))
    defects = []
    for finding in findings.seen.values():
        doubt = finding.defect.approximation or general or influence.on_finding(finding)
        defects.append(replace(finding.defect, confirmed=doubt is None, approximation=doubt, witness=witness))
    distinct: dict[tuple[str, frozenset[Position]], Defect] = {}
    for defect in sorted(defects, key=lambda defect: not defect.confirmed):
        distinct.setdefault((defect.kind, frozenset(defect.locations)), defect)
    return tuple(distinct.values())


def _first(reasons: Iterable[str | None]) -> str | None:
    return next(filter(None, reasons), None)


def _inputs(statement: Statement) -> list[Operand]:
    """An event is only a name: that its number is made up does no harm."""
    return [operand for operand in operands_of(statement) if operand is not getattr(statement, "event", None)]


class _Influence:
    """Follows guessed values through data flow, memory and control flow. Each map gives the guess at fault."""

    def __init__(self, plan: Plan, layout: Layout, findings: Findings) -> None:
        self._plan, self._layout = plan, layout
        self._guesses = {key: reason for key, (_, reason) in findings.guesses.items()}
        self._blocks = {block.label: block for block in plan.kernel.blocks if block.label in plan.start}
        self._home = {id(s): label for label, block in self._blocks.items() for s in block.statements}
        self._values: dict[Operand, str] = {}
        self._spans = dict(findings.spans)
        self._arrays: dict[tuple[int, str], str] = {}
        """By a statement's id and an array that it has written."""
        self._controlled: dict[str, str] = {}
        self._branches: set[str] = set()
        self._on_order: str | None = None
        known = -1 if self._guesses else 0
        while known < (count := self._progress()):
            known = count
            for block in self._blocks.values():
                self._spread(block)

    def _progress(self) -> int:
        widened = sum(span is _EVERYWHERE for span in self._spans.values())
        return len(self._values) + len(self._arrays) + len(self._controlled) + widened

    def on_finding(self, finding: Finding) -> str | None:
        reason = _first(map(self.on_occurrence, finding.statements))
        if finding.defect.kind in ("race", "deadlock"):
            reason = reason or self._on_order or self._on_aliasing(finding)
        if finding.compares_values:
            reason = reason or _first(map(self._on_result, finding.statements))
        return reason

    def on_occurrence(self, statement: Statement) -> str | None:
        """Whether a guess bears on if the statement runs, on where it accesses memory, or on what it checks."""
        data: tuple[Operand, ...] = getattr(statement, "values", ()) + getattr(statement, "args", ())
        if isinstance(statement, nodes.Fill):
            data = (statement.byte,)
        steering = _inputs(statement)
        for operand in data:
            steering.remove(operand)
        return self._controlled.get(self._home[id(statement)]) or _first(map(self._values.get, steering))

    def _on_result(self, statement: Statement) -> str | None:
        """Whether a guess bears on the values that the statement gives or writes."""
        reason = self._guesses.get(id(statement)) or _first(map(self._values.get, _inputs(statement)))
        pointer = dataflow.pointer_read(statement)
        if reason or pointer is None:
            return reason
        return _first(
            reason
            for (writer, array), reason in self._arrays.items()
            if (read := self._spans.get((id(statement), array))) and (written := self._spans[writer, array])
            if read[0] < written[1] and written[0] < read[1]
        )

    def _on_aliasing(self, finding: Finding) -> str | None:
        """A pointer that was cut to 32 bits and widened again no longer says which array it came from."""
        made_up = finding.defect.array == self._layout.arrays[ANYWHERE].label and any(
            isinstance(s, nodes.Assign) and s.op == "bitcast" and s.target.type == PTR != s.args[0].type
            for s in dataflow.statements(self._plan.kernel)
        )
        return "a pointer that was made from an integer" if made_up else None

    def _spread(self, block: Block) -> None:
        control = self._controlled.get(block.label)
        for statement in block.statements:
            reason = self._on_result(statement) or control
            if reason is None:
                continue
            for target in targets_of(statement):
                self._values.setdefault(target, reason)
            if (pointer := dataflow.pointer_written(statement)) is not None:
                self._taint(statement, pointer, reason)
            if isinstance(statement, _ORDERING) or (self._plan.has_flags and isinstance(statement, _FLAGS)):
                self._on_order = self.on_occurrence(statement) or self._on_order
        end = block.terminator
        steered = self._values.get(end.condition) if isinstance(end, nodes.Branch) else None
        for edge in block.edges:
            for param, arg in zip(self._plan.params[edge.target], edge.args, strict=True):
                if reason := self._values.get(arg) or steered or control:
                    self._values.setdefault(param, reason)
        if steered and block.label not in self._branches:
            self._branches.add(block.label)
            for label in self._until_joined(block):
                self._controlled.setdefault(label, steered)

    def _taint(self, statement: Statement, pointer: Operand, reason: str) -> None:
        """If the guess bears on where it writes, or on whether it does, that may be anywhere in its arrays."""
        origins = self._layout.origins(pointer)
        for name in self._layout.arrays if ANYWHERE in origins else origins:
            key = id(statement), name
            if self.on_occurrence(statement):
                self._spans[key] = _EVERYWHERE
            if key in self._spans:
                self._arrays.setdefault(key, reason)

    def _until_joined(self, branch: Block) -> set[str]:
        """The blocks that may run after a branch, before its sides are sure to have met."""
        joins = self._post_dominators[branch.label] - {branch.label}
        found: set[str] = set()
        pending = [branch]
        while pending:
            for edge in pending.pop().edges:
                if edge.target not in joins and edge.target not in found:
                    found.add(edge.target)
                    pending.append(self._blocks[edge.target])
        return found

    @cached_property
    def _post_dominators(self) -> dict[str, frozenset[str]]:
        return dataflow.post_dominators(self._blocks)
