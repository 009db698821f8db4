"""A role with its counts: its ring clocks and running totals as terms, and what is known wherever it stands."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set

from gpurepair.engine.events import Event, LoopVariable, Repeat
from gpurepair.engine.summary import Summary
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.division import congruent, machine_range, mod
from gpurepair.symbolic.logic import FALSE, all_of, conjuncts, eq, given, implies, ite, negate, within
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Op, Term, parts, total
from gpurepair.verifier.pipelines.counts import Counts, Sums
from gpurepair.verifier.pipelines.roles import Geometry, Role, conditions_of
from gpurepair.verifier.pipelines.steps import Action, Point, Step, Steps


class Actor:
    def __init__(
        self, role: Role, steps: Steps, counted: Sequence[Step], geometry: Geometry, sums: Sums, summary: Summary
    ) -> None:
        self.role, self._geometry, self._sums, self._summary = role, geometry, sums, summary
        plain = Counts(role.view, sums)
        self.steps = [step for step in counted if plain.reaches(step.point)]
        self._loops = list(dict.fromkeys(loop for step in self.steps for loop in step.event.loops))
        self._common = {test for step in self.steps for term in conditions_of(step) for test in conjuncts(term)}
        self._common.update(each for test in conjuncts(role.member) for each in (test, negate(test)))
        self.times: dict[Term, Term] = {}
        """Each of the engine's unknowns for a ring's clock, and what it is."""
        for visit, clock in steps.times:
            if point := self.anchor(visit):
                ticking = (step for step in self.steps if step.action is Action.TICK)
                ticks = tuple(step.point for step in ticking if any(step.statement is tick for tick in clock.ticks))
                self.times[visit.results[0]] = mod(plain.before(ticks, point), clock.period)
        self._timed = Substitution(self.times)
        self.counts = Counts(self.view, sums)
        self._totals = {loop: list(self._running_totals(loop)) for loop in self._loops}
        self._contexts: dict[Point, Term] = {}

    def view(self, term: Term) -> Term:
        return self.role.view(self._timed(term))

    def anchor(self, event: Event) -> Point | None:
        """Where the role stands at any event, without what differs between its threads. None if it never gets there."""
        depth = sum(loop in self._loops for loop in event.loops)
        outermost = (*event.loops, event)[depth]
        guard = all_of(filter(self._is_common, conjuncts(outermost.guard)))
        return None if self.role.view(guard) is FALSE else Point(outermost.index, event.loops[:depth], guard)

    def _is_common(self, test: Term) -> bool:
        geometry = self._geometry
        if test in self._common or geometry.is_uniform(test):
            return True
        if not geometry.is_personal(test) or test.symbols & geometry.leader.symbols:
            return False
        values = geometry.values(test, 0)
        return len({values[thread] for thread in self.role.threads}) == 1

    def _running_totals(self, loop: Repeat) -> Iterator[Term]:
        """For a variable that has no closed form, and only grows, that it is the sum of its steps."""
        known, inner = set(conjuncts(self.view(loop.again))), self._finals_in(loop)
        for variable in filter(_is_running_total, loop.variables):
            step = variable.next - variable.now
            is_plain = self._geometry.is_uniform(step) and congruent(step, 1 << variable.var.type.bits) is step
            if is_plain and (weight := inner(_given(self.view(step), known))).lo >= 0:
                yield eq(self.view(variable.now - variable.first), self.counts.prefix(weight, loop))

    def _finals_in(self, loop: Repeat) -> Substitution:
        inner = (each for each in self._loops if loop in each.loops)
        return Substitution({self.view(each.final): self.counts.final(each) for each in inner})

    def bound_totals(self, solver: Solver) -> None:
        """Shows by induction, where it can, that a running total does not wrap."""
        for loop in self._loops:
            for variable in filter(_is_running_total, loop.variables):
                limits = machine_range(variable.var.type.bits, signed=True)
                first, now, after = (within(self.view(each), *limits) for each in variable[1:])
                entry, end = (
                    Point(loop.index, loop.loops, loop.guard),
                    Point(loop.last_index, (*loop.loops, loop), loop.again),
                )
                failures = (
                    all_of((self.context(entry), negate(first))),
                    all_of((self.context(end), now, negate(after))),
                )
                if all(solver.solve_quickly(self.complete(each)).impossible for each in failures):
                    self._totals[loop].append(now)
                    self._contexts.clear()

    def complete(self, formula: Term) -> Term:
        return all_of((formula, self._sums.facts(formula), self._summary.requirements))

    def context(self, point: Point) -> Term:
        """Holds whenever a thread of the role is at the point."""
        if point not in self._contexts:
            facts = [self.counts.context(point)]
            for depth in range(len(point.loops) + 1):
                around, inner = point.loops[:depth], point.loops[depth : depth + 1]
                facts += self._after(around, inner[0].index if inner else point.place)
                facts += self._totals.get(inner[0], ()) if inner else ()
            self._contexts[point] = all_of(facts)
        return self._contexts[point]

    def _after(self, around: tuple[Repeat, ...], limit: float) -> Iterator[Term]:
        """What the loops that have ended by then have left."""
        for loop in self._loops:
            if loop.loops == around and loop.index < limit:
                at_end = Substitution({loop.counter: self.counts.final(loop)})
                inside = (*self._totals[loop], *self._after((*around, loop), loop.last_index))
                yield implies(self.view(loop.guard), all_of((self.counts.ending(loop), *map(at_end, inside))))

    def ties(self, *terms: Term) -> Term:
        """That what these terms make of the engine's unknowns for clocks is what the role's counts make it."""
        unknowns = {unknown.value for unknown in self.times}
        return all_of(eq(part, self._timed(part)) for part in dict.fromkeys(_parts_of(terms, unknowns)))


def _parts_of(terms: Iterable[Term], unknowns: Set[object]) -> Iterator[Term]:
    """The outermost remainders of the unknowns, or else the unknowns themselves."""
    for term in (term for term in terms if not term.symbols.isdisjoint(unknowns)):
        is_part = term.op is Op.MOD or (term.op is Op.APPLY and term.value in unknowns)
        yield from [term] if is_part else _parts_of(term.args, unknowns)


def _is_running_total(variable: LoopVariable) -> bool:
    monomials = list(parts(variable.now - variable.first)[0])
    is_opaque = len(monomials) == 1 and monomials[0].op is Op.APPLY and monomials[0] in parts(variable.next)[0]
    return is_opaque and variable.var.type.kind == "i"


def _given(number: Term, known: set[Term]) -> Term:
    monomials, constant = parts(number)
    simpler = (ite(given(m.args[0], known), *m.args[1:]) if m.op is Op.ITE else m for m in monomials)
    return total(zip(simpler, monomials.values(), strict=True), constant)
