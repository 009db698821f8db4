"""Compiling a file as it is, and accounting for the kernels that do not come out of it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from gpurepair.deadline import Deadline
from gpurepair.errors import UnsupportedError, UsageError
from gpurepair.frontend.clang import libraries
from gpurepair.frontend.clang.diagnostics import compile_error, not_found, parse_diagnostics
from gpurepair.frontend.clang.expansion import Expansion, directives, without_comments
from gpurepair.frontend.clang.kernels import Definition, find_kernels, namespace_of
from gpurepair.frontend.clang.leniency import in_clangs_dialect, with_chevrons_joined
from gpurepair.frontend.clang.prelude import Prelude, preludes_for
from gpurepair.frontend.clang.process import Outcome
from gpurepair.frontend.clang.workspace import Workspace, open_workspace
from gpurepair.ir.nodes import Kernel, Unmodelled
from gpurepair.options import CompileOptions, Source

if TYPE_CHECKING:
    from gpurepair.frontend.clang.salvage import Doubt, Salvage

_CHOSEN = "__gpurepair_chosen"

_COMPILER_TEST = re.compile(rb"\b(?:__clang__|__CUDACC_RTC__|__has_include)\b")

_CPP20 = re.compile(
    rb"\b(concept|consteval|constinit|requires)\b|<=>|<(span|concepts|ranges|bit|numbers|format)>"
    rb"|std::(bit_cast|remove_cvref|type_identity|is_constant_evaluated)|__global__[^{;]*\bauto\b"
)


@dataclass(frozen=True)
class Compiled:
    ir: str
    dependencies: tuple[str, ...]
    """The source, then the user's headers that it read."""
    notes: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    definitions: tuple[Definition, ...] = ()
    """Listed only where some may be absent from `ir`."""
    doubts: tuple[Doubt, ...] = ()
    salvage: Salvage | None = None
    assumptions: tuple[str, ...] = ()

    @property
    def chosen(self) -> str | None:
        """The symbol of the instantiation that `CompileOptions.kernel` asked for."""
        match = re.search(rf"(?m)^@{_CHOSEN} = .* ptr @([\w$.]+)", self.ir)
        return match[1] if match else None

    def account_for(self, lowered: tuple[Kernel | Unmodelled, ...]) -> tuple[Kernel | Unmodelled, ...]:
        """The kernels of `ir`, less those that cannot be trusted, and then those that are not in it."""
        absent = {(kernel.name, kernel.position): kernel for kernel in self._absent(lowered)}
        return (*map(self._vetted, lowered), *absent.values())

    def _vetted(self, kernel: Kernel | Unmodelled) -> Kernel | Unmodelled:
        if isinstance(kernel, Unmodelled):
            error = self.salvage.error_behind(str(kernel.error)) if self.salvage else None
            return replace(kernel, error=error) if error else kernel
        if doubt := next((each for each in self.doubts if each.kernel in (None, _base_name(kernel))), None):
            advice = f"-D{doubt.macro} or --clang-opt=-U{doubt.macro} settles it"
            if self.missing:
                advice = f"{not_found(self.missing)}, and {advice}"
            message = f"{doubt.position}: a header that is not installed may define {doubt.macro}\nnote: {advice}"
            return Unmodelled(kernel.name, kernel.position, UnsupportedError(message))
        unknown = [header for header in self.missing if not libraries.is_known(header)]
        assumed = (f"the missing header {header} changes nothing that the kernel uses" for header in unknown)
        return replace(kernel, assumptions=(*kernel.assumptions, *assumed, *self.assumptions))

    def _absent(self, lowered: tuple[Kernel | Unmodelled, ...]) -> Iterator[Unmodelled]:
        # A header's unused templates are no concern of a file that has kernels besides.
        has_own = bool(lowered) or any(each.position.file == self.dependencies[0] for each in self.definitions)
        lost = self.salvage.lost if self.salvage else ()
        dropped = self.salvage.dropped if self.salvage else ()
        for name, position, error in lost:
            message = (
                f"{position}: this use of '{name}' does not compile, so what it instantiates is not known\n{error}"
            )
            if not any(each.name == name and each.offset in span for each in self.definitions for span, _ in dropped):
                yield Unmodelled(name, position, UnsupportedError(message))
        yield from self.salvage.disguised if self.salvage else ()
        for definition in self.definitions:
            name, position = definition.name, definition.position
            if self._is_among(definition, lowered):
                continue
            if failure := next((error for span, error in dropped if definition.offset in span), None):
                yield Unmodelled(name, position, failure)
            elif all(name != each[0] for each in lost) and (position.file == self.dependencies[0] or not has_own):
                message = f"{position}: the template '{name}' is never instantiated; --kernel='{name}<...>' does that"
                yield Unmodelled(name, position, UnsupportedError(message))

    def _is_among(self, definition: Definition, lowered: tuple[Kernel | Unmodelled, ...]) -> bool:
        overloaded = sum(each.name == definition.name for each in self.definitions) > 1
        return any(
            _base_name(kernel) == definition.name and (not overloaded or kernel.position.line in definition.lines)
            for kernel in lowered
        )


