"""A loop's variables as functions of its iteration counter, from one run of its body on placeholders."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gpurepair.engine.overflow import Magnitude, Overflow, plus, smallest, times
from gpurepair.engine.unknowns import Unknowns, range_of
from gpurepair.engine.values import Test
from gpurepair.ir.nodes import PTR, Position, Type, Var
from gpurepair.symbolic.division import congruent, div, machine_range, mod, quot, wrap
from gpurepair.symbolic.functions import power, scaled_down
from gpurepair.symbolic.logic import (
    FALSE,
    TRUE,
    absolute,
    all_of,
    conjuncts,
    eq,
    ge,
    implies,
    is_table,
    ite,
    le,
    leaves_of,
    maximum,
    tabulate,
    within,
)
from gpurepair.symbolic.pieces import divided
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import (
    ONE,
    ZERO,
    Op,
    Symbol,
    Term,
    apply,
    const,
    content,
    factor_out,
    parts,
    subterms,
    variable,
)

MOST_ITERATIONS = 1 << 64
_LONGEST_PERIOD = 8
_LARGEST_ORBIT = 33


class Carried(NamedTuple):
    var: Var
    name: str
    """In the source."""
    placeholder: Term
    """Its value at the head of the loop."""
    initial: Term
    next: Term
    is_relevant: bool
    """Whether an address, a branch, a mask or a claim may depend on it."""

    @property
    def type(self) -> Type:
        return self.var.type


class _Bound(NamedTuple):
    """A test that ends the loop: `start + counter * step` moves by `pace` each time, and has `span` to go."""

    condition: Term
    raw_start: Term
    start: Term
    step: Term
    pace: Term
    span: Term
    bits: int
    signed: bool
    reach: Magnitude
    decides: bool
    """Whether the test cannot fail sooner, as it does when a negative value is read as unsigned."""

    @property
    def most(self) -> int:
        return max(-(-self.span.hi // self.pace.lo), 0) if self.pace.lo > 0 else MOST_ITERATIONS


@dataclass
class Forms:
    counter: Term
    values: list[Term]
    final: Term
    """The iteration in which the loop is left."""
    trips: Symbol | None
    """The unknown that stands for that, where it has no closed form."""
    bounded: bool
    """Whether some test of a counter must fail in the end."""
    opaque: dict[int, Symbol] = field(default_factory=dict)
    """The variables that have no closed form, by place, with the unknown that stands for each."""
    facts: list[tuple[Symbol, Term]] = field(default_factory=list)


class Recurrences:
    def __init__(
        self, carried: list[Carried], again: Term, counter: Term, overflow: Overflow, unknowns: Unknowns
    ) -> None:
        self._carried, self._again, self._counter = carried, again, counter
        self._overflow, self._unknowns = overflow, unknowns
        self._by_symbol = {item.placeholder.value: item for item in carried}
        self._local = {counter.value, *self._by_symbol}
        steps = ((item, congruent(item.next - item.placeholder, 1 << item.type.bits)) for item in carried)
        self._steps = {item: step for item, step in steps if self._local.isdisjoint(step.symbols)}
        self._cycles = {item: cycle for item in carried if item not in self._steps and (cycle := self._cycle(item))}

    @property
    def irregular(self) -> bool:
        """Whether something that matters has no closed form."""
        return any(
            item.is_relevant and not item.type.is_float and item not in self._steps and item not in self._cycles
            for item in self._carried
        )

    def _canonical(self, item: Carried, value: Term) -> Term:
        if item.type == PTR:
            return value
        return self._overflow.number(value, item.type.bits, signed=item.type.bits > 1)

    def _closure(self, terms: Iterable[Term]) -> list[Carried]:
        found: dict[Carried, None] = {}
        pending = list(terms)
        while pending:
            symbols = pending.pop().symbols
            for symbol, item in self._by_symbol.items():
                if symbol in symbols and item not in found:
                    found[item] = None
                    pending.append(item.next)
        return list(found)

    def _advance(self, state: Mapping[Carried, Term]) -> tuple[Substitution, dict[Carried, Term]]:
        now = Substitution({item.placeholder: value for item, value in state.items()})
        return now, {item: self._canonical(item, now(item.next)) for item in state}

    def _start(self, items: Iterable[Carried]) -> dict[Carried, Term]:
        return {item: self._canonical(item, item.initial) for item in items}

    def trips(self, most_certain: int, most_possible: int) -> int | None:
        """How often the head can be reached at most, if that is plain and within the limit that applies."""
        tests = [t for t in conjuncts(self._again) if self._is_self_contained(t)]
        state = self._start(self._closure(tests))
        limit = most_certain
        for trip in range(1, most_certain + 1):
            now, state = self._advance(state)
            again = all_of(map(now, tests))
            limit = limit if again is TRUE or again is FALSE else most_possible
            if again is FALSE or (trip <= limit and self._overflow.needs_huge_argument(again)):
                return trip
            if trip >= limit or not state or any(value.depth > 12 for value in state.values()):
                break
        return None

    def _is_self_contained(self, term: Term) -> bool:
        """Whether it depends on the iteration through the loop's variables alone."""
        return all(self._counter.value not in t.symbols for t in (term, *(item.next for item in self._closure([term]))))

    def _cycle(self, item: Carried) -> list[Term] | None:
        """Its values, if they repeat, as the index or the pointers of a double buffer do."""
        group = self._closure([item.placeholder])
        if not item.is_relevant or item.type.is_float or not self._is_self_contained(item.placeholder):
            return None
        if any(self._steps.get(other, ZERO) is not ZERO for other in group):
            return None
        states = [self._start(group)]
        while len(states) <= _LONGEST_PERIOD and all(value.depth < 6 for value in states[-1].values()):
            state = self._advance(states[-1])[1]
            if all(congruent(state[other] - states[0][other], 1 << other.type.bits) is ZERO for other in group):
                return [state[item] for state in states]
            states.append(state)
        return None

    def solve(self, tests: Mapping[Term, Test], loop: Position, formulas: bool) -> Forms:
        origin = f"the loop at line {loop.line}"
        bounds = [
            bound for test in conjuncts(self._again) if test in tests and (bound := self._bound(test, tests[test]))
        ]
        landings = [bound for test in conjuncts(self._again) if (bound := self._landing(test))]
        bounds += (bound for bound in landings if bound.span.lo >= 0)
        bounds = bounds or [bound for item in self._steps if (bound := self._ceiling(item))]
        most = min((bound.most for bound in bounds), default=MOST_ITERATIONS)
        counter = self._unknowns.variable("k", 0, max(most, 1))
        self._unknowns.counters[counter.value] = loop
        if bounds:
            self._unknowns.limits[counter.value] = min(bounds, key=lambda bound: bound.most).span.symbols
        for bound in sorted(bounds, key=lambda bound: -bound.most):
            self._publish(bound, counter)
        forms = Forms(counter, [], *self._final(bounds, counter, origin), any(bound.pace.lo > 0 for bound in bounds))
        forms.facts += ((counter.value, implies(ge(bound.span, 0), le(counter, bound.span))) for bound in landings)
        if forms.trips is not None:
            self._unknowns.trip_counts[forms.trips] = loop
        solved = {item: item.initial + counter * step for item, step in self._steps.items()}
        for item, cycle in self._cycles.items():
            solved[item] = tabulate(mod(counter, len(cycle)), cycle.__getitem__, 0, len(cycle) - 1)
        solved |= {item: ring for item in self._carried if item not in solved and (ring := self._ring(item, counter))}
        if formulas:
            solved |= {item: form for item in self._carried if (form := self._geometric(item, counter))}
        self._add_followers(solved, counter)
        for place, item in enumerate(self._carried):
            forms.values.append(solved[item] if item in solved else self._opaque(place, item, forms, origin, formulas))
        return forms

    def _bound(self, condition: Term, test: Test) -> _Bound | None:
        rising = self._local.isdisjoint(test.right.symbols)
        moving, limit = (test.left, test.right) if rising else (test.right, test.left)
        if not self._local.isdisjoint(limit.symbols) or (reading := self._moving_side(moving, test, rising)) is None:
            return None
        raw_start, step, bits, signed = reading
        pace = step if rising else -step
        if pace.hi <= 0 or not self._overflow.assume_not_negative(pace):
            return None
        number = self._overflow.number
        start, end = number(raw_start, bits, signed), number(limit, test.bits, test.signed)
        lo, hi = machine_range(bits, signed)
        last = end + (pace - int(test.strict)) * (1 if rising else -1)  # the furthest value that it can take
        if not (last.hi <= hi if rising else last.lo >= lo):
            end = congruent(limit, 1 << test.bits) if not test.signed and rising else end
            if not (rising or signed) or not (test.signed or self._overflow.assume_not_negative(end)):
                return None
            if not self._overflow.assume_below(end + step, hi + 1):
                return None
        span = (end - start if rising else start - end) + int(not test.strict)
        magnitude = self._overflow.magnitude
        reach = magnitude(span)
        if start.lo >= 0 or not signed:
            reach = smallest(reach, plus(magnitude(end), {ONE: 1})) if rising else reach
        decides = test.signed or not signed or start.lo >= 0
        return _Bound(condition, raw_start, start, step, pace, span, bits, signed, reach, decides)

    def _landing(self, test: Term) -> _Bound | None:
        """For `p != end`, where whole steps lead to the end. It bounds the counter, unless the end lies behind."""
        items = [item for symbol, item in self._by_symbol.items() if symbol in test.symbols]
        if test.op is not Op.NOT or test.args[0].op is not Op.EQ or len(items) != 1:
            return None
        item, step, bits = items[0], self._steps.get(items[0], ZERO), items[0].type.bits
        scale, rest = factor_out(congruent(test.args[0].args[0], 1 << bits), item.placeholder)
        if not (pace := scale * step).is_const or pace is ZERO or not self._local.isdisjoint(rest.symbols):
            return None
        trips = divided(-(rest + scale * self._canonical(item, item.initial)), pace)
        if trips is None or trips.hi < 0 or trips.hi * abs(step.value) >> bits:
            return None
        if Substitution({item.placeholder: self._canonical(item, item.initial) + trips * step})(test) is not FALSE:
            return None
        return _Bound(test, ZERO, ZERO, ONE, ONE, trips, 64, False, self._overflow.magnitude(trips), True)

    def _ceiling(self, item: Carried) -> _Bound | None:
        """For a test of any other shape: a stretch of values, too wide to step over, at which the loop must end."""
        step, bits = self._steps[item], item.type.bits
        if item.placeholder.value not in self._again.symbols or step.lo < 0 or step is ZERO or not 32 <= bits <= 64:
            return None

        def ends_between(lo: int, hi: int) -> bool:
            return Substitution({item.placeholder: variable("probe#", lo, hi - 1)})(self._again) is FALSE

        powers = [1 << exponent for exponent in range(bits - 1)]
        stretch = [power for power in powers[2:] if ends_between(power, 2 * power)]
        if not stretch or item.initial.lo < 0:
            return None
        ceiling = stretch[0]
        top = 2 * next(power for power in stretch if 2 * power not in stretch)
        fits = all(
            term.hi < room or self._overflow.assume_below(term, room)
            for term, room in ((item.initial, top), (step, top // 2))
        )
        span = ceiling - item.initial
        return (
            _Bound(FALSE, item.initial, item.initial, step, step, span, bits, True, {ONE: ceiling}, False)
            if fits
            else None
        )

    def _moving_side(self, side: Term, test: Test, rising: bool) -> tuple[Term, Term, int, bool] | None:
        """Its first value and its step, and the width and sign at which it is read."""
        items = [item for symbol, item in self._by_symbol.items() if symbol in side.symbols]
        if self._counter.value in side.symbols or not items or any(item not in self._steps for item in items):
            return None
        if any(item.type.bits < test.bits for item in items):  # a narrow variable, extended for the test
            item = items[0]
            if not rising and not test.signed:
                return None
            if side is item.placeholder or side is mod(item.placeholder, 1 << item.type.bits):
                return item.initial, self._steps[item], item.type.bits, side is item.placeholder
            return None
        monomials = parts(side)[0]
        scales = {item: monomials.get(item.placeholder, 0) for item in items}
        rest = side - sum((item.placeholder * scale for item, scale in scales.items()), ZERO)
        if not self._local.isdisjoint(rest.symbols):
            return None
        start = sum((item.initial * scale for item, scale in scales.items()), rest)
        return start, sum((self._steps[item] * scale for item, scale in scales.items()), ZERO), test.bits, test.signed

    def _publish(self, bound: _Bound, counter: Term) -> None:
        overflow, travelled = self._overflow, counter * bound.step
        overflow.never_wraps(bound.raw_start + travelled, bound.bits, bound.signed, bound.start + travelled)
        if bound.pace.lo > 0:
            overflow.limit(counter.value, plus(times(bound.reach, {ONE: 1 / bound.pace.lo}), {ONE: 1}))
        monomials, constant = parts(bound.pace)
        if len(monomials) == 1 and not constant:
            ((stride, scale),) = monomials.items()
            distance = times(plus(bound.reach, overflow.magnitude(bound.pace)), {ONE: 1 / abs(scale)})
            overflow.limit_multiple(counter.value, stride, distance)

    def _final(self, bounds: list[_Bound], counter: Term, origin: str) -> tuple[Term, Symbol | None]:
        if self._again is FALSE:
            return ZERO, None
        for bound in bounds:
            if bound.condition is self._again and bound.pace.is_const and bound.decides:
                return maximum(ZERO, div(bound.span + (bound.pace - 1), bound.pace.value)), None
        symbol = self._unknowns.symbol("trips", 0, counter.hi, f"the number of iterations of {origin}")
        self._overflow.limit_alike(symbol, counter.value)
        return apply(symbol, self._dependencies([self._again])), symbol

    def _dependencies(self, terms: list[Term]) -> list[Term]:
        items = self._closure(terms)
        return self._unknowns.dependencies(
            [*terms, *(t for item in items for t in (item.initial, item.next))], self._local
        )

    def _ring(self, item: Carried, counter: Term) -> Term | None:
        """For `x = (x + step) % size`, with the remainder of a mask or of unsigned numbers."""
        if item.next.op is not Op.MOD or (size := item.next.value) > 1 << item.type.bits - 1:
            return None
        step = item.next.args[0] - item.placeholder
        if not self._local.isdisjoint(step.symbols):
            return None
        first = self._canonical(item, item.initial)
        later = mod(first + counter * step, size)
        return later if first.lo >= 0 and first.hi < size else ite(eq(counter, 0), first, later)

    def _geometric(self, item: Carried, counter: Term) -> Term | None:
        """For a variable that is multiplied or divided by a constant."""
        bits, value = item.type.bits, item.placeholder
        factor, rest = factor_out(congruent(item.next, 1 << bits), value)
        if factor.is_const and factor.value > 1 and rest is ZERO:
            return item.initial * power(factor.value, counter)
        division = next((term for term in subterms(item.next) if term.op in (Op.DIV, Op.QUOT)), None)
        by = ZERO if division is None else const(division.value) if division.op is Op.DIV else division.args[1]
        for signed in (True, False) if by.is_const and by.value > 1 else ():
            truncates = signed and item.next is quot(value, by)
            if truncates or item.next is div(wrap(value, bits, signed), by.value):
                return scaled_down(self._overflow.number(item.initial, bits, signed), by.value, counter, truncates)
        return None

    def _add_followers(self, solved: dict[Carried, Term], counter: Term) -> None:
        """Variables that are computed from solved ones, and so lag them by an iteration."""
        while followers := [
            item
            for item in self._carried
            if item.is_relevant and item not in solved and all(other in solved for other in self._closure([item.next]))
        ]:
            now = {item.placeholder: self._canonical(item, value) for item, value in solved.items()}
            present, previous = Substitution({**now, self._counter: counter}), Substitution({counter: counter - 1})
            for item in followers:
                solved[item] = ite(eq(counter, 0), item.initial, previous(present(item.next)))

    def _opaque(self, place: int, item: Carried, forms: Forms, origin: str, whole: bool) -> Term:
        """An unknown for the variable or, unless it must be `whole`, for how many steps of one size it has moved."""
        counter, args = forms.counter, (forms.counter, *self._dependencies([item.placeholder]))
        description = f"the value of '{item.name}' in {origin}"
        if not whole and (values := self._orbit(item)):
            forms.opaque[place] = symbol = self._unknowns.symbol(item.name, 0, len(values) - 1, description)
            value = tabulate(apply(symbol, args), lambda at: const(values[at]), 0, len(values) - 1)
            if (self._shrinks(item) or self._shrinks_unsigned(item)) and values[0] >= 0:
                forms.facts.append((symbol, le(value, wrap(item.initial, item.type.bits, signed=True))))
            return value
        change = congruent(item.next - item.placeholder, 1 << item.type.bits)
        if not (whole or item.type.is_float) and parts(item.next)[0].get(item.placeholder) == 1 and item.type.bits > 1:
            unit = content(change)
            lo, hi = min(change.lo // unit, 0), max(change.hi // unit, 0)
            symbol = self._unknowns.symbol(item.name, lo * counter.hi, hi * counter.hi, description)
            self._overflow.limit(symbol, times(self._overflow.magnitude(counter), {ONE: max(-lo, hi)}))
            units = apply(symbol, args)
            forms.facts.append((symbol, within(units, counter * (change.lo // unit), counter * (change.hi // unit))))
            forms.opaque[place] = symbol
            return item.initial + units * unit
        symbol = self._unknowns.symbol(item.name, *self._range(item), description)
        forms.opaque[place], self._unknowns.variables[symbol] = symbol, item.var
        value = apply(symbol, args)
        if item.type == PTR:
            self._unknowns.pointers.add(symbol)
        elif item.is_relevant and self._shrinks(item):
            first = self._canonical(item, item.initial)
            self._overflow.limit(symbol, self._overflow.magnitude(first))
            forms.facts.append(
                (symbol, all_of((le(absolute(value), absolute(first)), implies(ge(first, 0), ge(value, 0)))))
            )
        elif item.is_relevant and self._shrinks_unsigned(item):
            now, first = (wrap(each, item.type.bits, signed=False) for each in (value, item.initial))
            forms.facts.append((symbol, le(now, first)))
        return value

    def _orbit(self, item: Carried) -> list[int] | None:
        """Its values in ascending order, if it starts from a few constants and then doubles, halves or the like.

        A choice among those keeps masks and products with it linear, however the loops are nested.
        """
        own, bits = item.placeholder.symbols, item.type.bits
        if not item.is_relevant or item.type.kind != "i" or bits == 1 or item.next.symbols != own:
            return None
        if not ((first := wrap(item.initial, bits, signed=True)).is_const or is_table(first)):
            return None
        tests = all_of(test for test in conjuncts(self._again) if test.symbols & self._local == own)
        found, pending = set[int](), leaves_of(first)
        while pending and len(found) <= _LARGEST_ORBIT:
            if (value := pending.pop()) not in found:
                found.add(value)
                now = Substitution({item.placeholder: const(value)})
                if (again := now(tests)) is not FALSE and not self._overflow.needs_huge_argument(again):
                    pending.append(wrap(now(item.next), bits, signed=True).value)
        return sorted(found) if 1 < len(found) <= _LARGEST_ORBIT else None

    @staticmethod
    def _shrinks(item: Carried) -> bool:
        step = item.next
        by_constant = step.op is Op.DIV or (step.op is Op.QUOT and step.args[1].is_const)
        return by_constant and step.args[0] is item.placeholder

    @staticmethod
    def _shrinks_unsigned(item: Carried) -> bool:
        unsigned = wrap(item.placeholder, item.type.bits, signed=False)
        return any(item.next is div(unsigned, term.value) for term in subterms(item.next) if term.op is Op.DIV)

    def _range(self, item: Carried) -> tuple[int, int]:
        """An interval that holds its first value and that the loop's body keeps it in."""
        widest = range_of(item.type)
        if not item.is_relevant or item.type.kind != "i" or item.type.bits == 1:
            return widest
        first = wrap(item.initial, item.type.bits, signed=True)
        lo, hi = first.lo, first.hi
        for attempt in range(4):
            probe = Substitution({item.placeholder: variable("probe#", lo, hi)})
            after = wrap(probe(item.next), item.type.bits, signed=True)
            if lo <= after.lo and after.hi <= hi:
                return lo, hi
            if attempt < 2:
                lo, hi = min(lo, after.lo, 0), max(hi, after.hi)
            else:
                lo, hi = lo if lo <= after.lo else widest[0], hi if after.hi <= hi else widest[1]
        return widest
