"""Finds a loop that may wait for another thread's write. Whether that write ever comes is not modelled.

A loop *waits* if a thread that ran alone could go round it for ever, reading the same cell: it polls a flag, or tries a
lock. One that makes progress of its own does not. It may advance a variable (a counter, a probe, a pointer that is
chased), draw a number from an atomic counter, or retry an `atomicCAS` with the value just read, which fails only if
another thread has succeeded.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set

from gpurepair.engine.events import Repeat, Visit, relevant_facts, walk
from gpurepair.engine.summary import Summary
from gpurepair.ir import nodes as il
from gpurepair.ir.dataflow import ANYWHERE, Dataflow, written_pointer
from gpurepair.ir.flow import Loop, blocks_in, label_of, loops_in, region_graph
from gpurepair.ir.graphs import control_dependence, reachable
from gpurepair.ir.operands import operands_of, targets_of
from gpurepair.ir.operations import FLOAT_COMPARISONS
from gpurepair.solvers.smt import Solver
from gpurepair.symbolic.division import mod
from gpurepair.symbolic.logic import FALSE, all_of, any_of, eq, implies, negate
from gpurepair.symbolic.rewrite import Substitution

_CASTS = ("copy", "bitcast", "zext", "sext", "trunc")
_DIRECTIONS = {"add": 1, "fadd": 1, "inc": 1, "sub": -1, "fsub": -1, "dec": -1}

_Cause = il.Operand | str
"""A value, or by its label the way that an item of the loop's body is left."""


class _ExitSlice:
    """The statements of a loop that decide when it is left."""

    def __init__(self, flow: Dataflow, loop: Loop) -> None:
        self._flow, self._loop = flow, loop
        graph = region_graph(loop.body)
        self._deciders = control_dependence(graph)
        self._causes: dict[_Cause, list[_Cause]] = defaultdict(list)
        self._definitions: dict[il.Operand, il.Statement] = {}
        self._incoming: dict[il.Operand, list[il.Operand]] = defaultdict(list)
        self._writes: list[tuple[il.Statement, il.Operand, list[str]]] = []
        """Each with its pointer, and the items that decide whether it happens."""
        for item in loop.body:
            self._add(item)
        exits: list[_Cause] = [label for label, targets in graph.items() if not targets <= loop.labels]
        self._relevant = reachable(exits, self._causes_of)
        self.statements = [each for var, each in self._definitions.items() if var in self._relevant]

    def _add(self, item: il.Block | Loop) -> None:
        label = label_of(item)
        self._causes[label] += self._deciders[label]
        deciders = [label] if isinstance(item, Loop) else list(self._deciders[label])
        for block in blocks_in((item,)):
            if isinstance(block.terminator, il.Branch):
                self._causes[label].append(block.terminator.condition)
            for edge in block.edges:
                for param, arg in zip(self._flow.blocks[edge.target].params, edge.args, strict=True):
                    self._incoming[param].append(arg)
                    self._causes[param] += (arg, label)
            for statement in block.statements:
                self._definitions.update(dict.fromkeys(targets_of(statement), statement))
                if (pointer := written_pointer(statement)) is not None:
                    self._writes.append((statement, pointer, deciders))

    def _causes_of(self, cause: _Cause) -> Iterator[_Cause]:
        yield from self._causes.get(cause, ())
        if not isinstance(cause, str) and (statement := self._definitions.get(cause)):
            yield from operands_of(statement)
            for write, deciders in self._writes_to(statement) if isinstance(statement, il.Load) else ():
                yield from (*operands_of(write), *deciders)

    def _writes_to(self, read: il.Load | il.Atomic) -> list[tuple[il.Statement, list[str]]]:
        return [(write, deciders) for write, pointer, deciders in self._writes if self._overlap(pointer, read.pointer)]

    def _overlap(self, one: il.Operand, other: il.Operand) -> bool:
        ones, others = self._flow.targets(one), self._flow.targets(other)
        return bool(ones & others) or ANYWHERE in ones | others

    def _computed_from(self, operands: Iterable[il.Operand]) -> set[il.Operand]:
        """Within the loop. What an atomic gives depends on its address, and not on what it writes."""

        def inputs(operand: il.Operand) -> Iterable[il.Operand]:
            if (statement := self._definitions.get(operand)) is None:
                return self._incoming.get(operand, ())
            return (statement.pointer,) if isinstance(statement, il.Atomic) else operands_of(statement)

        return reachable(operands, inputs)

    def _origins(self, operand: il.Operand) -> list[il.Statement | None]:
        """The statements whose result it may be, unchanged. None stands for a value from outside the loop."""

        def copied(value: il.Operand) -> Iterable[il.Operand]:
            statement = self._definitions.get(value)
            is_cast = isinstance(statement, il.Assign) and statement.op in _CASTS
            return operands_of(statement) if statement and is_cast else self._incoming.get(value, ())

        return [self._definitions.get(value) for value in reachable([operand], copied) if not copied(value)]

    def progress(self) -> Iterator[il.Statement]:
        """The statements that take the loop a step nearer its end, whatever other threads do."""
        for param in self._loop.head.params:
            for step in filter(None, self._origins(param) if param in self._relevant else ()):
                inputs = self._computed_from(targets_of(step))
                polled = any(isinstance(self._definitions.get(each), il.Atomic) for each in inputs)
                if param in inputs and (isinstance(step, il.Load | il.Atomic) or not polled):
                    yield step
        # The solver cannot tell that a float equals itself, so a retry that compares floats is taken on trust.
        floats = any(isinstance(each, il.Assign) and each.op in FLOAT_COMPARISONS for each in self.statements)
        yield from (each for each in self.statements if self._counts(each) or (floats and self.retries(each)))

    def _counts(self, statement: il.Statement) -> bool:
        """Whether it moves an atomic counter that the loop never moves back, as it would a semaphore."""
        if not isinstance(statement, il.Atomic) or not (direction := _direction(statement)):
            return False
        others = (write for write, _ in self._writes_to(statement) if isinstance(write, il.Atomic))
        return all(_direction(other) in (0, direction) for other in others)

    def retries(self, statement: il.Statement) -> bool:
        """Whether it is a compare-and-swap that expects just what was last read there."""
        if not isinstance(statement, il.Atomic) or statement.op != "cas":
            return False
        reads = self._origins(statement.args[0])
        return bool(reads) and all(
            isinstance(read, il.Load | il.Atomic) and self._overlap(read.pointer, statement.pointer) for read in reads
        )

    def polls(self, progress: list[il.Statement]) -> Iterator[il.Statement]:
        """The reads that may find another thread's write in a cell that the loop has read before."""
        own = {var for s in self.statements if isinstance(s, il.Load) and self._writes_to(s) for var in targets_of(s)}
        # A plain read would race with a thread of the launch. It still waits for the host, if nothing else changes.
        is_idle = not (progress or own or any(isinstance(each, il.Havoc) for each in self.statements))
        for read in self.statements:
            if isinstance(read, il.Atomic) or (isinstance(read, il.Load) and is_idle):
                names = self._flow.targets(read.pointer)
                shared = ANYWHERE in names or any(
                    a.space in il.ALL_SPACES for a in self._flow.kernel.arrays if a.name in names
                )
                if shared and own.isdisjoint(self._computed_from([read.pointer])) and not self._counts(read):
                    yield read


