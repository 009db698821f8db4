"""Which kernels differ only in the data that they compute, as many instantiations of a template do.

The *skeleton* of a kernel is what is left without the arithmetic that no address, branch, mask or claim depends on,
also through memory. Two kernels with one skeleton make the same accesses between the same barriers, for every input
and schedule. They may still store different values, which matters to threads that write one cell.
"""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import NamedTuple

from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import ANYWHERE, Dataflow
from gpurepair.ir.flow import loops_in
from gpurepair.ir.launch import Launch
from gpurepair.ir.operands import operands_of, targets_of
from gpurepair.ir.records import flattened


class Likeness(NamedTuple):
    digest: bytes
    """Of the skeleton and the launches."""
    functions: tuple[str, ...]
    """The names that positions hold, with their template arguments. Like kernels list theirs in the same order."""


def likeness(kernel: il.Kernel, launches: Sequence[Launch]) -> Likeness:
    skeleton = _Skeleton(Dataflow(kernel), any(each.aliases or each.overlaps for each in launches))
    functions: dict[str, int] = {}
    numbers: dict[il.Var, int] = {}

    def position(place: il.Position) -> Hashable:
        function = functions.setdefault(place.function, len(functions))
        return *place[:3], function, place.caller and position(place.caller)

    def variable(var: il.Var) -> Hashable:
        number = numbers.setdefault(var, len(numbers))
        if var in skeleton.relevant:
            return number, str(var.type), kernel.names.get(var.name)
        return number, var.type.bits, var.type == il.PTR

    arrays = tuple(
        each if each.name in skeleton.read else replace(each, element=None, signed=True) for each in kernel.arrays
    )
    heading = replace(kernel, name="", symbol="", arrays=arrays, blocks=(), names={}, architectures=())
    # A witness gives each argument in its own type.
    types = [str(each.value.type) for each in kernel.parameters]
    whole = flattened((heading, types, [*skeleton.parts()], launches), {il.Position: position, il.Var: variable})
    return Likeness(hashlib.sha256(repr(whole).encode()).digest(), tuple(functions))


def _split(statement: il.Statement) -> tuple[il.Statement, tuple[il.Operand, ...]]:
    """The statement without the values that it only passes on, and those."""
    if isinstance(statement, il.Store):
        return replace(statement, values=()), statement.values
    if isinstance(statement, il.Collective) or (isinstance(statement, il.Atomic) and statement.target.type.is_float):
        return replace(statement, args=()), statement.args
    return statement, ()


