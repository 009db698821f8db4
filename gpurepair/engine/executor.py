"""Runs a kernel's control flow once, for an arbitrary thread, with both sides of each branch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import NamedTuple

from gpurepair.deadline import Deadline
from gpurepair.engine.carried_cells import CarriedCells
from gpurepair.engine.events import Check, Event, Fact, Lineage, LoopVariable, Repeat
from gpurepair.engine.paths import Paths
from gpurepair.engine.policy import THOROUGH
from gpurepair.engine.recurrences import MOST_ITERATIONS, Carried, Forms, Recurrences
from gpurepair.engine.statements import Statements
from gpurepair.engine.unknowns import range_of
from gpurepair.engine.values import typed
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import ANYWHERE
from gpurepair.ir.flow import Loop, Region, blocks_in, label_of
from gpurepair.symbolic.division import mod
from gpurepair.symbolic.logic import (
    FALSE,
    TRUE,
    all_of,
    any_of,
    as_number,
    conjuncts,
    either,
    eq,
    given,
    implies,
    ite,
    negate,
)
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ZERO, Symbol, Term, apply


class Arrival(NamedTuple):
    guard: Term
    values: tuple[Term, ...]
    ancestors: int


Exits = dict[str, list[Arrival]]

_SKIPPED_HEIGHT, _ALWAYS_SKIPPED_HEIGHT = 3, 5
"""Of the nests that a dry run skips: those whose results do not matter, and any."""


def _merge(arrivals: Sequence[Arrival]) -> Arrival:
    if len(arrivals) == 1:
        return arrivals[0]
    known = set.intersection(*(set(conjuncts(arrival.guard)) for arrival in arrivals))
    conditions, ancestors = [], -1
    for arrival in arrivals:
        conditions.append(given(arrival.guard, known))
        known.add(negate(conditions[-1]))
        ancestors &= arrival.ancestors
    values = arrivals[-1].values
    for condition, arrival in reversed(list(zip(conditions, arrivals[:-1], strict=False))):
        values = tuple(ite(condition, new, old) for new, old in zip(arrival.values, values, strict=True))
    return Arrival(either(arrival.guard for arrival in arrivals), values, ancestors)


class Executor:
    def __init__(self, statements: Statements, deadline: Deadline) -> None:
        self._statements, self._policy, self._deadline = statements, statements.policy, deadline
        self._flow, self._recorder, self._memory = statements.flow, statements.recorder, statements.memory
        self._slice = statements.slice
        self._paths = Paths(self._flow.blocks)
        self._last: il.Statement | None = None
        self._blocks_run = 0
        self._steps = 0
        self._in_dry_run = False
        self.could_unroll = False
        """Whether `THOROUGH` might write out a loop that was summarised."""

    def run(self, region: Region, last: il.Statement | None = None) -> None:
        self._last = last
        self._run_region(region, Arrival(TRUE, (), 0), "")

    def _run_region(self, region: Region, entry: Arrival, name: str) -> Exits:
        """Returns the jumps out of the region, and those back to its start."""
        pending: Exits = defaultdict(list)
        pending[label_of(region[0])].append(entry)
        equivalent = self._paths.control_equivalent(region, name)
        guards: dict[str, Term] = {}
        blocks_of: dict[str, int] = {}
        for item in region:
            if arrivals := pending.pop(label := label_of(item), None):
                arrival = _merge(arrivals)
                if equivalent.get(label) in guards:
                    rejoined = reduce(or_, (each.ancestors for each in arrivals), blocks_of[equivalent[label]])
                    arrival = arrival._replace(guard=guards[equivalent[label]], ancestors=rejoined)
                guards[label], before = arrival.guard, self._blocks_run
                exits = self._run_loop(item, arrival) if isinstance(item, Loop) else self._run_block(item, arrival)
                blocks_of[label] = (2 << self._blocks_run) - (2 << before)
                for target, leaving in exits.items():
                    pending[target] += leaving
        return pending

    def _run_block(self, block: il.Block, arrival: Arrival) -> Exits:
        self._deadline.check()
        self._blocks_run += 1
        self._steps += len(self._slice.statements[block.label]) + 1
        bit, statements, recorder = 1 << self._blocks_run, self._statements, self._recorder
        recorder.guard, recorder.lineage = arrival.guard, Lineage(bit, arrival.ancestors | bit)
        for param, value in zip(block.params, arrival.values, strict=True):
            statements.bind(param, value)
        for statement in self._slice.statements[block.label]:
            statements.run(statement)
            statements.visit(statement)
            if statement is self._last:
                return {}
        statements.visit(end := block.terminator)
        if isinstance(end, il.Return):
            if end.trap:
                recorder.learn(FALSE)
                recorder.may_have_trapped = True
            return {}
        condition = recorder.beyond_guards(statements.value(end.condition)) if isinstance(end, il.Branch) else TRUE
        trapping = self._paths.trapping_edge(block)
        exits: Exits = defaultdict(list)
        for edge, taken in zip(block.edges, (condition, negate(condition)), strict=False):
            guard = (
                arrival.guard
                if trapping and edge is not trapping and taken is not FALSE
                else all_of((arrival.guard, taken))
            )
            if guard is not FALSE:
                leaving = Arrival(guard, self._passed(edge), arrival.ancestors | bit)
                if edge is trapping:
                    self._run_to_trap(edge.target, leaving)
                else:
                    exits[edge.target].append(leaving)
        return exits

    def _passed(self, edge: il.Edge) -> tuple[Term, ...]:
        return tuple(
            self._statements.value(arg) if param in self._slice.needed else typed(ZERO, param.type)
            for param, arg in zip(self._flow.blocks[edge.target].params, edge.args, strict=True)
        )

    def _run_to_trap(self, label: str, arrival: Arrival) -> None:
        for target, (leaving,) in self._run_block(self._flow.blocks[label], arrival).items():
            self._run_to_trap(target, leaving)

    def _run_loop(self, loop: Loop, arrival: Arrival) -> Exits:
        if (after := self._slice.bypass(loop)) is not None:
            return {after.label: [arrival._replace(values=tuple(typed(ZERO, param.type) for param in after.params))]}
        if self._in_dry_run and self._may_skip(loop):
            return self._skip(loop, arrival)
        unwind = self._policy.unwind
        recurrences, trips = (None, unwind) if unwind is not None else self._plan(loop, arrival)
        exits: Exits = defaultdict(list)
        for trip in range(trips or 0):
            found = self._run_region(loop.body, arrival, loop.head.label)
            back = found.pop(loop.head.label, None)
            for target, leaving in found.items():
                exits[target] += leaving
            if not back:
                return exits
            arrival, recurrences = _merge(back), None
            if trip + 1 == trips and unwind is None and self._statements.overflow.needs_huge_argument(arrival.guard):
                unwind = trips
        if unwind is not None:
            self._recorder.guard = arrival.guard
            self._recorder.learn(FALSE)
            return exits
        for target, leaving in self._summarise(loop, arrival, recurrences or self._dry_run(loop, arrival)).items():
            exits[target] += leaving
        return exits

    def _may_skip(self, loop: Loop) -> bool:
        """A loop is run twice, first to see how its variables change, so each level of a nest would double the work."""
        if (height := _height(loop)) < _SKIPPED_HEIGHT:
            return False
        exits = self._exits_of(loop)
        is_telling = len(exits) > 1 or any(not self._slice.relevant.isdisjoint(block.params) for block in exits)
        return not is_telling or height >= _ALWAYS_SKIPPED_HEIGHT

    def _exits_of(self, loop: Loop) -> list[il.Block]:
        targets = dict.fromkeys(edge.target for block in blocks_in(loop.body) for edge in block.edges)
        return [self._flow.blocks[label] for label in targets if label not in loop.labels]

    def _skip(self, loop: Loop, arrival: Arrival) -> Exits:
        """It may leave by any way, with any values."""
        unknowns, args = self._statements.unknowns, self._statements.inputs.identity + self._recorder.counters
        origin, exits = f"a result of the loop at line {loop.position.line}", self._exits_of(loop)
        self._steps += sum(len(self._slice.statements[label]) + 1 for label in loop.labels) << _SKIPPED_HEIGHT
        self._forget_writes(loop)
        way = apply(unknowns.symbol("way", 0, max(len(exits) - 1, 0), origin), args)
        return {
            block.label: [
                Arrival(
                    all_of((arrival.guard, eq(way, place))),
                    tuple(typed(unknowns.standing_for(param, args, origin), param.type) for param in block.params),
                    arrival.ancestors,
                )
            ]
            for place, block in enumerate(exits)
        }

    def _plan(self, loop: Loop, arrival: Arrival) -> tuple[Recurrences, int | None]:
        """The loop's recurrences, and how many iterations to write out."""
        before = self._steps
        recurrences = self._dry_run(loop, arrival)
        cost, self._steps = self._steps - before, before
        limits = self._policy.unrolling
        most = self._policy.most_trips(loop) or (limits.certain if recurrences.irregular else limits.regular)
        trips = recurrences.trips(most, min(most, limits.possible))
        if trips is not None and (trips <= 2 or self._steps + trips * cost <= limits.statements):
            return recurrences, trips
        if not self._in_dry_run and limits is not THOROUGH and not self.could_unroll:
            self.could_unroll = (
                recurrences.irregular or recurrences.trips(THOROUGH.regular, THOROUGH.regular) is not None
            )
        return recurrences, None

    @contextmanager
    def _inside(self, loop: Loop, arrival: Arrival, counter: Term) -> Iterator[Repeat]:
        recorder = self._recorder
        recorder.guard = arrival.guard
        repeat = Repeat(**recorder.place(loop.position), loop=loop, counter=counter)
        outer = recorder.events, recorder.loops
        recorder.events, recorder.loops = repeat.body, (*recorder.loops, repeat)
        self._forget_writes(loop)
        yield repeat
        recorder.guard = TRUE
        repeat.end = Event(**recorder.place(loop.position))
        recorder.guard, (recorder.events, recorder.loops) = arrival.guard, outer

    def _forget_writes(self, loop: Loop) -> None:
        inputs = self._statements.inputs
        for name, atomic in sorted(self._flow.written_in(loop)):
            self._memory.forget(inputs.arrays if name == ANYWHERE else [inputs.owner[name]], atomic)

    def _dry_run(self, loop: Loop, arrival: Arrival) -> Recurrences:
        """Run the body on placeholders to see how it changes them, and keep nothing else."""
        statements, memory, unknowns = self._statements, self._memory, self._statements.unknowns
        saved = dict(memory.versions), dict(memory.epochs), memory.last_barrier, self._recorder.facts, self._in_dry_run
        tickets, self._in_dry_run = len(statements.tickets), True
        params = loop.head.params
        counter = unknowns.variable("k", 0, MOST_ITERATIONS)
        placeholders = [unknowns.variable(param.name, *range_of(param.type)) for param in params]
        unknowns.pointers.update(p.value for p, param in zip(placeholders, params, strict=True) if param.type == il.PTR)
        with self._inside(loop, arrival, counter):
            back, _ = self._iterate(loop, placeholders, arrival.ancestors)
        memory.versions, memory.epochs, memory.last_barrier, self._recorder.facts, self._in_dry_run = saved
        del statements.tickets[tickets:]
        names, relevant = self._flow.kernel.names, self._slice.relevant
        carried = [
            Carried(
                param,
                names.get(param.name, param.name),
                placeholder,
                as_number(first),
                as_number(after),
                param in relevant,
            )
            for param, placeholder, first, after in zip(params, placeholders, arrival.values, back.values, strict=True)
        ]
        return Recurrences(carried, back.guard, counter, statements.overflow, unknowns)

    def _iterate(self, loop: Loop, numbers: Sequence[Term], ancestors: int) -> tuple[Arrival, Exits]:
        values = tuple(typed(number, param.type) for number, param in zip(numbers, loop.head.params, strict=True))
        exits = self._run_region(loop.body, Arrival(TRUE, values, ancestors), loop.head.label)
        return _merge(exits.pop(loop.head.label, []) or [Arrival(FALSE, values, ancestors)]), exits

    def _summarise(self, loop: Loop, arrival: Arrival, recurrences: Recurrences) -> Exits:
        recorder = self._recorder
        forms = recurrences.solve(self._statements.values.tests, loop.position, self._policy.formulas)
        counter, outer_facts = forms.counter, recorder.facts
        cells = CarriedCells(self._memory, recorder)
        with self._inside(loop, arrival, counter) as repeat:
            cells.at_head()
            back, exits = self._iterate(loop, forms.values, arrival.ancestors)
            cells.at_end(back.guard, counter)
        recorder.events.append(repeat)
        self._describe(repeat, loop, forms, arrival, back)
        repeat.definitions += cells.definitions(counter)
        at_end = Substitution({counter: forms.final})
        inner_facts, recorder.facts = _facts_since(recorder.facts, outer_facts), outer_facts
        for about, term in [*repeat.definitions, *inner_facts]:
            recorder.learn(at_end(term), about)
        leaving = [(target, _merge(arrivals)) for target, arrivals in exits.items()]
        if forms.trips is not None:
            recorder.learn(at_end(all_of((repeat.reached, any_of(exit.guard for _, exit in leaving)))), forms.trips)
        self._forget_writes(loop)
        result: Exits = {}
        remaining = arrival.guard
        for place, (target, exit) in enumerate(leaving):
            taken = TRUE if place == len(leaving) - 1 else at_end(exit.guard)
            if (guard := all_of((remaining, taken))) is not FALSE:
                result[target] = [Arrival(guard, tuple(map(at_end, exit.values)), arrival.ancestors)]
            remaining = all_of((remaining, negate(taken)))
        return result

    def _describe(self, repeat: Repeat, loop: Loop, forms: Forms, arrival: Arrival, back: Arrival) -> None:
        """What holds of an iteration because the one before it went on."""
        counter = forms.counter
        first, previous = eq(counter, 0), Substitution({counter: counter - 1})
        repeat.again, repeat.final, repeat.bounded = back.guard, forms.final, forms.bounded
        invariants = [
            implies(event.guard, event.condition)
            for event in repeat.body
            if isinstance(event, Check) and event.claim and event.claim.kind == "invariant"
            and self._statements.specification.is_plain(event.condition)
        ]  # fmt: skip
        went_on = all_of((previous(all_of((back.guard, *invariants))), Substitution({counter: ZERO})(back.guard)))
        repeat.reached = any_of((first, went_on))
        carried = zip(loop.head.params, arrival.values, forms.values, back.values, strict=True)
        repeat.variables = [
            LoopVariable(var, *map(as_number, values)) for var, *values in carried if var in self._slice.relevant
        ]
        repeat.definitions = list(forms.facts)
        for place, symbol in forms.opaque.items():
            if (param := loop.head.params[place]) in self._slice.relevant and not param.type.is_float:
                expected = ite(first, as_number(arrival.values[place]), previous(as_number(back.values[place])))
                repeat.definitions.append((symbol, eq(mod(forms.values[place] - expected, 1 << param.type.bits), 0)))


def _height(loop: Loop) -> int:
    return 1 + max((_height(item) for item in loop.body if isinstance(item, Loop)), default=0)


def _facts_since(latest: Fact | None, start: Fact | None) -> list[tuple[Symbol | None, Term]]:
    found = []
    while latest is not None and latest is not start:
        found.append((latest.about, latest.term))
        latest = latest.earlier
    return found[::-1]
