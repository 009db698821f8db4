"""Finds every launch site of some kernels: runs each function that code out of sight may call."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from gpurepair.deadline import Deadline
from gpurepair.frontend.llvm import syntax
from gpurepair.ir.graphs import reachable
from gpurepair.ir.launch import Origin
from gpurepair.launches.host import effects
from gpurepair.launches.host.body import NotFollowed
from gpurepair.launches.host.code import Code, Entity, position_of
from gpurepair.launches.host.contents import Value
from gpurepair.launches.host.interpreter import Interpreter
from gpurepair.launches.host.machine import Call, Exposure, Machine, Site
from gpurepair.launches.host.memory import State
from gpurepair.launches.host.regions import ANYWHERE, Kind, Region, Sharing
from gpurepair.launches.host.type_facts import TypeFact, TypeFacts
from gpurepair.launches.host.values import convert
from gpurepair.symbolic.division import machine_range
from gpurepair.symbolic.logic import eq

_MOST_PASSES = 24
_LONGEST_CALLER = 100_000
"""In characters of IR. A longer function of another file is left out, and what it calls there is run by itself."""


class _Run(NamedTuple):
    sites: list[Site]
    growth: int
    """Of the points-to facts, when it began."""
    reads_persistent: bool


class Survey:
    def __init__(
        self,
        code: Code,
        kernels: Collection[Entity],
        warp_size: int,
        huge_tensors: bool,
        deadline: Deadline,
        type_facts: Sequence[TypeFact] = (),
    ) -> None:
        self._code, self._own = code, code.units[0]
        self.main = main if (main := self._own.entities.get("@main")) and main.is_defined else None
        self.machine = Machine(code, kernels, self.main is not None, warp_size, huge_tensors)
        self.machine.type_facts = TypeFacts(self.machine.memory, type_facts)
        self._interpreter = Interpreter(self.machine, deadline)
        self.called_elsewhere: dict[Entity, list[str]] = {}
        """The exported functions that are run only as the project's other files call them, with those files."""

    def run(self) -> None:
        machine = self.machine
        for unit in self._code.units:
            for position, words in unit.left_out:
                machine.expose_to_cut(words, position)
        roots = self._roots()
        runs: dict[tuple[Entity, bool], _Run] = {}
        for _ in range(_MOST_PASSES):
            entries = [(root, False) for root in roots]
            if machine.uses_persistent_pointers and not self.main:
                entries += [(each, False) for each in self._other_entries()]
            for entity, exposure in machine.exposed.items():
                entries += [(entity, True)] if not entity.is_stub and (exposure.regions or entity not in roots) else []
            if not (due := [entry for entry in dict.fromkeys(entries) if self._is_due(entry, runs.get(entry))]):
                break
            for root, is_exposed in due:
                machine.sites, regions = [], machine.regions
                growth, reads = regions.growth, regions.persistent_reads
                self._run_root(root, machine.exposed[root] if is_exposed else None)
                runs[root, is_exposed] = _Run(machine.sites, growth, regions.persistent_reads > reads)
        else:
            everything = [machine.regions.at("unsettled", Kind.DEVICE)]
            machine.expose(machine.kernels, position_of(due[0][0]), "its callers are too tangled to follow", everything)
        machine.sites = [site for run in runs.values() for site in run.sites]
        self._run_unreached()

    def _is_due(self, entry: tuple[Entity, bool], last: _Run | None) -> bool:
        """Whether it has not been run, or has relied on facts about what other calls leave behind, which have grown."""
        machine, (root, is_exposed) = self.machine, entry
        if last is None or last.growth == machine.regions.growth:
            return last is None
        if is_exposed and machine.exposed[root].regions:
            return True
        return last.reads_persistent and machine.uses_persistent_pointers and root is not self.main

    def _roots(self) -> list[Entity]:
        machine, code = self.machine, self._code
        if self.main:
            roots = [self.main]
        else:
            roots = [each for each in code.entities if each.unit is self._own and self._is_entry(each)]
        roots += [each for each in code.kept_by_the_linker(self._own) if each in machine.launching]
        for entity in code.entities:
            if entity.unit is not self._own and entity in machine.launching and entity.function and entity.is_defined:
                callers = [user for user in code.users[entity] if user.function and len(user.text) <= _LONGEST_CALLER]
                if (
                    not callers
                    or len(callers) < len(code.users[entity])
                    or (entity.is_exported and self._has_no_caller(entity))
                ):
                    roots.append(entity)
        for entity in [each for each in roots if each.unit is self._own and each is not self.main]:
            if files := sorted({user.unit.path for user in code.users[entity] if user.unit is not self._own}):
                self.called_elsewhere[entity] = files
                roots.remove(entity)
        return [
            root
            for root in roots
            if root.unit is self._own or len(root.text) <= _LONGEST_CALLER or self._names_own(root)
        ]

    def _names_own(self, entity: Entity) -> bool:
        return any(each.unit is self._own and each in self.machine.launching for each in self._code.mentions[entity])

    def _has_no_caller(self, entity: Entity) -> bool:
        return (
            all(user.unit is entity.unit for user in self._code.users[entity]) and "@main" not in entity.unit.entities
        )

    def _is_entry(self, entity: Entity) -> bool:
        if entity not in self.machine.launching or entity.is_stub:
            return False
        return entity.is_exported or entity in self._code.initialisers(self._own)

    def _other_entries(self) -> list[Entity]:
        """They launch nothing, but may leave a pointer where a launch finds it."""
        code, own = self._code, self._own
        exported = (each for each in code.entities if each.unit is own and each.is_exported and each.position)
        others = (*exported, *code.initialisers(own), *code.kept_by_the_linker(own))
        return [each for each in others if each.function and not each.is_stub]

    def _run_unreached(self) -> None:
        """A kernel that no path launches is checked as the code around its launch would launch it."""
        machine = self.machine
        for forces in (False, True):
            reached = {site.stub for site in machine.sites}
            missing = {stub for stub in machine.kernels if stub not in reached and stub not in machine.exposed}
            users = (user for stub in sorted(missing, key=repr) for user in self._code.users[stub] if user.function)
            sites, exposed = list(machine.sites), dict(machine.exposed)
            self._interpreter.wanted = missing if forces else set()
            for user in dict.fromkeys(users):
                if forces or user is not self.main:
                    self._run_root(user, None)
            machine.sites = sites + [site for site in machine.sites[len(sites) :] if site.stub in missing]
            machine.exposed = exposed

    def _run_root(self, root: Entity, exposure: Exposure | None) -> None:
        machine = self.machine
        if not root.function:
            machine.regions.share(machine.constants.object_of(root).regions, self._sharing_of(root))
        state: State | None = State((), {})
        steps = [root]
        if root is self.main and exposure is None and state:
            steps = [*(each for unit in self._code.units for each in self._code.initialisers(unit)), root]
            self._start_program(state)
        for function in steps:
            if state is not None:
                state = self._call(function, root, state, exposure)

    def _sharing_of(self, root: Entity) -> Sharing:
        """A table of kernels, or a function that picks one, is there for other files if this one never uses it."""
        return Sharing.EXPORTED if self._code.users[root] else Sharing.VISIBLE

    def _start_program(self, state: State) -> None:
        machine = self.machine
        for entity in self._code.entities:
            if not entity.function and entity.is_defined and not entity.is_constant:
                base = machine.constants.object_of(entity)
                if base not in machine.memory.initial:
                    state.objects[base] = machine.constants.initial(entity)

    def _call(self, entity: Entity, root: Entity, state: State, exposure: Exposure | None) -> State | None:
        machine, position = self.machine, position_of(entity)
        parameters = entity.function.parameters if entity.function else []
        arguments = [self._argument(entity, each, exposure) for each in parameters]
        result = entity.function.result if entity.function else entity.unit.module.types.named("void")
        types = [each.type for each in parameters]
        call = Call(machine, state, entity, arguments, types, result, (entity, bool(exposure)), lambda: position, root)
        after: State | None = state
        try:
            if entity.function:
                after, value = self._interpreter.follow(call, None)
                if value is not None:
                    machine.regions.share(machine.memory.regions_in(value), self._sharing_of(root))
        except NotFollowed as problem:
            # What it calls is run with any arguments instead.
            effects.skipped_call(call, str(problem))
            reached = machine.exposed[entity].regions if entity in machine.exposed else set()
            reached |= {machine.regions.at((entity, "own"), Kind.DEVICE)}
            machine.expose(self._functions_named_by(entity), position, str(problem), reached)
            after = call.state
        effects.settle_visible_functions(call)
        return after

    def _functions_named_by(self, entity: Entity) -> list[Entity]:
        named = reachable(self._code.mentions[entity], lambda each: () if each.function else self._code.mentions[each])
        return sorted(named, key=repr)

    def _is_own_copy(self, function: Entity, parameter: syntax.Value) -> bool:
        """Whether it is the address of an object that is passed or returned by value, which nothing else can name."""
        return parameter.text == "%agg.result" or f"#dbg_declare(ptr {parameter.text}," in function.text

    def _argument(self, function: Entity, parameter: syntax.Value, exposure: Exposure | None) -> Value:
        machine, name, type_ = self.machine, parameter.text[1:], parameter.type
        pointees: set[Region] = set()
        if exposure:
            pointees = exposure.regions | {region.child(ANYWHERE) for region in exposure.regions if region.is_open}
            machine.regions.loosen(pointees, 1)
        if type_.kind == "ptr" and not pointees and self._is_own_copy(function, parameter):
            machine.regions.open(region := machine.regions.at((function, name), Kind.LOCAL))
            return machine.unknowns.allocation(region, None, name).term
        if type_.kind == "ptr":
            label = name.partition(".")[0]
            # The methods of a class may all be called on one object.
            owner = (function.unit, function.described.get("scope")) if name == "this" else (function, name)
            region = machine.regions.at(owner, Kind.OUTSIDE)
            region.is_persistent = name == "this"
            pointer = machine.unknowns.pointer({region, *pointees}, label)
            machine.unknowns.of(pointer).is_start = not pointees
            return pointer
        if type_.bits == 1:
            return eq(machine.unknowns.new(0, 1, name).term, 1)
        if type_.kind != "int" or ".coerce" in name or name.isdigit():
            return machine.memory.outside_bytes(type_.size, (function, name), pointees)
        signed, debug = True, function.unit.debug
        with suppress(NotFollowed):
            variable = self._interpreter.body(function).variables.get(f"%{name}.addr", {})
            signed = debug.is_signed(debug.node(variable.get("type")))
        regions = [machine.regions.at((function, name), Kind.OUTSIDE), *pointees] if type_.size == 8 else []
        unknown = machine.unknowns.new(*machine_range(type_.bits, signed), name, regions)
        if function not in machine.exposed:  # otherwise its caller is code that was not followed
            unknown.origin = Origin.INPUT if function is self.main else Origin.CALLER
        return convert(unknown.term, type_.bits)
