"""Decides formulas with z3, trying the cheapest encoding first."""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Callable, Set
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial
from typing import Any

from gpurepair.deadline import Deadline
from gpurepair.solvers.bitvectors import BitVectorScript, width_of
from gpurepair.solvers.factors import covering_factors, usual_values
from gpurepair.solvers.integers import IntegerScript
from gpurepair.solvers.products import is_nonlinear, product_lemmas
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, conjuncts, eq, ge, negate, within
from gpurepair.symbolic.narrowing import definitions, simplified
from gpurepair.symbolic.radix import with_digits_apart
from gpurepair.symbolic.rewrite import Model, Substitution
from gpurepair.symbolic.terms import Op, Term, const, parts, subterms, variable

# Limits are in z3's own units of work, so that an answer does not depend on the machine's load.
_FIRST_EFFORT = 60_000
_LINEAR_EFFORT = 400_000
_NONLINEAR_EFFORT = 300_000
_BIT_VECTOR_EFFORT = 8_000_000
_MOST_GATES = 100_000  # z3 builds the circuit before it counts any work
_BACKSTOP_SECONDS = 20  # some of z3's nonlinear procedures do not count their work
_WIDEST_SELECTOR = 33
_DEEPEST_SPLIT = 2
_WIDE, _MOST_WIDE_PRODUCTS = 1 << 16, 4
_MOST_PROBES, _LARGEST_PLAIN_CONJUNCT = 8, 40
_THRIFTY_ALLOWANCE, _COST_OF_ASKING, _COST_OF_GIVING_UP = 8000, 30, 1500


class Satisfiability(Enum):
    SATISFIABLE = "satisfiable"
    UNSATISFIABLE = "unsatisfiable"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Answer:
    outcome: Satisfiability
    model: Model | None = None
    """Satisfies the formula if the outcome says so. With an undecided one, it is only a guess."""

    @property
    def impossible(self) -> bool:
        return self.outcome is Satisfiability.UNSATISFIABLE

    @property
    def found(self) -> bool:
        return self.outcome is Satisfiability.SATISFIABLE

    def or_else(self, other: Answer) -> Answer:
        """This one, unless it says nothing at all."""
        return other if self.outcome is Satisfiability.UNDECIDED and self.model is None else self


IMPOSSIBLE = Answer(Satisfiability.UNSATISFIABLE)
_UNDECIDED = Answer(Satisfiability.UNDECIDED)


def _obvious_answers() -> dict[Term, Answer]:
    return {TRUE: Answer(Satisfiability.SATISFIABLE, Model({})), FALSE: IMPOSSIBLE}


