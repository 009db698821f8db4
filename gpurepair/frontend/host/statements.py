"""Runs the statements of host code, over all paths at once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from gpurepair.frontend.host.calls import Calls
from gpurepair.frontend.host.expressions import part
from gpurepair.frontend.host.formulas import join, make
from gpurepair.frontend.host.index import CLASSES, declared_name, plain_name
from gpurepair.frontend.host.machine import State
from gpurepair.frontend.host.values import (
    LONG,
    NULL,
    UNKNOWN,
    ArrayType,
    Cell,
    Int,
    IntType,
    NotUnderstood,
    Opaque,
    Operand,
    Pack,
    Place,
    PointerType,
    may_hold_function,
    type_at,
)  # fmt: skip
from gpurepair.frontend.syntax import Node, children_of, descendants, text_of
from gpurepair.ir.launch import Expression

MAX_ITERATIONS = 70
"""Of a loop that is run one iteration at a time: enough to shift through 64 bits."""
_SIMPLE = ("expression_statement", "declaration")
_JUMP = re.compile(rb"\b(?:return|break|continue|goto|case|default|if|else|for|while|do|switch)\b")
_ASSIGNED = re.compile(r"(?<![.>\w])(\w+)\s*(?:[-+*/%&|^]?=(?!=)|<<=|>>=|\+\+|--)|(?:\+\+|--)\s*(\w+)")


class Statements(Calls):
    def execute(self, node: Node) -> None:
        self.step()
        if not self.state.live:
            self.account_for(node)
            return
        if node.type in _SIMPLE:
            if node.has_error or not self.attempt(lambda: self._simple(node)):
                self._give_up_on_statement(node)
        elif node.type not in _HANDLERS or any(_is_garbled(child) for child in node.children):
            raise NotUnderstood
        else:
            _HANDLERS[node.type](self, node)
        if self.frame.has_destructors:
            self.clobber()

    def _simple(self, node: Node) -> None:
        if node.type == "declaration":
            self.declare(node)
        else:
            for expression in children_of(node):
                self.operand(expression)

    def _give_up_on_statement(self, node: Node) -> None:
        text = node.text or b""
        if _JUMP.search(text) or text.count(b"{") != text.count(b"}") or not text.endswith(b";"):
            raise NotUnderstood
        self.give_up(node)
        # It may have declared, and so hidden, any name that does not stand inside brackets.
        outermost = text_of(node)
        while (shorter := re.sub(r"\([^()]*\)|\[[^][]*\]|<<<.*?>>>", " ", outermost, flags=re.DOTALL)) != outermost:
            outermost = shorter
        for name in re.findall(r"(?<=[\w\s*&,>])\s*\b([A-Za-z_]\w*)\s*(?=[=,;{])", outermost):
            self.scope.names[name] = Opaque()

    def _block(self, node: Node) -> None:
        facts = self.state.facts
        is_body = node.parent is not None and node.parent.type in ("function_definition", "lambda_expression")
        if is_body and not _jumps_only_forwards(node):
            raise NotUnderstood
        with self.inside(self.scope.child()):
            for statement in children_of(node):
                while statement.type == "labeled_statement" and is_body:
                    self.state = State(facts=facts)  # any `goto` may lead here, with any values
                    statement = statement.named_children[-1]
                self._execute_or_declare(statement)

    def _condition(self, clause: Node) -> Operand:
        if clause.type != "condition_clause":
            return self.operand(clause)
        if clause.has_error:
            return self.give_up(clause)
        if initializer := clause.child_by_field_name("initializer"):
            self.execute(initializer.named_children[0])
        value = part(clause, "value")
        return self.declare(value) if value.type == "declaration" else self.operand(value)

    def _test(self, clause: Node | None) -> Expression:
        return self.symbols.test(self.load(self._condition(clause))) if clause else 1

    def _branch(self, node: Node) -> None:
        with self.inside(self.scope.child()):
            self.execute(node)

    def _if(self, node: Node) -> None:
        with self.inside(self.scope.child()):
            test = self._test(part(node, "condition"))
            fails = self.fork(test)
            self._branch(part(node, "consequence"))
            holds, self.state = self.state, fails
            if alternative := node.child_by_field_name("alternative"):
                self._branch(children_of(alternative)[-1])
            fails, self.state = self.state, holds
            self.rejoin(fails, test)

    @contextmanager
    def _catching(self, kind: str) -> Iterator[None]:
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

    def _switch(self, node: Node) -> None:
        cases = children_of(part(node, "body"))
        inner = sum(len(children_of(part(s, "body"))) for s in descendants(part(node, "body"), "switch_statement"))
        if any(case.type != "case_statement" or any(map(_is_garbled, case.children)) for case in cases):
            raise NotUnderstood
        if len(list(descendants(node, "case_statement"))) != len(cases) + inner:
            raise NotUnderstood  # a label inside a block
        with self.inside(self.scope.child()), self._catching("breaks"):
            subject = self.load(self._condition(part(node, "condition")))
            subject = subject if isinstance(subject, Int) else self.symbols.fresh(LONG)
            labels = [case.child_by_field_name("value") for case in cases]
            tests = [
                label and self.symbols.test(self.symbols.binary("==", subject, self.value(label))) for label in labels
            ]
            none = join("&&", (make("!", test) for test in tests if test is not None))
            start = self.leave()
            for case, label, test in zip(cases, labels, tests, strict=True):
                self._enter(start, none if test is None else test)
                for statement in children_of(case)[label is not None :]:
                    self._execute_or_declare(statement)
            self._enter(start, 0 if None in tests else none)

    def _execute_or_declare(self, statement: Node) -> None:
        """A declaration that is jumped over still hides what has its name."""
        if not self.state.live:
            for declarator in statement.children_by_field_name("declarator"):
                if name := declared_name(declarator):
                    self.scope.names[text_of(name)] = Opaque()
        self.execute(statement)

    def _enter(self, start: State, test: Expression) -> None:
        falling, self.state = self.state, start.copy()
        self.assume(test)
        self.rejoin(falling)

    def _try(self, node: Node) -> None:
        start = self.state.copy()
        with self.watching_writes() as written:
            self.execute(part(node, "body"))
        for clause in (child for child in node.named_children if child.type == "catch_clause"):
            finished, self.state = self.state, start.copy()
            for place in list(written):
                self.forget(place)
            self.clobber()
            with self.inside(self.scope.child()) as scope:
                scope.names.update(
                    (text_of(n), Opaque()) for n in descendants(part(clause, "parameters"), "identifier")
                )
                self.execute(part(clause, "body"))
            self.rejoin(finished)

    def _return(self, node: Node) -> None:
        operands = self.items(children_of(node))
        if operands and self.frame.returns_reference:
            self.escape(operands[0])
        value = self.construct(self.frame.result_type, operands[0]) if operands else Opaque()
        self.frame.returns.append((self.leave(), value))

    def _throw(self, node: Node) -> None:
        for thrown in children_of(node):
            self.value(thrown)
        self.leave()

    def _alias(self, node: Node) -> None:
        self.scope.names[plain_name(node)] = self.type_named(part(node, "type"))

    def _typedef(self, node: Node) -> None:
        base = self.declare_type(part(node, "type"))
        for declarator in node.children_by_field_name("declarator"):
            declared = self.declared(node, declarator, base)
            if name := declared_name(declarator):
                self.scope.names[text_of(name)] = UNKNOWN if declared.reference else declared.type

    def _using(self, node: Node) -> None:
        if node.children[1].type != "namespace" and (meaning := self.meaning(node.named_children[-1])) is not None:
            self.scope.names[plain_name(node.named_children[-1])] = meaning

    # Loops

    def _loop(self, node: Node) -> None:
        with self.inside(self.scope.child()):
            if initializer := node.child_by_field_name("initializer"):
                if initializer.type == "init_statement":
                    initializer = initializer.named_children[0]
                self.execute(initializer) if initializer.type in _SIMPLE else self.operand(initializer)
            over = self.operand(part(node, "right")) if node.type == "for_range_loop" else None
            with self._catching("breaks"):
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
                    self._test(node.child_by_field_name("condition")) if over is None else self.symbols.flag()
                )
            if over is not None:
                self._bind_element(node, over)
            with self._catching("continues"):
                self._branch(part(node, "body"))
            if node.type == "do_statement":
                self._leave_unless(self._test(part(node, "condition")))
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
        else:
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
            self._start_any_iteration(node, start, changed, counter)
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
        self.leave()

    def _changes_handles(self, before: dict[Cell, Operand]) -> bool:
        """Whether a variable from outside the loop has lost its handle, or been given another."""
        outer = {cell for scope in self.scope.chain() for cell in scope.cells}
        now = self.handle_holders
        return any(now.get(cell) is not before.get(cell) for cell in (*before, *outer.intersection(now)))

    def _start_any_iteration(self, node: Node, start: State, changed: set[Place], counter: Place | None) -> None:
        self.state = start.copy()
        self.epoch += 1
        first = self.read(counter) if counter else None
        for place in sorted(changed, key=lambda place: (place.cell.name, str(place.path))):
            self._forget_in_loop(place)
        if counter and isinstance(first, Int):
            self.forget(counter)
            self._bound_counter(node, counter, first)

    def _forget_in_loop(self, place: Place) -> None:
        """A pointer is taken to stay in its allocation, which can only add to the overlaps that are checked."""
        before = self.read(place)
        if isinstance(type_at(place), PointerType) and isinstance(before, Opaque) and before.identity != NULL.identity:
            self.write(place, replace(before, offset=None))
        else:
            self.forget(place)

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


def _jumps_only_forwards(body: Node) -> bool:
    """And only to labels that stand in the function's outermost block."""
    if not re.search(rb"\bgoto\b|setjmp", body.text or b""):
        return True
    labels = {part(node, "label").text: node.start_byte for node in body.children if node.type == "labeled_statement"}
    jumps = descendants(body, "goto_statement")
    forwards = all(labels.get(part(jump, "label").text, -1) > jump.start_byte for jump in jumps)
    return forwards and b"setjmp" not in (body.text or b"")


