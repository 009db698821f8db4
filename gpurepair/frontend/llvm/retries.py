"""The read before a compare-and-swap loop, as in the CUDA guide's `atomicAdd` for doubles, is only a first guess."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpurepair.ir.dataflow import Dataflow
from gpurepair.ir.editing import Body
from gpurepair.ir.graphs import reachable
from gpurepair.ir.nodes import Assign, Atomic, Kernel, Load, Operand, Statement, Var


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
    for value in expected if swap.target in expected else ():
        load = flow.definitions.get(value) if isinstance(value, Var) else None
        if isinstance(load, Load) and (load.pointer, len(load.targets)) == (swap.pointer, 1):
            yield load
