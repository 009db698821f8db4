"""What a conjunction says of single variables, and the simpler formula that is left when that is built in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from gpurepair.symbolic.digits import consequences_of_equal_pieces
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, conjuncts, negate
from gpurepair.symbolic.pieces import divisor_of
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Op, Term, const, parts, remembered, subterms, variable

_MOST_ROUNDS = 8


def choices(condition: Term) -> Iterator[tuple[Term, list[int]]]:
    """The variables that must equal one of a few constants."""
    for term in conjuncts(condition):
        if term.op is Op.ANY and all(option.op is Op.EQ for option in term.args):
            equations = [parts(option.args[0]) for option in term.args]
            first = next(iter(equations[0][0]))
            if first.op is Op.VAR and all(monomials == {first: 1} for monomials, _ in equations):
                yield first, sorted(-constant for _, constant in equations)


def narrower_variables(condition: Term, free: Iterable[Term], eager: bool = False) -> dict[Term, Term]:
    """Variables of the same names with the smaller ranges that the condition leaves them, where that is a real gain.

    If `eager`, any gain will do.
    """
    ranges = {term: (term.lo, term.hi) for term in free}

    def restrict(term: Term, lo: int, hi: int) -> None:
        if term in ranges:
            ranges[term] = (max(ranges[term][0], lo), min(ranges[term][1], hi))
        elif term.op is Op.PRODUCT and lo > 0:  # no factor is zero
            for factor in (factor for factor in term.args if factor.lo == 0):
                restrict(factor, 1, factor.hi)

    for fact in conjuncts(condition):
        if fact.op in (Op.LE, Op.EQ):
            for bound in (fact.args[0], -fact.args[0]) if fact.op is Op.EQ else fact.args:  # each is at most zero
                for monomial, scale in parts(bound)[0].items():
                    room = min(scale * monomial.lo, scale * monomial.hi) - bound.lo
                    restrict(
                        monomial, *((monomial.lo, room // scale) if scale > 0 else (-(room // -scale), monomial.hi))
                    )
        elif fact.op is Op.NOT and fact.args[0].op is Op.EQ and (operand := fact.args[0].args[0]).lo == 0:
            restrict(operand, 1, operand.hi)
    for term, values in choices(condition):
        restrict(term, values[0], values[-1])
    # Trimming the far end of a wide range gains nothing, and a chain of such steps would never settle.
    return {
        term: variable(term.value.name, lo, hi)
        for term, (lo, hi) in ranges.items()
        if lo <= hi
        and (lo, hi) != (term.lo, term.hi)
        and (eager or term.lo < 0 <= lo or term.lo == 0 < lo or 3 * (hi - lo) <= 2 * (term.hi - term.lo))
    }


def definitions(condition: Term) -> Iterator[tuple[Term, Term]]:
    """The variables that an equation gives in terms of others."""
    for difference in (term.args[0] for term in conjuncts(condition) if term.op is Op.EQ):
        for monomial, scale in parts(difference)[0].items():
            if monomial.op is Op.VAR and abs(scale) == 1:
                value = monomial - difference * scale
                if monomial.value not in value.symbols:
                    yield monomial, value


def multiples_in(condition: Term) -> Iterator[tuple[Term, Term]]:
    """The variables that must be a multiple of a constant or of a positive variable, each as that times a new one."""
    for rest in (test.args[0] for test in conjuncts(condition) if test.op is Op.EQ):
        if rest.op in (Op.MOD, Op.REM) and (unknown := rest.args[0]).op is Op.VAR:
            unit = divisor_of(rest)
            if unit.op is Op.VAR and unit.lo > 0 and unit is not unknown:
                name = f"({unknown.value.name} / {unit.value.name})"
                yield unknown, variable(name, min(unknown.lo, int(unknown.lo > 0)), max(unknown.hi, 0)) * unit
            elif unit.is_const and unit.value > 1 and (lo := -(-unknown.lo // unit.value)) <= unknown.hi // unit.value:
                yield unknown, variable(f"({unknown.value.name} / {unit.value})", lo, unknown.hi // unit.value) * unit


def with_constants_applied(condition: Term) -> Term:
    """What is left to say once each term that it equates with a constant, such as `n / heads`, is that constant."""
    equations = (parts(test.args[0]) for test in conjuncts(condition) if test.op is Op.EQ)
    values = {atom: const(-rest) for own, rest in equations if [*own.values()] == [1] for atom in own}
    return Substitution(values)(condition)


@remembered
def simplified(formula: Term) -> tuple[Term, dict[Term, Term]]:
    """A formula that is satisfiable just when this one is, and each variable's value in terms of the new one's."""
    variables = [term for term in subterms(formula) if term.op is Op.VAR]
    values = {term: term for term in variables}
    for attempt in range(_MOST_ROUNDS):
        changes = narrower_variables(formula, (term for term in subterms(formula) if term.op is Op.VAR), attempt < 2)
        for old, new in definitions(formula):
            if (
                new.op is Op.VAR
                and old.lo <= new.lo
                and new.hi <= old.hi
                and not {old, new} & {*changes, *changes.values()}
            ):
                changes[old] = new
        replace, before = Substitution(changes), formula
        values = {term: replace(value) for term, value in values.items()}
        formula = _with_units_applied(replace(formula))
        formula = all_of((formula, *consequences_of_equal_pieces(formula)))
        if formula is before or formula.op is Op.TRUTH:
            break
    return formula, values


def _with_units_applied(formula: Term) -> Term:
    """Each plain conjunct is true inside all the others."""
    units = [term for term in conjuncts(formula) if (term.args[0] if term.op is Op.NOT else term).op in (Op.LE, Op.EQ)]
    if any(negate(unit) in units for unit in units):
        return FALSE
    assume = Substitution({**dict.fromkeys(units, TRUE), **dict.fromkeys(map(negate, units), FALSE)})
    # A unit is rewritten only below its own top, by units that are smaller than it, so none is used to drop itself.
    return all_of(assume.inside(term) if term in units else assume(term) for term in conjuncts(formula))
