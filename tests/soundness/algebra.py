"""What each algebraic shortcut promises, as checks of one random case. A check returns whether it had any bite."""

import itertools
import random

import z3
from soundness.recipes import NAMES, WIDTH, meaning, random_recipe

from gpurepair.deadline import Deadline
from gpurepair.solvers.bitvectors import BitVectorScript
from gpurepair.solvers.integers import IntegerScript
from gpurepair.solvers.products import product_lemmas
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic import digits, logic, narrowing
from gpurepair.symbolic.division import div, mod, quot, rem, truncated
from gpurepair.symbolic.inequalities import Inequalities
from gpurepair.symbolic.pieces import as_piece, rejoined, with_remainders
from gpurepair.symbolic.radix import with_digits_apart
from gpurepair.symbolic.rewrite import Model, Substitution, values_at
from gpurepair.symbolic.terms import ONE, ZERO, Op, const, subterms, total, variable
from gpurepair.verifier import strides


def _some_points(dice, recipe):
    corners = list(itertools.product(*recipe.ranges))
    return corners + [tuple(dice.randint(*limits) for limits in recipe.ranges) for _ in range(16)]


def _applies_function(term):
    return any(piece.op is Op.APPLY for piece in subterms(term))


def constructors_keep_values_and_intervals(dice):
    recipe = random_recipe(dice, dice.choice("nnt"))
    term = recipe.term()
    for point in _some_points(dice, recipe):
        pieces = {}
        assert meaning(term, point, known=pieces) == recipe.value(point), (recipe, point)
        assert all(piece.lo <= value <= piece.hi for piece, value in pieces.items()), (recipe, point)
    return bool(term.args)


def constructors_agree_with_z3(dice):
    """Over ranges that are too wide to list."""
    recipe = random_recipe(dice, dice.choice("nnt"), depth=2)
    recipe = recipe._replace(ranges=tuple(dice.choice(((0, 255), (-128, 127), (3, 200))) for _ in NAMES))
    term, unknowns = recipe.term(), [z3.SignExt(WIDTH - 9, z3.BitVec(name, 9)) for name in NAMES]
    if not term.args or max(max(-piece.lo, piece.hi) for piece in subterms(term)) >> WIDTH - 8:
        return False
    solver = z3.SolverFor("QF_BV")
    solver.set("rlimit", 150_000)
    solver.add(*(z3.And(lo <= each, each <= hi) for each, (lo, hi) in zip(unknowns, recipe.ranges, strict=True)))
    ours = meaning(term, unknowns, symbolic=True)
    inside = term.is_truth_value or z3.And(term.lo <= ours, ours <= term.hi)
    solver.add(z3.Not(z3.And(ours == recipe.for_z3(unknowns), inside)))
    answer = solver.check()
    assert answer != z3.sat, (recipe, solver.model())
    return answer == z3.unsat


def models_evaluate_terms(dice):
    recipe = random_recipe(dice, dice.choice("nt"))
    if _applies_function(term := recipe.term()):
        return False
    for point in _some_points(dice, recipe)[::4]:
        assert Model(dict(zip(recipe.variables, point, strict=True)))(term) == recipe.value(point), (recipe, point)
    return True


def substitution_is_composition(dice):
    outer, inner = random_recipe(dice, dice.choice("nt")), random_recipe(dice, "n", depth=2)
    inner, (lo, hi) = inner._replace(ranges=outer.ranges), outer.ranges[0]
    x, y, z = outer.variables
    replacement = mod(inner.term(), hi - lo + 1) + lo
    term = Substitution({x: replacement, y: mod(x, y.hi - y.lo + 1) + y.lo})(outer.term())
    for point in _some_points(dice, outer):
        moved = (inner.value(point) % (hi - lo + 1) + lo, point[0] % (y.hi - y.lo + 1) + y.lo, point[2])
        assert meaning(term, point) == outer.value(moved), (outer, inner, point)
    return not term.symbols <= z.symbols


def given_drops_only_what_is_known(dice):
    recipe = random_recipe(dice, "t")
    term = recipe.term()
    tests = [piece for piece in subterms(term) if piece.is_truth_value]
    known = {dice.choice((test, logic.negate(test))) for test in dice.choices(tests, k=2)}
    points = [point for point in _some_points(dice, recipe) if all(meaning(fact, point) for fact in known)]
    assert all(meaning(logic.given(term, known), point) == recipe.value(point) for point in points), (recipe, known)
    return bool(points)


