"""What names and type specifiers in host code refer to."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gpurepair.deadline import Deadline
from gpurepair.frontend.host.evaluator.index import (
    CLASSES,
    Definition,
    declarator_chain,
    declared_name,
    has_bases,
    plain_name,
    split_name,
)  # fmt: skip
from gpurepair.frontend.host.evaluator.machine import Frame, Machine, State
from gpurepair.frontend.host.evaluator.standard import standard_type
from gpurepair.frontend.host.evaluator.survey import Survey
from gpurepair.frontend.host.evaluator.text import as_expression
from gpurepair.frontend.host.evaluator.tracing import origin_of, with_origin
from gpurepair.frontend.host.evaluator.values import (
    AUTO,
    INT,
    LONG,
    SIZE,
    UNKNOWN,
    UNSIGNED,
    ArrayType,
    Cell,
    Function,
    Int,
    IntType,
    Opaque,
    Operand,
    OtherType,
    Place,
    PointerType,
    RecordType,
    Scope,
    Type,
    Value,
    destructs,
    type_of,
)  # fmt: skip
from gpurepair.frontend.host.formulas import contains
from gpurepair.frontend.syntax import Node, children_of, descendants, text_of

Meaning = Operand | Type

_MUTABLE_REFERENCE = re.compile(rb"[(,;{:]\s*(?!const\b)[\w:<> ]+&|const\s+(?:unsigned|int|long|size_t|bool)\s*&")
_NOT_PLAIN = re.compile(rb"\b(?:mutable|volatile|virtual|union|operator)\b")


class Declared(NamedTuple):
    type: Type
    constant: bool
    reference: bool


class Names(Machine):
    def __init__(self, survey: Survey, deadline: Deadline) -> None:
        super().__init__(survey, deadline)
        self._meanings: dict[Definition, Meaning] = {}
        self._defining: set[Definition] = set()

    def meaning(self, node: Node) -> Meaning | None:
        """None for a name that the user's code does not declare."""
        scopes, name_node, argument_list = split_name(node)
        name = text_of(name_node)
        self.account_for(name_node)
        rooted = node.type == "qualified_identifier" and not node.child_by_field_name("scope")
        local = None if scopes or rooted else self.scope.find(name)
        if local is not None:
            return local if argument_list is None else UNKNOWN
        if name == "value" and len(scopes) == 1 and scopes[0].type == "decltype":  # of a std::integral_constant
            constant = self.scope.find(text_of(scopes[0].named_children[0]))
            return constant if isinstance(constant, Place) and isinstance(type_of(constant), IntType) else Opaque()
        near, definitions = self._find(name, scopes, rooted)
        if not definitions and scopes and plain_name(scopes[0]) in ("std", "thrust"):
            return None
        functions = [found for found in definitions if found.kind == "function"]
        if any(function.owner for function in functions):
            return self.give_up(node)
        if functions or (name in self.survey.kernels and name not in self.index.definitions):
            return Function(name, self.template_arguments(argument_list))
        definition = None if self._is_out_of_sight(definitions, name_node) else _the_one(definitions)
        if definition is None or definition in self._defining:
            if name in self.survey.watched:
                self.escaped_names.add(name)
            if any(found.kind in ("variable", "enumerator") for found in definitions):
                return Opaque(origin=self.now((name,)))
            return UNKNOWN if definitions else None
        arguments = self.template_arguments(argument_list)
        for argument in arguments:
            self.escape(argument)
        return self._evaluate(definition, near or self.scope, arguments if argument_list else None)

    def _is_out_of_sight(self, definitions: list[Definition], use: Node) -> bool:
        """Whether they are declared too late, so that the name is that of something in an outer namespace."""
        late = all(found.owner is None and found.node.start_byte > use.start_byte for found in definitions)
        return late and len(self.index.definitions.get(text_of(use), ())) > len(definitions) and self.survey.holds(use)

    def _find(self, name: str, scopes: list[Node], rooted: bool) -> tuple[Scope | None, list[Definition]]:
        if not scopes:
            return None, self.index.find(name, () if rooted else self.scope.home)
        last = scopes[-1]
        outer = self.meaning(last) if len(scopes) == 1 and last.type != "decltype" else None
        if isinstance(outer, RecordType | OtherType) and outer.members:
            found = self.index.find(name, (), outer.members.home)
            own = [member for member in found if member.owner and member.owner.node == outer.members.owner]
            return outer.members, [*own, *filter(_specialises_member, found)]
        qualifier = (plain_name(last),)
        found = self.index.find(name, (), qualifier)
        enums = [enum.node for enum in self.index.definitions.get(qualifier[0], ()) if enum.kind == "enum"]
        found = found or [other for other in self.index.definitions.get(name, ()) if other.node in enums]
        is_parameter = len(scopes) == 1 and self.scope.find(qualifier[0]) is not None
        is_parameter |= qualifier[0] in self.index.namespace_aliases
        return None, [] if is_parameter else found

    def _evaluate(self, definition: Definition, near: Scope, arguments: Sequence[Meaning] | None) -> Meaning:
        """What a definition means does not depend on the state, and so is worked out in an empty one."""
        if definition in self._meanings:
            return self._meanings[definition]
        home = self.home_of(definition, near)
        if definition.owner and definition.name in home.names:
            return home.names[definition.name]
        self._defining.add(definition)
        self.frames.append(Frame())
        try:
            with self.aside(State()), self.inside(home.child()):
                self.bind_template(definition.template, arguments or (), None if arguments is None else {})
                meaning = self._define(definition)
        finally:
            self._defining.remove(definition)
            self.frames.pop()
        if definition.template is None and definition.owner:
            home.names[definition.name] = meaning
        elif definition.template is None:
            self._meanings[definition] = meaning
        return meaning

    def home_of(self, definition: Definition, near: Scope | None = None) -> Scope:
        """The scope that the definition stands in. A class template has unknown arguments, unless `near` is in it."""
        owner = definition.owner
        if owner is None:
            return Scope(None, definition.home)
        while near and near.owner != owner.node:
            near = near.parent
        if near is None:
            near = Scope(self.home_of(owner), (*owner.home, owner.name), owner=owner.node)
            with self.inside(near):
                self.bind_template(owner.template, (), None)
        return near

    def _define(self, definition: Definition) -> Meaning:
        node = definition.node
        if definition.kind == "variable":
            return self._global(definition)
        if definition.kind == "enumerator":
            self.declare_enumerators(node)
            return self.scope.names[definition.name]
        if definition.kind == "alias":
            if node.type == "alias_declaration":
                return self.type_named(node.child_by_field_name("type"))
            declared = self.declared(node, definition.declarator)
            return UNKNOWN if declared.reference else declared.type
        if definition.kind == "class":
            members = Scope(self.scope, (*definition.home, definition.name), owner=node)
            return self._class(node, definition.name, members)
        return self.type_named(node) if definition.kind == "enum" else Opaque()

    def _global(self, definition: Definition) -> Meaning:
        declared = self.declared(definition.node, definition.declarator)
        header = definition.header.partition(b"=")[0]
        cell = Cell(
            definition.name,
            declared.type,
            static=True,
            volatile=bool(re.search(rb"volatile|__managed__|__device__", header)),
        )
        cell.location = (definition,)
        initializer = _initializer_of(definition)
        is_field = definition.node.type == "field_declaration" and b"static" not in header
        if declared.constant and initializer and not (declared.reference or is_field or b"volatile" in header):
            value = self.load(self.initial_value(declared.type, initializer))
            cell.constant, cell.fixed, cell.type = True, with_origin(value, origin_of(value)), type_of(value)
        else:
            cell.borrowed = declared.reference or definition.owner is not None
            cell.type = UNKNOWN if cell.type == AUTO else cell.type
            self.escaped_cells.add(cell)
            if initializer and not (cell.borrowed or cell.volatile) and self.survey.seems_constant(definition):
                cell.default = self.load(self.initial_value(declared.type, initializer))
        return Place(cell)

    def declare_enumerators(self, enum: Node) -> None:
        type_ = self.type_named(enum)
        following: Value = Int(0, INT)
        values: dict[str, Value] = {}
        for enumerator in descendants(enum, "enumerator"):
            given = enumerator.child_by_field_name("value")
            value = self.value(given) if given else following
            if isinstance(type_, IntType) and enum.child_by_field_name("base"):
                value = self.symbols.to_int(value, type_)
            self.scope.names[plain_name(enumerator)] = values[plain_name(enumerator)] = value
            following = self.symbols.binary("+", value, Int(1, INT))
        numbers = [self.symbols.concrete(value) for value in values.values()]
        known = [number for number in numbers if number is not None]
        if self._has_operators(enum):
            self.scope.names.update((name, Opaque()) for name in values)
        elif known and known == numbers and not enum.child_by_field_name("base"):
            # In arithmetic, all have the first of these types that holds them all.
            promoted = next((t for t in (INT, UNSIGNED, LONG) if contains(t.range, (min(known), max(known)))), SIZE)
            self.scope.names.update((name, self.symbols.to_int(value, promoted)) for name, value in values.items())

    def _has_operators(self, enum: Node) -> bool:
        name = enum.child_by_field_name("name")
        return name is not None and plain_name(name) in self.survey.operand_types

    # Templates

    def template_arguments(self, argument_list: Node | None) -> tuple[Meaning, ...]:
        meanings: list[Meaning] = []
        for node in children_of(argument_list) if argument_list else ():
            if node.type == "parameter_pack_expansion":
                self.give_up(node)
                break
            meaning = self.type_or_value(node)
            followed = meaning if isinstance(meaning, Type) else self.follow(meaning)
            meanings.append(followed if isinstance(followed, Type | Function) else self.load(followed))
        return tuple(meanings)

    def type_or_value(self, node: Node) -> Meaning:
        """For the places where the parser has had to guess."""
        if node.type != "type_descriptor":
            return self.operand(node)
        specifier = node.child_by_field_name("type")
        if specifier and specifier.type in ("type_identifier", "qualified_identifier", "template_type"):
            meaning = self.meaning(specifier)
            if meaning is not None and not isinstance(meaning, Type):
                return meaning if node.named_child_count == 1 else self.operand(as_expression(node))
        return self.type_named(node)

    def bind_template(
        self, parameters: Node | None, arguments: Sequence[Meaning], deduced: Mapping[str, Type] | None
    ) -> None:
        """Declares the parameters. With `deduced` None, the use is unknown, and so defaults may not apply."""
        for position, parameter in enumerate(children_of(parameters) if parameters else ()):
            name = template_parameter_name(parameter)
            default = parameter.child_by_field_name("default_value") or parameter.child_by_field_name("default_type")
            given: Meaning | None = arguments[position] if position < len(arguments) else None
            is_type = "type_parameter" in parameter.type or parameter.type.startswith("template_template")
            if "variadic" in parameter.type:
                self.scope.names[name] = UNKNOWN if is_type else Opaque()
                for argument in arguments[position:]:
                    self.escape(argument)
                return
            given = deduced.get(name) if given is None and deduced else given
            if given is None and default and deduced is not None:
                given = self.type_named(default) if is_type else self.value(default)
            if is_type:
                self.scope.names[name] = given if isinstance(given, Type) else UNKNOWN
            elif isinstance(given, Function):
                self.scope.names[name] = given
            else:
                type_ = self.declared(parameter, parameter.child_by_field_name("declarator")).type
                value = self.symbols.convert(given if isinstance(given, Value) else Opaque(), type_)
                self.symbols.label(value, name)
                self.scope.names[name] = value

    # Types

    def type_named(self, node: Node | None) -> Type:
        if node is None:
            return UNKNOWN
        kind = node.type
        if kind == "type_descriptor":
            declared = self.declared(node, node.child_by_field_name("declarator"))
            return UNKNOWN if declared.reference else declared.type
        if kind in ("primitive_type", "sized_type_specifier", "placeholder_type_specifier"):
            return standard_type(text_of(node))
        if kind == "dependent_type":
            return self.type_named(node.named_children[-1])
        if kind == "enum_specifier" and node.child_by_field_name("body"):
            if self._has_operators(node):
                return UNKNOWN
            base = node.child_by_field_name("base")
            # Without a base, an enum's width and sign depend on its values.
            may_be_wide = re.search(rb"<<|~|0x|\d{10}", node.text or b"")
            return self.type_named(base) if base else UNKNOWN if may_be_wide else INT
        if kind in CLASSES and node.child_by_field_name("body"):
            return self._class(node, "", self.scope.child())
        if kind in (*CLASSES, "enum_specifier"):
            return self.type_named(node.child_by_field_name("name"))
        meaning = self.meaning(node) if kind != "decltype" else UNKNOWN
        if meaning is None:
            return standard_type(text_of(node))
        return meaning if isinstance(meaning, Type) else UNKNOWN

    def _class(self, node: Node, name: str, members: Scope) -> Type:
        body = node.child_by_field_name("body")
        assert body is not None
        text = node.text or b""
        constructs = bool(name) and bool(re.search(rb"(?<![\w:])%b\s*\(" % re.escape(name.encode()), text))
        borrows = has_bases(node) or bool(_MUTABLE_REFERENCE.search(text))
        other = OtherType(members=members, borrows=borrows, destructs=b"~" in text or has_bases(node))
        other = replace(other, operates=b"operator" in text or has_bases(node))
        if constructs or has_bases(node) or node.has_error or _NOT_PLAIN.search(text):
            return other
        fields: dict[str, Type] = {}
        blank: int | None = 0
        with self.inside(members):
            for member in body.named_children:
                if member.type != "field_declaration" or re.match(rb"[^=(]*\bstatic\b", member.text or b""):
                    continue
                declarators = member.children_by_field_name("declarator")
                if not declarators or any(child.type == "bitfield_clause" for child in member.children):
                    return other
                blank = None if member.child_by_field_name("default_value") else blank
                for declarator in declarators:
                    chain = declarator_chain(declarator)
                    if len(chain) > 1 and chain[-2].type == "function_declarator":
                        continue
                    if any(part.type == "reference_declarator" for part in chain):
                        return other
                    fields[text_of(chain[-1])] = self.declared(member, declarator).type
        if any(map(destructs, fields.values())):
            return replace(other, destructs=True)
        return RecordType(f"{name}@{node.start_byte}", fields, blank, members=members)

    def declared(self, declaration: Node, declarator: Node | None, base: Type | None = None) -> Declared:
        type_ = base or self.type_named(declaration.child_by_field_name("type"))
        qualifiers = _qualifiers(declaration)
        constant, reference = b"const" in qualifiers, False
        for part in declarator_chain(declarator):
            kind = part.type.removeprefix("abstract_")
            if kind == "pointer_declarator":
                type_, constant = PointerType(UNKNOWN if type_ == AUTO else type_), b"const" in _qualifiers(part)
            elif kind == "array_declarator":
                size = part.child_by_field_name("size")
                type_ = ArrayType(type_, self.symbols.concrete(self.value(size)) if size else None)
            elif kind == "function_declarator":
                type_, constant = UNKNOWN, False
            elif kind == "reference_declarator":
                reference = True
        return Declared(type_, constant or b"constexpr" in qualifiers, reference)


