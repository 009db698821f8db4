"""Loops that wait. One that only repeats a test of an mbarrier is a single wait, and a polled `volatile` is a flag."""

from __future__ import annotations

from dataclasses import replace

from gpurepair.frontend.llvm.builder import FALSE, TRUE
from gpurepair.frontend.llvm.folding import fold
from gpurepair.frontend.llvm.tidy import substitute, tidy
from gpurepair.ir.dataflow import ANYWHERE, Dataflow, written_pointer
from gpurepair.ir.editing import Body
from gpurepair.ir.flow import Loop, blocks_in, loops_in, structure
from gpurepair.ir.nodes import (
    ALL_SPACES,
    Assign,
    Atomic,
    Await,
    Block,
    Branch,
    Const,
    Edge,
    Havoc,
    Jump,
    Kernel,
    Load,
    Operand,
    Statement,
    Store,
    Var,
)
from gpurepair.ir.operands import operands_of, targets_of

_MOST_STEPS = 400


def fold_wait_loops(blocks: list[Block]) -> list[Block]:
    if not any(isinstance(each, Await) and each.outcome for block in blocks for each in block.statements):
        return blocks
    by_label = {block.label: block for block in blocks}
    outcomes: dict[Operand, Operand] = {}
    for loop in loops_in(structure(Kernel("", (), (), tuple(blocks)))):
        if (test := _sole_test(loop, by_label)) and test.outcome and _Paths(loop, by_label, test).only_waits():
            outcomes[test.outcome] = TRUE
    if not outcomes:
        return blocks

    def blocking(statement: Statement) -> Statement:
        is_folded = isinstance(statement, Await) and statement.outcome in outcomes
        return replace(statement, outcome=None) if is_folded and isinstance(statement, Await) else statement

    blocks = [replace(block, statements=tuple(map(blocking, block.statements))) for block in blocks]
    return _without_dead_branches(substitute(blocks, outcomes))


def _sole_test(loop: Loop, blocks: dict[str, Block]) -> Await | None:
    """The loop's only statement with an effect, if it tests the same phase each time, and nothing else leaves it."""
    statements = [statement for block in blocks_in(loop.body) for statement in block.statements]
    effects = [statement for statement in statements if not isinstance(statement, Assign | Havoc)]
    if len(effects) != 1 or not isinstance(test := effects[0], Await):
        return None
    inside = list(blocks_in(loop.body))
    varying = _computed_from(
        {*(p for b in inside for p in b.params), *(s.target for s in statements if isinstance(s, Havoc))}, inside
    )
    outside = (block for label, block in blocks.items() if label not in loop.labels)
    leaving = {x for block in outside for node in (*block.statements, block.terminator) for x in operands_of(node)}
    leaving.update(x for block in inside for edge in block.edges if edge.target not in loop.labels for x in edge.args)
    counts_tries = not leaving.isdisjoint(_computed_from(set(loop.head.params), inside))
    return None if counts_tries or not varying.isdisjoint(operands_of(test)) else test


def _computed_from(sources: set[Operand], blocks: list[Block]) -> set[Operand]:
    """The blocks are a loop's, in order. A parameter counts as computed from all that comes before it."""
    found = set(sources)
    for block in blocks:
        found.update(block.params if found else ())
        for statement in block.statements:
            found.update(() if found.isdisjoint(operands_of(statement)) else targets_of(statement))
    return found


