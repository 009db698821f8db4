"""Evaluates the expressions of host code, other than calls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from gpurepair.frontend.host.evaluator.index import split_name
from gpurepair.frontend.host.evaluator.origins import ADDRESSES, At, Origin
from gpurepair.frontend.host.evaluator.standard import SYSTEM, number, standard_type
from gpurepair.frontend.host.evaluator.storing import Storing
from gpurepair.frontend.host.evaluator.symbols import is_number
from gpurepair.frontend.host.evaluator.tracing import (
    derived,
    element_of,
    may_hold_pointer,
    origin_of,
    with_origin,
)
from gpurepair.frontend.host.evaluator.values import (
    BOOL,
    INT,
    LONG,
    NULL,
    SIZE,
    UNKNOWN,
    VOID,
    Address,
    ArrayType,
    Cell,
    Either,
    Element,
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
    Real,
    Record,
    RecordType,
    Scope,
    Type,
    Value,
    is_handle,
    size_in_bytes,
    type_at,
    type_of,
)  # fmt: skip
from gpurepair.frontend.host.formulas import make
from gpurepair.frontend.syntax import Node, children_of, descendants, text_of

_SPELLED_OUT = {"and": "&&", "or": "||", "not": "!", "compl": "~", "not_eq": "!=", "bitand": "&", "bitor": "|"}
_OPERATORS = {"+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "<", "<=", ">", ">=", "==", "!="}


def part(node: Node, name: str) -> Node:
    child = node.child_by_field_name(name)
    if child is None:
        raise NotUnderstood
    return child


def _operator(node: Node) -> str:
    symbol = part(node, "operator").type
    return _SPELLED_OUT.get(symbol, symbol)


class Expressions(Storing):
    def operand(self, node: Node) -> Operand:
        self.step()
        handler = _HANDLERS.get(node.type)
        return handler(self, node) if handler else self.give_up(node)

    def items(self, nodes: list[Node]) -> list[Operand]:
        """Arguments or initialisers, with their packs expanded."""
        operands: list[Operand] = []
        earlier: dict[Cell, Value] = {}
        for node in nodes:
            if node.type != "parameter_pack_expansion":
                operands.append(operand := self.operand(node))
                # A variable is read only after all the items, so a later one must not have changed it.
                if any(self.state.store.get(cell, value) != value for cell, value in earlier.items()):
                    raise NotUnderstood
                if isinstance(operand, Place) and isinstance(value := self.state.store.get(operand.cell), Int | Record):
                    earlier.update({} if operand.cell in self.escaped_cells else {operand.cell: value})
                continue
            pattern = part(node, "pattern")
            found = {text_of(name): self.scope.find(text_of(name)) for name in descendants(pattern, "identifier")}
            packs = {name: pack.items for name, pack in found.items() if isinstance(pack, Pack)}
            if len({len(items) for items in packs.values()}) != 1:
                raise NotUnderstood
            for items in zip(*packs.values(), strict=True):
                with self.inside(self.scope.child()) as scope:
                    scope.names.update(zip(packs, items, strict=True))
                    operands.append(self.operand(pattern))
        return operands

    def _name(self, node: Node) -> Operand:
        meaning = self.meaning(node)
        if meaning is None:
            return NULL if node.text == b"__null" else Opaque()
        return Opaque() if isinstance(meaning, Type) else meaning

    def _number(self, node: Node) -> Operand:
        text = text_of(node)
        value = number(text.lstrip("+-"))
        return self.symbols.unary("-", value) if text[0] == "-" else value

    def _character(self, node: Node) -> Operand:
        text = node.text or b""
        return Int(text[1], IntType(8, True)) if len(text) == 3 and text[1] < 128 else self.symbols.fresh(INT)

    def _parenthesized(self, node: Node) -> Operand:
        inner = children_of(node)
        if len(inner) != 1 or inner[0].type == "compound_statement":
            raise NotUnderstood
        return self.operand(inner[0])

    def _comma(self, node: Node) -> Operand:
        self.value(part(node, "left"))
        return self.operand(part(node, "right"))

    def _unary(self, node: Node) -> Operand:
        return self.symbols.unary(_operator(node), self.value(part(node, "argument")))

    def _binary(self, node: Node) -> Operand:
        op, left_node, right_node = _operator(node), part(node, "left"), part(node, "right")
        if op in ("&&", "||"):
            return self._short_circuit(op, left_node, right_node)
        first = self.operand(left_node)
        if op in ("==", "!=") and is_handle(self.follow(first)):  # Comparing a pointer lets nothing escape.
            self.operand(right_node)
            return Int(self.symbols.flag(), BOOL)
        left, right = self.load(first), self.operand(right_node)
        self._overloaded(op, first, right)
        if not isinstance(left, Int | Real):
            if op == ">>":  # perhaps a stream
                self.overwrite(right)
            elif op == "&":  # perhaps a cast of an address
                self.escape(right)
        value = self.load(right)
        result = self.symbols.binary(op, left, value) if op in _OPERATORS else Opaque()
        return derived(result, [left, value]) if op == "+" and isinstance(value, Either) else result

    def _overloaded(self, op: str, *operands: Operand) -> None:
        """An operator of the user's own may change a number that it is given, or a global."""
        if op in self.survey.operators and not all(is_number(type_of(operand)) for operand in operands):
            for operand in operands if self.survey.operators[op] else ():
                self.escape(operand)
            self.clobber()

    def _short_circuit(self, op: str, left: Node, right: Node) -> Operand:
        first = self.symbols.test(self.value(left))
        goes_on = first if op == "&&" else make("!", first)
        stopped = self.fork(goes_on)
        second = self.symbols.test(self.load(self._if_live(right)))
        self.rejoin(stopped, goes_on)
        return self.symbols.limited(make(op, first, second), BOOL)

    def _if_live(self, node: Node) -> Operand:
        if self.state.live:
            return self.operand(node)
        self.account_for(node)
        return Opaque()

    def _conditional(self, node: Node) -> Operand:
        test = self.symbols.test(self.value(part(node, "condition")))
        fails = self.fork(test)
        then = self.operand(part(node, "consequence"))
        holds, self.state = self.state, fails
        otherwise = self.operand(part(node, "alternative"))
        fails, self.state = self.state, holds
        test = self.rejoin(fails, test)
        if isinstance(test, int) and type_of(then) == type_of(otherwise):
            return then if test else otherwise
        if isinstance(self.follow(then), Function) and isinstance(self.follow(otherwise), Function):
            return Either(test, self.follow(then), self.follow(otherwise))
        return Either(test, then, otherwise)

    def _assignment(self, node: Node) -> Operand:
        source, target = self.operand(part(node, "right")), self.operand(part(node, "left"))
        op = _operator(node)[:-1]
        self._overloaded(op + "=", target, source)
        if op:
            change = self.load(source)
            source = self.symbols.binary(op, self.load(target), change) if op in _OPERATORS else Opaque()
        return self.assign(target, source)

    def _update(self, node: Node) -> Operand:
        target = self.operand(part(node, "argument"))
        before = self.load(target)
        after = self.assign(target, self.symbols.binary(_operator(node)[0], before, Int(1, INT)))
        return before if node.children[0].is_named else after

    def _list(self, node: Node) -> Operand:
        nodes = children_of(node)
        if not any(item.type == "initializer_pair" for item in nodes):
            return Pack(tuple(self.items(nodes)))
        pairs = [item.type == "initializer_pair" for item in nodes]
        names = [
            text_of(item).partition("=")[0].strip(". \n") if pair else None
            for item, pair in zip(nodes, pairs, strict=True)
        ]
        values = [part(item, "value") if pair else item for item, pair in zip(nodes, pairs, strict=True)]
        return Pack(tuple(map(self.operand, values)), tuple(names))

    def _compound_literal(self, node: Node) -> Operand:
        _, name, arguments = split_name(part(node, "type"))
        if text_of(part(node, "type")).startswith("std::") and name.text in (b"integral_constant", b"bool_constant"):
            *_, value = (Opaque(), *self.template_arguments(arguments))
            return value if isinstance(value, Int) else Opaque()
        return self.construct(self.type_named(part(node, "type")), self.operand(part(node, "value")))

    def _cast(self, node: Node) -> Operand:
        return self.cast(part(node, "type"), self.operand(part(node, "value")))

    def cast(self, descriptor: Node, operand: Operand) -> Operand:
        type_ = self.type_or_value(descriptor)
        if not isinstance(type_, Type):
            raise NotUnderstood
        followed = self.follow(operand)
        if text_of(descriptor).endswith("&"):
            self.escape(operand)
            return Opaque()
        if isinstance(followed, Function) and not isinstance(type_, IntType):
            return followed
        if isinstance(followed, Address | Pack) and isinstance(type_, PointerType):
            return replace(followed, punned=True) if isinstance(followed, Address) else followed
        return Opaque() if type_ == VOID else self.construct(type_, operand)

    def _pointer(self, node: Node) -> Operand:
        operand = self.operand(part(node, "argument"))
        if _operator(node) == "*":
            return self._dereference(operand, 0)
        if isinstance(operand, Place):
            return Address(operand)
        if isinstance(operand, Function):
            return operand
        self.escape(operand)
        location = self.location(operand)
        address = Opaque(origin=Origin(ADDRESSES, location) if location else None)
        match operand:
            case Opaque(identity=Element(pointer, index)):
                moved = self.symbols.binary("+", pointer, index)
                return derived(moved, [address]) if pointer.type == SYSTEM else moved
            case Opaque(origin=Origin(_, (Origin() as base, At()))):
                return Opaque(origin=base)
        return address

    def _dereference(self, operand: Operand, index: Value | int) -> Operand:
        index = Int(index, INT) if isinstance(index, int) else index
        pointer = self.follow(operand)
        if isinstance(pointer, Function):
            return pointer
        if isinstance(pointer, Address) and not pointer.punned and index == Int(0, INT):
            return pointer.place
        value = self.load(pointer)
        pointee = type_.pointee if isinstance(type_ := type_of(value), PointerType) else UNKNOWN
        if not isinstance(value, Opaque) or not isinstance(index, Int):
            return Opaque(origin=self._element_origin(value, index))
        origin = self._element_origin(value, index) if may_hold_pointer(pointee) else None
        return Opaque(Element(value, index, self.epoch), type=pointee, origin=origin)

    def _element_origin(self, pointer: Value, index: Value) -> Origin:
        if type_of(pointer) == SYSTEM:  # a container, whose elements are its own
            return origin_of(pointer).part(At(index.expression if isinstance(index, Int) else None))
        return self.now(element_of(pointer, index))

    def _subscript(self, node: Node) -> Operand:
        array = self.operand(part(node, "argument"))
        indices = [self.load(item) for item in self.items(children_of(part(node, "indices")))]
        index = indices[0] if len(indices) == 1 else Opaque()
        if not (isinstance(array, Place) and isinstance(type_at(array), ArrayType)):
            return self._dereference(array, index)
        if isinstance(array.cell.fixed, Pack):
            self.escape(array)
        index = self.symbols.to_int(index, LONG)
        return Place(array.cell, (*array.path, index.expression if isinstance(index.expression, int) else index))

    def _field(self, node: Node) -> Operand:
        if _operator(node) not in (".", "->"):  # a pointer to a member
            return self.give_up(node)
        if part(node, "argument").type == "this":
            members = self.index.find(text_of(part(node, "field")), self.scope.home)
            origin = self.now((members[0],)) if len(members) == 1 else None
            return Opaque(origin=origin)
        whole = self.operand(part(node, "argument"))
        if _operator(node) == "->":
            whole = self._dereference(whole, 0)
        return self._member(whole, text_of(part(node, "field")))

    def _member(self, whole: Operand, name: str) -> Operand:
        type_ = type_of(whole)
        if isinstance(whole, Place) and isinstance(type_, RecordType) and name in type_.fields:
            return Place(whole.cell, (*whole.path, name))
        if isinstance(whole, Either):
            return Either(whole.test, self._member(whole.then, name), self._member(whole.otherwise, name))
        value = whole if isinstance(whole, Opaque) else self.load(whole)
        if isinstance(value, Int) and name == "value":  # of a std::integral_constant
            return value
        if isinstance(value, Record):
            return with_origin(value.parts.get(name) or Opaque(), origin_of(value).part(name))
        return self.field_of(value, name) if isinstance(value, Opaque) else Opaque()

    def _sizeof(self, node: Node) -> Operand:
        inner = node.child_by_field_name("type") or part(node, "value")
        while inner.type == "parenthesized_expression" and inner.named_child_count == 1:
            inner = inner.named_children[0]
        with self.aside(replace(self.state.copy(), live=False)):
            meaning = self.meaning(inner) if inner.type == "identifier" else self.type_or_value(inner)
        if node.children[1].type == "...":
            return Int(len(meaning.items), SIZE) if isinstance(meaning, Pack) else self.symbols.fresh(SIZE)
        meaning = standard_type(text_of(inner)) if meaning is None else meaning
        size = size_in_bytes(meaning if isinstance(meaning, Type) else type_of(meaning))
        return self.symbols.fresh(SIZE, text_of(node), (1, INT.range[1])) if size is None else Int(size, SIZE)

    def _lambda(self, node: Node) -> Operand:
        """What is captured by copy gets a variable of its own now."""
        captures = part(node, "captures")
        mentioned = {
            text_of(name) for name in descendants(node, "identifier", "type_identifier", "namespace_identifier")
        }
        default = next((child.text for child in captures.children if child.type == "lambda_default_capture"), None)
        copied = set(mentioned) if default == b"=" else set()
        for capture in children_of(captures):
            by_reference = capture.prev_sibling is not None and capture.prev_sibling.type == "&"
            if capture.type == "identifier":
                self.account_for(capture)
                (copied.discard if by_reference else copied.add)(text_of(capture))
            elif capture.type not in ("lambda_default_capture", "this"):
                return self.give_up(node)
        if b"mutable" in (node.text or b""):
            return self.give_up(node)
        outer: Scope | None = self.scope
        while outer and outer.owner is None:
            outer = outer.parent
        scope = Scope(outer, self.scope.home)
        for name in sorted(mentioned):
            found = self.scope.find(name)
            if name in copied and isinstance(found, Place) and found.cell.fixed is None and not found.cell.static:
                found = Place(Cell(name, type_at(found), constant=True, fixed=self.read(found)))
            if found is not None:
                scope.names[name] = found
        return Lambda(node, scope, self.state.facts)

    def _new(self, node: Node) -> Operand:
        size = node.child_by_field_name("declarator")
        if size is None or node.named_child_count != 2 or size.named_child_count != 1:
            return self.give_up(node)
        self.value(size.named_children[0])
        self.clobber()
        return Opaque(type=PointerType(self.type_named(part(node, "type"))))


