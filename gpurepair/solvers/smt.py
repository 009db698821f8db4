"""Decides formulas with z3, trying the cheapest encoding first."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

from gpurepair.deadline import Deadline
from gpurepair.solvers.bitvectors import BitVectorScript, width_of
from gpurepair.solvers.integers import IntegerScript
from gpurepair.solvers.products import is_nonlinear, product_lemmas
from gpurepair.symbolic.bits import BITWISE
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, eq, within
from gpurepair.symbolic.rewrite import Model, Substitution
from gpurepair.symbolic.terms import Op, Term, const, factors, parts, subterms

# Limits are in z3's own units of work, so that an answer does not depend on the machine's load.
_LINEAR_EFFORT = 1_500_000
_NONLINEAR_EFFORT = 400_000
_BIT_VECTOR_EFFORT = 6_000_000
_BACKSTOP_SECONDS = 20  # some of z3's nonlinear procedures do not count their work
_VALUE = re.compile(r"\(define-fun (v\d+) \(\) (?:Int|\(_ BitVec \d+\))\s+(\(- )?(#x|#b)?([0-9a-f]+)")


class Outcome(Enum):
    SATISFIABLE = "satisfiable"
    UNSATISFIABLE = "unsatisfiable"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    model: Model | None = None
    """Satisfies the formula if the outcome says so. With an undecided one, it is only a guess."""

    @property
    def impossible(self) -> bool:
        return self.outcome is Outcome.UNSATISFIABLE

    @property
    def found(self) -> bool:
        return self.outcome is Outcome.SATISFIABLE


IMPOSSIBLE = Answer(Outcome.UNSATISFIABLE)


class Solver:
    """For one thread's use. It never asks z3 the same thing twice."""

    def __init__(self, deadline: Deadline, thrifty: bool = False) -> None:
        """A `thrifty` one gives up sooner, for a caller that has something else to try."""
        self.deadline, self._thrifty = deadline, thrifty
        self._answers: dict[Term, Answer] = {TRUE: Answer(Outcome.SATISFIABLE, Model({})), FALSE: IMPOSSIBLE}
        self._quick_answers = dict(self._answers)

    def solve(self, formula: Term) -> Answer:
        if formula not in self._answers:
            answer = self.solve_modestly(formula)
            persist = answer.outcome is Outcome.UNDECIDED and not self._thrifty
            self._answers[formula] = self._persist(formula, answer) if persist else answer
        return self._answers[formula]

    def solve_quickly(self, formula: Term) -> Answer:
        """By linear reasoning alone."""
        if formula not in self._quick_answers:
            effort = _LINEAR_EFFORT // 4 if self._thrifty else _LINEAR_EFFORT
            self._quick_answers[formula] = self._over_integers(formula, exact=False, effort=effort)
        return self._quick_answers[formula]

    def solve_modestly(self, formula: Term) -> Answer:
        """For a caller that wants a model, and can do without one."""
        answer = self.solve_quickly(formula)
        if answer.outcome is Outcome.UNDECIDED and answer.model is not None:
            nonlinear = [term for term in subterms(formula) if is_nonlinear(term)]
            if nonlinear and (better := self._with_factors_fixed(formula, nonlinear)).found:
                return better
        return answer

    def _persist(self, formula: Term, guess: Answer) -> Answer:
        everything = list(subterms(formula))
        nonlinear = any(map(is_nonlinear, everything))
        attempts: list[Callable[[], Answer]] = [lambda: self._over_bit_vectors(formula)]
        if nonlinear:
            has_bits = any(term.op in BITWISE for term in everything)
            attempts.insert(int(has_bits), lambda: self._over_integers(formula, exact=True, effort=_NONLINEAR_EFFORT))
        for attempt in attempts:
            if (answer := attempt()).outcome is not Outcome.UNDECIDED:
                return answer
        return guess

    def _with_factors_fixed(self, formula: Term, nonlinear: list[Term]) -> Answer:
        """Look for a model in which enough factors are small constants to leave the rest linear."""
        chosen = _covering_factors(nonlinear)
        for lo, hi in ((1, 4), (-2, 64), (-1 << 16, 1 << 16)):
            near = [within(atom, min(lo, atom.hi), max(hi, atom.lo)) for atom in chosen]
            answer = self.solve_quickly(all_of((formula, *near)))
            if answer.found:
                return answer
            if answer.model is not None:
                values = {atom: answer.model(atom) for atom in chosen}
                fix = Substitution({atom: const(value) for atom, value in values.items()})
                pinned = [eq(atom, value) for atom, value in values.items() if atom.args]
                model = self.solve_quickly(all_of((fix(formula), *pinned))).model
                if model is not None and (whole := model.extended(values))(formula):
                    return Answer(Outcome.SATISFIABLE, whole)
        return Answer(Outcome.UNDECIDED)

    def _over_integers(self, formula: Term, exact: bool, effort: int) -> Answer:
        script = IntegerScript(exact)
        script.require(formula)
        if exact or script.loosened:
            for lemma in product_lemmas(formula):
                script.require(lemma)
        return self._run(self._z3.SimpleSolver(ctx=self._context), script, formula, effort)

    def _over_bit_vectors(self, formula: Term) -> Answer:
        script = BitVectorScript()
        script.require(formula)
        return self._run(self._z3.SolverFor("QF_BV", ctx=self._context), script, formula, _BIT_VECTOR_EFFORT)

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
        if verdict == self._z3.unsat:
            return IMPOSSIBLE
        if verdict != self._z3.sat:
            self.deadline.check()
            return Answer(Outcome.UNDECIDED)
        model = _read_model(solver.model().sexpr(), script.unknowns)
        return Answer(Outcome.SATISFIABLE if model(formula) else Outcome.UNDECIDED, model)


def _read_model(text: str, unknowns: dict[str, Term]) -> Model:
    values = {}
    for name, minus, radix, digits in _VALUE.findall(text):
        value = int(digits, {"#x": 16, "#b": 2, "": 10}[radix])
        if name in unknowns:
            if radix and value >> width_of(unknowns[name]) - 1:
                value -= 1 << width_of(unknowns[name])
            values[name] = -value if minus else value
    return Model({term: values[name] for name, term in unknowns.items() if name in values})


def _covering_factors(nonlinear: list[Term]) -> list[Term]:
    """Unknowns that, once fixed, leave each product with at most one open factor, and each divisor constant."""

    def leaves(term: Term) -> list[Term]:
        return [leaf for leaf in subterms(term) if leaf.op in (Op.VAR, Op.APPLY)]

    chosen = dict.fromkeys(leaf for term in nonlinear if term.op is not Op.PRODUCT for leaf in leaves(term.args[1]))
    products = [[leaves(atom) for m in parts(term)[0] for atom in factors(m)] for term in nonlinear]
    while True:
        still_open = [[atom for atom in product if not all(leaf in chosen for leaf in atom)] for product in products]
        uses = Counter(leaf for p in still_open if len(p) > 1 for atom in p for leaf in atom if leaf not in chosen)
        if not uses:
            return list(chosen)
        chosen[uses.most_common(1)[0][0]] = None
