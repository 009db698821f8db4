"""An index of a module's text. Each part is parsed when it is first asked for."""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple

from gpurepair.frontend.llvm.syntax import NAME, Instruction, Line, TypeTable, Value, plain_name, unescape
from gpurepair.frontend.llvm.types import Layout, LlvmType

_DATA_LAYOUT = re.compile(r'^target datalayout = "(.*)"', re.M)
_TRIPLE = re.compile(r'^target triple = "(.*)"', re.M)
_TYPE = re.compile(rf"\n(%{NAME}) = type (.*)")
_GLOBAL = re.compile(rf"\n(@{NAME}) = (.*)")
_FUNCTION = re.compile(rf"\n((?:define|declare) [^@\n]*(@{NAME})\(.*)")
_ATTRIBUTES = re.compile(r"\nattributes (#\d+) = \{(.*)\}")
_METADATA = re.compile(r"\n(![\w.]+) = (?:distinct )?(.*)")
_STRING_ATTRIBUTE = re.compile(r'"([^"]*)"(?:="([^"]*)")?')
_LABEL = re.compile(rf"\n({NAME}):.*")
_CONTINUATION = re.compile(r"\n(?:    +(?=[^# ])|  (?=\]))")
_CLUSTER = "gpurepair.cluster"
_KERNEL_CONVENTIONS = {"ptx_kernel", "spir_kernel", "amdgpu_kernel"}


def source_name(symbol: str) -> str:
    """The last plain name in a mangled one: `_ZN2ns4sortIfEEvPT_` gives `sort`."""
    start = re.match(r"_ZZ.*E(?=\d+\D\w*$)|_ZL?(N[KVr]*)?(St)?", symbol)
    if not start:
        return symbol
    name, at = symbol, start.end()
    while length := re.compile(r"L?(\d+)").match(symbol, at):
        at = length.end() + int(length[1])
        name = symbol[length.end() : at]
        if not start[1]:
            break
    return name


class Global(NamedTuple):
    name: str
    words: tuple[str, ...]
    type: LlvmType
    address_space: int
    initializer: Value | None
    debug: str
    align: int = 1


class Function:
    def __init__(self, name: str, header: str, body: str | None, module: Module) -> None:
        self.name, self.header, self.body, self._module = name, header, body, module
        self.symbol = plain_name(name)

    @cached_property
    def words(self) -> tuple[str, ...]:
        """What stands before the name: linkage, calling convention, result type."""
        return tuple(self.header[: self.header.index("@")].split())

    @property
    def is_kernel(self) -> bool:
        return not _KERNEL_CONVENTIONS.isdisjoint(self.words)

    @cached_property
    def result(self) -> LlvmType:
        line = self._module.line(re.sub(r"^declare( !\S+ !\d+)*", "", self.header))
        line.words()
        return line.type()

    @cached_property
    def parameters(self) -> list[Value]:
        return self._module.line(self.header[self.header.index(self.name) + len(self.name) :]).arguments()

    def attachment(self, kind: str) -> str:
        match = re.search(rf" !{kind} (!\d+)", self.header)
        return match[1] if match else ""

    @cached_property
    def _attribute_text(self) -> str:
        group = re.search(r"\) .*?(#\d+)", self.header)
        return self._module.attribute_groups.get(group[1], "") if group else ""

    @cached_property
    def attributes(self) -> dict[str, str]:
        """Its string attributes."""
        return dict(_STRING_ATTRIBUTE.findall(self._attribute_text))

    @property
    def never_returns(self) -> bool:
        return " noreturn " in self._attribute_text

    @cached_property
    def blocks(self) -> dict[str, list[str]]:
        """The lines of each block by its label, the entry first."""
        body = _CONTINUATION.sub(" ", self.body or "")
        if not _LABEL.match(body):
            body = f"\n{sum(parameter.text[1:].isdigit() for parameter in self.parameters)}:{body}"
        parts = _LABEL.split(body)
        return {f"%{label}": text.strip("\n").split("\n") for label, text in zip(parts[1::2], parts[2::2], strict=True)}


