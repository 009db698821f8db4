"""Follows the calls of host code into the user's functions and lambdas."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

from gpurepair.deadline import Deadline
from gpurepair.frontend.host.evaluator.expressions import part
from gpurepair.frontend.host.evaluator.index import (
    Definition,
    declarator_chain,
    declared_name,
    parameters_of,
    plain_name,
    split_name,
)  # fmt: skip
from gpurepair.frontend.host.evaluator.library import OVERLOADED_BY_THE_SYSTEM, Library
from gpurepair.frontend.host.evaluator.machine import Frame, State
from gpurepair.frontend.host.evaluator.names import Declared, Meaning, template_parameter_name
from gpurepair.frontend.host.evaluator.origins import BLANK, At, Location, LoopHead, Origin, Stored, pointee
from gpurepair.frontend.host.evaluator.retention import may_keep
from gpurepair.frontend.host.evaluator.standard import SYSTEM, standard_type
from gpurepair.frontend.host.evaluator.storing import borrows
from gpurepair.frontend.host.evaluator.survey import Survey
from gpurepair.frontend.host.evaluator.tracing import with_origin
from gpurepair.frontend.host.evaluator.values import (
    AUTO,
    BOOL,
    INT,
    TENSOR,
    UNKNOWN,
    VOID,
    Address,
    ArrayType,
    Either,
    FloatType,
    Function,
    Int,
    IntType,
    Lambda,
    NotUnderstood,
    Opaque,
    Operand,
    Pack,
    Place,
    PointerType,
    RecordType,
    Scope,
    Type,
    Value,
    may_hold_function,
    type_of,
)  # fmt: skip
from gpurepair.frontend.syntax import Node, children_of, descendants, text_of

MAX_HELPER_BYTES = 2500
"""A longer function is followed only if it leads to a launch."""
_MAX_COPIER_BYTES = 10_000
_MAX_CALL_DEPTH = 16
_CONST_CAST = re.compile(rb"const_cast\s*<[^>]*&")
_GETTER = re.compile(rb"\{\s*return\s+(?:this\s*->\s*)?(\w+)\s*;\s*\}")
_CASTS = ("static_cast", "reinterpret_cast", "const_cast")
_NAMES = ("identifier", "qualified_identifier", "template_function")
_LOOP = re.compile(rb"\b(?:for|while)\s*\((?!\s*(?:0|false)\s*\))")


class Calls(Library):
    def __init__(self, survey: Survey, deadline: Deadline) -> None:
        super().__init__(survey, deadline)
        self.followed: set[Definition] = set()

    def run_root(self, function: Definition) -> None:
        """Evaluates the function for any caller."""
        self.epoch += 1
        is_main = function.name == "main" and not function.home
        with self.aside(State(memory=BLANK if is_main else self.entry(function.name))):
            self._run_function(Frame(function, is_main=is_main), (), None)
            if self.state.live:
                self.between_calls.arms.append(Origin(self.state.memory))

    def run_unseen(self, closure: Lambda) -> None:
        """Evaluates the lambda for any caller at any time, and gives up on the variables that it changes."""
        if closure.escaped:
            return
        closure.escaped = True
        self.epoch += 1
        for captured in closure.scope.names.values():
            if isinstance(captured, Place) and may_hold_function(captured.cell):
                self.escape(captured)
        head = self.state.memory = LoopHead([Origin(self.state.memory)])
        with self.aside(State(facts=closure.facts, memory=head)), self.watching_writes() as written:
            self._run_lambda(closure, None)
            head.close(self.state.memory if self.state.live else head)
        for place in list(written):
            self.escape(place)

    def call(self, node: Node) -> Operand:
        callee = part(node, "function")
        while callee.type == "parenthesized_expression" and callee.named_child_count == 1:
            callee = callee.named_children[0]
        nodes = children_of(part(node, "arguments"))
        if configuration := next((child for child in node.children if child.type == "kernel_call_syntax"), None):
            kernel, sizes = self.operand(callee), self.sizes(self.items(children_of(configuration))[:2])
            if len(sizes) != 2:
                raise NotUnderstood
            self.launch(node, kernel, sizes, [self.load(argument) for argument in self.items(nodes)])
            return Opaque()
        if callee.type == "field_expression":
            return self._call_member(callee, nodes)
        if callee.type == "primitive_type":
            return self.construct(self.type_named(callee), Pack(tuple(self.items(nodes))))
        if callee.type not in _NAMES:
            return self._call_value(self.operand(callee), self.items(nodes))
        scopes, name_node, template_list = split_name(callee)
        name = text_of(name_node)
        if name in _CASTS and template_list and len(nodes) == 1:
            return self.cast(children_of(template_list)[0], self.operand(nodes[0]))
        if name == "assert" and not self.survey.checks_asserts:
            skipped = self.fork(self.symbols.flag())
            self.items(nodes)
            self.rejoin(skipped)
            return Opaque()
        meaning = self.meaning(callee)
        if meaning is None and (type_ := standard_type(text_of(callee))) not in (SYSTEM, UNKNOWN):
            meaning = type_
        if meaning is None:
            types = self.template_arguments(template_list)
            self.escape(Function("", types))
            return self.call_library(node, plain_name(scopes[0]) if scopes else "", name, types, self.items(nodes))
        if isinstance(meaning, Type):
            return self.construct(meaning, Pack(tuple(self.items(nodes))))
        arguments = self.items(nodes)
        if any(found.owner and found.body for found in self.index.definitions.get(name, ())):
            self.note_call(name, arguments)
        result = self._call_value(meaning, arguments)
        if type_of(result) == BOOL and isinstance(result, Int) and _asks_for_option(nodes):
            self.symbols.set_default(result, Int(0, BOOL))
        return result

    def _call_member(self, callee: Node, nodes: list[Node]) -> Operand:
        receiver = self.operand(part(callee, "argument"))
        _, name_node, template_list = split_name(part(callee, "field"))
        name, types, arguments = text_of(name_node), self.template_arguments(template_list), self.items(nodes)
        self.escape(Function("", types))
        members = [found for found in self.index.definitions.get(name, ()) if found.owner]
        if not members or type_of(receiver) in (TENSOR, SYSTEM):
            result = self.call_method(receiver, name, types, arguments)
            if isinstance(result, Int) and callee.parent:
                self.symbols.label(result, "".join(text_of(callee.parent).split()))
            return result
        whole, location = self.origin(receiver), self.location(receiver)
        if part(callee, "operator").type == "->":
            whole = self.now(location := pointee(whole, At(0)))
        defined = [found for found in members if found.kind == "function" and found.body]
        for method in defined:
            self._trace_method(method, whole, location, arguments)
        self.escape(receiver)
        result = self._call_blindly(members, arguments)
        getter = next(
            filter(None, (_GETTER.fullmatch(part(found.node, "body").text or b"") for found in defined)), None
        )
        return with_origin(result, whole.part(getter[1].decode())) if getter else result

    def _trace_method(self, method: Definition, whole: Origin, at: Location | None, arguments: list[Operand]) -> None:
        """A method is evaluated for any object. This carries the pointers in one object's fields there and back."""
        fields = [found for found in self.index.fields if found.owner is method.owner]
        memory = self.state.memory
        for field in fields:
            memory = Stored(memory, (field,), whole.part(field.name))
        self.note_call(method.name, arguments, memory)
        if not at or method in self.survey.launching or self._is_running(method) or not self._copies(method):
            return
        with self.aside(replace(self.state.copy(), memory=memory)):
            self._run_function(Frame(method), (), [Opaque(origin=self.origin(each)) for each in arguments])
            after = self.state
        for field in fields if after.live else ():
            self.record((*at, field.name), Origin(after.memory, (field,)))

    def _copies(self, function: Definition) -> bool:
        return len(function.node.text or b"") <= _MAX_COPIER_BYTES and self.survey.copying.copies(function)

    def _call_value(self, callee: Operand, arguments: list[Operand]) -> Operand:
        target = self.follow(callee)
        if isinstance(target, Function | Lambda) and type_of(callee) == SYSTEM:
            return self._call_wrapped(target, arguments)
        if isinstance(target, Function):
            return self._call_function(target, arguments)
        if isinstance(target, Lambda) and not self._is_running(target):
            return self._run_lambda(target, arguments)
        return self.call_unknown([callee, *arguments])

    def _call_wrapped(self, target: Operand, arguments: list[Operand]) -> Operand:
        """A `std::function` converts and copies numbers as its own signature says, which is not read."""
        numbers = [isinstance(type_of(argument), IntType | FloatType | RecordType) for argument in arguments]
        given = [Opaque(origin=self.origin(a)) if number else a for a, number in zip(arguments, numbers, strict=True)]
        for argument in compress(arguments, numbers):
            self.escape(argument)
        result = self._call_value(target, given)
        if any(numbers):
            self.clobber()
        return result if isinstance(result, Opaque) else Opaque()

    def _is_running(self, function: Definition | Lambda) -> bool:
        return len(self.frames) > _MAX_CALL_DEPTH or any(frame.function is function for frame in self.frames)

    def _call_function(self, target: Function, arguments: list[Operand]) -> Operand:
        named = [found for found in self.index.definitions.get(target.name, ()) if found.kind == "function"]
        declared = [found for found in named if not found.owner and not found.is_kernel]
        has_defaults = any("optional" in p.type for found in declared if not found.body for p in found.parameters)
        fitting = [found for found in declared if _takes(found, len(arguments), has_defaults)]
        defined = [found for found in fitting if found.body]
        elsewhere = not defined or {*map(_signature, fitting)} != {*map(_signature, defined)}
        if target.name in OVERLOADED_BY_THE_SYSTEM and not any(found.template for found in defined):
            defined = [found for found in defined if _fits_exactly(found, arguments)]
            elsewhere |= not defined
        if any(found in self.survey.launching and found not in defined for found in fitting):
            self.escape(target)
        wanted = [found for found in defined if self._worth_following(found, arguments)]
        if not self.state.live or not wanted or any(map(self._is_running, wanted)):
            if wanted and self.state.live:
                self.escape(target)
            self.escape(Function("", target.template_arguments))
            return self._call_blindly(fitting, arguments)
        start, outcomes = self.state, []
        for function in wanted:
            self.state = start.copy()
            result = self._call_defined(function, target.template_arguments, arguments)
            outcomes.append((self.state, result))
        if elsewhere or len(wanted) < len(defined):
            self.state = start
            outcomes.append((self.state, self._call_blindly(fitting, arguments)))
        if len({type_of(result) for _, result in outcomes}) > 1:
            outcomes = [(state, Opaque()) for state, _ in outcomes]
        return self.rejoin_results(outcomes)

    def _worth_following(self, function: Definition, arguments: list[Operand]) -> bool:
        """A helper is followed if it is short, and may compute a size, check one or copy a pointer."""
        assert function.body is not None
        operands = [self.follow(argument) for argument in arguments]
        if function in self.survey.launching or any(isinstance(o, Function | Lambda | Either) for o in operands):
            return True
        body, specifier = function.body.text or b"", function.node.child_by_field_name("type")
        if self._copies(function):
            return True
        if len(body) > MAX_HELPER_BYTES or specifier is None or _returns_pointer(function):
            return False
        returns = standard_type(text_of(specifier))
        if loops := len(_LOOP.findall(body)):
            return (
                loops == 1
                and not (returns == VOID or isinstance(returns, FloatType))
                and self._constants(function, arguments) is not None
            )
        return returns != VOID or b"if" not in body or any(map(_may_be_checked, operands))

    def _constants(self, function: Definition, arguments: list[Operand]) -> list[Operand] | None:
        """The arguments as they are when `main` runs, if all are known numbers that are passed by value."""
        constants: list[Operand] = []
        for argument in arguments:
            type_ = type_of(argument)
            if not isinstance(type_, IntType) or (value := self.symbols.concrete(self.load(argument))) is None:
                return None
            constants.append(Int(value, type_))
        return None if b"&" in function.header else constants

    def _call_blindly(self, candidates: Sequence[Definition], arguments: Sequence[Operand]) -> Value:
        """Goes by the declarations alone."""
        for name in {found.name for found in candidates if found.body and not found.owner}:
            self.note_call(name, arguments)
        if not candidates or any(found.kind != "function" or found.signature is None for found in candidates):
            return self.call_unknown(arguments)
        defined = {_signature(found) for found in candidates if found.body}
        bodies = [found for found in candidates if found.body or _signature(found) not in defined]
        casts_const_away = any(_CONST_CAST.search(found.node.text or b"") for found in bodies)
        for position, argument in enumerate(arguments):
            parameters = [
                found.parameters[min(position, len(found.parameters) - 1)] for found in candidates if found.parameters
            ]
            if any(self._may_change(parameter, casts_const_away) for parameter in parameters):
                self.escape(argument)
            elif isinstance(address := self.follow(argument), Address) and not any(
                may_keep(self.index, f, position) for f in bodies
            ):
                self.read(address.place)
                self.overwrite(address)
            else:
                self.load(argument)
        self.clobber()
        kinds = {None if _returns_pointer(found) else found.node.child_by_field_name("type") for found in candidates}
        types = {self.type_named(kind) if kind and kind.type == "primitive_type" else UNKNOWN for kind in kinds}
        return self.symbols.unknown(types.pop() if len(types) == 1 else UNKNOWN)

    def _may_change(self, parameter: Node, casts_const_away: bool) -> bool:
        text = parameter.text or b""
        specifier = parameter.child_by_field_name("type")
        aliases = self.index.definitions.get(plain_name(specifier), ()) if specifier else ()
        if any(found.kind == "alias" and b"&" in found.header for found in aliases):
            return True
        if specifier and any(found.kind == "class" for found in aliases) and borrows(self.type_named(specifier)):
            return True  # its constructor may take the argument by reference
        constant = any(child.text == b"const" for child in parameter.named_children) and not casts_const_away
        return b"&" in text and (not constant or b"*" in text)

    def _call_defined(self, function: Definition, types: Sequence[Meaning], arguments: list[Operand]) -> Value:
        """A helper with a loop is run on numbers, so what it makes of test values is another test value."""
        assert function.body is not None
        has_loop = function not in self.survey.launching and _LOOP.search(function.body.text or b"")
        constants = self._constants(function, arguments) if has_loop and not self._copies(function) else None
        if constants is None:
            given = [self._as_test_value(argument) if self.frame.is_main else argument for argument in arguments]
            return self._run_function(Frame(function), types, given)
        tested = constants != [self.load(argument) for argument in arguments]
        result = self._run_function(Frame(function, unrolls=True), types, constants)
        return self.load(self._as_test_value(result)) if tested else result

    def _run_function(self, frame: Frame, types: Sequence[Meaning], arguments: list[Operand] | None) -> Value:
        function = frame.function
        assert isinstance(function, Definition) and function.body is not None
        self.followed.add(function)

        def prepare() -> None:
            if function.signature is None or function.signature.has_error:
                raise NotUnderstood
            self.bind_template(function.template, types, None if arguments is None else _deduce(function, arguments))
            self._bind_parameters(function.parameters, arguments)
            if frame.is_main and isinstance(count := next(iter(self.scope.names.values()), None), Place):
                self.symbols.set_default(self.read(count), Int(1, INT))  # argc
            frame.returns_reference = _returns_pointer(function)
            declared = self._result_type(function.node, function.signature)
            frame.result_type = UNKNOWN if frame.returns_reference else declared
            for child in function.node.children:
                if child.type == "field_initializer_list":
                    self._trace_initializers(child)
                    self.give_up(child)

        given = [*(arguments or ()), Function("", tuple(types))]
        return self._run(frame, self.home_of(function).child(), function.body, prepare, given)

    def _trace_initializers(self, initializers: Node) -> None:
        for initializer in children_of(initializers):
            member, *rest = children_of(initializer)
            found = self.index.find(text_of(member), self.scope.home)
            given = children_of(rest[-1]) if rest else []
            if len(found) == len(given) == 1 and found[0].kind == "variable":
                self.record((found[0],), self.origin(self.operand(given[0])))

    def _as_test_value(self, operand: Operand) -> Operand:
        if isinstance(operand, Int) and isinstance(operand.expression, int):
            return self.symbols.test_value(operand.expression, operand.type)
        return operand

    def _run_lambda(self, closure: Lambda, arguments: list[Operand] | None) -> Value:
        signature = closure.node.child_by_field_name("declarator")
        frame = Frame(closure, is_main=self.frame.is_main)

        def prepare() -> None:
            self.bind_template(closure.node.child_by_field_name("template_parameters"), (), None)
            self._bind_parameters(parameters_of(signature), arguments)
            frame.result_type = self._result_type(closure.node, signature)
            frame.returns_reference = frame.result_type == UNKNOWN

        return self._run(frame, closure.scope.child(), part(closure.node, "body"), prepare, arguments or ())

    def _run(
        self, frame: Frame, scope: Scope, body: Node, prepare: Callable[[], None], given: Sequence[Operand]
    ) -> Value:
        def action() -> None:
            prepare()
            self.execute(body)

        self.frames.append(frame)
        try:
            with self.inside(scope):
                if not self.attempt(action):
                    self.give_up(body)
                    return self.call_unknown(given)
                outcomes = [*frame.returns, (self.state, self.symbols.unknown(frame.result_type))]
                result = self.rejoin_results(outcomes)
        finally:
            self.frames.pop()
        if frame.has_destructors:
            self.clobber()
        return result

    def _result_type(self, function: Node, signature: Node | None) -> Type:
        trailing = (
            next((c for c in signature.children if c.type == "trailing_return_type"), None) if signature else None
        )
        specifier = trailing.named_children[0] if trailing else function.child_by_field_name("type")
        return self.type_named(specifier) if specifier else AUTO

    def _bind_parameters(self, parameters: list[Node], arguments: list[Operand] | None) -> None:
        for position, parameter in enumerate(parameters):
            declarator = parameter.child_by_field_name("declarator")
            name_node = declared_name(declarator)
            name = text_of(name_node) if name_node else ""
            if name_node:
                self.account_for(name_node)
            if parameter.type == "variadic_parameter_declaration":
                each = Declared(AUTO, constant=False, reference=b"&" in (parameter.text or b""))
                rest = [self.bind("", each, argument) for argument in (arguments or [])[position:]]
                self.scope.names[name] = Opaque() if arguments is None else Pack(tuple(rest))
                return
            declared = self.declared(parameter, declarator)
            if isinstance(declared.type, ArrayType) and not declared.reference:
                declared = Declared(PointerType(declared.type.element), constant=False, reference=False)
            default = parameter.child_by_field_name("default_value")
            if arguments is not None and position < len(arguments):
                self.bind(name, declared, arguments[position])
            elif arguments is None and isinstance(function := self.frame.function, Definition):
                self.bind(name, declared, Opaque(origin=self.now(((function.name, position),))))
            else:
                self.bind(name, declared, self.operand(default) if default and arguments is not None else Opaque())
        for extra in (arguments or [])[len(parameters) :]:
            self.load(extra)


