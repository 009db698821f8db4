"""The results of shuffles, votes and reductions: unknown, but equal among the threads that must agree."""

from __future__ import annotations

from gpurepair.engine.inputs import Inputs
from gpurepair.engine.recorder import Recorder
from gpurepair.engine.unknowns import Unknowns
from gpurepair.engine.values import lane_in, typed
from gpurepair.ir.nodes import BOOL, Collective, Scope
from gpurepair.symbolic.division import div, mod
from gpurepair.symbolic.logic import TRUE, all_of, as_number, eq, implies, negate
from gpurepair.symbolic.rewrite import Substitution
from gpurepair.symbolic.terms import ZERO, Op, Term, subterms


def gives_one_result(statement: Collective) -> bool:
    """Whether the threads that meet in it can be known to agree."""
    return statement.op.startswith("reduce.") or statement.op in ("shuffle.index", "ballot", "opaque.uniform")


def source_of(statement: Collective, args: list[Term], inputs: Inputs) -> Term | None:
    """The thread that a shuffle reads from, by its linear index, if the lane is named outright."""
    if statement.op != "shuffle.index" or not args[2].is_const:
        return None
    if (width := int(args[2].value)) <= 0 or inputs.kernel.warp_size % width:
        return None
    return div(inputs.linear_thread, width) * width + mod(args[1], width)


def collective_result(
    statement: Collective,
    args: list[Term],
    mask: Term | None,
    together: bool,
    inputs: Inputs,
    unknowns: Unknowns,
    recorder: Recorder,
) -> Term:
    """With `together`, all who take part are taken to do so from this very call. The verifier checks that."""
    op, type = statement.op, statement.target.type
    sharers = inputs.identity
    if together and op == "reduce.and" and args[0] is TRUE:
        return TRUE
    if together and (source := source_of(statement, args, inputs)) is not None:
        if not recorder.loops and _is_warp_uniform(args[0], inputs):
            return args[0]
        sharers = (*inputs.block, source)
    elif together and gives_one_result(statement) and op != "shuffle.index":
        warp = (inputs.warp(),) if statement.scope is Scope.WARP else ()
        sharers = (*inputs.block, *warp, *(() if mask is None else (as_number(mask),)))
    kept = [term for term in sharers if not term.is_const]
    result = unknowns.standing_for(
        statement.target, (*recorder.counters, *kept), f"the result of a {op.split('.')[0]} among threads"
    )
    if type == BOOL and op in ("reduce.or", "reduce.and"):
        takes_part = TRUE if mask is None else lane_in(mask, inputs.lane)
        witness = args[0] if op == "reduce.or" else negate(args[0])
        recorder.learn(implies(all_of((takes_part, witness)), eq(result, int(op == "reduce.or"))), result.value)
    return typed(result, type)


def own_vote(ballot: Term, vote: Term, mask: Term | None, inputs: Inputs) -> Term:
    """That a lane's bit in a ballot is its vote."""
    takes_part = TRUE if mask is None else lane_in(mask, inputs.lane)
    return implies(takes_part, eq(as_number(lane_in(ballot, inputs.lane)), as_number(vote)))


def _is_warp_uniform(value: Term, inputs: Inputs) -> bool:
    """Whether it depends on the thread only through the number of its warp, or of a group of warps."""
    quotients = (each for each in subterms(value) if each.op is Op.DIV and each.args[0] is inputs.linear_thread)
    rest = Substitution({each: ZERO for each in quotients if each.value % inputs.kernel.warp_size == 0})(value)
    return rest.symbols.isdisjoint(index.value for index in inputs.thread)
