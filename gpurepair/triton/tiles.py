"""The value of any element of a tile, as an operand of the IL.

A thread may need another's element: `rows[:, None] * stride` takes the row's. An element-wise result is worked out
again wherever it is needed. Any other value is *anchored*: a loop's variable, a reduction or a load from memory that
changes is worked out where the program has it, once for each element that something later wants.
"""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from itertools import groupby

from gpurepair.ir import nodes as il
from gpurepair.triton import scalars
from gpurepair.triton.code import Code
from gpurepair.triton.threads import Bit, Element, bits_in, by_axis, joined
from gpurepair.triton.ttir import Op, Value

Slot = tuple[Value, Element]
Wanted = dict[Value, dict[Element, None]]

_RESHAPES = ("tt.expand_dims", "tt.reshape", "tt.unsplat")
_MOVES = (*_RESHAPES, "tt.splat", "tt.broadcast", "tt.trans", "tt.join", "tt.split", "tt.make_range")


def is_recomputed(op: Op) -> bool:
    is_reordered = "allow_reorder" in op.text and op.results[0].count > 1
    return (op.name in _MOVES and not is_reordered) or scalars.is_elementwise(op)


class Tiles:
    def __init__(self, code: Code, block: Sequence[int], wanted: Wanted, steady: Set[Op]) -> None:
        """`wanted` holds the elements of anchored values that are known to be needed, and is added to.

        The `steady` loads are from memory that nothing writes, and so need no anchor.
        """
        self._code, self._wanted, self._steady = code, wanted, steady
        self.thread = {axis: code.assign(f"thread.{axis}", il.I32) for axis in "xyz"}
        self._bits = dict(zip("xy", map(bits_in, block), strict=False))
        self._anchored: dict[Slot, il.Operand] = {}
        self._known: ChainMap[Slot, il.Operand] = ChainMap()
        self.is_complete = True
        """Whether every anchored element was there when it was needed. If not, the code must be written again."""

    @contextmanager
    def scope(self, given: il.Operand | None = None) -> Iterator[None]:
        """What is `given` may make an element simpler, so it is then worked out afresh."""
        before, self._known = self._known, self._known.new_child() if given is None else ChainMap()
        with self._code.scope(given):
            yield
        self._known = before

    def slots(self, values: Iterable[Value]) -> list[Slot]:
        """Those that anchored values must provide."""
        return [(each, element) for each in values for element in (self._wanted.get(each, ()) if each.shape else [()])]

    def bind(self, slots: Iterable[Slot], operands: Iterable[il.Operand]) -> None:
        self._anchored.update(zip(slots, operands, strict=True))

    def passed(self, slots: Iterable[Slot], params: Sequence[Value], args: Sequence[Value]) -> list[il.Operand]:
        """What a jump gives for the slots of its target's parameters."""
        return [self.at(args[params.index(param)], element) for param, element in slots]

    def at(self, value: Value, element: Element = ()) -> il.Operand:
        slot = value, element if value.shape else ()
        if (known := self._anchored.get(slot) or self._known.get(slot)) is not None:
            return known
        if value.op is None or not (is_recomputed(value.op) or value.op in self._steady):
            self._wanted.setdefault(value, {})[element] = None
            self.is_complete = False
            return il.Const(0, scalars.type_of(value.type))
        self._known[slot] = result = self._compute(value.op, *slot)
        return result

    def index(self, element: Element) -> il.Operand:
        """The element's number in its tile."""
        code, total = self._code, None
        fixed = sum(bit.number << place for place, bit in enumerate(element) if not bit.axis)
        varying = ((place, bit) for place, bit in enumerate(element) if bit.axis)
        for (axis, _), group in groupby(varying, lambda each: (each[1].axis, each[1].number - each[0])):
            (place, low), *rest = group
            part: il.Operand = self.thread[axis]
            if low.number:
                part = code.assign("lshr", il.I32, part, il.Const(low.number, il.I32))
            if low.number + len(rest) + 1 < self._bits[axis]:
                part = code.assign("and", il.I32, part, il.Const((2 << len(rest)) - 1, il.I32))
            if place:
                part = code.assign("mul", il.I32, part, il.Const(1 << place, il.I32))
            total = part if total is None else code.assign("add", il.I32, total, part)
        if total is None:
            return il.Const(fixed, il.I32)
        return code.assign("add", il.I32, total, il.Const(fixed, il.I32)) if fixed else total

    def loaded(self, op: Op, element: Element) -> il.Operand:
        """What the load gives for an element. Asking is no access: the element's own thread makes that."""
        code, type_, (pointer, *rest) = self._code, scalars.type_of(op.results[0].type), op.operands
        value, after = code.variable(type_), code.label()
        if not rest or code.is_given(mask := self.at(rest[0], element)):
            code.add(il.Load((value,), self.at(pointer, element), op.position, ghost=True))
            return value
        other = self.at(rest[1], element) if rest[1:] else code.havoc(type_, "an element that is masked off")
        code.enter_if(mask, after, [other])
        with self.scope(mask):
            code.add(il.Load((value,), self.at(pointer, element), op.position, ghost=True))
        code.jump(after, [value])
        return code.start(after, [type_])[0]

    def _compute(self, op: Op, value: Value, element: Element) -> il.Operand:
        if op.name == "tt.load":
            return self.loaded(op, element)
        if op.name in (*_RESHAPES, "tt.splat"):
            return self.at(op.operands[0], element)
        if op.name == "tt.broadcast":
            parts = zip(by_axis(element, value.shape), op.operands[0].shape, strict=True)
            return self.at(op.operands[0], joined([part if extent > 1 else () for part, extent in parts]))
        if op.name == "tt.trans":
            order = map(int, re.findall(r"\d+", op.text.partition("array<i32:")[2].partition(">")[0]))
            moved = sorted(zip(order, by_axis(element, value.shape), strict=True))
            return self.at(op.operands[0], joined([part for _, part in moved]))
        if op.name == "tt.split":
            return self.at(op.operands[0], (Bit("", op.results.index(value)), *element))
        args = [self.at(each, element[1:] if op.name == "tt.join" else element) for each in op.operands]
        code = self._code
        user, code.position = code.position, op.position if op.position.line else code.position
        result: il.Operand
        if op.name == "tt.join":
            is_first = code.assign("eq", il.BOOL, self.index(element[:1]), il.Const(0, il.I32))
            result = code.assign("select", args[0].type, is_first, *args)
        elif op.name == "tt.make_range":
            start = int(op.text.partition("start = ")[2].split()[0]) % (1 << 32)
            result = code.assign("add", il.I32, self.index(element), il.Const(start, il.I32))
        else:
            result = scalars.compute(op, args, code)
        code.position = user
        return result