def _asks_for_option(arguments: list[Node]) -> bool:
    """Whether a call that answers yes or no is given the command line and a string to look for in it."""
    return any(b"argv" in (node.text or b"") for node in arguments) and any(
        n.type == "string_literal" for n in arguments
    )


def _takes(function: Definition, count: int, has_defaults: bool) -> bool:
    parameters = function.parameters
    required = 0 if has_defaults else sum(parameter.type == "parameter_declaration" for parameter in parameters)
    variadic = function.signature is None or function.signature.has_error or b"..." in (function.signature.text or b"")
    return variadic or required <= count <= len(parameters)


def _signature(function: Definition) -> tuple[tuple[str, int], ...]:
    specifiers = ((p.child_by_field_name("type") or p, (p.text or b"").partition(b"=")[0]) for p in function.parameters)
    return tuple((text_of(specifier), len(re.findall(rb"[*&\[]", text))) for specifier, text in specifiers)


def _fits_exactly(function: Definition, arguments: list[Operand]) -> bool:
    return [standard_type(spelling) for spelling, _ in _signature(function)] == [type_of(a) for a in arguments]


def _returns_pointer(function: Definition) -> bool:
    """Or a reference."""
    return declarator_chain(function.declarator)[0].type != "function_declarator"


def _may_be_checked(operand: Operand) -> bool:
    if isinstance(operand, Int):
        return not isinstance(operand.expression, int)
    type_ = type_of(operand)
    return isinstance(operand, Address) or isinstance(type_, IntType | RecordType) or type_ == TENSOR


def _deduce(function: Definition, arguments: list[Operand]) -> dict[str, Type]:
    """Every template parameter that the arguments may decide; UNKNOWN where we cannot tell how."""
    names = {template_parameter_name(p) for p in children_of(function.template)} if function.template else set()
    deduced: dict[str, Type] = {}
    for parameter, argument in zip(function.parameters if names else (), arguments, strict=False):
        for name in names.intersection(map(text_of, descendants(parameter, "identifier", "type_identifier"))):
            type_ = type_of(argument)
            for piece in declarator_chain(parameter.child_by_field_name("declarator"))[:-1]:
                if piece.type != "reference_declarator":
                    is_pointer = piece.type == "pointer_declarator" and isinstance(type_, PointerType)
                    type_ = type_.pointee if is_pointer and isinstance(type_, PointerType) else UNKNOWN
            if text_of(part(parameter, "type")) != name or isinstance(type_, ArrayType):
                type_ = UNKNOWN
            deduced[name] = type_ if deduced.get(name, UNKNOWN) == UNKNOWN else deduced[name]
    return deduced
