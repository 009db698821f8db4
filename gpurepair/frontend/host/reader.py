"""Reads each kernel's launches from a file's host code."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from gpurepair.deadline import Deadline
from gpurepair.frontend.host.cases import cases_of
from gpurepair.frontend.host.evaluator.index import Definition
from gpurepair.frontend.host.evaluator.machine import Site, State, TooLong
from gpurepair.frontend.host.evaluator.names import Meaning, template_parameter_name
from gpurepair.frontend.host.evaluator.standard import standard_type
from gpurepair.frontend.host.evaluator.statements import Statements
from gpurepair.frontend.host.evaluator.survey import LAUNCH_TOKEN, Survey
from gpurepair.frontend.host.evaluator.text import HostText
from gpurepair.frontend.host.evaluator.values import (
    UNKNOWN,
    FloatType,
    Int,
    IntType,
    NotUnderstood,
    OtherType,
    RecordType,
    Type,
)  # fmt: skip
from gpurepair.frontend.host.formulas import conjuncts, make
from gpurepair.frontend.host.relations import launch_of
from gpurepair.frontend.syntax import children_of, text_of
from gpurepair.ir.launch import Expression, Launch
from gpurepair.ir.nodes import Kernel, Program
from gpurepair.options import Options, Source

MAX_LAUNCHES = 48
"""More for one kernel are replaced by one that covers them all."""
_LAUNCH_ON_DEVICE_SIDE = re.compile(rb"#\s*(?:el)?if[^\n]*__CUDA_ARCH__(?:(?!#\s*endif).)*?<<<", re.DOTALL)
_DEFINES_NDEBUG = re.compile(rb"\bdefine\s+NDEBUG\b")
_INTEGER_ARGUMENT = re.compile(r"(?:\([^()]*\))?(-?\d+)[uUlL]*")


def read_launches(
    source: Source, expanded: str, program: Program, options: Options, deadline: Deadline
) -> list[tuple[Launch, ...]]:
    """For each kernel that has IL. `expanded` is the source as the host's compiler sees it."""
    kernels = [kernel for kernel in program.kernels if isinstance(kernel, Kernel)]
    anything: list[tuple[Launch, ...]] = [(Launch(),)] * len(kernels)
    if not kernels or not LAUNCH_TOKEN.search(expanded.encode()):
        return anything
    files = [source.content, *_headers(source, program)]
    if any(map(_LAUNCH_ON_DEVICE_SIDE.search, files)):
        return anything
    survey = Survey(
        HostText(expanded, source.path),
        {_base_name(kernel.name) for kernel in program.kernels},
        checks_asserts=not any(map(_DEFINES_NDEBUG.search, files)) and "NDEBUG" not in repr(options.compile),
        huge_tensors=options.check.strict_overflow,
    )
    machine = Statements(survey, deadline)
    try:
        _run_all(machine)
        sites = [_with_template_arguments(machine, site) for site in machine.sites]
        return [_launches(machine, sites, kernel, program, options, deadline) for kernel in kernels]
    except (TooLong, NotUnderstood, RecursionError):
        return anything


def _headers(source: Source, program: Program) -> Iterator[bytes]:
    for path in program.dependencies:
        if path != source.path:
            with suppress(OSError):
                yield Path(path).read_bytes()


def _run_all(machine: Statements) -> None:
    """Evaluates from every function that code out of sight may call."""
    survey = machine.survey
    machine.seen |= survey.harmless_mentions()
    machine.escaped_names |= survey.kernels if survey.edits_graphs else set()
    done: set[Definition] = set()

    def run(functions: Sequence[Definition]) -> bool:
        for function in functions:
            done.add(function)
            machine.run_root(function)
        return bool(functions)

    run(
        [f for f in survey.launching if f.owner or not survey.is_called(f) or (not survey.has_main and _is_exported(f))]
    )
    while True:
        waiting = [function for function in survey.launching if function not in done]
        if run([function for function in waiting if function.name in machine.escaped_names]):
            continue
        # What no path reaches: callers come after their callees in a file, and go first here.
        if run([function for function in waiting if function not in machine.followed][-1:]):
            continue
        unaccounted = {name for offset, name in survey.mentions.items() if offset not in machine.seen}
        leaked = machine.escaped_cells | machine.copied_nodes
        unaccounted |= {kernel.name for cell, kernel in machine.node_kernels if cell in leaked}
        if unaccounted <= machine.escaped_names:
            break
        machine.escaped_names |= unaccounted
    with suppress(TooLong):  # The launches are all known by now.
        run(survey.sharing_pointers() if machine.sites else ())


def _is_exported(function: Definition) -> bool:
    return function.template is None and not re.search(rb"\b(?:static|inline)\b", function.header)


def _launches(
    machine: Statements,
    sites: Sequence[Site],
    kernel: Kernel,
    program: Program,
    options: Options,
    deadline: Deadline,
) -> tuple[Launch, ...]:
    name = _base_name(kernel.name)
    siblings = [other for other in program.kernels if _base_name(other.name) == name]
    made: list[Launch] = []
    unreached: list[Launch] = []
    named = [site for site in sites if site.kernel.name == name]
    counts = _telling_counts(machine, name, [other for other in siblings if isinstance(other, Kernel)])
    fitting = [site for site in named if len(site.arguments) not in counts or len(site.arguments) == _count(kernel)]
    own = _sites_of(fitting, kernel, [other.name for other in siblings], complete=options.compile.kernel is None)
    for site, case in cases_of(own, kernel, machine.symbols):
        deadline.check()
        launch = launch_of(case, kernel, machine.symbols, options.check.strict_overflow)
        if launch is not None:
            launch = replace(launch, origin=machine.survey.text.position(site.node))
            (made if case.reached else unreached).append(launch)
    if name in machine.escaped_names:
        return (Launch(overlaps=_generalised(made).overlaps if made else ()),)
    return _merged(made or unreached) or (Launch(),)


