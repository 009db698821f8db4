"""Translation validation for a change of layout: did the edit move an array's elements, and do nothing else?

The two kernels must have the same blocks and, arithmetic aside, the same statements, with operands that are computed
in the same way. Only the addresses of the array's accesses may differ. What is left to show is that each new address is
where the layout puts the old one, and that is written as assertions for the verifier. A layout is one-to-one, so by
induction over the steps of any schedule, both kernels then load the same values and have the same races.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from gpurepair.analyses.cost.layouts import Arithmetic, Layout
from gpurepair.analyses.cost.rewriting import NotEditableError
from gpurepair.analyses.outline.events import transfers_of
from gpurepair.ir import nodes as il
from gpurepair.ir.editing import Body, Code
from gpurepair.ir.flow import blocks_in, structure
from gpurepair.ir.operands import map_edges, map_operands, operands_of, targets_of

_Node = il.Statement | il.Terminator


class _Side:
    """One of the kernels, with its values numbered by how they are computed."""

    def __init__(self, kernel: il.Kernel, numbers: dict[object, int]) -> None:
        self.blocks = list(blocks_in(structure(kernel)))
        self.assigns: dict[il.Operand, il.Assign] = {}
        self._numbers, self._own = numbers, dict[il.Operand, int]()
        for place, block in enumerate(self.blocks):
            self._own |= {param: self._number_for(place, index) for index, param in enumerate(block.params)}
            made = len(block.params)
            for statement in block.statements:
                if isinstance(statement, il.Assign):
                    self.assigns[statement.target] = statement
                    args = map(self.number, statement.args)
                    self._own[statement.target] = self._number_for(statement.op, statement.target.type, *args)
                    continue
                for target in targets_of(statement):
                    self._own[target], made = self._number_for(place, made), made + 1
        self._places = {block.label: str(place) for place, block in enumerate(self.blocks)}

    def _number_for(self, *key: object) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def number(self, operand: il.Operand) -> int:
        return self._own[operand] if operand in self._own else self._number_for(type(operand), operand)

    def shape(self, node: _Node) -> object:
        """All but its operands, its names and its place in the source."""
        node = replace(map_operands(node, lambda operand: il.Const(0, operand.type)), position=il.NOWHERE)
        if isinstance(node, il.Terminator):
            return map_edges(node, lambda edge: edge._replace(target=self._places[edge.target]))
        blank = tuple(il.Var("", target.type) for target in targets_of(node))
        if isinstance(node, il.Load):
            # A compiler may know more of one address than of the other.
            return replace(node, targets=blank, align=1)
        if isinstance(node, il.Store | il.Copy | il.Fill):
            return replace(node, align=1)
        if isinstance(node, il.Claim):
            return replace(node, message="")
        return replace(node, target=blank[0]) if isinstance(node, il.Havoc | il.Atomic | il.Collective) else node

    def path(self, pointer: il.Operand) -> tuple[il.Operand, list[il.Operand]]:
        """The pointer that it starts from, and the distances that are added to that."""
        distances = []
        while (step := self.assigns.get(pointer)) and step.op == "offset":
            pointer, distance = step.args
            distances.append(distance)
        return pointer, distances

    def steps(self, place: int) -> list[_Node]:
        block = self.blocks[place]
        return [*(each for each in block.statements if not isinstance(each, il.Assign)), block.terminator]


class _Validator:
    def __init__(self, old: il.Kernel, new: il.Kernel, label: str, layout: Layout) -> None:
        numbers: dict[object, int] = {}
        self._old, self._new, self._layout = _Side(old, numbers), _Side(new, numbers), layout
        self._body = Body(old)
        self._arrays = {il.Address(a.name): a for a in old.arrays if a.label == label and a.space is il.Space.SHARED}
        self._sizes = {array.name: array.size or 0 for array in new.arrays}
        self._counterparts: dict[il.Operand, il.Operand] = {}
        """For each value of the new kernel that arithmetic does not give, the old kernel's."""
        unchanged = [[a for a in kernel.arrays if il.Address(a.name) not in self._arrays] for kernel in (old, new)]
        if unchanged[0] != unchanged[1] or old.parameters != new.parameters or len(old.blocks) != len(new.blocks):
            raise NotEditableError("the edit would change more than its layout")

    def pairs(self, place: int) -> Iterator[tuple[_Node, _Node]]:
        self._counterparts.update(zip(self._new.blocks[place].params, self._old.blocks[place].params, strict=False))
        for old, new in zip_longest(self._old.steps(place), self._new.steps(place)):
            if old is None or new is None or self._old.shape(old) != self._new.shape(new):
                raise NotEditableError(f"the edit would change what line {(old or new).position.line} does")
            self._counterparts.update(zip(targets_of(new), targets_of(old), strict=True))
            yield old, new

    def is_unchanged(self) -> bool:
        return all(
            list(map(self._old.number, operands_of(old))) == list(map(self._new.number, operands_of(new)))
            for place in range(len(self._old.blocks))
            for old, new in self.pairs(place)
        )

    def obligations(self) -> il.Kernel:
        """The old kernel's arithmetic and control flow, with any values for loads, and an assertion for each access."""
        for side in (self._old, self._new):
            for assign in side.assigns.values():
                self._forbid_escape(side, assign, assign.args[assign.op == "offset" :])
        for place, block in enumerate(self._old.blocks):
            checks = {id(old): self._checks(old, new) for old, new in self.pairs(place)}
            statements = [
                each for old in block.statements for each in (*checks.get(id(old), ()), *_without_memory(old))
            ]
            self._body.set_statements(block.label, statements)
        return self._body.finish()

    def _forbid_escape(self, side: _Side, node: _Node, operands: tuple[il.Operand, ...]) -> None:
        if any(side.path(operand)[0] in self._arrays for operand in operands):
            raise NotEditableError(f"line {node.position.line} uses its address other than for an access")

    def _checks(self, old: _Node, new: _Node) -> list[il.Statement]:
        code, others = Code(self._body, old.position), list(zip(operands_of(old), operands_of(new), strict=True))
        for (_, before, length), (_, after, _) in zip(transfers_of(old), transfers_of(new), strict=True):
            if (start := self._old.path(before)[0]) in self._arrays and self._new.path(after)[0] == start:
                assert isinstance(start, il.Address)
                others.remove((before, after))
                self._assert_moved(code, self._arrays[start], before, after, length)
        self._forbid_escape(self._old, old, tuple(before for before, _ in others))
        if any(self._old.number(before) != self._new.number(after) for before, after in others):
            raise NotEditableError(f"the edit would change a value on line {old.position.line}")
        return code.statements

    def _assert_moved(self, code: Code, array: il.Array, old: il.Operand, new: il.Operand, length: il.Operand) -> None:
        def compute(op: str, left: il.Operand | int, right: il.Operand | int, type_: il.Type = il.I64) -> il.Operand:
            return code.compute(op, type_, *(il.Const(x, il.I64) if isinstance(x, int) else x for x in (left, right)))

        def total(distances: list[il.Operand]) -> il.Operand:
            return compute("add", total(distances[1:]), distances[0]) if distances else il.Const(0, il.I64)

        do = Arithmetic(
            *(lambda a, b, *_, op=op: compute(op, a, b) for op in ("add", "sub", "mul", "udiv", "urem", "xor"))
        )
        copies: dict[il.Operand, il.Operand] = {}
        before = total(self._old.path(old)[1])
        after = total([self._recomputed(code, each, copies) for each in self._new.path(new)[1]])
        run, length = self._layout.run(array), code.resized(length, il.I64)
        claims: list[tuple[str, il.Operand, il.Operand | int]] = [
            ("ult", before, array.size or 0),
            ("ule", do.add(do.mod(before, run), length), run),
            ("eq", after, self._layout.move(before, array, do)),
            ("ule", do.add(after, length), self._sizes[array.name]),
            # A vector that was aligned stays so.
            ("eq", do.mod(before, _alignment(length)), do.mod(after, _alignment(length))),
        ]
        for op, left, right in claims:
            code.statements.append(il.Claim("assert", compute(op, left, right, il.BOOL), "", code.position))

    def _recomputed(self, code: Code, operand: il.Operand, copies: dict[il.Operand, il.Operand]) -> il.Operand:
        """A value of the new kernel, from the old one's loads and parameters."""
        if (assign := self._new.assigns.get(operand)) is None:
            return self._counterparts.get(operand, operand)
        if operand not in copies:
            args = [self._recomputed(code, arg, copies) for arg in assign.args]
            copies[operand] = code.compute(assign.op, assign.target.type, *args)
        return copies[operand]


def _alignment(length: il.Operand) -> int:
    return min(length.bits & -length.bits, 16) if isinstance(length, il.Const) else 1


def _without_memory(statement: il.Statement) -> list[il.Statement]:
    is_premise = isinstance(statement, il.Claim) and statement.kind in ("assume", "requires")
    if isinstance(statement, il.Assign) or is_premise:
        return [statement]
    return [il.Havoc(target, "a loaded value", statement.position) for target in targets_of(statement)]


def obligations(old: il.Kernel, new: il.Kernel, label: str, layout: Layout) -> il.Kernel | None:
    """A kernel whose assertions hold only if `new` is `old` with that layout. None if the two are the same anyway."""
    validator = _Validator(old, new, label, layout)
    return None if validator.is_unchanged() else validator.obligations()
