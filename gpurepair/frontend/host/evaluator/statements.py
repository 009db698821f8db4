"""Runs the statements of host code, over all paths at once."""

from __future__ import annotations

import re
from collections.abc import Callable

from gpurepair.frontend.host.evaluator.expressions import part
from gpurepair.frontend.host.evaluator.index import CLASSES, declared_name, plain_name
from gpurepair.frontend.host.evaluator.loops import Loops
from gpurepair.frontend.host.evaluator.machine import State
from gpurepair.frontend.host.evaluator.origins import merged
from gpurepair.frontend.host.evaluator.values import (
    LONG,
    UNKNOWN,
    Int,
    NotUnderstood,
    Opaque,
)  # fmt: skip
from gpurepair.frontend.host.formulas import join, make
from gpurepair.frontend.syntax import Node, children_of, descendants, text_of
from gpurepair.ir.launch import Expression

_SIMPLE = ("expression_statement", "declaration")
_JUMP = re.compile(rb"\b(?:return|break|continue|goto|case|default|if|else|for|while|do|switch)\b")


class Statements(Loops):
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
                    memories = [*self.frame.gotos, *[self.state.memory] * self.state.live] or [self.state.memory]
                    # Any `goto` may lead here, with any values.
                    self.state = State(facts=facts, memory=merged(memories))
                    statement = statement.named_children[-1]
                self._execute_or_declare(statement)

    def _if(self, node: Node) -> None:
        with self.inside(self.scope.child()):
            test = self.truth_of(part(node, "condition"))
            fails = self.fork(test)
            self.branch(part(node, "consequence"))
            holds, self.state = self.state, fails
            if alternative := node.child_by_field_name("alternative"):
                self.branch(children_of(alternative)[-1])
            fails, self.state = self.state, holds
            self.rejoin(fails, test)

    def _switch(self, node: Node) -> None:
        cases = children_of(part(node, "body"))
        inner = sum(len(children_of(part(s, "body"))) for s in descendants(part(node, "body"), "switch_statement"))
        if any(case.type != "case_statement" or any(map(_is_garbled, case.children)) for case in cases):
            raise NotUnderstood
        if len(list(descendants(node, "case_statement"))) != len(cases) + inner:
            raise NotUnderstood  # a label inside a block
        with self.inside(self.scope.child()), self.catching("breaks"):
            subject = self.load(self.condition(part(node, "condition")))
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
        start, earlier = self.state.copy(), len(self.throws)
        with self.watching_writes() as written:
            self.execute(part(node, "body"))
        start.memory = merged([start.memory, *self.throws[earlier:]])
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
        self.throws.append(self.leave().memory)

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
    **dict.fromkeys(("for_statement", "for_range_loop", "while_statement", "do_statement"), Statements.loop),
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
    "goto_statement": lambda self, node: self.frame.gotos.append(self.leave().memory),
    "attributed_statement": lambda self, node: self.execute(node.named_children[-1]),
    "labeled_statement": lambda self, node: self.execute(node.named_children[-1]),
    "alias_declaration": Statements._alias,
    "type_definition": Statements._typedef,
    "using_declaration": Statements._using,
}