def _index(dice, variables):
    """A sum of pieces of the variables, as addresses are."""
    pieces = []
    for _ in range(dice.randint(1, 4)):
        piece = div(dice.choice(variables), dice.choice((1, 1, 2, 3, 4, 8)))
        piece = mod(piece, dice.choice((2, 3, 4, 8))) if dice.random() < 0.5 else piece
        pieces.append((piece, dice.choice((1, 1, 2, 3, 4, 8, 12, 16, 64, -1, -4))))
    return total(pieces)


def digits_keep_values(dice):
    x = variable("x", dice.choice((0, -20)), 40)
    term = _index(dice, [x])
    spelled = digits.in_digits(term)
    assert all(meaning(spelled, [n]) == meaning(term, [n]) for n in range(x.lo, x.hi + 1)), term
    return spelled is not term


def strides_rule_out_only_what_cannot_collide(dice):
    first = [variable("x", 0, dice.choice((3, 11, 15))), variable("y", 0, dice.choice((1, 2, 3)))]
    twins = [variable(f"{each.value.name}'", each.lo, each.hi) for each in first]
    second = Substitution(dict(zip(first + twins, twins + first, strict=True)))
    addresses = [_index(dice, first)] * 2
    addresses[1] = dice.choice((addresses[0], addresses[0], addresses[0] + dice.randint(1, 9), _index(dice, first)))
    tests = (logic.le, logic.ge, logic.eq)
    guards = [[dice.choice(tests)(dice.choice(first), dice.randint(0, 5))][: dice.randint(0, 1)] for _ in range(2)]
    reach, differing = dice.choice((0, 0, 1, 3)), dice.choice((first, first[:1], first[1:], []))
    gap = addresses[0] - second(addresses[1])
    if strides.can_collide(gap, -reach, reach, [*guards[0], *map(second, guards[1])], second, tuple(differing)):
        return False
    points = list(itertools.product(*(range(each.hi + 1) for each in first)))
    ours, theirs = (
        [(point, meaning(address, point)) for point in points if all(meaning(test, point) for test in guard)]
        for address, guard in zip(addresses, guards, strict=True)
    )
    for (one, a), (other, b) in itertools.product(ours, theirs):
        two_threads = not differing or any(one[first.index(each)] != other[first.index(each)] for each in differing)
        assert not (two_threads and abs(a - b) <= reach), (addresses, guards, one, other)
    return True


def _tight_formula(dice):
    """A formula, and a point that satisfies it. Few others do, so that an encoding that loses some is noticed."""
    parts = [random_recipe(dice, "n") for _ in range(2)] + [random_recipe(dice, "t", depth=2)]
    *numbers, test = (part._replace(ranges=parts[0].ranges) for part in parts)
    point = dice.choice(_some_points(dice, test))
    facts = [dice.choice((logic.eq, logic.eq, logic.le, logic.ge))(n.term(), n.value(point)) for n in numbers]
    facts += [dice.choice((logic.eq, logic.le, logic.ge))(v, at) for v, at in zip(test.variables, point, strict=True)]
    return logic.all_of([*facts, test.term() if test.value(point) else logic.negate(test.term())]), test, point


def narrowing_keeps_satisfiability(dice):
    formula, recipe, _ = _tight_formula(dice)
    simpler, values = narrowing.simplified(formula)
    ranges = {
        piece.value.name: (piece.lo, piece.hi) for piece in subterms(simpler, *values.values()) if piece.op is Op.VAR
    }
    narrowed = recipe._replace(ranges=tuple(ranges.get(name, (0, 0)) for name in NAMES))
    point = next((point for point in narrowed.points() if meaning(simpler, point)), None)
    assert point is not None, formula
    assert meaning(formula, [meaning(values.get(each, each), point) for each in recipe.variables]), formula
    return simpler is not formula


def _check(script, *facts):
    for fact in facts:
        script.require(fact)
    solver = z3.SimpleSolver()
    solver.set("rlimit", 200_000)
    solver.from_string("\n".join(script.lines))
    return solver.check()


def encodings_give_a_term_its_value(dice):
    """With the variables fixed, the right value is possible; and in an exact encoding no other is."""
    recipe = random_recipe(dice, "n")
    term, point = recipe.term(), dice.choice(_some_points(dice, recipe))
    fixed = logic.all_of(map(logic.eq, recipe.variables, point))
    right = logic.eq(term, recipe.value(point))
    for make in (BitVectorScript, lambda: IntegerScript(exact=True)):
        assert _check(make(), fixed, right) != z3.unsat, (recipe, point)
        if not _applies_function(term):
            assert _check(make(), fixed, logic.negate(right)) != z3.sat, (recipe, point)
    return bool(term.args)