def _direction(atomic: il.Atomic) -> int | None:
    """Which way it moves its cell: 0 if it only reads, and None if it does not add."""
    amount = atomic.args[0] if atomic.op in ("add", "sub", "fadd", "fsub") else None
    if atomic.op == "load" or (isinstance(amount, il.Const) and not amount.bits):
        return 0
    sign = -1 if isinstance(amount, il.Const) and amount.bits >> amount.type.bits - 1 else 1
    return _DIRECTIONS[atomic.op] * sign if atomic.op in _DIRECTIONS else None


class _Roles:
    """Of the statements of one loop, each by its identity."""

    def __init__(self, exit_slice: _ExitSlice) -> None:
        progress = list(exit_slice.progress())
        self.progress = set(map(id, progress))
        self.polls = set(map(id, exit_slice.polls(progress)))
        self.retries = set(map(id, filter(exit_slice.retries, exit_slice.statements)))


class Waits:
    """The text shows which loops poll. A summary that `watches` their statements shows whether they can wait."""

    def __init__(self, flow: Dataflow) -> None:
        roles = ((loop, _Roles(_ExitSlice(flow, loop))) for loop in loops_in(flow.region))
        self._roles = {loop: each for loop, each in roles if each.polls}
        self._watched = set[int]().union(*(each.progress | each.polls | each.retries for each in self._roles.values()))

    def watches(self, node: il.Statement | il.Terminator) -> bool:
        return id(node) in self._watched

    def first(self, summary: Summary, solver: Solver, ending: Set[Repeat]) -> il.Position | None:
        loops = (event for event in summary.timeline if isinstance(event, Repeat) and not event.bounded)
        return next(
            (loop.position for loop in loops if loop not in ending and self._may_wait(loop, summary, solver)), None
        )

    def _may_wait(self, loop: Repeat, summary: Summary, solver: Solver) -> bool:
        """Whether an iteration that polls, and the one after it, can both go on with no progress."""
        if (roles := self._roles.get(loop.loop)) is None:
            return False
        idle, polls = [loop.again], []
        for event in loop.body:
            if isinstance(event, Repeat):  # a retry in there has a loop of its own to end
                inner = {id(each.node) for each in walk(event.body) if isinstance(each, Visit)}
                polls += [event.guard] if inner & roles.polls - roles.retries else []
            elif isinstance(event, Visit):
                polls += [event.guard] if id(event.node) in roles.polls else []
                if id(event.node) in roles.progress:
                    idle.append(negate(event.guard))
                elif id(event.node) in roles.retries:  # alone, it succeeds, and is idle only if it changes nothing
                    (_, expected, new), modulus = event.values, 1 << targets_of(event.node)[0].type.bits
                    same = (eq(mod(value - expected, modulus), 0) for value in (new, *event.results))
                    idle.append(implies(event.guard, all_of(same)))
        following, inputs = Substitution({loop.counter: loop.counter + 1}), summary.inputs
        passed = (eq(mod(following(each.now) - each.next, 1 << each.var.type.bits), 0) for each in loop.variables)
        first = all_of((*idle, any_of(polls), loop.context, loop.reached, *passed, inputs.conditions, inputs.in_range))
        facts = relevant_facts(loop.end or loop, first.symbols)
        formula = all_of((first, facts, following(all_of((*idle, facts)))))
        return formula is not FALSE and not solver.solve(formula).impossible