def template_parameter_name(parameter: Node) -> str:
    name = parameter.child_by_field_name("name") or declared_name(parameter.child_by_field_name("declarator"))
    if name is None and parameter.child_by_field_name("type") is None and "optional" not in parameter.type:
        name = next(reversed(list(descendants(parameter, "type_identifier"))), None)
    return text_of(name) if name else ""


def _qualifiers(node: Node) -> list[bytes | None]:
    return [child.text for child in node.named_children if child.type == "type_qualifier"]


def _specialises_member(definition: Definition) -> bool:
    template = definition.template
    return definition.owner is None and template is not None and not template.named_child_count


def _the_one(definitions: list[Definition]) -> Definition | None:
    """A repeated typedef, or `typedef struct S {...} S`, defines one thing twice; any other pair is ambiguous to us."""
    if len({(found.kind, found.home, found.header) for found in definitions}) == 1 and definitions[0].kind == "alias":
        return definitions[0]
    classes = [found for found in definitions if found.kind in ("class", "enum")]
    if len(classes) == 1 and all(found.home == classes[0].home for found in definitions):
        definitions = classes if all(found.kind in ("class", "enum", "alias") for found in definitions) else definitions
    return definitions[0] if len(definitions) == 1 and definitions[0].kind != "unknown" else None


def _initializer_of(definition: Definition) -> Node | None:
    declarator = definition.declarator
    assert declarator is not None
    if declarator.type == "init_declarator":
        return declarator.child_by_field_name("value")
    following = declarator.next_named_sibling
    return following if following in definition.node.children_by_field_name("default_value") else None
