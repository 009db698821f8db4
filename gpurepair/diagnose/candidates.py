"""The ordinary conditions that may rule a finding out. Each is text, as `--requires` takes it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from itertools import permutations
from math import lcm
from typing import NamedTuple

from gpurepair.diagnose.layouts import Layouts
from gpurepair.diagnose.usage import read_axes
from gpurepair.engine.events import Access, Check, Event, Unshared
from gpurepair.engine.extents import split_by
from gpurepair.engine.inputs import Inputs
from gpurepair.engine.policy import Policy, Unrolling
from gpurepair.engine.summary import Summary
from gpurepair.ir import nodes as il
from gpurepair.ir.launch import Contents, Formula, Launch, Origin, names_in
from gpurepair.ir.operands import alignment_of
from gpurepair.ir.operations import AXES
from gpurepair.symbolic.division import div, mod
from gpurepair.symbolic.logic import FALSE, conjuncts, le, negate
from gpurepair.symbolic.printer import Printer
from gpurepair.symbolic.terms import Op, Term, const, constant_of, factor_out, factors, parts, subterms, variable
from gpurepair.verifier.bounds import Bounds
from gpurepair.verifier.findings import Finding
from gpurepair.verifier.prover import Prover

_LARGEST_TILE, _LARGEST_BLOCK = 4096, 1024
_LONGEST = 100  # characters; a longer condition cannot be checked by eye
_MOST_EVENTS = 2
_LARGE_GRID, _LARGEST_VECTOR = 1024, 32


class Kind(Enum):
    SIGN = auto()
    CONTENTS = auto()
    COUNTER = auto()
    LAYOUT = auto()
    """It follows from the shape of an address or of an assertion. Like those before it, it is taken to be meant."""
    GUESS = auto()
    """It is taken only if it ends a finding."""


class Candidate(NamedTuple):
    text: str
    kind: Kind
    weaker: tuple[str, ...] = ()
    """Those to prefer if they do as well, the weakest first."""
    is_multiple: bool = False


class Candidates:
    """Works on a summary of its own, whose terms are in the parameters' names and are not cluttered by signs."""

    def __init__(self, prover: Prover, launch: Launch, unrolling: Unrolling) -> None:
        self._prover, self._launch, self._kernel, self.unrolling = prover, launch, prover.kernel, unrolling
        self._text = Printer(spaced=True)

    @cached_property
    def plain(self) -> Summary:
        kernel, launch = self._kernel, self._launch
        inputs = (each for each in kernel.arrays if each.space in (il.Space.GLOBAL, il.Space.CONSTANT))
        indices = [each for each in inputs if each.element and not each.element.is_float]
        contents = tuple(Contents("distinct" if a.element == il.PTR else "each", (a.name,), "") for a in indices)
        known = Inputs(kernel, launch).tightened().names
        narrowed = {
            name: const(term.lo) if term.is_const else variable(name, max(own.lo, term.lo, 0), min(own.hi, term.hi))
            for name, own in Inputs(kernel, launch).names.items()
            if own.op is Op.VAR and own.value.name == name and max(own.lo, (term := known[name]).lo, 0) <= term.hi
        }
        policy = Policy(self.unrolling, assumes_bounds=True, checks_memory=self._prover.options.checks_memory)
        bare = Inputs(kernel, replace(launch, contents=contents, overlaps=()), narrowed)
        return Summary(self._prover.flow, bare, policy, self._prover.solver.deadline)

    @cached_property
    def layouts(self) -> Layouts:
        return Layouts(self.plain)

    @cached_property
    def _by_place(self) -> dict[tuple[il.Position, object], list[Event]]:
        found = defaultdict(list)
        for event in self.plain.timeline:
            event = event.access if isinstance(event, Unshared) else event
            found[_place_of(event)].append(event)
        return found

    def counterparts(self, event: Event) -> list[Event]:
        """In the plain summary. Of a loop that is written out, the first and the last."""
        event = event.access if isinstance(event, Check) and event.access else event
        found = self._by_place.get(_place_of(event), [])
        return found if len(found) <= _MOST_EVENTS else [found[0], found[-1]]

    def of(self, summary: Summary, finding: Finding) -> list[Candidate]:
        """The most usual come first."""
        sides = [self.counterparts(party.event) for party in finding.parties]
        events = list(dict.fromkeys(event for side in sides for event in side))
        accesses = [event for event in events if isinstance(event, Access)]
        if finding.kind == "uninitialised":
            events += [a for a in self.plain.accesses if a.array == finding.array and a.kind == "write"][:_MOST_EVENTS]
        terms = [term for event in events for term in _terms_of(event)]
        found = [
            *(self._signs(terms) if all(sides) else self._signs_in_address(summary, finding)),
            *self._signs_in_size(summary, finding),
            *self._counters(summary, finding, accesses),
            *(self._contents(accesses) if finding.kind == "race" else ()),
            *(self._shapes(accesses) if finding.kind == "race" else ()),
            *self._limits(finding, events),
            *self._block_sizes(terms),
            *self._sizes(terms, accesses),
            *(self._parts(sides) if finding.kind == "race" else ()),
        ]
        found.sort(key=lambda each: each.kind is Kind.GUESS)
        first = {each.text: each for each in reversed(found)}
        return [first[text] for text in dict.fromkeys(each.text for each in found) if len(text) <= _LONGEST]

    def covers(self, finding: Finding) -> Iterator[Candidate]:
        """That a grid-stride loop runs once, where the host sizes the grid from the data, up to some limit."""
        inputs = self.plain.inputs
        uniform = frozenset(term.value for term in inputs.unknowns)
        events = (event for party in finding.parties for event in self.counterparts(party.event)[:1] if event.loops)
        for event in events:
            for test in (test for test in event.known if test.op is Op.LE):
                stride, rest = factor_out(test.args[0], event.loops[0].counter)
                is_sized = any(
                    size.value in stride.symbols
                    for size in inputs.grid_dim
                    if size.op is Op.VAR and size.hi >= _LARGE_GRID and size.value in inputs.conditions.symbols
                )
                if is_sized and stride.symbols <= uniform and constant_of(rest) > 0:
                    yield from self._stated([le(1 - split_by(rest, rest.symbols - uniform)[1], stride)], Kind.LAYOUT)

    def _scalars(self, terms: list[Term]) -> dict[str, Term]:
        """The integer arguments in them."""
        symbols = frozenset().union(*(term.symbols for term in terms))
        named = ((each.name, each.value.type, self.plain.inputs.names[each.name]) for each in self._kernel.parameters)
        return {
            name: term for name, type_, term in named if type_.kind == "i" and type_.bits > 8 and term.symbols & symbols
        }

    def _signs(self, terms: list[Term]) -> Iterator[Candidate]:
        everything = list(subterms(*terms))
        products = (term for term in everything if term.op in (Op.PRODUCT, Op.QUOT, Op.REM))
        sizes = {atom for term in products for each in term.args[term.op is not Op.PRODUCT :] for atom in factors(each)}
        limits = frozenset().union(*(term.symbols for term in everything if term.op is Op.LE))
        for name, term in self._scalars(terms).items():
            yield Candidate(f"{name} >= 0", Kind.SIGN)
            if term in sizes or term.value in limits:  # zero is as good as any for an index or a flag
                yield Candidate(f"{name} > 0", Kind.SIGN if term in sizes else Kind.GUESS)
        for array in dict.fromkeys(filter(None, map(self.input_of, everything))):
            yield Candidate(f"each({array.label}) >= 0", Kind.GUESS)

    def _signs_in_address(self, summary: Summary, finding: Finding) -> Iterator[Candidate]:
        """For code that only runs when some argument is negative, and that the plain summary therefore lacks."""
        names = summary.inputs.names_in(finding.offset) if finding.offset else []
        scalars = (each.name for each in self._kernel.parameters if each.value.type.kind == "i")
        yield from (Candidate(f"{name} >= 0", Kind.SIGN) for name in scalars if name in names)

    def _signs_in_size(self, summary: Summary, finding: Finding) -> Iterator[Candidate]:
        names = summary.inputs.names_in(finding.room.size) if finding.room and finding.room.size else []
        scalars = (each.name for each in self._kernel.parameters if each.value.type.kind == "i")
        yield from (Candidate(f"{name} > 0", Kind.SIGN) for name in scalars if name in names)

    def _counters(self, summary: Summary, finding: Finding, accesses: list[Access]) -> Iterator[Candidate]:
        """Those that the finding's addresses may be drawn from."""
        data = {*self.plain.cells, *self.plain.unknowns.origins}
        drawn = {summary.unknowns.variables.get(symbol) for symbol in finding.formula.symbols}
        for ticket in self.plain.tickets if any(each.offset.symbols & data for each in accesses) else ():
            if (
                ticket.start
                and (array := self.input_of(ticket.start))
                and self.plain.unknowns.variables[ticket.result.value] in drawn
            ):
                yield Candidate(f"each({array.label}) == 0", Kind.COUNTER)

    def input_of(self, term: Term, summary: Summary | None = None) -> il.Array | None:
        """The array of integers that the term is an element of, as it is when the kernel starts."""
        cell = (summary or self.plain).cells.get(term.value) if term.op is Op.APPLY else None
        if not (cell and cell.initial and cell.array.space in (il.Space.GLOBAL, il.Space.CONSTANT)):
            return None
        return cell.array if cell.array.element and cell.array.element.kind == "i" else None

    def _contents(self, accesses: list[Access]) -> Iterator[Candidate]:
        tables = {buffers: self.plain.inputs.arrays[name] for name, buffers in self.plain.inputs.pointees.items()}
        for access in accesses:
            if access.array in tables:
                yield Candidate(f"distinct({tables[access.array].label})", Kind.CONTENTS)
            elements = [term for term in subterms(access.offset, access.context) if self.input_of(term)]
            # A range starts at one element, which is in the address, and a guard ends it at the next.
            starts, ends = set(subterms(access.offset)), set(subterms(access.context))
            neighbours = {
                start.value
                for start, end in permutations(elements, 2)
                if start in starts and end in ends - starts and end.value == start.value
                if (end.args[-1] - start.args[-1]).is_const
            }
            for element in (each for each in elements if each.value in neighbours):
                yield Candidate(f"ascending({self.plain.cells[element.value].array.label})", Kind.CONTENTS)
            yield from self._distinct(access.offset, access, neighbours)

    def _distinct(self, offset: Term, access: Access, sorted_: Iterable[object] = ()) -> Iterator[Candidate]:
        """Only of elements that go into the address as they are. A kernel that masks one expects any value."""
        by_index: dict[Term, dict[il.Array, Term]] = defaultdict(dict)
        for atom in (atom for monomial in parts(offset)[0] for atom in factors(monomial)):
            if (array := self.input_of(atom)) and atom.value not in sorted_:
                by_index[div(atom.args[-1], array.element_size)][array] = atom
        for index, elements in by_index.items():
            (first, element), *others = elements.items()
            if index.is_const or sum(first in each for each in by_index.values()) > 1:
                continue  # the array holds a setting, or the coordinates of points
            has_room = first.element_size > 2 or index.hi - index.lo <= element.hi - element.lo
            if not others and (first.element_size == 1 or not has_room):
                continue  # bytes are data and no permutation, and nor is an array with more elements than values
            skips = not others and negate(le(element, -1)) in access.known and element.lo < 0
            names = ", ".join(sorted(each.label for each in elements))
            yield Candidate(f"distinct{'_nonnegative' * skips}({names})", Kind.CONTENTS)
            yield from self._distinct(index, access)

    def _shapes(self, accesses: list[Access]) -> Iterator[Candidate]:
        layouts = self.layouts
        for access in accesses:
            for test in layouts.strides(access):
                dense = list(self._if_dense(test))
                yield from (*dense, *self._stated([test], Kind.GUESS if dense else Kind.LAYOUT))
            yield from self._stated(layouts.outermost(access), Kind.GUESS)

    def _if_dense(self, test: Term) -> Iterator[Candidate]:
        """`width + 3 <= pitch` would leave out rows with no padding. What is meant is that they hold whole vectors."""
        monomials, slack = parts(test.args[0]) if test.op is Op.LE else ({}, 0)
        sizes = [name for name, term in self._scalars([test]).items() if monomials.get(term) == 1]
        if sorted(monomials.values()) == [-1, 1] and sizes and 0 < slack < _LARGEST_VECTOR and not slack & slack + 1:
            yield from self._stated([le(test.args[0], slack)], Kind.LAYOUT)
            yield Candidate(f"{sizes[0]} % {slack + 1} == 0", Kind.LAYOUT, is_multiple=True)

    def _parts(self, sides: list[list[Event]]) -> Iterator[Candidate]:
        if all(sides) and isinstance(one := sides[0][0], Access) and isinstance(other := sides[1][0], Access):
            yield from self._stated(self.layouts.partition(one, other), Kind.GUESS)

    def _limits(self, finding: Finding, events: list[Event]) -> Iterator[Candidate]:
        """What a check asks, said of the arguments."""
        checks = [each for each in events if isinstance(each, Check) and each.kind in ("assertion", "bounds")]
        if finding.kind == "bounds" and finding.room:
            checks = [each for each in self._bounds if each.access in events]
        elif finding.kind == "race":  # an element that indexes an array of known size is meant to be below that
            data = {each.value for event in events for each in subterms(*_terms_of(event)) if self.input_of(each)}
            checks = [each for each in self._bounds if each.condition.symbols & data] if data else []
        uniform = frozenset(term.value for term in self.plain.inputs.unknowns)
        for check in checks:
            tests = [negate(test) for test in check.known] if check.condition is FALSE else conjuncts(check.condition)
            for test in sorted(tests, key=lambda test: test.order):
                most = self.layouts.extents(check).upper(test.args[0]) if test.op is Op.LE else None
                wanted = test if test.symbols <= uniform else None if most is None else le(most, 0)
                if wanted and not (check.access and self._is_hosts_choice(finding, wanted, uniform)):
                    yield from self._stated([wanted], Kind.LAYOUT if check.claim else Kind.GUESS)
        if finding.kind == "alignment" and finding.room and finding.array and not finding.room.is_allocation:
            aligns = (alignment_of(each.statement) for each in events if isinstance(each, Access))
            yield from (Candidate(f"aligned({finding.array.label}, {each})", Kind.LAYOUT) for each in aligns)

    @cached_property
    def _bounds(self) -> list[Check]:
        return [each.check for each in Bounds(self.plain).obligations() if each.check.kind == "bounds"]

    def _is_hosts_choice(self, finding: Finding, test: Term, uniform: frozenset[object]) -> bool:
        """A host that works a buffer's size out from the arguments has said that it suits them all."""
        names = self.plain.inputs.names_in(test)
        return (
            test.symbols <= uniform
            and self._launch.origin_of(names) > Origin.UNSEEN
            and self.size_covers(finding, test)
        )

    def size_covers(self, finding: Finding, term: Term) -> bool:
        """Whether each of a caller's scalars in the term goes into the buffer's size, or into the launch."""
        if finding.room is None or finding.room.size is None or finding.room.size.is_const:
            return False
        launch, used = self._launch, {each.name for each in finding.room.size.symbols}
        loose = {name for name in launch.host_variables if name not in used and not launch.origin_of([name])}
        tests = (each.expression for each in launch.conditions)
        related = (names_in(each) for each in tests if isinstance(each, Formula) and each.op == "==")
        used = used.union(*(each for each in related if len(each) > 1 and loose.isdisjoint(each)))
        scalars = {each.name for each in self._kernel.parameters if self._launch.origin_of([each.name]) < Origin.INPUT}
        return all(each.name in used or each.name not in scalars for each in term.symbols)

    def _stated(self, tests: Iterable[Term], kind: Kind) -> Iterator[Candidate]:
        for test in tests:
            elements = [symbol for symbol in test.symbols if symbol.name.startswith("each(")]
            products = (term for term in subterms(test) if term.op is Op.PRODUCT)
            if test.symbols and len(elements) < 2 and all(each.symbols.isdisjoint(elements) for each in products):
                # The reach of a sum of pieces is overrated, so a stride may do with no room to spare.
                slack = constant_of(test.args[0]) if test.op is Op.LE and len(parts(test.args[0])[0]) > 1 else 0
                weaker = (self._text(le(test.args[0], slack)),) if slack > 0 and not elements else ()
                text = re.sub(r" < (\d+)$", lambda limit: f" <= {int(limit[1]) - 1}", self._text(test))
                yield Candidate(text, Kind.LAYOUT if elements else kind, weaker)

    def _block_sizes(self, terms: list[Term]) -> Iterator[Candidate]:
        inputs, kernel = self.plain.inputs, self._kernel
        read, everything = read_axes(self._prover.flow), set(subterms(*terms))
        names = [f"{size}.{axis}" for size in ("blockDim", "gridDim") for axis in AXES]
        for name, index in zip(names, inputs.thread + inputs.block, strict=True):
            # An axis that only goes into a thread's linear number is not one that the kernel is laid out along.
            is_own = any(index in term.args and term.op is not Op.PRODUCT for term in everything)
            if name not in read or not (is_own or index in terms or name.endswith("x") or index in self._laid_out):
                yield Candidate(f"{name} == 1", Kind.SIGN)
        free = [name for name, size in zip(names, inputs.block_dim, strict=False) if not size.is_const and name in read]
        if "blockDim.x" in free:
            yield Candidate(f"blockDim.x % {kernel.warp_size} == 0", Kind.GUESS)
            yield Candidate("is_pow2(blockDim.x)", Kind.GUESS)
        if free[:2] == names[:2]:
            yield Candidate("blockDim.x == blockDim.y", Kind.GUESS)
        for tile in self._tiles(everything) if free else ():
            yield from (Candidate(f"{name} == {tile}", Kind.GUESS) for name in free)
            if free[:2] == names[:2] and tile * tile <= _LARGEST_BLOCK:
                yield Candidate(f"blockDim.x == {tile} && blockDim.y == {tile}", Kind.GUESS)

    @cached_property
    def _laid_out(self) -> set[Term]:
        """The indices that some address has with no launch size beside them."""
        inputs = self.plain.inputs
        sizes = frozenset().union(*(each.symbols for each in inputs.block_dim[:1] + inputs.grid_dim[:1]))
        sums = (term for term in subterms(*(each.offset for each in self.plain.accesses)) if term.op is Op.SUM)
        return {atom for term in sums for m in term.args if m.symbols.isdisjoint(sizes) for atom in factors(m)}

    def _tiles(self, terms: Iterable[Term]) -> list[int]:
        """The sizes of shared arrays, and the steps by which blocks and loops move."""
        shared = (each for each in self._kernel.arrays if each.space is il.Space.SHARED)
        found = {size for each in shared for size in each.shape} | {self._kernel.max_threads or 0}
        steps = {*self.plain.inputs.block, *(variable(*each) for each in self.plain.unknowns.counters)}
        for monomials in (parts(term)[0] for term in terms if term.op is Op.SUM):
            unit = min(map(abs, monomials.values()))
            found.update(abs(scale) // unit for monomial, scale in monomials.items() if monomial in steps)
        return sorted((size for size in found if 4 <= size <= _LARGEST_BLOCK), reverse=True)[:4]

    def _sizes(self, terms: list[Term], accesses: list[Access]) -> Iterator[Candidate]:
        inputs = self.plain.inputs
        everything = list(subterms(*terms, inputs.conditions))
        # A power of two matters to a size that is halved again and again, or made into a mask.
        bitwise = (term for term in everything if term.op in (Op.AND, Op.OR, Op.XOR, Op.DIV, Op.QUOT, Op.APPLY))
        halved = set(subterms(*(term for term in bitwise if term.op is not Op.QUOT or term.args[1].op is not Op.VAR)))
        # An address that is made from a remainder plainly expects one.
        remainders = {term.args[0] for term in subterms(*(each.offset for each in accesses)) if term.op is Op.MOD}
        for name, term in self._scalars(terms).items():
            if term not in remainders and (unit := _unit_of(term, everything)) > 1:
                weaker = tuple(f"{name} % {each} == 0" for each in range(2, unit) if unit % each == 0)
                yield Candidate(f"{name} % {unit} == 0", Kind.GUESS, weaker, is_multiple=True)
            if term in halved:
                yield Candidate(f"is_pow2({name})", Kind.GUESS)
            if not inputs.block_dim[0].is_const:
                yield Candidate(f"{name} % blockDim.x == 0", Kind.GUESS)
                yield Candidate(f"{name} <= blockDim.x", Kind.GUESS)


def _unit_of(size: Term, terms: list[Term]) -> int:
    """A common multiple of the constants that it is divided by, or that a test steps along it with."""
    units = set()
    for term in (term for term in terms if size.symbols <= term.symbols):
        if term.op in (Op.DIV, Op.MOD) or (term.op in (Op.QUOT, Op.REM) and term.args[1].is_const):
            units.add(term.value or term.args[1].value)
        elif term.op is Op.LE and size in (monomials := parts(term.args[0])[0]):
            units.update(abs(scale // monomials[size]) for scale in monomials.values())
    unit = 1
    for each in sorted(each for each in units if each > 0):
        unit = lcm(unit, each) if lcm(unit, each) <= _LARGEST_TILE else unit
    return unit


def _place_of(event: Event) -> tuple[il.Position, object]:
    return event.position, (id(event.statement), event.kind) if isinstance(event, Access) else type(event)


def _terms_of(event: Event) -> list[Term]:
    own = [event.offset, event.size] if isinstance(event, Access) else []
    if isinstance(event, Access) and (align := alignment_of(event.statement)) > 1:
        own.append(mod(event.offset, align))
    return [
        event.context,
        *own,
        *([event.condition] if isinstance(event, Check) else []),
        *(e.again for e in event.loops),
    ]
