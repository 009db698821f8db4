"""Finds the array behind a pointer that was made from an integer.

Inline PTX takes addresses as integers, to which the code adds offsets. Where an integer is one pointer plus values that
owe nothing to any address, the same sum is made again without the pointer, and added to it as an `offset`.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from gpurepair.frontend.llvm.builder import Builder
from gpurepair.frontend.llvm.folding import bytes_constant, root_of
from gpurepair.frontend.llvm.tidy import incoming, tidy
from gpurepair.ir.nodes import I64, PTR, Assign, Block, Const, Edge, Operand, Statement, Var
from gpurepair.ir.operands import map_edges

_ADDRESS_BITS = 32
"""Enough for shared memory."""


def recover_pointers(blocks: list[Block], build: Builder) -> list[Block]:
    definitions = {s.target: s for block in blocks for s in block.statements if isinstance(s, Assign)}
    casts = [cast for cast in definitions.values() if cast.op == "bitcast" and cast.target.type == PTR]
    if not casts:
        return blocks
    recovery = _Recovery(definitions, incoming(blocks), build)
    for cast in casts:
        recovery.trace(cast)
    params = {block.label: block.params for block in blocks}
    return tidy([recovery.rewrite(block, params) for block in blocks])


class _Recovery:
    def __init__(self, definitions: dict[Var, Assign], passed: dict[Var, list[Operand]], build: Builder) -> None:
        self._definitions, self._passed, self._build = definitions, passed, build
        self._tainted = self._find_tainted()
        self._roots: dict[Var, Operand] = {}
        self._distances: dict[Operand, Var] = {}
        """For each integer that holds an address, the variable that holds its distance from the root."""

    def _find_tainted(self) -> set[Operand]:
        """The integers that depend on an address."""
        users: dict[Operand, list[Var]] = defaultdict(list)
        for target, sources in [*((t, s.args) for t, s in self._definitions.items()), *self._passed.items()]:
            for source in sources:
                users[source].append(target)
        pending = [target for target, step in self._definitions.items() if _is_address(step)]
        tainted: set[Operand] = set()
        while pending:
            value = pending.pop()
            if value not in tainted and value.type != PTR:
                tainted.add(value)
                pending += users[value]
        return tainted

    def _carriers(self, value: Var) -> tuple[Operand, ...]:
        """The values whose address this one carries on; none if it does something else with an address."""
        step = self._definitions.get(value)
        if step is None:
            return tuple(self._passed.get(value, ()))
        if step.op in ("trunc", "zext", "select"):
            return step.args[-2:] if value.type.bits >= _ADDRESS_BITS else ()
        tainted = tuple(arg for arg in step.args if arg in self._tainted)
        return (
            tainted if (step.op == "add" and len(tainted) == 1) or (step.op, tainted) == ("sub", step.args[:1]) else ()
        )

    def trace(self, cast: Assign) -> None:
        seen: dict[Var, None] = {}
        roots, pending = set(), [cast.args[0]]
        while pending:
            value = pending.pop()
            if not isinstance(value, Var):
                return
            if value in seen:
                continue
            seen[value] = None
            if (step := self._definitions.get(value)) and _is_address(step):
                roots.add(root_of(step.args[0], self._definitions))
            elif carriers := self._carriers(value):
                pending += carriers
            else:
                return
        if len(roots) == 1:
            self._roots[cast.target] = roots.pop()
            for value in seen:
                self._distances.setdefault(value, self._variable(value))

    def _variable(self, like: Var) -> Var:
        return Var(self._build.names.fresh("distance"), like.type)

    def rewrite(self, block: Block, params: dict[str, tuple[Var, ...]]) -> Block:
        distances = self._distances

        def extend(edge: Edge) -> Edge:
            pairs = zip(edge.args, params[edge.target], strict=True)
            return Edge(edge.target, (*edge.args, *(distances[arg] for arg, param in pairs if param in distances)))

        return Block(
            block.label,
            (*block.params, *(distances[param] for param in block.params if param in distances)),
            tuple(new for statement in block.statements for new in self._statement(statement)),
            map_edges(block.terminator, extend),
        )

    def _statement(self, step: Statement) -> list[Statement]:
        if not isinstance(step, Assign):
            return [step]
        if step.target in self._roots:
            return [replace(step, op="offset", args=(self._roots[step.target], self._distances[step.args[0]]))]
        if step.target not in self._distances:
            return [step]
        distance = self._distances[step.target]
        if _is_address(step):
            return [step, *self._sum_offsets(step, distance)]
        carriers = self._carriers(step.target)
        args = tuple(self._distances[arg] if arg in carriers else arg for arg in step.args)
        return [step, Assign(distance, "sext" if step.op == "zext" else step.op, args, step.position)]

    def _sum_offsets(self, step: Assign, distance: Var) -> list[Assign]:
        total: Operand = bytes_constant(0)
        pointer, sums = step.args[0], []
        while isinstance(pointer, Var) and (link := self._definitions.get(pointer)) and link.op == "offset":
            pointer, part = link.args
            if total != Const(0, I64):
                sums.append(Assign(self._variable(distance), "add", (total, part), step.position))
                part = sums[-1].target
            total = part
        return [*sums, Assign(distance, "copy", (total,), step.position)]


def _is_address(step: Assign) -> bool:
    return step.op == "bitcast" and step.args[0].type == PTR
