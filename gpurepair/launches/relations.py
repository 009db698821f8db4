"""Turns a case into a launch, whose conditions speak of parameters wherever they can."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import chain, combinations, count
from math import prod

from gpurepair.frontend.scalars import range_of
from gpurepair.ir.graphs import reachable
from gpurepair.ir.launch import Absence, Amount, Buffer, Condition, Expression, Formula, Launch, Origin, Size
from gpurepair.ir.nodes import PTR, Parameter
from gpurepair.launches.cases import BLOCK, GRID, LEGAL, Case, variables_of
from gpurepair.launches.host.machine import Machine, Site
from gpurepair.launches.host.regions import Kind
from gpurepair.launches.host.values import Unknown, Unknowns, spelled_out
from gpurepair.launches.merging import power_of_two
from gpurepair.symbolic.logic import FALSE, all_of, conjuncts, extreme_of, is_table
from gpurepair.symbolic.narrowing import definitions as equations_in
from gpurepair.symbolic.narrowing import narrower_variables
from gpurepair.symbolic.printer import Printer
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ONE, ZERO, Op, Term, const, content, parts, size_of, subterms, variable

_MOST_THREADS = 1024
_MOST_READABLE = 40
_ADDRESSES = (0, 2**63 - 1)
_OPERATORS = {
    Op.PRODUCT: "*", Op.QUOT: "/", Op.REM: "%", Op.AND: "&", Op.OR: "|", Op.XOR: "^", Op.ALL: "&&", Op.ANY: "||",
    Op.DIV: "div", Op.MOD: "mod", Op.LE: "<=", Op.EQ: "==", Op.NOT: "!", Op.ITE: "?:",
}  # fmt: skip

Groups = tuple[tuple[str, ...], ...]


def launch_of(case: Case, parameters: Sequence[Parameter], machine: Machine, site: Site) -> Launch | None:
    """None if the case cannot happen, or is one that the runtime refuses."""
    sizes = {name: case.values[name] for name in LEGAL}
    if any(size.hi < LEGAL[name][0] or size.lo > LEGAL[name][1] for name, size in sizes.items()):
        return None
    if prod(max(sizes[name].lo, 1) for name in BLOCK) > _MOST_THREADS:
        return None
    return _Builder(case, parameters, machine, site).build()


def origin_of(value: Term, case: Case, unknowns: Unknowns) -> Origin:
    """What only chooses between two values does not count."""

    def of(unknown: Unknown) -> Origin:
        return Origin.LIMITED if unknown.origin is Origin.CALLER and unknown in case.limited else unknown.origin

    operands = reachable([value], lambda term: term.args[1:] if term.op is Op.ITE else term.args)
    return min((of(unknowns.of(term)) for term in operands if term.op is Op.VAR), default=Origin.INPUT)


def expression_of(term: Term, names: Mapping[Term, str] | None = None) -> Expression:
    """`names` stand for some terms."""
    return names[term] if names and term in names else definition_of(term, names)


def definition_of(term: Term, names: Mapping[Term, str] | None) -> Expression:
    if term.op in (Op.CONST, Op.TRUTH):
        return int(term.value)
    if term.op is Op.VAR:
        return str(term.value.name)
    args = [expression_of(arg, names) for arg in term.args]
    if term.op is Op.SUM:
        args = [arg if scale == 1 else Formula("*", (arg, scale)) for arg, scale in zip(args, term.value, strict=False)]
        args += [term.value[-1]] if term.value[-1] else []
    elif term.op in (Op.NOT, Op.ITE):
        return Formula(_OPERATORS[term.op], tuple(args))
    elif len(args) == 1:
        args.append(term.value or 0)
    return reduce(lambda left, right: Formula(_OPERATORS.get(term.op, "+"), (left, right)), args)


class _Builder:
    def __init__(self, case: Case, parameters: Sequence[Parameter], machine: Machine, site: Site) -> None:
        self._case, self._unknowns, self._site, self._print = case, machine.unknowns, site, Printer(spaced=True)
        self._code, self._is_in_main = machine.code, site.root.symbol == "main"
        self._natural = {p.name: _ADDRESSES if p.value.type == PTR else range_of(p) for p in parameters} | LEGAL
        """The names that the verifier knows, with the ranges that go without saying."""
        self._changes: list[Substitution] = []
        self._ranges: dict[str, tuple[int, int]] = {}
        self._labels: dict[Term, Term] = {}
        self._facts = all_of(())

    def build(self) -> Launch | None:
        case, is_in_main = self._case, self._is_in_main
        definitions = self._name_unknowns()
        fixed = {name: value for name, value in definitions.items() if value.is_const}
        definitions = {name: value for name, value in definitions.items() if name not in fixed}
        aliases, overlaps, distances = self._sharing()
        guards = [part for fact in case.facts for part in conjuncts(self._renamed(fact))]
        if FALSE in guards or any(lo > hi for lo, hi in self._ranges.values()):
            return None
        self._facts = all_of(guards)
        too_long = {name for name, value in definitions.items() if size_of(value, _MOST_READABLE) > _MOST_READABLE}
        definitions, guards = self._pruned(definitions, guards, distances)
        equations = [self._equation(name, self._labelled(value)) for name, value in definitions.items()]
        equations += [self._equation(name, self._labelled(value)) for name, value in distances.items()]
        tests = [Condition(expression_of(test), self._print(test)) for test in map(self._labelled, guards)]
        conditions = [*equations, *tests, *self._range_conditions(definitions), *self._powers_of_two()]
        host_variables = {term.value.name: (term.lo, term.hi) for term in self._labels.values()}
        values = tuple(self._equation(name, value) for name, value in fixed.items() if name not in LEGAL)
        mentioned = variables_of(*definitions.values(), *guards) | definitions.keys()
        is_free = (self._is_free(name) and name not in mentioned for name in BLOCK if name not in fixed)
        buffers = {name: self._buffers(name, host_variables) for name in case.pointers if name in self._natural}
        shared_bytes = self._amount(case.shared_bytes, host_variables)
        # A name whose definition was left out is freer here than it is in the program.
        known = {name: value for name, value in case.values.items() if name not in too_long}
        known |= {label.value.name: term for term, label in self._labels.items()}
        origins = {name: origin_of(value, case, self._unknowns) for name, value in known.items()}
        return Launch(
            _size(fixed, BLOCK),
            _size(fixed, GRID),
            conditions=tuple(dict.fromkeys((*conditions, *(() if is_in_main else values)))),
            test_values=values if is_in_main else (),
            defaults=tuple(self._equation(name, const(value)) for name, value in case.defaults if value > 0),
            host_variables=host_variables,
            aliases=aliases,
            overlaps=overlaps,
            block_from="unknown" if any(is_free) and not is_in_main else "read",
            origins={name: origin for name, origin in origins.items() if origin},
            buffers=buffers,
            shared_bytes=shared_bytes,
        )

    def _is_free(self, size: str) -> bool:
        """Whether it is whatever code that is not seen makes it."""
        value = self._case.values[size]
        inner = value.args[0] if value.op is Op.APPLY else value
        return inner.op is Op.VAR and not self._unknowns.of(inner).is_size and self._ranges[size][1] == LEGAL[size][1]

    def _renamed(self, term: Term) -> Term:
        for change in self._changes:
            term = change(term)
        return spelled_out(term)

    def _name_unknowns(self) -> dict[str, Term]:
        """Calls each unknown by the first parameter or size that equals it, the simplest first. Returns the others."""
        plain = {name: p for name, p in self._case.pointers.items() if name in self._natural and not p.args}
        waiting = dict(
            sorted({**self._case.values, **plain}.items(), key=lambda pair: (size_of(pair[1], 9), pair[0] in LEGAL))
        )
        definitions: dict[str, Term] = {}
        for name, value in waiting.items():
            for change in self._changes:
                value = change(value)
            least, most = self._natural[name]
            if name in plain and not value.is_const:
                # Only a test of the pointer itself, as for null, can then be stated.
                if value.value.name not in self._natural:
                    self._changes.append(Substitution({value: variable(name, least, most)}))
                continue
            lo, hi = self._ranges[name] = max(value.lo, least), min(value.hi, most)
            monomials, constant = parts(value)
            if lo > hi or (name in plain and value is not ZERO):
                continue
            own, (atom, scale) = variable(name, lo, hi), next(iter(monomials.items()), (ZERO, 0))
            is_invertible = len(monomials) == 1 and abs(scale) == 1 and not variables_of(atom) <= self._natural.keys()
            if not (is_invertible and atom.op is Op.VAR) or own.is_const:
                definitions[name] = own if own.is_const else value
            if is_invertible:
                self._changes.append(Substitution({atom: (own - constant) * scale}))
                if atom.op is Op.VAR:
                    definitions = {other: self._changes[-1](given) for other, given in definitions.items()}
        return {name: spelled_out(value) for name, value in definitions.items()}

    def _sharing(self) -> tuple[Groups, Groups, dict[str, Term]]:
        """The pointers that are one, those that may overlap, and each one's address in terms of another's."""
        pointers = {name: term for name, term in self._case.pointers.items() if self._unknowns.carried(term)}
        same: dict[Term, list[str]] = {}
        for name, term in pointers.items():
            same.setdefault(term, []).append(name)
        overlaps: list[tuple[str, ...]] = []
        distances: dict[str, Term] = {}
        for (first, (one, *_)), (second, (other, *_)) in combinations(same.items(), 2):
            if self._unknowns.may_overlap(first, second):
                touched = [group for group in overlaps if one in group or other in group]
                joined = tuple(dict.fromkeys(name for group in (*touched, (one, other)) for name in group))
                overlaps = [*(group for group in overlaps if group not in touched), joined]
                gap = second - first
                if not self._unknowns.has_pointer(gap) and size_of(gap, _MOST_READABLE) <= _MOST_READABLE:
                    distances.setdefault(other, variable(one, *_ADDRESSES) + self._renamed(gap))
        return tuple(tuple(names) for names in same.values() if len(names) > 1), tuple(overlaps), distances

    def _pruned(
        self, definitions: dict[str, Term], guards: list[Term], distances: dict[str, Term]
    ) -> tuple[dict[str, Term], list[Term]]:
        """Leaves out what says little or nothing of the names that the verifier knows. That is always sound."""
        guards = [each for each in dict.fromkeys(guards) if size_of(each, _MOST_READABLE) <= _MOST_READABLE]
        sizing = self._sizing_unknowns()
        while True:
            relevant = variables_of(*definitions.values(), *distances.values()) | self._natural.keys() | sizing
            kept = [guard for guard in guards if _is_relevant(guard, relevant, guards)]
            counts = Counter(
                n for term in (*definitions.values(), *distances.values(), *kept) for n in variables_of(term)
            )
            counts.update(sizing)
            telling = {name: value for name, value in definitions.items() if self._is_telling(value, counts)}
            if len(telling) == len(definitions) and kept == guards:
                return definitions, guards
            definitions, guards = telling, kept

    def _sizing_unknowns(self) -> set[str]:
        """Those that decide how much room a pointer has in a buffer that is seen to be allocated."""
        sizes = [size for base, size in self._case.extents if base.op is Op.VAR and self._unknowns.of(base).is_exact]
        offsets = (each.offset for pointer in self._case.pointers.values() for each in self._unknowns.targets(pointer))
        used = [unknown for amount in (*sizes, *offsets) for unknown in self._unknowns.within(amount)] if sizes else []
        # Two sizes of a caller's may be tied in ways that are not seen, but one that makes the grid is plainly meant.
        grid = {unknown for name in GRID for unknown in self._unknowns.within(self._case.values[name])}
        known = (each for each in used if each.origin is Origin.INPUT or (each.origin and each in grid))
        return {each.term.value.name for each in known}

    def _is_telling(self, value: Term, counts: Counter[str]) -> bool:
        """Whether a definition gives more than a range, and is short enough to read."""
        names = variables_of(value)
        if size_of(value, _MOST_READABLE) > _MOST_READABLE:
            return False
        is_choice = is_table(value) and value.hi - value.lo > 1
        is_shaped = content(value) > 1 or is_choice or any(t.op is Op.SUM and content(t) > 1 for t in value.args)
        return is_shaped or any(name in self._natural or counts[name] > 1 for name in names)

    def _range_conditions(self, definitions: dict[str, Term]) -> Iterator[Condition]:
        for name, (lo, hi) in self._ranges.items():
            if name not in definitions and lo < hi:
                for sign, bound, natural in zip((">=", "<="), (lo, hi), self._natural[name], strict=True):
                    # What only trims the end of a wide type says nothing worth reading.
                    if bound != natural and (
                        origin_of(self._case.values[name], self._case, self._unknowns) >= Origin.LIMITED
                        or abs(natural) < 2**31 - 1
                        or abs(bound) < abs(natural) // 1024
                        or bound * natural < 0
                    ):
                        yield Condition(Formula(sign, (name, bound)), f"{name} {sign} {bound}")

    def _powers_of_two(self) -> Iterator[Condition]:
        for name, (lo, hi) in self._ranges.items():
            values = self._unknowns.values_of(self._case.values[name]) if name in self._case.values else None
            if values and lo < hi and all(value & (value - 1) == 0 for value in values if lo <= value <= hi):
                yield power_of_two(name)

    def _labelled(self, term: Term) -> Term:
        """With the host's unknowns called as the source calls them."""
        for each in subterms(term):
            if each.op is Op.VAR and each.value.name.startswith("%") and each not in self._labels:
                name = self._unknowns.of(each).label or "value"
                taken = {*self._natural, *self._case.pointers, *variables_of(*self._labels.values())}
                labels = chain((name, f"{name}'"), (f"{name}'{number}" for number in count(2)))
                label = next(label for label in labels if label not in taken)
                self._labels[each] = variable(label, each.lo, each.hi)
        return Substitution(self._labels)(term)

    def _equation(self, name: str, value: Term) -> Condition:
        text = (
            f"({self._print(value)})"
            if value.op in (Op.AND, Op.OR, Op.XOR) or (value.op is Op.ITE and not extreme_of(value))
            else self._print(value)
        )
        return Condition(Formula("==", (name, expression_of(value))), f"{name} == {text}")

    def _buffers(self, name: str, stated: dict[str, tuple[int, int]]) -> tuple[Buffer, ...]:
        sizes = {self._unknowns.of(base): size for base, size in self._case.extents if base.op is Op.VAR}
        found = []
        for _, base, offset in self._unknowns.targets(pointer := self._case.pointers[name]):
            if base is not None:
                size = self._amount(sizes[base], stated) if base in sizes else None
                lead = self._amount(offset, stated) if base in sizes or base.is_exact else None
                sample = self._site.samples.get(base) if offset is ZERO else None
                is_untyped = base in sizes and size is None and base.is_exact and offset is ZERO
                elements = self._elements(sizes[base], stated) if is_untyped else None
                found.append(Buffer(base.position, size, lead, sample, self._absence(base), elements))
        # A library passes null for what its caller leaves out, and that caller may know better than to.
        return (Buffer(absence="null"),) if pointer is ZERO and self._is_in_main else tuple(dict.fromkeys(found))

    def _elements(self, size: Term, stated: dict[str, tuple[int, int]]) -> Amount | None:
        units = (term for term in subterms(size) if term.op is Op.VAR and self._unknowns.of(term).is_element_size)
        elements = Substitution(dict.fromkeys(units, ONE))(size)
        return None if elements is size else self._amount(elements, stated)

    def _absence(self, base: Unknown) -> Absence | None:
        if base in self._site.freed:
            return "freed"
        is_hosts = base.is_exact and all(region.kind in (Kind.HEAP, Kind.LOCAL) for region in base.regions)
        is_pageable = is_hosts and not any("HostRegister" in each.symbol for each in self._code.entities)
        return "in host memory" if is_pageable else None

    def _amount(self, term: Term, stated: dict[str, tuple[int, int]]) -> Amount | None:
        """None unless it is tied to what the kernel is told, or to the program's input."""

        converted = (self._renamed(value.args[0]) for value in self._case.values.values() if value.op is Op.APPLY)
        known = {term.value for term, label in self._labels.items() if label.value.name in stated}
        told = {each for each in converted if each.symbols <= known}

        def strangers(term: Term) -> list[Term]:
            rest = reachable([term], lambda each: () if each in told else each.args)
            own = (each for each in rest if each.op is Op.VAR and each.value.name not in self._natural)
            return [each for each in own if not self._is_tied(each, stated)]

        if size_of(term, 4 * _MOST_READABLE) > 4 * _MOST_READABLE:
            return None
        term = self._renamed(term)
        for unknown, value in [*equations_in(self._facts)] * 2:
            if unknown in strangers(term) and len(strangers(value)) < 2 and unknown.symbols.isdisjoint(value.symbols):
                term = Substitution({unknown: value})(term)
        named = (each for each in subterms(term) if each.op is Op.VAR and each.value.name in self._natural)
        term = Substitution(narrower_variables(self._facts, named, eager=True))(term)
        if size_of(term, _MOST_READABLE) > _MOST_READABLE or strangers(term):
            return None
        term = self._labelled(term)
        own = (s for s in term.symbols if s.name not in stated and s.name not in self._natural)
        return Amount(expression_of(term), self._print(term), tuple(sorted(own)))

    def _is_tied(self, unknown: Term, stated: dict[str, tuple[int, int]]) -> bool:
        origin = self._unknowns.of(unknown).origin
        if unknown in self._labels and self._labels[unknown].value.name in stated:
            return origin is not Origin.UNSEEN
        # A guard on it would not be among the launch's conditions.
        return origin is Origin.INPUT and unknown.value not in self._facts.symbols


def _size(fixed: dict[str, Term], names: tuple[str, ...]) -> Size:
    x, y, z = (fixed[name].value if name in fixed else None for name in names)
    return x, y, z


def _is_relevant(guard: Term, relevant: set[str], guards: list[Term]) -> bool:
    strangers = variables_of(guard) - relevant
    if len(strangers) != 1:
        return not strangers
    # One unknown may link two equations, as when a size is checked against two others.
    linked = sum(other.op is Op.EQ and strangers <= variables_of(other) for other in guards)
    return guard.op is Op.EQ and linked > 1 and len(variables_of(guard)) > 1
