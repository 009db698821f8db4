"""Writes the blocks of an IL kernel, one after another."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from gpurepair.ir import nodes as il


class Code:
    def __init__(self) -> None:
        self.blocks: list[il.Block] = []
        self.position = il.NOWHERE
        """Of the statements that are written next."""
        self._numbers = count()
        self._label = "entry"
        self._params: tuple[il.Var, ...] = ()
        self._statements: list[il.Statement] = []
        self._computed: ChainMap[tuple[str, il.Type, tuple[il.Operand, ...]], il.Var] = ChainMap()
        self._conjunctions: dict[il.Operand, tuple[il.Operand, ...]] = {}
        self._true: set[il.Operand] = {il.Const(1, il.BOOL)}

    @contextmanager
    def scope(self, given: il.Operand | None = None) -> Iterator[None]:
        """For code that may not run, and whose results are therefore of no use afterwards."""
        before = self._computed, self._true
        self._computed, self._true = self._computed.new_child(), self._true | self._conjuncts(given)
        yield
        self._computed, self._true = before

    def is_given(self, condition: il.Operand) -> bool:
        return self._conjuncts(condition) <= self._true

    def _conjuncts(self, condition: il.Operand | None) -> set[il.Operand]:
        if condition not in self._conjunctions:
            return set() if condition is None else {condition}
        return set[il.Operand]().union(*map(self._conjuncts, self._conjunctions[condition]))

    def label(self) -> str:
        return f"b.{next(self._numbers)}"

    def variable(self, type_: il.Type) -> il.Var:
        return il.Var(f"t.{next(self._numbers)}", type_)

    def add(self, statement: il.Statement) -> None:
        self._statements.append(statement)

    def assign(self, op: str, type_: il.Type, *args: il.Operand) -> il.Var:
        if (key := (op, type_, args)) not in self._computed:
            target = self._computed[key] = self.variable(type_)
            self.add(il.Assign(target, op, args, self.position))
            if op == "and" and type_ == il.BOOL:
                self._conjunctions[target] = args
        return self._computed[key]

    def havoc(self, type_: il.Type, reason: str) -> il.Var:
        self.add(il.Havoc(target := self.variable(type_), reason, self.position))
        return target

    def start(self, label: str, types: Iterable[il.Type] = ()) -> tuple[il.Var, ...]:
        self._label, self._params, self._statements = label, tuple(map(self.variable, types)), []
        return self._params

    def end(self, terminator: il.Terminator) -> None:
        self.blocks.append(il.Block(self._label, self._params, tuple(self._statements), terminator))

    def jump(self, label: str, args: Sequence[il.Operand] = ()) -> None:
        self.end(il.Jump(il.Edge(label, tuple(args)), self.position))

    def enter_if(self, condition: il.Operand, otherwise: str, args: Sequence[il.Operand] = ()) -> None:
        """What is written next runs only if the condition holds."""
        then = self.label()
        self.end(il.Branch(condition, il.Edge(then), il.Edge(otherwise, tuple(args)), self.position))
        self.start(then)
