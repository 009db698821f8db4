"""Reads each kernel's launches from the host's code."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gpurepair.deadline import Deadline
from gpurepair.errors import CompileError, GpurepairError, TimeLimitError
from gpurepair.frontend.clang import Compiled, compile_host
from gpurepair.ir.dataflow import ANYWHERE, Dataflow
from gpurepair.ir.launch import Launch, Lost, Oversize
from gpurepair.ir.nodes import (
    PTR,
    Address,
    Array,
    Atomic,
    Kernel,
    Parameter,
    Position,
    Program,
    Space,
    Store,
    Unmodelled,
)
from gpurepair.launches.cases import Case, Cases
from gpurepair.launches.given import ABOUT_A_TYPE
from gpurepair.launches.host.code import Code, Entity
from gpurepair.launches.host.machine import Site
from gpurepair.launches.host.models import is_known
from gpurepair.launches.host.regions import Kind
from gpurepair.launches.host.roots import Survey
from gpurepair.launches.host.type_facts import TypeFact
from gpurepair.launches.joining import left_out, other_units, unit_of
from gpurepair.launches.limits import oversizes
from gpurepair.launches.merging import merged, without_sizes
from gpurepair.launches.relations import launch_of
from gpurepair.options import Options, Source
from gpurepair.symbolic.terms import Term

_KERNELS_PER_TIMEOUT = 50
_PRIVATE_SUFFIX = re.compile(r"(__|\.)(intern|static)(__|\.)\w+$")


def read_launches(
    source: Source, host: Compiled | GpurepairError | None, program: Program, options: Options, deadline: Deadline
) -> list[tuple[Launch, ...]]:
    """For each of the program's kernels. `host` is what compiling the source for the host gave, if that was tried."""
    try:
        if options.compile.pointer_bits != 64:
            raise CompileError("host code is read only with 64-bit pointers")
        if isinstance(host, GpurepairError):
            raise host
        compiled = host or compile_host(source, options.compile, deadline.afresh())
        own = unit_of(source.path, compiled)
        others, unread = other_units(own, options.launch.other_files, deadline)
        try:
            return _Reader(Code([own, *others], is_known), unread, program, options, deadline.afresh()).launches()
        except TimeLimitError:
            if len(others) == len(unread):
                raise
        joined = {unit.path for unit in others}
        others = [left_out(file) for file in options.launch.other_files if file.path in joined]
        code = Code([unit_of(source.path, compiled), *others], is_known)
        return _Reader(code, [unit.path for unit in others], program, options, deadline.afresh()).launches()
    except (CompileError, TimeLimitError) as error:
        first = next((line for line in str(error).splitlines() if "error" in line), str(error))
        problem = "does not compile" if isinstance(error, CompileError) else "takes too long to read"
        lost = Lost(Position(source.path, 1), f"the host code {problem}: {first}")
        return [(_lost(kernel, lost, may_overlap=True),) for kernel in program.kernels]


def _type_facts(options: Options) -> Iterator[TypeFact]:
    for match in filter(None, map(ABOUT_A_TYPE.fullmatch, options.launch.requires)):
        from gpurepair.launches.conditions import read_expression

        yield TypeFact(match[1], read_expression(match[2], options.compile.defines), " ".join(match[0].split()))


def _lost(kernel: Kernel | Unmodelled, lost: Lost, may_overlap: bool) -> Launch:
    parameters = kernel.parameters if isinstance(kernel, Kernel) and may_overlap else ()
    pointers = tuple(each.name for each in parameters if isinstance(each.value, Address))
    return Launch(lost=lost, overlaps=(pointers,) if len(pointers) > 1 else ())


