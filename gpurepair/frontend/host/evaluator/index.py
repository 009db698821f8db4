"""What a file declares outside its functions, and which of it a name refers to."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from gpurepair.frontend.syntax import Node, children_of, descendants, text_of

Kind = Literal["variable", "function", "enumerator", "alias", "class", "enum", "unknown"]

CLASSES = ("struct_specifier", "class_specifier", "union_specifier")
_NAMES = ("identifier", "field_identifier", "type_identifier", "primitive_type", "destructor_name", "operator_name")
_LEAVES = (*_NAMES, "qualified_identifier", "template_function", "template_method", "structured_binding_declarator")


@dataclass(eq=False)
class Definition:
    kind: Kind
    name: str
    node: Node
    """The whole declaration; for an enumerator, its enum."""
    home: tuple[str, ...]
    declarator: Node | None = None
    template: Node | None = None
    """Its template parameters."""
    owner: Definition | None = None
    """The class that it is a member of."""

    @cached_property
    def body(self) -> Node | None:
        return self.node.child_by_field_name("body")

    @cached_property
    def header(self) -> bytes:
        return (self.node.text or b"")[: self.body.start_byte - self.node.start_byte if self.body else None]

    @cached_property
    def signature(self) -> Node | None:
        return next((part for part in declarator_chain(self.declarator) if part.type == "function_declarator"), None)

    @cached_property
    def parameters(self) -> list[Node]:
        return parameters_of(self.signature)

    @property
    def is_kernel(self) -> bool:
        return b"__global__" in self.header

    @property
    def on_device_only(self) -> bool:
        return self.is_kernel or (b"__device__" in self.header and b"__host__" not in self.header)


def declarator_chain(declarator: Node | None) -> list[Node]:
    """From the outside in. The last is the name, where there is one."""
    chain = []
    while declarator is not None:
        chain.append(declarator)
        if declarator.type in _LEAVES:
            break
        inner = declarator.child_by_field_name("declarator")
        if inner is None and any(kind in declarator.type for kind in ("reference", "parenthesized", "variadic")):
            inner = next(reversed(children_of(declarator)), None)
        declarator = inner
    return chain


def declared_name(declarator: Node | None) -> Node | None:
    chain = declarator_chain(declarator)
    return chain[-1] if chain and chain[-1].type in _LEAVES else None


def parameters_of(signature: Node | None) -> list[Node]:
    listed = signature.child_by_field_name("parameters") if signature else None
    return [node for node in children_of(listed) if node.text != b"void"] if listed else []


def split_name(node: Node) -> tuple[list[Node], Node, Node | None]:
    """Of `a::b::c<d>`, the scopes `a` and `b`, the name `c` and the list `<d>`."""
    scopes, arguments = [], None
    while True:
        if node.type == "qualified_identifier" and (scope := node.child_by_field_name("scope")):
            scopes.append(scope)
        if node.type.startswith("template_"):
            arguments = node.child_by_field_name("arguments")
        inner = node.named_children[0] if node.type == "dependent_name" else node.child_by_field_name("name")
        if inner is None:
            return scopes, node, arguments
        node = inner


def plain_name(node: Node) -> str:
    return text_of(split_name(node)[1])


class Index:
    def __init__(self, root: Node) -> None:
        self.definitions: dict[str, list[Definition]] = defaultdict(list)
        self.functions: list[Definition] = []
        self.fields: list[Definition] = []
        self._members: set[str] = set()
        text = text_of(root)
        self.namespace_aliases = set(re.findall(r"\bnamespace\s+(\w+)\s*=", text))
        self._used_namespaces = set(re.findall(r"\busing\s+namespace\s+[\w:\s]*?(\w+)\s*;", text))
        self._read(root, (), None, None)
        for function in self.functions:
            if function.owner is None and function.home:
                classes = (d for d in self.definitions.get(function.home[-1], ()) if d.kind == "class" and d.body)
                function.owner = next(classes, None)

    def find(self, name: str, home: tuple[str, ...], qualifier: tuple[str, ...] = ()) -> list[Definition]:
        """What the name may refer to in code that stands at `home`. Nothing, if it is not the user's."""
        everywhere = self.definitions.get(name, [])
        if qualifier:
            return [found for found in everywhere if found.home[-len(qualifier) :] == qualifier]
        for depth in range(len(home), -1, -1):
            if visible := [found for found in everywhere if found.home == home[:depth]]:
                # Arguments' namespaces and using-directives add to an overload set.
                others = [f for f in everywhere if f.kind == "function" and not f.owner and f not in visible]
                if visible[0].kind != "function":
                    others = [f for f in everywhere if self._is_brought_in(f) and f not in visible]
                return visible if visible[0].owner else visible + others
            if depth and self._may_inherit(home[depth - 1], name):
                return [Definition("unknown", name, self.definitions[home[depth - 1]][0].node, home)]
        return [found for found in everywhere if found.owner is None]

    def _is_brought_in(self, definition: Definition) -> bool:
        return bool(definition.home) and definition.home[-1] in self._used_namespaces and not definition.owner

    def _may_inherit(self, scope: str, name: str) -> bool:
        classes = (found.node for found in self.definitions.get(scope, ()) if found.kind == "class")
        return name in self._members and any(has_bases(node) for node in classes)

    def _add(self, definition: Definition) -> Definition:
        self.definitions[definition.name].append(definition)
        if definition.owner:
            self._members.add(definition.name)
        if definition.owner and definition.kind == "variable":
            self.fields.append(definition)
        if definition.kind == "function":
            self.functions.append(definition)
        return definition

    def _read(self, node: Node, home: tuple[str, ...], template: Node | None, owner: Definition | None) -> None:
        kind = node.type
        if kind == "namespace_definition":
            name = node.child_by_field_name("name")
            inner = re.findall(r"\w+", text_of(name)) if name and node.children[0].type != "inline" else ()
            self._read(node.named_children[-1], (*home, *inner), None, None)
        elif kind == "template_declaration":
            parameters, *rest = children_of(node)
            for child in rest:
                self._read(child, home, parameters, owner)
        elif kind in CLASSES or kind == "enum_specifier":
            self._read_type(node, home, template, owner)
        elif kind in ("declaration", "field_declaration", "function_definition", "type_definition"):
            self._read_declaration(node, home, template, owner)
        elif kind == "friend_declaration" and node.named_children[-1].type == "function_definition":
            self._read(node.named_children[-1], home[:-1], template, None)
        elif kind == "alias_declaration":
            self._add(Definition("alias", plain_name(node), node, home, None, template, owner))
        elif kind == "using_declaration" and node.children[1].type != "namespace":
            self._add(Definition("unknown", plain_name(node.named_children[-1]), node, home, owner=owner))
        elif kind.endswith("declaration_list") or kind in ("translation_unit", "linkage_specification", "ERROR"):
            for child in node.named_children:
                self._read(child, home, None, owner)

    def _read_declaration(
        self, node: Node, home: tuple[str, ...], template: Node | None, owner: Definition | None
    ) -> None:
        specifier = node.child_by_field_name("type")
        if specifier and specifier.child_by_field_name("body"):
            self._read_type(specifier, home, template, owner)
        for declarator in node.children_by_field_name("declarator"):
            chain = declarator_chain(declarator)
            scopes, name, _ = split_name(chain[-1])
            kind: Kind = "alias" if node.type == "type_definition" else "variable"
            is_function = len(chain) > 1 and chain[-2].type == "function_declarator"
            if node.type == "function_definition" or (kind == "variable" and is_function):
                kind = "function"
            elif node.has_error or name.type not in _NAMES:
                kind = "unknown"
            inside = (*home, *map(plain_name, scopes))
            self._add(Definition(kind, text_of(name), node, inside, declarator, template, owner))

    def _read_type(self, node: Node, home: tuple[str, ...], template: Node | None, owner: Definition | None) -> None:
        name_node, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if body is None:
            return
        name = plain_name(name_node) if name_node else f"<{node.start_byte}>"
        home = (*home, *map(plain_name, split_name(name_node)[0])) if name_node else home
        if node.type in CLASSES:
            definition = self._add(Definition("class", name, node, home, None, template, owner))
            self._read(body, (*home, name), None, definition)
            return
        self._add(Definition("enum", name, node, home, owner=owner))
        scoped = node.children[1].type in ("class", "struct")
        for enumerator in descendants(body, "enumerator"):
            inside = (*home, name) if scoped else home
            self._add(Definition("enumerator", plain_name(enumerator), node, inside, enumerator, None, owner))


def has_bases(node: Node) -> bool:
    return any(child.type == "base_class_clause" for child in node.named_children)