def product_lemmas_are_true(dice):
    formula, recipe, point = _tight_formula(dice)
    x, y, z = recipe.variables
    index = (x * y + z) * dice.choice((x, y, z)) + dice.choice((x, -y, z * z))
    formula = logic.all_of((formula, logic.eq(index, meaning(index, point))))
    lemmas, script = product_lemmas(formula), IntegerScript(exact=True)
    for pair in lemmas.products:
        script.relate(*pair)
    for other in _some_points(dice, recipe):
        assert all(meaning(identity, other) for identity in lemmas.identities), (formula, other)
    assert _check(script, *map(logic.eq, recipe.variables, point)) != z3.unsat, (formula, point)
    return bool(lemmas.products)


def solver_never_denies_a_solution(dice):
    formula, _, point = _tight_formula(dice)
    answer = Solver(Deadline()).solve(formula)
    assert not answer.impossible, (formula, point)
    if answer.found and not _applies_function(formula):
        names = {piece.value.name: piece for piece in subterms(formula) if piece.op is Op.VAR}
        assert meaning(formula, [answer.model(names[name]) if name in names else 0 for name in NAMES]), formula
    return answer.found


def _digits_of(dice, number, sizes):
    """As kernels take an index apart, in one of their ways."""
    a, b, c = sizes
    upper = dice.choice((quot(quot(number, a), b), quot(number, a * b)))
    middle = dice.choice((rem(quot(number, a), b), quot(number - upper * a * b, a), quot(rem(number, a * b), a)))
    low = dice.choice((rem(number, a), number - quot(number, a) * a, rem(rem(number, a * b), a), rem(number, b)))
    return low, middle, dice.choice((upper, upper, rem(upper, c)))


def _two_addresses(dice):
    """Two threads meet in an array of three dimensions. The guards and strides are often not quite enough."""
    sizes = [variable(name, dice.choice((1, 1, 1, 0, -1)), 3) for name in "abc"]
    (a, b, c), pitch = sizes, variable("pitch", dice.choice((0, 1)), 5)
    row = dice.choice((a, a, pitch, a + 1, b))
    plane = row * dice.choice((b, b, b, a, b - 1))
    numbers = [variable(name, dice.choice((0, 0, 0, -2)), 13) for name in ("i", "j")]
    guards, addresses, ways = [logic.ge(pitch, a - dice.choice((0, 0, 1)))], [], dice.random()
    for number, shift in zip(numbers, (ZERO, dice.choice((ZERO, ZERO, ONE, a * b * c, row))), strict=True):
        low, middle, upper = _digits_of(random.Random(ways), number, sizes)
        addresses.append(upper * plane + middle * row + low + shift)
        guards.append(logic.lt(number * dice.choice((ONE, ONE, c)), a * b * c + dice.choice((0, 0, 1))))
    meet = logic.within(addresses[0] - addresses[1], *dice.choice(((0, 0), (0, 0), (-1, 1))))
    return [*sizes, pitch, *numbers], logic.all_of((*guards, meet))


def _all_points(unknowns):
    return list(itertools.product(*(range(each.lo, each.hi + 1) for each in unknowns)))


def splitting_into_digits_keeps_the_solutions(dice):
    unknowns, formula = _two_addresses(dice)
    apart, points = with_digits_apart(formula), dice.sample(_all_points(unknowns), 3000)
    points += [(*point[:-1], point[-2]) for point in points[:300] if point[-2] >= unknowns[-1].lo]
    assert [*map(bool, values_at(formula, unknowns, points))] == [*map(bool, values_at(apart, unknowns, points))]
    return apart is not formula


def pieces_keep_values(dice):
    sizes, number = [variable(name, -2, 3) for name in "abc"], variable("i", dice.choice((0, -9)), 20)
    scaled = number * dice.choice((ONE, const(2), sizes[0]))
    digit = dice.choice(_digits_of(dice, scaled, [dice.choice((each, each, each * 2, const(2))) for each in sizes]))
    whole, unit, radix = as_piece(digit)
    for a, b, c, i in dice.sample(_all_points([*sizes, number]), 100):
        model = Model(dict(zip([*sizes, number], (a, b, c, i), strict=True)))
        quotient = truncated(model(whole), model(unit))
        wanted = quotient if radix is None else quotient - model(radix) * truncated(quotient, model(radix))
        assert model(digit) == model(with_remainders(digit)) == wanted, (digit, a, b, c, i)
    return whole is not digit