def _sites_of(sites: Sequence[Site], kernel: Kernel, siblings: Sequence[str], complete: bool) -> Iterator[Site]:
    for site in sites:
        arguments = site.kernel.template_arguments
        if (match := _instantiates(arguments, kernel.name)) != 0:
            yield replace(site, facts=(*site.facts, *conjuncts(match)))
        elif complete and all(_instantiates(arguments, other) == 0 for other in siblings):
            yield site  # we have misread it, and it may be a launch of any of them


def _count(kernel: Kernel) -> int:
    return max((parameter.index + 1 for parameter in kernel.parameters), default=0)


def _telling_counts(machine: Statements, name: str, overloads: Sequence[Kernel]) -> set[int]:
    """The numbers of arguments that tell the overloads apart; none, where defaults or packs make that unsafe."""
    declarations = [found for found in machine.index.definitions.get(name, ()) if found.is_kernel]
    plain = all(p.type == "parameter_declaration" for found in declarations for p in found.parameters)
    counts = set(map(_count, overloads))
    return counts if plain and counts == {len(found.parameters) for found in declarations} else set()


def _with_template_arguments(machine: Statements, site: Site) -> Site:
    """Converted to the types of the parameters, and with the defaults."""
    given = site.kernel.template_arguments
    definitions = machine.index.definitions.get(site.kernel.name, ())
    templates = [
        found for found in definitions if found.is_kernel and found.template and found.template.named_child_count
    ]
    if len(templates) != 1 or not (parameters := templates[0].template) or b"..." in (parameters.text or b""):
        return site
    names = [template_parameter_name(parameter) for parameter in children_of(parameters)]
    deducible = {word for parameter in templates[0].parameters for word in re.findall(r"\w+", text_of(parameter))}
    with machine.aside(State()), machine.inside(machine.home_of(templates[0]).child()) as scope:
        machine.bind_template(parameters, given, dict.fromkeys(deducible, UNKNOWN))
    arguments = tuple(scope.names[name] if name else UNKNOWN for name in names)
    return replace(site, kernel=replace(site.kernel, template_arguments=arguments))


def _instantiates(arguments: Sequence[Meaning], name: str) -> Expression:
    """The condition under which the arguments are those in the instantiation's name."""
    result: Expression = 1
    for argument, actual in zip(arguments, _arguments_in(name), strict=False):
        if isinstance(argument, Int) and isinstance(actual, int):
            result = make("&&", result, make("==", argument.expression, actual))
        elif not isinstance(actual, int) and _is_definite(argument) and _is_definite(actual) and argument != actual:
            result = 0
        if result == 0:
            break
    return result


@lru_cache(maxsize=1024)
def _arguments_in(name: str) -> tuple[int | Type, ...]:
    spellings = [{"true": "1", "false": "0"}.get(spelling, spelling) for spelling in _spelled_arguments(name)]
    return tuple(int(number[1]) if (number := _INTEGER_ARGUMENT.fullmatch(s)) else standard_type(s) for s in spellings)


def _is_definite(meaning: Meaning | Type) -> bool:
    if isinstance(meaning, RecordType | OtherType):
        return meaning.members is None and meaning.size is not None
    return isinstance(meaning, IntType | FloatType)


def _base_name(name: str) -> str:
    return name.partition("<")[0].rpartition("::")[2]


def _spelled_arguments(name: str) -> list[str]:
    arguments, depth = [""], 0
    for character in name.partition("<")[2][:-1]:
        depth += (character in "<([{") - (character in ">)]}")
        if character == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += character
    return [argument.strip() for argument in arguments]


def _merged(launches: list[Launch]) -> tuple[Launch, ...]:
    kept: list[Launch] = []
    for launch in launches:
        if not any(_covers(other, launch) for other in kept):
            kept = [*(other for other in kept if not _covers(launch, other)), launch]
    return tuple(kept) if len(kept) <= MAX_LAUNCHES else (_generalised(kept),)


def _covers(wide: Launch, narrow: Launch) -> bool:
    sizes = zip((*wide.block, *wide.grid), (*narrow.block, *narrow.grid), strict=True)
    return (
        all(first in (None, second) for first, second in sizes)
        and {*wide.conditions} <= {*narrow.conditions}
        and {*wide.test_values} <= {*narrow.test_values}
        and wide.host_variables.items() <= narrow.host_variables.items()
        and (wide.aliases, wide.overlaps) == (narrow.aliases, narrow.overlaps)
    )


def _generalised(launches: list[Launch]) -> Launch:
    def common(sizes: list[tuple[int | None, ...]]) -> tuple[int | None, int | None, int | None]:
        x, y, z = (axis[0] if len(set(axis)) == 1 else None for axis in zip(*sizes, strict=True))
        return x, y, z

    shared = sorted({name for launch in launches for group in (*launch.aliases, *launch.overlaps) for name in group})
    return Launch(
        common([launch.block for launch in launches]),
        common([launch.grid for launch in launches]),
        overlaps=(tuple(shared),) if shared else (),
        origin=launches[0].origin,
    )
