"""Turns equations over the host's unknowns into a launch: conditions that speak of parameters wherever they can."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

from gpurepair.frontend.host.cases import BLOCK, GRID, Case
from gpurepair.frontend.host.evaluator.symbols import Symbols
from gpurepair.frontend.host.formulas import (
    Range,
    bounds,
    conjuncts,
    contains,
    evaluate,
    make,
    names_in,
    show,
    size_of,
    subformulas,
    substitute,
    without_wraps,
    wrap_range,
)  # fmt: skip
from gpurepair.frontend.scalars import range_of
from gpurepair.ir.launch import Condition, Expression, Formula, Launch, Size
from gpurepair.ir.nodes import Kernel

_MAX_THREADS = 1024
_MAX_READABLE = 24
_LEGAL = dict(zip((*BLOCK, *GRID), ((1, most) for most in (1024, 1024, 64, 2**31 - 1, 65535, 65535)), strict=True))
_COUNTING = ("+", "-", "*", "/", ">>", "<<", "min", "max", "?:", "wrap")


def launch_of(case: Case, kernel: Kernel, symbols: Symbols, strict_overflow: bool) -> Launch | None:
    """None if the case cannot happen, or is one that the runtime refuses."""
    return _Builder(case, kernel, symbols).build(strict_overflow)


class _Builder:
    def __init__(self, case: Case, kernel: Kernel, symbols: Symbols) -> None:
        self._case = case
        self._symbols = symbols
        self._natural = {**{parameter.name: range_of(parameter) for parameter in kernel.parameters}, **_LEGAL}
        """The names that the verifier knows, with the ranges that go without saying."""
        unknowns = sorted(set().union(*map(names_in, case.expressions)))
        self._ranges = {**self._natural, **{name: symbols.table[name].range for name in unknowns}}
        usual = (name for name in unknowns if name not in case.unusual)
        sources = (symbols.defaults, symbols.test_values)
        self._tests = {name: values[name] for name in usual for values in sources if name in values}

    def build(self, strict_overflow: bool) -> Launch | None:
        self._narrow_ranges()
        self._remove_wraps(strict_overflow)
        if not self._is_possible():
            return None
        self._unify_rounding()
        block, grid = (self._constant_sizes(names) for names in (BLOCK, GRID))
        values = {name: evaluate(value, self._tests) for name, value in self._case.equations.items() if names_in(value)}
        definitions = self._name_unknowns()
        aliases, overlaps, distances = self._shared_allocations()
        facts = self._pruned(definitions, [*self._case.guards, *distances])
        facts += self._range_facts(definitions)
        hidden = sorted(
            {name for fact in facts for name in names_in(fact)} - self._natural.keys(), key=lambda n: int(n[1:])
        )
        defined = {name for name, value in definitions.items() if Formula("==", (name, value)) in facts}
        values = {name: value for name, value in values.items() if name not in _LEGAL or name not in defined}
        values |= {name: self._tests.get(name) for name in hidden}
        tests = [Formula("==", (name, value)) for name, value in values.items() if value is not None]
        labels = self._labels(hidden)
        return Launch(
            block,
            grid,
            conditions=tuple(dict.fromkeys(self._condition(fact, labels) for fact in facts)),
            test_values=tuple(self._condition(test, labels) for test in tests),
            host_variables={label: self._ranges[name] for name, label in labels.items()},
            aliases=aliases,
            overlaps=overlaps,
        )

    def _bounds(self, expression: Expression) -> Range:
        return bounds(expression, self._ranges.__getitem__)

    def _narrow_ranges(self) -> None:
        """A guard that only bounds one unknown becomes part of its range."""
        others = []
        for guard in self._case.guards:
            match _constant_last(guard):
                case Formula("<" | "<=" | ">" | ">=" as op, (str() as name, int() as limit)):
                    low, high = self._ranges[name]
                    if op[0] == "<":
                        self._ranges[name] = low, min(high, limit - (op == "<"))
                    else:
                        self._ranges[name] = max(low, limit + (op == ">")), high
                case _:
                    others.append(guard)
        self._case = replace(self._case, guards=tuple(others))

    def _remove_wraps(self, strict_overflow: bool) -> None:
        if any(low > high for low, high in self._ranges.values()):
            return
        while wraps := {
            wrap: wrap.args[0] for wrap in self._wraps() if contains(wrap_range(wrap), self._bounds(wrap.args[0]))
        }:
            self._case = self._case.replacing(dict(wraps.items()))
        for name in _LEGAL:
            size = self._case.equations.get(name)
            # A negative `int` becomes a size too large to be legal.
            if isinstance(size, Formula) and size.args[1:] == (0, 2**32 - 1) and size.op == "wrap":
                fits = contains((-(2**31), 2**32 - 1), self._bounds(size.args[0]))
                self._case = self._case.replacing({size: size.args[0]} if fits else {})
            while not strict_overflow and (wrap := self._wrap_of_a_count(self._case.equations.get(name, 0))):
                self._assume_no_wrap(wrap)
        counts = frozenset().union(*(names_in(self._case.equations.get(name, 0)) for name in _LEGAL))
        for value in [] if strict_overflow else list(self._case.equations.values()):
            # An argument that is such a count, in a type of another sign or width.
            if isinstance(value, Formula) and value.args[0] in counts and self._wrap_of_a_count(value) == value:
                self._assume_no_wrap(value)
        self._narrow_ranges()

    def _wraps(self) -> Iterator[Formula]:
        return (part for whole in self._case.expressions for part in subformulas(whole) if part.op == "wrap")

    def _wrap_of_a_count(self, size: Expression) -> Formula | None:
        """The innermost overflow, of 32 bits or more, that only a huge or negative count could cause."""
        if not isinstance(size, Formula) or size.op not in _COUNTING:
            return None
        if inner := next(filter(None, map(self._wrap_of_a_count, size.args)), None):
            return inner
        if size.op != "wrap" or wrap_range(size)[1] < 2**31 - 1:
            return None
        usual = evaluate(size.args[0], {name: self._tests.get(name, self._usual(name)) for name in names_in(size)})
        low, high = wrap_range(size)
        return size if usual is not None and low <= usual <= high and self._are_ranges_all(size) else None

    def _usual(self, name: str) -> int:
        low, high = self._ranges[name]
        return min(max(low, 1), high)

    def _are_ranges_all(self, size: Formula) -> bool:
        """Whether the guards allow the usual values, so that excluding the overflow leaves some launch."""
        usual = {name: self._tests.get(name, self._usual(name)) for name in names_in(size)}
        signs = (
            guard for guard in self._case.guards if isinstance(guard, Formula) and guard.op in ("<", "<=", ">", ">=")
        )
        return all(evaluate(guard, usual) != 0 for guard in signs)

    def _assume_no_wrap(self, wrap: Formula) -> None:
        value, (low, high) = wrap.args[0], wrap_range(wrap)
        least, most = self._bounds(value)
        self._case = self._case.replacing({wrap: value})
        if value not in (self._case.equations.get(name) for name in _LEGAL):
            self._case = self._case.given(make(">=", value, low) if least < low else 1)
            self._case = self._case.given(make("<=", value, high) if most > high else 1)

    def _unify_rounding(self) -> None:
        """Writes the other ways of rounding a count up as `(a + b - 1) / b`."""
        replacements: dict[Expression, Expression] = {}
        for part in (part for whole in self._case.expressions for part in subformulas(whole)):
            match part:
                case Formula("%", (count, int() as step)) if step > 0 and self._bounds(count)[0] >= 0:
                    down, has_rest = make("/", count, step), make("!=", part, 0)
                    up = make("+", down, 1)
                    ways = [make("?:", has_rest, up, down), make("?:", make("!", has_rest), down, up)]
                    ways += [make("+", down, has_rest)]
                    replacements |= dict.fromkeys(ways, make("/", make("+", count, step - 1), step))
        self._case = self._case.replacing(replacements)

    def _is_possible(self) -> bool:
        if any(low > high for low, high in self._ranges.values()):
            return False
        threads = 1
        for name, (least, most) in _LEGAL.items():
            low, high = self._bounds(self._case.equations.get(name, name))
            threads *= max(low, 1) if name in BLOCK else 1
            if high < least or low > most:
                return False
        return threads <= _MAX_THREADS and all(self._bounds(guard) != (0, 0) for guard in self._case.guards)

    def _constant_sizes(self, names: tuple[str, ...]) -> Size:
        x, y, z = (size if isinstance(size := self._case.equations.get(name), int) else None for name in names)
        return x, y, z

    def _name_unknowns(self) -> dict[str, Expression]:
        """Calls each unknown or formula by the first parameter or size that equals it, the smallest first."""
        definitions: dict[str, Expression] = {}
        while self._case.equations:
            equations = dict(self._case.equations)
            name = min(equations, key=lambda name: size_of(equations[name]))
            value = equations.pop(name)
            self._case = replace(self._case, equations=equations)
            if isinstance(value, str) and value not in self._natural:
                (low, high), (least, most) = self._ranges[value], self._natural[name]
                self._ranges[name] = max(low, least), min(high, most)
                self._case = self._case.replacing({value: name})
                definitions = {other: substitute(given, {value: name}) for other, given in definitions.items()}
            elif not (isinstance(value, int) and name in _LEGAL):
                definitions[name] = value
                if isinstance(value, Formula):
                    self._case = self._case.replacing({value: name})
        return definitions

    def _shared_allocations(self) -> tuple[tuple[tuple[str, ...], ...], tuple[tuple[str, ...], ...], list[Expression]]:
        groups: dict[Hashable, dict[str, Expression | None]] = defaultdict(dict)
        for name, (allocation, offset) in self._case.pointers.items():
            groups[allocation][name] = offset
        aliases, overlaps, distances = [], [], []
        for group in groups.values():
            by_offset: dict[Expression, list[str]] = defaultdict(list)
            for name, offset in group.items():
                by_offset[name if offset is None else make("+", offset, 0)].append(name)
            aliases += [tuple(names) for names in by_offset.values() if len(names) > 1]
            overlaps += [tuple(group)] if len(by_offset) > 1 else []
            known = [(names[0], offset) for offset, names in by_offset.items() if group[names[0]] is not None]
            known.sort(key=lambda pair: size_of(pair[1]))
            distances += [
                Formula("==", (name, make("+", known[0][0], make("-", at, known[0][1])))) for name, at in known[1:]
            ]
        for pair in self._case.overlapping:
            touched = [group for group in overlaps if not set(group).isdisjoint(pair)]
            joined = tuple(dict.fromkeys(name for group in (*touched, pair) for name in group))
            overlaps = [*(group for group in overlaps if group not in touched), joined]
        return tuple(aliases), tuple(overlaps), [*distances]

    def _pruned(self, definitions: dict[str, Expression], guards: list[Expression]) -> list[Expression]:
        """Leaves out what says little or nothing of the names that the verifier knows. That is always sound."""
        facts: list[Expression] = [Formula("==", pair) for pair in definitions.items()]
        guards = [part for guard in guards for part in conjuncts(guard) if self._bounds(part) != (1, 1)]
        while True:
            relevant = set(self._natural).union(*map(names_in, facts))
            kept = [guard for guard in guards if self._is_relevant(guard, relevant, guards)]
            counts = Counter(name for fact in (*facts, *kept) for name in names_in(fact))
            loose = [fact for fact in facts if self._is_loose(fact, counts, facts)]
            if not loose and kept == guards:
                return [*facts, *guards]
            facts, guards = [fact for fact in facts if fact not in loose], kept

    def _is_relevant(self, guard: Expression, relevant: set[str], guards: list[Expression]) -> bool:
        strangers = names_in(guard) - relevant
        if len(strangers) != 1 or not isinstance(guard, Formula):
            return not strangers
        # One unknown may link two equations, as when a size is checked against two others.
        linked = sum(isinstance(o, Formula) and o.op == "==" and strangers <= names_in(o) for o in guards)
        return guard.op == "==" and linked > 1 and len(names_in(guard)) > 1

    def _is_loose(self, definition: Expression, counts: Counter[str], definitions: list[Expression]) -> bool:
        """Whether it defines a name by unknowns alone, and gives little more than a range or is too long to read."""
        assert isinstance(definition, Formula)
        name, value = definition.args
        unknowns = names_in(value)
        if not unknowns or not unknowns.isdisjoint(self._natural):
            return False
        if isinstance(value, Formula) and value.op == "wrap":
            telling = any(other != definition and not unknowns.isdisjoint(names_in(other)) for other in definitions)
        else:
            telling = any(counts[other] > 1 for other in unknowns) or any(map(_scales, subformulas(value)))
        if telling and size_of(value) <= _MAX_READABLE:
            return False
        assert isinstance(name, str)
        (low, high), (least, most) = self._bounds(value), self._ranges[name]
        self._ranges[name] = max(low, least), min(high, most)
        return True

    def _range_facts(self, definitions: dict[str, Expression]) -> list[Expression]:
        facts: list[Expression] = []
        as_sizes = {value: _LEGAL[name] for name, value in definitions.items() if name in _LEGAL}
        for name, natural in self._natural.items():
            least, most = as_sizes.get(name, natural)
            low, high = self._ranges[name]
            facts += [Formula(">=", (name, low))] if low > max(least, natural[0]) else []
            facts += [Formula("<=", (name, high))] if high < min(most, natural[1]) else []
        return facts

    def _labels(self, unknowns: list[str]) -> dict[str, str]:
        labels: dict[str, str] = {}
        for name in unknowns:
            label = self._symbols.table[name].label or "value"
            while label in self._natural or label in labels.values():
                label += "'"
            labels[name] = label
        return labels

    def _condition(self, fact: Expression, labels: dict[str, str]) -> Condition:
        named = substitute(fact, dict(labels.items()))
        return Condition(without_wraps(named), show(named))


def _scales(formula: Formula) -> bool:
    """Whether the result is a multiple of something."""
    return formula.op in ("*", "<<", "&") and any(isinstance(arg, int) for arg in formula.args)


def _constant_last(guard: Expression) -> Expression:
    match guard:
        case Formula("<" | "<=" | ">" | ">=" as op, (int() as limit, other)):
            return Formula(op.translate(str.maketrans("<>", "><")), (other, limit))
    return guard
