"""Compiling a file as it is: for each architecture that it tells apart, or for the host."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from gpurepair.deadline import Deadline
from gpurepair.errors import CompileError, GpurepairError, TimeLimitError, UsageError
from gpurepair.frontend.clang import architectures, libraries
from gpurepair.frontend.clang.command import Target
from gpurepair.frontend.clang.compiled import CHOSEN, Compiled
from gpurepair.frontend.clang.diagnostics import compile_error, parse_diagnostics
from gpurepair.frontend.clang.expansion import Expansion, directives, without_comments
from gpurepair.frontend.clang.kernels import find_kernels, namespace_of
from gpurepair.frontend.clang.leniency import in_clangs_dialect, own_names
from gpurepair.frontend.clang.prelude import cache_folder
from gpurepair.frontend.clang.process import Outcome
from gpurepair.frontend.clang.workspace import Workspace, open_workspace
from gpurepair.ir.architectures import EVERY, USUAL, Architecture, nearest_usual, parse
from gpurepair.options import CompileOptions, Source

_COMPILER_TEST = re.compile(rb"\b(?:__clang__|__CUDACC_RTC__|__CUDA_ARCH_LIST__|__has_include)\b")

# CUB has an empty kernel, by which it learns the architecture.
_LIBRARY_KERNEL = re.compile(rb" ptx_kernel void @_ZN\d(cub|thrust)(?!\w*EmptyKernel)")

_CPP20 = re.compile(
    rb"\b(concept|consteval|constinit|requires)\b|<=>|<(span|concepts|ranges|bit|numbers|format)>"
    rb"|std::(bit_cast|remove_cvref|type_identity|is_constant_evaluated)|__global__[^{;]*\bauto\b"
)


def compile_source(
    source: Source, options: CompileOptions, deadline: Deadline, meanwhile: Callable[[], object] | None = None
) -> Compiled:
    """The device's code, for one architecture. `meanwhile` is called while clang first runs."""
    source = _with_instantiation(source, options, deadline)
    return _compile(source, options, deadline, Target(nearest_usual(_candidates(options))), meanwhile)


def compile_architectures(
    source: Source, options: CompileOptions, deadline: Deadline, meanwhile: Callable[[], object] | None = None
) -> Iterator[Compiled | tuple[tuple[Architecture, ...], GpurepairError]]:
    """The device's code for each group of architectures that the source tells apart, or why a group has none."""
    source = _with_instantiation(source, options, deadline)
    candidates = _candidates(options)
    usual = nearest_usual(candidates)
    first = _compile_or_error(source, options, deadline, usual, meanwhile)
    if source.language != "cuda":
        yield first if isinstance(first, Compiled) else ((), first)
        return
    groups = [(usual,)] if options.one_architecture else _groups(source, options, deadline.afresh(), first)
    for group in sorted(groups, key=lambda group: usual not in group):
        own = nearest_usual(group)
        try:
            made = first if own == usual else _compile_like(first, source, options, deadline.afresh(), own)
        except TimeLimitError as error:
            yield group, error
        else:
            yield replace(made, architectures=group) if isinstance(made, Compiled) else (group, made)


def compile_host(
    source: Source, options: CompileOptions, deadline: Deadline, meanwhile: Callable[[], object] | None = None
) -> Compiled:
    """The host's code, in which a launch is `__cudaPushCallConfiguration` and then a call of the kernel's stub."""
    return _compile(source, options, deadline, Target(host=True), meanwhile)


def _candidates(options: CompileOptions) -> tuple[Architecture, ...]:
    return parse(options.architectures) or EVERY


