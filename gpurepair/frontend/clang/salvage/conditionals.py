"""The #if directives whose outcome a missing header might have changed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gpurepair.frontend.clang.expansion import Expansion, directives, without_comments
from gpurepair.frontend.clang.salvage import outline
from gpurepair.frontend.syntax import descendants, parse
from gpurepair.ir.nodes import Position

_WORD = re.compile(r"\b[A-Za-z_]\w*")
_DIRECTIVE = re.compile(r"#\s*(\w*)\s*(\w*)(.*)", re.DOTALL)


class Doubt(NamedTuple):
    macro: str
    position: Position
    kernel: str | None
    """The one kernel that it lies in. None if any may depend on it."""


@dataclass
class _Branch:
    first_line: int
    last_line: int = 0
    has_code: bool = False
    """Outside the conditionals within it."""


@dataclass
class _Conditional:
    position: Position
    within: list[_Branch]
    branch: _Branch
    """The one that is being read."""
    last_line: int = 0
    tested: list[str] = field(default_factory=list)
    defined: list[str] = field(default_factory=list)
    includes: bool = False


class _Function(NamedTuple):
    file: str
    lines: range
    kernel: str | None
    matters: bool
    """Whether it is device code, or names a kernel."""


def find_doubts(
    files: Mapping[str, bytes], expansion: Expansion, settled: set[str], provided: re.Pattern[str]
) -> list[Doubt]:
    """`provided` matches the macros that the missing headers may define; `settled` have their values anyway."""
    texts = {path: without_comments(content) for path, content in files.items()}
    scan = _Scan(texts)
    settled = settled | scan.own
    open_questions = [
        (macro, conditional)
        for conditional in scan.conditionals
        for macro in conditional.tested
        if macro not in settled and provided.match(macro) and _is_reached(conditional, expansion)
    ]
    if not open_questions:
        return []
    functions = list(_functions(expansion))
    used = scan.names_used(functions)
    doubts = []
    for macro, conditional in open_questions:
        file, line = conditional.position[:2]
        around = next((each for each in functions if each.file == file and line in each.lines), None)
        if around and not conditional.defined:
            if around.matters:
                doubts.append(Doubt(macro, conditional.position, around.kernel))
        elif (around and around.matters) or conditional.includes or used & scan.names_given(conditional):
            doubts.append(Doubt(macro, conditional.position, None))
    return doubts


def _is_reached(conditional: _Conditional, expansion: Expansion) -> bool:
    return all(
        not branch.has_code or expansion.shows(conditional.position.file, range(branch.first_line, branch.last_line))
        for branch in conditional.within
    )


class _Scan:
    def __init__(self, texts: Mapping[str, bytes]) -> None:
        self.conditionals: list[_Conditional] = []
        self.own: set[str] = set()
        """The macros that the files define without asking whether they are defined already."""
        self.macros: list[tuple[str, set[str]]] = []
        """Each with the names that it depends on."""
        self.code: dict[str, list[bytes]] = {}
        for path, text in texts.items():
            self._read(path, text)
        # A test of a macro is also a test of those that it depends on.
        for conditional in self.conditionals:
            conditional.tested += sorted(self._behind(set(conditional.tested)) - {*conditional.tested})

    def _read(self, path: str, text: bytes) -> None:
        self.code[path] = code = without_comments(text, strings=False).split(b"\n")
        found = list(directives(text))
        guard = _include_guard([directive for _, directive in found])
        stack: list[_Conditional] = []
        done = 0
        for lines, directive in found:
            if stack and any(b";" in line for line in code[done : lines.start - 1]):
                stack[-1].branch.has_code = True
            done = lines.stop - 1
            code[lines.start - 1 : done] = [b""] * len(lines)
            kind, name, rest = _split(directive)
            if kind.startswith("if"):
                stack.append(_Conditional(Position(path, lines.start), [each.branch for each in stack], _Branch(done)))
                self.conditionals.append(stack[-1])
            elif stack and kind.startswith(("el", "endif")):
                stack[-1].last_line = stack[-1].branch.last_line = lines.start
                stack[-1].branch = _Branch(done)
            if stack and kind.startswith(("if", "elif")):
                stack[-1].tested += [word for word in _WORD.findall(name + rest) if word not in ("defined", guard)]
            elif stack and kind == "endif":
                stack.pop()
            elif kind in ("define", "undef"):
                self._define(name, rest, stack)
            elif kind == "include" and rest.lstrip().startswith('"'):
                for conditional in stack:
                    conditional.includes = True

    def _define(self, name: str, rest: str, stack: list[_Conditional]) -> None:
        conditions = {word for conditional in stack for word in conditional.tested}
        parameters = _WORD.findall(rest.partition(")")[0]) if rest.startswith("(") else []
        self.macros.append((name, conditions | set(_WORD.findall(rest)).difference(parameters)))
        if name not in conditions:
            self.own.add(name)
        for conditional in stack:
            conditional.defined.append(name)

    def names_used(self, functions: list[_Function]) -> set[str]:
        """By all but the host functions that name no kernel, directly or through macros and their conditions."""
        idle = {(each.file, line) for each in functions if not each.matters for line in each.lines}
        lines = (
            text for path, code in self.code.items() for line, text in enumerate(code, 1) if (path, line) not in idle
        )
        return self._behind(set(_WORD.findall(b"\n".join(lines).decode(errors="replace"))))

    def names_given(self, conditional: _Conditional) -> set[str]:
        """The macros and declarations in any of its branches, and all names in one that is not whole declarations."""
        text = b"\n".join(self.code[conditional.position.file][conditional.position.line : conditional.last_line])
        root = parse(text)
        names = set(conditional.defined)
        for node in root.named_children:
            if not outline.is_host_function(node) or node.has_error:
                names |= outline.mentioned_names(node)
        return names

    def _behind(self, names: set[str]) -> set[str]:
        while more := {word for name, words in self.macros if name in names for word in words} - names:
            names = names | more
        return names


def _split(directive: bytes) -> tuple[str, str, str]:
    match = _DIRECTIVE.match(directive.decode(errors="replace"))
    return (match[1], match[2], match[3]) if match else ("", "", "")


def _include_guard(found: list[bytes]) -> str | None:
    first, second, *_ = [*(_split(each) for each in found if b"pragma" not in each), ("", "", ""), ("", "", "")]
    is_guard = first[0] == "ifndef" and second[:2] == ("define", first[1]) and _split(found[-1])[0] == "endif"
    return first[1] if is_guard and not second[2].strip() else None


def _functions(expansion: Expansion) -> Iterator[_Function]:
    functions = list(descendants(parse(expansion.code), "function_definition"))
    kernels = {name for each in functions if outline.is_kernel(each) for name in outline.declared_names(each)}
    for function in functions:
        start, end = expansion.position(function.start_byte), expansion.position(function.end_byte - 1)
        name = min(outline.declared_names(function), default=None) if outline.is_kernel(function) else None
        matters = outline.runs_on_device(function) or bool(kernels & outline.mentioned_names(function))
        yield _Function(start.file, range(start.line, end.line + 1), name, matters)
