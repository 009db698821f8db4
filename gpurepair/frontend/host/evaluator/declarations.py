"""Brings the variables and parameters of host code to life."""

from __future__ import annotations

import re
from dataclasses import replace

from gpurepair.frontend.host.evaluator.expressions import Expressions
from gpurepair.frontend.host.evaluator.index import CLASSES, declarator_chain, declared_name, plain_name
from gpurepair.frontend.host.evaluator.names import Declared
from gpurepair.frontend.host.evaluator.origins import Choice, Origin
from gpurepair.frontend.host.evaluator.storing import borrows
from gpurepair.frontend.host.evaluator.text import as_expression
from gpurepair.frontend.host.evaluator.tracing import origin_of
from gpurepair.frontend.host.evaluator.values import (
    AUTO,
    TENSOR,
    UNKNOWN,
    Address,
    ArrayType,
    Cell,
    Either,
    Int,
    IntType,
    NotUnderstood,
    Opaque,
    Operand,
    OtherType,
    Pack,
    Place,
    PointerType,
    Record,
    RecordType,
    Scope,
    Type,
    Value,
    destructs,
    is_handle,
    type_at,
    type_of,
)  # fmt: skip
from gpurepair.frontend.syntax import Node, descendants, text_of

_SHARED_WITH_OTHERS = re.compile(rb"\b(?:volatile|__shared__)\b")
_LASTING = re.compile(rb"\b(?:static|extern|thread_local)\b")


