"""Closed forms for the stage and the parity of a ring buffer, however the source keeps them.

`if (++stage == S) { stage = 0; parity ^= 1; }` has few states, so they are all explored, together with a *clock*: the
number of times, modulo 2S, that certain statements have run. A variable that is the same function of the clock in every
state is then computed from it. The engine takes the clock for an unknown, and `counts.py` later says what it is.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from gpurepair.engine.inputs import Inputs
from gpurepair.engine.policy import Policy
from gpurepair.engine.statements import Statements
from gpurepair.engine.values import typed
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.editing import Body, Code
from gpurepair.ir.flow import loops_in
from gpurepair.ir.graphs import reachable
from gpurepair.ir.operands import operands_of
from gpurepair.ir.operations import COMPARISONS
from gpurepair.symbolic.division import mod
from gpurepair.symbolic.logic import FALSE, TRUE, as_number
from gpurepair.symbolic.terms import Term, const, variable

_MOST_VALUES, _MOST_STATES = 80, 6000

_Values = dict[il.Var, Term]
_Table = dict[int, set[Term | None]]
"""What a variable is at each time of the clock. None is an unknown value."""


class Clock(NamedTuple):
    ticks: tuple[il.Statement, ...]
    period: int


class _Form(NamedTuple):
    """`scale * ((clock + shift) / divisor % modulus) + base`"""

    shift: int
    divisor: int
    modulus: int
    scale: int
    base: int


def with_clocks(flow: Dataflow, inputs: Inputs) -> tuple[Dataflow, dict[il.Var, Clock]]:
    """An equivalent kernel, if each of these variables is given its clock's time."""
    explorer = _Explorer(flow, inputs)
    plain = explorer.settle()
    counts = {var: len(table[0]) for var, table in plain.items() if None not in table[0] and len(table[0]) > 1}
    wanted = {var for var in counts if not explorer.state.isdisjoint(flow.sources([var]))}
    fixed = ((var, value) for var, table in plain.items() if len(table[0]) == 1 for value in table[0] if value)
    forms = {
        var: (Clock((), 1), _Form(0, 1, 1, 0, int(value.value)))
        for var, value in fixed
        if value.is_const and not explorer.state.isdisjoint(flow.sources([var]))
    }
    for clock in _candidates(flow, explorer.state, {var: counts[var] for var in wanted}):
        if explorer.is_served_by(forms):
            break
        for var, table in explorer.explore(clock).items():
            if var in wanted and var not in forms and (form := _fit(table, clock.period)):
                forms[var] = clock, form
    return _rewritten(flow, forms) if forms else (flow, {})


def _candidates(flow: Dataflow, state: set[il.Var], counts: Mapping[il.Var, int]) -> Iterator[Clock]:
    """A ring ticks where it is incremented, or else where it is compared or flipped."""
    webs: list[set[il.Var]] = []
    for var in sorted(state & counts.keys()):
        web = flow.sources([var])
        webs = [other for other in webs if web.isdisjoint(other)] + [web.union(*(x for x in webs if web & x))]
    steps = [each for each in flow.statements if isinstance(each, il.Assign) and each.target in counts]
    for ops in (("add",), tuple(COMPARISONS), ("xor", "sub")):
        for web in webs:
            ticks = tuple(
                step
                for step in steps
                if step.op in ops and (step.target in web or (step.op in COMPARISONS and not web.isdisjoint(step.args)))
            )
            stages = dict.fromkeys(n for step in ticks for n in (counts[step.target], *map(counts.get, step.args)) if n)  # type: ignore[arg-type]
            groups = [ticks, *((tick,) for tick in ticks if 1 < len(ticks) <= 3)]
            yield from (Clock(group, 2 * size) for size in sorted(stages) for group in groups)