def compile_source(
    source: Source, options: CompileOptions, deadline: Deadline, meanwhile: Callable[[], object] | None = None
) -> Compiled:
    """`meanwhile` is called while clang first runs."""
    if options.kernel and "<" in options.kernel and source.language != "opencl":
        source = _with_instantiation(source, options, deadline)
    return _compile(source, options, deadline, meanwhile)


def _compile(
    source: Source, options: CompileOptions, deadline: Deadline, meanwhile: Callable[[], object] | None = None
) -> Compiled:
    with open_workspace(source, options, deadline) as workspace:
        workspace.meanwhile = meanwhile
        prelude, outcome = _best_attempt(workspace)
        headers, standins = workspace.headers_read()
        files = {path: workspace.content_of(path) for path in (source.path, *headers)}
        if prelude and not outcome.succeeded:
            if options.standard is None and any(map(_looks_like_cpp20, files.values())):
                return _compile(source, replace(options, standard="c++20"), deadline)
            if changed := in_clangs_dialect(files, outcome.messages):
                content = changed.pop(source.path, source.content)
                return _compile(
                    replace(source, content=content, headers={**source.headers, **changed}), options, deadline
                )
        compiled = Compiled(outcome.output.decode(errors="replace"), tuple(files), missing=workspace.missing)
        if source.language == "cuda":
            compiled = replace(compiled, assumptions=_compiler_tests(files.values()))
        if prelude is None and outcome.succeeded:
            return compiled
        if prelude is None or not (outcome.succeeded or _can_salvage(workspace, outcome)):
            raise compile_error(outcome.messages, source.path, workspace.missing)
        return _completed(compiled, workspace, prelude, outcome, standins)


def preprocess(
    source: Source,
    options: CompileOptions,
    deadline: Deadline,
    *,
    host: bool = False,
    meanwhile: Callable[[], object] | None = None,
) -> str:
    """The text with its macros expanded, line markers, and nothing of system headers.

    With `host`, it is as the host's compiler sees it, with no `__CUDA_ARCH__`.
    """
    with open_workspace(source, options, deadline) as workspace:
        workspace.meanwhile = meanwhile
        outcome = workspace.preprocess(preludes_for(source)[0], host=host)
        if not outcome.output:
            raise compile_error(outcome.messages, source.path, workspace.missing)
        return re.sub(r"(?m)^#include .*", "", with_chevrons_joined(outcome.output).decode(errors="replace"))


def _best_attempt(workspace: Workspace) -> tuple[Prelude | None, Outcome]:
    first, *others = preludes_for(workspace.source)
    attempts = [(first, workspace.compile(first))]
    for prelude in others:
        if prelude and not attempts[-1][1].succeeded and prelude.may_cure(workspace.source, attempts[0][1].messages):
            attempts.append((prelude, workspace.compile(prelude)))
    return min(attempts, key=lambda each: (not each[1].succeeded, each[1].messages.count("error:")))