class _Paths:
    """Follows a loop's body for one outcome of its test. Branches that the outcome does not decide go both ways."""

    def __init__(self, loop: Loop, blocks: dict[str, Block], test: Await) -> None:
        self._loop, self._blocks, self._test = loop, blocks, test

    def only_waits(self) -> bool:
        """Whether it is left just when the test succeeds. It may take a further visit of its head for that."""
        return self._is_left(FALSE) == {False} and self._is_left(TRUE) == {True}

    def _is_left(self, outcome: Const) -> set[bool | None]:
        """For each path from the test, whether it leaves the loop before the next test. None is a way round it."""
        ends: set[bool | None] = set()
        head = self._loop.head
        pending: list[tuple[Block, dict[Operand, Operand], bool]] = [(head, self._on_entry(), False)]
        for _ in range(_MOST_STEPS):
            if not pending:
                return ends
            block, known, tested = pending.pop()
            if block.label not in self._loop.labels:
                ends.add(tested or None)
            elif tested and any(each is self._test for each in block.statements):
                ends.add(False)
            else:
                tested |= self._run(block, known, outcome)
                pending += [(*self._follow(edge, known), tested) for edge in _taken(block, known)]
        return {None}

    def _on_entry(self) -> dict[Operand, Operand]:
        """A flag such as `done` starts as a constant. A counter, which arithmetic changes, is left unknown."""
        head, inside = self._loop.head, self._loop.labels
        ways = [
            e for label, b in self._blocks.items() if label not in inside for e in b.edges if e.target == head.label
        ]
        steps = (each for label in inside for each in self._blocks[label].statements if isinstance(each, Assign))
        counted = {arg for step in steps if step.op in ("add", "sub", "mul", "shl") for arg in step.args}
        pairs = zip(head.params, ways[0].args, strict=True) if len(ways) == 1 else ()
        return {param: arg for param, arg in pairs if isinstance(arg, Const) and param not in counted}

    def _run(self, block: Block, known: dict[Operand, Operand], outcome: Const) -> bool:
        for statement in block.statements:
            value: Operand | None = outcome if statement is self._test else None
            if isinstance(statement, Assign):
                args = tuple(known.get(arg, arg) for arg in statement.args)
                value = fold(statement.op, statement.target.type, args, {})
            for target in targets_of(statement):
                known[target] = value if isinstance(value, Const) else target
        return any(statement is self._test for statement in block.statements)

    def _follow(self, edge: Edge, known: dict[Operand, Operand]) -> tuple[Block, dict[Operand, Operand]]:
        target = self._blocks[edge.target]
        values = (known.get(arg, arg) for arg in edge.args)
        pairs = zip(target.params, values, strict=True)
        return target, known | {param: value if isinstance(value, Const) else param for param, value in pairs}


def _taken(block: Block, known: dict[Operand, Operand]) -> tuple[Edge, ...]:
    end = block.terminator
    if isinstance(end, Branch) and isinstance(condition := known.get(end.condition, end.condition), Const):
        return (end.then if condition.bits else end.otherwise,)
    return block.edges


def _without_dead_branches(blocks: list[Block]) -> list[Block]:
    while True:
        known: dict[Operand, Operand] = {}
        for step in (each for block in blocks for each in block.statements if isinstance(each, Assign)):
            value = fold(step.op, step.target.type, tuple(known.get(arg, arg) for arg in step.args), {})
            if isinstance(value, Const):
                known[step.target] = value
        decided = [
            replace(block, terminator=Jump(edges[0], block.terminator.position))
            if len(edges := _taken(block, known)) < len(block.edges)
            else block
            for block in blocks
        ]
        reached = {block.label for block in blocks_in(structure(Kernel("", (), (), tuple(decided))))}
        simpler = tidy(substitute([block for block in decided if block.label in reached], known))
        if simpler == blocks:
            return blocks
        blocks = simpler


def with_atomic_flags(kernel: Kernel) -> Kernel:
    """PTX makes a volatile access a relaxed atomic. That is taken up only for the arrays that a loop polls.

    Elsewhere `volatile` is the mark of a warp's threads counting on lock-step, and their races must still be shown.
    """
    if not any(isinstance(each, Load) and each.volatile for block in kernel.blocks for each in block.statements):
        return kernel
    flow = Dataflow(kernel)
    shared = {array.name for array in kernel.arrays if array.space in ALL_SPACES}
    flags = {name for loop in loops_in(flow.region) for name in _polled(loop, flow)} & shared
    if not flags:
        return kernel
    body = Body(kernel)

    def atomic(statement: Statement) -> list[Statement] | None:
        if not isinstance(statement, Load | Store) or not statement.volatile:
            return None
        values: tuple[Operand, ...] = statement.targets if isinstance(statement, Load) else statement.values
        if len(values) != 1 or not flow.targets(statement.pointer) <= flags:
            return None
        if isinstance(statement, Load):
            return [Atomic(statement.targets[0], "load", statement.pointer, (), position=statement.position)]
        return [Atomic(body.fresh(values[0].type), "exchange", statement.pointer, values, position=statement.position)]

    body.rewrite(atomic)
    return body.as_kernel()


def _polled(loop: Loop, flow: Dataflow) -> set[str]:
    """The arrays of the volatile cells that it reads again and again, if it writes nothing."""
    blocks = list(blocks_in(loop.body))
    statements = [statement for block in blocks for statement in block.statements]
    if any(written_pointer(statement) is not None for statement in statements):
        return set()
    tests = flow.sources(block.terminator.condition for block in blocks if isinstance(block.terminator, Branch))
    moving: set[Var] = {param for block in blocks for param in block.params}
    polls = (each for each in statements if isinstance(each, Load) and each.volatile and tests & set(each.targets))
    fixed = (each for each in polls if moving.isdisjoint(flow.sources([each.pointer])))
    return {name for each in fixed for name in flow.targets(each.pointer)} - {ANYWHERE}