class Module:
    def __init__(self, text: str) -> None:
        self.text = text
        layout, triple = _DATA_LAYOUT.search(text), _TRIPLE.search(text)
        self.triple = triple[1] if triple else ""
        self.type_lines = dict(_TYPE.findall(text))
        self.types = TypeTable(Layout(f"-{layout[1]}" if layout else ""), self.type_lines)
        self.functions: dict[str, Function] = {}
        for match in _FUNCTION.finditer(text):
            body = text[match.end() : text.index("\n}", match.end())] if match[1].startswith("define") else None
            self.functions[match[2]] = Function(match[2], match[1], body, self)
        self._instructions: dict[str, Instruction] = {}
        self._variables: dict[str, Global] = {}

    def line(self, text: str) -> Line:
        return Line(text, self.types)

    def instruction(self, line: str) -> tuple[Instruction, str]:
        """With its debug location. The instances of a template share most of their lines, which are read once."""
        text, _, attachments = line.partition(", !dbg ")
        if text not in self._instructions:
            self._instructions[text] = Line(text, self.types).instruction()
        return self._instructions[text], attachments.partition(",")[0]

    @cached_property
    def global_lines(self) -> dict[str, str]:
        return dict(_GLOBAL.findall(self.text))

    @cached_property
    def attribute_groups(self) -> dict[str, str]:
        return dict(_ATTRIBUTES.findall(self.text))

    @cached_property
    def metadata(self) -> dict[str, str]:
        return dict(_METADATA.findall(self.text))

    def variable(self, name: str) -> Global:
        """A global variable, or an alias, whose initializer is then what it stands for."""
        if name not in self._variables:
            line = self.line(self.global_lines[name])
            words = line.words()
            space = int(words[words.index("addrspace") + 2]) if "addrspace" in words else 0
            type = line.type()
            if "alias" in words:
                line.at = line.tokens.index("ptr", len(line.tokens) - 1 - line.tokens[::-1].index(","))
                initializer: Value | None = line.typed_value()
            else:
                initializer = None if line.peek() in (",", "\n") or line.peek()[0] == "#" else line.value(type)
            align = int(line.after("align") or 1)
            self._variables[name] = Global(name, words, type, space, initializer, line.location, align)
        return self._variables[name]

    def string(self, name: str) -> str | None:
        """The text of a global that holds a C string."""
        value = self.variable(name).initializer if name in self.global_lines else None
        if value is None or not value.text.startswith(('c"', "zeroinitializer")):
            return None
        return unescape(value.text).split(b"\0")[0].decode(errors="replace") if value.text[0] == "c" else ""

    @cached_property
    def _annotation_rows(self) -> list[tuple[str, str, str]]:
        """What is annotated, the text, and the global that holds any further arguments."""
        name = "@llvm.global.annotations"
        table = self.variable(name).initializer if name in self.global_lines else None
        rows = [[without_casts(item).text for item in row.items] for row in (table.items if table else ())]
        return [(row[0], self.string(row[1]) or "", row[-1]) for row in rows]

    @cached_property
    def annotations(self) -> dict[str, str]:
        """The `annotate` attributes of functions and global variables."""
        return {subject: text for subject, text, _ in self._annotation_rows if text != _CLUSTER}

    @cached_property
    def clusters(self) -> dict[str, list[int]]:
        """The arguments of each kernel's `__cluster_dims__`, which our header makes an annotation."""
        lists = {
            subject: self.global_lines.get(name, "")
            for subject, text, name in self._annotation_rows
            if text == _CLUSTER
        }
        return {subject: list(map(int, re.findall(r"\bi\d+ (\d+)", line))) for subject, line in lists.items()}


def without_casts(value: Value) -> Value:
    while value.expression and value.expression.opcode in ("addrspacecast", "bitcast"):
        value = value.expression.operands[0]
    return value