class _Reader:
    def __init__(
        self, code: Code, unread: Sequence[str], program: Program, options: Options, deadline: Deadline
    ) -> None:
        self._code, self._own, self._unread, self._program, self._options = (
            code,
            code.units[0],
            unread,
            program,
            options,
        )
        self._by_symbol: dict[str, Entity] = {}
        self._by_name: dict[str, list[Entity]] = defaultdict(list)
        """The stubs, and the shadows of device variables."""
        for name, symbol in self._own.device_names.items():
            self._by_symbol[_PRIVATE_SUFFIX.sub("", symbol)] = entity = self._own.entities[name]
            self._by_name[entity.label].append(entity)
        deadline.postpone((deadline.seconds or 0) * (len(program.kernels) // _KERNELS_PER_TIMEOUT))
        stubs = {stub for kernel in program.kernels for stub in self._stubs_of(kernel)}
        self._is_cuda = "__cudaPushCallConfiguration" in self._own.module.text
        facts = list(_type_facts(options))
        self._survey = Survey(code, stubs, options.compile.warp_size, options.check.strict_overflow, deadline, facts)
        self._cases = Cases(self._survey.machine.unknowns, options.check.strict_overflow, deadline)
        self._made: dict[object, Launch | None] = {}

    def _stubs_of(self, kernel: Kernel | Unmodelled) -> list[Entity]:
        """A kernel that has no IL is known only by its name."""
        if isinstance(kernel, Kernel):
            return [stub] if (stub := self._by_symbol.get(_PRIVATE_SUFFIX.sub("", kernel.symbol))) else []
        return [each for each in self._by_name[kernel.name.partition("<")[0]] if each.function]

    def launches(self) -> list[tuple[Launch, ...]]:
        self._survey.run()
        sites: dict[Entity, list[Site]] = defaultdict(list)
        for site in self._survey.machine.sites:
            sites[site.stub].append(site)
        return [
            self._of_kernel(kernel, [site for stub in self._stubs_of(kernel) for site in sites[stub]])
            for kernel in self._program.kernels
        ]

    def _of_kernel(self, kernel: Kernel | Unmodelled, sites: list[Site]) -> tuple[Launch, ...]:
        machine, variables = self._survey.machine, self._variables(kernel)
        addresses = {array.name: [machine.constants.object_of(each).term for each in own] for array, own in variables}
        parameters = kernel.parameters if isinstance(kernel, Kernel) else ()
        cases = list(self._cases.of(sites, parameters, addresses))
        made = [
            replace(launch, origin=site.position, is_cooperative=site.is_cooperative)
            for site, case in cases
            if (launch := self._launch_of(case, parameters, site))
        ]
        fixed = [array for array, own in variables if self._is_never_written(array, own)]
        assumptions = [*self._about_other_files(kernel), *machine.type_facts.used] if made else []
        if not self._options.check.checks_memory:
            made = list(map(without_sizes, made))
        launches = [*merged(made), *self._unseen(kernel)] or [Launch()]
        launches[0] = replace(launches[0], oversizes=tuple(self._oversizes(kernel, cases)))
        unwritten = frozenset(array.name for array in fixed)
        tied = frozenset(name for _, case in cases for name in self._tied_tables(kernel, case, addresses))
        return tuple(
            replace(each, unwritten=unwritten, tied_tables=tied, assumptions=tuple(assumptions)) for each in launches
        )

    def _tied_tables(
        self, kernel: Kernel | Unmodelled, case: Case, variables: Mapping[str, Sequence[Term]]
    ) -> Iterator[str]:
        if not (isinstance(kernel, Kernel) and any(array.element == PTR for array in kernel.arrays)):
            return
        machine = self._survey.machine
        pointers = {**variables, **{name: [pointer] for name, pointer in case.pointers.items()}}
        own = {
            name: {region for pointer in found for base in machine.unknowns.carried(pointer) for region in base.regions}
            for name, found in pointers.items()
        }
        held = {
            name: {to for region in regions for to in region.targets if to.kind is Kind.DEVICE}
            for name, regions in own.items()
        }
        for name, regions in held.items():
            if any(regions & (own[other] | held[other]) for other in held if other != name):
                yield name

    def _launch_of(self, case: Case, parameters: tuple[Parameter, ...], site: Site) -> Launch | None:
        """The instantiations of a template mostly share their cases."""
        if (key := (id(case), parameters, site.root, site.freed, *site.samples.items())) not in self._made:
            self._made[key] = launch_of(case, parameters, self._survey.machine, site)
        return self._made[key]

    def _oversizes(self, kernel: Kernel | Unmodelled, cases: list[tuple[Site, Case]]) -> Iterator[Oversize]:
        if isinstance(kernel, Kernel) and self._options.check.checks_memory and self._is_cuda:
            for site, case in cases:
                yield from oversizes(site, case, self._survey.machine, kernel)

    def _unseen(self, kernel: Kernel | Unmodelled) -> Iterator[Launch]:
        exposed, stubs = self._survey.machine.exposed, self._stubs_of(kernel)
        if isinstance(kernel, Kernel) and kernel.launched_by_device:
            yield _lost(kernel, Lost(kernel.position, "device code launches it"), may_overlap=True)
            return
        for exposure in (exposed[stub] for stub in stubs if stub in exposed):
            yield _lost(kernel, Lost(exposure.position, exposure.reason), exposure.may_share_buffers)
            return
        # A template that only code which was cut would instantiate has no stub.
        name = kernel.name.partition("<")[0]
        if "<" in kernel.name and (place := self._code.cut_naming(name)) and not self._options.compile.kernel:
            yield _lost(kernel, Lost(place, "the code that uses it does not compile"), may_overlap=True)

    def _about_other_files(self, kernel: Kernel | Unmodelled) -> Iterator[str]:
        stubs = self._stubs_of(kernel)
        joined = ", ".join(unit.path for unit in self._code.units[1:])
        other = f"no file but this one and {joined}" if joined else "no other file"
        leading = sorted(self._code.leading_to(stubs), key=repr)
        closed = (each for each in leading if self._survey.main or each in self._survey.called_elsewhere)
        own = (each for each in closed if each.unit is self._own and each.function and each.is_exported)
        calls = ", ".join(dict.fromkeys(f"'{each.label}'" for each in own if not each.is_stub and each.label != "main"))
        is_shared = (not stub.is_private or stub in self._survey.machine.by_address for stub in stubs)
        actions = ["launches the kernel"] if any(is_shared) else []
        if actions := actions + ([f"calls {calls}"] if calls else []):
            yield f"{other} {' or '.join(actions)}"

    def _variables(self, kernel: Kernel | Unmodelled) -> list[tuple[Array, list[Entity]]]:
        """The kernel's `__device__` and `__constant__` variables, each with the host's shadows of its name."""
        if not isinstance(kernel, Kernel):
            return []
        passed = {each.value for each in kernel.parameters}
        arrays = (
            a for a in kernel.arrays if a.space in (Space.GLOBAL, Space.CONSTANT) and Address(a.name) not in passed
        )
        return [(array, own) for array in arrays if (own := [e for e in self._by_name[array.label] if not e.function])]

    def _is_never_written(self, array: Array, shadows: list[Entity]) -> bool:
        if array.immutable or array.initial is None or self._survey.main is None or self._unread:
            return False
        if any(self._code.users[shadow] for shadow in shadows) or self._code.cut_naming(array.label):
            return False
        if array.space is Space.CONSTANT:
            return True
        is_whole = not self._options.compile.kernel and not self._options.compile.named_kernels
        # A library's kernel is not checked, and may run a functor of the user's that writes the variable.
        stubs = (each for name in self._own.device_names if (each := self._own.entities[name]).function)
        is_whole &= all(stub in self._survey.machine.kernels for stub in stubs)
        return is_whole and all(self._spares(kernel, array) for kernel in self._program.kernels)

    @staticmethod
    def _spares(kernel: Kernel | Unmodelled, array: Array) -> bool:
        """Whether the kernel neither writes the variable nor lets its address out."""
        if isinstance(kernel, Unmodelled):
            return False
        flow = Dataflow(kernel)
        own = {each.name for each in kernel.arrays if each.label == array.label}
        stored = [value for each in flow.statements if isinstance(each, Store) for value in each.values]
        stored += [value for each in flow.statements if isinstance(each, Atomic) for value in each.args]
        written = {name for name, _ in flow.writes(flow.statements)}
        return written.isdisjoint({*own, ANYWHERE}) and not any(own & flow.targets(value) for value in stored)
