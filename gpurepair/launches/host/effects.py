"""What a call may do when its code is not run: a library's, another file's, or one that is too costly to follow."""

from __future__ import annotations

import re
from collections.abc import Iterable

from gpurepair.ir.launch import LARGEST_ALLOCATION, Origin
from gpurepair.launches.host.code import Entity
from gpurepair.launches.host.contents import Arbitrary, Slice, Value
from gpurepair.launches.host.machine import Call
from gpurepair.launches.host.names import SETS_ATTRIBUTE, Effect, qualified, takes_only_an_address
from gpurepair.launches.host.regions import ANYWHERE, POINTER_BYTES, Kind, Region, Sharing
from gpurepair.symbolic.terms import Term

_LIBRARY_VARIABLE = re.compile(r"__dso_handle|std(in|out|err)$|_ZN?St")


def _is_table(entity: Entity) -> bool:
    """Whether it is a constant that may lead to a function."""
    return entity.is_constant and not entity.function and "ptr @" in entity.text


def _passed(call: Call) -> set[Region]:
    return set[Region]().union(*map(call.machine.memory.regions_in, call.arguments))


def _functions(regions: Iterable[Region]) -> list[Entity]:
    found = (region.entity for region in regions if region.kind is Kind.FUNCTION and region.entity)
    return sorted((entity for entity in found if entity.is_defined), key=lambda entity: entity.symbol)


def _variables(call: Call, entities: Iterable[Entity]) -> set[Region]:
    """Those that may change. A variable of the C or C++ library holds nothing of the program's."""
    changing = (each for each in entities if not each.is_constant and not _LIBRARY_VARIABLE.match(each.symbol))
    return {region for each in changing for region in call.machine.constants.object_of(each).regions}


def library_call(call: Call, effect: Effect) -> Value | None:
    machine, memory = call.machine, call.machine.memory
    pointers = [call[index] for index, type_ in enumerate(call.types) if type_.kind == "ptr"]
    passed = _passed(call)
    if effect is Effect.NONE and (call.returns_in_memory or qualified(repr(call.callee)).endswith("::C")):
        effect = Effect.FIRST
    if effect is Effect.ANY:
        reached = machine.regions.reachable(passed)
        if any(each.position or each in machine.launching for each in _functions(reached)):
            return foreign_call(call)
        deeper = machine.regions.reachable(to for region in passed for to in region.targets)
        memory.forget(call.state, {region for region in deeper if not region.is_constant})
    written = pointers if effect is Effect.ANY else () if effect is Effect.NONE else pointers[:1]
    if effect is Effect.HANDLE and pointers:
        call.store(pointers[0], memory.outside_bytes(_room(call, pointers[0]), call.site))
        return call.any_result()
    for pointer in written:
        for region in machine.unknowns.regions_of(pointer):
            machine.regions.open(region)
        memory.overwrite(call.state, pointer)
    if call.result.kind != "ptr":
        return call.any_result()
    machine.regions.loosen(passed, 1)
    return call.any_result({region for region in passed if region.kind is not Kind.FUNCTION})


def input_call(call: Call, effect: Effect) -> Value | None:
    """Of a function that reads a number from text. The program's user chooses what it gives and what it writes."""
    result, memory = library_call(call, effect), call.machine.memory
    sources = [p.value.source for p in result if isinstance(p.value, Slice)] if isinstance(result, tuple) else []
    for index in (index for index, type_ in enumerate(call.types) if type_.kind == "ptr" and effect is Effect.ANY):
        targets = memory.live_targets(call.state, call[index])
        sources += (call.state.objects[base].source for _, base, _ in targets if base in call.state.objects)
    for source in sources:
        if isinstance(source, Arbitrary):
            source.origin = Origin.INPUT
    return result


