"""What the text of a kernel alone shows: where each pointer may point, and which values decide what happens."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from gpurepair.ir import nodes as il
from gpurepair.ir.flow import Loop, Region, block_graph, blocks_in, structure
from gpurepair.ir.graphs import control_dependence, reachable
from gpurepair.ir.operands import operands_of, targets_of
from gpurepair.ir.operations import COMPARISONS, FUNCTION_PREFIX
from gpurepair.ir.provenance import foreign_integers

ANYWHERE = ""
"""In a set of array names: any memory at all."""


def written_pointer(statement: il.Statement) -> il.Operand | None:
    if isinstance(statement, il.Store | il.Atomic | il.Initialise):
        return statement.pointer
    if isinstance(statement, il.Touch):
        return statement.pointer if statement.writes else None
    return statement.destination if isinstance(statement, il.Copy | il.Fill | il.BulkCopy) else None


class Dataflow:
    def __init__(self, kernel: il.Kernel) -> None:
        self.kernel = kernel
        self.region: Region = structure(kernel)
        self.blocks = {block.label: block for block in blocks_in(self.region)}
        self.statements = [statement for block in self.blocks.values() for statement in block.statements]
        self.definitions = {target: statement for statement in self.statements for target in targets_of(statement)}
        self.incoming: dict[il.Var, list[il.Operand]] = defaultdict(list)
        for block in self.blocks.values():
            for edge in block.edges:
                for param, arg in zip(self.blocks[edge.target].params, edge.args, strict=True):
                    self.incoming[param].append(arg)
        self.private = {array.name for array in kernel.arrays if array.space is il.Space.PRIVATE}
        self._points_to: dict[il.Var | str, set[str]] = defaultdict(set)
        """By variable, and by private array for the pointers stored in it."""
        self._written: dict[Loop, frozenset[tuple[str, bool]]] = {}
        self._find_targets()

    def targets(self, operand: il.Operand) -> set[str]:
        """The arrays that it may point into. Empty for null."""
        if isinstance(operand, il.Var):
            return self._points_to.get(operand, set())
        if isinstance(operand, il.Const):
            return {ANYWHERE} if operand.type == il.PTR and operand.bits >> 16 else set()
        return {operand.array}

    def _find_targets(self) -> None:
        for parameter in self.kernel.parameters:
            if isinstance(parameter.value, il.Var) and parameter.value.type == il.PTR:
                self._points_to[parameter.value].add(ANYWHERE)
        self._spread()
        casts = [
            s for s in self.statements if isinstance(s, il.Assign) and s.op == "bitcast" and s.target.type == il.PTR
        ]
        foreign = (
            foreign_integers(self.statements, self.incoming, self.private, ANYWHERE, self.targets) if casts else ()
        )
        if fabricated := [cast.target for cast in casts if not self.targets(cast.target) or cast.args[0] in foreign]:
            for var in fabricated:
                self._points_to[var].add(ANYWHERE)
            self._spread()

    def _spread(self) -> None:
        changed = True
        while changed:
            changed = False
            for holder, arrays in self._flows():
                if arrays and not arrays <= self._points_to[holder]:
                    self._points_to[holder] |= arrays
                    changed = True

    def _flows(self) -> Iterator[tuple[il.Var | str, set[str]]]:
        for block in self.blocks.values():
            for param in block.params:
                yield param, self._union(self.incoming[param])
            for statement in block.statements:
                if isinstance(statement, il.Assign) and not statement.op.startswith(FUNCTION_PREFIX):
                    if statement.op not in COMPARISONS and not statement.target.type.is_float:
                        yield (
                            statement.target,
                            self._union(statement.args[:1] if statement.op in ("offset", "peer") else statement.args),
                        )
                elif isinstance(statement, il.Load):
                    for target in statement.targets:
                        if target.type.bits >= 32 and not target.type.is_float:
                            held = self._held_at(statement.pointer)
                            yield target, held if target.type == il.PTR else held - {ANYWHERE}
                elif isinstance(statement, il.Store | il.Copy):
                    yield from self._stored(statement)
                else:
                    yield from ((target, {ANYWHERE}) for target in targets_of(statement) if target.type == il.PTR)

    def _stored(self, statement: il.Store | il.Copy) -> Iterator[tuple[str, set[str]]]:
        if isinstance(statement, il.Copy):
            pointer, held = statement.destination, self._held_at(statement.source)
        else:
            pointer, held = statement.pointer, self._union(statement.values)
            if any(value.type != il.PTR and not isinstance(value, il.Const) for value in statement.values):
                held.add(ANYWHERE)  # bits that may be read back as a pointer
        arrays = self.targets(pointer)
        return ((array, held) for array in (self.private if ANYWHERE in arrays else arrays & self.private))

    def _held_at(self, pointer: il.Operand) -> set[str]:
        arrays = self.targets(pointer)
        held = set[str]().union(*(self._points_to[array] for array in arrays & self.private))
        return held if arrays <= self.private else held | {ANYWHERE}

    def _union(self, operands: Iterable[il.Operand]) -> set[str]:
        return set[str]().union(*map(self.targets, operands))

    @cached_property
    def in_masks(self) -> set[il.Var]:
        """The variables that a mask of lanes is computed from."""
        masks = (s.mask for s in self.statements if isinstance(s, il.Barrier | il.Collective))
        return self.sources(mask for mask in masks if mask is not None)

    def writes(self, statements: Iterable[il.Statement]) -> frozenset[tuple[str, bool]]:
        """The arrays that they may write, each with whether that write is atomic."""
        return frozenset(
            (array, isinstance(statement, il.Atomic))
            for statement in statements
            if (pointer := written_pointer(statement)) is not None
            for array in self.targets(pointer) or {ANYWHERE}
        )

    def written_in(self, loop: Loop) -> frozenset[tuple[str, bool]]:
        if loop not in self._written:
            self._written[loop] = self.writes(s for block in blocks_in(loop.body) for s in block.statements)
        return self._written[loop]

    def sources(self, operands: Iterable[il.Operand], through_addresses: bool = True) -> set[il.Var]:
        """The variables that these are computed from, themselves included."""
        found = reachable(operands, lambda operand: self._inputs(operand, through_addresses))
        return {operand for operand in found if isinstance(operand, il.Var)}

    def _inputs(self, operand: il.Operand, through_addresses: bool = True) -> Iterable[il.Operand]:
        if not isinstance(operand, il.Var):
            return ()
        if (definition := self.definitions.get(operand)) is None:
            return self.incoming.get(operand, ())
        return operands_of(definition) if through_addresses or not isinstance(definition, il.Load) else ()

    def influences(self, operands: Iterable[il.Operand]) -> set[il.Var]:
        """As `sources`, but also through private arrays, and through the branches that choose a value."""
        choosers, fillers = self._indirect_inputs

        def inputs(operand: il.Operand) -> Iterator[il.Operand]:
            yield from self._inputs(operand)
            yield from choosers.get(operand, ())
            if isinstance(operand, il.Var) and isinstance(load := self.definitions.get(operand), il.Load):
                yield from (each for array in self.targets(load.pointer) for each in fillers.get(array, ()))

        return {operand for operand in reachable(operands, inputs) if isinstance(operand, il.Var)}

    @cached_property
    def _indirect_inputs(self) -> tuple[dict[il.Operand, list[il.Operand]], dict[str, list[il.Operand]]]:
        """The tests that choose the value of a block's parameter, and the operands of each private array's writes."""
        deciders = control_dependence(block_graph(self.region))
        choosers: dict[il.Operand, list[il.Operand]] = defaultdict(list)
        fillers: dict[str, list[il.Operand]] = defaultdict(list)
        for label, block in self.blocks.items():
            ends = (self.blocks[each].terminator for each in (label, *deciders[label]))
            tests = [end.condition for end in ends if isinstance(end, il.Branch)]
            for param in (param for edge in block.edges for param in self.blocks[edge.target].params):
                choosers[param] += tests
            for statement in block.statements:
                for array, _ in self.writes([statement]):
                    fillers[array] += operands_of(statement) if array in self.private else ()
        return choosers, fillers