class _Explorer:
    """Runs the control flow on the variables that barriers are named by. Other branches go both ways."""

    def __init__(self, flow: Dataflow, inputs: Inputs) -> None:
        self._flow, self._values = flow, Statements(flow, inputs, Policy())
        signals = (each for each in flow.statements if isinstance(each, il.Arrive | il.Await))
        self._named = {x for each in signals for x in operands_of(each) if isinstance(x, il.Var)}
        named = flow.sources(self._named, through_addresses=False)
        heads = {param for loop in loops_in(flow.region) for param in loop.head.params}
        self.state = {param for param in heads & named if not self._is_counter(param)}
        """The loop variables that may be a ring's."""
        self._excluded = heads - self.state
        tests = [b.terminator.condition for b in flow.blocks.values() if isinstance(b.terminator, il.Branch)]
        self._tracked = named | flow.sources(
            (test for test in tests if not self.state.isdisjoint(flow.sources([test], False))), False
        )
        self._entry = {var for each in flow.kernel.blocks[0:1] for var in self._unset(each)}
        self._live = self._find_live()

    def _is_counter(self, param: il.Var) -> bool:
        steps = (self._flow.definitions.get(arg) for arg in self._flow.incoming[param] if isinstance(arg, il.Var))
        ways = [isinstance(step, il.Assign) and step.op == "add" and param in step.args for step in steps]
        return ways.count(True) == 1 and len(self._flow.incoming[param]) == 2

    @staticmethod
    def _unset(block: il.Block) -> Iterator[il.Var]:
        return (each.target for each in block.statements if isinstance(each, il.Havoc) and each.unset)

    def _find_live(self) -> dict[str, set[il.Operand]]:
        live: dict[str, set[il.Operand]] = defaultdict(set)
        before = -1
        while before < (before := sum(map(len, live.values()))):
            for block in reversed(self._flow.blocks.values()):
                used = {x for edge in block.edges for x in live[edge.target]}
                used.update(x for node in (*block.statements, block.terminator) for x in operands_of(node))
                defined = {each.target for each in block.statements if isinstance(each, il.Assign | il.Havoc)}
                live[block.label] = (used & self._tracked) - defined - set(block.params)
        return live

    def is_served_by(self, forms: Mapping[il.Var, object]) -> bool:
        """Whether no barrier's name depends on the ring variables but through these."""

        def inputs(var: il.Operand) -> tuple[il.Operand, ...]:
            if not isinstance(var, il.Var) or var in forms:
                return ()
            step = self._flow.definitions.get(var)
            return operands_of(step) if isinstance(step, il.Assign) else tuple(self._flow.incoming.get(var, ()))

        return self.state.isdisjoint(reachable(list[il.Operand](self._named), inputs) - forms.keys())

    def settle(self) -> dict[il.Var, _Table]:
        """Explores with no clock, and gives up the variables that take too many values."""
        while self.state:
            tables = self.explore(Clock((), 1))
            wild = {var for var in self.state if None in tables[var][0] or len(tables[var][0]) > _MOST_VALUES}
            if not wild:
                return tables
            self.state -= wild
            self._excluded |= wild
        return {}

    def explore(self, clock: Clock) -> dict[il.Var, _Table]:
        """If it is cut short, each ring variable has an unknown value, or too many."""
        tables: dict[il.Var, _Table] = defaultdict(lambda: defaultdict(set))
        ticks = set(map(id, clock.ticks))
        pending: list[tuple[il.Block, int, _Values]] = [(self._flow.kernel.blocks[0], 0, {})]
        seen: set[object] = set()
        while pending:
            block, time, values = pending.pop()
            for param in self._tracked.intersection(block.params):
                tables[param][time].add(values.get(param))
                if param in self.state and len(tables[param][time]) > _MOST_VALUES:
                    return defaultdict(lambda: {0: set()}, {param: tables[param]})
            for step in block.statements:
                if isinstance(step, il.Assign | il.Havoc) and step.target in self._tracked:
                    self._run(step, values)
                    tables[step.target][time].add(values.get(step.target))
                time = (time + (id(step) in ticks)) % clock.period
            for edge in self._taken(block, values):
                target = self._flow.blocks[edge.target]
                passed = {var: value for var, value in values.items() if var in self._live[target.label]}
                for param, arg in zip(target.params, edge.args, strict=True):
                    if param in self._tracked - self._excluded and (value := self._value(arg, values)) is not None:
                        passed[param] = value
                if (key := (target.label, time, frozenset(passed.items()))) not in seen:
                    seen.add(key)
                    pending.append((target, time, passed))
            if len(seen) > _MOST_STATES:
                return defaultdict(lambda: {0: {None}})
        return tables

    def _value(self, operand: il.Operand, values: _Values) -> Term | None:
        if isinstance(operand, il.Var):
            argument = self._values.inputs.scalars.get(operand)
            return argument if argument is not None and argument.is_const else values.get(operand)
        return const(operand.bits) if isinstance(operand, il.Const) else None

    def _run(self, step: il.Assign | il.Havoc, values: _Values) -> None:
        """A variable that starts unset stays a term, since a struct of bit-fields is set one field at a time."""
        target = step.target
        values.pop(target, None)
        if isinstance(step, il.Havoc):
            if target in self._entry:
                values[target] = variable(f"unset {target.name}", 0, (1 << target.type.bits) - 1)
            return
        args = [self._value(arg, values) for arg in step.args]
        if args and target.type.kind == "i" and None not in args:
            terms = [typed(term, arg.type) for term, arg in zip(args, step.args, strict=True) if term is not None]
            value = mod(as_number(self._values.values.compute(step, terms)), 1 << target.type.bits)
            if all(symbol.name.startswith("unset ") for symbol in value.symbols):
                values[target] = value

    def _taken(self, block: il.Block, values: _Values) -> tuple[il.Edge, ...]:
        end = block.terminator
        value = self._value(end.condition, values) if isinstance(end, il.Branch) else None
        test = None if value is None else typed(value, il.BOOL)
        return block.edges[:1] if test is TRUE else block.edges[1:] if test is FALSE else block.edges