class Solver:
    """For one thread's use. It never asks z3 the same thing twice."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self._allowance = math.inf
        """How much more it may ask of z3, in lines of text."""
        self._answers = _obvious_answers()
        self._splits = 0
        self._usually_positive = frozenset[str]()
        self._quick_answers = dict(self._answers)

    def thrifty(self) -> Solver:
        """One that gives up sooner, for a caller that has something else to try."""
        other = copy.copy(self)
        other._allowance = _THRIFTY_ALLOWANCE
        other._answers, other._quick_answers = dict(self._answers), dict(self._quick_answers)
        return other

    def leaving_signs_to_caller(self, names: Set[str]) -> Solver:
        """One that spends little on a formula which has no model where the variables of these names are positive."""
        other = copy.copy(self)
        other._usually_positive, other._answers = frozenset(names), dict(self._answers)
        return other

    def solve(self, formula: Term) -> Answer:
        if formula not in self._answers:
            answer = self.solve_modestly(formula)
            if answer.outcome is Satisfiability.UNDECIDED and self._is_worth_persisting(formula):
                answer = _in_simpler_form(formula, self._persist).or_else(answer)
            self._answers[formula] = answer
        return self._answers[formula]

    def _is_worth_persisting(self, formula: Term) -> bool:
        if self._allowance < math.inf:
            return False
        signs = [
            ge(variable(*each), 1) for each in formula.symbols if each.name in self._usually_positive and each.lo < 0
        ]
        return not (signs and self.solve_quickly(all_of((formula, *signs))).impossible)

    def is_possible(self, formula: Term) -> bool | None:
        """None where that is not known. A guess is tried first, which often spares loading z3."""
        if any(_guess(formula, size)(formula) for size in (1, 64)):
            return True
        answer = self.solve(formula)
        return True if answer.found else False if answer.impossible else None

    def solve_modestly(self, formula: Term) -> Answer:
        """For a caller that wants a model, and can do without one."""
        answer = self.solve_quickly(formula)
        if answer.outcome is Satisfiability.UNDECIDED and (factors := covering_factors(formula)):
            if (better := self.solve_with_small_factors(formula)).found:
                return better
            if answer.model is not None and (better := self._with_factors_fixed(formula, factors)).found:
                return better
        return answer

    def solve_with_small_factors(self, formula: Term) -> Answer:
        """Looks for a model alone, among the linear formulas that are left when the factors get usual values."""
        for values in usual_values(formula):
            model = self.solve_quickly(
                Substitution({term: const(value) for term, value in values.items()})(formula)
            ).model
            if model is not None and (whole := model.extended(values))(formula):
                return Answer(Satisfiability.SATISFIABLE, whole)
        return _UNDECIDED

    def solve_quickly(self, formula: Term) -> Answer:
        """By linear reasoning alone."""
        if formula not in self._quick_answers:
            self._quick_answers[formula] = _in_simpler_form(formula, self._by_digits)
        return self._quick_answers[formula]

    def is_plainly_impossible(self, formula: Term) -> bool:
        """By algebra alone."""
        return simplified(with_digits_apart(simplified(formula)[0]))[0] is FALSE

    def _by_digits(self, formula: Term) -> Answer:
        apart = with_digits_apart(formula)
        return self._linearly(formula) if apart is formula else _in_simpler_form(apart, self._linearly)

    def _linearly(self, formula: Term) -> Answer:
        """z3's search over the integers is erratic: another form of a question often does better than more time."""
        answer = self._over_integers(formula, _FIRST_EFFORT)
        if answer.outcome is Satisfiability.UNDECIDED and answer.model is None:
            answer = self._over_integers(formula, 2 * _FIRST_EFFORT, tidied=True)
        if answer.outcome is Satisfiability.UNDECIDED and not any(map(is_nonlinear, subterms(formula))):
            return self._over_bit_vectors(formula, _BIT_VECTOR_EFFORT // 8).or_else(answer)
        return answer

    def _persist(self, formula: Term) -> Answer:
        everything = list(subterms(formula))
        if self._splits < _DEEPEST_SPLIT and (selector := _selector(everything)) is not None:
            return self._by_cases(formula, selector)
        attempts: list[Callable[[], Answer]] = [lambda: self._over_integers(formula, _LINEAR_EFFORT)]
        if any(map(is_nonlinear, everything)):
            formula = all_of((formula, *self._signs(formula, everything)))
            attempts = [
                lambda: self.solve_quickly(formula),
                lambda: _in_simpler_form(formula, partial(self._over_integers, effort=_LINEAR_EFFORT)),
                lambda: _in_simpler_form(formula, partial(self._over_integers, effort=_NONLINEAR_EFFORT, exact=True)),
            ]
            if sum(map(_is_wide_product, everything)) <= _MOST_WIDE_PRODUCTS:
                attempts.append(lambda: self._over_bit_vectors(formula, _BIT_VECTOR_EFFORT // 8))
        else:
            attempts.append(lambda: self._over_bit_vectors(formula, _BIT_VECTOR_EFFORT))
        answer = _UNDECIDED
        for attempt in attempts:
            if (answer := attempt().or_else(answer)).outcome is not Satisfiability.UNDECIDED:
                break
        return answer

    def _signs(self, formula: Term, everything: list[Term]) -> list[Term]:
        """The variables that the formula's smaller conjuncts show to be positive. Knowing so removes many cases."""
        plain = [term for term in conjuncts(formula) if len(list(subterms(term))) <= _LARGEST_PLAIN_CONJUNCT]
        found: list[Term] = []
        for term in [term for term in everything if term.op is Op.VAR and term.lo < 0][:_MOST_PROBES]:
            for sign in (ge(term, 1), ge(term, 0)):
                if self.solve_quickly(all_of((*plain, *found, negate(sign)))).impossible:
                    found.append(sign)
                    break
        return found

    def _by_cases(self, formula: Term, selector: Term) -> Answer:
        self._splits += 1
        try:
            for value in range(selector.lo, selector.hi + 1):
                case = all_of((Substitution({selector: const(value)})(formula), eq(selector, value)))
                if not (answer := self.solve(case)).impossible:
                    return answer
            return IMPOSSIBLE
        finally:
            self._splits -= 1

    def _with_factors_fixed(self, formula: Term, chosen: list[Term]) -> Answer:
        """Look for a model in which enough factors are small constants to leave the rest linear."""
        for lo, hi in ((1, 4), (-2, 64), (-1 << 16, 1 << 16)):
            near = [within(atom, min(lo, atom.hi), max(hi, atom.lo)) for atom in chosen]
            answer = self.solve_quickly(all_of((formula, *near)))
            if answer.found:
                return answer
            if answer.model is not None:
                values = {atom: answer.model(atom) for atom in chosen}
                fix = Substitution({atom: const(value) for atom, value in values.items()})
                fixed = {atom: value for atom, value in values.items() if atom.op is Op.VAR}
                pinned = [eq(atom, value) for atom, value in values.items() if atom not in fixed]
                model = self.solve_quickly(all_of((fix(formula), *pinned))).model
                if model is not None and (whole := model.extended(fixed))(formula):
                    return Answer(Satisfiability.SATISFIABLE, whole)
        return _UNDECIDED

    def _over_integers(self, formula: Term, effort: int, exact: bool = False, tidied: bool = False) -> Answer:
        if self._allowance <= 0:
            return _UNDECIDED
        script = IntegerScript(exact)
        script.require(formula)
        if exact or script.loosened:
            lemmas = product_lemmas(formula)
            script.require(all_of(lemmas.identities))
            for pair in lemmas.products:
                script.relate(*pair)
        z3, context = self._z3, self._context
        steps = ("simplify", "propagate-values", "solve-eqs", "smt")
        solver = z3.Then(*steps, ctx=context).solver() if tidied else z3.SimpleSolver(ctx=context)
        return self._run(solver, script, formula, effort)

    def _over_bit_vectors(self, formula: Term, effort: int) -> Answer:
        if self._allowance <= 0:
            return _UNDECIDED
        script = BitVectorScript()
        script.require(formula)
        if script.gates > _MOST_GATES:
            return _UNDECIDED
        return self._run(self._z3.SolverFor("QF_BV", ctx=self._context), script, formula, effort)

    @cached_property
    def _z3(self) -> Any:
        import z3  # many kernels are proved without it, and it is slow to load

        return z3

    @cached_property
    def _context(self) -> Any:
        return self._z3.Context()

    def _run(self, solver: Any, script: IntegerScript | BitVectorScript, formula: Term, effort: int) -> Answer:
        self.deadline.check()
        seconds = min(self.deadline.remaining, _BACKSTOP_SECONDS)
        solver.set("rlimit", effort, "timeout", int(1000 * seconds) + 1, "ctrl_c", False)
        solver.from_string("\n".join(script.lines))
        verdict = solver.check()
        self._allowance -= len(script.lines) + (_COST_OF_GIVING_UP if verdict == self._z3.unknown else _COST_OF_ASKING)
        if verdict == self._z3.unsat:
            return IMPOSSIBLE
        if verdict != self._z3.sat:
            self.deadline.check()
            return _UNDECIDED
        model = self._read_model(solver.model(), script.unknowns)
        return Answer(Satisfiability.SATISFIABLE if model(formula) else Satisfiability.UNDECIDED, model)

    def _read_model(self, found: Any, unknowns: dict[str, Term]) -> Model:
        z3, context, values = self._z3, self._context.ref(), {}
        for place in range(z3.Z3_model_get_num_consts(context, found.model)):
            declaration = z3.Z3_model_get_const_decl(context, found.model, place)
            if (name := z3.Z3_get_symbol_string(context, z3.Z3_get_decl_name(context, declaration))) in unknowns:
                value = z3.Z3_model_get_const_interp(context, found.model, declaration)
                if z3.Z3_is_numeral_ast(context, value):
                    values[name] = int(z3.Z3_get_numeral_string(context, value))
        # A bit-vector reads as unsigned, so a negative value comes out above its term's range.
        return Model(
            {
                term: value - (1 << width_of(term)) if (value := values[name]) > term.hi else value
                for name, term in unknowns.items()
                if name in values
            }
        )


def _guess(formula: Term, size: int) -> Model:
    """Give the variables one size, but for those that an equation then fixes."""
    values = {term: min(max(size, term.lo), term.hi) for term in subterms(formula) if term.op is Op.VAR}
    equations = sorted(definitions(formula), key=lambda equation: equation[1].op is Op.VAR)
    for unknown, value in equations * 2:
        values[unknown] = min(max(Model(values)(value), unknown.lo), unknown.hi)
    return Model(values)


def _in_simpler_form(formula: Term, solve: Callable[[Term], Answer]) -> Answer:
    simpler, values = simplified(formula)
    answer = _obvious_answers().get(simpler) or solve(simpler)
    if answer.model is None:
        return answer
    model = answer.model.extended({term: answer.model(value) for term, value in values.items()})
    return Answer(Satisfiability.SATISFIABLE if model(formula) else Satisfiability.UNDECIDED, model)


def _is_wide_product(term: Term) -> bool:
    """A few such multipliers are all that a bit-vector solver can bear."""
    return is_nonlinear(term) and sum(arg.hi - arg.lo > _WIDE for arg in term.args) > 1


def _selector(terms: list[Term]) -> Term | None:
    """A term of few values that many choices test, as the amount of a shift is."""
    tests = (term.args[0] for term in terms if term.op is Op.ITE and term.args[0].op is Op.LE)
    tested = (monomials for test in dict.fromkeys(tests) if len(monomials := parts(test.args[0])[0]) == 1)
    uses = Counter(atom for (atom,) in tested if atom.hi - atom.lo < _WIDEST_SELECTOR)
    return next((atom for atom, count in uses.most_common(1) if count > 2), None)