def _groups(
    source: Source, options: CompileOptions, deadline: Deadline, first: Compiled | CompileError
) -> list[tuple[Architecture, ...]]:
    candidates = _candidates(options)
    if isinstance(first, Compiled) and not first.mentions_architecture:
        return [candidates]
    with open_workspace(source, options, deadline, Target(nearest_usual(candidates))) as workspace:
        workspace.preprocess()
        texts = [without_comments(workspace.content_of(path)) for path in (source.path, *workspace.headers_read())]
        texts.append(os.fsencode(" ".join(options.defines)))
        workspace.builds_one_architecture = not options.architectures and architectures.tests_list(texts)
        asks_headers = workspace.asks_headers_for_architecture(texts)
        if not (asks_headers or architectures.is_mentioned(texts)):
            return [candidates]

        def preprocess_for(architecture: Architecture) -> bytes:
            if asks_headers and workspace.prelude:
                workspace.prelude = replace(workspace.prelude, architecture=architecture)
            # Each prelude's macros lie in a file of their own, which a line marker names.
            marker = re.escape(os.fsencode(cache_folder())) + rb".*"
            return re.sub(marker, b"", workspace.preprocess(None, architecture).output)

        return architectures.told_apart(candidates, texts, preprocess_for)


def _compile_or_error(
    source: Source,
    options: CompileOptions,
    deadline: Deadline,
    architecture: Architecture,
    meanwhile: Callable[[], object] | None = None,
) -> Compiled | CompileError:
    try:
        return _compile(source, options, deadline, Target(architecture), meanwhile)
    except CompileError as error:
        return error


def _compile_like(
    first: Compiled | CompileError,
    source: Source,
    options: CompileOptions,
    deadline: Deadline,
    architecture: Architecture,
) -> Compiled | CompileError:
    """What it took to compile the first architecture is tried at once."""
    if isinstance(first, CompileError):
        return _compile_or_error(source, options, deadline, architecture)
    if first.salvage and first.salvage.host_cuts is not None:
        made = _compile_or_error(_edited(first.source, first.salvage.host_cuts), first.options, deadline, architecture)
        if isinstance(made, Compiled) and not made.salvage:
            return replace(made, salvage=replace(first.salvage, dropped=()), notes=first.notes)
    return _compile_or_error(first.source, first.options, deadline, architecture)


def _edited(source: Source, files: Mapping[str, bytes]) -> Source:
    headers = {path: content for path, content in files.items() if path != source.path}
    return replace(source, content=files.get(source.path, source.content), headers={**source.headers, **headers})


def _compile(
    source: Source,
    options: CompileOptions,
    deadline: Deadline,
    target: Target,
    meanwhile: Callable[[], object] | None = None,
) -> Compiled:
    with open_workspace(source, options, deadline, target) as workspace:
        workspace.meanwhile = meanwhile
        outcome, files = _best_attempt(workspace)
        if workspace.prelude and not outcome.succeeded:
            if options.standard is None and any(map(_looks_like_cpp20, files.values())):
                return _compile(source, replace(options, standard="c++20"), deadline, target)
            if changed := in_clangs_dialect(files, outcome.messages):
                return _compile(_edited(source, changed), options, deadline, target)
        texts = [*files.values(), os.fsencode(" ".join(options.defines))]
        compiled = Compiled(
            source,
            options,
            outcome.output.decode(errors="replace"),
            tuple(files),
            _notes(workspace, outcome.output),
            workspace.missing,
            workspace.libraries.standins,
            assumptions=_compiler_tests(files.values()) if source.language == "cuda" else (),
            mentions_architecture=architectures.is_mentioned(texts) or workspace.asks_headers_for_architecture(texts),
        )
        if workspace.prelude is None and outcome.succeeded:
            return compiled
        if workspace.prelude is None or not (outcome.succeeded or parse_diagnostics(outcome.messages)):
            raise compile_error(outcome.messages, source.path, workspace.advice(outcome.messages))
        return _completed(compiled, workspace, outcome, files)