_HANDLERS: dict[str, Callable[[Expressions, Node], Operand]] = {
    **dict.fromkeys(("identifier", "qualified_identifier", "template_function"), Expressions._name),
    **dict.fromkeys(("string_literal", "concatenated_string", "this"), lambda self, node: Opaque()),
    "true": lambda self, node: Int(1, BOOL),
    "false": lambda self, node: Int(0, BOOL),
    "null": lambda self, node: NULL,
    "call_expression": lambda self, node: self.call(node),
    "number_literal": Expressions._number,
    "char_literal": Expressions._character,
    "parenthesized_expression": Expressions._parenthesized,
    "comma_expression": Expressions._comma,
    "unary_expression": Expressions._unary,
    "binary_expression": Expressions._binary,
    "conditional_expression": Expressions._conditional,
    "assignment_expression": Expressions._assignment,
    "update_expression": Expressions._update,
    "initializer_list": Expressions._list,
    "argument_list": Expressions._list,
    "compound_literal_expression": Expressions._compound_literal,
    "cast_expression": Expressions._cast,
    "pointer_expression": Expressions._pointer,
    "subscript_expression": Expressions._subscript,
    "field_expression": Expressions._field,
    "sizeof_expression": Expressions._sizeof,
    "lambda_expression": Expressions._lambda,
    "new_expression": Expressions._new,
}