def _looks_like_cpp20(content: bytes) -> bool:
    return _CPP20.search(without_comments(content, strings=False)) is not None


def _compiler_tests(contents: Iterable[bytes]) -> tuple[str, ...]:
    """An assumption for each test that may come out otherwise under NVIDIA's compilers and headers."""
    found = {
        name.decode()
        for content in contents
        if _COMPILER_TEST.search(content)
        for _, directive in directives(without_comments(content))
        if re.match(rb"#\s*(el)?if", directive)
        for name in _COMPILER_TEST.findall(directive)
    }
    return tuple(f"the kernel is the same whichever way each #if on {name} goes" for name in sorted(found))


def _can_salvage(workspace: Workspace, outcome: Outcome) -> bool:
    """With every header there, a syntax error is the user's own, and may hide anything."""
    errors = parse_diagnostics(outcome.messages)
    return bool(errors) and (bool(workspace.missing) or not errors[0].is_syntax_error)


def _completed(
    compiled: Compiled, workspace: Workspace, prelude: Prelude, outcome: Outcome, standins: list[str]
) -> Compiled:
    files = {path: workspace.content_of(path) for path in compiled.dependencies}
    absent = [*standins, *workspace.missing]
    if outcome.succeeded and not absent and not any(map(_may_hold_kernel_template, files.values())):
        return compiled
    expansion = Expansion(workspace.preprocess(prelude).output)
    compiled = replace(compiled, definitions=tuple(find_kernels(expansion)), notes=_notes(standins, workspace.missing))
    if absent:
        from gpurepair.frontend.clang.salvage import find_doubts

        doubts = find_doubts(files, expansion, workspace.settled_macros(prelude), libraries.macros_of(absent))
        compiled = replace(compiled, doubts=tuple(doubts))
    if outcome.succeeded:
        return compiled
    from gpurepair.frontend.clang.salvage import salvage

    if (saved := salvage(workspace, prelude, expansion, parse_diagnostics(outcome.messages))) is None:
        raise compile_error(outcome.messages, workspace.source.path, workspace.missing)
    unused = (f"the missing namespace {name} holds nothing that the kernel uses" for name in saved.namespaces)
    assumptions = (*compiled.assumptions, *unused)
    return replace(compiled, ir=saved.ir, salvage=saved, notes=(*compiled.notes, saved.note), assumptions=assumptions)


def _may_hold_kernel_template(content: bytes) -> bool:
    return b"template" in content or re.search(rb"__global__[^{;]*\bauto\b", content) is not None


def _notes(standins: list[str], missing: tuple[str, ...]) -> tuple[str, ...]:
    notes = []
    if standins:
        notes.append(f"stand-ins were read for {', '.join(standins)}")
    if missing:
        notes.append(f"not found, and read as empty: {', '.join(missing)}")
    return tuple(notes)


def _with_instantiation(source: Source, options: CompileOptions, deadline: Deadline) -> Source:
    wanted = options.kernel or ""
    if not (match := re.fullmatch(r"\s*((?:\w+::)*)(\w+)\s*<[^;{}#\n]*>\s*", wanted)):
        raise UsageError(f"--kernel={wanted}: expected a name with its template arguments, such as sum<float, 256>")
    with open_workspace(source, options, deadline) as workspace:
        expansion = Expansion(workspace.preprocess(preludes_for(source)[0]).output)
    definition = next((each for each in find_kernels(expansion) if each.name == match[2]), None)
    if definition is None:
        return source
    namespace = "" if match[1] else namespace_of(definition, expansion)
    line = f'extern "C" {{ __device__ auto *{_CHOSEN} = &{wanted}; }}'
    if namespace:
        line = f"namespace {namespace.removesuffix('::')} {{ {line} }}"
    return replace(source, content=source.content + os.fsencode(f"\n\n{line}\n"))


def _base_name(kernel: Kernel | Unmodelled) -> str:
    return kernel.name.partition("<")[0]