def rejoining_keeps_values(dice):
    sizes, number = [variable(name, -2, 3) for name in "abc"], variable("i", dice.choice((0, -9)), 20)
    radices = [dice.choice((each, each, each * 2, const(2))) for each in sizes]
    address, rest, step = ZERO, number, ONE
    for radix in radices:
        address += rem(rest, radix) * dice.choice((step, step, step, radix, step + 1))
        rest, step = quot(rest, radix), step * radix
    address += rest * dice.choice((step, step, ZERO))
    whole, points = rejoined(address, logic.TRUE), dice.sample(_all_points([*sizes, number]), 100)
    assert values_at(whole, [*sizes, number], points) == values_at(address, [*sizes, number], points), address
    return whole is not address


def a_number_comes_apart_as_it_was_put_together(dice):
    unknowns = size, high, number, small = [variable(name, dice.choice((0, 1, 1, 1, -1)), 3) for name in "shnx"]
    unit = dice.choice((1, 4, 4))
    dividend = high * size * dice.choice((unit, unit, 2)) + rem(number, size) * unit + small * dice.choice((0, 1, 2))
    points = _all_points(unknowns)
    pairs = zip(values_at(dividend, unknowns, points), values_at(size * unit, unknowns, points), strict=True)
    expected = [(truncated(one, by), one - by * truncated(one, by)) for one, by in pairs]
    quotient, rest = quot(dividend, size * unit), rem(dividend, size * unit)
    assert [*zip(values_at(quotient, unknowns, points), values_at(rest, unknowns, points), strict=True)] == expected
    return quotient is high


def rounding_a_fact_proves_only_what_holds(dice):
    unknowns = k, lane, rows, n = [variable(name, dice.choice((0, 0, -1)), 5) for name in ("k", "lane", "rows", "n")]
    tiles, unit = div(n + 1, 2), dice.choice((2, 4))
    tests = [logic.lt(k * unit + lane * dice.choice((1, -1)), rows * tiles * unit + dice.choice((0, 0, 1, unit)))]
    tests += [logic.eq(mod(tiles, 2), 0)] * dice.randint(0, 1)
    goal = rows * dice.choice((tiles, div(tiles, 2) * 2)) - k - dice.choice((0, 1, 2))
    if is_proved := Inequalities(tests).is_nonnegative(goal):
        assert not any(values_at(logic.all_of((*tests, logic.lt(goal, 0))), unknowns, _all_points(unknowns))), goal
    return is_proved


def inequalities_prove_only_what_holds(dice):
    unknowns = [variable(name, dice.choice((0, 0, 1, -2)), 4) for name in "abcd"]

    def product():
        a, b = dice.choices(unknowns, k=2)
        return dice.choice((a, a, a * b, a * b, quot(a, b), rem(a, b), logic.minimum(a, b), ONE))

    facts = [product() * dice.choice((1, 2)) - product() - dice.choice((0, 1)) for _ in range(3)]
    goal = sum((fact * dice.choice((ONE, *unknowns)) for fact in dice.sample(facts, 2)), const(dice.randint(-1, 1)))
    if dice.random() < 0.3:  # what is left of a fact with one of its factors taken out
        goal = Substitution({dice.choice(unknowns): ONE})(facts[0])
    tests = logic.all_of((*(logic.ge(fact, 0) for fact in facts), logic.ne(product(), dice.choice((0, 0, 1, 9)))))
    is_proved = goal.lo < 0 and Inequalities(logic.conjuncts(tests)).is_nonnegative(goal)
    if is_proved:
        assert not any(values_at(logic.all_of((tests, logic.lt(goal, 0))), unknowns, _all_points(unknowns))), goal
    return is_proved


CHECKS = {
    splitting_into_digits_keeps_the_solutions: 40,
    pieces_keep_values: 100,
    rejoining_keeps_values: 100,
    a_number_comes_apart_as_it_was_put_together: 100,
    rounding_a_fact_proves_only_what_holds: 60,
    inequalities_prove_only_what_holds: 200,
    constructors_keep_values_and_intervals: 1500,
    constructors_agree_with_z3: 40,
    models_evaluate_terms: 200,
    substitution_is_composition: 300,
    given_drops_only_what_is_known: 200,
    digits_keep_values: 200,
    strides_rule_out_only_what_cannot_collide: 500,
    narrowing_keeps_satisfiability: 200,
    encodings_give_a_term_its_value: 60,
    product_lemmas_are_true: 60,
    solver_never_denies_a_solution: 60,
}
"""Each with the number of cases that the tests run."""


def run_check(check, seeds):
    """How many of the cases had bite. A failure names its seed."""
    count = 0
    for seed in seeds:
        try:
            count += bool(check(random.Random(seed)))
        except Exception as error:
            error.add_note(f"{check.__name__}(random.Random({seed}))")
            raise
    return count
