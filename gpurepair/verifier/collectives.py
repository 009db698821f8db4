"""The results of shuffles, votes and reductions: unknown, but equal among the threads that must agree."""

from __future__ import annotations

from gpurepair.ir.nodes import BOOL, Collective, Scope
from gpurepair.symbolic.division import div, mod
from gpurepair.symbolic.logic import FALSE, TRUE, all_of, as_number, eq, implies, negate
from gpurepair.symbolic.terms import Op, Term, parts
from gpurepair.verifier.inputs import Inputs
from gpurepair.verifier.recorder import Recorder
from gpurepair.verifier.unknowns import Unknowns
from gpurepair.verifier.values import lane_in, typed


def collective_result(
    statement: Collective, args: list[Term], mask: Term | None, inputs: Inputs, unknowns: Unknowns, recorder: Recorder
) -> Term:
    op, type = statement.op, statement.target.type
    if op == "reduce.and" and args[0] is TRUE:
        return TRUE
    sharers = inputs.identity
    if op == "shuffle.index" and args[2].is_const and args[2].value > 0:
        if not recorder.loops and _is_warp_uniform(args[0], inputs):
            return args[0]
        width = int(args[2].value)
        sharers = (
            *inputs.block,
            div(inputs.linear_thread, width) if inputs.kernel.warp_size % width == 0 else inputs.linear_thread,
            mod(args[1], width),
        )
    elif op.startswith("reduce.") or op in ("ballot", "opaque.uniform"):
        warp = (inputs.warp(),) if statement.scope is Scope.WARP else ()
        sharers = (*inputs.block, *warp, *(() if mask is None else (as_number(mask),)))
    kept = [term for term in sharers if not term.is_const]
    result = unknowns.value(op, type, (*recorder.counters, *kept), f"the result of a {op.split('.')[0]} among threads")
    takes_part = lane_in(mask, inputs.lane) if mask is not None and op in ("reduce.or", "reduce.and") else negate(FALSE)
    if type == BOOL and op in ("reduce.or", "reduce.and"):
        witness = args[0] if op == "reduce.or" else negate(args[0])
        recorder.learn(implies(all_of((takes_part, witness)), eq(result, int(op == "reduce.or"))), result.value)
    return typed(result, type)


def _is_warp_uniform(value: Term, inputs: Inputs) -> bool:
    """Whether it is the warp's number, up to terms that the whole block agrees on."""
    warp = inputs.warp()
    rest = value - warp if warp.op is Op.DIV and warp in parts(value)[0] else value
    return rest.symbols.isdisjoint(index.value for index in inputs.thread)
