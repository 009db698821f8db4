"""The read before a compare-and-swap loop, as in the CUDA guide's `atomicAdd` for doubles, is only a first guess."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import replace

from gpurepair.ir.dataflow import Dataflow, written_pointer
from gpurepair.ir.editing import Body
from gpurepair.ir.graphs import reachable
from gpurepair.ir.nodes import Assign, Atomic, Kernel, Load, Operand, Statement, Var
from gpurepair.ir.operands import inputs_of


def with_atomic_guesses(kernel: Kernel) -> Kernel:
    """Such a read becomes a relaxed atomic load, which may give any value, and which a plain write still races with."""
    swaps = [each for block in kernel.blocks for each in block.statements if isinstance(each, Atomic)]
    if not (swaps := [each for each in swaps if each.op == "cas"]):
        return kernel
    flow = Dataflow(kernel)
    guesses = {id(load): load for swap in swaps for load in _guesses(swap, flow)}
    if not guesses:
        return kernel

    def atomic(statement: Statement) -> list[Statement] | None:
        if (load := guesses.get(id(statement))) is None:
            return None
        return [Atomic(load.targets[0], "load", load.pointer, (), position=load.position)]

    body = Body(kernel)
    body.rewrite(atomic)
    places = dict.fromkeys(f"{each.position.file}:{each.position.line}" for each in guesses.values())
    notes = (f"the read at {place}, which starts a compare-and-swap loop, is atomic" for place in places)
    return replace(body.as_kernel(), assumptions=(*kernel.assumptions, *notes))


def _guesses(swap: Atomic, flow: Dataflow) -> Iterator[Load]:
    """The loads of its cell that give its expected value, if its own result gives that in the next try."""

    def passed_on(value: Operand) -> list[Operand]:
        made = flow.definitions.get(value) if isinstance(value, Var) else None
        if isinstance(made, Assign) and made.op in ("copy", "bitcast"):
            return list(made.args)
        return flow.incoming.get(value, []) if isinstance(value, Var) else []

    expected = reachable(swap.args[:1], passed_on)
    retried = {value for value in expected if swap.target in reachable([value], passed_on)}
    for value in expected:
        load = flow.definitions.get(value) if isinstance(value, Var) else None
        if not (isinstance(load, Load) and len(load.targets) == 1 and (retried or load.volatile)):
            continue
        is_used = _is_kept(load, swap, retried, flow) or _tries_write(load, swap, flow)
        if _is_same(load.pointer, swap.pointer, flow) and not is_used:
            yield load


def _is_same(one: Operand, other: Operand, flow: Dataflow) -> bool:
    """Whether they are one value, or are computed in one way from the same values."""
    first, second = (flow.definitions.get(each) if isinstance(each, Var) else None for each in (one, other))
    if one == other or not (isinstance(first, Assign) and isinstance(second, Assign)):
        return one == other
    is_alike = (first.op, first.target.type, len(first.args)) == (second.op, second.target.type, len(second.args))
    return is_alike and all(_is_same(*pair, flow) for pair in zip(first.args, second.args, strict=True))


def _is_kept(load: Load, swap: Atomic, retried: Set[Operand], flow: Dataflow) -> bool:
    """Whether anything but the swap and the test of its result gets the value, before a retry replaces it."""
    users: dict[Operand, list[Operand]] = defaultdict(list)
    for target, made in flow.definitions.items():
        for operand in made.args if isinstance(made, Assign) else ():
            users[operand].append(target)
    for target, operands in flow.incoming.items():
        for operand in operands if target not in retried else ():
            users[operand].append(target)
    guessed = reachable(list[Operand](load.targets), lambda value: users[value])
    others = (each for each in flow.statements if each is not swap and not isinstance(each, Assign))
    tests = [test for block in flow.blocks.values() for test in inputs_of(block.terminator) if test in guessed]
    steers = any(swap.target not in flow.sources([test]) for test in tests)
    return steers or any(guessed.intersection(inputs_of(each)) for each in others)


def _tries_write(load: Load, swap: Atomic, flow: Dataflow) -> bool:
    """Whether the loop writes memory that other threads see, besides swapping. A wrong guess could leave a trace."""
    places = {id(each): block.label for block in flow.blocks.values() for each in block.statements}
    start, end = places[id(load)], places[id(swap)]

    def after(label: str) -> list[str]:
        return [edge.target for edge in flow.blocks[label].edges if edge.target != start]

    loop = (label for label in reachable(after(end), after) if end in reachable([label], after))
    others = (each for label in loop for each in flow.blocks[label].statements if each is not swap)
    return any(not flow.targets(pointer) <= flow.private for pointer in filter(None, map(written_pointer, others)))
