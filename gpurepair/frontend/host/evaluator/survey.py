"""A first look at the host code by its text alone: which functions matter to launches, and where they are named.

It is also the safety net. Every mention of a kernel, or of a function that leads to one, must be accounted for by the
evaluator; one that is not lets the kernel or function be called with anything.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Collection

from gpurepair.frontend.host.evaluator.copying import Copying
from gpurepair.frontend.host.evaluator.index import Definition, Index, declared_name, split_name
from gpurepair.frontend.host.evaluator.text import HostText
from gpurepair.frontend.syntax import Node

LAUNCH_TOKEN = re.compile(rb"<<<|Launch\w*Kernel")
_OPERATOR = re.compile(rb"\boperator\s*([^\w\s(]+)\s*(\([^)]*)")
_NUMBER_BY_REFERENCE = re.compile(rb"[(,]\s*(?!\s|const\b|[\w:]*stream\b|(?:float|double|u?int)[234]\b)[^,&]+&")
_SETS_NODE = re.compile(rb"NodeSetParams|AddKernelNode")
_WORD = re.compile(rb"[A-Za-z_]\w*")
_RESHAPES_TENSOR = re.compile(rb"[.>]\s*(?!zero_|fill_|copy_)\w+_\s*\(|_out\s*\(|\bset_data\b")


class Survey:
    def __init__(self, text: HostText, kernels: Collection[str], *, checks_asserts: bool, huge_tensors: bool) -> None:
        self.text = text
        self.index = Index(text.root)
        self.copying = Copying(self.index)
        self.kernels = set(kernels)
        self.most_parameters = max((len(f.parameters) for f in self.index.functions if f.name in kernels), default=0)
        self.checks_asserts = checks_asserts
        self.huge_tensors = huge_tensors
        self.tensors_keep_shape = b"Tensor" in text.content and not _RESHAPES_TENSOR.search(text.content)
        self.vectors_have_operators = bool(re.search(rb"\b(?:dim3|uint3)\s+operator\b", text.content))
        self.operators: dict[str, bool] = {}
        """Those that the user overloads, and whether any overload takes what may be a number by reference."""
        self.operand_types: set[str] = set()
        """The words in the parameters of those that do more than print."""
        for symbol, parameters in _OPERATOR.findall(text.content):
            if b"stream" not in parameters:
                self.operand_types.update(word.decode() for word in _WORD.findall(parameters))
            op = symbol.decode()
            self.operators[op] = self.operators.get(op, False) or bool(_NUMBER_BY_REFERENCE.search(parameters))
        self.edits_graphs = b"KernelNodeGetParams" in text.content and bool(_SETS_NODE.search(text.content))
        """Whether it may take any kernel from a graph's node, and put it back with other sizes."""
        defined = [function for function in self.index.functions if function.body]
        self.has_main = any(function.name == "main" for function in defined)
        launches = {function for function in defined if LAUNCH_TOKEN.search(function.node.text or b"")}
        device_launches = any(function.on_device_only for function in launches)
        self._idle = [] if device_launches else [function for function in defined if function.on_device_only]
        idle = set(self._idle)
        self._words = {function: _words(function) for function in defined if function not in idle}
        self.watched = set(kernels)
        """The names of the kernels, and of the functions that lead to them."""
        self.launching = self._close_over_callers(launches)
        pattern = rb"\b(?:%b)\b" % b"|".join(re.escape(name.encode()) for name in sorted(self.watched))
        self.mentions = {match.start(): match[0].decode() for match in re.finditer(pattern, text.content)}
        self._offsets = list(self.mentions)

    def _close_over_callers(self, launches: set[Definition]) -> dict[Definition, None]:
        """In source order. Members are evaluated by themselves, so their names are not watched."""
        found = set(launches)
        while True:
            self.watched |= {function.name for function in found if function.owner is None}
            more = {f for f, words in self._words.items() if f not in found and not words.isdisjoint(self.watched)}
            if not more:
                return dict.fromkeys(function for function in self._words if function in found)
            found |= more

    def sharing_pointers(self) -> list[Definition]:
        """Functions that launch nothing, but may pass pointers to those that do, in members, globals or arguments."""
        names = {function.name for function in self.launching if function.owner}
        callers: set[Definition] = set()
        while more := {f for f, words in self._words.items() if f not in callers and not words.isdisjoint(names)}:
            callers |= more
            names |= {function.name for function in more}
        unseen = (function for function in self._words if function.owner or not self.has_main)
        found = callers.union(filter(self.copying.copies, unseen))
        return [function for function in self._words if function in found and function not in self.launching]

    def is_called(self, function: Definition) -> bool:
        return any(function.name in self._words[other] for other in self.launching if other is not function)

    def seems_constant(self, variable: Definition) -> bool:
        """Whether the file is a program whose text never assigns the global, or hands it to what might."""
        name = rb"(?<![\w.>])%b\b" % re.escape(variable.name.encode())
        changed = rb"%b[.\w]*\s*(?:(?:[-+*/%%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:&|\+\+|--|>>)\s*%b" % (name, name)
        takers = {function.name for function in self.index.functions if _NUMBER_BY_REFERENCE.search(function.header)}
        handed = rb"\b(?:%b)\s*\([^;]*%b" % (b"|".join(re.escape(t.encode()) for t in sorted({"swap", *takers})), name)
        uses = re.finditer(changed + b"|" + handed, self.text.content)
        return self.has_main and all(variable.node.start_byte <= use.start() < variable.node.end_byte for use in uses)

    def mentions_within(self, node: Node) -> list[int]:
        return self._offsets[bisect_left(self._offsets, node.start_byte) : bisect_left(self._offsets, node.end_byte)]

    def holds(self, node: Node) -> bool:
        """Whether the node is of the file's tree, and not of a piece that was parsed again."""
        return self.text.content[node.start_byte : node.end_byte] == node.text

    def harmless_mentions(self) -> set[int]:
        """Declarations of the names, fields of the same name, and device code in a file where none launches."""
        harmless = {offset for f in self._idle if f.body for offset in self.mentions_within(f.body)}
        for definitions in self.index.definitions.values():
            for definition in definitions:
                if definition.kind == "function" and not definition.node.has_error:
                    harmless |= {_name_offset(p.child_by_field_name("declarator")) for p in definition.parameters}
                if definition.kind != "unknown":
                    harmless.add(_name_offset(definition.declarator))
        for offset in self._offsets:
            node = self.text.root.descendant_for_byte_range(offset, offset + 1)
            if node and (node.type in ("field_identifier", "namespace_identifier") or self._instantiates(node)):
                harmless.add(offset)
        return harmless

    def _instantiates(self, node: Node | None) -> bool:
        """Whether it is the name in an explicit instantiation of a kernel."""
        while node and node.type in ("identifier", "template_function", "qualified_identifier", "function_declarator"):
            node = node.parent
        return node is not None and node.type == "template_instantiation" and b"__global__" in (node.text or b"")


def _words(function: Definition) -> set[str]:
    """All but its own name, unless it uses that again."""
    words = _WORD.findall(function.node.text or b"")
    if (name := function.name.encode()) in words:
        words.remove(name)
    return {word.decode() for word in set(words)}


def _name_offset(declarator: Node | None) -> int:
    name = declared_name(declarator)
    return split_name(name)[1].start_byte if name else -1