def _room(call: Call, pointer: Term) -> int:
    """A handle has the size of a pointer, unless what it is put in is smaller."""
    targets = call.machine.unknowns.targets(pointer)
    sizes = [base.size - offset for _, base, offset in targets if base and base.size]
    return min([POINTER_BYTES, *(size.value for size in sizes if size.is_const and size.value > 0)])


def foreign_call(call: Call) -> Value | None:
    """Of another file's code. It may change all that it can reach, keep pointers to it, and call functions there."""
    machine, regions = call.machine, call.machine.regions
    passed = _passed(call)
    if call.callee and takes_only_an_address(call.callee.symbol):
        passed = {region for region in passed if region.entity not in machine.kernels}
    reached = regions.reachable(passed)
    regions.loosen((region for region in reached if region.kind is Kind.DEVICE), 1)
    regions.give(passed)
    callee = f"'{call.callee.label}'" if call.callee else "a function that is called through a pointer"
    machine.expose(_functions(reached), call.where(), f"its address reaches {callee}, whose code is not seen", reached)
    settle_visible_functions(call)
    machine.memory.unsettle_shared(call.state)
    # It may hand back a part of what it was given. What it was given as a whole is covered by `given_at`.
    parts = {region.child(ANYWHERE) for region in passed if region.is_open and region.kind is not Kind.DEVICE}
    return call.any_result(parts | {region for region in passed if region.parent})


def settle_visible_functions(call: Call) -> None:
    """Unseen code may call a function whose address it can read, and so reach the variables that that one names."""
    machine = call.machine
    while machine.regions.visible_functions:
        for function in _functions([machine.regions.visible_functions.pop()]):
            machine.expose([function], call.where(), "its address is kept where code that is not seen can read it")
            machine.regions.give(_variables(call, machine.code.reach(function).entities))


def skipped_call(call: Call, reason: str | None) -> Value | None:
    """Of a function whose code is there. It does nothing but with what it is given, and what it names.

    With no `reason` for skipping it, its launches are seen in another run of it.
    """
    machine, regions, code = call.machine, call.machine.regions, call.machine.code
    assert call.callee is not None
    reach = code.reach(call.callee)
    reached = regions.reachable(_passed(call) | _variables(call, reach.entities))
    reaches, functions = [reach], []
    if reach.calls_pointers or reach.launches:
        functions = _functions(reached)
        reaches += map(code.reach, functions)
        reached |= regions.reachable(_variables(call, (entity for each in reaches for entity in each.entities)))
    if any(each.symbol == SETS_ATTRIBUTE for own in reaches for each in own.entities):
        machine.raise_shared_limit(None, LARGEST_ALLOCATION)
    if reason is not None:
        machine.expose([call.callee, *functions], call.where(), reason, reached)
    changed = {region for region in reached if not region.is_constant}
    pointees = set(reached)
    if any(each.stores_pointers for each in reaches) or call.result.size >= POINTER_BYTES:
        pointees |= {region.child(ANYWHERE) for region in changed if region.is_open}
        pointees |= {regions.at((call.site, "new"), Kind.HEAP)}
        named = (entity for entity in reach.entities if entity in machine.by_address or _is_table(entity))
        pointees |= {r for e in named for r in machine.constants.object_of(e).regions}
        regions.loosen(pointees, 1)
    if any(each.stores_pointers for each in reaches):
        regions.mix(call.site, changed | {regions.at((call.site, "new"), Kind.HEAP)}, pointees)
    if any(each.launches for each in reaches):
        regions.lend_to_device(region for region in changed if region.kind in (Kind.HEAP, Kind.OUTSIDE))
    machine.memory.forget(call.state, changed)
    if any(each.gives_pointers or (each.calls_pointers and call.callee.leads_to_user) for each in reaches):
        regions.give(pointees)
        settle_visible_functions(call)
    if any(each.calls_foreign for each in reaches) or any(region.sharing > Sharing.PRIVATE for region in changed):
        machine.memory.unsettle_shared(call.state)
    return call.any_result(pointees)
