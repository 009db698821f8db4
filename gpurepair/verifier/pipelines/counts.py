"""How often a thread has passed some points of the program, as a term in the counters of its loops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import permutations

from gpurepair.engine.events import Repeat
from gpurepair.engine.recurrences import MOST_ITERATIONS
from gpurepair.symbolic.division import div
from gpurepair.symbolic.logic import (
    FALSE,
    TRUE,
    all_of,
    any_of,
    as_number,
    conjuncts,
    eq,
    ge,
    given,
    implies,
    ite,
    le,
    lt,
    maximum,
    minimum,
    ne,
    negate,
    within,
)
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ONE, ZERO, Op, Symbol, Term, apply, factor_out, parts, subterms, variable
from gpurepair.verifier.pipelines.steps import Point

_MOST_STAGES = 16

View = Callable[[Term], Term]


def _depths(count: int) -> list[Term]:
    return [variable(f"depth {depth}", 0, MOST_ITERATIONS) for depth in range(count)]


def _renaming(old: Iterable[Term], new: Iterable[Term]) -> Substitution:
    return Substitution(dict(zip(old, new, strict=True)))


class Sums:
    """The unknowns that all roles share. A producer's loop and a consumer's get the same one if they count alike."""

    def __init__(self) -> None:
        self._finals: dict[tuple[Term, int], Term] = {}
        self._symbols: dict[tuple[Term, int], Symbol] = {}
        self._weights: dict[Symbol, Term] = {}

    def final(self, again: Term, final: Term, counters: Sequence[Term]) -> Term:
        """The first iteration in which `again` fails. `final` is one name for it."""
        depths = _depths(len(counters))
        canonical = _renaming(counters, depths)
        return _renaming(depths, counters)(self._finals.setdefault((canonical(again), len(depths)), canonical(final)))

    def prefix(self, weight: Term, counters: Sequence[Term]) -> Term:
        """The sum of `weight`, which is not negative, over the iterations of the innermost loop before this one."""
        counter, (monomials, constant) = counters[-1], parts(weight)
        sums = [(_closed_sum(monomial, counter), scale) for monomial, scale in monomials.items()]
        if all(each is not None for each, _ in sums):
            return sum((each * scale for each, scale in sums if each is not None), counter * constant)
        key = _renaming(counters, _depths(len(counters)))(weight), len(counters)
        if key not in self._symbols:
            self._symbols[key] = Symbol(f"sum#{len(self._symbols)}", 0, weight.hi * MOST_ITERATIONS)
            self._weights[self._symbols[key]] = key[0]
        return apply(self._symbols[key], counters)

    def facts(self, formula: Term) -> Term:
        """What ties together the sums that it mentions, and the stages."""
        terms = list(subterms(formula))
        sums = [term for term in terms if term.op is Op.APPLY and term.value in self._weights]
        facts = [implies(eq(each.args[-1], 0), eq(each, 0)) for each in sums]
        stages = [term for term in terms if term.op is Op.MOD and term.value <= _MOST_STAGES and term.args[0].hi > 1024]
        for one, other in permutations(stages if len(stages) <= _MOST_STAGES else (), 2):
            if one.value == other.value:  # the solver is slow to see that one stage's items lie a whole ring apart
                facts.append(any_of((ne(one, other), negate(within(other.args[0] - one.args[0], 1, one.value - 1)))))
        for one, other in permutations(sums, 2):
            if one.value is other.value:
                alike, gap = all_of(map(eq, one.args[:-1], other.args[:-1])), other.args[-1] - one.args[-1]
                after = one + _renaming(_depths(len(one.args)), one.args)(self._weights[one.value])
                facts.append(implies(all_of((alike, ge(gap, 1))), le(after, other)))
                facts.append(implies(all_of((alike, eq(gap, 1))), eq(after, other)))
        return all_of(facts)


def _closed_sum(monomial: Term, counter: Term) -> Term | None:
    if counter.value not in monomial.symbols:
        return monomial * counter
    if monomial.op is not Op.ITE or any(counter.value in side.symbols for side in monomial.args[1:]):
        return None
    condition, then, otherwise = monomial.args
    count = _satisfying(condition, counter)
    return None if count is None else count * (then - otherwise) + counter * otherwise


def _satisfying(condition: Term, counter: Term) -> Term | None:
    """How many earlier iterations meet the condition, if they are a range."""
    if condition.op is Op.ANY:
        failing = _satisfying(all_of(map(negate, condition.args)), counter)
        return None if failing is None else counter - failing
    first, end, fixed = ZERO, counter, []
    for test in conjuncts(condition):
        if counter.value not in test.symbols:
            fixed.append(test)
            continue
        if test.op not in (Op.LE, Op.EQ):
            return None
        slope, rest = factor_out(test.args[0], counter)
        if not slope.is_const or counter.value in rest.symbols or slope is ZERO:
            return None
        for scale, gap in [(slope.value, rest), (-slope.value, -rest)][: 1 + (test.op is Op.EQ)]:
            if scale > 0:
                end = minimum(end, div(-gap, scale) + 1)
            else:
                first = maximum(first, -div(-gap, -scale))
    return ite(all_of(fixed), maximum(ZERO, end - first), ZERO)


class Counts:
    """For the threads of one role."""

    def __init__(self, view: View, sums: Sums) -> None:
        self.view, self._sums = view, sums
        self._prefixes: dict[tuple[tuple[Point, ...], Repeat], Term] = {}
        self._counts: dict[tuple[tuple[Point, ...], Point], Term] = {}

    def reaches(self, point: Point) -> bool:
        return all(self.view(guard) is not FALSE for guard in (*(loop.guard for loop in point.loops), point.guard))

    def final(self, loop: Repeat) -> Term:
        final = self.view(loop.final)
        return self._sums.final(self.view(loop.again), final, _counters(loop)) if final.op is Op.APPLY else final

    def context(self, point: Point) -> Term:
        """Holds whenever the thread is at the point."""
        view, terms = self.view, [self.view(point.guard)]
        for loop in point.loops:
            final, again = self.final(loop), view(loop.again)
            terms += (view(loop.guard), view(loop.reached), le(loop.counter, final), eq(view(loop.final), final))
            terms += (implies(again, lt(loop.counter, final)), implies(lt(loop.counter, final), again))
        return all_of(terms)

    def ending(self, loop: Repeat) -> Term:
        """What is known of a loop's last iteration, if the loop is entered."""
        final, again = self.final(loop), self.view(loop.again)
        if final.op is not Op.APPLY:
            return TRUE
        last, before, first = (Substitution({loop.counter: at})(again) for at in (final, final - 1, ZERO))
        went_on = implies(ge(final, 1), all_of((before, first)))
        return all_of((negate(last), went_on, eq(self.view(loop.final), final)))

    def _known(self, point: Point) -> set[Term]:
        guards = (*(loop.guard for loop in point.loops), point.guard)
        return {conjunct for guard in guards for conjunct in conjuncts(self.view(guard))}

    def before(self, marks: tuple[Point, ...], point: Point) -> Term:
        """How often the thread has passed a mark when it comes to the point."""
        if (marks, point) not in self._counts:
            count, known = ZERO, self._known(point)
            for depth in range(len(point.loops) + 1):
                around, inner = point.loops[:depth], point.loops[depth : depth + 1]
                count += self._within(marks, around, inner[0].index if inner else point.place, known)
                count += self._prefix(marks, inner[0]) if inner else ZERO
            self._counts[marks, point] = count
        return self._counts[marks, point]

    def _within(self, marks: tuple[Point, ...], around: tuple[Repeat, ...], limit: float, known: set[Term]) -> Term:
        """In one iteration of the innermost of these loops, up to an index."""
        count = ZERO
        for item in _items(marks, around, limit):
            if (guard := given(self.view(item.guard), known)) is not FALSE:
                count += ite(guard, self._total(marks, item) if isinstance(item, Repeat) else ONE, ZERO)
        return count

    def _total(self, marks: tuple[Point, ...], loop: Repeat) -> Term:
        again, inside = self.view(loop.again), (*loop.loops, loop)
        in_last = [mark for mark in marks if not self._needs(mark, loop, again)]
        last = self._within(tuple(in_last), inside, loop.last_index, {negate(again)})
        return Substitution({loop.counter: self.final(loop)})(self._prefix(marks, loop) + last)

    def _needs(self, mark: Point, loop: Repeat, again: Term) -> bool:
        """Whether the mark is passed only in iterations that go on."""
        depth = len(loop.loops) + 1
        guard = mark.loops[depth].guard if len(mark.loops) > depth else mark.guard
        return given(again, set(conjuncts(self.view(guard)))) is TRUE

    def _prefix(self, marks: tuple[Point, ...], loop: Repeat) -> Term:
        if (marks, loop) not in self._prefixes:
            known = self._known(Point(loop.index, loop.loops, loop.guard)).union(conjuncts(self.view(loop.again)))
            self._prefixes[marks, loop] = self.prefix(
                self._within(marks, (*loop.loops, loop), loop.last_index, known), loop
            )
        return self._prefixes[marks, loop]

    def prefix(self, weight: Term, loop: Repeat) -> Term:
        return self._sums.prefix(as_number(weight), _counters(loop))

    def latest(self, values: dict[Point, Term], point: Point) -> Term:
        """At least 0, and at most the greatest value that a mark has had when the thread passed it."""
        result, known = ZERO, self._known(point)
        for depth in range(len(point.loops) + 1):
            around, inner = point.loops[:depth], point.loops[depth : depth + 1]
            options = list(self._options(values, around, inner[0].index if inner else point.place, known))
            options += self._in_iteration(values, inner[0], inner[0].counter - 1) if inner else ()
            for condition, value in options:
                result = maximum(result, ite(condition, value, ZERO))
        return result

    def _options(
        self, values: dict[Point, Term], around: tuple[Repeat, ...], limit: float, known: set[Term]
    ) -> Iterator[tuple[Term, Term]]:
        for item in _items(tuple(values), around, limit):
            if (guard := given(self.view(item.guard), known)) is FALSE:
                continue
            if not isinstance(item, Repeat):
                yield guard, values[item]
                continue
            final, inside = self.final(item), (*item.loops, item)
            at_end, last = Substitution({item.counter: final}), {negate(self.view(item.again))}
            ends = [(at_end(c), at_end(value)) for c, value in self._options(values, inside, item.last_index, last)]
            yield from (
                (all_of((guard, c)), value) for c, value in (*ends, *self._in_iteration(values, item, final - 1))
            )

    def _in_iteration(self, values: dict[Point, Term], loop: Repeat, counter: Term) -> list[tuple[Term, Term]]:
        """Of one that went on."""
        at, known = Substitution({loop.counter: counter}), set(conjuncts(self.view(loop.again)))
        options = self._options(values, (*loop.loops, loop), loop.last_index, known)
        return [(all_of((ge(counter, 0), at(condition))), at(value)) for condition, value in options]


def _counters(loop: Repeat) -> list[Term]:
    return [each.counter for each in (*loop.loops, loop)]


def _items(marks: Iterable[Point], around: tuple[Repeat, ...], limit: float) -> list[Point | Repeat]:
    """The marks that lie directly in these loops, and the loops there that hold the others, up to an index."""
    depth = len(around)
    items = (mark.loops[depth] if len(mark.loops) > depth else mark for mark in marks if mark.loops[:depth] == around)
    return [item for item in dict.fromkeys(items) if (item.index if isinstance(item, Repeat) else item.place) < limit]