class _Skeleton:
    def __init__(self, flow: Dataflow, may_overlap: bool) -> None:
        self._flow = flow
        self._loops = {loop.head.label: loop for loop in loops_in(flow.region)}
        outside = {each.name for each in flow.kernel.arrays if each.space in (il.Space.GLOBAL, il.Space.CONSTANT)}
        self._overlapping = outside if may_overlap else set()
        self.relevant: set[il.Var] = set()
        self.read: set[str] = set()
        """The arrays whose contents something relevant may depend on."""
        self._destinations: dict[str, il.Edge] = {}
        """For each block that does nothing relevant on the way there, where it leads."""
        # Which lanes are together may depend on any branch.
        self._keeps_branches = any(isinstance(s, il.Collective) and s.op == "activemask" for s in flow.statements)
        self._effects = [_split(each) for each in flow.statements if not isinstance(each, il.Assign)]
        before = None
        while before != (before := (len(self.relevant), len(self.read))):
            self.relevant = flow.sources([*self.relevant, *self._roots()])
        self._origins = self._find_origins()

    def _roots(self) -> Iterator[il.Operand]:
        for statement, data in self._effects:
            yield from (operands := operands_of(statement))
            if not isinstance(statement, il.Load | il.Store | il.Atomic) or self._is_used(statement):
                self.read.update(*(self._arrays(each) for each in operands if each.type == il.PTR))
            yield from data if self._data_matters(statement) else ()
        self._find_destinations()
        for block in self._flow.blocks.values():
            if isinstance(end := block.terminator, il.Branch) and self._decides(block):
                yield end.condition

    def _is_used(self, statement: il.Statement) -> bool:
        return not self.relevant.isdisjoint(targets_of(statement))

    def _data_matters(self, statement: il.Statement) -> bool:
        is_read = isinstance(statement, il.Store | il.Atomic) and self.read & self._arrays(statement.pointer)
        return bool(is_read) or self._is_used(statement)

    def _arrays(self, pointer: il.Operand) -> set[str]:
        arrays = self._flow.targets(pointer)
        if not arrays or ANYWHERE in arrays:
            return {ANYWHERE, *(each.name for each in self._flow.kernel.arrays)}
        return arrays if self._overlapping.isdisjoint(arrays) else arrays | self._overlapping

    def _is_kept(self, statement: il.Statement) -> bool:
        return not isinstance(statement, il.Assign | il.Havoc) or statement.target in self.relevant

    def _find_destinations(self) -> None:
        self._destinations = {}
        for label, block in reversed(self._flow.blocks.items()):
            is_idle = self.relevant.isdisjoint(block.params) and not any(map(self._is_kept, block.statements))
            if is_idle and block.edges and label not in self._loops and not self._decides(block):
                self._destinations[label] = self._followed(block.edges[0])

    def _followed(self, edge: il.Edge) -> il.Edge:
        """With the relevant arguments alone."""
        pairs = zip(edge.args, self._flow.blocks[edge.target].params, strict=True)
        kept = tuple(arg for arg, param in pairs if param in self.relevant)
        return self._destinations.get(edge.target) or il.Edge(edge.target, kept)

    def _decides(self, block: il.Block) -> bool:
        return len(block.edges) > 1 and (self._keeps_branches or len({*map(self._followed, block.edges)}) > 1)

    def _find_origins(self) -> dict[il.Operand, int]:
        """For each value, a bit for each load or the like, and for each unset value, that it is computed from.

        Whether a value that was never set is used may be a verdict's concern.
        """
        flow = self._flow
        origins: dict[il.Operand, int] = defaultdict(int)
        made = (target for each in flow.statements if not isinstance(each, il.Assign) for target in targets_of(each))
        for place, target in enumerate(each for each in made if not isinstance(flow.definitions[each], il.Havoc)):
            origins[target] = 2 << place
        origins.update((each.target, int(each.unset)) for each in flow.statements if isinstance(each, il.Havoc))
        steps: list[tuple[il.Var, Sequence[il.Operand]]] = []
        for block in flow.blocks.values():
            steps += [(param, flow.incoming[param]) for param in block.params]
            steps += [(each.target, each.args) for each in block.statements if isinstance(each, il.Assign)]
        changed = True
        while changed:
            changed = False
            for target, args in steps:
                bits = reduce(or_, (origins[arg] for arg in args), 0)
                changed |= bits != origins[target]
                origins[target] = bits
        return origins

    def parts(self) -> Iterator[object]:
        """A block that only the one before it leads to goes on from that, so that a branch that went leaves no seam."""
        entry = next(iter(self._flow.blocks))
        blocks = [
            each for each in self._flow.blocks.values() if each.label not in self._destinations or each.label == entry
        ]
        edges = {each.label: [*map(self._followed, each.edges[: 1 + self._decides(each)])] for each in blocks}
        entries = Counter(edge.target for leaving in edges.values() for edge in leaving)
        joined = {
            following.label
            for block, following in pairwise(blocks)
            if edges[block.label] == [il.Edge(following.label)] and entries[following.label] == 1
        }
        numbers = {label: number for number, label in enumerate(b.label for b in blocks if b.label not in joined)}
        for block in blocks:
            if block.label not in joined:
                loop = self._loops.get(block.label)
                yield [param for param in block.params if param in self.relevant], loop and loop.position
            yield from map(self._without_data, filter(self._is_kept, block.statements))
            if len(leaving := edges[block.label]) != 1:
                end = block.terminator
                yield (end.condition, end.position) if isinstance(end, il.Branch) else end
            yield from ((numbers[edge.target], edge.args) for edge in leaving if edge.target not in joined)
        ends = (block.terminator for block in self._flow.blocks.values())
        yield hex(reduce(or_, (self._origins[end.condition] for end in ends if isinstance(end, il.Branch)), 0))

    def _without_data(self, statement: il.Statement) -> object:
        bare, data = _split(statement)
        if not data or self._data_matters(statement):
            return statement
        return bare, [(each.type.bits, each.type == il.PTR, hex(self._origins[each])) for each in data]