class Declarations(Expressions):
    def initial_value(self, type_: Type, initializer: Node | None) -> Operand:
        return self.construct(type_, self.operand(initializer)) if initializer else self.symbols.unknown(type_)

    def declare(self, node: Node) -> Operand:
        """Runs a declaration statement, and returns the last variable."""
        specifier = node.child_by_field_name("type")
        declarators = node.children_by_field_name("declarator")
        if specifier is None or not declarators:
            raise NotUnderstood
        base = self.declare_type(specifier)
        if specifier.type == "type_identifier" and not isinstance(self.meaning(specifier), Type | None):
            raise NotUnderstood  # `a * b;` or `f(x);`, and no declaration
        prefix = (node.text or b"")[: declarators[0].start_byte - node.start_byte]
        variable: Operand = Opaque()
        for declarator in declarators:
            variable = self._declare_one(node, declarator, base, prefix)
        return variable

    def declare_type(self, specifier: Node) -> Type:
        """The type, declared in this scope if the specifier defines it."""
        type_ = self.type_named(specifier)
        if specifier.type in (*CLASSES, "enum_specifier") and specifier.child_by_field_name("body"):
            if name := specifier.child_by_field_name("name"):
                self.scope.names[plain_name(name)] = type_
            elif specifier.type == "union_specifier" and specifier.parent and specifier.parent.type != "declaration":
                self.scope.names.update((text_of(n), Opaque()) for n in descendants(specifier, "field_identifier"))
            if specifier.type == "enum_specifier" and specifier.children[1].type not in ("class", "struct"):
                self.declare_enumerators(specifier)
            elif any(descendants(specifier, "function_definition")):
                self.give_up(specifier)
        return type_

    def _declare_one(self, node: Node, declarator: Node, base: Type, prefix: bytes) -> Operand:
        chain = declarator_chain(declarator)
        initializer = declarator.child_by_field_name("value") or node.child_by_field_name("value")
        if chain[-1].type == "structured_binding_declarator":
            self.give_up(node)
            self.scope.names.update((text_of(name), Opaque()) for name in chain[-1].named_children)
            return Opaque()
        if len(chain) > 1 and chain[-2].type == "function_declarator":
            # `dim3 block(n);` reads as a function's declaration to a parser that knows no types.
            if (
                len(chain) > 2
                or text_of(chain[-1]) in self.survey.watched
                or not chain[-2].named_children[1].named_child_count
            ):
                raise NotUnderstood
            initializer = as_expression(chain[-2].named_children[1], b"f").child_by_field_name("arguments")
            declarator = chain[-1]
        name = declared_name(declarator)
        if name is None or name.type != "identifier":
            raise NotUnderstood
        self.account_for(name)
        declared = self.declared(node, declarator, base)
        self.scope.names[text_of(name)] = Opaque()
        source = self.operand(initializer) if initializer else None
        if isinstance(source, Pack) and len(source.items) == 1 and (declared.reference or declared.type == AUTO):
            source = source.items[0]
        if source is None or (declared.reference and isinstance(source, Int)):
            source = self._uninitialised(declared, initializer)
        if _LASTING.search(prefix) or _SHARED_WITH_OTHERS.search(prefix):
            if initializer and b"constexpr" not in prefix and self._depends_on_the_call(initializer):
                declared = declared._replace(constant=False)
            return self._declare_lasting(name, declared, source, prefix)
        if _constructs_parts(declared.type) and not declared.reference:
            self.clobber()
        variable = self.bind(text_of(name), declared, source)
        # An object that is given a callback or an address may use it when it dies, as a scope guard does.
        is_guard = isinstance(variable.cell.type, OtherType) and variable.cell.fixed is None
        self.frame.has_destructors |= is_guard and initializer is not None and _gives_access(initializer, self.scope)
        return variable

    def _depends_on_the_call(self, initializer: Node) -> bool:
        named = (self.scope.find(text_of(name)) for name in descendants(initializer, "identifier", "type_identifier"))
        return not self.frame.is_main and any(isinstance(found, Place) and not found.cell.static for found in named)

    def _uninitialised(self, declared: Declared, initializer: Node | None) -> Operand:
        if initializer:  # a reference to the result of a call, which may be one of its arguments
            return self.give_up(initializer)
        if isinstance(declared.type, OtherType) and declared.type.members:
            self.clobber()
        is_dim3 = isinstance(declared.type, RecordType) and declared.type.blank == 1
        return Pack(()) if is_dim3 else self.symbols.unknown(declared.type)

    def _declare_lasting(self, name_node: Node, declared: Declared, source: Operand, prefix: bytes) -> Operand:
        """It was initialised on some earlier visit, or others change it."""
        name = text_of(name_node)
        if declared.reference:
            self.escape(source)
        value = self.construct(declared.type, source)
        if declared.constant and not _SHARED_WITH_OTHERS.search(prefix) and _is_literal(value):
            constant = self.bind(name, declared, value)
            constant.cell.static = True
            return constant
        volatile = bool(_SHARED_WITH_OTHERS.search(prefix))
        cell = Cell(name, type_of(value), volatile=volatile, static=True, borrowed=True, location=(name_node,))
        if isinstance(cell.type, PointerType):
            self.record(cell.location, Origin(Choice([self.now(cell.location), origin_of(value)])))
        self.escaped_cells.add(cell)
        self.scope.names[name] = Place(cell)
        return Place(cell)

    def bind(self, name: str, declared: Declared, source: Operand) -> Place:
        """Declares a variable or parameter in this scope."""
        place = self._referred(declared, source) or Place(self._new_cell(name, declared, source))
        self.scope.names[name] = place
        return place

    def _referred(self, declared: Declared, source: Operand) -> Place | None:
        if not declared.reference or not isinstance(source, Place):
            return None
        return source if declared.type in (AUTO, type_at(source)) else None

    def _new_cell(self, name: str, declared: Declared, source: Operand) -> Cell:
        type_ = declared.type
        cell = Cell(name, UNKNOWN if type_ == AUTO else type_, constant=declared.constant and not declared.reference)
        self.scope.cells.append(cell)
        self.frame.has_destructors |= destructs(type_of(source) if type_ == AUTO else type_)
        if (handle := self._handle_for(type_, source)) is not None and not (
            declared.reference and isinstance(source, Place)
        ):
            cell.fixed = handle
            self.handle_holders[cell] = handle
            self.record((cell,), origin_of(handle))
            return cell
        location = self.location(source)
        value = self.construct(type_, source)
        if type_ == AUTO or isinstance(type_, ArrayType):
            cell.type = type_of(value)
        may_refer = declared.reference and type_ != TENSOR and isinstance(source, Place | Opaque | Either)
        if may_refer or (borrows(type_) and isinstance(source, Place) and isinstance(type_of(source), IntType)):
            self.escape(source)
            self.escaped_cells.add(cell)
            cell.constant, cell.borrowed = False, True
        value = self.as_given(value, Place(cell))
        if may_refer and location:
            cell.location = location
        else:
            value = self.traced(Place(cell), value)
        if cell.constant:
            cell.fixed = value
        else:
            self.state.store[cell] = value
        return cell

    def _handle_for(self, type_: Type, source: Operand) -> Operand | None:
        if isinstance(source, Pack):  # a braced list, of which only `void* arguments[]` is kept whole
            is_pointer_array = isinstance(type_, ArrayType) and isinstance(type_.element, PointerType)
            items = tuple(map(self.follow, source.items))
            return Pack(items) if is_pointer_array and items and all(isinstance(i, Address) for i in items) else None
        handle = self.follow(source)
        if not is_handle(handle) or not isinstance(type_, PointerType | OtherType):
            return None
        if isinstance(handle, Address) and type_ not in (AUTO, type_of(handle)):
            return replace(handle, punned=True) if isinstance(type_, PointerType) else None
        return None if isinstance(type_, OtherType) and type_.members else handle


def _constructs_parts(type_: Type) -> bool:
    """Whether the user's code may run to make a field or an element."""
    if isinstance(type_, RecordType):
        return type_.members is not None and (type_.blank is None or any(map(_runs_code, type_.fields.values())))
    return isinstance(type_, ArrayType) and _runs_code(type_.element)


def _runs_code(type_: Type) -> bool:
    return type_.members is not None if isinstance(type_, OtherType) else _constructs_parts(type_)


def _gives_access(initializer: Node, scope: Scope) -> bool:
    """Whether it has a lambda or an address in it."""
    named = (scope.find(text_of(name)) for name in descendants(initializer, "identifier"))
    return b"&" in (initializer.text or b"") or any(isinstance(n, Place) and is_handle(n.cell.fixed) for n in named)


def _is_literal(value: Value) -> bool:
    if isinstance(value, Record):
        return all(map(_is_literal, value.parts.values()))
    return isinstance(value, Int) and isinstance(value.expression, int)
