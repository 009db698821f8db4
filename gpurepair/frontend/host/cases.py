"""Splits a launch site into cases, each with equations for one kernel's parameters and launch sizes."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

from gpurepair.frontend.host.evaluator.aliasing import Aliasing
from gpurepair.frontend.host.evaluator.machine import Site
from gpurepair.frontend.host.evaluator.symbols import Symbols
from gpurepair.frontend.host.evaluator.tracing import origin_of, step_of, with_origin
from gpurepair.frontend.host.evaluator.values import BOOL, NULL, Either, Int, IntType, Opaque, Record, Value
from gpurepair.frontend.host.formulas import conjuncts, evaluate, join, make, names_in, subformulas, substitute
from gpurepair.ir.launch import Expression, Formula
from gpurepair.ir.nodes import PTR, Kernel, Parameter

BLOCK, GRID = (tuple(f"{name}.{axis}" for axis in "xyz") for name in ("blockDim", "gridDim"))
MAX_CASES = 64

Pointer = tuple[Hashable, Expression | None]
"""An allocation, and a distance in bytes from some place in it."""


@dataclass(frozen=True)
class Case:
    equations: Mapping[str, Expression]
    """For integer parameters and launch sizes."""
    guards: tuple[Expression, ...]
    pointers: Mapping[str, Pointer]
    overlapping: tuple[tuple[str, str], ...] = ()
    """Pairs of pointers that may be in one allocation, though their own are not known to be one."""
    unusual: frozenset[str] = frozenset()
    """The unknowns whose defaults or test values lead elsewhere."""
    reached: bool = True
    """False if the values in `main` lead elsewhere."""

    def replacing(self, replacements: Mapping[Expression, Expression]) -> Case:
        def new(expression: Expression) -> Expression:
            return substitute(expression, replacements)

        return replace(
            self,
            equations={name: new(value) for name, value in self.equations.items()},
            guards=tuple(dict.fromkeys(part for guard in self.guards for part in conjuncts(new(guard)))),
            pointers={name: (base, None if at is None else new(at)) for name, (base, at) in self.pointers.items()},
        )

    def given(self, test: Expression) -> Case:
        return replace(self, guards=(*self.guards, *conjuncts(test)))

    @property
    def expressions(self) -> list[Expression]:
        offsets = (offset for _, offset in self.pointers.values() if offset is not None)
        return [*self.equations.values(), *self.guards, *offsets]


def cases_of(sites: Iterable[Site], kernel: Kernel, symbols: Symbols) -> Iterator[tuple[Site, Case]]:
    seen: set[Hashable] = set()
    for site in sites:
        values = {parameter.name: _argument(site, parameter) for parameter in kernel.parameters}
        for tests, chosen in _pointer_choices(values, []):
            case = _case(site, kernel, chosen, symbols).given(join("&&", tests))
            case = _with_overlaps(case, chosen, symbols)
            case = _without_strangers(_with_unusual(case, symbols), symbols)
            case = _with_sizes_fixed(case, symbols)
            if (shape := _shape(case, symbols)) not in seen:
                seen.add(shape)
                yield from ((site, part) for part in _split_fully(case, symbols))


def _split_fully(whole: Case, symbols: Symbols) -> Iterator[Case]:
    pending, count = [whole], 1
    while pending:
        case = _simplified(pending.pop(), symbols)
        if 0 in case.guards:
            continue
        parts = _split(case, symbols)
        if parts and count + len(parts) <= MAX_CASES:
            count += len(parts) - 1
            pending += reversed(parts)
        else:
            yield _with_unusual(_with_choices_stated(case, symbols), symbols)


def _with_unusual(case: Case, symbols: Symbols) -> Case:
    usual = symbols.defaults.keys(), symbols.test_values.keys()
    doubtful = (guard for guard in case.guards if not all(names.isdisjoint(names_in(guard)) for names in usual))
    failing = (names_in(guard) for guard in doubtful if symbols.default_of(guard) == 0)
    return replace(case, unusual=case.unusual.union(*failing))


def _without_strangers(case: Case, symbols: Symbols) -> Case:
    """Drops the guards that are about other things, as most on a path are."""
    relevant = set().union(*map(names_in, replace(case, guards=()).expressions))
    relevant.update(name for guard in case.guards for name in names_in(guard) if name in symbols.test_values)
    names = {guard: names_in(guard) for guard in case.guards}
    for guard, mentioned in names.items():
        if isinstance(guard, Formula) and guard.op == "==" and not mentioned.isdisjoint(relevant):
            relevant = relevant | mentioned
    return replace(case, guards=tuple(guard for guard, mentioned in names.items() if mentioned <= relevant))


def _shape(case: Case, symbols: Symbols) -> Hashable:
    """The same for cases that differ only in the names of their unknowns and allocations."""
    names = sorted(set().union(*map(names_in, case.expressions)), key=lambda name: int(name[1:]))
    renamed = case.replacing({name: f"#{number}" for number, name in enumerate(names)})
    unknowns = [symbols.table[name] for name in names]
    families, bases = [unknown.family for unknown in unknowns], [base for base, _ in case.pointers.values()]
    return (
        tuple(renamed.equations.items()),
        renamed.guards,
        tuple((name, bases.index(base), offset) for name, (base, offset) in renamed.pointers.items()),
        tuple((each.range, each.test_value, each.choices, families.index(each.family)) for each in unknowns),
        tuple(None if name in case.unusual else symbols.defaults.get(name) for name in names),
        case.overlapping,
        case.reached,
    )


def _argument(site: Site, parameter: Parameter) -> Value | None:
    value = site.arguments[parameter.index] if parameter.index < len(site.arguments) else None
    for field, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", parameter.name):
        step = field or int(index)
        origin = origin_of(value).part(step_of(step))
        value = with_origin((value.parts.get(step) if isinstance(value, Record) else None) or Opaque(), origin)
    return value


def _pointer_choices(
    values: dict[str, Value | None], tests: list[Expression]
) -> Iterator[tuple[list[Expression], dict[str, Value | None]]]:
    test = next((value.test for value in values.values() if isinstance(value, Either)), None)
    if test is None or 1 << len(tests) >= MAX_CASES:
        yield tests, values
        return
    for holds in (True, False):
        chosen = dict(values)
        for name, value in values.items():
            if isinstance(value, Either) and value.test == test:
                side = value.then if holds else value.otherwise
                chosen[name] = side if isinstance(side, Opaque | Either) else None
        yield from _pointer_choices(chosen, [*tests, test if holds else make("!", test)])


def _case(site: Site, kernel: Kernel, values: Mapping[str, Value | None], symbols: Symbols) -> Case:
    equations: dict[str, Expression] = {}
    pointers: dict[str, Pointer] = {}
    for parameter in kernel.parameters:
        value, type_ = values[parameter.name], parameter.value.type
        known: Expression | None = None
        if type_ == PTR:
            if symbols.concrete(value) == 0 or (isinstance(value, Opaque) and value.identity == NULL.identity):
                known = 0
            elif isinstance(value, Opaque):
                pointers[parameter.name] = (value.identity, value.offset)
            elif isinstance(value, Either):
                pointers[parameter.name] = (object(), None)
        elif type_.kind == "i" and isinstance(value, Int):
            known = _converted(value, parameter, symbols)
        if isinstance(known, int) and site.in_main and (type_ != PTR or known == 0):
            known = symbols.test_value(known, _type_of(parameter), narrow=False).expression
        if known is not None:
            equations[parameter.name] = known
    for names, size in ((BLOCK, site.block), (GRID, site.grid)):
        for name in names:
            if isinstance(size, Record) and isinstance(axis := size.parts.get(name[-1]), Int):
                equations[name] = axis.expression
    return Case(equations, site.facts, pointers)


def _with_overlaps(case: Case, values: Mapping[str, Value | None], symbols: Symbols) -> Case:
    aliasing = Aliasing(case.guards, symbols)
    origins = {name: origin_of(values[name]) for name in case.pointers}
    pairs = ((a, b) for a, b in combinations(origins, 2) if case.pointers[a][0] != case.pointers[b][0])
    return replace(case, overlapping=tuple((a, b) for a, b in pairs if aliasing.may_share(origins[a], origins[b])))


def _type_of(parameter: Parameter) -> IntType:
    kind, bits = parameter.value.type
    return BOOL if bits == 1 else IntType(bits, parameter.signed and kind == "i")


def _converted(value: Int, parameter: Parameter, symbols: Symbols) -> Expression | None:
    """A byte may be a `bool`, to which a number is converted in another way."""
    if parameter.value.type.bits == 8 and value.type != BOOL and value.type.bits != 8:
        return symbols.concrete(value) if symbols.concrete(value) in (0, 1) else None
    return symbols.to_int(value, _type_of(parameter)).expression


def _with_sizes_fixed(case: Case, symbols: Symbols) -> Case:
    """Of the values in `main`, only those are varied that reach an argument, or that lead away from this launch."""
    tests = symbols.test_values
    arguments = [value for name, value in case.equations.items() if name not in (*BLOCK, *GRID)]
    varied = set().union(*map(names_in, arguments))
    mentioned = set().union(*map(names_in, case.expressions)).intersection(tests)
    real: dict[Expression, Expression] = {name: tests[name] for name in mentioned}
    failing = [guard for guard in case.guards if substitute(guard, real) == 0]
    varied.update(*map(names_in, failing))
    return replace(case.replacing({name: tests[name] for name in mentioned - varied}), reached=not failing)


def _simplified(case: Case, symbols: Symbols) -> Case:
    """Uses each guard to simplify all else."""
    used: set[Expression] = set()
    while 0 not in case.guards and (guard := next((g for g in case.guards if g not in used), None)) is not None:
        used.add(guard)
        replacements: dict[Expression, Expression] = {guard: 1, make("!", guard): 0}
        keep = True
        match guard:
            case Formula("==", (left, int() as value)):
                replacements[left] = value
                if isinstance(left, str):
                    keep, case = False, _fixing(case, left, value, symbols)
            case Formula("!=", (str() as name, 0)) if symbols.table[name].range == (0, 1):
                replacements[name], keep = 1, name in symbols.test_values or bool(symbols.table[name].choices)
        others = replace(case, guards=tuple(other for other in case.guards if other != guard)).replacing(replacements)
        case = others.given(guard) if keep else others
    return case


def _fixing(case: Case, name: str, value: int, symbols: Symbols) -> Case:
    symbol = symbols.table[name]
    if not symbol.range[0] <= value <= symbol.range[1] or (symbol.choices and value not in symbol.choices):
        return case.given(0)
    return replace(case, reached=False) if symbol.test_value not in (None, value) else case


def _split(case: Case, symbols: Symbols) -> list[Case]:
    """Into cases whose block sizes are nearer to constants, which are much the easier to verify for."""
    for size in (case.equations.get(name, 0) for name in BLOCK):
        if name := next((name for name in sorted(names_in(size)) if symbols.table[name].choices), None):
            mentioned = set().union(*map(names_in, case.expressions))
            family = [other for other in mentioned if symbols.table[other].family == symbols.table[name].family]
            rows = dict.fromkeys(zip(*(symbols.table[other].choices for other in family), strict=True))
            return [case.replacing(dict(zip(family, row, strict=True))) for row in rows]
        for formula in subformulas(size):
            if formula.op == "?:" and symbols.default_of(formula.args[0]) is None:
                test, then, otherwise = formula.args
                sides = ((test, then), (make("!", test), otherwise))
                return [case.replacing({formula: side}).given(holds) for holds, side in sides]
    return []


def _with_choices_stated(case: Case, symbols: Symbols) -> Case:
    for name in sorted(set().union(*map(names_in, case.equations.values()))):
        if choices := dict.fromkeys(symbols.table[name].choices):
            case = case.given(join("||", (make("==", name, choice) for choice in choices)))
    tests = symbols.test_values
    decided = (
        evaluate(guard, {name: tests[name] for name in names_in(guard) if name in tests}) for guard in case.guards
    )
    return replace(case, reached=False) if 0 in decided else case