def _is_garbled(child: Node) -> bool:
    """Statements answer for their own errors, and so does a condition that declares nothing."""
    if child.type == "condition_clause" and re.fullmatch(rb"\((?:[^{};=]|[=!<>]=)*\)", child.text or b""):
        return (child.text or b"").count(b"(") != (child.text or b"").count(b")")
    is_statement = child.type.endswith(("_statement", "_loop")) or child.type in ("declaration", "else_clause")
    return (
        child.is_missing
        or (child.has_error and not is_statement)
        or (child.type == "else_clause" and any(map(_is_garbled, child.children)))
    )


_HANDLERS: dict[str, Callable[[Statements, Node], object]] = {
    **dict.fromkeys(("for_statement", "for_range_loop", "while_statement", "do_statement"), Statements._loop),
    **dict.fromkeys((*CLASSES, "enum_specifier"), Statements.declare_type),
    **dict.fromkeys(("static_assert_declaration", "namespace_alias_definition"), lambda self, node: None),
    "compound_statement": Statements._block,
    "if_statement": Statements._if,
    "switch_statement": Statements._switch,
    "try_statement": Statements._try,
    "return_statement": Statements._return,
    "throw_statement": Statements._throw,
    "break_statement": lambda self, node: self.frame.breaks.append(self.leave()),
    "continue_statement": lambda self, node: self.frame.continues.append(self.leave()),
    "goto_statement": lambda self, node: self.leave(),
    "attributed_statement": lambda self, node: self.execute(node.named_children[-1]),
    "labeled_statement": lambda self, node: self.execute(node.named_children[-1]),
    "alias_declaration": Statements._alias,
    "type_definition": Statements._typedef,
    "using_declaration": Statements._using,
}
