"""Sums up the loops of host code by forgetting what they change."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from gpurepair.frontend.host.evaluator.calls import Calls
from gpurepair.frontend.host.evaluator.expressions import part
from gpurepair.frontend.host.evaluator.index import declared_name
from gpurepair.frontend.host.evaluator.machine import State
from gpurepair.frontend.host.evaluator.origins import At, LoopHead, Origin
from gpurepair.frontend.host.evaluator.symbols import Carried
from gpurepair.frontend.host.evaluator.tracing import derived
from gpurepair.frontend.host.evaluator.values import (
    LONG,
    UNKNOWN,
    ArrayType,
    Cell,
    Int,
    IntType,
    Opaque,
    Operand,
    Pack,
    Place,
    may_hold_function,
    type_at,
)  # fmt: skip
from gpurepair.frontend.host.formulas import make
from gpurepair.frontend.syntax import Node, descendants, text_of
from gpurepair.ir.launch import Expression

MAX_ITERATIONS = 70
"""Of a loop that is run one iteration at a time: enough to shift through 64 bits."""
_ASSIGNED = re.compile(r"(?<![.>\w])(\w+)\s*(?:[-+*/%&|^]?=(?!=)|<<=|>>=|\+\+|--)|(?:\+\+|--)\s*(\w+)")


class Loops(Calls):
    def condition(self, clause: Node) -> Operand:
        if clause.type != "condition_clause":
            return self.operand(clause)
        if clause.has_error:
            return self.give_up(clause)
        if initializer := clause.child_by_field_name("initializer"):
            self.execute(initializer.named_children[0])
        value = part(clause, "value")
        return self.declare(value) if value.type == "declaration" else self.operand(value)

    def truth_of(self, clause: Node | None) -> Expression:
        return self.symbols.test(self.load(self.condition(clause))) if clause else 1

    def branch(self, node: Node) -> None:
        with self.inside(self.scope.child()):
            self.execute(node)

    @contextmanager
    def catching(self, kind: str) -> Iterator[None]:
        """The paths that leave the block by `breaks` or `continues` rejoin at its end."""
        outer: list[State] = getattr(self.frame, kind)
        jumps: list[State] = []
        setattr(self.frame, kind, jumps)
        try:
            yield
        finally:
            setattr(self.frame, kind, outer)
        for state in reversed(jumps):
            self.rejoin(state)

    def loop(self, node: Node) -> None:
        with self.inside(self.scope.child()):
            if initializer := node.child_by_field_name("initializer"):
                if initializer.type == "init_statement":
                    initializer = initializer.named_children[0]
                is_statement = initializer.type in ("expression_statement", "declaration")
                (self.execute if is_statement else self.operand)(initializer)
            over = self.operand(part(node, "right")) if node.type == "for_range_loop" else None
            with self.catching("breaks"):
                runs_once = node.type == "do_statement" and text_of(part(node, "condition")).strip("( )") in (
                    "0",
                    "false",
                )
                if runs_once:
                    self._iterate(node, over)
                    return
                self._unroll(node, over)
                self._summarise(node, over)

    def _unroll(self, node: Node, over: Operand | None) -> None:
        frame = self.frame
        if not frame.unrolls or over is not None:
            return
        frame.unrolls = False
        for _ in range(MAX_ITERATIONS):
            self._iterate(node, over)
            if frame.breaks or not self.state.live:
                break
        frame.unrolls = True

    def _iterate(self, node: Node, over: Operand | None) -> set[Place]:
        """Runs one iteration; paths that leave go to `breaks`. Returns what was written but by the update."""
        with self.watching_writes() as written, self.inside(self.scope.child()):
            if node.type != "do_statement":
                self._leave_unless(
                    self.truth_of(node.child_by_field_name("condition")) if over is None else self.symbols.flag()
                )
            if over is not None:
                self._bind_element(node, over)
            with self.catching("continues"):
                self.branch(part(node, "body"))
            if node.type == "do_statement":
                self._leave_unless(self.truth_of(part(node, "condition")))
        if update := node.child_by_field_name("update"):
            self.operand(update)
        return written

    def _leave_unless(self, test: Expression) -> None:
        if (leaving := self.fork(test)).live:
            self.frame.breaks.append(leaving)

    def _bind_element(self, node: Node, over: Operand) -> None:
        index = self.symbols.fresh(LONG)
        element: Operand = Opaque()
        if isinstance(over, Place) and isinstance(type_at(over), ArrayType):
            element = Place(over.cell, (*over.path, index))
        elif isinstance(over, Pack) and over.items:
            values = [self.load(item) for item in over.items]
            element = self.symbols.pick(values, index, values[0].type if isinstance(values[0], Int) else UNKNOWN)
            element = derived(element, values)
        else:
            element = Opaque(origin=self.origin(over).part(At(index.expression)))
            self.call_unknown([over])
        name = declared_name(part(node, "declarator"))
        if name is not None and name.type == "identifier":
            self.bind(text_of(name), self.declared(node, part(node, "declarator")), element)
        else:
            self.escape(element)
            self.scope.names.update((text_of(n), Opaque()) for n in descendants(part(node, "declarator"), "identifier"))

    def _summarise(self, node: Node, over: Operand | None) -> None:
        """Forgets what the loop changes, so that one pass stands for every iteration. What it changes is guessed from
        the text, and the pass is made again until it bears the guess out."""
        if not self.state.live:
            self.account_for(node)
            return
        frame, start = self.frame, self.state
        found = (self.scope.find(a or b) for a, b in _ASSIGNED.findall(text_of(node)))
        changed = {place for place in found if isinstance(place, Place) and place.cell in start.store}
        changed -= {place for place in changed if may_hold_function(place.cell)}
        counter = self._counter(node)
        marks = len(self.sites), len(frame.returns), len(frame.breaks)
        while True:
            head = LoopHead([Origin(start.memory)])
            numbers = self._start_any_iteration(node, replace(start, memory=head), changed, counter)
            escaped, holders = self.escaped_cells.intersection(start.store), dict(self.handle_holders)
            with self.watching_writes() as written:
                in_body = self._iterate(node, over)
            more = {place for place in written if place.cell in start.store} - changed
            miscounted = counter is not None and counter.cell in {*self.escaped_cells, *(p.cell for p in in_body)}
            leaked = escaped != self.escaped_cells.intersection(start.store) or self._changes_handles(holders)
            if not (self.state.live and (more or miscounted or leaked)):
                break
            changed |= more
            counter = None if miscounted else counter
            del self.sites[marks[0] :], frame.returns[marks[1] :], frame.breaks[marks[2] :]
        if self.state.live:
            head.close(self.state.memory)
            for place, (name, first) in numbers.items():
                if isinstance(following := self.read(place), Int):
                    self.symbols.carried[name] = Carried(head.serial, first, following.expression)
        self.leave()

    def _changes_handles(self, before: dict[Cell, Operand]) -> bool:
        """Whether a variable from outside the loop has lost its handle, or been given another."""
        outer = {cell for scope in self.scope.chain() for cell in scope.cells}
        now = self.handle_holders
        return any(now.get(cell) is not before.get(cell) for cell in (*before, *outer.intersection(now)))

    def _start_any_iteration(
        self, node: Node, start: State, changed: set[Place], counter: Place | None
    ) -> dict[Place, tuple[str, Expression]]:
        """Returns the unknown that each number that changes has become, and what it was before."""
        self.state = start.copy()
        self.epoch += 1
        first = self.read(counter) if counter else None
        places = sorted(changed, key=lambda place: (place.cell.name, str(place.path)))
        before = {place: self.read(place) for place in places if isinstance(type_at(place), IntType)}
        for place in places:
            self.forget(place)
        if counter and isinstance(first, Int):
            self.forget(counter)
            self._bound_counter(node, counter, first)
        return {
            place: (now.expression, value.expression)
            for place, value in before.items()
            if isinstance(value, Int) and isinstance(now := self.read(place), Int) and isinstance(now.expression, str)
        }

    def _counter(self, node: Node) -> Place | None:
        """The variable that a `for` loop steps, if the loop matters to a launch."""
        update = node.child_by_field_name("update")
        matters = self.survey.mentions_within(node) or b"<<<" in (node.text or b"")
        match = (
            re.fullmatch(r"(\w+)\s*(?:\+\+|--|(?:[-+*/]|<<|>>)=[\s\w]+)|(?:\+\+|--)\s*(\w+)", text_of(update))
            if update
            else None
        )
        place = self.scope.find(match[1] or match[2]) if match and matters else None
        return (
            place
            if isinstance(place, Place) and isinstance(type_at(place), IntType) and place.cell not in self.escaped_cells
            else None
        )

    def _bound_counter(self, node: Node, counter: Place, first: Int) -> None:
        """A counter that is scaled takes few values. One that is signed and steps by a constant moves one way."""
        update = part(node, "update")
        start, any_value = self.symbols.concrete(first), self.read(counter)
        assert isinstance(any_value, Int)
        if start is not None and re.search(r"[*/<>]=", text_of(update)):
            values = [start]
            while (following := self._stepped(update, counter, Int(values[-1], first.type))) is not None:
                if following in values:
                    self.write(counter, self.symbols.one_of(values, first.type))
                    return
                if len(values) > MAX_ITERATIONS:
                    return
                values.append(following)
        elif first.type.signed and first.type.bits >= 32 and not re.search(r"[*/<>]=", text_of(update)):
            steps = {self._stepped(update, counter, Int(value, first.type), value) for value in (0, 1)}
            if len(steps) == 1 and (step := steps.pop()) is not None:
                self.assume(make(">=" if step > 0 else "<=", any_value.expression, first.expression))

    def _stepped(self, update: Node, counter: Place, value: Int, less: int = 0) -> int | None:
        with self.aside(self.state.copy()):
            self.write(counter, value)
            self.operand(update)
            following = self.symbols.concrete(self.read(counter))
        return None if following is None else following - less
