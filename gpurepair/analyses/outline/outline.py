"""One kernel's outline for one launch, read off a summary in which no loop is written out or left out."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from gpurepair.analyses.outline.events import CountedLoop, Event, Fork, Marker, Transfer, Work, is_step, transfers_of
from gpurepair.analyses.outline.symbols import SourcePrinter, Symbols
from gpurepair.analyses.outline.trips import bound_trips
from gpurepair.deadline import Deadline
from gpurepair.engine import events as engine
from gpurepair.engine.inputs import Inputs
from gpurepair.engine.policy import NEVER, MemoryModel, Policy, Tracked
from gpurepair.engine.summary import Summary
from gpurepair.engine.unknowns import Unknowns
from gpurepair.errors import UsageError
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import ANYWHERE, Dataflow
from gpurepair.ir.launch import Launch
from gpurepair.ir.operands import inputs_of
from gpurepair.results import Index
from gpurepair.symbolic.functions import Function, function_of, is_function
from gpurepair.symbolic.logic import FALSE
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import Op, Symbol, Term, const, factors, parts

_ALIGNMENT = 256
_SMALL_SIZE = 16
_WATCHED = il.Load | il.Store | il.Atomic | il.Touch | il.Copy | il.Fill | il.Site | il.Terminator


class _SmallSizes:
    """Takes sums and products of sizes not to overflow. Hashes and sums of data overflow even for small sizes."""

    def __init__(self, inputs: Inputs, data_too: bool) -> None:
        self._parameters, self._data_too = {term.value for term in inputs.unknowns}, data_too
        self._sizes = self._parameters | {index.value for index in inputs.identity}
        self.was_assumed = False

    def __call__(self, term: Term, bits: int, signed: bool, unknowns: Unknowns) -> bool:
        fits = bits >= 32 and (signed or term.lo >= 0) and self._when_small(term, unknowns) < 1 << 28
        self.was_assumed |= fits
        return fits

    def _when_small(self, term: Term, unknowns: Unknowns) -> int:
        monomials, constant = parts(term)
        return abs(constant) + sum(
            abs(scale) * math.prod(self._atom_when_small(atom, unknowns) for atom in factors(monomial))
            for monomial, scale in monomials.items()
        )

    def _atom_when_small(self, atom: Term, unknowns: Unknowns) -> int:
        reach = max(-atom.lo, atom.hi)
        if function_of(atom) is Function.POWER and all(map(is_function, atom.symbols - self._parameters)):
            return min(reach, _SMALL_SIZE)
        if atom.op in (Op.VAR, Op.APPLY):
            is_size = (
                self._data_too
                or atom.value in self._sizes
                or any(atom.value in each for each in (unknowns.counters, unknowns.trip_counts))
            )
            return min(reach, _SMALL_SIZE) if is_size else reach
        operands = atom.args[:1] if atom.op in (Op.DIV, Op.QUOT, Op.REM) else atom.args[1:] if atom.op is Op.ITE else ()
        return min(reach, max((self._when_small(each, unknowns) for each in operands), default=reach))


class Outline:
    def __init__(
        self, kernel: il.Kernel, launch: Launch, deadline: Deadline, block: Index | None = None, plain: bool = False
    ) -> None:
        """With `block`, of a thread in that block alone. A `plain` one shows less overflow, and bounds nothing."""
        self.inputs = inputs = Inputs(kernel, launch).tightened()
        if inputs.conditions is FALSE:
            raise UsageError(f"{kernel.position}: no launch of '{kernel.name}' meets the conditions")
        if block is not None:
            inputs.block = tuple(map(const, block))
        flow, small_sizes = Dataflow(kernel), _SmallSizes(inputs, data_too=plain)
        policy = Policy(
            NEVER,
            fits=small_sizes,
            formulas=True,
            memory=MemoryModel(Tracked.ONE_LOAD),
            nonuniform=frozenset(each.target for each in flow.statements if isinstance(each, il.Collective)),
            watches=lambda node: isinstance(node, _WATCHED),
        )
        self._summary, self._deadline = Summary(flow, inputs, policy, deadline), deadline
        self._blocks = {id(block.terminator): block for block in flow.blocks.values()}
        self._aligned = Substitution({base: base * _ALIGNMENT for base in inputs.bases})
        self.symbols = Symbols(self._summary)
        self.events = list(self._read(self._summary.events, ()))
        self.assumes_no_overflow = small_sizes.was_assumed or bool(self._summary.unknowns.counters)
        self.text = SourcePrinter(self._summary, self.symbols)

    def _read(self, events: list[engine.Event], loops: tuple[CountedLoop, ...]) -> Iterator[Event]:
        for event in events:
            self._deadline.check()
            place: dict[str, Any] = {"position": event.position, "guard": event.guard, "loops": loops}
            if isinstance(event, engine.Repeat):
                yield self._read_loop(event, CountedLoop(**place, counter=event.counter, again=event.again))
            elif not isinstance(event, engine.Visit):
                continue
            elif isinstance(event.node, il.Terminator):
                yield from self._read_block(event, self._blocks[id(event.node)], place)
            elif isinstance(event.node, il.Site):
                yield Marker(**place, site=event.node.number)
            else:
                yield from self._read_transfers(event, event.node, place)

    def _read_loop(self, repeat: engine.Repeat, loop: CountedLoop) -> CountedLoop:
        names, stand_ins = self.inputs.kernel.names, self._summary.unknowns.variables
        final: Symbol | None = repeat.final.value if repeat.final.op is Op.APPLY else None
        self.symbols.add_loop(repeat)
        loop.variables = {
            names[each.var.name]: each.now
            for each in repeat.variables
            if each.var.name in names and not (each.now.op is Op.APPLY and stand_ins.get(each.now.value) == each.var)
        }
        bound_trips(loop, self.symbols)
        if loop.trips is not None:
            self.symbols.limits.update(dict.fromkeys(filter(None, (loop.counter.value, final)), loop.trips))
        self._name_counter(loop)
        loop.body = list(self._read(repeat.body, (*loop.loops, loop)))
        return loop

    def _read_block(self, end: engine.Visit, block: il.Block, place: dict[str, Any]) -> Iterator[Event]:
        positions = [statement.position for statement in block.statements if is_step(statement)]
        if isinstance(end.node, il.Branch):
            leaves = bool(end.loops) and not end.loops[-1].loop.labels.issuperset(edge.target for edge in block.edges)
            yield Fork(**place, condition=end.values[0], leaves=leaves)
            positions.append(end.position)
        for (file, line), count in Counter(position[:2] for position in positions).items():
            yield Work(position=il.Position(file, line), guard=end.guard, loops=place["loops"], count=count)

    def _read_transfers(self, visit: engine.Visit, statement: il.Statement, place: dict[str, Any]) -> Iterator[Event]:
        values, arrays = dict(zip(inputs_of(statement), visit.values, strict=True)), self.inputs.arrays
        for kind, pointer, length in transfers_of(statement):
            names = self._summary.flow.targets(pointer)
            anywhere = ANYWHERE in names or not names
            spaces = {arrays[name].space for name in (arrays if anywhere else names)}
            array = arrays[next(iter(names))] if len(names) == 1 and not anywhere else None
            size = const(length.bits) if isinstance(length, il.Const) else values[length]
            yield Transfer(
                **place,
                statement=statement,
                kind=kind,
                array=array,
                spaces=frozenset(spaces | {il.Space.GLOBAL} if anywhere else spaces),
                offset=self._aligned(values[pointer] - (self.inputs.addresses[array.name] if array else 0)),
                length=self._summary.overflow.number(size, length.type.bits, signed=False),
            )

    def _name_counter(self, loop: CountedLoop) -> None:
        """After the source's variable that counts from 0, if there is one."""
        labels = self.symbols.labels
        taken = {labels[outer.counter.value] for outer in loop.loops}
        name = next((name for name, form in loop.variables.items() if form is loop.counter), labels[loop.counter.value])
        while name in taken:
            name += "'"
        labels[loop.counter.value] = name

    def why_unbounded(self, loop: CountedLoop) -> str:
        if self.symbols.is_data(loop.again):
            return "when it ends depends on data in memory"
        if any(outer.trips is None and outer.counter.value in loop.again.symbols for outer in loop.loops):
            return "when it ends depends on an enclosing loop that has no bound"
        return f"it goes on while {self.text(loop.again)}, which is not shown to fail"