def _fit(table: _Table, period: int) -> _Form | None:
    if any(len(values) != 1 or not all(value and value.is_const for value in values) for values in table.values()):
        return None
    numbers = {time: int(value.value) for time, values in table.items() for value in values if value}
    stages, distinct = period // 2, sorted(set(numbers.values()))
    for divisor, modulus in ((1, stages), (stages, 2), (1, period)):
        if len(distinct) == modulus > 1:
            for shift in range(divisor * modulus):
                form = _Form(shift, divisor, modulus, distinct[1] - distinct[0], distinct[0])
                if all((t + shift) // divisor % modulus * form.scale + form.base == n for t, n in numbers.items()):
                    return form
    return None


def _rewritten(flow: Dataflow, forms: Mapping[il.Var, tuple[Clock, _Form]]) -> tuple[Dataflow, dict[il.Var, Clock]]:
    body, clocks = Body(flow.kernel), {}
    ticks = {id(tick): tick for clock, _ in forms.values() for tick in clock.ticks}
    renamed: dict[int, il.Statement] = {}

    def computed(var: il.Var, position: il.Position) -> list[il.Statement]:
        (clock, form), code = forms[var], Code(body, position)
        time = code.any_value(il.I16, "the stage of a ring buffer")
        clocks[time] = clock
        value: il.Operand = code.resized(time, il.I64)
        for op, number in zip(("add", "udiv", "urem", "mul", "add"), form, strict=True):
            value = code.compute(op, il.I64, value, il.Const(number, il.I64))
        value = code.resized(value, var.type)
        return [*code.statements, il.Assign(var, "copy", (value,), position)]

    for block in flow.blocks.values():
        statements = [s for param in block.params if param in forms for s in computed(param, block.terminator.position)]
        for step in block.statements:
            is_replaced = isinstance(step, il.Assign) and step.target in forms
            statements += (
                computed(step.target, step.position) if isinstance(step, il.Assign) and is_replaced else [step]
            )
            if id(step) in ticks:  # it does nothing, and is there to be counted
                statements.append(renamed.setdefault(id(step), il.Site(-1, step.position)))
        params = tuple(body.fresh(param.type) if param in forms else param for param in block.params)
        body.blocks[block.label] = replace(block, params=params, statements=tuple(statements))
    timed = {var: Clock(tuple(renamed[id(tick)] for tick in c.ticks), c.period) for var, c in clocks.items()}
    return Dataflow(body.as_kernel()), timed