def _best_attempt(workspace: Workspace) -> tuple[Outcome, dict[str, bytes]]:
    """With the user's files that it read. The workspace is left with the prelude that gave the fewest errors."""

    def attempt() -> tuple[Outcome, dict[str, bytes]]:
        outcome = workspace.compile()
        return outcome, {
            path: workspace.content_of(path) for path in (workspace.source.path, *workspace.headers_read())
        }

    best, architecture = attempt(), workspace.target.architecture
    if (first := workspace.prelude) is None:
        return best
    if not workspace.options.architectures and architectures.tests_list(best[1].values()):
        workspace.builds_one_architecture = True
        best = attempt()
    if architecture != USUAL and workspace.asks_headers_for_architecture([*best[1].values()]):
        first = workspace.prelude = replace(first, architecture=architecture)
        best = attempt()
    chosen = first, workspace.renamings
    for prelude in (*first.alternatives(architecture, workspace.source.content, best[0].messages), None):
        if best[0].succeeded:
            break
        # Last of all, the best prelude gives way to the names that the file defines itself.
        choice = (prelude, ()) if prelude else (chosen[0], own_names(best[1], best[0].messages))
        if prelude or choice[1]:
            workspace.prelude, workspace.renamings = choice
            other = attempt()
            if other[0].succeeded or other[0].messages.count("error:") < best[0].messages.count("error:"):
                best, chosen = other, choice
    workspace.prelude, workspace.renamings = chosen
    return best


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


def _completed(compiled: Compiled, workspace: Workspace, outcome: Outcome, files: dict[str, bytes]) -> Compiled:
    absent = [*workspace.libraries.standins, *workspace.missing]
    if outcome.succeeded and not absent and not any(map(_may_hold_kernel_template, files.values())):
        return compiled
    expansion = Expansion(workspace.preprocess().output)
    compiled = replace(compiled, definitions=tuple(find_kernels(expansion)))
    if outcome.succeeded and not absent:
        return compiled
    from gpurepair.frontend.clang.salvage import Failure, find_doubts, salvage

    unwanted = {}
    if absent:
        provided = libraries.macros_of(absent, workspace.options.from_build)
        device, host = find_doubts(files, expansion, workspace.settled_macros(), provided)
        compiled = replace(compiled, doubts=tuple(device))
        for offset, doubt in host.items() if workspace.target.host else ():
            unwanted[offset] = Failure(doubt.position, f"a header that is not installed may define {doubt.macro}")
    if outcome.succeeded and not unwanted:
        return compiled
    if (saved := salvage(workspace, expansion, parse_diagnostics(outcome.messages), unwanted)) is None:
        raise compile_error(outcome.messages, workspace.source.path, workspace.advice(outcome.messages))
    unused = (f"the missing namespace {name} holds nothing that the kernel uses" for name in saved.namespaces)
    assumptions = (*compiled.assumptions, *unused)
    return replace(compiled, ir=saved.ir, salvage=saved, notes=(*compiled.notes, saved.note), assumptions=assumptions)


def _may_hold_kernel_template(content: bytes) -> bool:
    return b"template" in content or re.search(rb"__global__[^{;]*\bauto\b", content) is not None


def _notes(workspace: Workspace, ir: bytes) -> tuple[str, ...]:
    lists = {
        "installed libraries were read from": [str(folder) for folder in workspace.libraries.used],
        "stand-ins were read for": workspace.libraries.standins,
        "not found, and read as empty:": workspace.missing,
        "kernels that a library launches itself are not checked:": sorted(
            {name.decode() for name in _LIBRARY_KERNEL.findall(ir)}
        ),
    }
    return tuple(f"{heading} {', '.join(names)}" for heading, names in lists.items() if names)


def _with_instantiation(source: Source, options: CompileOptions, deadline: Deadline) -> Source:
    wanted = options.kernel or ""
    if "<" not in wanted or source.language == "opencl":
        return source
    if not (match := re.fullmatch(r"\s*((?:\w+::)*)(\w+)\s*<[^;{}#\n]*>\s*", wanted)):
        raise UsageError(f"--kernel={wanted}: expected a name with its template arguments, such as sum<float, 256>")
    with open_workspace(source, options, deadline, Target(nearest_usual(_candidates(options)))) as workspace:
        expansion = Expansion(workspace.preprocess().output)
    definition = next((each for each in find_kernels(expansion) if each.name == match[2]), None)
    if definition is None:
        return source
    namespace = "" if match[1] else namespace_of(definition, expansion)
    line = f'extern "C" {{ __device__ auto *{CHOSEN} = &{wanted}; }}'
    if namespace:
        line = f"namespace {namespace.removesuffix('::')} {{ {line} }}"
    return replace(source, content=source.content + os.fsencode(f"\n\n{line}\n"))
