"""Whether shared memory is written before it is read.

A write counts if it comes first in lock-step. One that no barrier then orders before the read is a race.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from math import gcd

from gpurepair.engine.events import Access, Event
from gpurepair.engine.summary import Summary
from gpurepair.ir import nodes as il
from gpurepair.ir.graphs import reachable
from gpurepair.ir.operands import inputs_of, targets_of
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, any_of, either, lt, negate
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Term, constant_of, content, variable
from gpurepair.verifier.families import Family
from gpurepair.verifier.findings import Finding, Party
from gpurepair.verifier.writers import Write, Writers

InSetting = Callable[[Term, Event], Term]
"""Adds the launch's conditions, and what is known at the event."""

_MOST_WRITES = 48


class Initialisation:
    def __init__(self, summary: Summary, solver: Solver, in_setting: InSetting) -> None:
        self._summary, self._flow, self._solver, self._in_setting = summary, summary.flow, solver, in_setting
        self._uses: dict[int, Term] = {}

    def findings(self) -> Iterator[Finding]:
        by_array: dict[il.Array, list[Access]] = defaultdict(list)
        for access in self._summary.accesses:
            if access.array and access.array.space is il.Space.SHARED:
                by_array[access.array].append(access)
        for array, accesses in by_array.items():
            stores = [access for access in accesses if self._initialises(access)]
            reads: dict[object, list[Access]] = defaultdict(list)
            for access in accesses:
                if access.kind != "write" and (used := self._is_used(access)) is not FALSE:
                    earlier = sum(store.index < access.index for store in stores)
                    reads[_shape(access), access.guard, earlier, used].append(access)
            for members in reads.values():
                yield from self._check(array, Family(members), stores, self._is_used(members[0]))

    def _initialises(self, access: Access) -> bool:
        """Not if it only may go to this array."""
        is_sure = access.offset.symbols.isdisjoint(self._summary.unknowns.pointers)
        statement = access.statement
        return is_sure and (statement.op == "exchange" if isinstance(statement, il.Atomic) else access.kind == "write")

    def _check(self, array: il.Array, family: Family, stores: list[Access], used: Term) -> Iterator[Finding]:
        read, solver = family.proxy, self._solver
        unit = gcd(*(content(term) for each in (read, *stores) for term in (each.offset, each.size))) or 1
        inner = variable("byte#", 0, max(read.size.hi - 1, 0) // unit) * unit
        writers = Writers(self._summary.inputs, read, read.offset + inner)
        before = _merged([each for each in stores if each.index < read.index])
        looped = _merged([each for each in stores if each.loops and each.loops[0] in read.loops])
        formula, answer = all_of((read.context, lt(inner, read.size), used)), None
        for written, writes, earlier in (
            (writers.guessed, before[:2], False),
            (writers.guessed, before[2:], False),
            (writers.enumerated, before, False),
            (writers.guessed, looped, True),
            (writers.enumerated, looped, True),
        ):
            solver.deadline.check()
            narrower = all_of((formula, *(negate(written(each, earlier)) for each in writes[:_MOST_WRITES])))
            if narrower is not formula or answer is None:
                formula = narrower
                if (answer := solver.solve_quickly(self._in_setting(formula, read))).impossible:
                    return
        if len(family.members) > 1:
            for half in family.halves:
                if finding := next(self._check(array, half, stores, used), None):
                    yield finding
                    return
        elif not (answer := solver.solve(formula := self._in_setting(formula, read))).impossible:
            message = f"uninitialised read of '{array.label}'"
            parties = (Party(read, "check", Substitution({})),)
            yield Finding("uninitialised", message, formula, answer, parties, array, read.offset + inner)

    def _is_used(self, read: Access) -> Term:
        """Holds if the value goes anywhere. It may be computed with, and then dropped by a guard on the last store."""
        statement = read.statement
        if not (
            statement.op in ("exchange", "load") if isinstance(statement, il.Atomic) else type(statement) is il.Load
        ):
            return TRUE
        if id(statement) not in self._uses:
            self._uses[id(statement)] = self._guard_of_uses(statement)
        return self._uses[id(statement)]

    def _guard_of_uses(self, statement: il.Statement) -> Term:
        users, sinks = self._dependents
        loaded: list[il.Operand | str] = [*targets_of(statement)]
        ends = [sink for each in reachable(loaded, lambda v: users.get(v, ())) for sink in sinks[each]]
        if not all(isinstance(end, il.Store) for end in ends):
            return TRUE
        stores = {id(end) for end in ends}
        events = (each for each in self._summary.accesses if id(each.statement) in stores)
        return any_of((each.loops[0] if each.loops else each).guard for each in events)

    @cached_property
    def _dependents(
        self,
    ) -> tuple[dict[il.Operand | str, list[il.Operand | str]], dict[il.Operand | str, list[object]]]:
        """For each value and private array, those that are computed from it, and what else it is given to."""
        flow = self._flow
        users: dict[il.Operand | str, list[il.Operand | str]] = defaultdict(list)
        sinks: dict[il.Operand | str, list[object]] = defaultdict(list)
        for param, args in flow.incoming.items():
            for arg in args:
                users[arg].append(param)
        for node in (*flow.statements, *(block.terminator for block in flow.blocks.values())):
            operands: list[il.Operand | str] = list(inputs_of(node))
            if isinstance(node, il.Load | il.Copy):
                operands += flow.targets(node.pointer if isinstance(node, il.Load) else node.source) & flow.private
            arrays = flow.targets(node.pointer) if isinstance(node, il.Store) else None
            for operand in operands:
                if isinstance(node, il.Assign) or (isinstance(node, il.Load) and isinstance(operand, str)):
                    users[operand] += targets_of(node)
                elif arrays and arrays <= flow.private and isinstance(node, il.Store) and operand != node.pointer:
                    users[operand] += arrays
                else:
                    sinks[operand].append(None if arrays and arrays & flow.private else node)
        return users, sinks


def _shape(access: Access) -> object:
    return access.offset - constant_of(access.offset), access.size, access.loops


def _merged(stores: list[Access]) -> list[Write]:
    """The two sides of a branch that write one cell are one write, and so are stores at evenly spaced offsets."""
    by_cell: dict[object, list[Access]] = defaultdict(list)
    for store in stores:
        by_cell[store.offset, store.size, store.loops].append(store)
    by_shape: dict[object, list[Access]] = defaultdict(list)
    for same in by_cell.values():
        whole = replace(same[0], guard=either(each.guard for each in same))
        by_shape[_shape(whole), whole.guard].append(whole)
    writes: list[Write] = []
    for members in by_shape.values():
        family = Family(members)
        is_even = len(members) == (family.own[0].hi + 1 if family.own else 1)
        picker = tuple(variable("member of the writer", 0, each.hi) for each in family.own)
        offset = Substitution(dict(zip(family.own, picker, strict=True)))(family.proxy.offset)
        writes += [Write(replace(family.proxy, offset=offset), picker)] if is_even else map(Write, members)
    return writes
