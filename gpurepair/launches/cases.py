"""Splits a launch site into cases, in each of which the block sizes are plain and each pointer has one buffer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from gpurepair.deadline import Deadline
from gpurepair.ir.graphs import reachable
from gpurepair.ir.launch import Origin
from gpurepair.ir.nodes import PTR, Parameter
from gpurepair.launches.host.contents import number
from gpurepair.launches.host.machine import Site
from gpurepair.launches.host.values import CONVERSIONS, Unknown, Unknowns, convert, deciding, spelled_out
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.division import machine_range
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, conjuncts, extreme_of, negate, within
from gpurepair.symbolic.narrowing import simplified
from gpurepair.symbolic.rewrite import Model, Substitution
from gpurepair.symbolic.terms import Op, Term, size_of, subterms

BLOCK, GRID = (tuple(f"{name}.{axis}" for axis in "xyz") for name in ("blockDim", "gridDim"))
LEGAL = dict(zip((*BLOCK, *GRID), ((1, most) for most in (1024, 1024, 64, 2**31 - 1, 65535, 65535)), strict=True))

_COUNTING = (Op.CONST, Op.VAR, Op.APPLY, Op.SUM, Op.PRODUCT, Op.DIV, Op.QUOT, Op.ITE)
_MOST_CASES, _SPARING_CASES, _AMPLE_SPLITS = 64, 4, 1000
"""For one site; and for one site once the file has had its ample share."""
_MOST_IN_SIZE = 2
_MOST_VALUES = 256
"""The other integers of a huge struct may be anything."""
_MOST_NULL_CHOICES = 3
_LARGEST_GUARD = 120


def variables_of(*terms: Term) -> set[str]:
    return {symbol.name for term in terms for symbol in term.symbols if symbol not in CONVERSIONS}


@dataclass(frozen=True)
class Case:
    values: Mapping[str, Term]
    """Of the launch sizes and the integer parameters."""
    pointers: Mapping[str, Term]
    """Of the pointer parameters, and of the device variables that the kernel uses."""
    shared_bytes: Term
    facts: tuple[Term, ...]
    extents: tuple[tuple[Term, Term], ...] = ()
    """The base of each allocation that a pointer may be in, with its size."""
    defaults: tuple[tuple[str, int], ...] = ()
    limited: frozenset[Unknown] = frozenset()
    """The unknowns that the host code has set an upper limit to."""

    def changed(self, change: Callable[[Term], Term]) -> Case:
        return replace(
            self,
            values={name: change(value) for name, value in self.values.items()},
            pointers={name: change(value) for name, value in self.pointers.items()},
            shared_bytes=change(self.shared_bytes),
            facts=tuple(dict.fromkeys(part for fact in self.facts for part in conjuncts(change(fact)))),
            extents=tuple((change(base), change(size)) for base, size in self.extents),
        )

    def given(self, test: Term) -> Case:
        return replace(self, facts=(*self.facts, *conjuncts(test)))

    @property
    def terms(self) -> list[Term]:
        return [
            *self.values.values(),
            *self.pointers.values(),
            *self.facts,
            self.shared_bytes,
            *(s for _, s in self.extents),
        ]


class Cases:
    def __init__(self, unknowns: Unknowns, strict_overflow: bool, deadline: Deadline) -> None:
        self._unknowns, self._strict, self._solver = unknowns, strict_overflow, Solver(deadline)
        self._splits = 0
        self._done: dict[object, list[Case]] = {}

    def of(
        self, sites: Iterable[Site], parameters: Sequence[Parameter], variables: Mapping[str, Sequence[Term]]
    ) -> Iterator[tuple[Site, Case]]:
        """`variables` gives the addresses that each device variable may have on the host."""
        seen = set()
        for site in (site for site in sites if FALSE not in site.guard):
            self._solver.deadline.check()
            whole = self._whole(site, parameters, variables)
            key = (tuple(whole.values.items()), tuple(whole.pointers.items()), whole.shared_bytes, whole.facts)
            if key not in self._done:
                self._done[key] = list(self._split_fully(whole))
            freed = tuple(self._unknowns.of(base) in site.freed for base, _ in whole.extents)
            if (key, site.is_cooperative, freed) not in seen:
                seen.add((key, site.is_cooperative, freed))
                yield from ((site, case) for case in self._done[key])

    def _whole(self, site: Site, parameters: Sequence[Parameter], variables: Mapping[str, Sequence[Term]]) -> Case:
        # A size that is negative as an `int` is not legal either way.
        values = dict(zip(LEGAL, (*site.block, *site.grid), strict=True))
        pointers: dict[str, Term] = {}
        for parameter in (each for each in parameters if each.index < len(site.arguments)):
            type_ = parameter.value.type
            value = number(site.arguments[parameter.index].read(parameter.offset, type_.size))
            if type_ == PTR:
                self._unknowns.mark_pointer(value)
                pointers[parameter.name] = value
            elif type_.kind == "i" and parameter.name not in LEGAL and len(values) < _MOST_VALUES:
                signed = parameter.signed and type_.bits > 1
                values[parameter.name] = value if signed else convert(value, type_.bits, signed=False)
        for name, addresses in variables.items():
            shared = (a for a in addresses if any(self._unknowns.may_overlap(a, each) for each in pointers.values()))
            if (address := next(shared, None)) is not None:
                pointers = {name: address if len(addresses) == 1 else self._unknowns.derived(64, addresses), **pointers}
        bases = dict.fromkeys(base for pointer in pointers.values() for _, base, _ in self._unknowns.targets(pointer))
        extents = tuple((base.term, base.size) for base in bases if base and base.size)
        case = Case(values, pointers, site.shared_bytes, (), extents)
        model = Model({})
        if site.root.symbol == "main":
            # The unknowns that are nearest to zero stand for a command line with no options.
            case = replace(case, defaults=tuple((name, model(spelled_out(value))) for name, value in values.items()))
        return self._without_defaults(replace(case, facts=self._relevant(site.guard, case.terms)))

    def _without_defaults(self, case: Case) -> Case:
        """`argc > 1 ? atoi(argv[1]) : 1024` can be just what `atoi` can."""
        everything = list(subterms(*case.terms))
        for choice in (term for term in everything if term.op is Op.ITE):
            for read, default in (choice.args[1:], choice.args[:0:-1]):
                if read.op is Op.VAR and default.is_const and self._unknowns.of(read).origin is Origin.INPUT:
                    is_alone = not any(read in term.args for term in everything if term is not choice)
                    if is_alone and read not in case.terms and read.lo <= default.value <= read.hi:
                        return self._without_defaults(case.changed(Substitution({choice: read})))
        return case

    def _relevant(self, guard: Sequence[Term], terms: Sequence[Term]) -> tuple[Term, ...]:
        """The guards that bear on the terms, at first or second hand. Most on a path are about other things."""
        facts = dict.fromkeys(guard)
        names = variables_of(*terms)
        for _ in range(2):
            related = (term for term in (*terms, *facts) if variables_of(term) & names)
            sources = dict.fromkeys(each.lemmas for term in related for each in self._unknowns.within(term))
            facts.update(dict.fromkeys(lemma for lemmas in sources if lemmas for lemma in lemmas(guard)))
            near = [
                fact for fact in facts if variables_of(fact) & names and size_of(fact, _LARGEST_GUARD) <= _LARGEST_GUARD
            ]
            names = names | variables_of(*near)
        return tuple(near)

    def _split_fully(self, whole: Case) -> Iterator[Case]:
        pending, count, solver = [whole], 1, self._solver.thrifty()
        most = _MOST_CASES if self._splits < _AMPLE_SPLITS else _SPARING_CASES
        while pending:
            if (case := self._simplified(pending.pop())) is None:
                continue
            if count < most and (test := self._telling_choice(case)) is not None:
                count, self._splits = count + 1, self._splits + 1
                pending += [
                    case.changed(deciding(test, holds)).given(test if holds else negate(test))
                    for holds in (False, True)
                ]
            elif count == 1 or not self._overlapping(case) or _is_possible(case, solver):
                case = replace(case, limited=self._limited(case))
                yield case if self._strict else self._without_overflow(case)

    def _limited(self, case: Case) -> frozenset[Unknown]:
        variables = (term for term in subterms(*case.terms) if term.op is Op.VAR)
        return frozenset(unknown for each in variables if (unknown := self._unknowns.of(each)).is_limit(each.hi))

    def _simplified(self, case: Case) -> Case | None:
        """With what the facts say of single unknowns built in. None if they cannot hold."""
        for _ in range(3):
            formula, values = simplified(all_of(case.facts))
            if formula is FALSE:
                return None
            for old, new in values.items():
                if new.op is Op.VAR:
                    self._unknowns.of(new).stand_for(self._unknowns.of(old))
            before, units = case, [each for each in conjuncts(formula) if each.op is not Op.ANY]
            known = Substitution({**dict.fromkeys(units, TRUE), **dict.fromkeys(map(negate, units), FALSE)})
            case = replace(case, facts=()).changed(Substitution(values)).changed(known).given(formula)
            case = case.changed(_refolding(case.terms))
            if case == before:
                break
        return case

    def _overlapping(self, case: Case) -> list[Term]:
        pairs = (pair for pair in combinations(case.pointers.values(), 2) if self._unknowns.may_overlap(*pair))
        return [pointer for pair in pairs for pointer in pair]

    def _telling_choice(self, case: Case) -> Term | None:
        """A test that decides a block size, or whether two pointers overlap, or whether one is null."""
        for size in (case.values[name] for name in BLOCK):
            # One that is worked out from many unknowns is not plain in any case.
            if sum(each.op is Op.VAR for each in _operands(size)) <= _MOST_IN_SIZE:
                for term in (each for each in subterms(size) if each.op is Op.ITE and not extreme_of(each)):
                    if any(each.is_const for each in _operands(term)):
                        return term.args[0]
        targets = {pointer: self._unknowns.targets(pointer) for pointer in case.pointers.values()}
        nullable = [pointer for pointer, found in targets.items() if len(found) > 1 and any(not t.base for t in found)]
        for pointer in (
            *self._overlapping(case),
            *nullable[:_MOST_NULL_CHOICES] * (len(nullable) <= _MOST_NULL_CHOICES),
        ):
            if (choice := self._unknowns.pointer_choice(pointer)) is not None:
                return choice.args[0]
        return None

    def _without_overflow(self, case: Case) -> Case:
        """Takes a count that a launch size is computed from not to wrap, and nor a tensor's size. The facts say so."""
        kept: set[Term] = set()
        while (wrap := next((each for each in self._wraps_of_counts(case) if each not in kept), None)) is not None:
            (value,), limits = wrap.args, machine_range(*CONVERSIONS[wrap.value])
            change = Substitution({wrap: value})
            # A launch size says as much by being legal.
            is_size = any(case.values[name] is wrap for name in LEGAL)
            fitting = case.changed(change).given(TRUE if is_size else within(value, *limits))
            if self._holds_for_small_counts(value, limits) and (simpler := self._simplified(fitting)):
                case = simpler
            else:
                kept.add(wrap)
        return case

    def _wraps_of_counts(self, case: Case) -> list[Term]:
        sizes = [case.values[name] for name in LEGAL]
        counts = variables_of(*sizes)

        def is_count(value: Term) -> bool:
            """Also an argument that is such a count, in a type of another sign or width."""
            is_plain = value.op is Op.APPLY and variables_of(value) <= counts and value.args[0].op is Op.VAR
            return is_plain or all(unknown.is_size for unknown in self._unknowns.within(value))

        def is_callers(unknown: Unknown) -> bool:
            """A size that the program reads from its input, or admits by a limit, may well overflow an allocation."""
            return unknown.origin is not Origin.INPUT and unknown not in case.limited

        amounts = (case.shared_bytes, *(size for _, size in case.extents))
        allocated = (size for size in amounts if all(map(is_callers, self._unknowns.within(size))))
        counted = reachable([*sizes, *filter(is_count, case.values.values()), *allocated], _operands_of_count)
        wraps = (term for term in counted if term.op is Op.APPLY and CONVERSIONS[term.value][0] >= 32)
        return sorted(filter(_is_count, wraps), key=lambda wrap: (wrap.depth, wrap.order))

    @staticmethod
    def _holds_for_small_counts(value: Term, limits: tuple[int, int]) -> bool:
        """An overflow that ordinary values cause is part of what the program does."""
        variables = [term for term in subterms(value) if term.op is Op.VAR]
        models = (Model({each: min(max(count, each.lo), each.hi) for each in variables}) for count in (1, 64, 1000))
        return all(limits[0] <= model(spelled_out(value)) <= limits[1] for model in models)


def _is_possible(case: Case, solver: Solver) -> bool:
    return solver.is_possible(spelled_out(all_of(case.facts))) is not False


def _operands(term: Term) -> set[Term]:
    """Its subterms, but for the tests of its choices."""
    return reachable([term], lambda each: each.args[1:] if each.op is Op.ITE else each.args)


def _operands_of_count(term: Term) -> tuple[Term, ...]:
    """A remainder, or a mask, makes a small number of a huge one. What wraps below it is no count."""
    return term.args[1:] if term.op is Op.ITE else term.args if term.op in _COUNTING else ()


def _is_count(term: Term) -> bool:
    return all(each.op in _COUNTING for each in reachable([term], _operands_of_count))


def _refolding(terms: Iterable[Term]) -> Substitution:
    """Drops the conversions that narrower ranges have made idle."""
    wraps = (term for term in subterms(*terms) if term.op is Op.APPLY)
    return Substitution({wrap: convert(wrap.args[0], *CONVERSIONS[wrap.value]) for wrap in wraps})
